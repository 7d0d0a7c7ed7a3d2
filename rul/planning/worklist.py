"""From a model's forecasts to a planner's list: who is running, what to do, by when and why."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ...data.fleet.fleet import Clock, Fleet
from ...errors import SettingError
from ...models.method import Figures
from ..curves import Curve
from ..forecast import LEVEL, Columns, Question, Ranking
from ..metrics import Values
from ..packing import in_parts
from .decisions import Rule, chance_from_now
from .spares import failure_range

if TYPE_CHECKING:
    from ..method import LifeMethod

STATUSES = RUNNING, SILENT, REPLACED, FAILED = "running", "silent", "replaced", "failed"
ACTIONS = CHECK, REPLACE, WATCH, RUN = "check data", "replace", "watch", "run"

# A unit is silent once it has missed several readings, and its estimate has had time to go stale.
MISSED_READINGS, LONG_STEP, STALE = 3, 0.9, 0.1  # a count, a quantile of the steps, and caps
WATCHED_HORIZONS = 2  # a unit that is due within so many is watched
AT_RISK = 0.05  # and so is one with this chance of failure
DRIVERS = 3  # named at most
LEAST_EFFECT = 0.01  # caps; a smaller one is lost in a sensor's noise


def rank(
    model: "LifeMethod",
    data: Fleet,
    question: Question,
    every_cycle: bool,
    cost_ratio: float | None,
) -> Ranking:
    """`LifeMethod.predict`."""
    rule = None if cost_ratio is None else rule_of(model, cost_ratio)
    fleet = (
        data if every_cycle or len(data.current) == len(data.units) else data.lives(data.current)
    )
    rows = np.arange(len(fleet.time)) if every_cycle else fleet.last
    last = fleet.last if every_cycle else np.arange(len(rows))  # among `rows`

    as_of = fleet.origin.as_of
    since = np.maximum(0 if as_of is None else as_of - fleet.time[fleet.last], 0 * fleet.left)
    ended = [fleet.ended & fleet.known, fleet.ended, since > longest_silence(model, data)]
    status, waited = np.full(len(rows), RUNNING, object), np.zeros(len(rows))
    status[last] = np.select(ended, [FAILED, REPLACED, SILENT], RUNNING)
    waited[last] = np.where(status[last] == RUNNING, since, 0)

    parts = []
    for part, columns, curve in answers(model, fleet, rows, question):
        chance = columns["p_fail"]
        if curve and waited[part].any():
            from_now = chance_from_now(curve, waited[part], question.within)
            chance = np.where(waited[part] > 0, from_now, chance)
        delay = rule.delay(curve, fleet.age[rows[part]], waited[part]) if rule and curve else np.inf
        parts.append(columns | {"chance": chance, "delay": np.broadcast_to(delay, chance.shape)})
    said = {
        "unit": fleet.units[fleet.life[rows]],
        "time": fleet.origin.clock.show(fleet.time[rows]),
    }
    said |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chance, delay, check = (said.pop(name) for name in ("chance", "delay", "check"))

    notes = np.full(len(rows), model.why_no_interval(question.level), object)
    notes[last] = model.unit_notes(fleet, question.level)
    for k in np.flatnonzero(status[last] == SILENT):
        silence = f"no reading for {since[k]:.4g} {fleet.origin.clock.unit}"
        notes[last[k]] = "; ".join(filter(None, (silence, notes[last[k]])))
    drivers = np.full(len(rows), "", object)
    worn = (said["rul"][last] < model.cap) & ~fleet.ended & ~check[last]
    drivers[last[worn]] = _drivers(model, fleet, np.flatnonzero(worn))
    said |= {"note": notes, "check": check, "status": status, "drivers": drivers}

    if rule:
        delay = np.where((status == RUNNING) & ~check, delay, np.inf)
        said["action"] = _actions(said, delay - waited, chance, question.within)
        said["due"] = _due(model, fleet.origin.clock, fleet.time[rows], delay, waited)
    current = last[fleet.current]
    summary = _summary(model, fleet, status[current], chance[current], question)
    order = slice(None) if every_cycle else _most_urgent_first(said, delay - waited)
    table = pd.DataFrame({name: column[order] for name, column in said.items()}, copy=False)
    table.attrs = summary
    return Ranking(table, data, question, every_cycle, cost_ratio, summary=summary)


def answers(
    model: "LifeMethod", fleet: Fleet, rows: Int[np.ndarray, " n"], question: Question
) -> Iterator[tuple[slice, Columns, Curve | None]]:
    """`model.answer` for a part of the `rows` at a time, since curves take much memory."""
    start = 0
    for lives, some in in_parts(fleet, rows):
        yield slice(start, start + len(some)), *model.answer(lives, some, question)
        start += len(some)


def rule_of(model: "LifeMethod", ratio: float) -> Rule:
    if model.survival(model.example, model.example.last) is None:
        cause = model.why_no_interval(LEVEL) or "no survival curve; train the recipe history"
        raise SettingError(f"Decisions need p_fail, and this model gives {cause}.")
    oldest = float(model.by_age.ages[-1])
    return Rule.fit(ratio, lambda ages: model.age_curve(np.zeros(1), ages).alive[0], oldest)


def longest_silence(model: "LifeMethod", fleet: Fleet) -> float:
    """The time since its last row, past which a unit is set apart."""
    step = model.schema.step
    if fleet.origin.as_of is not None and fleet.lengths.max() > 1:
        step = max(step, np.nanquantile(fleet.elapsed, LONG_STEP))
    return max(MISSED_READINGS * step, STALE * model.cap)


def decimals(cap: float) -> int:
    """Of a time that is worth showing: whole cycles at a cap of 125, more for a smaller one."""
    return max(0, 2 - math.floor(math.log10(cap)))


def _drivers(model: "LifeMethod", fleet: Fleet, lives: Int[np.ndarray, " worn"]) -> list[str]:
    """Such as "vibration (-23), speed (-12)"."""
    effects = model.drivers(fleet.lives(lives)) if lives.size else np.empty((0, 0))
    order, digits = np.argsort(-effects, axis=1)[:, :DRIVERS], decimals(model.cap)
    largest, least = np.take_along_axis(effects, order, axis=1), LEAST_EFFECT * model.cap
    return [
        ", ".join(
            f"{fleet.columns[j]} ({-by:.{digits}f})"
            for j, by in zip(*pairs, strict=True)
            if by >= least
        )
        for pairs in zip(order.tolist(), largest.tolist(), strict=True)
    ]


def _actions(said: Columns, until_due: Values, chance: Values, within: float) -> np.ndarray:
    cases = {
        "": (said["status"] == FAILED) | (said["status"] == REPLACED),
        CHECK: said["check"] | (said["status"] == SILENT),
        REPLACE: until_due <= within,
        WATCH: (until_due <= WATCHED_HORIZONS * within) | (chance >= AT_RISK),
    }
    return np.select(list(cases.values()), list(cases), RUN)


def _due(
    model: "LifeMethod", clock: Clock, time: Values, delay: Values, waited: Values
) -> np.ndarray:
    """On the table's own clock. It is rounded down, since a little early is the safe side."""
    days = clock.kind == "dates"
    tick = (1 if model.schema.step >= 1 else 1 / 1440) if days else 10.0 ** -decimals(model.cap)
    tick = 1 if not days and (time % 1 == 0).all() and model.cap > 10 else tick
    due = np.where(np.isinf(delay), np.nan, time + delay)
    due = np.maximum(np.floor(due / tick + 1e-6) * tick, time + waited)
    return clock.show(due) if days else due.round(9)


def _summary(
    model: "LifeMethod",
    fleet: Fleet,
    status: np.ndarray,
    chance: Float[np.ndarray, " n"],
    question: Question,
) -> Figures:
    """The units by status, and the failures to expect among the running ones."""
    as_of, counted = fleet.origin.as_of, chance[(status == RUNNING) & ~np.isnan(chance)]
    summary: Figures = {"as_of": None if as_of is None else fleet.origin.clock.text(as_of)}
    summary |= {name: int(np.sum(status == name)) for name in STATUSES}
    summary |= {"within": question.within, "expected": None, "fewest": None, "most": None}
    if counted.size:
        fewest, most = failure_range(counted.astype(float), question.level, model.failures_seen)
        summary |= {"expected": float(counted.sum()), "fewest": fewest, "most": most}
    return summary


def _most_urgent_first(said: Columns, until_due: Values) -> Int[np.ndarray, " n"]:
    """By status. Of the running units, those to check lead: nothing says that they are safe."""
    status, actions = np.array(list(map(STATUSES.index, said["status"]))), ("", *ACTIONS)
    action = np.array(list(map(actions.index, said.get("action", [""] * len(status)))))
    first_due = np.where(action == actions.index(REPLACE), until_due, 0)
    risk = said["lower"], said["rul"], -np.nan_to_num(said["p_fail"]), ~np.isnan(said["rul"])
    return np.lexsort((*risk, first_due, action, ~said["check"], status))
