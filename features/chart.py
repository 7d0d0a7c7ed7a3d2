"""The detector that says how far something lies from normal running, for `health` and verdicts.

It is Hotelling's T² chart, about the nearest of some normal centres:

T² = Σ_m y_m² / (λ_m + floor), with y = A·(x − centre)

A and λ are the principal components of normal running, and their variances. Sensors that move
together there share a component with a large λ, so such a move counts little, and one sensor that
leaves the others counts much.

A table has one centre, its mean. Recordings have a centre each, since vibration changes so much
with speed and load. Where speeds are known, only the centres of the nearest speed count.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # it loads scipy.spatial on first use
from jaxtyping import Float

from ..pca import PCA
from .graph import Value
from .scaling import Table

FIT_ROWS = 100_000  # more change no component
SAME_SPEED = 0.03  # share by which speeds may differ and still count as one

Speeds = Float[np.ndarray, " _"]  # in rpm, and 0 where unknown: one for each row, or one for all
UNKNOWN = np.zeros(1)
Centres = Float[np.ndarray, "centres columns"]


@dataclass(frozen=True)
class Chart:
    centres: Float[np.ndarray, "centres sensors"]
    speeds: Float[np.ndarray, " centres"]
    whitening: Float[np.ndarray, "sensors sensors"]  # T² is the sum of squares after it

    @classmethod
    def fit(
        cls, centres: Centres, speeds: Speeds, scatter: Table, spread: np.ndarray, floor: float
    ) -> Self:
        """`scatter` holds differences that are normal, and `spread` is the unit of each sensor.

        `floor` is in that unit squared. Without it, the smallest λ would be chance.
        """
        pca = PCA.fit(scatter[:: 1 + len(scatter) // FIT_ROWS] / spread)
        A = pca.components
        # Turning back by A changes no distance, and leaves each term of the sum with its sensor.
        whitening = (A.T / np.sqrt(pca.eigenvalues + floor)) @ A
        return cls(centres, speeds, whitening / np.reshape(spread, (-1, 1)))

    def speed_gaps(self, speeds: Speeds) -> Float[np.ndarray, "rows centres"]:
        """By what share each speed differs from each centre's; 0 if either is unknown."""
        larger = np.maximum.outer(speeds, self.speeds)
        smaller = np.minimum.outer(speeds, self.speeds)
        return (larger - smaller) / np.where(smaller > 0, larger, np.inf)

    def differences(
        self, x: Table, speeds: Speeds = UNKNOWN, barred: np.ndarray | bool = False
    ) -> Table:
        """Each row less the nearest centre at its speed. `barred` masks pairs of the two."""
        if len(self.centres) == 1:
            return x - self.centres
        gaps = np.where(barred, np.inf, self.speed_gaps(speeds))
        at_speed = gaps <= gaps.min(axis=1, keepdims=True) + SAME_SPEED
        distances = scipy.spatial.distance.cdist(x @ self.whitening, self.centres @ self.whitening)
        return x - self.centres[np.where(at_speed, distances, np.inf).argmin(axis=1)]

    def terms(self, x: Table, speeds: Speeds = UNKNOWN) -> Table:
        """Each sensor's signed part in T."""
        return self.differences(x, speeds) @ self.whitening

    def distance(self, x: Table, speeds: Speeds = UNKNOWN) -> Float[np.ndarray, " rows"]:
        """T, which grows in step with a fault."""
        return np.linalg.norm(self.terms(x, speeds), axis=1)

    def onnx(self, x: Value) -> Value:
        """`distance` from a lone centre, on (time, batch, sensors), keeping the last axis."""
        terms = (x - self.centres[0]) @ self.whitening
        return (terms * terms).sum().op("Sqrt")
