"""Checks of a unit's age, time steps and readings against what training saw.

A unit that fails a check gets no estimate, or one that does without the doubtful input. Either way
it is marked `check`, and never ranks as safe. A check looks only at a row and the few before it, so
a tracker can make it too.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Int
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..features.graph import Value, where
from ..features.past import Past
from ..models.notes import Note
from .forecast import Rows

LATEST = 5  # rows that a check looks at: one odd row is a glitch, but five in turn are not
RECENT = 30  # rows that a note looks at
FAR_AGE = 3.0  # times the oldest age in training; a young fleet outgrows that age by itself
# A time step may be so many times shorter, or longer, than the usual one. Skipped rows make steps
# longer, so that side has more room.
FINE, COARSE = 6.0, 20.0
# If training's own steps varied more, the range is theirs: without the oddest 2 % at each end, and
# then widened by a factor of two.
STEP_ROOM, ODD_STEPS = 2.0, 0.02
MIN_STUCK = 8  # equal readings in turn; fewer happen by chance to a coarse sensor
NEVER_STUCK = np.iinfo(np.int32).max


def any_recent(fleet: Fleet, flags: np.ndarray) -> np.ndarray:
    """From flags (rows, …) to (lives, …): is one set among the life's RECENT rows?"""
    recent = np.flatnonzero(fleet.position >= (fleet.lengths - RECENT)[fleet.life])
    counts = np.minimum(fleet.lengths, RECENT)
    return np.logical_or.reduceat(flags[recent], counts.cumsum() - counts)


@dataclass(frozen=True)
class TimeLimits:
    """The ages and time steps for which training can speak."""

    age: Annotated[float, Meta(gt=0)]
    shortest: Annotated[float, Meta(gt=0)]
    longest: Annotated[float, Meta(gt=0)]

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        low, high = np.nanquantile(fleet.elapsed, [ODD_STEPS, 1 - ODD_STEPS]).tolist()
        return cls(
            FAR_AGE * max(float(fleet.lifetimes.max()), fleet.step),
            min(fleet.step / FINE, low / STEP_ROOM),
            max(fleet.step * COARSE, high * STEP_ROOM),
        )

    def refuse_other_steps(self, fleet: Fleet, usual: float, unit: str) -> None:
        """If most of a table's steps are odd, its time is in another unit."""
        steps = len(fleet.time) - len(fleet.units)
        if steps >= LATEST and not self.shortest <= fleet.step <= self.longest:
            raise DataError(
                f"The time steps of {fleet.origin.source} are unlike training's: its rows are "
                f"{fleet.step:.4g} apart, and the model's were {usual:.4g} {unit} apart. Give the "
                f"time in {unit} and rows about that far apart, or train on data like this."
            )

    def checks(self, fleet: Fleet, rows: Rows) -> list[Note]:
        odd_age, odd_steps = self.odd(fleet.age[:, None], Past.of(fleet, rows))
        return [
            Note("no estimate: its age is far outside training's", odd_age[:, 0], withholds=True),
            Note(
                "no estimate: its time steps are unlike training's", odd_steps[:, 0], withholds=True
            ),
        ]

    def odd[A: (np.ndarray, Value)](self, age: A, past: Past[A]) -> tuple[A, A]:
        """Is the age outside the limits? Are all of the latest steps?"""
        elapsed = age - past.previous(age)
        fits = (elapsed > self.shortest * (1 - 1e-9)) & (elapsed < self.longest * (1 + 1e-9))
        none_fits = past.latest_sum(where(fits, 1.0, 0.0), LATEST) < 0.5
        age = past.at(age)
        return (age > self.age) | (age < 0.0), (past.at(past.position) > 0.5) & none_fits


def _runs(fleet: Fleet, column: int) -> Int[np.ndarray, " rows"]:
    """At each row, for how many rows the reading has been the same."""
    index = np.arange(len(fleet.time))
    changed = (np.diff(fleet.readings[:, column], prepend=np.nan) != 0) | (fleet.position == 0)
    return index - np.maximum.accumulate(np.where(changed, index, 0)) + 1


def longest_runs(fleet: Fleet) -> Int[np.ndarray, " columns"]:
    """The longest run of equal readings that nine lives in ten stay within.

    The tenth is left out, since its sensor may itself be stuck. A column that is often constant
    gets NEVER_STUCK.
    """
    by_life = [np.maximum.reduceat(_runs(fleet, j), fleet.first) for j in range(len(fleet.columns))]
    longest = np.quantile(by_life, 0.9, axis=1, method="higher")
    return np.where(longest >= np.median(fleet.lengths) / 2, NEVER_STUCK, longest)


def stuck_sensors(fleet: Fleet, longest: Int[np.ndarray, " columns"]) -> Note:
    """Those that have stood still for twice as long as training's `longest_runs`."""
    stuck = fleet.readings[fleet.last] == fleet.readings[np.maximum(fleet.last - MIN_STUCK + 1, 0)]
    stuck &= (longest < len(fleet.time)) & [c not in fleet.origin.settings for c in fleet.columns]
    for j in np.flatnonzero(stuck.any(axis=0)).tolist():  # as a rule none, so this is quick
        stuck[:, j] = _runs(fleet, j)[fleet.last] >= max(MIN_STUCK, 2 * int(longest[j]))
    return Note("stuck sensor", stuck, fleet.columns)
