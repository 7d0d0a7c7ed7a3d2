"""When an answer cannot rest on a unit's age, time steps or readings.

Such a unit gets no estimate, or one that does without them. Either way it is marked `check`, and
never ranks as safe. Each test looks only at a row and the few before it.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..features.graph import DOUBLE, Value
from .forecast import Columns

LATEST = 5  # rows: one odd row is a glitch, and so many in turn are not
FAR_AGE = 3.0  # times the oldest age in training; a young fleet outgrows that age by itself
FINE, COARSE = 6.0, 20.0  # times the usual step; skipped rows make a step longer, never shorter
STEP_ROOM, ODD_STEPS = 2.0, 0.02  # past all but this share of training's steps, by this factor


class Doubt(NamedTuple):
    text: str
    rows: Bool[np.ndarray, " n"]
    withholds: bool  # the estimate


class Window(NamedTuple):
    """The LATEST rows up to each of some rows."""

    rows: Int[np.ndarray, " distinct"]
    places: Int[np.ndarray, "latest n"]  # into `rows`, the row itself first
    inside: Bool[np.ndarray, "latest n"]  # false before the start of the life

    @classmethod
    def at(cls, fleet: Fleet, rows: Int[np.ndarray, " n"]) -> Self:
        back = np.arange(LATEST)[:, None]
        inside = back <= fleet.position[rows]
        wanted, used = rows - back * inside, np.zeros(len(fleet.time), bool)
        used[wanted] = True
        return cls(np.flatnonzero(used), np.cumsum(used)[wanted] - 1, inside)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of one value for each of `rows`."""
        return (values[self.places] * self.inside).sum(axis=0) / self.inside.sum(axis=0)


def onnx_mean(values: Value) -> Value:
    """`Window.mean` at every row of (time, batch, 1)."""
    return values.trailing_sum(LATEST) / (values * 0.0 + 1.0).trailing_sum(LATEST)


@dataclass(frozen=True)
class Limits:
    """The ages and time steps that training can speak for."""

    age: Annotated[float, Meta(gt=0)]
    shortest: Annotated[float, Meta(gt=0)]
    longest: Annotated[float, Meta(gt=0)]

    @classmethod
    def of(cls, oldest: float, step: float) -> Self:
        return cls(FAR_AGE * max(oldest, step), step / FINE, step * COARSE)

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        usual = cls.of(float(fleet.lifetimes.max()), fleet.step)
        low, high = np.nanquantile(fleet.elapsed, [ODD_STEPS, 1 - ODD_STEPS]).tolist()
        return cls(
            usual.age, min(usual.shortest, low / STEP_ROOM), max(usual.longest, high * STEP_ROOM)
        )

    def refuse_other_steps(self, fleet: Fleet, usual: float, unit: str) -> None:
        """If most of a table's steps are odd, its time is in another unit."""
        if (
            len(fleet.time) - len(fleet.units) < LATEST
            or self.shortest <= fleet.step <= self.longest
        ):
            return
        raise DataError(
            f"The time steps of {fleet.origin.source} are unlike training's: its rows are "
            f"{fleet.step:.4g} apart, and the model's were {usual:.4g} {unit} apart. Give the time "
            f"in {unit} and rows about that far apart, or train on data like this."
        )

    def doubts(self, fleet: Fleet, rows: Int[np.ndarray, " n"], window: Window) -> list[Doubt]:
        age, elapsed = fleet.age[rows], fleet.elapsed[window.rows]
        odd = window.mean((elapsed < self.shortest) | (elapsed > self.longest))
        fitting = window.mean((elapsed >= self.shortest) & (elapsed <= self.longest))
        return [
            Doubt(
                "no estimate: its age is far outside training's", (age > self.age) | (age < 0), True
            ),
            Doubt(
                "no estimate: its time steps are unlike training's",
                (odd > 0) & (fitting == 0),
                True,
            ),
        ]

    def onnx(self, age: Value) -> Value:
        """Where `doubts` withholds the estimate."""
        elapsed = age - age.cut(0, 0, 1).op("Concat", age.cut(0, 0, -1), axis=0)
        later = (age * 0.0 + 1.0).op("CumSum", 0) > 1.5
        odd = (elapsed < self.shortest) | (elapsed > self.longest)
        fitting = (later & odd.op("Not")).to(DOUBLE).trailing_sum(LATEST)
        return (age > self.age) | (age < 0.0) | (later & (fitting < 0.5))


def withheld(doubts: list[Doubt]) -> Bool[np.ndarray, " n"]:
    return np.any([doubt.rows for doubt in doubts if doubt.withholds], axis=0)


def checked(columns: Columns, doubts: list[Doubt]) -> Columns:
    """The answer without what the doubts withhold, and with the column `check`."""
    none = withheld(doubts)
    blank = {
        key: np.where(none, np.nan, columns[key]) for key in ("rul", "lower", "upper", "p_fail")
    }
    check = np.any([doubt.rows for doubt in doubts], axis=0)
    return columns | blank | {"at_cap": columns["at_cap"] & ~none, "check": check}
