"""The tables that all jobs share, for the terminal and the page."""

import math

from .text import Record, Section, cell


def chance(p: float) -> str:
    return "" if math.isnan(p) else "<1%" if p < 0.01 else ">99%" if p > 0.99 else f"{p:.0%}"


def _pairs(facts: Record, *skipped: str) -> list[Record]:
    return [
        {"": key.replace("_", " "), "value": cell(value)}
        for key, value in facts.items()
        if key not in skipped and cell(value)
    ]


def model(facts: Record, *skipped: str) -> list[Section]:
    held = dict(facts["held_out"])
    title = held.pop("protocol")
    return [
        ("Model", _pairs(facts, "held_out", "notes", *skipped)),
        (title, [held] if any(held.values()) else []),
    ]


def data(facts: Record) -> list[Section]:
    listed = "columns" if "columns" in facts else "files"
    rows = [
        row | {key: f"{row[key]:.7g}" for key in row.keys() & {"min", "max"}}
        for row in facts[listed]
    ]
    return [
        (facts["source"], _pairs(facts, "source", "features", "notes", listed)),
        (listed.capitalize(), rows),
    ]


def pick(figures: Record, *keys: str) -> list[Record]:
    """A table of one row."""
    return [{key: figures[key] for key in keys}]
