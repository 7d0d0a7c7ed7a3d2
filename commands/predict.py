"""The predict command."""

from pathlib import Path

from . import printing
from .options import Data, Devices, ForFleet, Json, Level, Model, Reading, Report, Within, given

SHOWN_BESIDE_A_FILE = 15


def predict(
    model: Model,
    data: Data,
    /,
    *,
    out: Path | None = None,
    report: Report = None,
    within: Within = None,
    level: Level = None,
    cost_ratio: ForFleet[str | None] = None,
    every_cycle: bool = False,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Rank a fleet by risk, or diagnose recordings.

    For example:
      wearcast predict pumps.safetensors now.csv --cost-ratio 10 --report list.html
      wearcast predict gears.safetensors new-recordings/ --out verdicts.csv

    Args:
        out: Also write the result as CSV.
        cost_ratio: What a failure costs, in planned replacements. Gives actions and due dates.
            It may differ by part, as in seal=5,bearing=20.
        every_cycle: A row for each row of DATA.
    """
    from ..models.method import refuse_unknown
    from .jobs import load_for

    devices.use()
    method, view = load_for(model, data, reading)
    reading.check_outputs(data, [out, report], model)
    question = given(within=within, level=level, every_cycle=every_cycle, cost_ratio=cost_ratio)
    refuse_unknown(question, method.predict)
    source = method.read(data, **reading.given())
    printing.note(*(notes := method.reading_notes(source)))
    result = method.predict(source, **question)

    table = view.rounded(method, result.table)
    if report:
        # A page has a row for each unit, and shows the other cycles as plots.
        question.pop("every_cycle", None)
        latest = method.predict(source, **question) if every_cycle else result
        printing.save_page(report, view.predictions(method, latest), data, notes, method.describe())
    if out:
        printing.save(out, printing.as_csv(table))
    if as_json:
        printing.as_json(result.summary | {"predictions": table.to_dict("records")})
    else:
        most = SHOWN_BESIDE_A_FILE if out or report else None
        printing.sections(view.predictions(method, result, most).sections)
        if most and most < len(table):
            printing.say(f"… and {len(table) - most:,} more")
