"""What `history` reads at each row. Only that row and the unit's earlier ones have a say."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...data.windows import round_up
from ...features.graph import Either, Value, fill_missing, join
from ...features.past import Past
from ...features.regimes import FIT_ROWS, Regimes, Scaled
from ...features.scaling import Row, Scaler, Table, fit_pca
from ...pca import PCA
from .direct import Direct
from .trends import CONTEXT, Baseline

CHUNK = 2**14  # rows at a time, which bounds the memory of the steps between
SMALL_WIDTH = 4  # inputs are padded to a multiple, so that fleets share compiled programs
MIN_SENSOR_NOISE = 0.15  # of a sensor's spread, so that one clean sensor cannot own the PCA
SPIKE_ROOM = 0.5  # ranges by which a lone spike still stands out from the lasting readings
NOISE = 0.5  # the scale at which the network sees noise: well inside the linear part of tanh
MIN_COMPONENTS = 3  # kept even where none rises above its noise
MIN_NOISE = 0.08  # of a component's spread, so that a clean one cannot saturate the gates
RIDGE = 0.2  # how far a row with gaps is pulled to the mean, in units of noise over signal
TINY = 1e-9  # keeps 0 / 0 away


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
        return np.arcsinh(z.clip(self.low, self.high) / self.knee) * self.knee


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

    def onnx(self, z: Value) -> Value:
        """`transform`. ONNX has no solver, so rows with gaps take Gauss–Jordan elimination."""
        count, (z, present) = len(self.gain), fill_missing(z)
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


@dataclass(frozen=True)
class Features:
    """regimes → compression → sensor_weights → components; beside them, direct; then baseline."""

    regimes: Regimes
    sensor_weights: Scaler
    components: Components | None
    baseline: Baseline
    compression: Compression | None = None
    direct: Direct | None = None
    padding: Annotated[int, Meta(ge=0, le=10**4)] = 0  # columns of zeros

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
        features = cls(regimes, weights, reduction, baseline, compression, direct)
        multiple = SMALL_WIDTH if features.width <= SMALL_WIDTH else 2 * SMALL_WIDTH
        return replace(
            features, padding=round_up(max(features.width, 1), multiple) - features.width
        )

    def reaching(self, column: int, limit: float) -> Self:
        """With a column's range stretched to its limit, which training may not have seen."""
        regimes = self.regimes
        z = np.where(regimes.sensors == column, (limit - regimes.offset) * regimes.gain, 0)
        low, high = np.minimum(regimes.low, z.min(axis=0)), np.maximum(regimes.high, z.max(axis=0))
        return replace(self, regimes=replace(regimes, low=low, high=high))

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

    def with_one_first_row(self) -> Self:
        """For a life that is abridged to one first row and its latest few. The cut is no gap."""
        rows, skips = min(self.baseline.rows, 1), (self.baseline.skips[0], 1.0)
        return replace(self, baseline=replace(self.baseline, rows=rows, skips=skips))

    def scale(self, readings: Either, scaled: Scaled | None = None) -> Either:
        """Every column in use, on a scale near 1. NaN where a reading is missing or absurd.

        `scaled` is the result of the regimes' `transform`, if the caller has it.
        """
        z = (scaled or self.regimes.transform(readings)).z
        z = self.compression.transform(z) if self.compression else z
        if self.direct and self.direct.columns.size:
            return join([z, self.direct.transform(readings)])
        return z

    def transform(self, age: Either, z: Either, past: Past) -> Either:
        """A network's inputs at every row, from the readings as `scale` gives them."""
        sensors = len(self.regimes.sensors)
        wear = self.sensor_weights.transform(z[..., :sensors])
        if self.components and isinstance(wear, Value):
            wear = self.components.onnx(wear)
        elif self.components:
            wear = self.components.transform(wear)
        y = fill_missing(join([wear, z[..., sensors:], age * np.zeros(self.padding)]))[0]
        return self.baseline.transform(
            age, y, share_seen(z, len(self.columns)), Past(past.position)
        )

    def inputs(self, fleet: Fleet, z: Table | None = None) -> Float[np.ndarray, "rows inputs"]:
        """`transform` for a fleet. `z` is `scale`'s result, if the caller has it."""
        x = np.empty((len(fleet.time), 2 * self.width + CONTEXT), np.float32)
        starts = fleet.first[np.diff(fleet.first // CHUNK, prepend=-1) > 0]  # of whole lives
        for rows in map(slice, starts, [*starts[1:], None], strict=True):
            scaled = self.scale(fleet.readings[rows]) if z is None else z[rows]
            past = Past(fleet.position[rows, None])
            x[rows] = self.transform(fleet.age[rows, None], scaled, past)
        return x


def share_seen(z: Either, columns: int) -> Either:
    """The share of each row's readings that are there, (…, 1)."""
    return 1.0 - (1.0 - fill_missing(z)[1]) @ (np.ones((columns, 1)) / max(columns, 1))


def column_notes(fleet: Fleet, features: Features) -> list[str]:
    """Which columns are of no use, and which have spikes."""
    used = {*features.columns, *features.regimes.settings}
    unused = [repr(name) for k, name in enumerate(fleet.columns) if k not in used]
    where = " within an operating regime" if len(features.regimes.centres) > 1 else ""
    notes = [f"Left out, since they never vary{where}: {', '.join(unused)}."] if unused else []
    if compression := features.compression:
        z = features.regimes.transform(fleet.readings).z
        spikes = ((z < compression.low) | (z > compression.high)).sum(axis=0)
        notes += [
            f"Column {fleet.columns[k]!r} has {count} spikes; they do not set its scale."
            for k, count in zip(features.regimes.sensors, spikes, strict=True)
            if count
        ]
    return notes


def _sample(fleet: Fleet) -> tuple[Table, Int[np.ndarray, " n"]]:
    """Some readings, and which of them follow the row before in the same life."""
    # In stretches of 8 rows, so that most keep their neighbours.
    rows = np.flatnonzero(np.arange(len(fleet.time)) // 8 % (1 + len(fleet.time) // FIT_ROWS) == 0)
    follows = (np.diff(rows, prepend=-2) == 1) & (fleet.position[rows] > 0)
    return fleet.readings[rows], np.flatnonzero(follows)
