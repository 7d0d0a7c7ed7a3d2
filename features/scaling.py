"""Scalers, fitted on training rows only. A constant column becomes zero."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ..pca import PCA
from .graph import Either

Table = Float[np.ndarray, "rows columns"]
Row = Float[np.ndarray, " columns"]

ROUNDING = 1e-12  # of a column's level: float64 cannot hold a smaller spread reliably
BULK = (0.02, 0.98)  # the quantiles that bound a column's usual values
FENCE = 3  # widths of the bulk, beyond which a value is an outlier


def inverse_spread(
    spread: Float[np.ndarray, "*shape"], level: Float[np.ndarray, "*shape"]
) -> Float[np.ndarray, "*shape"]:
    """1 / spread, or 0 where that is only rounding. Relative, since 1e-9 can be a real signal."""
    varies = spread > ROUNDING * np.abs(level)
    return np.where(varies, 1 / np.where(varies, spread, 1), 0)


@dataclass(frozen=True)
class Scaler:
    """x′ = (x − offset) · gain."""

    offset: Float[np.ndarray, "*steps columns"]  # a spectrum has one for each bin
    gain: Row

    @classmethod
    def min_max(cls, x: Table) -> Self:
        """x′ = (x − min x) / (max x − min x): equation 10."""
        return cls(x.min(axis=0), inverse_spread(np.ptp(x, axis=0), x.min(axis=0)))

    @classmethod
    def standard(cls, x: Table) -> Self:
        """To a mean of 0 and a standard deviation of 1."""
        mean = x.mean(axis=0, dtype=np.float64)
        return cls(mean, inverse_spread((x - x[0]).std(axis=0, dtype=np.float64), mean))

    def transform(self, x: Either) -> Either:
        """Columns are the last axis. On a graph's `Value`, this is its own ONNX form."""
        return (x - self.offset) * self.gain


def replace_outliers(x: Table) -> Table:
    """Put the median in place of gaps and spikes, so that neither sets a scale."""
    if not x.size:
        return x
    x = np.where(np.isnan(x).all(axis=0), 0, x)
    low, median, high = np.nanquantile(x, [BULK[0], 0.5, BULK[1]], axis=0, method="nearest")
    fence = FENCE * (high - low)
    return np.where((x >= low - fence) & (x <= high + fence), x, median)


def fit_pca(x: Table, components: float | None) -> PCA | None:
    """`components` is a count or a share of the variance. A narrow table keeps all its columns."""
    if components is None:
        return None
    return PCA.fit(x, components if components < 1 else min(int(components), x.shape[1]))
