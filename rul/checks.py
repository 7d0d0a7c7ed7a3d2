"""Checks of a unit's age, time steps and readings against what training saw.

A unit that fails a check gets no estimate, or one that does without the doubtful input. Either way
it is marked `check`, and never ranks as safe. A check looks only at a row and the few before it, so
a tracker can make it too.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..features.graph import Either, expand, total, where
from ..features.past import Past
from ..features.scaling import Row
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
STUCK_FACTOR = 2.5  # and so many times the longest run in training
PLAUSIBLE_RANGES = 1.0  # by which a reading may lie outside training's range
NEAR_ZERO = 3.0  # times smaller than any reading in training
SETTING_ROOM = 0.2  # of a setting's range, by which it may differ from every value in training
NEVER_STUCK = np.iinfo(np.int32).max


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

    def odd(self, age: Either, past: Past) -> tuple[Either, Either]:
        """Is the age outside the limits? Are all of the latest steps?"""
        elapsed = age - past.previous(age)
        fits = (elapsed > self.shortest * (1 - 1e-9)) & (elapsed < self.longest * (1 + 1e-9))
        none_fits = past.latest_sum(where(fits, 1.0, 0.0), LATEST) < 0.5
        age = past.at(age)
        return (age > self.age) | (age < 0.0), (past.at(past.position) > 0.5) & none_fits


@dataclass(frozen=True)
class SensorLimits:
    """What a working sensor can read, and for how many rows it can stand still."""

    low: Float[np.ndarray, " columns"]
    high: Float[np.ndarray, " columns"]
    stuck_after: Int[np.ndarray, " columns"]  # equal readings; 0 for never

    @classmethod
    def of(
        cls, low: Row, high: Row, longest: Int[np.ndarray, " columns"], judged: np.ndarray
    ) -> Self:
        """From training's range and `longest_runs`. Only the `judged` columns can be at fault."""
        judged, room = judged & (longest < NEVER_STUCK), PLAUSIBLE_RANGES * (high - low)
        # A dead sensor reads about 0, and so does one that changes to a much larger unit.
        least = np.where(low > 0, np.maximum(low - room, low / NEAR_ZERO), low - room)
        most = np.where(high < 0, np.minimum(high + room, high / NEAR_ZERO), high + room)
        # Powers of two, so that a few passes over the rows serve all columns.
        rows = 2 ** np.ceil(np.log2(np.maximum(STUCK_FACTOR * longest, MIN_STUCK))).astype(int)
        return cls(np.where(judged, least, -np.inf), np.where(judged, most, np.inf), rows * judged)

    def faults(self, readings: Either, past: Past) -> tuple[Either, Either]:
        """Which readings are implausible, and which stuck; at every row, asked about or not."""
        implausible = (readings < self.low) | (readings > self.high)
        change = np.abs(readings - past.previous(readings))
        same, stuck = where(change < np.finfo(float).tiny, 1.0, 0.0), readings > np.inf
        for rows in np.unique(self.stuck_after[self.stuck_after > 0]).tolist():
            run = Past(past.position).latest_sum(same, rows - 1)
            stuck = stuck | (run > np.where(self.stuck_after == rows, rows - 1.5, np.inf))
        return implausible, stuck


@dataclass(frozen=True)
class UnitSettings:
    """The numbers that differed between training's units, but never within a life."""

    columns: Int[np.ndarray, " settings"]
    values: Float[np.ndarray, "settings values"]  # those seen, or an even choice of them

    @classmethod
    def fit(cls, fleet: Fleet) -> Self | None:
        low, high = (f.reduceat(fleet.readings, fleet.first) for f in (np.fmin, np.fmax))
        fixed = ~(high > low).any(axis=0) & (np.fmax.reduce(high) > np.fmin.reduce(low))
        columns = np.flatnonzero(fixed & ~np.isin(fleet.columns, list(fleet.categories)))
        shares = np.linspace(0, 1, RECENT)
        values = [np.nanquantile(np.unique(low[:, j]), shares, method="nearest") for j in columns]
        return cls(columns, np.array(values)) if values else None

    def unseen(self, readings: Either, past: Past) -> Either:
        """Is a setting far from all those seen, or has it moved since the life began?"""
        x, room = readings[..., self.columns], SETTING_ROOM * np.ptp(self.values, axis=1)
        moved = past.at(np.abs(x - past.first(x))) > room
        far = where(np.abs(expand(past.at(x), -1) - self.values) > room[:, None], 1.0, 0.0)
        return moved | (total(far).squeeze(-1) > self.values.shape[1] - 0.5)


def longest_runs(fleet: Fleet) -> Int[np.ndarray, " columns"]:
    """The longest run of equal readings that nine lives in ten stay within.

    The tenth is left out, since its sensor may itself be stuck. A column that is often constant
    gets NEVER_STUCK.
    """
    index, by_life = np.arange(len(fleet.time)), []
    for column in fleet.readings.T:
        changed = (np.diff(column, prepend=np.nan) != 0) | (fleet.position == 0)
        runs = index - np.maximum.accumulate(np.where(changed, index, 0)) + 1
        by_life.append(np.maximum.reduceat(runs, fleet.first))
    longest = np.quantile(by_life, 0.9, axis=1, method="higher")
    return np.where(longest >= np.median(fleet.lengths) / 2, NEVER_STUCK, longest)
