"""Hotelling's T² chart and its alarm limit. T says how far a row lies from normal ones.

T² = Σ_m y_m² / (λ_m + floor), with y = A·(x − x̄) on standardised columns.

Sensors that move together in normal running share a component with a large λ, so such a move
counts little, and one sensor that leaves the others counts much.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds, hold_out
from ..features.graph import Value
from ..features.scaling import Scaler, Table
from ..pca import PCA

FIT_ROWS = 100_000  # more change no component
# In the fleet's deviations. What is constant within a unit, such as its year, differs from the
# unit's own first rows only by rounding, which must not be scaled up.
MIN_SPREAD = 1e-4

Distances = Float[np.ndarray, "rows views"]

FOLDS = 10  # each model then has nearly all of the data, as the final one has
MIN_UNITS = 3  # with fewer, a model would be fitted on one; so spans of time are held out instead
# How often the fleet, sudden and gradual views may alarm, against each other. The first and the
# last do so for many rows on end, so their limits rest on few units, and are set more warily.
SHARES = (0.25, 1.0, 0.5)
TINY = 1e-9  # keeps a limit above 0
SCANT_MARGIN = 1.25  # over the largest held-out distance, where too few were seen to show the rate


@dataclass(frozen=True)
class Chart:
    mean: Float[np.ndarray, " sensors"]
    whitening: Float[np.ndarray, "sensors sensors"]  # T² is the sum of squares after it

    @classmethod
    def fit(cls, normal: Table, floor: float) -> Self:
        """`floor` is in a sensor's variance. Without it, the smallest λ would be chance."""
        normal = normal[:: 1 + len(normal) // FIT_ROWS]
        scaler = Scaler(normal.mean(axis=0), 1 / np.maximum(normal.std(axis=0), MIN_SPREAD))
        pca = PCA.fit(scaler.transform(normal))
        A = pca.components
        # Turning back by A changes no distance, and leaves each term of the sum with its sensor.
        whitening = (A.T / np.sqrt(pca.eigenvalues + floor)) @ A
        return cls(scaler.offset, scaler.gain[:, None] * whitening)

    def terms(self, x: Table) -> Table:
        """Each sensor's signed part in T."""
        return (x - self.mean) @ self.whitening

    def distance(self, x: Table) -> Float[np.ndarray, " rows"]:
        """T, which grows in step with a fault."""
        return np.linalg.norm(self.terms(x), axis=1)

    def onnx(self, x: Value) -> Value:
        """`distance` on (time, batch, sensors), keeping the last axis."""
        terms = (x - self.mean) @ self.whitening
        return (terms * terms).sum().op("Sqrt")


def split(fleet: Fleet, group: Int[np.ndarray, " lives"], rng: np.random.Generator) -> Folds:
    """Each row's fold: whole groups of units or, if they are few, tenths of each life."""
    if group.max() + 1 < MIN_UNITS:
        return FOLDS * fleet.position // fleet.lengths[fleet.life]
    # With fewer groups than folds, each is a fold of its own.
    folds = min(FOLDS, group.max() + 1)
    return hold_out(group, np.zeros(len(group), int), folds, rng, 1 / folds)[fleet.life]


def is_scant(count: int, rate: float) -> bool:
    """A new value exceeds the largest of n with a chance of 1 in n + 1."""
    return (count + 1) * rate < 1


def fit_limits(held_out: Distances, rate: float) -> Float[np.ndarray, " views"]:
    """Each view's limit, so that together they alarm at the `rate`."""
    if is_scant(len(held_out), rate):
        return SCANT_MARGIN * np.maximum(held_out.max(axis=0), TINY)
    shares = np.array(SHARES[: held_out.shape[1]])
    quantiles = 1 - rate * shares / shares.max()
    each = np.maximum(list(map(np.quantile, held_out.T, quantiles, strict=False)), TINY)
    return each * max(np.quantile((held_out / each[None]).max(axis=1), 1 - rate), 1)


def baseline_margin(lives: int) -> float:
    """On the gradual view's limit. Chance in a baseline moves that view as much as noise does.

    Each life shows one draw of that chance. A single life's is fitted away, and a new history
    then brings its own on top: three variances where training saw one.
    """
    return (1 + 2 / lives) ** 0.5
