"""How each life ended, from all that says so: flags, a RUL column, lists, --all-failed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from ....errors import DataError
from ...files.names import listing
from ...options import ANY_PART, AmbiguousData, FleetOptions
from ..fleet import SAME_TIME, known_by
from ..order.clocks import DATES
from ..order.ordering import without_repeats
from ..order.timeline import Timeline
from .events import Ends, ends_on_rows, read_events
from .marks import Marks, after_failure, left_from_rul, names_part, parts_in, read_flags


class Lives(NamedTuple):
    starts: Bool[np.ndarray, " rows"]
    born: Float[np.ndarray, " lives"]  # the time at which the age is 0
    left: Float[np.ndarray, " lives"]
    known: Bool[np.ndarray, " lives"]
    reported: Float[np.ndarray, " lives"]


class RowOutcomes(NamedTuple):
    """For each row of a timeline."""

    failed: np.ndarray
    replaced: np.ndarray
    rul: np.ndarray
    flagged: np.ndarray  # as the row of failure, and not like all of its unit's
    final: np.ndarray  # it is the last of a unit that is said to have failed


class SettledLives(NamedTuple):
    line: Timeline  # without repeated rows, rows after a failure, and rows after `as_of`
    lives: Lives
    ends: Ends
    parts: tuple[str, ...]
    notes: list[str]


def find_outcomes(
    whole: Timeline, options: FleetOptions, as_of: float, compared: list[str], strict: bool
) -> SettledLives:
    """`compared` are the columns in which a repeated row must agree. `strict` is for training."""
    roles, part = whole.roles, options.part
    marks = Marks.read(whole.sheet, roles, whole.in_sheet(whole.unit), part)
    line, rows = _mark_rows(whole, marks, options, as_of, compared)
    ends = [
        ends_on_rows(line, rows.failed, True),
        ends_on_rows(line, rows.replaced, False),
        ends_on_rows(line, _before_restarts(line, options), options.restarts_failed),
    ]
    parts = [name for flags in (marks.failed, marks.replaced) if flags for name in flags.parts]
    notes = []
    if marks.failed and marks.failed.parts and not part:
        notes.append(
            f"The failures are of {listing(marks.failed.parts, 8)}. All count; `--part` picks one."
        )
    for option in LISTS:
        if getattr(options, option) is not None:
            events = read_events(option, whole, line, options, as_of, strict)
            ends, parts, notes = [*ends, events.ends], [*parts, *events.parts], notes + events.notes
    if strict and not all(
        names_part(pd.Series([*parts, ""]), p).any() for p in ((part and parts_in([part])) or ())
    ):
        raise DataError(
            f"{line.sheet.source}: no failure or replacement is of the part {part!r}. "
            + (f"Give `--part` one of: {listing(parts_in(parts))}." if parts else _NO_PARTS)
        )
    if "failed" in roles and options.min_life is None:
        _check_flags(line, rows.flagged, strict)
    events = _distinct_events(line, np.concatenate(ends), options.min_life or 0)
    lives = cut_into_lives(line, events)
    if "rul" in roles:
        lives = _with_rul(line, lives, rows, roles["rul"], marks, options)
    return SettledLives(line, lives, events, parts_in(parts), notes)


def _before_restarts(line: Timeline, options: FleetOptions) -> Bool[np.ndarray, " rows"]:
    """The rows before a column starts a new life; or before the time does, after a failure."""
    starts = line.new_run & options.restarts_failed
    if column := line.roles.get("starts"):
        values = line.sheet.values(column)
        if line.sheet.is_text(column) or not (values > 1).any():
            starts = (
                starts
                | read_flags(line.sheet, column, line.in_sheet(line.unit), None).any[line.order]
            )
        else:
            starts = starts | (pd.Series(values[line.order]).ffill().diff() < 0).to_numpy()
    return np.append(starts[1:] & (np.diff(line.unit) == 0), False)


LISTS = ("failures", "replacements")
_NO_PARTS = "None names a part at all: leave out `--part`."
_NOT_ALL_FAILED = "{} shows units that had not failed at their last row: leave out `--all-failed`."


def _mark_rows(
    line: Timeline, marks: Marks, options: FleetOptions, as_of: float, compared: list[str]
) -> tuple[Timeline, RowOutcomes]:
    """The rows that count, each with its own outcome. A unit's is put on its last row first."""
    none = np.zeros(len(line.order), bool)
    # A plain flag does not say which part failed; the list does.
    unasked = (
        options.part not in (None, ANY_PART)
        and options.failures is not None
        and not (marks.failed and marks.failed.parts)
    )
    flagged = marks.failed.chosen[line.order] if marks.failed and not unasked else none
    replaced = marks.replaced.chosen[line.order] if marks.replaced else none
    rul = marks.rul[line.order]
    if (rul == 0).any():
        counts = ~after_failure(line, rul) | (flagged & ~np.roll(flagged, 1))
        line, flagged, replaced, rul = (
            line.keep(counts),
            flagged[counts],
            replaced[counts],
            rul[counts],
        )

    ended = (rul == 0) if marks.failed is None else flagged
    last, foretold = line.last_of_time == line.last[line.run], rul > 0
    if options.all_failed and marks.failed and not _of_run(line, (flagged | foretold) & last).all():
        raise DataError(_NOT_ALL_FAILED.format(line.sheet.source))
    # A flag on every row describes the unit, not the row. A RUL column then says when it failed.
    on_row = ended & _of_run(line, ~ended)
    final = (~_of_run(line, ~ended) | options.all_failed) & last
    failed = on_row | (final & ~_of_run(line, foretold & last))
    rows = RowOutcomes(failed, replaced, rul, on_row & flagged, final)

    if np.isfinite(as_of):
        seen = known_by(as_of, line.written, line.unit)
        if not seen.any():
            raise DataError(
                f"{line.sheet.source} has no reading until {line.clock.text(as_of)}; its first is "
                f"at {line.clock.text(line.written.min())}. Give `--as-of` a later time."
            )
        line, rows = line.keep(seen), RowOutcomes(*(values[seen] for values in rows))
    if line.period is None and not line.new_time.all():
        once = without_repeats(line, options, compared)
        line, rows = line.keep(once), RowOutcomes(*(values[once] for values in rows))
    return line, rows


def _of_run(line: Timeline, true: Bool[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """For each row: is it true anywhere in its run?"""
    return np.logical_or.reduceat(true, line.first)[line.run]


def _check_flags(line: Timeline, flagged: Bool[np.ndarray, " rows"], strict: bool) -> None:
    """A flag that would give lives of one row means something else."""
    sheet, column = line.sheet, line.roles["failed"]
    on = np.zeros(len(flagged), bool)
    on[line.last_of_time[flagged]] = True
    on, first = on[np.append(line.new_time[1:], True)], line.new_run[line.new_time]  # by period
    rows = line.order[line.new_time]
    if (twice := on & np.roll(on, 1) & ~first).any():
        others = sheet.distinct(column)[1]
        raise AmbiguousData(
            f"{sheet.place(rows[twice.argmax()], column)}: failures on two rows in succession.",
            {
                f"if only {word!r} marks a failure": {"part": word}
                for word in others[:3]
                if word and 2 * on.sum() > len(on)
            }
            | {
                "if it stays at 1 while a unit is down": {
                    "ignore": column,
                    "fails_at": f"{column}>=1",
                },
                "if each is a failure": {"min_life": 0},
                "if the column is no flag": {"ignore": column},
            },
        )
    if strict and 2 * (on & first).sum() > first.sum():
        raise AmbiguousData(
            f"{sheet.place(rows[(on & first).argmax()], column)}: most units would fail on their "
            "first row, so the column may mark the start of a life.",
            {
                "if each start follows a failure": {"starts": column, "restarts_failed": True},
                "if it follows a planned replacement": {"starts": column},
                "if it does mark failures": {"min_life": 0},
            },
        )


def _with_rul(
    line: Timeline,
    lives: Lives,
    rows: RowOutcomes,
    column: str,
    marks: Marks,
    options: FleetOptions,
) -> Lives:
    """For the lives that no event has ended, the RUL column tells how long they have left."""
    life = np.cumsum(lives.starts) - 1
    left, exact = left_from_rul(line, column, rows.rul, life)
    last = np.flatnonzero(np.append(lives.starts[1:], True))
    going, final = np.isnan(lives.reported), rows.final[last]
    one_step = np.diff(line.time)[~lives.starts[1:]].max(initial=0)  # some count the last row as 1
    if options.all_failed and left[final].max(initial=0) > one_step:
        raise DataError(_NOT_ALL_FAILED.format(line.sheet.source))
    # A flag decides: a unit that was taken out early may have a RUL that ends at 0 too.
    exact = final | (exact & ((left > 0) | (marks.failed is None)))
    left = np.where(left > 0, left + (line.written - line.time)[last], 0)
    return lives._replace(
        left=np.where(going, left, lives.left), known=np.where(going, exact, lives.known)
    )


def cut_into_lives(line: Timeline, ends: Ends) -> Lives:
    """Of several events between two readings, the first ends a life and the last starts one."""
    opening = ends[ends["after"] <= line.last[ends["run"]]]
    closing = ends[ends["after"] > line.first[ends["run"]]]
    opening = opening[np.diff(opening["after"], append=-1) != 0]
    closing = closing[np.diff(closing["after"], prepend=-1) != 0]
    starts = line.new_run.copy()
    starts[opening["after"]] = True
    life, first = np.cumsum(starts) - 1, np.flatnonzero(starts)

    # A counter starts at 0. Dates do not show an age: the first reading then counts as new,
    # unless an event between readings says when the life began.
    dated = line.clock.kind == "dates"
    born = line.time[first] if dated else np.zeros(len(first))
    opening = opening[~opening["on_row"]] if dated else opening
    born[life[opening["after"]]] = np.minimum(opening["time"], line.time[opening["after"]])

    left, known = np.zeros(len(first)), np.zeros(len(first), bool)
    reported, last = np.full(len(first), np.nan), closing["after"] - 1
    left[life[last]] = closing["time"] - line.time[last]
    known[life[last]], reported[life[last]] = closing["failed"], closing["reported"]
    return Lives(starts, born, left, known, reported)


def _distinct_events(line: Timeline, ends: Ends, min_life: float) -> Ends:
    """In order of time, without those that follow one of their kind within `min_life`.

    A replacement within less than a step of a failure, and less than a day, is its repair.
    """
    ends = ends[np.lexsort((ends["time"], ends["run"]))]
    ends = ends[~(time_since_same_kind(ends) <= min_life + SAME_TIME)]
    near = max(
        0.999 * (min(line.step, 1) if line.clock == DATES else line.step), min_life + SAME_TIME
    )
    moments = ends["run"] + 1j * ends["time"]
    early, late = (
        np.searchsorted(moments[ends["failed"]], moments + 1j * d) for d in (-near, near)
    )
    return ends[ends["failed"] | (early == late)]


def time_since_same_kind(ends: Ends) -> Float[np.ndarray, " events"]:
    """Since the run's last failure for a failure, or its last replacement for one; else NaN."""
    return pd.Series(ends["time"]).groupby(2 * ends["run"] + ends["failed"]).diff().to_numpy()
