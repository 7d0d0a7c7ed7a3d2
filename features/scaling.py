"""Scalers, fitted on training rows only. A constant column becomes zero."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

Table = Float[np.ndarray, "rows columns"]
Row = Float[np.ndarray, " columns"]


def inverse_spread(spread: Row, level: Row) -> Row:
    """1 / spread, or 0 where that is only rounding. Relative, since 1e-9 can be a real signal."""
    varies = spread > 1e-12 * np.abs(level)
    return np.where(varies, 1 / np.where(varies, spread, 1), 0)


@dataclass(frozen=True)
class Scaler:
    """x′ = (x − offset) · gain."""

    offset: Row
    gain: Row

    @classmethod
    def min_max(cls, x: Table) -> Self:
        """x′ = (x − min x) / (max x − min x): equation 10."""
        return cls(x.min(axis=0), inverse_spread(np.ptp(x, axis=0), x.min(axis=0)))

    @classmethod
    def standard(cls, x: Table) -> Self:
        mean = x.mean(axis=0, dtype=np.float64)
        return cls(mean, inverse_spread((x - x[0]).std(axis=0, dtype=np.float64), mean))

    def transform(self, x: Table) -> Table:
        return (x - self.offset) * self.gain


def tame(x: Table) -> Table:
    """Fill gaps with the median, and pull spikes in to it, so that neither sets the scale."""
    if not x.size:
        return x
    x = np.where(np.isnan(x).all(axis=0), 0, x)
    low, median, high = np.nanquantile(x, [0.02, 0.5, 0.98], axis=0, method="nearest")
    reach = 3 * (high - low)
    return np.where((x >= low - reach) & (x <= high + reach), x, median)
