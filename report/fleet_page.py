"""A fleet's work list as a page, in a planner's words."""

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..models.method import Figures
from ..rul.method import LifeMethod
from ..rul.planning.worklist import (
    AT_RISK,
    DRIVERS,
    FAILED,
    REPLACE,
    REPLACED,
    RUNNING,
    SILENT,
    WATCH,
    WorkList,
)
from . import sparklines
from .lives import as_text, count, moments, outlook
from .pages import render
from .text import Record

FEW, FEW_TO_CHECK = 10, 5  # units that the page opens with
LEAST_PLOTTED = 3  # the riskiest units get plots even if none is urgent
LIKELY = 0.5
AS_GOOD = 0.02  # of the error from age alone


def page(model: LifeMethod, ranking: WorkList, source: str) -> str:
    fleet, (within, level, _), ratio = (
        ranking.forecast.fleet,
        ranking.forecast.question,
        ranking.cost_ratio,
    )
    if ranking.every_cycle:
        ranking = model.predict(fleet, within, level, cost_ratio=ratio)
    table, summary, unit = ranking.table, ranking.summary, model.schema.clock.unit
    rows, status = _rows(table, model.cap), table["status"]
    running, has_chance = status == RUNNING, bool(table["p_fail"].notna().any())

    to_check = np.flatnonzero(running & table["check"])
    if ratio:
        at_risk, heading, kind = table["action"] == REPLACE, "To act on", "to replace"
    else:
        at_risk = table["p_fail"] >= AT_RISK if has_chance else table["rul"] <= within
        heading, kind = "Most at risk", "at risk"
    to_act = np.flatnonzero(running & at_risk & ~table["check"])
    remarks = [
        f"And {len(units) - most:,} more {what}: see Running, below."
        for units, most, what in ((to_check, FEW_TO_CHECK, "to check"), (to_act, FEW, kind))
        if len(units) > most
    ]
    if not to_act.size:
        remarks.append(
            f"No unit is {kind.replace('to replace', 'due')} in the next {within:g} {unit}."
        )
    if table["drivers"].iloc[to_act].any():
        remarks.append(f"Under Why, each number is the {unit} of life that a sensor takes away.")
    if ratio:
        remarks.append(f"A failure is taken to cost {ratio:g} planned replacements.")
    if summary[SILENT]:
        remarks.append(
            f"Left out, for having been silent for long: {count(summary[SILENT], 'unit')}."
        )

    plotted = np.flatnonzero(running & ~table["check"])[: np.clip(len(to_act), LEAST_PLOTTED, FEW)]
    for number, k in enumerate(plotted, 1):
        rows[k]["plot"] = number
    columns = {
        "Unit": True,
        "Do": ratio,
        "By" if model.schema.clock.kind == "dates" else f"By ({unit})": ratio,
        f"Chance of failure in {within:g} {unit}": has_chance,
        f"Life left in {unit}" + f" ({100 * level:g}% range)" * has_chance: True,
        "Why": table["drivers"].any(),
        "Last reading": True,
        "Note": table["note"].any(),
    }
    groups = [
        (name, [rows[k] for k in np.flatnonzero(status.isin(statuses))], estimates)
        for name, statuses, estimates in (
            ("Running", [RUNNING], True),
            ("Silent for long, with the estimates of their last readings", [SILENT], True),
            ("Failed or replaced", [REPLACED, FAILED], False),
        )
    ]
    return render(
        "fleet.html",
        "Work list",
        model,
        source,
        model.reading_notes(fleet),
        as_of=f"As of {summary['as_of'] or 'the last reading of each unit'}.",
        outlook=outlook(summary, level, unit),
        record=_record(model.held_out, unit),
        heading=heading,
        urgent=[rows[k] for k in (*to_check[:FEW_TO_CHECK], *to_act[:FEW])],
        remarks=remarks,
        columns=[name for name, shown in columns.items() if shown],
        has_chance=has_chance,
        plots=_plots(model, ranking, table["unit"].iloc[plotted].tolist()),
        groups=groups,
    )


def _rows(table: pd.DataFrame, cap: float) -> list[Record]:
    """Each unit's cells, with the numbers behind them for sorting and for the bar."""
    action = table.get("action", pd.Series("", table.index))
    cases = {
        "apart": table["status"] != RUNNING,
        "check": table["check"],
        "now": action == REPLACE if "action" in table else table["p_fail"] >= LIKELY,
        "soon": (action == WATCH) | (table["p_fail"] >= AT_RISK),
    }
    more = {"urgency": np.select(list(cases.values()), list(cases), "later").tolist()}
    shares = 100 * table[["lower", "rul", "upper"]].to_numpy() / cap
    more["bar"] = np.abs(shares - [0, 0, 100]).round(1).tolist()  # the upper end from the right
    for name, column in {"due": "due", "chance": "p_fail", "rul": "rul", "time": "time"}.items():
        if column in table:
            ranks = table[column].rank(method="dense")
            more[f"{name}_key"] = ranks.map("{:.0f}".format).where(ranks.notna(), "").tolist()
    extras = (dict(zip(more, row, strict=True)) for row in zip(*more.values(), strict=True))
    return [row | extra for row, extra in zip(as_text(table, cap), extras, strict=True)]


def _record(held: Figures, unit: str) -> str:
    """One line on how the model did on held-out units."""
    if held.get("rmse") is None:
        return "The model has not been tried on units that it did not train on."
    line = f"Tried on {count(held['units'], 'unit')} that it did not train on, the model "
    error, by_age = held["rmse"], held["age_rmse"]
    if held.get("happened"):
        line += f"expected {held['expected']:.0f} failures where {held['happened']} happened, and "
    line += f"was typically off by {error:.3g} {unit}"
    if abs(error - by_age) <= AS_GOOD * by_age:
        return f"{line}, about as much as age alone."
    return f"{line}; age alone is off by {by_age:.3g}."


def _plots(model: LifeMethod, ranking: WorkList, units: list[str]) -> list[Record]:
    """For each unit, its estimate over time and a few of its sensors."""
    if not units:
        return []
    fleet, title = ranking.forecast.fleet, f"Life left, in {model.schema.clock.unit}"
    fleet = fleet.lives(fleet.current[np.isin(fleet.units[fleet.current], units)])
    forecast = model.forecast(fleet, ranking.forecast.question, np.arange(len(fleet.time))).table
    effects, plots = model.drivers(fleet), {}
    for k, name in enumerate(fleet.units):
        life, history = fleet.lives(np.array([k])), forecast[fleet.life == k]
        rul, lower, upper = history[["rul", "lower", "upper"]].to_numpy(float).T
        panels = [sparklines.estimate(title, life.time, rul, lower, upper, model.cap)] + [
            sparklines.sensor(sensor, life.time, values.to_numpy())
            for sensor, values in _sensors(model, life, effects[k]).items()
        ]
        plots[name] = {
            "unit": name,
            "panels": panels,
            "ends": list(moments(history["time"].iloc[[0, -1]])),
        }
    return [plots[name] for name in units]


def _sensors(model: LifeMethod, life: Fleet, effects: np.ndarray) -> pd.DataFrame:
    """The drivers, or else the sensors that moved most, as they would read at one load."""
    expected, deviations = model.expected(life), model.deviations(life)
    readings = pd.DataFrame(
        life.readings - expected + np.median(expected, axis=0), columns=life.columns
    )
    quarter = 1 + len(deviations) // 4
    moved = (deviations.tail(quarter).mean() - deviations.head(quarter).mean()).abs()
    order = pd.DataFrame({"effect": pd.Series(effects.clip(0), life.columns), "moved": moved})
    names = order.dropna().sort_values(["effect", "moved"], ascending=False).index[:DRIVERS]
    adjusted = (np.ptp(expected, axis=0) > 0.1 * readings.std()).to_dict()
    return readings[names].rename(
        columns=lambda name: name + ", at usual settings" * adjusted[name]
    )
