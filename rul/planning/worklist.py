"""From a forecast to a planner's list: who is running, what to do, by when and why.

All figures of the list count from the as-of time, given that the unit is still running then.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import special

from ...data.fleet.fleet import Fleet
from ...models.method import Figures, Prediction
from ...models.status import (
    FAILED,
    REPLACED,
    RUNNING,
    SILENT,
    STATUSES,
    longest_silence,
    statuses,
    with_silence,
)
from ..forecast import Columns, Forecast
from ..metrics import Values
from .decisions import AT_RISK, Rule

ACTIONS = CHECK, REPLACE, WATCH, RUN = "check data", "replace", "watch", "run"

STALE = 0.1  # no unit is silent before this share of the cap has passed since its last reading
WATCHED_HORIZONS = 2  # a unit that is due within so many is watched, and so is one that is AT_RISK
DRIVERS = 3  # named at most
LEAST_EFFECT = 0.01  # of the cap; a driver with a smaller effect is lost in its sensor's noise
SHIFTS = special.ndtri((np.arange(15) + 0.5) / 15)  # even quantiles of a normal variable


@dataclass(frozen=True)
class WorkList(Prediction):
    forecast: Forecast
    lives: Int[np.ndarray, " n"]  # of each row of the table, among those of the forecast's fleet
    every_cycle: bool
    cost_ratio: float | None
    chances: Float[np.ndarray, " running"]  # of failure, which add up to the failures to expect


@dataclass(frozen=True)
class PartsList(Prediction):
    parts: dict[str, WorkList]


def work_list(
    forecast: Forecast, cost_ratio: float | None = None, every_cycle: bool = False
) -> WorkList:
    """The most urgent unit first. A forecast for `every_cycle` keeps its order and its clock."""
    fleet, rows, within = forecast.fleet, forecast.rows, forecast.question.within
    life, as_of = fleet.life[rows], fleet.origin.as_of
    status, since = statuses(fleet, rows, silence(fleet, forecast.step, forecast.grid.cap))
    running, is_last = status == RUNNING, rows == fleet.last[life]
    waited = np.where(running, since, 0)
    now = forecast.after(waited)
    current = is_last & np.isin(life, fleet.current)
    chances = now.columns["p_fail"][current & running]
    if every_cycle:
        now, waited = forecast, np.zeros(len(rows))

    columns = forecast.labels | now.columns | {"status": status}
    if as_of is not None and not every_cycle:  # only a unit that runs then has a life left
        for name in ("rul", "lower", "upper", "p_fail"):
            columns[name] = np.where(running, columns[name], np.nan)
        columns["at_cap"] = columns["at_cap"] & running
    columns["note"] = with_silence(columns["note"], status, since)
    columns["drivers"] = np.full(len(rows), "", object)
    columns["drivers"][is_last] = _drivers(forecast, life[is_last])

    if now.curve and cost_ratio is not None:
        rule = Rule.for_forecast(forecast, cost_ratio)
        delay, extra_cost = rule.decide(now.curve, fleet.age[rows] + waited, within)
        delay[~running | columns["check"]] = np.nan
        columns["action"] = _actions(columns, delay, within)
        columns |= _due(forecast, fleet.time[rows] + waited, delay)
        columns["cost_of_waiting"] = np.where(columns["action"] == REPLACE, extra_cost, np.nan)

    summary: Figures = {"as_of": None if as_of is None else fleet.origin.clock.text(as_of)}
    summary |= {name: int(np.sum(status[current] == name)) for name in STATUSES}
    summary |= {"within": within} | spares(chances, forecast.question.level, forecast.failures_seen)
    order = slice(None) if every_cycle else most_urgent_first(columns)
    table = pd.DataFrame({name: column[order] for name, column in columns.items()}, copy=False)
    table.attrs = summary
    return WorkList(table, forecast, life[order], every_cycle, cost_ratio, chances, summary=summary)


def join_parts(lists: dict[str, WorkList]) -> PartsList:
    """One list for the whole machine. Given its readings, its parts fail independently."""
    first = next(iter(lists.values()))
    table = pd.concat(
        {name: work.table for name, work in lists.items()}, names=["part"]
    ).reset_index(0)
    table = table.reset_index(drop=True)[["unit", "part", *first.table.columns[1:]]]
    survives = 1 - table["p_fail"].where(table["status"] == RUNNING)
    machine = [table["unit"], table["time"]] if first.every_cycle else table["unit"]
    table["p_any"] = 1 - survives.groupby(machine).transform("prod", min_count=1)
    if not first.every_cycle:
        table = table.iloc[most_urgent_first(table)].reset_index(drop=True)

    by_part: list[dict] = [{"part": name} | work.summary for name, work in lists.items()]
    chances = np.concatenate([work.chances for work in lists.values()])
    evidence = sum(work.forecast.failures_seen or 0 for work in lists.values())
    summary = first.summary | {name: sum(part[name] for part in by_part) for name in STATUSES}
    summary |= spares(chances, first.forecast.question.level, evidence) | {"parts": by_part}
    table.attrs = summary
    return PartsList(table, lists, summary=summary)


def silence(fleet: Fleet, step: float, cap: float) -> float:
    """The time since its last row, past which a unit is set apart."""
    return longest_silence(fleet, step, STALE * cap)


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


def _actions(columns: Columns, delay: Values, within: float) -> np.ndarray:
    cases = {
        "": np.isin(columns["status"], [FAILED, REPLACED]),
        CHECK: columns["check"] | (columns["status"] == SILENT),
        REPLACE: delay <= within,
        WATCH: (delay <= WATCHED_HORIZONS * within) | (columns["p_fail"] >= AT_RISK),
    }
    return np.select(list(cases.values()), list(cases), RUN)


def _due(forecast: Forecast, now: Values, delay: Values) -> Columns:
    """On the table's clock, and from now. It is rounded down, since early is the safe side."""
    clock, cap = forecast.fleet.origin.clock, forecast.grid.cap
    if dated := clock.kind == "dates":
        tick = 1 if forecast.step >= 1 else 1 / 1440  # a day or a minute
    else:
        tick = 1 if (now % 1 == 0).all() and cap > 10 else 10.0 ** -decimals(cap)
    due = np.where(np.isfinite(delay), now + delay, np.nan)
    due = np.maximum(np.floor(due / tick + 1e-6) * tick, now)
    return {"due": clock.show(due) if dated else due.round(9), "due_in": (due - now).round(6)}


def most_urgent_first(columns: Columns | pd.DataFrame) -> Int[np.ndarray, " n"]:
    """By status, action, the cost of waiting, and risk.

    Of the running units, those to check lead: nothing says that they are safe.
    """
    rul = columns["rul"]
    keys = [list(map(STATUSES.index, columns["status"])), ~columns["check"]]
    if "action" in columns:
        keys += [list(map(("", *ACTIONS).index, columns["action"])), -columns["cost_of_waiting"]]
    keys += [~np.isnan(rul), -np.nan_to_num(columns["p_fail"]), rul, columns["lower"]]
    return np.lexsort(keys[::-1])


def spares(chances: Values, level: float, evidence: int | None) -> Figures:
    """The failures to expect, with their range. A unit without an estimate is not counted."""
    chances = chances[~np.isnan(chances)].astype(float)
    if not chances.size:
        return dict.fromkeys(("expected", "fewest", "most"))
    fewest, most = failure_range(chances, level, evidence)
    return {"expected": float(chances.sum()), "fewest": fewest, "most": most}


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
