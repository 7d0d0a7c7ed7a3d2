"""Hotelling's T²: how far a row lies from normal ones, in their own principal components.

T² = Σ_m y_m² / (λ_m + floor), with y = A·(x − x̄) on standardised columns.

Sensors that move together in normal running share a component with a large λ, so such a move
counts little, and one sensor that leaves the others counts much.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ..features.graph import Value
from ..features.scaling import Scaler, Table
from ..pca import PCA

FIT_ROWS = 100_000  # more change no component
# In the fleet's deviations. What is constant within a unit, such as its year, differs from the
# unit's own first rows only by rounding, which must not be scaled up.
MIN_SPREAD = 1e-4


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
