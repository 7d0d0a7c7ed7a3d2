"""What `history` reads at each row. Only that row and the unit's earlier ones have a say."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...features.graph import Value
from ...features.regimes import FIT_ROWS, Regimes, Scaled
from ...features.scaling import Scaler, Table
from ..components import NOISE, Components, fit_pca, row_noise
from .baseline import Baseline
from .compression import Compression
from .direct import Direct

CHUNK = 2**14  # rows at a time, which bounds the memory of the steps between
MIN_SENSOR_NOISE = 0.15  # of a sensor's spread, so that one clean sensor cannot own the PCA


@dataclass(frozen=True)
class WearFeatures:
    """regimes → compression → sensor_weights → components; beside them, direct; then baseline."""

    regimes: Regimes
    sensor_weights: Scaler
    components: Components | None
    baseline: Baseline
    compression: Compression | None = None
    direct: Direct | None = None
    padding: Annotated[int, Meta(ge=0, le=10**4)] = 0  # zeros, so that all members have one width

    @classmethod
    def fit(cls, fleet: Fleet, baseline: Baseline, components: float | None, floor: float) -> Self:
        """`components` is as for `fit_pca`, and `floor` as for `Components.fit`."""
        x, later = _sample(fleet)
        text = np.isin(fleet.columns, list(fleet.categories))
        settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
        regimes = Regimes.fit(x, settings)
        direct = Direct.fit(x, later, regimes, text)
        regimes = regimes.only(~text[regimes.sensors] & ~np.isin(regimes.sensors, direct.numbers))
        regimes, compression = Compression.fit(regimes, x, later)
        z = compression.transform(regimes.transform(x).z)
        z, before = (z[later], z[later - 1]) if len(later) > 1 else (z, np.roll(z, 1, axis=0))
        # With the noise equal in every sensor, the leading components hold the wear.
        noise = np.maximum(row_noise(z, before), MIN_SENSOR_NOISE)
        weights = Scaler(np.zeros(len(noise)), NOISE / noise)
        z, before = weights.transform(z), weights.transform(before)
        # Repeated up to a power of two, the rows of all members share one compiled PCA.
        even = np.linspace(0, len(z) - 1, 1 << (len(z) - 1).bit_length()).round().astype(int)
        pca = fit_pca(np.nan_to_num(z[even]), components) if min(z.shape) and len(z) > 1 else None
        reduction = Components.fit(pca, z, before, floor) if pca else None
        return cls(regimes, weights, reduction, baseline, compression, direct)

    @property
    def columns(self) -> Int[np.ndarray, " scaled"]:
        """The fleet's column behind each of `scale`'s."""
        return np.concatenate(
            [self.regimes.sensors, *([self.direct.columns] if self.direct else [])]
        )

    @property
    def wear_width(self) -> int:
        """The first inputs, which come through PCA."""
        return len(self.components.gain) if self.components else len(self.regimes.sensors)

    @property
    def width(self) -> int:
        """The inputs that have a baseline."""
        return self.wear_width + len(self.columns) - len(self.regimes.sensors) + self.padding

    def padded(self, width: int) -> Self:
        return replace(self, padding=self.padding + width - self.width)

    def with_one_first_row(self) -> Self:
        return replace(self, baseline=replace(self.baseline, rows=min(self.baseline.rows, 1)))

    def scaled(self, fleet: Fleet) -> Iterator[tuple[int, Scaled]]:
        """The fleet's sensors within their regimes, in chunks, each with its first row's number."""
        for first in range(0, len(fleet.time), CHUNK):
            yield first, self.regimes.transform(fleet.readings[first : first + CHUNK])

    def scale(
        self, readings: Table, scaled: Scaled | None = None
    ) -> Float[np.ndarray, "rows scaled"]:
        """Every column in use, on a scale near 1. NaN where a reading is missing or absurd.

        `scaled` is the result of the regimes' `transform`, if the caller has it.
        """
        z = (scaled or self.regimes.transform(readings)).z
        z = self.compression.transform(z) if self.compression else z
        return (
            np.hstack([z, self.direct.transform(readings)])
            if self.direct and self.direct.columns.size
            else z
        )

    def transform(
        self, fleet: Fleet, scaled: Table | None = None
    ) -> Float[np.ndarray, "rows inputs"]:
        """`scaled` is `scale`'s result, if the caller has it."""
        y = np.zeros((len(fleet.time), self.width), np.float32)
        seen, sensors = np.ones(len(y)), len(self.regimes.sensors)
        for first in range(0, len(y), CHUNK):
            rows = slice(first, first + CHUNK)
            z = self.scale(fleet.readings[rows]) if scaled is None else scaled[rows]
            wear = self.sensor_weights.transform(z[:, :sensors])
            wear = self.components.transform(wear) if self.components else wear
            y[rows, : self.width - self.padding] = np.hstack([wear, z[:, sensors:]])
            if z.size:
                seen[rows] = 1 - np.isnan(z).mean(axis=1)
        y[np.isnan(y)] = 0
        return self.baseline.transform(fleet, y, seen)

    def onnx_scale(self, readings: Value) -> tuple[Value, Value]:
        """`scale`, and a mask that is 0 where it would be NaN."""
        parts = []
        if self.regimes.sensors.size:
            z, present = self.regimes.onnx(readings)
            parts.append((self.compression.transform(z) if self.compression else z, present))
        if self.direct and self.direct.columns.size:
            parts.append(self.direct.onnx(readings))
        if not parts:
            zero = readings[..., :1].without_nan()[0] * 0.0
            return zero, zero + 1.0
        z, present = (
            readings.graph.op("Concat", *each, axis=2) for each in zip(*parts, strict=True)
        )
        return z, present

    def onnx(self, age: Value, z: Value, present: Value) -> Value:
        """`transform`, from `onnx_scale`'s results."""
        sensors, parts = len(self.regimes.sensors), []
        if sensors:
            wear, mask = self.sensor_weights.transform(z[..., :sensors]), present[..., :sensors]
            parts.append(self.components.onnx(wear, mask) if self.components else wear * mask)
        if len(self.columns) > sensors:
            parts.append((z * present)[..., sensors:])
        if self.padding:
            parts.append(age * np.zeros(self.padding))
        y = age.graph.op("Concat", *parts, axis=2)
        return self.baseline.onnx(age, y, present.op("ReduceMean", [2]))


def _sample(fleet: Fleet) -> tuple[Table, Int[np.ndarray, " n"]]:
    """Some readings, and which of them follow the row before in the same life."""
    # In stretches of 8 rows, so that most keep their neighbours.
    rows = np.flatnonzero(np.arange(len(fleet.time)) // 8 % (1 + len(fleet.time) // FIT_ROWS) == 0)
    follows = (np.diff(rows, prepend=-2) == 1) & (fleet.position[rows] > 0)
    return fleet.readings[rows], np.flatnonzero(follows)
