"""Each reading against the unit's own first rows, and what is known of the unit's age."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Bool, Float
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from .graph import DOUBLE, Either, Value
from .scaling import Table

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

        `seen` is the share of each row's sensors that were read, and weighs it in the baseline.
        """
        early = np.flatnonzero(fleet.position < self.rows)
        sums = np.column_stack([y[early], np.ones(len(early))]) * seen[early, None]
        for position in range(1, min(self.rows, fleet.lengths.max())):
            at = np.flatnonzero(fleet.position[early] == position)
            sums[at] += sums[at - 1]
        baseline, settled = np.zeros_like(y), np.zeros(len(y))
        if self.rows:
            latest = np.cumsum(fleet.position < self.rows) - 1
            baseline = (sums[:, :-1] / np.maximum(sums[:, -1:], TINY)).astype(y.dtype)[latest]
            settled = sums[latest, -1] / self.rows
        start = (fleet.age[fleet.first] - self.new_age)[fleet.life] / self.time_scale
        context = [
            self._age(fleet.age),
            np.tanh(self.start_gain * start),
            settled,
            np.log(np.nan_to_num(fleet.elapsed / self.step, nan=1).clip(*self.skips)),
            1 - seen,
        ]
        return np.column_stack([y - baseline, baseline, *(c.astype(y.dtype) for c in context)])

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
