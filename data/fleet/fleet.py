"""A fleet: the readings of each life of each unit, in order of time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...errors import DataError
from ..windows import ranges


@dataclass(frozen=True)
class Aside:
    """Why a column is no reading."""

    reason: str  # completes "it …"
    leaks: bool = False  # it may give the answer away, so `keep` can overrule this


IGNORED, EMPTY, TEXT = Aside("is ignored"), Aside("is empty"), Aside("holds text")
ROW_COUNTER = Aside("counts rows", leaks=True)
COUNTDOWN = Aside("counts down like remaining life", leaks=True)


@dataclass(frozen=True)
class Clock:
    """A counter gives a unit's age. Dates and row order give only the time since its first row."""

    kind: Literal["counter", "dates", "rows"] = "counter"
    unit: str = "cycles"

    def show(self, time: Float[np.ndarray, " rows"]) -> np.ndarray:
        """Times as the user wrote them. Dates are held as days since 1970."""
        if self.kind == "dates":
            return np.round(time * 86_400_000).astype("datetime64[ms]")
        return time.astype(np.int64) if (time % 1 == 0).all() else time


@dataclass(frozen=True)
class Origin:
    """How the table was understood."""

    source: str
    named: bool = True
    clock: Clock = Clock()
    roles: dict[str, str] = field(default_factory=dict)  # "unit", "time", "failed", "rul" -> column
    settings: tuple[str, ...] = ()
    aside: dict[str, Aside] = field(default_factory=dict)  # columns that are no readings
    faults: dict[str, str] = field(default_factory=dict)  # an error to raise if a column is used
    missing: tuple[str, ...] = ()  # the tokens that the user named
    has_outcomes: bool = True  # does it say which units failed?
    cap: float | None = None  # the data set's own convention
    notes: tuple[str, ...] = ()
    matched: bool = False  # to a model

    @property
    def left_out(self) -> list[str]:
        """A sentence for each column that is set aside without the user's word."""
        return [
            f"Column {name!r} is left out: it {why.reason}."
            + (" Pass --keep to train on it." if why.leaks else "")
            for name, why in self.aside.items()
            if why != IGNORED
        ]


@dataclass(frozen=True)
class Fleet:
    units: np.ndarray  # the name of each life's unit; a unit's lives are adjacent, oldest first
    lengths: Int[np.ndarray, " lives"]
    left: Float[np.ndarray, " lives"]  # time from the last row to failure, or a lower bound on it
    known: Bool[np.ndarray, " lives"]  # is `left` exact?
    time: Float[np.ndarray, " rows"]
    age: Float[np.ndarray, " rows"]
    readings: Float[np.ndarray, "rows columns"]  # NaN where missing
    columns: tuple[str, ...]
    origin: Origin

    @cached_property
    def first(self) -> Int[np.ndarray, " lives"]:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def last(self) -> Int[np.ndarray, " lives"]:
        return np.cumsum(self.lengths) - 1

    @cached_property
    def life(self) -> Int[np.ndarray, " rows"]:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def position(self) -> Int[np.ndarray, " rows"]:
        """The row's number within its life, from 0."""
        return np.arange(len(self.time)) - self.first[self.life]

    @cached_property
    def unit_index(self) -> Int[np.ndarray, " lives"]:
        return pd.factorize(self.units)[0]

    @property
    def current(self) -> Int[np.ndarray, " units"]:
        """The latest life of each unit."""
        return np.flatnonzero(np.append(self.units[1:] != self.units[:-1], True))

    @property
    def ends_in_failure(self) -> Bool[np.ndarray, " lives"]:
        return self.known & (self.left == 0)

    @property
    def remaining(self) -> Float[np.ndarray, " rows"]:
        """Time to failure; only a lower bound where the life's end is not `known`."""
        return (self.time[self.last] + self.left)[self.life] - self.time

    @property
    def lifetimes(self) -> Float[np.ndarray, " lives"]:
        return self.age[self.last] + self.left

    @property
    def elapsed(self) -> Float[np.ndarray, " rows"]:
        """Time since the row before; NaN at a life's first row."""
        return np.where(self.position > 0, np.diff(self.time, prepend=0), np.nan)

    @property
    def step(self) -> float:
        """The usual time between rows."""
        return float(np.nanmedian(self.elapsed)) if self.lengths.max() > 1 else 1.0

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that training would take."""
        return tuple(name for name in self.columns if name not in self.origin.aside)

    def select(self, columns: tuple[str, ...]) -> Self:
        for name in columns:
            if name in self.origin.faults:
                raise DataError(self.origin.faults[name])
        if columns == self.columns:
            return self
        index = [self.columns.index(name) for name in columns]
        return replace(self, columns=columns, readings=self.readings[:, index])

    def lives(self, chosen: np.ndarray) -> Self:
        """Some of the lives, by index or mask."""
        return self.rows(ranges(self.first[chosen], self.lengths[chosen]))

    def rows(self, chosen: np.ndarray) -> Self:
        """Some of the rows, by index or mask. Each life's failure stays where it was."""
        index = np.arange(len(self.time))[chosen]
        ends = np.flatnonzero(np.diff(self.life[index], append=-1))
        lives = self.life[index[ends]]
        return replace(
            self,
            units=self.units[lives],
            lengths=np.diff(ends, prepend=-1),
            left=self.remaining[index[ends]],
            known=self.known[lives],
            time=self.time[index],
            age=self.age[index],
            readings=self.readings[index],
        )
