"""From a forecast to a planner's list: who is running, what to do, by when and why."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import special

from ...data.fleet.fleet import Fleet
from ...models.method import Figures, Prediction
from ..forecast import Columns, Forecast
from ..metrics import Values
from .decisions import Rule, chance_from_now

STATUSES = RUNNING, SILENT, REPLACED, FAILED = "running", "silent", "replaced", "failed"
ACTIONS = CHECK, REPLACE, WATCH, RUN = "check data", "replace", "watch", "run"

# A unit is silent once it has missed three readings, and a tenth of the cap has passed. Where rows
# come unevenly, a reading counts as missed after a long step: this quantile of them all.
MISSED_READINGS, STALE, LONG_STEP = 3, 0.1, 0.9
WATCHED_HORIZONS = 2  # a unit that is due within so many is watched
AT_RISK = 0.05  # and so is one with this chance of failure
DRIVERS = 3  # named at most
LEAST_EFFECT = 0.01  # of the cap; a driver with a smaller effect is lost in its sensor's noise
SHIFTS = special.ndtri((np.arange(15) + 0.5) / 15)  # even quantiles of a normal variable


@dataclass(frozen=True)
class WorkList(Prediction):
    forecast: Forecast
    lives: Int[np.ndarray, " n"]  # of each row of the table, among those of the forecast's fleet
    every_cycle: bool
    cost_ratio: float | None


def work_list(
    forecast: Forecast, cost_ratio: float | None = None, every_cycle: bool = False
) -> WorkList:
    """The most urgent unit first. A forecast for `every_cycle` keeps its order."""
    fleet, rows, curve = forecast.fleet, forecast.rows, forecast.curve
    within, life, as_of = forecast.question.within, fleet.life[rows], fleet.origin.as_of
    is_last = rows == fleet.last[life]
    since = np.maximum(0 if as_of is None else as_of - fleet.time[rows], 0) * is_last
    ended, silent = (
        is_last & fleet.ended[life],
        since > longest_silence(fleet, forecast.step, forecast.grid.cap),
    )
    status = np.select(
        [ended & fleet.known[life], ended, silent], [FAILED, REPLACED, SILENT], RUNNING
    )
    waited = np.where(status == RUNNING, since, 0)

    columns = forecast.labels | forecast.columns | {"status": status}
    columns["note"], columns["drivers"] = columns["note"].copy(), np.full(len(rows), "", object)
    columns["drivers"][is_last] = _drivers(forecast, life[is_last])
    for k in np.flatnonzero(status == SILENT):
        silence = f"no reading for {since[k]:.4g} {fleet.origin.clock.unit}"
        columns["note"][k] = "; ".join(filter(None, (silence, columns["note"][k])))

    chance, delay = columns["p_fail"], np.full(len(rows), np.inf)
    if curve and waited.any():
        chance = np.where(waited > 0, chance_from_now(curve, waited, within), chance)
    if curve and cost_ratio is not None:
        delay = Rule.for_forecast(forecast, cost_ratio).delay(curve, fleet.age[rows], waited)
        delay[(status != RUNNING) | columns["check"]] = np.inf
        columns["action"] = _actions(columns, delay - waited, chance, within)
        columns["due"] = _due(forecast, delay, waited)

    current = is_last & np.isin(life, fleet.current)
    summary = _summary(forecast, status[current], chance[current])
    order = slice(None) if every_cycle else _most_urgent_first(columns, delay - waited)
    table = pd.DataFrame({name: column[order] for name, column in columns.items()}, copy=False)
    table.attrs = summary
    return WorkList(table, forecast, life[order], every_cycle, cost_ratio, summary=summary)


def longest_silence(fleet: Fleet, step: float, cap: float) -> float:
    """The time since its last row, past which a unit is set apart."""
    if fleet.origin.as_of is not None and fleet.lengths.max() > 1:
        step = max(step, np.nanquantile(fleet.elapsed, LONG_STEP))
    return max(MISSED_READINGS * step, STALE * cap)


def decimals(cap: float) -> int:
    """Of a time that is worth showing: whole cycles at a cap of 125, more for a smaller one."""
    return max(0, 2 - math.floor(math.log10(cap)))


def _drivers(forecast: Forecast, lives: Int[np.ndarray, " some"]) -> list[str]:
    """Such as "vibration (-23), speed (-12)"."""
    cap, names = forecast.grid.cap, forecast.fleet.columns
    return [
        ", ".join(
            f"{names[k]} ({-effects[k]:.{decimals(cap)}f})"
            for k in np.argsort(-effects)[:DRIVERS]
            if effects[k] >= LEAST_EFFECT * cap
        )
        for effects in forecast.drivers[lives]
    ]


def _actions(columns: Columns, until_due: Values, chance: Values, within: float) -> np.ndarray:
    cases = {
        "": np.isin(columns["status"], [FAILED, REPLACED]),
        CHECK: columns["check"] | (columns["status"] == SILENT),
        REPLACE: until_due <= within,
        WATCH: (until_due <= WATCHED_HORIZONS * within) | (chance >= AT_RISK),
    }
    return np.select(list(cases.values()), list(cases), RUN)


def _due(forecast: Forecast, delay: Values, waited: Values) -> np.ndarray:
    """On the table's own clock. It is rounded down, since a little early is the safe side."""
    clock, cap = forecast.fleet.origin.clock, forecast.grid.cap
    time, dated = forecast.fleet.time[forecast.rows], clock.kind == "dates"
    if dated:
        tick = 1 if forecast.step >= 1 else 1 / 1440  # a day or a minute
    else:
        tick = 1 if (time % 1 == 0).all() and cap > 10 else 10.0 ** -decimals(cap)
    due = np.where(np.isinf(delay), np.nan, time + delay)
    due = np.maximum(np.floor(due / tick + 1e-6) * tick, time + waited)
    return clock.show(due) if dated else due.round(9)


def _summary(forecast: Forecast, status: np.ndarray, chance: Values) -> Figures:
    """The units by status, and the failures to expect among the running ones."""
    origin, question = forecast.fleet.origin, forecast.question
    counted = chance[(status == RUNNING) & ~np.isnan(chance)].astype(float)
    summary: Figures = {"as_of": None if origin.as_of is None else origin.clock.text(origin.as_of)}
    summary |= {name: int(np.sum(status == name)) for name in STATUSES}
    summary |= {"within": question.within, "expected": None, "fewest": None, "most": None}
    if counted.size:
        fewest, most = failure_range(counted, question.level, forecast.failures_seen)
        summary |= {"expected": float(counted.sum()), "fewest": fewest, "most": most}
    return summary


def _most_urgent_first(columns: Columns, until_due: Values) -> Int[np.ndarray, " n"]:
    """By status. Of the running units, those to check lead: nothing says that they are safe."""
    status, actions = list(map(STATUSES.index, columns["status"])), ("", *ACTIONS)
    action = np.array(list(map(actions.index, columns.get("action", [""] * len(status)))))
    first_due = np.where(action == actions.index(REPLACE), until_due, 0)
    rul = columns["rul"]
    risk = columns["lower"], rul, -np.nan_to_num(columns["p_fail"]), ~np.isnan(rul)
    return np.lexsort((*risk, first_due, action, ~columns["check"], status))


def failure_range(chances: Values, level: float, evidence: int | None = None) -> tuple[int, int]:
    """The fewest and the most failures in a central range, given each unit's chance.

    Units fail independently, but the model errs alike for all of them: a rate that rests on
    `evidence` failures is off by about 1 / √evidence, so all the log-odds shift by that much.
    """
    shifts = SHIFTS / np.sqrt(evidence) if evidence else np.zeros(1)
    below = _cdf(special.expit(special.logit(chances) + shifts[:, None])).mean(axis=0)
    fewest, most = np.searchsorted(below, [(1 - level) / 2, (1 + level) / 2])
    return int(fewest), min(int(most), len(chances))


def _cdf(p: Float[np.ndarray, "shifts units"]) -> Float[np.ndarray, "shifts counts"]:
    """P(at most so many fail), by the binomial that has the same mean and variance.

    SciPy's exact Poisson binomial takes seconds for a few thousand units.
    """
    counts, p = np.arange(p.shape[1] + 1), np.maximum(p, 1e-100)  # this keeps 0 / 0 away
    mean, squares = p.sum(axis=1, keepdims=True), (p * p).sum(axis=1, keepdims=True)
    trials, chance = mean**2 / squares, squares / mean
    spare = trials - counts
    return np.where(spare > 1e-9, special.betainc(spare.clip(1e-9), counts + 1, 1 - chance), 1)
