"""A mistyped or made-up time, such as 1970-01-01, would pass for a unit's age or its last row."""

from contextlib import suppress

import numpy as np

from ....errors import DataError
from ...files.columns import has_role
from ...files.dates import holds_dates
from ...files.names import plain
from ..order.clocks import DATES, read_clock
from ..order.timeline import Timeline

FEW = 3  # times; more than these are a stretch of history
MIN_TIMES = 5  # to know what is usual
YEAR = 360  # days; a slip in the year moves a date further, and a pause seldom does
DECADES = 20 * 365  # days; too far, however few the other dates are
COUNTER_SPANS = 10  # a digit too many
MANY_STEPS = 30


def refuse_strays(line: Timeline, column: str) -> None:
    row = _far_from_all(line)
    row = _out_of_line(line) if row is None else row
    if row is None:
        return
    others = line.written[line.run == line.run[row]]
    others = others[others != line.written[row]]
    others = others if others.size else line.written
    raise DataError(
        f"{line.sheet.place(line.order[row], column)}: {line.clock.text(line.written[row])} is "
        f"far from the other times, which lie around {line.clock.text(np.median(others))}. "
        "Correct it, or remove the row."
    )


def _far_from_all(line: Timeline) -> int | None:
    """A row beyond a gap that is longer than the whole fleet's history."""
    times, dated = np.unique(line.written), line.clock.kind == "dates"
    few = min(FEW, (len(times) - 1) // 2)
    for low, high in np.ndindex(few + 1, few + 1):
        rest = times[low : len(times) - high]
        if not (low or high) or len(rest) <= low + high or (low and not dated):
            continue  # a counter may well have one early row, from commissioning
        below = rest[0] - times[low - 1] if low else np.inf
        above = times[-high] - rest[-1] if high else np.inf
        far = max(np.ptp(rest), YEAR) if dated else COUNTER_SPANS * np.ptp(rest)
        if len(rest) >= MIN_TIMES:
            far = max(far, MANY_STEPS * np.median(np.diff(rest)))
        else:
            far = DECADES if dated else np.inf
        if min(below, above) > far:
            return int(np.flatnonzero(line.written == times[0 if low else -1])[0])
    return None


def _out_of_line(line: Timeline) -> int | None:
    """A row from the midst of a unit's sorted rows, whose time puts it far outside them."""
    backwards = np.append(False, np.diff(line.order) < 0) & ~line.new_run
    once = np.bincount(line.run, backwards) == 1
    for run in np.flatnonzero(once & (line.last - line.first >= MIN_TIMES)):
        rows = np.arange(line.first[run], line.last[run] + 1)
        far = MANY_STEPS * np.median(np.diff(line.written[rows]))
        for row, rest in ((rows[0], rows[1:]), (rows[-1], rows[:-1])):
            amid = line.order[rest[0]] < line.order[row] < line.order[rest[-1]]
            gap = np.abs(line.written[rest] - line.written[row]).min()
            if amid and (np.diff(line.order[rest]) > 0).all() and gap > far > 0:
                return int(row)
    return None


def check_against_dates(line: Timeline, time: str, columns: list[str], starts: np.ndarray) -> None:
    """A column named "hours" may be each day's hours, and no clock at all."""
    sheet = line.sheet
    for name in columns:
        steps = np.empty(0)
        if holds_dates(sheet, name) or (has_role(name, "time") and "date" in plain(name)):
            with suppress(DataError):  # these dates are not used, so they need not be readable
                days = read_clock(sheet, name, DATES)[0][line.order]
                steps = np.diff(days)[(line.new_time & ~starts)[1:]]
        if np.count_nonzero(steps < 0) > 0.1 * len(steps):
            raise DataError(
                f"{sheet.source}: {time!r} and {name!r} put the rows in different orders. "
                "Name the time column with `--time`."
            )
