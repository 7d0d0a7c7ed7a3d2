"""A fleet: the readings of each life of each unit, in order of time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...errors import DataError
from ..files.dates import DAY
from ..vibration.indicators import IndicatorExtractor
from ..windows import ranges

SAME_TIME = 1e-9  # times nearer than this differ only by rounding; for dates it is 0.1 ms


@dataclass(frozen=True)
class ExcludedColumn:
    """Why a column is no reading."""

    reason: str  # completes "it …"
    leaks: bool = False  # it may give the answer away, so `keep` can overrule this
    sure: bool = True  # False where chance could have made it look so
    ask: bool = False  # the data cannot tell, so training asks the user


IGNORED, EMPTY, TEXT = (
    ExcludedColumn("is ignored"),
    ExcludedColumn("is empty"),
    ExcludedColumn("holds text"),
)
ONE_VALUE = ExcludedColumn("holds the same text throughout")
ROW_COUNTER = ExcludedColumn("counts rows", leaks=True)
COUNTDOWN = ExcludedColumn("counts down like remaining life", leaks=True)


@dataclass(frozen=True)
class Clock:
    """A counter gives a unit's age. Dates and row order give only the time since its first row."""

    kind: Literal["counter", "dates", "rows"] = "counter"
    unit: str = "cycles"

    def show(self, time: Float[np.ndarray, " rows"]) -> np.ndarray:
        """Times as the user wrote them. Dates are held as days since 1970."""
        if self.kind == "dates":
            return np.round(time * (1000 * DAY)).astype("datetime64[ms]")
        return time.astype(np.int64) if (time % 1 == 0).all() else time

    def text(self, time: float) -> str:
        """One time, for a message."""
        if self.kind != "dates":
            return f"{time:.10g}"
        return str(self.show(np.array([time]))[0])[:19].replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Origin:
    """How the table was understood."""

    source: str
    named: bool = True
    clock: Clock = Clock()
    roles: dict[str, str] = field(default_factory=dict)  # "unit", "time", "failed", … -> column
    settings: tuple[str, ...] = ()
    excluded: dict[str, ExcludedColumn] = field(
        default_factory=dict
    )  # columns that are no readings
    faults: dict[str, str] = field(default_factory=dict)  # an error to raise if a column is used
    missing: tuple[str, ...] = ()  # the tokens that the user named
    has_outcomes: bool = True  # does it say which units failed?
    cap: float | None = None  # the data set's own convention
    notes: tuple[str, ...] = ()
    matched: bool = False  # to a model
    as_of: float | None = None  # nothing later is known; with dates, by default the last one
    part: str | None = None  # whose failures these are
    limit: str | None = None  # such as "crack>=25"
    every: str | None = None  # the period that a row stands for
    lag: float = 0.0  # how much later than its time a row's readings may have been taken
    parts: tuple[str, ...] = ()  # all that the lists and the flags name
    options: dict[str, Any] = field(default_factory=dict)  # those that later tables need too
    lists: tuple[str, ...] = ()  # "failures", "replacements": those that were given
    attributes: tuple[str, ...] = ()  # the columns that came from the table of units
    gauge: IndicatorExtractor | None = (
        None  # how recordings were measured, if they give the readings
    )

    @property
    def left_out(self) -> list[str]:
        """A sentence for each column that is set aside without the user's word."""
        return [
            f"Column {name!r} is left out: it {why.reason}."
            + (" Pass `--keep` to train on it." if why.leaks else "")
            for name, why in self.excluded.items()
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
    # The values of each column of text. Its readings are indices into them, or -1 for a value
    # that the model has never seen.
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # When each life's failure or replacement was on record. It is NaN for a life that goes on,
    # even if a RUL column or a truth file foretells its end. None stands for all NaN.
    reported: Float[np.ndarray, " lives"] | None = None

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
    def ended(self) -> Bool[np.ndarray, " lives"]:
        """Is the life over? It then failed if it is `known`, and was replaced if not."""
        return ~np.isnan(self.reported_at)

    @property
    def reported_at(self) -> Float[np.ndarray, " lives"]:
        return np.full(len(self.lengths), np.nan) if self.reported is None else self.reported

    @property
    def end_time(self) -> Float[np.ndarray, " lives"]:
        """Of the failure or the replacement; else the time that the life is known to reach."""
        return self.time[self.last] + self.left

    @property
    def remaining(self) -> Float[np.ndarray, " rows"]:
        """Time to failure; only a lower bound where the life's end is not `known`."""
        return self.end_time[self.life] - self.time

    @property
    def lifetimes(self) -> Float[np.ndarray, " lives"]:
        return self.age[self.last] + self.left

    @cached_property
    def elapsed(self) -> Float[np.ndarray, " rows"]:
        """Time since the row before; NaN at a life's first row."""
        elapsed = np.empty(len(self.time))
        elapsed[1:], elapsed[self.first] = self.time[1:] - self.time[:-1], np.nan
        return elapsed

    @cached_property
    def step(self) -> float:
        """The usual time between rows."""
        return float(np.nanmedian(self.elapsed)) if self.lengths.max() > 1 else 1.0

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that training would take."""
        return tuple(name for name in self.columns if name not in self.origin.excluded)

    def with_note(self, note: str) -> Self:
        return replace(self, origin=replace(self.origin, notes=(*self.origin.notes, note)))

    def select(self, columns: tuple[str, ...]) -> Self:
        for name in columns:
            if name in self.origin.faults:
                raise DataError(self.origin.faults[name])
        if columns == self.columns:
            return self
        index = [self.columns.index(name) for name in columns]
        categories = {name: self.categories[name] for name in columns if name in self.categories}
        readings = self.readings[:, index]
        return replace(self, columns=columns, readings=readings, categories=categories)

    def numeric(self) -> Self:
        """The `features` that hold numbers. Those of text are set aside."""
        text = dict.fromkeys(self.categories, TEXT)
        settings = tuple(name for name in self.origin.settings if name not in text)
        origin = replace(self.origin, excluded=text | self.origin.excluded, settings=settings)
        fleet = replace(self, origin=origin)
        return fleet.select(fleet.features)

    def life_of(self, unit: str) -> Self:
        """The latest life of one unit."""
        found = np.flatnonzero(self.units == unit)
        if not found.size:
            example = str(self.units[0])
            raise DataError(f"{self.origin.source} has no unit {unit!r}; its first is {example!r}.")
        return self.lives(found[-1:])

    def lives(self, chosen: np.ndarray) -> Self:
        """Some of the lives, by index or mask."""
        return self.rows(ranges(self.first[chosen], self.lengths[chosen]))

    def rows(self, chosen: np.ndarray) -> Self:
        """Some of the rows, by index or mask. Each life's failure stays where it was.

        So the answer to "how long is left" stays known. `until` forgets it.
        """
        index = np.arange(len(self.time))[chosen]
        ends = np.flatnonzero(np.diff(self.life[index], append=-1))
        lives = self.life[index[ends]]
        whole = index[ends] == self.last[lives]
        return replace(
            self,
            units=self.units[lives],
            lengths=np.diff(ends, prepend=-1),
            left=np.where(whole, self.left[lives], self.remaining[index[ends]]),
            known=self.known[lives],
            time=self.time[index],
            age=self.age[index],
            readings=self.readings[index],
            reported=np.where(whole, self.reported_at[lives], np.nan),
        )

    def until(self, time: float) -> Self:
        """The fleet as it was known at `time`: a life that ended later is running."""
        seen = known_by(time, self.time + self.origin.lag, self.unit_index[self.life])
        if not seen.any():
            text = self.origin.clock.text
            raise DataError(
                f"{self.origin.source} has no reading until {text(time)}; its first is at "
                f"{text(self.time.min())}. Give a later time."
            )
        foretold = np.where(self.known, self.end_time, np.nan)
        reported = np.where(self.ended, self.reported_at, foretold)
        lives = np.unique(self.life[seen])
        over = reported[lives] <= time + SAME_TIME
        fleet = self.rows(seen)
        return replace(
            fleet,
            left=np.where(over, fleet.left, 0.0),
            known=fleet.known & over,
            reported=np.where(over, reported[lives], np.nan),
            origin=replace(fleet.origin, as_of=time),
        )


def known_by(
    as_of: float, time: Float[np.ndarray, " rows"], unit: Int[np.ndarray, " rows"]
) -> Bool[np.ndarray, " rows"]:
    """Of rows in their true order. Once a unit has passed `as_of`, a restart is later too."""
    late = pd.Series(time > as_of + SAME_TIME)
    return ~late.groupby(unit).cummax().to_numpy(bool)
