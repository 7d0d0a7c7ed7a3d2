"""A fleet's work list, in a planner's words."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ...models.method import Figures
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
from ..page import Page, Plots
from ..text import Record, chance, count, joined, moment, pick
from .evaluation import against_age, parts_of
from .histories import histories

LIKELY = 0.5  # a chance of failure that is shown as urgent, where there are no actions
SECTIONS = {  # by a row's group, which is also its tone on the page
    "check": "To check: their readings cannot be used",
    "now": "To act on",
    "soon": "To watch",
    "": "The other running units",
    SILENT: "Silent for long",
    REPLACED: "No longer running",
    FAILED: "No longer running",
}
COUNTED_AS = {"check": "to check", "now": "to act on", "soon": "to watch", "": "to leave running"}


def predictions(model: Any, result: Any, most: int | None = None) -> Page:
    """For a model of one part and its WorkList, or for one of several and its PartsList."""
    models, lists = parts_of(model), parts_of(result)
    table, summary, first = result.table, result.summary, next(iter(lists.values()))
    (within, level, _), clock = first.forecast.question, first.forecast.fleet.origin.clock
    terms = {
        "unit": clock.unit,
        "within": f"{within:g}",
        "level": f"{100 * level:g}%",
        "due": "Due by" if clock.kind == "dates" else "Due at counter",
    }
    histories_of = cache(lambda part: histories(models[part], lists[part]))

    def plots(unit: str, part: str) -> Plots:
        return histories_of(part)(unit)

    groups, sections = _groups(table, within), defaultdict(list)
    for row in table.assign(group=groups)[:most].to_dict("records"):
        part, title = row.get("part", ""), SECTIONS[row["group"]]
        extras = {"_tone": row["group"], "_plots": partial(plots, row["unit"], part)}
        sections["Row by row" if first.every_cycle else title].append(
            _row(row, models[part].cap) | extras
        )
    tables = list(sections.items())
    if "parts" in summary:
        spares = [pick(each, "part running expected fewest most")[0] for each in summary["parts"]]
        after_jobs = len({"check", "now"}.intersection(groups))
        machines = [] if most or first.every_cycle else _machines(sections.values(), plots)
        tables[after_jobs:after_jobs] = [("Spares, by part", spares), ("By machine", machines)]

    verdict = _verdict(models, lists, summary, groups, terms)
    counts = Counter(COUNTED_AS.get(group, group) for group in groups)
    return Page("Work list", verdict, tables, counts=counts, terms=terms)


def _machines(sections: Iterable[list[Record]], plots: Callable[..., Plots]) -> list[Record]:
    """A row for each machine, with a column for each part, in the order of its most urgent part."""
    parts: dict[str, dict[str, Record]] = defaultdict(dict)
    for row in chain(*sections):
        parts[row["unit"]][row["part"]] = row

    def lives_left(unit: str) -> Plots:
        return [plots(unit, part)[0][0]._replace(title=part) for part in sorted(parts[unit])], ""

    machines = []
    for unit, rows in parts.items():
        worst = next(iter(rows.values()))
        machines.append(
            {"unit": unit, "p_any": worst["p_any"], "_tone": worst["_tone"]}
            | {
                f"{part}: chance": joined(row["p_fail"], row["action"] or row["status"])
                for part, row in sorted(rows.items())
            }
            | {"_plots": partial(lives_left, unit)}
        )
    return machines


def _groups(table: pd.DataFrame, within: float) -> list[str]:
    """Where each row stands in SECTIONS: by its urgency if it is running, or else by its status."""
    now, soon = table["p_fail"] >= LIKELY, table["p_fail"] >= AT_RISK
    if "action" in table:
        now, soon = table["action"] == REPLACE, table["action"] == WATCH
    elif table["p_fail"].isna().all():
        now = table["rul"] <= within
    cases = [table["status"] != RUNNING, table["check"], now, soon]
    return np.select(cases, [table["status"], "check", "now", "soon"], "").tolist()


def _verdict(
    models: dict[str, LifeMethod],
    lists: dict[str, WorkList],
    summary: Figures,
    groups: list[str],
    terms: Record,
) -> list[str]:
    first, unit, noun = next(iter(lists.values())), terms["unit"], "unit" if "" in lists else "part"
    as_of = f"As of {summary['as_of'] or 'the last reading of each unit'}"
    running, horizon = count(summary[RUNNING], f"running {noun}"), f"{terms['within']} {unit}"
    if summary["expected"] is None:
        lines = [f"{as_of}, the fleet has {running}, and the model gives no chance of failure."]
        rule = f"To act on means an estimate of {horizon} or less."
    else:
        fewest, most = summary["fewest"], summary["most"]
        spread = f"range: {fewest} to {most}" if fewest < most else f"sure of exactly {most}"
        lines = [
            f"{as_of}, expect {summary['expected']:.1f} failures among {running} in the next "
            f"{horizon} ({terms['level']} {spread})."
        ]
        rule = f"To act on means a chance of {LIKELY:.0%} or more, and to watch {AT_RISK:.0%}."
    if first.cost_ratio:
        rule = (
            f"The cost of waiting is what putting a job off for {horizon} is expected to add, in "
            "planned replacements. The dearest comes first. Since a failure costs more than a job, "
            "a job may be due while the chance of failure is still small."
        )
        if not first.every_cycle:
            urgent = groups.count("now")
            lines[0] += f" Replace {count(urgent, noun)}." if urgent else f" No {noun} is due."
    if "check" in groups and not first.every_cycle:
        lines[0] += f" Check the readings of {count(groups.count('check'), noun)}."

    for part, work in lists.items():
        held_out, cap = models[part].held_out, work.forecast.grid.cap
        line = f"{held_out['protocol'].rstrip('.')}."
        if held_out.get("rmse") is not None:
            tried = count(held_out["units"], "unit")
            line = f"{against_age(held_out)}, on {tried} that it did not train on."
        line += f" A life of {cap:g}+ means {cap:g} {unit} or more, and is no guarantee."
        if work.cost_ratio:
            line += f" A failure is taken to cost {work.cost_ratio:g} planned replacements."
        lines.append(f"{part}: {line}" if part else line)
    if first.forecast.drivers.any():
        rule += f" The number after a sensor is the {unit} of life that it takes away."
    return [*lines, rule]


def _row(row: Record, cap: float) -> Record:
    """One unit's values as they are shown. A table leaves out the columns that are all empty."""
    if row["status"] in (REPLACED, FAILED):
        row = row | dict.fromkeys(("p_fail", "rul", "lower", "upper"), math.nan)
    cost = row.get("cost_of_waiting", math.nan)
    shown = {
        "unit": row["unit"],
        "part": row.get("part"),
        "status": row["status"] if row["status"] != RUNNING else "",
        "action": row.get("action", CHECK if row["check"] else ""),
        "cost_of_waiting": "" if math.isnan(cost) else f"{cost:.2f}" if cost >= 0.01 else "<0.01",
        "due_in": row.get("due_in"),
        "due": moment(row.get("due")),
        "p_fail": chance(row["p_fail"]),
        "p_any": chance(row.get("p_any", math.nan)),
        "rul": _life(row["rul"], cap),
        "interval": _interval(row["lower"], row["upper"], cap),
        "drivers": row["drivers"],
        "time": moment(row["time"]),
        "note": row["note"],
    }
    if shown["interval"]:
        shown["_bar"] = [round(row[key] / cap, 3) for key in ("lower", "rul", "upper")]
    return shown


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


def rounded(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    """For CSV and JSON: without the digits that only rounding gives."""
    digits = max(decimals(each.cap) for each in parts_of(model).values()) + 4
    return table.round(dict.fromkeys(("rul", "lower", "upper"), digits) | {"p_fail": 6, "p_any": 6})
