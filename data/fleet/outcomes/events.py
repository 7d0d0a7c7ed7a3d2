"""Lists of failures and of replacements: a unit, a time, and perhaps a part."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ....errors import DataError
from ...files.columns import data_columns, has_role, named, resolve
from ...files.dates import holds_dates, holds_time_of_day, read_time_of_day
from ...files.names import fold, has_word, listing, loose, match, plain
from ...files.sheet import NoRows, Sheet
from ...files.sources import Source, read_sheet
from ...options import ANY_PART, AmbiguousData, FleetOptions, Format, split_list
from ..fleet import SAME_TIME
from ..order.clocks import DATES, add_days, read_clock
from ..order.timeline import Timeline
from ..order.units import find_units
from .marks import BLANK, FAILED, NO, RUNNING, YES, names_part, parts_in, read_flags

_PART = (
    "parts?|comp(onent)?s?|modes?|fail(ed|ures?)?|faults?|causes?|type|item|(sub)?system|replaced"
)
_EVENT = "fail(ed|ure)?(date|time)?|replace(d|ment)|event"
PLACEHOLDER_DAYS = 14_600  # 40 years from all readings, a date stands for "never"
_NO_EVENT = "(install|repair|report|clos|creat|updat|commission|resolv|fix)(e|ed|ation)?"
NO_EVENTS = "none"  # in place of a list


# An event that ends a life. `after` is the timeline's first row after it, and `on_row` says
# whether it falls on a reading. One that is not `failed` is a replacement. With --every,
# `time` is the start of that reading's period, and `exact` the reading's own time.
END = np.dtype(
    {
        "names": ["run", "after", "time", "reported", "failed", "on_row", "exact"],
        "formats": [int, int, float, float, bool, bool, float],
    }
)
type Ends = np.ndarray  # of END

NOT_COUNTED = "do not count."  # ends the note on other parts


class Events(NamedTuple):
    ends: Ends
    parts: tuple[str, ...]  # all that the list names
    notes: list[str]


def read_side_table(
    source: Source, option: str, format: Format, unit: str | None
) -> tuple[Sheet, str]:
    """A table beside the readings, and its unit column: named as theirs, as a unit, or first."""
    try:
        sheet = read_sheet(source, replace(format, sheet=None, skip=0), [unit] if unit else [])
    except AmbiguousData as question:  # its options, such as --sheet, are for the readings alone
        raise DataError(question.doubt) from None
    if sheet.source == "the table":
        sheet = replace(sheet, source=f"the table of {option}")
    columns = data_columns(sheet) or list(sheet.cells)
    same = [name for name in [unit and sheet.named and match(unit, columns)] if name]
    undated = [name for name in columns if not holds_dates(sheet, name)]
    return sheet, [*same, *named(sheet, "unit", columns), *undated, *columns][0]


def read_events(
    option: str, whole: Timeline, line: Timeline, options: FleetOptions, as_of: float, strict: bool
) -> Events:
    """The events of the list that an option names, on the `line` that is known `as_of` a time.

    The `whole` line goes on after that. Unless `strict`, the list may be of other units alone.
    """
    source, part = getattr(options, option), options.part
    try:
        if isinstance(source, str) and source == NO_EVENTS:
            return Events(np.zeros(0, END), (), [])
        sheet, unit_column = read_side_table(
            source, option, line.sheet.format, line.roles.get("unit")
        )
    except NoRows as error:
        return Events(np.zeros(0, END), (), [error.message])
    alone = "unit" not in line.roles and len(line.names) == 1  # then the list need not name it
    if alone and not has_role(unit_column, "unit"):
        sheet = sheet.assign({(unit_column := "unit"): line.names[0]})
    others = [name for name in data_columns(sheet) if name != unit_column]
    time, used = _read_times(sheet, others, line, options.event_time)
    counted, parts = _choose(sheet, [name for name in others if name not in used], part)
    notes = []
    if (blank := counted & np.isnan(time)).any():
        notes.append(f"{sheet.where(blank.argmax())}: rows without a time, as here, are no event.")
    notes += _notes_on_parts(sheet.source, parts, part, counted.sum(), strict)
    unit = _find_listed_units(sheet, unit_column, line, option, strict)
    counted &= time <= as_of + SAME_TIME
    if (strangers := counted & (unit < 0)).any():
        notes.append(
            f"{sheet.source}: {strangers.sum():,} of its events are of units without readings, "
            f"such as {sheet.text(unit_column).iloc[strangers.argmax()]!r}."
        )
    rows = np.flatnonzero(counted & np.isin(unit, line.unit[line.first]))
    unit, time = unit[rows], time[rows]
    start, stop = line.written.min(), line.written.max()
    is_near = (time >= start) & (time <= 2 * stop - start + line.step)
    if strict and option == "failures" and rows.size and not is_near.any():
        raise DataError(
            f"{sheet.source}, column {used[0]!r}: no failure, such as that at "
            f"{line.clock.text(time[0])}, is near the readings, which run from "
            f"{line.clock.text(start)} to {line.clock.text(stop)}. Give both on one clock."
        )
    if line.clock == DATES and rows.size and not (time % 1).any() and (whole.written % 1).any():
        run = _runs(sheet, whole, rows, unit, time)
        last = rows_after(whole, run, time + 1 - 2 * SAME_TIME) - 1
        that_day = (last >= whole.first[run]) & (whole.written[last] >= time)
        time = np.where(that_day, whole.written[last], time)
        rows, unit, time = (values[time <= as_of + SAME_TIME] for values in (rows, unit, time))
        notes.append(
            f"{sheet.source} has no time of day, so each event counts at the unit's last reading "
            "of its day."
        )
    run = _runs(sheet, line, rows, unit, time)
    return Events(ends_at_times(line, run, time, option == "failures"), parts, notes)


def _notes_on_parts(
    source: str, parts: tuple[str, ...], part: str | None, count: int, strict: bool
) -> Iterator[str]:
    if part in (None, ANY_PART):
        if strict and len(parts) > 1 and not part:
            yield f"{source} has events of {listing(parts, 8)}. All count; `--part` picks one."
    elif not parts:
        yield f"{source} names no parts, so all of it counts for {part!r}."
    elif others := listing((name for name in parts if loose(name) != loose(part)), 8):
        yield f"{source}: {count:,} events are of {part!r}. Those of {others} {NOT_COUNTED}"


def _find_listed_units(
    sheet: Sheet, column: str, line: Timeline, option: str, strict: bool
) -> Int[np.ndarray, " events"]:
    """Each event's unit, or -1. A list that meets none of the table's units is refused.

    But a model may be asked about a few new units, which are named as the plant's others are.
    """
    codes, written = sheet.distinct(column)
    unit = find_units(list(written), line.names)[codes]
    ours, theirs = (
        {re.sub(r"\d+", "0", fold(n)) for n in names} for names in (line.names, written)
    )
    are_new = not strict and ours & theirs and len(written) > 2 * len(line.names)
    if (unit < 0).all() and not are_new:
        raise DataError(
            f"{sheet.source}, column {column!r}: none of its units ({listing(written, 3)}) is "
            f"among those of {line.sheet.source} ({listing(line.names, 3)}). Spell them alike, in "
            f"a column of the same name; or pass `--{option} none` if these units have had none."
        )
    return unit


def _read_times(
    sheet: Sheet, columns: list[str], line: Timeline, given: str | None
) -> tuple[np.ndarray, list[str]]:
    """On the clock of the readings, and the columns that gave them."""
    dated, like = line.clock == DATES, line.roles.get("time", "time")
    dates = [name for name in columns if holds_dates(sheet, name)]
    numbers = [name for name in columns if name not in dates and not sheet.is_text(name)]
    fitting = (dates or numbers) if dated else numbers
    # Named like the readings' time, or after the event. "failure_cost" is no rival to "hours".
    alike = [name for name in fitting if has_word(name, re.escape(plain(like))) and sheet.named]
    same = [name for name in alike if match(like, [name])]
    of_event = [
        n
        for n in (alike if same and not dated else fitting)
        if has_word(n, _EVENT) and not _is_flag(sheet, n)
    ]
    if same and not of_event:  # "date" may be the day of the report, and "occurred" the failure's
        of_event = [name for name in dates if dated and not has_word(name, _NO_EVENT)]
    told = [name for name in columns if match(name, split_list(given))]
    choices = told or same + of_event or alike or named(sheet, "time", fitting) or fitting
    if len(set(choices)) > 1:
        if given:
            resolve(sheet.source, choices, given, "event-time")
        raise AmbiguousData(
            f"{sheet.source} has several columns of time.",
            {f"if {name!r} says when it happened": {"event_time": name} for name in choices},
            is_guess=True,
        )
    time, clock = read_clock(sheet, choices[0], line.clock) if choices else (None, None)
    if time is None or (clock == DATES) != dated:
        raise DataError(
            f"{sheet.source} needs one column of {'dates' if dated else line.clock.unit}, as "
            f"{line.sheet.source} has; its columns are {listing(sheet.cells)}. Pass `--time` with "
            "a column of the readings that is like the list's."
        )
    hours = [name for name in columns if holds_time_of_day(sheet, name) and has_role(name, "hour")]
    if dated and hours and not (time % 1 > 0).any():
        time = add_days(time, read_time_of_day(sheet, hours[0]))
    if dated:
        distance = np.maximum(line.written.min() - time, time - line.written.max())
        sheet.refuse(
            distance > PLACEHOLDER_DAYS,
            choices[0],
            "{} is far from all readings. Correct it, or leave the cell empty if there was no "
            "event.",
        )
    return time, [choices[0], *hours]


def _is_flag(sheet: Sheet, column: str) -> bool:
    """Of a list's column: does it say whether each unit failed, and not which part did?"""
    words = sheet.distinct(column)[1].map(loose)
    known = words.str.fullmatch(f"{YES}|{NO}|{FAILED}|{RUNNING}|[scr]|{BLANK}")
    return bool(known.all() and words.str.fullmatch(f"{YES}|{FAILED}|f").any())


def _choose(
    sheet: Sheet, columns: list[str], part: str | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The rows that count, and the parts that are named."""
    counted = np.ones(len(sheet.cells), bool)
    for name in columns:  # a list of all units may say which of them failed
        if (has_role(name, "failed") or plain(name) == "status") and _is_flag(sheet, name):
            counted &= read_flags(sheet, name, np.arange(len(counted)), None).any
    columns = [name for name in columns if not _is_flag(sheet, name)]
    texts = {name: sheet.distinct(name) for name in columns}
    by_name = [name for name in columns if has_word(name, _PART) and not holds_dates(sheet, name)]
    holding = [
        n
        for n in by_name + columns
        if part not in (None, ANY_PART) and names_part(texts[n][1], part).any()
    ]
    if not (choices := holding or by_name):
        return counted, ()
    codes, written = texts[choices[0]]
    return counted & names_part(written, part)[codes], parts_in(written)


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
    last, first = np.unique(line.last_of_time[rows], return_index=True)
    exact = line.written[rows][first]
    return _ends(line.run[last], last + 1, line.time[last], line.written[last], failed, True, exact)


def ends_at_times(
    line: Timeline,
    run: Int[np.ndarray, " events"],
    time: Float[np.ndarray, " events"],
    failed: bool,
) -> Ends:
    """A reading at the very time of an event belongs to the life that it ends."""
    after = rows_after(line, run, time)
    on_row = (after > line.first[run]) & (time - line.written[after - 1] <= SAME_TIME)
    between = _ends(run, after, time, time, failed, False, time)[~on_row]
    return np.concatenate([ends_on_rows(line, after[on_row] - 1, failed), between])


def _ends(*fields: np.ndarray | bool) -> Ends:
    return np.asarray(np.rec.fromarrays(np.broadcast_arrays(*fields), END))


def rows_after(
    line: Timeline, run: Int[np.ndarray, " events"], time: Float[np.ndarray, " events"]
) -> Int[np.ndarray, " events"]:
    """The first row after each time, or the one after its run's last."""
    # NumPy orders complex numbers by their real part first.
    return np.searchsorted(line.run + 1j * line.written, run + 1j * (time + SAME_TIME), "right")
