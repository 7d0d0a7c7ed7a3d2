"""What the forest reads: each sensor's level and pace, from running means of a bounded length."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...features.graph import DOUBLE, FLOAT, Either, Value
from ...features.scaling import Table

# Each window as (share of the usual life's rows, fewest rows, most rows). The most bound what a
# tracker has to keep.
SHORT, LONG, FIRST = (1 / 30, 2, 16), (1 / 8, 3, 64), (1 / 15, 1, 20)
MAX_SENSORS = 32  # those that move most by a failure; a tree's time grows with their number
PACE = 8.0  # windows: a sensor that reaches its end in so many is at the middle of the scale
NEAR = 0.02  # standard deviations from its end, within which a sensor has arrived

Window = Annotated[int, Meta(ge=1, le=1000)]


@dataclass(frozen=True)
class Trends:
    short: Window  # rows
    long: Window
    first: Window
    sensors: Int[np.ndarray, " sensors"]  # positions among the columns of z
    end: Float[np.ndarray, " sensors"]  # where each usually stands at a failure

    @classmethod
    def fit(cls, fleet: Fleet, z: Table) -> Self:
        """z holds the fleet's scaled sensors, NaN where missing."""
        usual = np.median(fleet.lengths)
        short, long, first = (
            min(max(int(share * usual), fewest), most)
            for share, fewest, most in (SHORT, LONG, FIRST)
        )
        failures, filled = fleet.last[fleet.known], np.nan_to_num(z)
        sensors = np.arange(z.shape[1])
        if len(sensors) > MAX_SENSORS and failures.size:
            moved = np.abs(filled[failures].mean(axis=0) - filled.mean(axis=0))
            sensors = np.sort(np.argsort(-moved / (filled.std(axis=0) + NEAR))[:MAX_SENSORS])
        trends = cls(short, long, first, sensors, np.zeros(len(sensors)))
        if not failures.size:
            return trends
        means = trends.transform(fleet, z, failures)[:, len(sensors) : 2 * len(sensors)]
        return replace(trends, end=np.median(means, axis=0).astype(float))

    @property
    def width(self) -> int:
        return 7 * len(self.sensors) + 2

    def transform(
        self, fleet: Fleet, z: Table, rows: Int[np.ndarray, " n"]
    ) -> Float[np.ndarray, "n features"]:
        """The features at `rows`, in float32 as scikit-learn's trees take them."""
        z = z[:, self.sensors]
        width, first, seen = z.shape[1], fleet.first[fleet.life[rows]], ~np.isnan(z)
        sums = np.zeros((len(z) + 1, 2 * width))
        np.cumsum(np.hstack([np.where(seen, z, 0), seen]), axis=0, out=sums[1:])

        def mean(start: np.ndarray, stop: np.ndarray, otherwise: Table | float) -> Table:
            part = sums[stop] - sums[np.maximum(start, first)]
            total, count = part[:, :width], part[:, width:]
            return np.where(count > 0, total / np.maximum(count, 1), otherwise)

        long = mean(rows + 1 - self.long, rows + 1, 0.0)
        short = mean(rows + 1 - self.short, rows + 1, long)
        normal = mean(first, np.minimum(first + self.first, rows + 1), 0.0)
        now = np.where(seen[rows], z[rows], short)
        context = [fleet.age[rows], np.minimum(rows + 1 - first, self.long)]
        return np.column_stack([*self._compare(now, short, long, normal), *context]).astype(
            np.float32
        )

    def onnx(self, age: Value, z: Value, present: Value) -> Value:
        """`transform` at every row of (time, batch, …)."""

        def mean(total: Value, count: Value, otherwise: Value | float) -> Value:
            return (count > 0.5).where(total / count.op("Max", 1.0), otherwise)

        z, present = z.take(2, self.sensors), present.take(2, self.sensors)
        z, position = z * present, (age * 0.0 + 1.0).op("CumSum", 0)
        long = mean(z.trailing_sum(self.long), present.trailing_sum(self.long), 0.0)
        short = mean(z.trailing_sum(self.short), present.trailing_sum(self.short), long)
        early = (position < self.first + 0.5).to(DOUBLE)
        normal = mean((z * early).op("CumSum", 0), (present * early).op("CumSum", 0), 0.0)
        compared = self._compare((present > 0.5).where(z, short), short, long, normal)
        context = [age, position.op("Min", float(self.long))]
        return z.graph.op("Concat", *compared, *context, axis=2).to(FLOAT)

    def _compare(self, now: Either, short: Either, long: Either, normal: Either) -> list[Either]:
        # Pace over distance tells how soon a sensor will reach its end. Trees cannot divide.
        paces: list[Either] = [short - long, now - short]
        distance = (np.abs(now - self.end) + NEAR) / PACE
        soon = [pace / (np.abs(pace) + distance) for pace in paces]
        return [now, short, short - normal, *paces, *soon]  # type: ignore[list-item, has-type]
