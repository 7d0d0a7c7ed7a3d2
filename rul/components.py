"""PCA as a feature step: the components that hold wear, also from rows with gaps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from ..features.graph import Value
from ..features.scaling import Row, Table
from ..pca import PCA

NOISE = 0.5  # the scale at which the network sees noise: well inside the linear part of tanh
MIN_COMPONENTS = 3  # kept even where none rises above its noise
MIN_NOISE = 0.08  # of a component's spread, so that a clean one cannot saturate the gates
RIDGE = 0.2  # how far a row with gaps is pulled to the mean, in units of noise over signal
TINY = 1e-9  # keeps 0 / 0 away


def fit_pca(x: Table, components: float | None) -> PCA | None:
    """`components` is a count or a share of the variance. A narrow table keeps all its columns."""
    if components is None:
        return None
    return PCA.fit(x, components if components < 1 else min(int(components), x.shape[1]))


def row_noise(x: Table, before: Table) -> Row:
    """Wear is slow, so what changes from one row to the next is noise. 1 where none is seen."""
    return np.sqrt(np.ma.masked_invalid((x - before) ** 2).mean(axis=0, dtype=float).filled(2) / 2)


def default_ridge(pca: PCA) -> Float[np.ndarray, " kept"]:
    kept, sensors = pca.components.shape
    left_out = min(pca.eigenvalues[min(kept, sensors - 1)], NOISE**2)
    return RIDGE * (left_out + TINY) / (pca.eigenvalues[:kept] + TINY)


@dataclass(frozen=True)
class Components:
    """y = PCA(z) · gain. Where sensors are missing, y is what best explains the others."""

    pca: PCA
    gain: Float[np.ndarray, " kept"]
    ridge: Float[np.ndarray, " kept"]

    @classmethod
    def fit(cls, pca: PCA, z: Table, before: Table, floor: float) -> Self:
        """Keep the components up to the last whose variance is `floor` times its noise's.

        `before` holds the row before each row of z.
        """
        whole = cls(pca, np.ones(len(pca.components)), default_ridge(pca))
        y = whole.transform(z)
        deviation = y.std(axis=0, dtype=float)
        # Each is weighed by its own noise: a load that no setting names may dwarf the wear.
        noise = np.maximum(row_noise(y, whole.transform(before)), MIN_NOISE * deviation + 1e-5)
        persistent = np.flatnonzero((deviation / noise) ** 2 > floor)
        kept = slice(max(MIN_COMPONENTS, persistent.max(initial=0) + 1))
        pca = replace(pca, components=pca.components[kept])
        return cls(pca, NOISE / noise[kept], default_ridge(pca))

    def transform(self, z: Table) -> Float[np.ndarray, "rows kept"]:
        """z is NaN where a sensor is missing."""
        y, present = self.pca.transform(z), ~np.isnan(z)
        if (gappy := ~present.all(axis=1)).any():
            normal = (present[gappy] @ self._outer).reshape(-1, len(self.gain), len(self.gain))
            seen = np.nan_to_num(z[gappy] - self.pca.mean) @ self.pca.components.T
            y[gappy] = np.linalg.solve(normal + np.diag(self.ridge), seen[..., None])[..., 0]
        return y * self.gain

    def onnx(self, z: Value, present: Value) -> Value:
        """ONNX has no solver, so rows with gaps take Gauss–Jordan elimination."""
        count = len(self.gain)
        direct = ((z - self.pca.mean) * present) @ self.pca.components.T
        normal = (present @ self._outer).op("Reshape", [0, 0, count, count]) + np.diag(self.ridge)
        system = normal.op("Concat", direct.op("Unsqueeze", [3]), axis=3)
        for k in range(count):
            row = system.cut(2, k, k + 1)
            pivot_row = row / row.cut(3, k, k + 1)
            system = system - (system.cut(3, k, k + 1) - np.eye(count)[:, [k]]) * pivot_row
        whole = present.op("ReduceMin", [2]) > 0.5
        return whole.where(direct, system.take(3, count)) * self.gain

    @property
    def _outer(self) -> Float[np.ndarray, "sensors kept_squared"]:
        """What each sensor adds to the matrix of the normal equations."""
        A = self.pca.components
        return np.einsum("ks,ls->skl", A, A).reshape(A.shape[1], -1)
