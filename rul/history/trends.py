"""Each reading against the unit's own past: a baseline for the networks, trends for the forest.

Both look only at a life's first rows and its latest few, so a tracker need keep no others.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...features.graph import Either, join, where
from ...features.past import Past, mean_of
from ...features.scaling import Table

CONTEXT = 5  # columns after the readings and the baseline
NEW_QUANTILE = 0.25  # of the ages at which histories start: low, since some start late
LATE = 0.2  # caps after that age, from which the first rows may already show wear
MIN_GAP, GAP_MARGIN = 2.5, 1.5  # a gap is longer than so many usual steps, and long steps

# Each window as (share of the usual life's rows, fewest rows, most rows). The most bound what a
# tracker has to keep.
SHORT, LONG, FIRST = (1 / 30, 2, 16), (1 / 8, 3, 64), (1 / 15, 1, 20)
MAX_SENSORS = 32  # those that move most by a failure; a tree's time grows with their number
PACE = 8.0  # windows: a sensor that reaches its end in so many is at the middle of the scale
NEAR = 0.02  # standard deviations from its end, within which a sensor has arrived

Window = Annotated[int, Meta(ge=1, le=1000)]
Positive = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Baseline:
    rows: Annotated[int, Meta(ge=0, le=1000)]  # whose mean is the unit's own normal
    time_scale: Positive
    step: Positive  # the usual time between rows
    long_step: Positive  # and a long one, that is still no gap
    new_age: float  # the age at which histories usually start
    late_age: float  # and that past which one starts mid-life
    start_gain: float = 2.0  # a start at half a cap is about as late as any, once under tanh
    skips: tuple[Positive, Positive] = (0.1, 100.0)  # the range of steps told apart, in usual ones
    oldest: float | None = None  # the network reads no greater age: it has learnt nothing there

    @classmethod
    def fit(cls, fleet: Fleet, rows: int, cap: float) -> Self:
        long_step = max(MIN_GAP * fleet.step, GAP_MARGIN * np.nanquantile(fleet.elapsed, 0.99))
        new_age = float(np.quantile(fleet.age[fleet.first], NEW_QUANTILE))
        late_age, oldest = new_age + LATE * cap, float(fleet.age.max())
        return cls(rows, cap, fleet.step, float(long_step), new_age, late_age, oldest=oldest)

    def late(self, fleet: Fleet) -> Bool[np.ndarray, " lives"]:
        return fleet.age[fleet.first] > self.late_age

    def transform(self, age: Either, y: Either, seen: Either, past: Past) -> Either:
        """y less the baseline so far; that baseline; and CONTEXT more columns.

        `seen` is the share of each row's sensors that were read, and weighs it in the baseline.
        """
        count = past.first_sum(seen, self.rows)
        baseline = mean_of(past.first_sum(y * seen, self.rows), count)
        steps = (age - past.previous(age)) / self.step
        context = [
            age.clip(-np.inf, self.oldest or np.inf) / self.time_scale - 1.0,
            np.tanh((past.first_sum(age, 1) - self.new_age) * (self.start_gain / self.time_scale)),
            count / float(max(self.rows, 1)),  # how much of the baseline is in
            np.log(where(past.position > 0.5, steps, 1.0).clip(*self.skips)),
            1.0 - seen,
        ]
        return join([y - baseline, baseline, *context])


@dataclass(frozen=True)
class Trends:
    short: Window  # rows
    long: Window
    first: Window
    sensors: Int[np.ndarray, " sensors"]  # positions among the columns of z
    end: Float[np.ndarray, " sensors"]  # where each usually stands at a failure

    @classmethod
    def fit(cls, fleet: Fleet, z: Table, within: float | None = None) -> Self:
        """z holds the scaled sensors. For a short horizon `within`, the short mean is as short."""
        usual = np.median(fleet.lengths)
        short, long, first = (
            min(max(int(share * usual), fewest), most)
            for share, fewest, most in (SHORT, LONG, FIRST)
        )
        short = min(short, 1 + int(np.ceil(within / fleet.step))) if within else short
        failures, filled = fleet.last[fleet.known], np.nan_to_num(z)
        sensors = np.arange(z.shape[1])
        if len(sensors) > MAX_SENSORS and failures.size:
            moved = np.abs(filled[failures].mean(axis=0) - filled.mean(axis=0))
            sensors = np.sort(np.argsort(-moved / (filled.std(axis=0) + NEAR))[:MAX_SENSORS])
        trends = cls(short, long, first, sensors, np.zeros(len(sensors)))
        if not failures.size:
            return trends
        means = trends.inputs(fleet, z, failures)[:, len(sensors) : 2 * len(sensors)]
        return replace(trends, end=np.median(means, axis=0).astype(float))

    @property
    def width(self) -> int:
        return 7 * len(self.sensors) + 2

    def transform(self, age: Either, z: Either, past: Past) -> Either:
        """The forest's inputs at the rows that `past` asks about."""
        z = z[..., self.sensors]
        long = past.latest_mean(z, self.long)
        short = past.latest_mean(z, self.short, long)
        now = where(np.isnan(past.at(z)), short, past.at(z))
        paces = [short - long, now - short]
        # Pace over distance tells how soon a sensor will reach its end. Trees cannot divide.
        distance = (np.abs(now - self.end) + NEAR) / PACE
        soon = [pace / (np.abs(pace) + distance) for pace in paces]
        rows = (past.at(past.position) + 1.0).clip(0.0, float(self.long))
        since_new = short - past.first_mean(z, self.first)
        return join([now, short, since_new, *paces, *soon, past.at(age), rows])

    def inputs(
        self, fleet: Fleet, z: Table, rows: Int[np.ndarray, " n"]
    ) -> Float[np.ndarray, "n features"]:
        """`transform` at some rows of a fleet, in float32 as scikit-learn's trees take them."""
        return self.transform(fleet.age[:, None], z, Past.of(fleet, rows)).astype(np.float32)
