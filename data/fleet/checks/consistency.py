"""Does the reading agree with the rest of the file? Each check refuses, or names other readings."""

import math

import numpy as np

from ....errors import DataError
from ...files.dates import holds_dates
from ...options import AmbiguousData, FleetOptions, Options
from ..fleet import SAME_TIME
from ..order.clocks import DATES, read_clock
from ..order.ordering import FEW_FALLS, other_orders
from ..order.timeline import Timeline
from ..outcomes.events import Ends
from ..outcomes.lives import SettledLives, time_since_same_kind

FEW = 3  # times; more than these are a stretch of history
MIN_TIMES = 5  # to know what is usual
YEAR = 360  # days; a slip in the year moves a date further, and a pause seldom does
COUNTER_SPANS = 10  # a digit too many
MANY_STEPS = 30
SHORT = 0.1  # of a long life


def check_guesses(line: Timeline, options: FleetOptions, readings: list[str]) -> None:
    """The unit and the time, in training. A model's table has the roles of training."""
    if not options.unit:
        _check_units(line)
    if line.clock.kind == "counter" and not options.time:
        _check_clocks(line, options)
    never_restarts = len(line.first) == len(line.names) and not options.starts
    if (options.restarts or options.restarts_failed) and never_restarts:
        _check_restarts(line, readings)


def check_lives(settled: SettledLives, options: FleetOptions, training: bool) -> None:
    if "time" in settled.line.roles:
        _refuse_strays(settled.line)
    if options.min_life is None:
        _check_events(settled.line, settled.ends, 1 if training else MIN_TIMES)


def _check_clocks(line: Timeline, options: FleetOptions) -> None:
    """A counter and the dates beside it must put the rows in one order.

    "hours" may be each day's hours, and a tester's "cycle" may start again in each of its files.
    """
    sheet, time = line.sheet, line.roles["time"]
    steps, within = np.diff(line.time), ~line.new_run[1:]
    for name in (name for name in sheet.cells if holds_dates(sheet, name)):
        try:
            days = read_clock(sheet, name, DATES)[0]
        except DataError:  # these dates are not used, so they need not be readable
            continue
        moves = np.diff(days[line.order])[within]
        back = (moves < 0) & line.new_time[1:][within]
        # One slip in a date is none of the counter's, and a date of service seldom moves at all.
        disagree = (
            back.sum() > SHORT * line.new_time.sum()
            or (steps[within][back] > MANY_STEPS * line.step).any()
        )
        if disagree and 2 * np.count_nonzero(moves) > len(moves):
            by_date = np.lexsort((days, line.in_sheet(line.unit)))
            files = line.in_sheet(line.unit) if sheet.files is None else sheet.files.codes
            counter = line.in_sheet(line.time)[by_date]
            falls = (np.diff(counter) < 0) & (np.diff(files[by_date]) == 0)
            may_restart = 0 < falls.mean() < FEW_FALLS
            raise AmbiguousData(
                f"{sheet.source}: {time!r} and {name!r} put the rows in different orders.",
                (other_orders(line, options) if may_restart else {})
                | {f"if {name!r} is the time": {"time": name}},
                is_guess=not may_restart,
            )


def _check_units(line: Timeline) -> None:
    """Units of one row each have no history. Their column may number the rows, or be a reading."""
    column, rows = line.roles.get("unit"), len(line.order)
    if column and "time" in line.roles and 2 * len(line.names) > rows > MANY_STEPS:
        raise AmbiguousData(
            f"{line.sheet.source}: column {column!r} would give {len(line.names):,} units to "
            f"{rows:,} rows.",
            {
                "if it names them": {"unit": column},
                "if it does not": {"ignore" if len(line.names) == rows else "keep": column},
            },
            is_guess=True,
        )


def _check_restarts(line: Timeline, columns: list[str]) -> None:
    """For --restarts where the time never falls: then another column counts from each repair."""
    choices: dict[str, Options] = {}
    for name in columns:
        values = line.sheet.values(name)[line.order]
        steps, before = (v[~line.new_run[1:]] for v in (np.diff(values), values[:-1]))
        falls = steps < 0
        if (
            0 < falls.sum() < FEW_FALLS * (steps > 0).sum()
            and np.median(-steps[falls] / before[falls].clip(SAME_TIME)) > 0.5
        ):
            choices[f"if {name!r} starts again"] = {"starts": name}
    if choices:
        raise AmbiguousData(
            f"{line.sheet.source}: the time never starts again.", choices, is_guess=True
        )


def _check_events(line: Timeline, ends: Ends, least: int) -> None:
    """Events that come in pairs were logged twice. `least` so many pairs are worth a question.

    If units failed at random, lives up to some length would be a third as many as those up to
    four times that length. So far more short ones are no lives.
    """
    gaps = time_since_same_kind(ends)
    first = line.first[ends["run"]]
    lives = np.where(np.isnan(gaps), ends["time"] - line.written[first], gaps)
    limit = SHORT * np.quantile(np.append(lives, 0), 1 - FEW_FALLS)
    short = (gaps < limit) & (np.diff(ends["after"], prepend=-1) != 0) | (
        gaps < min(limit, line.step)
    )
    if short.sum() >= max(least, 2 * ((lives >= limit) & (lives < 4 * limit)).sum()):
        row, longest = first[short.argmax()], math.ceil(100 * gaps[short].max()) / 100
        raise AmbiguousData(
            f"{line.sheet.source}: {short.sum():,} events follow another of their unit within "
            f"{longest:g} {line.clock.unit}, as in "
            f"{line.names[line.unit[row]]!r} at "
            f"{line.clock.text(ends['time'][short][0])}.",
            {
                "if each was logged twice": {"min_life": longest},
                "if all are events of their own": {"min_life": 0},
            },
        )


def _refuse_strays(line: Timeline) -> None:
    """A mistyped time, such as 1970-01-01, would pass for a unit's age or its last row."""
    row = _far_from_all(line)
    row = _out_of_line(line) if row is None else row
    if row is None:
        return
    others = line.written[line.run == line.run[row]]
    others = others[others != line.written[row]]
    others = others if others.size else line.written
    raise DataError(
        f"{line.sheet.place(line.order[row], line.roles['time'])}: "
        f"{line.clock.text(line.written[row])} is far from the other times, which lie around "
        f"{line.clock.text(np.median(others))}. Correct it, or remove the row."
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
            far = 20 * YEAR if dated else np.inf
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
