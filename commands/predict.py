"""The predict command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..report import tables
from . import printing
from .options import Data, Devices, Json, Level, Model, Reading, Report, Within

SHOWN_BESIDE_A_FILE = 15


def predict(
    model_file: Model,
    data: Data,
    out: Annotated[Path | None, Option(help="Also write the result as CSV.")] = None,
    report: Report = None,
    within: Within = None,
    level: Level = None,
    every_cycle: Annotated[
        bool, Option("--every-cycle", help="A row for each row of DATA.")
    ] = False,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Rank a fleet by risk, or diagnose recordings."""
    from ..outputs import check_outputs, write_atomically
    from ..report import pages
    from .tasks import input_files, load_model, read_for

    devices.use()
    model = load_model(model_file)
    check_outputs([out, report], [model_file, *input_files(data, reading)] if out or report else [])
    source = read_for(model, data, reading)
    question: dict[str, Any] = {
        k: v for k, v in {"within": within, "level": level}.items() if v is not None
    }

    if model.TASK == "rul":
        table = model.predict(source, every_cycle=every_cycle, **question)
        page = report and pages.fleet(model, source, None if every_cycle else table, question)
        decimals = tables.decimals(model.fitted_.cap) + 4
        table = table.round({"rul": decimals, "lower": decimals, "upper": decimals, "p_fail": 6})
    else:
        diagnoses = model.diagnose(source, every_cycle=every_cycle, **question, **reading.given())
        table, page = model.table(diagnoses), report and pages.recordings(model, diagnoses, data)

    for path, content in ((out, out and printing.as_csv(table)), (report, page)):
        if path and content:
            write_atomically(path, content)
    if as_json:
        printing.as_json({"predictions": table.to_dict("records")})
    else:
        shown = table.head(SHOWN_BESIDE_A_FILE) if out or report else table
        printing.sections([tables.predictions(model, shown, question.get("level", 0.9))])
        if len(shown) < len(table):
            print(f"… and {len(table) - len(shown):,} more")
    printing.note(*(f"Saved {path}" for path in (out, report) if path))
