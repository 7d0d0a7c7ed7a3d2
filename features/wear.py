"""What `history` reads at each row. Only that row and the unit's earlier ones have a say."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from .baseline import Baseline
from .components import NOISE, Components, fit_pca, row_noise
from .graph import Value
from .regimes import FIT_ROWS, Regimes, Scaled
from .scaling import Scaler

CHUNK = 2**14  # rows at a time, which bounds the memory of the steps between
MIN_SENSOR_NOISE = 0.15  # of a sensor's spread, so that one clean sensor cannot own the PCA


@dataclass(frozen=True)
class WearFeatures:
    """The steps, in the order in which a reading passes them."""

    regimes: Regimes
    sensor_weights: Scaler
    components: Components | None
    baseline: Baseline

    @classmethod
    def fit(cls, fleet: Fleet, baseline: Baseline, components: float | None, floor: float) -> Self:
        """`components` is as for `fit_pca`, and `floor` as for `Components.fit`."""
        settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
        regimes = Regimes.fit(fleet.readings, settings)
        if not regimes.sensors.size:
            raise DataError(
                f"No sensor of {fleet.origin.source} varies, so there is nothing to learn from."
            )
        rows = np.flatnonzero(fleet.position > 0)[:: 1 + len(fleet.time) // FIT_ROWS]
        z, before = (regimes.transform(fleet.readings[k]).z for k in (rows, rows - 1))
        # With the noise equal in every sensor, the leading components hold the wear.
        noise = np.maximum(row_noise(z, before), MIN_SENSOR_NOISE)
        weights = Scaler(np.zeros(len(noise)), NOISE / noise)
        z, before = weights.transform(z), weights.transform(before)
        pca = fit_pca(np.nan_to_num(z), components)
        return cls(
            regimes, weights, Components.fit(pca, z, before, floor) if pca else None, baseline
        )

    def scaled(self, fleet: Fleet) -> Iterator[tuple[int, Scaled]]:
        """The fleet's sensors within their regimes, in chunks, each with its first row's number."""
        for first in range(0, len(fleet.time), CHUNK):
            yield first, self.regimes.transform(fleet.readings[first : first + CHUNK])

    def transform(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        y, seen = [], []
        for _, scaled in self.scaled(fleet):
            z = self.sensor_weights.transform(scaled.z)
            reduced = self.components.transform(z) if self.components else np.nan_to_num(z)
            y.append(reduced.astype(np.float32))
            seen.append((~np.isnan(z)).mean(axis=1))
        return self.baseline.transform(fleet, np.concatenate(y), np.concatenate(seen))

    def onnx(self, age: Value, readings: Value) -> Value:
        z, present = self.regimes.onnx(readings)
        z = self.sensor_weights.transform(z)
        y = self.components.onnx(z, present) if self.components else z * present
        return self.baseline.onnx(age, y, present.sum() / float(len(self.regimes.sensors)))
