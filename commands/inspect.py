"""The commands that look inside: inspect, at a file; and trace, at the LSTM's cell."""

from contextlib import suppress
from pathlib import Path

from ..errors import SettingError
from . import printing
from .options import Data, Devices, ForRecordings, Json, Model, Reading, Report, given


def inspect(
    target: str,
    /,
    *,
    report: Report = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Show how a file is understood, or what a model holds.

    For example:
      wearcast inspect readings.csv --failures failures.csv
      wearcast inspect motor.wav --rpm 1797 --orders outer=3.585 --report motor.html
      wearcast inspect pumps.safetensors

    Args:
        target: Anything that train reads or writes.
        report: For recordings: write a page with their waveforms, spectra and envelopes.
    """
    from ..data.fleet.reading import read_fleet
    from ..data.kinds import kind_of
    from ..report import inspection

    options = reading.given()
    kind = (
        "model"
        if _is_safetensors(Path(target))
        else kind_of(target, options, "recordings" if report else None).name
    )
    if report and kind != "recordings":
        raise SettingError("Here `--report` is for recordings. For a fleet, use it with predict.")
    if kind == "model":
        from .jobs import load, show_model

        show_model(load(Path(target)), as_json)
        return
    if kind == "recordings":
        reading.check_outputs(target, [report])
        facts, page = inspection.of_recordings(target, **options)
        printing.save_page(report, page, target)
    else:
        facts = inspection.of_fleet(read_fleet(target, **options))
    printing.result(facts, inspection.tables(facts), as_json)
    printing.note(*facts["notes"])


def trace(
    model: Model,
    data: Data,
    /,
    *,
    report: Path,
    name: str | None = None,
    window: ForRecordings[int | None] = None,
    member: int = 0,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Write a page that steps through the LSTM's equations along one life or recording.

    For example:
      wearcast trace pumps.safetensors readings.csv --name P-07 --report cell.html

    Args:
        report: The HTML file to write.
        name: The unit, or the end of the recording's path. Default: the first.
        window: For a recording, the first window to show, from 0.
        member: Which network of an ensemble, from 0.
    """
    from ..models.method import refuse_unknown
    from ..report.trace import most_steps, trace_page
    from .jobs import load_for

    devices.use()
    method, view = load_for(model, data, reading)
    if hasattr(method, "one_part"):  # each part has networks of its own
        method = method.one_part(reading.given().get("part"))
    reading.check_outputs(data, [report], model)
    most, choice = most_steps(method), given(name=name, window=window)
    assert view.walk  # a model without one has no network, and was refused above
    refuse_unknown(choice, view.walk)
    source = method.read(data, **reading.given())
    printing.note(*method.reading_notes(source))
    walk = view.walk(method, source, most, member, **choice)
    printing.note(f"Tracing {walk.name}")
    printing.save(report, trace_page(method, walk, member, data))


def _is_safetensors(path: Path) -> bool:
    """It begins with its header's length in eight bytes, and then the header."""
    if path.suffix == ".safetensors" or not path.is_file():
        return path.is_file()
    with suppress(OSError), path.open("rb") as file:  # its reader says why it cannot be read
        return file.read(9)[4:] == b"\0\0\0\0{"
    return False
