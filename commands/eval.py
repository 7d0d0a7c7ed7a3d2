"""The eval command."""

from pathlib import Path

from . import printing
from .options import Data, Devices, Json, Level, Model, Report, Within, given
from .reading import Reading


def eval(
    model: Model,
    data: Data,
    /,
    *,
    truth: Path | None = None,
    cap: float | None = None,
    within: Within = None,
    level: Level = None,
    report: Report = None,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Score a model on data whose outcome is known.

    Args:
        truth: Each unit's life left after its last row.
        cap: Cap predictions and truth here.
    """
    from ..eval import evaluate
    from ..outputs import check_outputs, write_atomically
    from .jobs import load_for

    devices.use()
    method, view = load_for(model, data, reading)
    check_outputs([report], [model, truth, *reading.files(data)] if report else [])
    question = given(cap=cap, within=within, level=level)
    result = evaluate(method, data, question, **given(truth=truth), **reading.given())

    printing.note(*result.notes)
    if report:
        write_atomically(report, view.evaluation_page(method, result, data))
        printing.note(f"Saved {report}")
    if as_json:
        printing.as_json(result.figures)
    else:
        printing.sections(view.evaluation(result.figures))
