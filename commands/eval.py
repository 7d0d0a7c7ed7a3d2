"""The commands that score a model: eval on other data, and backtest on a fleet's own history."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from . import printing
from .options import (
    Data,
    Devices,
    Epochs,
    ForFleet,
    Json,
    Level,
    Model,
    Reading,
    Report,
    Seed,
    Set,
    Within,
    given,
    parse_settings,
)


def eval(
    model: Model,
    data: Data,
    /,
    *,
    truth: ForFleet[Path | None] = None,
    cap: ForFleet[float | None] = None,
    within: Within = None,
    level: Level = None,
    report: Report = None,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Score a model on data whose outcome is known.

    For example:
      wearcast eval pumps.safetensors other-pumps.csv --report scores.html
      wearcast eval gears.safetensors other-recordings/

    Args:
        truth: Each unit's life left after its last row.
        cap: Cap predictions and truth here.
    """
    from ..eval import evaluate
    from .jobs import load_for

    devices.use()
    method, view = load_for(model, data, reading)
    reading.check_outputs(data, [report], model, truth)
    question = given(cap=cap, within=within, level=level)
    result = evaluate(method, data, question, **given(truth=truth), **reading.given())

    printing.note(*result.notes)
    page = view.scores(method, result)
    printing.save_page(report, page, data, result.notes, method.describe())
    printing.result(result.figures, page.sections, as_json)


def backtest(
    data: Data,
    /,
    *,
    start: Annotated[str | None, Parameter("--from")] = None,
    within: Within = None,
    cost_ratio: ForFleet[str | None] = None,
    models: int | None = None,
    report: Report = None,
    recipe: str | None = None,
    seed: Seed = 0,
    epochs: Epochs = None,
    cap: ForFleet[float | None] = None,
    set_: Set = None,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Replay a fleet, to see whether the model would have worked.

    For example:
      wearcast backtest readings.csv --failures failures.csv --from 2024-05-01

    Args:
        start: The first date of the replay. Default: when half of the failures were known.
        cost_ratio: What a failure costs, in planned replacements. Default: 10.
        models: How many are trained: at so many dates, or on so many folds. Default: 3.
        recipe: One that gives p_fail. Default: history.
        cap: The longest remaining life to tell apart.
    """
    from ..models.recipe import choose_recipe
    from ..report.rul.backtest import backtest_page
    from ..rul import RECIPES
    from ..rul.backtest import backtest
    from ..training import Run

    devices.use()
    chosen = choose_recipe(RECIPES, recipe, parse_settings(set_, epochs=epochs, cap=cap))
    reading.check_outputs(data, [report])
    question = given(start=start, within=within, cost_ratio=cost_ratio, models=models)
    result = backtest(chosen, data, seed, Run(progress=True), **question, **reading.given())

    printing.note(*result.notes)
    page = backtest_page(result)
    printing.save_page(report, page, data, result.notes)
    printing.result(result.figures, page.sections, as_json)
