"""Three views of a row, each with a chart of its own. They use only that row and earlier ones.

fleet    its scaled readings, which shows a unit that was never normal
sudden   those less the mean of the unit's own first rows, which shows a jump at once
gradual  the mean of that over the latest rows, which shows a drift far below the noise
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ..features.graph import DOUBLE, Value
from ..features.scaling import Table

SPIKE = 6.0  # deviations at which a reading is cut before it enters a mean, which it would own

Rows = Annotated[int, Meta(ge=1, le=10_000)]


@dataclass(frozen=True)
class Views:
    baseline: Rows  # a unit's first, whose mean is its own normal
    span: Rows  # of the gradual view
    spike: Annotated[float, Meta(gt=0)] = SPIKE

    def transform(self, z: Table, position: Int[np.ndarray, " rows"]) -> list[Table]:
        """`z` is NaN where missing, and holds each life's rows in order, at `position` from 0."""
        present, z = ~np.isnan(z), np.nan_to_num(z)
        row = np.arange(len(z))
        first = row - position
        # Until the baseline is complete, a row is held against the rows before it.
        early = first + np.minimum(position, self.baseline)
        count = _sums(present, first, early)
        mean = _sums(z.clip(-self.spike, self.spike), first, early) / np.maximum(count, 1)
        # A mean of n rows adds 1 / n to the variance. With none, nothing is known.
        sudden = (z - mean) * np.sqrt(count / (count + 1)) * present
        latest = np.maximum(row + 1 - self.span, first)
        return [z, sudden, _sums(sudden.clip(-self.spike, self.spike), latest, row + 1) / self.span]

    def settled(self, position: Int[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """The share of the baseline that is complete."""
        return np.minimum(position / self.baseline, 1)

    def onnx(self, z: Value, present: Value) -> tuple[list[Value], Value]:
        """`transform` and `settled` on (time, batch, sensors)."""
        z = z * present
        position = (present.cut(2, 0, 1) * 0.0 + 1.0).op("CumSum", 0, exclusive=1)
        early = present * (position < self.baseline - 0.5).to(DOUBLE)
        count = early.op("CumSum", 0, exclusive=1)
        total = (z.clip(-self.spike, self.spike) * early).op("CumSum", 0, exclusive=1)
        sudden = (z - total / count.op("Max", 1.0)) * (count / (count + 1.0)).op("Sqrt") * present
        latest = sudden.clip(-self.spike, self.spike).trailing_sum(self.span)
        settled = (position / float(self.baseline)).op("Min", 1.0)
        return [z, sudden, latest / float(self.span)], settled


def _sums(x: np.ndarray, start: Int[np.ndarray, " rows"], stop: Int[np.ndarray, " rows"]) -> Table:
    """x[start:stop].sum(axis=0) for each pair."""
    running = np.zeros((len(x) + 1, x.shape[1]))
    np.cumsum(x, axis=0, out=running[1:])
    return running[stop] - running[start]
