"""The backtest command."""

from typing import Annotated

from cyclopts import Parameter

from . import printing
from .options import Data, Devices, Epochs, Json, Report, Seed, Set, Within, given, parse_settings
from .reading import Reading


def backtest(
    data: Data,
    /,
    *,
    start: Annotated[str | None, Parameter("--from")] = None,
    within: Within = None,
    cost_ratio: float | None = None,
    models: int | None = None,
    report: Report = None,
    recipe: str | None = None,
    seed: Seed = 0,
    epochs: Epochs = None,
    cap: float | None = None,
    set_: Set = None,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
) -> None:
    """Replay a fleet, to see whether the model would have worked.

    Args:
        start: The first date of the replay. Default: when half of the failures were known.
        cost_ratio: What a failure costs, in planned replacements. Default: 10.
        models: How many are trained: at so many dates, or on so many folds. Default: 3.
        recipe: One that gives p_fail. Default: history.
        cap: The longest remaining life to tell apart.
    """
    from ..models.recipe import choose_recipe
    from ..outputs import check_outputs, write_atomically
    from ..report import backtests
    from ..rul import RECIPES
    from ..rul.backtest import backtest
    from ..training import Run

    devices.use()
    chosen = choose_recipe(RECIPES, recipe, parse_settings(set_, epochs=epochs, cap=cap))
    check_outputs([report], reading.files(data) if report else [])
    question = given(start=start, within=within, cost_ratio=cost_ratio, models=models)
    result = backtest(chosen, data, seed, Run(progress=True), **question, **reading.given())

    printing.note(*result.notes)
    if report:
        write_atomically(report, backtests.page(result, data))
        printing.note(f"Saved {report}")
    if as_json:
        printing.as_json(result.figures)
    else:
        printing.sections(backtests.sections(result.figures))
