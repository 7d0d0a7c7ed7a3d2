"""Gathering how lives ended from all that says so: flags, a RUL column, lists, --all-failed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from ....errors import DataError
from ...files.names import listing, loose
from ...files.sheet import Sheet
from ..fleet import known_by
from ..order.repeats import without_repeats
from ..order.timeline import Timeline
from ..roles import Roles
from . import countdown, flags
from .events import read_events
from .lives import Lives, cut_into_lives, ends_on_rows


@dataclass(frozen=True)
class Marks:
    """What the table's own columns say of each row, in the sheet's order."""

    failed: flags.Flags | None
    replaced: flags.Flags | None
    rul: Float[np.ndarray, " rows"]

    @classmethod
    def read(cls, sheet: Sheet, found: dict[str, str], unit: np.ndarray, part: str | None) -> Self:
        failed, replaced = (
            flags.read_flags(sheet, found[role], unit, part) if role in found else None
            for role in ("failed", "replaced")
        )
        if "mode" in found:
            failed = flags.narrow(failed, sheet, found["mode"], part)
        rul = sheet.numbers(found["rul"]) if "rul" in found else np.full(len(unit), np.nan)
        return cls(failed, replaced, rul)

    @property
    def ends(self) -> Bool[np.ndarray, " rows"]:
        """The rows after which a counter may start again."""
        failed = self.rul <= 0 if self.failed is None else self.failed.any
        return failed if self.replaced is None else failed | self.replaced.any


class Rows(NamedTuple):
    """For each row of a timeline."""

    failed: np.ndarray
    replaced: np.ndarray
    rul: np.ndarray
    flagged: np.ndarray  # as the row of failure, and not like all of its unit's
    final: np.ndarray  # it is the last of a unit that is said to have failed


class Outcomes(NamedTuple):
    line: Timeline  # without repeated rows, rows after a failure, and rows after `as_of`
    lives: Lives
    latest: float  # the time of the last row or event
    notes: list[str]


def find_outcomes(
    line: Timeline,
    marks: Marks,
    found: dict[str, str],
    roles: Roles,
    as_of: float,
    compared: list[str],
    strict: bool,
) -> Outcomes:
    """`compared` are the columns in which a repeated row must agree. `strict` is for training."""
    line, rows = _mark_rows(line, marks, roles, as_of, compared)
    ends = [ends_on_rows(line, rows.failed, True), ends_on_rows(line, rows.replaced, False)]
    parts = [name for f in (marks.failed, marks.replaced) if f for name in f.parts]
    notes = []
    if marks.failed and marks.failed.parts and not roles.part:
        notes.append(
            f"The failures are of {listing(marks.failed.parts, 8)}. All count; `--part` picks one."
        )
    for option in ("failures", "replacements"):
        if (source := getattr(roles, option)) is not None:
            events = read_events(source, option, line, found, roles.part, as_of, strict)
            ends, parts, notes = [*ends, events.ends], [*parts, *events.parts], notes + events.notes
    if strict and roles.part and loose(roles.part) not in map(loose, parts):
        raise DataError(
            f"{line.sheet.source}: no failure or replacement is of the part {roles.part!r}. "
            + (f"Give `--part` one of: {listing(sorted(set(parts)))}." if parts else _NO_PARTS)
        )
    if "failed" in found:
        _refuse_succession(line, rows.flagged, found["failed"])
    all_ends = np.concatenate(ends)
    lives = cut_into_lives(line, all_ends)
    if "rul" in found:
        lives = _with_rul(line, lives, rows, found["rul"], marks, roles)
    return Outcomes(line, lives, float(all_ends["reported"].max(initial=line.written.max())), notes)


_NO_PARTS = "None names a part at all: leave out `--part`."
_NOT_ALL_FAILED = "{} shows units that had not failed at their last row: leave out `--all-failed`."


def _mark_rows(
    line: Timeline, marks: Marks, roles: Roles, as_of: float, compared: list[str]
) -> tuple[Timeline, Rows]:
    """The rows that count, each with its own outcome. A unit's is put on its last row first."""
    none = np.zeros(len(line.order), bool)
    # A plain flag does not say which part failed; the list does.
    unasked = (
        roles.part and roles.failures is not None and not (marks.failed and marks.failed.parts)
    )
    flagged = marks.failed.chosen[line.order] if marks.failed and not unasked else none
    replaced = marks.replaced.chosen[line.order] if marks.replaced else none
    rul = marks.rul[line.order]
    if (rul == 0).any():
        counts = ~countdown.after_failure(line, rul) | (flagged & ~np.roll(flagged, 1))
        line, flagged, replaced, rul = (
            line.keep(counts),
            flagged[counts],
            replaced[counts],
            rul[counts],
        )

    ended = (rul == 0) if marks.failed is None else flagged
    last, foretold = line.last_of_time == line.last[line.run], rul > 0
    if roles.all_failed and marks.failed and not _of_run(line, (flagged | foretold) & last).all():
        raise DataError(_NOT_ALL_FAILED.format(line.sheet.source))
    # A flag on every row describes the unit, not the row. A RUL column then says when it failed.
    on_row = ended & _of_run(line, ~ended)
    final = (~_of_run(line, ~ended) | roles.all_failed) & last
    failed = on_row | (final & ~_of_run(line, foretold & last))
    rows = Rows(failed, replaced, rul, on_row & flagged, final)

    if np.isfinite(as_of):
        seen = known_by(as_of, line.written, line.unit)
        if not seen.any():
            raise DataError(
                f"{line.sheet.source} has no reading until {line.clock.text(as_of)}; its first is "
                f"at {line.clock.text(line.written.min())}. Give `--as-of` a later time."
            )
        line, rows = line.keep(seen), Rows(*(values[seen] for values in rows))
    if line.period is None and not line.new_time.all():
        once = without_repeats(line, compared)
        line, rows = line.keep(once), Rows(*(values[once] for values in rows))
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
    line: Timeline, lives: Lives, rows: Rows, column: str, marks: Marks, roles: Roles
) -> Lives:
    """For the lives that no event has ended, the RUL column tells how long they have left."""
    life = np.cumsum(lives.starts) - 1
    left, exact = countdown.left_from_rul(line, column, rows.rul, life)
    last = np.flatnonzero(np.append(lives.starts[1:], True))
    going, final = np.isnan(lives.reported), rows.final[last]
    one_step = np.diff(line.time)[~lives.starts[1:]].max(initial=0)  # some count the last row as 1
    if roles.all_failed and left[final].max(initial=0) > one_step:
        raise DataError(_NOT_ALL_FAILED.format(line.sheet.source))
    # A flag decides: a unit that was taken out early may have a RUL that ends at 0 too.
    exact = final | (exact & ((left > 0) | (marks.failed is None)))
    left = np.where(left > 0, left + (line.written - line.time)[last], 0)
    return lives._replace(
        left=np.where(going, left, lives.left), known=np.where(going, exact, lives.known)
    )
