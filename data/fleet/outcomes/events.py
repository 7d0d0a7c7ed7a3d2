"""Lists of failures and of replacements: a unit, a time, and perhaps a part."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ....errors import DataError
from ...files.columns import data_columns, has_role, named
from ...files.dates import holds_dates, holds_time_of_day, read_time_of_day
from ...files.names import clean, listing, loose, match, plain
from ...files.sheet import NoRows, Sheet
from ...files.sources import Source, read_sheet
from ...options import Format
from ..checks.times import DECADES
from ..fleet import SAME_TIME
from ..order.clocks import DATES, add_days, read_clock
from ..order.timeline import Timeline
from ..order.units import find_units
from .marks import NO, YES, read_flags

_PART = re.compile(r"part|comp|mode|fail|fault|cause|type|item|system|replaced")


# An event that ends a life. `after` is the timeline's first row after it, and `on_row` says
# whether it falls on a reading. One that is not `failed` is a replacement.
END = np.dtype(
    {
        "names": ["run", "after", "time", "reported", "failed", "on_row"],
        "formats": [int, int, float, float, bool, bool],
    }
)
type Ends = np.ndarray  # of END


class Events(NamedTuple):
    ends: Ends
    parts: tuple[str, ...]  # all that the list names
    notes: list[str]


def read_side_table(
    source: Source, option: str, format: Format, unit: str | None
) -> tuple[Sheet, str]:
    """A table beside the readings, and its unit column: named as theirs, as a unit, or first."""
    sheet = read_sheet(source, replace(format, sheet=None), [unit] if unit else [])
    if sheet.source == "the table":
        sheet = replace(sheet, source=f"the table of {option}")
    columns = data_columns(sheet) or list(sheet.cells)
    same = [name for name in [unit and sheet.named and match(unit, columns)] if name]
    undated = [name for name in columns if not holds_dates(sheet, name)]
    return sheet, [*same, *named(sheet, "unit", columns), *undated, *columns][0]


def read_events(
    source: Source,
    option: str,
    line: Timeline,
    roles: dict[str, str],
    part: str | None,
    as_of: float,
    strict: bool,
) -> Events:
    """The list's events on the timeline. Unless `strict`, it may be of other units alone."""
    failed = option == "failures"
    try:
        sheet, unit_column = read_side_table(source, option, line.sheet.format, roles.get("unit"))
    except NoRows as error:
        return Events(np.zeros(0, END), (), [error.message])
    alone = "unit" not in roles and len(line.names) == 1  # then the list need not name it either
    if alone and not has_role(unit_column, "unit"):
        sheet = sheet.assign({(unit_column := "unit"): line.names[0]})
    others = [name for name in data_columns(sheet) if name != unit_column]
    time, used = _read_times(sheet, others, line, roles.get("time"))
    counted, parts = _choose(sheet, [name for name in others if name not in used], part)
    notes = []
    if (blank := counted & np.isnan(time)).any():
        notes.append(f"{sheet.where(blank.argmax())}: rows without a time, as here, are no event.")
    if part and not parts:
        notes.append(f"{sheet.source} names no parts, so all of it counts for {part!r}.")
    elif strict and parts and (not counted.any() if part else len(parts) > 1):
        counts = f"None is of {part!r}" if part else "All count; `--part` picks one"
        notes.append(f"{sheet.source} has events of {listing(parts, 8)}. {counts}.")

    codes, written = sheet.distinct(unit_column)
    unit = find_units(list(written), line.names)[codes]
    if (unit < 0).all() and strict:
        raise DataError(
            f"{sheet.source}, column {unit_column!r}: none of its units ({listing(written, 3)}) is "
            f"among those of {line.sheet.source} ({listing(line.names, 3)}). Spell them alike, in "
            "a column of the same name."
        )
    counted &= time <= as_of + SAME_TIME
    if (strangers := counted & (unit < 0)).any() and strict:
        notes.append(
            f"{sheet.source}: {strangers.sum():,} of its events are of units without readings, "
            f"such as {written[codes[strangers.argmax()]]!r}."
        )
    rows = np.flatnonzero(counted & np.isin(unit, line.unit[line.first]))
    run, time = _runs(sheet, line, rows, unit[rows], time[rows]), time[rows]
    if line.clock == DATES and rows.size and not (time % 1).any() and (line.written % 1).any():
        last = rows_after(line, run, time + 1 - 2 * SAME_TIME) - 1
        that_day = (last >= line.first[run]) & (line.written[last] >= time)
        time = np.where(that_day, line.written[last], time)
        notes.append(
            f"{sheet.source} has no time of day, so each event counts at the unit's last reading "
            "of its day."
        )
    return Events(ends_at_times(line, run, time, failed), parts, notes)


def _read_times(
    sheet: Sheet, columns: list[str], line: Timeline, like: str | None
) -> tuple[np.ndarray, list[str]]:
    """On the clock of the readings, and the columns that gave them."""
    dated = line.clock == DATES
    dates = [name for name in columns if holds_dates(sheet, name)]
    numbers = [name for name in columns if name not in dates and not sheet.is_text(name)]
    fitting = (dates or numbers) if dated else numbers
    same = [name for name in [like and sheet.named and match(like, fitting)] if name]
    of_event = [name for name in fitting if re.search("fail|replac|event", plain(name))]
    of_event = [name for name in of_event if not _is_flag(sheet, name)]
    alike = [name for name in fitting if like and plain(like) in plain(name)]
    choices = same or of_event or alike or named(sheet, "time", fitting) or fitting
    if len(choices) == 1:
        time, clock = read_clock(sheet, choices[0], line.clock)
        if (clock == DATES) == dated:
            hours = [name for name in columns if holds_time_of_day(sheet, name)]
            hours = [name for name in hours if has_role(name, "hour") and not (time % 1 > 0).any()]
            if dated and hours:
                time = add_days(time, read_time_of_day(sheet, hours[0]))
            _refuse_placeholders(sheet, choices[0], time, line)
            return time, [choices[0], *hours]
    wanted = "dates" if dated else line.clock.unit
    raise DataError(
        f"{sheet.source} needs one column of {wanted}, as {line.sheet.source} has; its columns are "
        f"{listing(sheet.cells)}. Name that column {like or 'time'!r}, or pass `--time` with a "
        "column of the readings that is like the list's."
    )


def _refuse_placeholders(sheet: Sheet, column: str, time: np.ndarray, line: Timeline) -> None:
    distance = np.maximum(line.written.min() - time, time - line.written.max())
    if line.clock == DATES:
        sheet.refuse(
            distance > 2 * DECADES,
            column,
            "{} is far from all readings. Correct it, or leave the cell empty if there was no "
            "event.",
        )


def _is_flag(sheet: Sheet, column: str) -> bool:
    words = sheet.distinct(column)[1].map(loose)
    return bool(words.isin(YES + NO).all() and words.isin(YES).any())


def _choose(
    sheet: Sheet, columns: list[str], part: str | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The rows that count, and the parts that are named."""
    counted = np.ones(len(sheet.cells), bool)
    for name in columns:  # a list of all units may say which of them failed
        if (has_role(name, "failed") or plain(name) == "status") and _is_flag(sheet, name):
            counted &= read_flags(sheet, name, np.arange(len(counted)), None).any
    columns = [name for name in columns if not _is_flag(sheet, name)]
    words = {name: sheet.text(name).map(loose) for name in columns}
    by_name = [name for name in columns if _PART.search(plain(name))]
    choices = [n for n in by_name + columns if part and (words[n] == loose(part)).any()] or by_name
    if not choices:
        return counted, ()
    if part:
        counted &= (words[choices[0]] == loose(part)).to_numpy()
    return counted, tuple(sorted(filter(None, map(clean, sheet.distinct(choices[0])[1]))))


def _runs(
    sheet: Sheet, line: Timeline, rows: np.ndarray, unit: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """Each event's run. Where a counter starts again, an event ends the run that it fits best."""
    low, high = (np.searchsorted(line.unit[line.first], unit, side) for side in ("left", "right"))
    taken = pd.Series(False, range(len(line.first)))
    for k in np.flatnonzero(high - low > 1):
        runs = np.arange(low[k], high[k])
        after = time[k] - line.written[line.last[runs]]
        if not (after >= -SAME_TIME).any():
            raise DataError(
                f"{sheet.where(rows[k])}: the unit's counter starts again, and this time is at "
                "the end of none of its lives. Correct it, or pass `--time` with a column of dates."
            )
        low[k] = runs[np.lexsort((taken[runs], np.where(after < -SAME_TIME, np.inf, after)))[0]]
        taken[low[k]] = True
    return low


def ends_on_rows(line: Timeline, rows: np.ndarray, failed: bool) -> Ends:
    """With --every, an event on any reading of a period makes that period the life's last."""
    last = np.unique(line.last_of_time[rows])
    return _ends(line.run[last], last + 1, line.time[last], line.written[last], failed, True)


def ends_at_times(
    line: Timeline,
    run: Int[np.ndarray, " events"],
    time: Float[np.ndarray, " events"],
    failed: bool,
) -> Ends:
    """A reading at the very time of an event belongs to the life that it ends."""
    after = rows_after(line, run, time)
    on_row = (after > line.first[run]) & (time - line.written[after - 1] <= SAME_TIME)
    between = _ends(run, after, time, time, failed, False)[~on_row]
    return np.concatenate([ends_on_rows(line, after[on_row] - 1, failed), between])


def _ends(*fields: np.ndarray | bool) -> Ends:
    return np.asarray(np.rec.fromarrays(np.broadcast_arrays(*fields), END))


def rows_after(
    line: Timeline, run: Int[np.ndarray, " events"], time: Float[np.ndarray, " events"]
) -> Int[np.ndarray, " events"]:
    """The first row after each time, or the one after its run's last."""
    # NumPy orders complex numbers by their real part first.
    return np.searchsorted(line.run + 1j * line.written, run + 1j * (time + SAME_TIME), "right")
