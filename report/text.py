"""Values and tables as text, alike in the terminal and on the page."""

import math
import re
from collections import Counter
from typing import Any

from ..errors import visible

# A row of a table, by column. A key that starts with an underscore is no column: see page.py.
Record = dict[str, Any]
Section = tuple[str, list[Record]]  # a title and its rows

NUMBER = re.compile(r"[<>]?[-+ \d.e%]*")


def cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, dict):
        return ", ".join(f"{cell(key)}={cell(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(
            f"[{cell(item)}]" if isinstance(item, list) else cell(item) for item in value
        )
    return visible(str(value))


def columns(rows: list[Record]) -> dict[str, list[str]]:
    """Each column's cells as text. Empty columns are left out."""
    keys = {key: None for row in rows for key in row if key[:1] != "_"}
    texts = {visible(key): [cell(row.get(key)) for row in rows] for key in keys}
    return {key: cells for key, cells in texts.items() if any(cells)}


def is_numeric(cells: list[str]) -> bool:
    """Numbers are aligned to the right."""
    return all(map(NUMBER.fullmatch, cells))


def chance(p: float) -> str:
    """No model can tell a chance from 0 or from 1, so neither is ever shown."""
    if math.isnan(p):
        return ""
    return "<1%" if p < 0.01 else ">99%" if p > 0.99 else f"{p:.0%}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def tally(counts: Counter[str], noun: str) -> str:
    """Such as "3 recordings: 2 with a fault, 1 healthy"."""
    listed = ", ".join(f"{number:,} {name}" for name, number in counts.items())
    return f"{count(counts.total(), noun)}: {listed}."


def moment(time: Any) -> str:
    """A reading of a counter, or a date without a time of day if that is midnight."""
    if time is None or time != time:
        return ""
    if isinstance(time, int | float):
        return f"{time:.10g}"
    return str(time)[:19].removesuffix(":00").removesuffix(" 00:00")


def joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def pick(figures: Record, keys: str) -> list[Record]:
    """A table of one row, with the figures that `keys` names."""
    return [{key: figures[key] for key in keys.split()}]


def pairs(facts: Record, *skipped: str) -> list[Record]:
    """A table with a row for each fact."""
    return [
        {"": key.replace("_", " "), "value": cell(value)}
        for key, value in facts.items()
        if key not in skipped and cell(value)
    ]


def model_tables(facts: Record, *skipped: str) -> list[Section]:
    """From a model's `describe`: what it holds, and how it did on held-out data."""
    protocol, rows = facts["held_out"]["protocol"], facts.get("parts", [facts["held_out"]])
    return [
        ("Model", pairs(facts, "held_out", "notes", "parts", *skipped)),
        (protocol, [row | {"protocol": None} for row in rows if len(row) > 1]),
    ]
