"""A fleet's work list, in a planner's words."""

import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pandas as pd

from ...rul.method import LifeMethod
from ...rul.planning.worklist import (
    AT_RISK,
    CHECK,
    FAILED,
    REPLACE,
    REPLACED,
    RUNNING,
    SILENT,
    WATCH,
    WorkList,
    decimals,
)
from ..page import Page
from ..text import Record, chance, count, moment
from .evaluation import against_age
from .histories import histories

LIKELY = 0.5  # a chance of failure that is shown as urgent, where there are no actions
SECTIONS = {  # by a row's group, which is also its tone on the page
    "check": "To check: their readings cannot be used",
    "now": "To act on",
    "soon": "To watch",
    "": "The other running units",
    SILENT: "Silent for long, with the estimates of their last readings",
    REPLACED: "No longer running",
    FAILED: "No longer running",
}
COUNTED_AS = {"check": "to check", "now": "to act on", "soon": "to watch", "": "to leave running"}


def predictions(model: LifeMethod, work: WorkList, most: int | None = None) -> Page:
    table, (within, level, _), unit = work.table, work.forecast.question, model.schema.clock.unit
    groups, plots = _groups(table, within), cache(lambda: histories(model, work))
    sections = defaultdict(list)
    for row in table.assign(group=groups, life=work.lives)[:most].to_dict("records"):
        title = "Row by row" if work.every_cycle else SECTIONS[row["group"]]
        extras = {"_tone": row["group"], "_plots": lambda life=row["life"]: plots()(life)}
        sections[title].append(_row(row, model.cap) | extras)
    return Page(
        "Work list",
        _verdict(model, work, groups.count("now")),
        list(sections.items()),
        counts=Counter(COUNTED_AS.get(group, group) for group in groups),
        terms={"unit": unit, "within": f"{within:g}", "level": f"{100 * level:g}%"},
    )


def _groups(table: pd.DataFrame, within: float) -> list[str]:
    """Where each row stands in SECTIONS: by its urgency if it is running, or else by its status."""
    now, soon = table["p_fail"] >= LIKELY, table["p_fail"] >= AT_RISK
    if "action" in table:
        now, soon = table["action"] == REPLACE, table["action"] == WATCH
    elif table["p_fail"].isna().all():
        now = table["rul"] <= within
    cases = [table["status"] != RUNNING, table["check"], now, soon]
    return np.select(cases, [table["status"], "check", "now", "soon"], "").tolist()


def _verdict(model: LifeMethod, work: WorkList, urgent: int) -> list[str]:
    summary, (within, level, _), unit = (
        work.summary,
        work.forecast.question,
        model.schema.clock.unit,
    )
    as_of = f"As of {summary['as_of'] or 'the last reading of each unit'}"
    running, horizon = count(summary[RUNNING], "running unit"), f"{within:g} {unit}"
    if summary["expected"] is None:
        lines = [f"{as_of}, the fleet has {running}. This model gives no chance of failure."]
        rule = f"To act on means an estimate of {horizon} or less."
    else:
        lines = [
            f"{as_of}, expect {summary['expected']:.1f} failures among {running} in the next "
            f"{horizon} ({100 * level:g}% range: {summary['fewest']} to {summary['most']})."
        ]
        rule = f"To act on means a chance of {LIKELY:.0%} or more, and to watch {AT_RISK:.0%}."
    if work.cost_ratio:
        rule = f"A failure is taken to cost {work.cost_ratio:g} planned replacements."
        if not work.every_cycle:
            lines[0] += f" Replace {count(urgent, 'unit')}." if urgent else " No unit is due."

    if model.held_out.get("rmse") is None:
        lines.append("The model has not been tried on units that it did not train on.")
    else:
        tried = count(model.held_out["units"], "unit")
        lines.append(f"{against_age(model.held_out)}, on {tried} that it did not train on.")
    legend = f"Life left is in {unit}; {model.cap:g}+ means that or more, and is no guarantee."
    if work.table["drivers"].any():
        legend += f" The number after a sensor is the {unit} of life that it takes away."
    return [*lines, f"{rule} {legend}"]


def _row(row: Record, cap: float) -> Record:
    """One unit's values as they are shown."""
    shown = {"unit": row["unit"], "action": row.get("action", CHECK if row["check"] else "")}
    if row["status"] in (REPLACED, FAILED):
        shown["status"] = row["status"]
    else:
        shown |= {
            "due": moment(row.get("due")),
            "p_fail": chance(row["p_fail"]),
            "rul": _life(row["rul"], cap),
            "interval": _interval(row["lower"], row["upper"], cap),
            "drivers": row["drivers"],
        }
        if shown["interval"]:
            shown["_bar"] = [round(row[key] / cap, 3) for key in ("lower", "rul", "upper")]
    return shown | {"time": moment(row["time"]), "note": row["note"]}


def _life(value: float, cap: float) -> str:
    """At the cap the model knows only "this much or more"; and a running unit has more than 0."""
    if math.isnan(value):
        return ""
    digits = decimals(cap)
    tick = 10**-digits
    if value < tick:
        return f"<{tick:g}"
    return f"{cap:g}+" if value >= cap else f"{min(value, cap - tick):.{digits}f}"


def _interval(lower: float, upper: float, cap: float) -> str:
    first, last = _life(lower, cap), _life(upper, cap)
    if first == last:
        return last
    return f"{'0' if '<' in first else first} to {last}"


def rounded(model: LifeMethod, table: pd.DataFrame) -> pd.DataFrame:
    """For CSV and JSON: without the digits that only rounding gives."""
    digits = decimals(model.cap) + 4
    return table.round({"rul": digits, "lower": digits, "upper": digits, "p_fail": 6})
