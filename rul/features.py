"""What `history` reads at each row. Only that row and the unit's earlier ones have a say."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from ..data.fleet import Fleet
from ..data.regimes import Regimes
from ..data.scaling import Scaler, Table
from ..errors import DataError
from ..pca import PCA
from .fitted import fit_pca
from .recipes import HistoryRecipe

CHUNK = 2**14  # rows at a time, which bounds the memory of the steps between
NOISE = 0.5  # the scale at which the network sees a sensor's noise
SKIPS = (0.1, 100.0)  # the range of the time since the last row, in usual steps
CONTEXT = 5  # columns after the readings and the baseline


@dataclass(frozen=True)
class Baseline:
    """Sets each reading against the unit's own first rows, and adds what is known of its age."""

    rows: int
    time_scale: float
    step: float  # the usual time between rows
    new_age: float  # the age at which histories usually start

    @property
    def late_age(self) -> float:
        return self.new_age + 0.2 * self.time_scale

    def late(self, fleet: Fleet) -> Bool[np.ndarray, " lives"]:
        """Does the history start so late that its first rows may already show wear?"""
        return fleet.age[fleet.first] > self.late_age

    def transform(self, fleet: Fleet, y: Table, seen: Float[np.ndarray, " rows"]) -> Table:
        early = np.flatnonzero(fleet.position < self.rows)
        sums = np.column_stack([y[early], np.ones(len(early))]) * seen[early, None]
        for position in range(1, min(self.rows, fleet.lengths.max())):
            at = np.flatnonzero(fleet.position[early] == position)
            sums[at] += sums[at - 1]
        baseline, settled = np.zeros_like(y), np.zeros(len(y))
        if self.rows:
            latest = np.cumsum(fleet.position < self.rows) - 1
            baseline = (sums[:, :-1] / np.maximum(sums[:, -1:], 1e-9)).astype(y.dtype)[latest]
            settled = sums[latest, -1] / self.rows
        start = (fleet.age[fleet.first] - self.new_age)[fleet.life] / self.time_scale
        skipped = np.log(np.nan_to_num(fleet.elapsed / self.step, nan=1).clip(*SKIPS))
        context = [fleet.age / self.time_scale - 1, np.tanh(2 * start), settled, skipped, 1 - seen]
        return np.column_stack([y - baseline, baseline, *(c.astype(y.dtype) for c in context)])


def fit_steps(fleet: Fleet, recipe: HistoryRecipe, cap: float) -> tuple[Any, ...]:
    """Regimes, a weight for each sensor, PCA, and the baseline."""
    settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
    regimes = Regimes.fit(fleet.readings, settings)
    if not regimes.sensors.size:
        raise DataError(
            f"No sensor of {fleet.origin.source} varies, so there is nothing to learn from."
        )
    rows = np.flatnonzero(fleet.position > 0)[:: 1 + len(fleet.time) // 300_000]
    z, before = (regimes.scale(fleet.readings[k]).z for k in (rows, rows - 1))
    # Wear is slow, so what changes from row to row is noise. With that noise equal in every
    # sensor, an eigenvalue is a ratio of signal to noise, and those near 1 can be dropped.
    change = np.ma.masked_invalid((z - before) ** 2).mean(axis=0).filled(2)
    weights = Scaler(np.zeros(z.shape[1]), NOISE / np.sqrt(np.maximum(change / 2, 0.15**2)))
    pca = fit_pca(np.nan_to_num(weights.transform(z)), recipe.components)
    if pca:
        count = max(3, np.count_nonzero(pca[0].eigenvalues > recipe.floor * NOISE**2))
        pca = (replace(pca[0], components=pca[0].components[:count]),)
    new_age = float(np.quantile(fleet.age[fleet.first], 0.25))
    return regimes, weights, *pca, Baseline(recipe.baseline, cap, fleet.step, new_age)


def inputs(steps: tuple[Any, ...], fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
    regimes, weights, *pca, baseline = steps
    parts = [
        _reduce(weights.transform(regimes.scale(fleet.readings[first : first + CHUNK]).z), *pca)
        for first in range(0, len(fleet.time), CHUNK)
    ]
    return baseline.transform(fleet, *map(np.concatenate, zip(*parts, strict=True)))


def _reduce(z: Table, pca: PCA | None = None) -> tuple[Table, np.ndarray]:
    """Each row's components, and the share of its sensors that were read."""
    present = ~np.isnan(z)
    y = pca.transform(z) if pca else np.nan_to_num(z)
    if pca and (gappy := ~present.all(axis=1)).any():
        y[gappy] = _from_present(pca, z[gappy], present[gappy])
    return y.astype(np.float32), present.mean(axis=1)


def _from_present(pca: PCA, z: Table, present: np.ndarray) -> Table:
    """The components that best explain the readings at hand: other sensors fill a gap."""
    outer, prior = normal_equations(pca)
    normal = (present @ outer).reshape(-1, *prior.shape) + prior
    seen = np.nan_to_num(z - pca.mean) @ pca.components.T
    return np.linalg.solve(normal, seen[..., None])[..., 0]


def normal_equations(pca: PCA) -> tuple[Table, Table]:
    """What each sensor adds to the least-squares matrix, flattened, and a ridge."""
    A = pca.components
    ridge = 0.2 * NOISE**2 / np.maximum(pca.eigenvalues[: len(A)], 1e-6)
    return np.einsum("ks,ls->skl", A, A).reshape(A.shape[1], -1), np.diag(ridge)
