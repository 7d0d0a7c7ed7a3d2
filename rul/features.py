"""What `history` reads at each row. Only that row and the unit's earlier ones have a say."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..features.regimes import Regimes
from ..features.scaling import Scaler, Table
from ..pca import PCA
from .fitted import fit_pca
from .recipes import HistoryRecipe

CHUNK = 2**14  # rows at a time, which bounds the memory of the steps between
NOISE = 0.5  # the scale at which the network sees a sensor's noise
SKIPS = (0.1, 100.0)  # the range of the time since the last row, in usual steps
MIN_COMPONENTS = 3
CONTEXT = 5  # columns after the readings and the baseline


@dataclass(frozen=True)
class Baseline:
    """Sets each reading against the unit's own first rows, and adds what is known of its age."""

    rows: int
    time_scale: float
    step: float  # the usual time between rows
    long_step: float  # and a long one, that is still no gap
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
    """Regimes, a weight for each sensor, PCA with a weight for each component, and the baseline."""
    settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
    regimes = Regimes.fit(fleet.readings, settings)
    if not regimes.sensors.size:
        raise DataError(
            f"No sensor of {fleet.origin.source} varies, so there is nothing to learn from."
        )
    rows = np.flatnonzero(fleet.position > 0)[:: 1 + len(fleet.time) // 300_000]
    z, before = (regimes.scale(fleet.readings[k]).z for k in (rows, rows - 1))
    # Wear is slow, so what changes from row to row is noise. With that noise equal in every
    # sensor, the leading components hold the wear.
    weights = Scaler(np.zeros(z.shape[1]), NOISE / np.maximum(_noise(z, before), 0.15))
    z, before = weights.transform(z), weights.transform(before)
    steps: tuple[Any, ...] = (regimes, weights)
    for pca in fit_pca(np.nan_to_num(z), recipe.components):
        # Weigh again: a load that no setting names is noise too, and may dwarf the wear.
        y, y_before = (_reduce(own, pca)[0] for own in (z, before))
        spread = y.std(axis=0, dtype=float)
        noise = np.maximum(_noise(y, y_before), 0.08 * spread + 1e-5)
        persistent = np.flatnonzero((spread / noise) ** 2 > recipe.floor)
        kept = slice(max(MIN_COMPONENTS, persistent.max(initial=0) + 1))
        steps += (
            replace(pca, components=pca.components[kept]),
            Scaler(0 * noise[kept], NOISE / noise[kept]),
        )
    long_step = max(2.5 * fleet.step, 1.5 * float(np.nanquantile(fleet.elapsed, 0.99)))
    new_age = float(np.quantile(fleet.age[fleet.first], 0.25))
    return *steps, Baseline(recipe.baseline, cap, fleet.step, long_step, new_age)


def _noise(x: Table, before: Table) -> Float[np.ndarray, " columns"]:
    return np.sqrt(np.ma.masked_invalid((x - before) ** 2).mean(axis=0, dtype=float).filled(2) / 2)


def inputs(steps: tuple[Any, ...], fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
    regimes, weights, *reduction, baseline = steps
    parts = []
    for first in range(0, len(fleet.time), CHUNK):
        z = weights.transform(regimes.scale(fleet.readings[first : first + CHUNK]).z)
        y, seen = _reduce(z, *reduction[:1])
        parts.append(((reduction[1].transform(y) if reduction else y).astype(np.float32), seen))
    return baseline.transform(fleet, *map(np.concatenate, zip(*parts, strict=True)))


def _reduce(z: Table, pca: PCA | None = None) -> tuple[Table, Float[np.ndarray, " rows"]]:
    """Each row's components, and the share of its sensors that were read."""
    present = ~np.isnan(z)
    y = pca.transform(z) if pca else np.nan_to_num(z)
    if pca and (gappy := np.flatnonzero(~present.all(axis=1))).size:
        for rows in np.array_split(gappy, 1 + len(gappy) // CHUNK):
            y[rows] = _from_present(pca, z[rows], present[rows])
    return y, present.mean(axis=1)


def _from_present(pca: PCA, z: Table, present: np.ndarray) -> Table:
    """The components that best explain the readings at hand: other sensors fill a gap."""
    outer, prior = normal_equations(pca)
    normal = (present @ outer).reshape(-1, *prior.shape) + prior
    seen = np.nan_to_num(z - pca.mean) @ pca.components.T
    return np.linalg.solve(normal, seen[..., None])[..., 0]


def normal_equations(pca: PCA) -> tuple[Table, Table]:
    """What each sensor adds to the least-squares matrix, flattened, and a ridge."""
    A = pca.components
    noise = min(pca.eigenvalues[min(len(A), A.shape[1] - 1)], NOISE**2)  # what A leaves out
    ridge = 0.2 * (noise + 1e-9) / (pca.eigenvalues[: len(A)] + 1e-9)
    return np.einsum("ks,ls->skl", A, A).reshape(A.shape[1], -1), np.diag(ridge)
