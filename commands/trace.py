"""The trace command."""

from pathlib import Path

from . import printing
from .options import Data, Devices, Model, given
from .reading import Reading


def trace(
    model: Model,
    data: Data,
    /,
    *,
    report: Path,
    name: str | None = None,
    window: int | None = None,
    member: int = 0,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Write a page that steps through the LSTM's equations along one life or recording.

    Args:
        report: The HTML file to write.
        name: The unit, or the end of the recording's path. Default: the first.
        window: For a recording, the first window to show, from 0.
        member: Which network of an ensemble, from 0.
    """
    from ..models.method import refuse_unknown
    from ..outputs import check_outputs, write_atomically
    from ..report import trace_page
    from .jobs import load_for

    devices.use()
    method, view = load_for(model, data, reading)
    check_outputs([report], [model, *reading.files(data)])
    most, choice = trace_page.most_steps(method), given(name=name, window=window)
    assert view.walk  # a model without one has no network, and was refused above
    refuse_unknown(choice, view.walk)
    source = method.read(data, **reading.given())
    printing.note(*method.reading_notes(source))
    walk = view.walk(method, source, most, member, **choice)
    write_atomically(report, trace_page.page(method, walk, member, data))
    printing.note(f"Saved {report}, along {walk.name}")
