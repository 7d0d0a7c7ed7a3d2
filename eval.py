"""The eval command. `python eval.py …` is `wearcast eval …`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wearcast.commands import printing, summaries
from wearcast.commands.options import Data, Devices, Json, Level, Model, Reading, Report, Within
from wearcast.commands.program import run


def evaluate(
    model_file: Model,
    data: Data,
    truth: Annotated[Path | None, Option(help="Each unit's life left after its last row.")] = None,
    cap: Annotated[float | None, Option(help="Cap predictions and truth here.")] = None,
    within: Within = None,
    level: Level = None,
    report: Report = None,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Score a model on data whose outcome is known."""
    from wearcast.commands.tasks import input_files, load_model, read_for
    from wearcast.outputs import check_outputs, write_atomically

    devices.use()
    model = load_model(model_file)
    check_outputs([report], [model_file, truth, *input_files(data, reading)] if report else [])

    question = {"truth": truth, "cap": cap, "within": within, "level": level}
    question = {key: value for key, value in question.items() if value is not None}
    evaluation = model.evaluate(read_for(model, data, reading), **question, **reading.given())

    if report:
        from wearcast.report import pages

        write_atomically(report, pages.evaluation(model, evaluation, data))
        printing.note(f"Saved {report}")
    summaries.show_evaluation(model, evaluation.figures, as_json)


if __name__ == "__main__":
    run({"eval": evaluate})
