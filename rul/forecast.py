"""From the network's outputs to the table that an engineer reads."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ..data.fleet.fleet import Fleet
from ..errors import SettingError
from ..training import Ensemble
from . import features, history, intervals, windowed
from .fitted import Fitted
from .metrics import Values
from .recipes import WindowRecipe

AT_CAP = 0.98  # the mean of a capped life never quite reaches the cap


class Question(NamedTuple):
    within: float
    level: float

    @classmethod
    def ask(cls, cap: float, within: float | None, level: float) -> "Question":
        within = cap / 4 if within is None else within
        if not 0 <= within < cap:
            raise SettingError(
                f"--within is {within:g}, but the model cannot see past its cap: give a value "
                f"from 0 to below {cap:g}, or train with a larger --cap."
            )
        if not 0 < level < 1:
            raise SettingError(f"--level is {level:g}: give a share between 0 and 1, such as 0.9.")
        return cls(float(within), level)


def forecast(
    fitted: Fitted,
    ensemble: Ensemble,
    fleet: Fleet,
    rows: Int[np.ndarray, " n"],
    question: Question,
) -> pd.DataFrame:
    """A row of the table for each of the fleet's `rows`, without notes."""
    if isinstance(fitted.recipe, WindowRecipe):
        windowed.refuse_gaps(fleet, fitted.schema.step, fitted.recipe.name)
        outputs = windowed.predict(fitted.steps, ensemble, fitted.recipe.window, fleet, rows)
        rul = np.clip(outputs * fitted.label_scale, 0, fitted.cap)
        columns = _without_interval(rul, fitted.cap)
    else:
        outputs = history.read(ensemble, features.inputs(fitted.steps, fleet), fleet.lengths)
        late = fitted.steps[-1].late(fleet)[fleet.life[rows]]
        columns = answer(fitted, *history.combine(outputs[:, rows]), late, question)
    keys = {
        "unit": fleet.units[fleet.life[rows]],
        "time": fleet.origin.clock.show(fleet.time[rows]),
    }
    return pd.DataFrame(keys | columns)


def answer(
    fitted: Fitted, mu: Values, sigma: Values, late: Bool[np.ndarray, " n"], question: Question
) -> dict[str, np.ndarray]:
    cap, calibration = fitted.cap, fitted.calibration
    share = history.estimate(mu, sigma)
    columns = _without_interval(cap * np.where(share >= AT_CAP, 1, share), cap)
    if calibration is None or why_no_interval(fitted, question.level):
        return columns
    lower, upper = calibration.interval(mu, sigma, late, question.level)
    return columns | {
        "lower": np.minimum(cap * lower, columns["rul"]),
        "upper": np.maximum(cap * upper, columns["rul"]),
        "p_fail": calibration.p_fail(mu, sigma, late, question.within / cap),
        "within": np.full(len(mu), question.within),
    }


def _without_interval(rul: Values, cap: float) -> dict[str, np.ndarray]:
    empty = np.full(len(rul), np.nan)
    return {
        "rul": rul,
        "lower": empty,
        "upper": empty,
        "at_cap": rul >= cap,
        "p_fail": empty,
        "within": empty,
    }


def why_no_interval(fitted: Fitted, level: float) -> str:
    """Empty if the model can give one at this level, or if its recipe never does."""
    if isinstance(fitted.recipe, WindowRecipe):
        return ""
    needed, had = intervals.units_needed(level), fitted.held_out["units"]
    if fitted.calibration is not None and had >= needed:
        return ""
    return (
        f"no interval or p_fail: a level of {level:g} needs {needed} failed units held out in "
        f"training, not {had}"
    )


def most_urgent_first(table: pd.DataFrame) -> pd.DataFrame:
    """By the chance of failure, then by the estimate and its lower bound."""
    order = np.lexsort((table["lower"], table["rul"], -table["p_fail"].fillna(0)))
    return table.iloc[order].reset_index(drop=True)
