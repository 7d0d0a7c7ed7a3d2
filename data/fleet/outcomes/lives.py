"""How each life ended, from all that says so: flags, a RUL column, lists, --all-failed."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ....errors import DataError
from ...files.names import listing, loose
from ...options import FleetOptions
from ..fleet import known_by
from ..order.ordering import without_repeats
from ..order.timeline import Timeline
from .events import Ends, ends_on_rows, read_events
from .marks import Marks, after_failure, left_from_rul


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
    latest: float  # the time of the last row or event
    notes: list[str]


def find_outcomes(
    line: Timeline,
    roles: dict[str, str],
    options: FleetOptions,
    as_of: float,
    compared: list[str],
    strict: bool,
) -> SettledLives:
    """`compared` are the columns in which a repeated row must agree. `strict` is for training."""
    marks = Marks.read(line.sheet, roles, line.in_sheet(line.unit), options.part)
    line, rows = _mark_rows(line, marks, options, as_of, compared)
    ends = [ends_on_rows(line, rows.failed, True), ends_on_rows(line, rows.replaced, False)]
    parts = [name for f in (marks.failed, marks.replaced) if f for name in f.parts]
    notes = []
    if marks.failed and marks.failed.parts and not options.part:
        notes.append(
            f"The failures are of {listing(marks.failed.parts, 8)}. All count; `--part` picks one."
        )
    for option in ("failures", "replacements"):
        if (source := getattr(options, option)) is not None:
            events = read_events(source, option, line, roles, options.part, as_of, strict)
            ends, parts, notes = [*ends, events.ends], [*parts, *events.parts], notes + events.notes
    if strict and options.part and loose(options.part) not in map(loose, parts):
        raise DataError(
            f"{line.sheet.source}: no failure or replacement is of the part {options.part!r}. "
            + (f"Give `--part` one of: {listing(sorted(set(parts)))}." if parts else _NO_PARTS)
        )
    if "failed" in roles:
        _refuse_succession(line, rows.flagged, roles["failed"])
    all_ends = np.concatenate(ends)
    lives = cut_into_lives(line, all_ends)
    if "rul" in roles:
        lives = _with_rul(line, lives, rows, roles["rul"], marks, options)
    return SettledLives(
        line, lives, float(all_ends["reported"].max(initial=line.written.max())), notes
    )


_NO_PARTS = "None names a part at all: leave out `--part`."
_NOT_ALL_FAILED = "{} shows units that had not failed at their last row: leave out `--all-failed`."


def _mark_rows(
    line: Timeline, marks: Marks, options: FleetOptions, as_of: float, compared: list[str]
) -> tuple[Timeline, RowOutcomes]:
    """The rows that count, each with its own outcome. A unit's is put on its last row first."""
    none = np.zeros(len(line.order), bool)
    # A plain flag does not say which part failed; the list does.
    unasked = (
        options.part and options.failures is not None and not (marks.failed and marks.failed.parts)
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
        once = without_repeats(line, compared)
        line, rows = line.keep(once), RowOutcomes(*(values[once] for values in rows))
    return line, rows


def _of_run(line: Timeline, true: Bool[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """For each row: is it true anywhere in its run?"""
    return np.logical_or.reduceat(true, line.first)[line.run]


def _refuse_succession(line: Timeline, flagged: np.ndarray, column: str) -> None:
    ends = np.unique(line.last_of_time[flagged])
    earlier, last_of_run = ends[:-1], line.last[line.run]
    follows = earlier[earlier < last_of_run[earlier]]
    twice = follows[np.isin(line.last_of_time[follows + 1], ends)]
    if twice.size:
        raise DataError(
            f"{line.sheet.place(line.order[twice[0] + 1], column)}: failures on two rows in "
            "succession. Flag only the row of failure, or pass the column to `--ignore`. If it "
            f"stays at 1 while a unit is down, also pass `--fails-at '{column}>=1'`."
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
    ends = _without_matched_replacements(line, ends[np.lexsort((ends["time"], ends["run"]))])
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


def _without_matched_replacements(line: Timeline, ends: Ends) -> Ends:
    """One within less than a step of a failure, and less than a day, is that failure's repair."""
    if ends["failed"].all() or not ends["failed"].any():
        return ends
    near = 0.999 * (min(line.step, 1) if line.clock.kind == "dates" else line.step)
    moments = ends["run"] + 1j * ends["time"]
    early, late = (
        np.searchsorted(moments[ends["failed"]], moments + 1j * d) for d in (-near, near)
    )
    return ends[ends["failed"] | (early == late)]
