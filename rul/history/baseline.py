"""Each reading against the unit's own first rows, and what is known of the unit's age."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Bool, Float
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...features.graph import DOUBLE, Either, Value
from ...features.scaling import Table

CONTEXT = 5  # columns after the readings and the baseline
NEW_QUANTILE = 0.25  # of the ages at which histories start: low, since some start late
LATE = 0.2  # caps after that age, from which the first rows may already show wear
MIN_GAP, GAP_MARGIN = 2.5, 1.5  # a gap is longer than so many usual steps, and long steps
TINY = 1e-9  # keeps 0 / 0 away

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

    def transform(
        self, fleet: Fleet, y: Table, seen: Float[np.ndarray, " rows"]
    ) -> Float[np.ndarray, "rows inputs"]:
        """y less the baseline so far; that baseline; and CONTEXT more columns.

        Those are the age, how late the history starts, how much of the baseline is in, the time
        since the last row, and the share of readings that are missing.
        `seen` is the share of each row's sensors that were read, and weighs it in the baseline.
        """
        width = y.shape[1]
        x = np.zeros((len(y), 2 * width + CONTEXT), y.dtype)
        if self.rows:
            early = np.flatnonzero(is_early := fleet.position < self.rows)
            sums = np.zeros((len(early) + 1, width + 1))
            sums[1:, :-1], sums[1:, -1] = y[early] * seen[early, None], seen[early]
            sums = sums.cumsum(axis=0)
            sums = sums[1:] - sums[np.arange(len(early)) - fleet.position[early]]  # in each life
            latest, count = np.cumsum(is_early) - 1, sums[:, -1:]
            means = np.where(count > TINY, sums[:, :-1] / np.maximum(count, TINY), 0)
            x[:, width : 2 * width] = means.astype(y.dtype).take(latest, axis=0)
            x[:, -3] = count[latest, 0] / self.rows
        x[:, :width] = y - x[:, width : 2 * width]
        start = (fleet.age[fleet.first] - self.new_age) / self.time_scale
        skip = np.where(fleet.position > 0, fleet.elapsed / self.step, 1)
        x[:, -5], x[:, -4] = self._age(fleet.age), np.tanh(self.start_gain * start)[fleet.life]
        x[:, -2], x[:, -1] = np.log(skip.clip(*self.skips)), 1 - seen
        return x

    def onnx(self, age: Value, y: Value, seen: Value) -> Value:
        """`transform` on (time, batch, …)."""
        ones = age * 0.0 + 1.0
        weight = seen * (ones.op("CumSum", 0) < self.rows + 0.5).to(DOUBLE)
        count = weight.op("CumSum", 0)
        baseline = (y * weight).op("CumSum", 0) / count.op("Max", TINY)
        first = age.cut(0, 0, 1)
        before = (first - self.step).op("Concat", age.cut(0, 0, -1), axis=0)
        context = [
            self._age(age),
            ((first - self.new_age) * (self.start_gain / self.time_scale)).op("Tanh") * ones,
            count / float(max(self.rows, 1)),
            ((age - before) / self.step).clip(*self.skips).op("Log"),
            1.0 - seen,
        ]
        return (y - baseline).op("Concat", baseline, *context, axis=2)

    def _age(self, age: Either) -> Either:
        return (
            age if self.oldest is None else np.minimum(age, self.oldest)  # type: ignore[return-value]
        ) / self.time_scale - 1.0
