"""Values as text, alike in the terminal and on the page."""

import re
from typing import Any

from ..errors import visible

Record = dict[str, Any]  # a row of a table, by column
Section = tuple[str, list[Record]]  # a title and its rows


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


def as_cells(rows: list[Record]) -> tuple[list[str], list[list[str]], list[bool]]:
    """The header, the cells, and which columns hold text. Empty columns are left out."""
    columns = {
        key: [cell(row.get(key)) for row in rows] for key in {k: 0 for row in rows for k in row}
    }
    columns = {key: cells for key, cells in columns.items() if any(cells)}
    is_text = [
        not all(re.fullmatch(r"[<>]?[-+ \d.e%]*", c) for c in cells[:100])
        for cells in columns.values()
    ]
    return (
        [visible(key) for key in columns],
        [list(row) for row in zip(*columns.values(), strict=True)],
        is_text,
    )
