"""A fleet's work list, for the terminal."""

import math

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..models.method import Figures, Walk, passes_within
from ..rul.method import LifeMethod
from ..rul.planning.worklist import CHECK, FAILED, REPLACED, RUNNING, SILENT, WorkList, decimals
from .tables import chance
from .text import Record, Section


def life(value: float, cap: float) -> str:
    """At the cap the model knows only "this much or more"."""
    if math.isnan(value):
        return ""
    digits = decimals(cap)
    return f"{cap:g}+" if value >= cap else f"{min(value, cap - 10**-digits):.{digits}f}"


def moments(times: pd.Series) -> pd.Series:
    """Dates to the minute, and without a time of day if it is midnight. Empty where missing."""
    if times.dtype.kind == "M":
        return times.dt.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00").fillna("")
    return times.map("{:.10g}".format).where(times.notna(), "")


def rounded(model: LifeMethod, table: pd.DataFrame) -> pd.DataFrame:
    digits = decimals(model.cap) + 4
    return table.round({"rul": digits, "lower": digits, "upper": digits, "p_fail": 6})


def as_text(table: pd.DataFrame, cap: float) -> list[Record]:
    """The rows of a ranking, with each value as it is shown."""
    shown = {"unit": table["unit"], "time": moments(table["time"])}
    if "action" in table:
        shown |= {"action": table["action"], "due": moments(table["due"])}
    else:
        shown["action"] = [CHECK * check for check in table["check"]]
    shown |= {key: [life(value, cap) for value in table[key]] for key in ("rul", "lower", "upper")}
    shown["lower"] = [text.removesuffix("+") for text in shown["lower"]]
    shown |= {
        "p_fail": map(chance, table["p_fail"]),
        "drivers": table["drivers"],
        "note": table["note"],
    }
    return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def outlook(summary: Figures, level: float, unit: str) -> str:
    """The failures to expect, in one sentence."""
    running = count(summary[RUNNING], "running unit")
    if summary["expected"] is None:
        return f"The fleet has {running}."
    return (
        f"Expect {summary['expected']:.1f} failures among {running} in the next "
        f"{summary['within']:g} {unit} ({100 * level:g}% range: {summary['fewest']} to "
        f"{summary['most']})."
    )


def predictions(model: LifeMethod, ranking: WorkList, most: int | None = None) -> list[Section]:
    cap, unit, (within, level, _) = model.cap, model.schema.clock.unit, ranking.forecast.question
    table, summary = ranking.table[:most], ranking.summary
    title = f"Remaining life in {unit}; {cap:g}+ means {cap:g} or more, and is no guarantee."
    if ranking.table["p_fail"].notna().any():
        title += f" {100 * level:g}% interval; p_fail within {within:g} {unit}."
    as_of = f"As of {summary['as_of']}. " if summary["as_of"] else ""
    lead: Section = (as_of + outlook(summary, level, unit), [])
    if ranking.every_cycle:
        return [lead, (title, as_text(table, cap))]
    running, silent, ended = (
        as_text(table[table["status"].isin(statuses)], cap)
        for statuses in ([RUNNING], [SILENT], [REPLACED, FAILED])
    )
    ended = [{key: row[key] for key in ("unit", "time", "note")} for row in ended]
    parts = [
        (title, running),
        ("Silent for long. Each estimate is that of the last reading.", silent),
        ("No longer running.", ended),
    ]
    return [lead, *(part for part in parts if part[1])]


def walk(model: LifeMethod, fleet: Fleet, most: int, member: int, name: str | None = None) -> Walk:
    """The last passes that fit into `most` steps. `name` is a unit's."""
    life = fleet.life_of(fleet.units[0] if name is None else name)
    passes, clock = model.passes(life), life.origin.clock
    passes = passes[:, -passes_within(most, len(passes)) :]
    rows, repeats = np.unique(passes.T.ravel(), return_inverse=True)
    table = model.forecast(life, rows=rows).table
    estimates = table[["rul", "lower", "upper"]].rename(columns={"rul": "estimate"})
    if life.known[0]:
        estimates["truth"] = life.remaining[rows].clip(max=model.cap)
    word = "date" if clock.kind == "dates" else "time"
    return Walk(
        name=f"unit {life.units[0]}",
        x=model.member_inputs(life, member)[passes],
        places=[f"{word} {clock.text(time)}" for time in life.time[rows[repeats]]],
        estimates=estimates.dropna(axis=1, how="all").iloc[repeats],
        measure=f"{clock.unit} left, capped",
    )
