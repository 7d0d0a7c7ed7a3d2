"""Operating regimes, found from the settings, and sensors scaled robustly within them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from .graph import DOUBLE, Either, Value, fill_missing, where
from .scaling import Scaler, Table, replace_outliers

MAX_REGIMES = 12  # twice as many as C-MAPSS has; each count tried costs a k-means
MIN_ROWS = 30  # in a regime, for a spread that is right to about an eighth
FIT_ROWS = 300_000  # more change no mean or spread, and cost time
SAMPLE_ROWS = 800  # for clustering, since the silhouette takes their square
RIDGE = 1e-3  # in the settings' variance: jitter within a regime is smaller, and explains nothing
RADIUS_MARGIN, MIN_RADIUS = 1.5, 0.1  # new rows may lie somewhat further out than training's did
SEPARATION = 0.8  # the silhouette from which clusters are regimes and not one cloud

Centres = Float[np.ndarray, "regimes columns"]


class Scaled(NamedTuple):
    """Arrays, or a graph's values."""

    z: Any  # (rows, sensors); NaN where missing or absurd
    strange: Any  # (rows, sensors); far outside training's range
    new_regime: Any  # (rows, 1)


@dataclass(frozen=True)
class Regimes:
    """z = (sensor − what the settings explain) / spread, with each regime's own coefficients."""

    settings: Int[np.ndarray, " settings"]  # positions among the columns
    sensors: Int[np.ndarray, " sensors"]  # those that vary within some regime
    setting_scaler: Scaler
    centres: Float[np.ndarray, "regimes settings"]
    radius: Float[np.ndarray, " regimes"]  # distance from the centre that training knows
    offset: Float[np.ndarray, "regimes sensors"]
    slope: Float[np.ndarray, "regimes settings sensors"]
    gain: Float[np.ndarray, "regimes sensors"]
    low: Float[np.ndarray, " sensors"]  # of z in training
    high: Float[np.ndarray, " sensors"]
    moved: float = 0.02  # share by which a setting that was constant must move to be a new regime
    strange: float = 0.5  # ranges outside training's range, from which a reading gets a note
    absurd: float = 5.0  # and from which it counts as missing

    @classmethod
    def fit(cls, readings: Table, settings: Int[np.ndarray, " settings"]) -> Self:
        """`settings` are the positions of the settings among the columns."""
        readings = readings[:: 1 + len(readings) // FIT_ROWS]
        sensors = np.setdiff1d(np.arange(readings.shape[1]), settings)
        plain = replace_outliers(readings[:, settings])
        scaler = Scaler.standard(plain)
        # A row whose settings are missing or spiked could belong to any regime.
        sound = (plain == readings[:, settings]).all(axis=1)
        sound = sound if sound.sum() >= MIN_ROWS else np.ones(len(sound), bool)
        s, x = scaler.transform(plain[sound]), readings[sound][:, sensors]
        centres = _find_centres(s)
        regime, distance = _nearest(s, centres)
        offset, slope, gain, radius, z = [], [], [], [], []
        for k, centre in enumerate(centres):
            sample, d = replace_outliers(x[regime == k]), s[regime == k] - centre
            mean = sample.mean(axis=0)
            slope.append(
                np.linalg.solve(
                    d.T @ d + RIDGE * len(d) * np.eye(len(centre)), d.T @ (sample - mean)
                )
            )
            residual = sample - d @ slope[-1]
            within = Scaler.standard(residual)
            offset.append(within.offset)
            gain.append(within.gain * (np.ptp(sample, axis=0) > 0))
            z.append((residual - offset[-1]) * gain[-1])
            radius.append(RADIUS_MARGIN * distance[regime == k].max() + MIN_RADIUS)
        used = np.any(gain, axis=0)
        joined = np.concatenate(z)[:, used]
        return cls(
            settings=settings,
            sensors=sensors[used],
            setting_scaler=scaler,
            centres=centres,
            radius=np.array(radius),
            offset=np.array(offset)[:, used],
            slope=np.array(slope)[..., used],
            gain=np.array(gain)[:, used],
            low=joined.min(axis=0),
            high=joined.max(axis=0),
        )

    def assign(
        self, readings: Table
    ) -> tuple[
        Int[np.ndarray, " rows"], Float[np.ndarray, "rows settings"], Bool[np.ndarray, " rows"]
    ]:
        """Each row's regime, its offset from the centre, and whether that is too far."""
        raw, scaler = readings[:, self.settings], self.setting_scaler
        regime, distance = _nearest(s := scaler.transform(raw), self.centres)
        far = distance > self.radius.take(regime)
        # A setting that never moved in training has no scale, but a change in it is still new.
        if not scaler.gain.all():
            moved = np.abs(raw - scaler.offset) > self.moved * np.abs(scaler.offset)
            far |= (moved & (scaler.gain == 0)).any(axis=1)
        return regime, np.where(np.isnan(s), 0, s - self.centres.take(regime, axis=0)), far

    def only(self, kept: Bool[np.ndarray, " sensors"]) -> Self:
        names = "sensors", "offset", "slope", "gain", "low", "high"
        return replace(
            self, **{name: getattr(self, name).compress(kept, axis=-1) for name in names}
        )

    def explained(self, readings: Table) -> Float[np.ndarray, "rows sensors"]:
        """What each sensor would read, by the row's settings alone."""
        return self._explained(*self.assign(readings)[:2])

    def _explained(self, regime: Int[np.ndarray, " rows"], d: np.ndarray) -> np.ndarray:
        """One product for all regimes: each row's d stands in its own regime's place."""
        placed = np.zeros((len(d), *self.slope.shape[:2]))
        placed[np.arange(len(d)), regime] = d
        slopes = self.slope.reshape(len(self.centres) * d.shape[1], len(self.sensors))
        return self.offset.take(regime, axis=0) + placed.reshape(len(d), len(slopes)) @ slopes

    def standardise(
        self, readings: Table
    ) -> tuple[Float[np.ndarray, "rows sensors"], Bool[np.ndarray, " rows"]]:
        """Each row's sensors in the spreads of its regime, and whether that is a new one."""
        if not self.settings.size:
            z = (readings[:, self.sensors] - self.offset[0]) * self.gain[0]
            return z, np.zeros(len(z), bool)
        regime, d, new_regime = self.assign(readings)
        z = readings[:, self.sensors] - self._explained(regime, d)
        z *= self.gain.take(regime, axis=0)
        z[new_regime] = np.nan  # no scale is known for it
        if len(self.centres) > 1:
            z[np.isnan(readings[:, self.settings]).all(axis=1)] = np.nan
        return z, new_regime

    def transform(self, readings: Table | Value) -> Scaled:
        """`standardise`, clipped to training's range."""
        if isinstance(readings, Value):
            return self.onnx(readings)
        z, new_regime = self.standardise(readings)
        return self._clipped(z, new_regime[:, None])

    def _clipped(self, z: Either, new_regime: Either) -> Scaled:
        outside = np.maximum(self.low - z, z - self.high) / (self.high - self.low)
        z = where(outside > self.absurd, np.nan, z.clip(self.low, self.high))
        return Scaled(z, outside > self.strange, new_regime)

    def onnx(self, readings: Value) -> Scaled:
        """`transform` on (time, batch, columns)."""
        x = readings[..., self.sensors]
        z, unknown = (x - self.offset[0]) * self.gain[0], readings[..., :1] > np.inf
        if self.settings.size:
            scaler = self.setting_scaler
            raw, given = fill_missing(readings[..., self.settings])
            s = scaler.transform(raw)
            apart = (s.op("Unsqueeze", [2]) - self.centres) * given.op("Unsqueeze", [2])
            squares = (apart * apart).op("ReduceSum", [3], keepdims=0)
            regime = squares.op("ArgMin", axis=2, keepdims=0)
            centre, radius, offset, slope, gain = (
                x.graph.op("Gather", table, regime)
                for table in (
                    self.centres,
                    self.radius[:, None],
                    self.offset,
                    self.slope,
                    self.gain,
                )
            )
            explained = (((s - centre) * given).op("Unsqueeze", [2]) @ slope).take(2, 0)
            z = (x - offset - explained) * gain
            moved = (raw - scaler.offset).op("Abs") > self.moved * np.abs(scaler.offset)
            fixed_moved = moved.to(DOUBLE) * given * (scaler.gain == 0).astype(float)
            unknown = (squares.op("ReduceMin", [2]) > radius * radius) | (fixed_moved.sum() > 0.0)
            if len(self.centres) > 1:
                unknown = unknown | (given.sum() < 0.5)
            z = unknown.where(np.nan, z)
        return self._clipped(z, unknown)


def _nearest(
    s: Table, centres: Centres
) -> tuple[Int[np.ndarray, " rows"], Float[np.ndarray, " rows"]]:
    apart = np.ascontiguousarray(s.T) - centres[..., None]
    distances = np.fmax(apart**2, 0).sum(axis=1)  # a missing setting adds nothing
    return distances.argmin(axis=0), np.sqrt(distances.min(axis=0))


def _find_centres(s: Table) -> Centres:
    """The best separated clustering of the settings, or one regime if none is clear."""
    best, best_score = np.zeros((1, s.shape[1])), SEPARATION
    if not s.any():
        return best
    from scipy.cluster.vq import kmeans, vq
    from scipy.spatial.distance import cdist

    sample = s[np.random.default_rng(0).permutation(len(s))[:SAMPLE_ROWS]]
    distances, seeds = cdist(sample, sample), [0]
    for _ in range(1, min(MAX_REGIMES, len(np.unique(sample, axis=0)), len(s) // MIN_ROWS)):
        # Regimes lie far apart, so the row furthest from all seeds so far is in another one.
        seeds.append(distances[seeds].min(axis=0).argmax())
        centres = kmeans(sample, sample[seeds])[0]
        score = _silhouette(distances, vq(sample, centres)[0])
        if score <= best_score:
            continue
        if np.bincount(_nearest(s, centres)[0], minlength=len(centres)).min() >= MIN_ROWS:
            best, best_score = centres, score
    return best


def _silhouette(
    distances: Float[np.ndarray, "rows rows"], cluster: Int[np.ndarray, " rows"]
) -> float:
    """scikit-learn has this, but takes longer to import than `inspect` to run."""
    member = cluster[:, None] == np.unique(cluster)
    others = member.sum(axis=0) - member
    mean = distances @ member / np.maximum(others, 1)
    inside, outside = mean[member], np.where(member, np.inf, mean).min(axis=1)
    return float(np.mean((others[member] > 0) * (outside - inside) / np.maximum(inside, outside)))
