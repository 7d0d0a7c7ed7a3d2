"""Heavy tails and sudden jumps, kept as signals without drowning the small changes."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...features.graph import Either
from ...features.regimes import Regimes
from ...features.scaling import Table

SPIKE_ROOM = 0.5  # ranges by which a lone spike still stands out from the lasting readings


@dataclass(frozen=True)
class Compression:
    """z′ = knee · asinh(z / knee): linear over a normal sensor's range, logarithmic beyond it."""

    low: Float[np.ndarray, " sensors"]  # z is clipped to these first
    high: Float[np.ndarray, " sensors"]
    knee: Annotated[float, Meta(gt=0)] = 3.0  # in standard deviations

    @classmethod
    def fit(
        cls, regimes: Regimes, readings: Table, later: Int[np.ndarray, " n"]
    ) -> tuple[Regimes, Self]:
        """The regimes with a range that holds all that training saw, and the step after them.

        `later` are the rows that follow another of the same life. A reading that lasts for two
        rows is a jump and widens the range; a lone spike does not.
        """
        z = regimes.standardise(readings)[0]
        lasting_low = np.fmin.reduce(np.maximum(z[later], z[later - 1]), initial=0)
        lasting_high = np.fmax.reduce(np.minimum(z[later], z[later - 1]), initial=0)
        low, high = np.minimum(regimes.low, lasting_low), np.maximum(regimes.high, lasting_high)
        least, most = np.fmin(low, np.fmin.reduce(z)), np.fmax(high, np.fmax.reduce(z))
        room = SPIKE_ROOM * (high - low)
        clipped = cls(np.maximum(low - room, least), np.minimum(high + room, most))
        return replace(regimes, low=least, high=most), clipped

    def transform(self, z: Either) -> Either:
        """On a graph's `Value`, this is its own ONNX form."""
        return np.arcsinh(z.clip(self.low, self.high) / self.knee) * self.knee  # type: ignore[return-value]
