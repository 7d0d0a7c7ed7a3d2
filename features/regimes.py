"""Operating regimes, found from the settings, and sensors scaled robustly within them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from .scaling import Scaler, Table, tame

MAX_REGIMES = 12
MIN_ROWS = 30  # in a regime
SAMPLE_ROWS = 1500
SEPARATION = 0.8  # the silhouette from which clusters are regimes and not one cloud
MOVED = 0.02  # of a setting that was constant in training, from which it is a new regime
STRANGE = 0.5  # ranges outside the training range, from which a reading gets a note
ABSURD = 5.0  # and from which it counts as missing


class Scaled(NamedTuple):
    z: Float[np.ndarray, "rows sensors"]  # NaN where missing or absurd
    strange: Bool[np.ndarray, "rows sensors"]
    new_regime: Bool[np.ndarray, " rows"]


@dataclass(frozen=True)
class Regimes:
    """z = (sensor − what the settings explain) / spread, with each regime's own coefficients."""

    settings: Int[np.ndarray, " settings"]  # positions among the columns
    sensors: Int[np.ndarray, " sensors"]  # those that vary within some regime
    setting_scaler: Scaler
    centres: Float[np.ndarray, "regimes settings"]
    reach: Float[np.ndarray, " regimes"]  # distance from the centre that training knows
    offset: Float[np.ndarray, "regimes sensors"]
    slope: Float[np.ndarray, "regimes settings sensors"]
    gain: Float[np.ndarray, "regimes sensors"]
    low: Float[np.ndarray, " sensors"]  # of z in training
    high: Float[np.ndarray, " sensors"]

    @classmethod
    def fit(cls, readings: Table, settings: Int[np.ndarray, " settings"]) -> Self:
        readings = readings[:: 1 + len(readings) // 300_000]
        sensors = np.setdiff1d(np.arange(readings.shape[1]), settings)
        tamed = tame(readings[:, settings])
        scaler = Scaler.standard(tamed)
        # A row whose settings are missing or spiked could belong to any regime.
        sound = (tamed == readings[:, settings]).all(axis=1)
        sound = sound if sound.sum() >= MIN_ROWS else np.ones(len(sound), bool)
        s, x = scaler.transform(tamed[sound]), readings[sound][:, sensors]
        centres = _find_centres(s)
        regime, distance = _nearest(s, centres)
        offset, slope, gain, reach, z = [], [], [], [], []
        for k, centre in enumerate(centres):
            own, d = tame(x[regime == k]), s[regime == k] - centre
            mean = own.mean(axis=0)
            # The ridge keeps jitter within a regime, which is small in these units, from counting.
            slope.append(
                np.linalg.solve(d.T @ d + 1e-3 * len(d) * np.eye(len(centre)), d.T @ (own - mean))
            )
            residual = own - d @ slope[-1]
            within = Scaler.standard(residual)
            offset.append(within.offset)
            gain.append(within.gain * (np.ptp(own, axis=0) > 0))
            z.append((residual - offset[-1]) * gain[-1])
            reach.append(1.5 * distance[regime == k].max() + 0.1)
        used = np.any(gain, axis=0)
        joined = np.concatenate(z)[:, used]
        return cls(
            settings=settings,
            sensors=sensors[used],
            setting_scaler=scaler,
            centres=centres,
            reach=np.array(reach),
            offset=np.array(offset)[:, used],
            slope=np.array(slope)[..., used],
            gain=np.array(gain)[:, used],
            low=joined.min(axis=0),
            high=joined.max(axis=0),
        )

    def assign(
        self, readings: Table
    ) -> tuple[Int[np.ndarray, " rows"], Table, Bool[np.ndarray, " rows"]]:
        """Each row's regime, its offset from the centre, and whether that is too far."""
        s = self.setting_scaler.transform(readings[:, self.settings])
        regime, distance = _nearest(s, self.centres)
        # A setting that never moved in training has no scale, but a change in it is still new.
        fixed, usual = self.setting_scaler.gain == 0, self.setting_scaler.offset
        moved = np.abs(readings[:, self.settings] - usual) > MOVED * np.abs(usual)
        far = (distance > self.reach[regime]) | (moved & fixed).any(axis=1)
        return regime, np.nan_to_num(s - self.centres[regime]), far

    def scale(self, readings: Table) -> Scaled:
        regime, d, new_regime = self.assign(readings)
        z = readings[:, self.sensors]
        for k in np.unique(regime):
            own = regime == k
            z[own] = (z[own] - self.offset[k] - d[own] @ self.slope[k]) * self.gain[k]
        z[new_regime] = np.nan  # no scale is known for it
        if len(self.centres) > 1:
            z[np.isnan(readings[:, self.settings]).all(axis=1)] = np.nan
        outside = np.maximum(self.low - z, z - self.high) / (self.high - self.low)
        z[outside > ABSURD] = np.nan
        return Scaled(z.clip(self.low, self.high), outside > STRANGE, new_regime)


def _nearest(s: Table, centres: Table) -> tuple[np.ndarray, np.ndarray]:
    distances = np.stack([np.nansum((s - centre) ** 2, axis=1) for centre in centres])
    return distances.argmin(axis=0), np.sqrt(distances.min(axis=0))


def _find_centres(s: Table) -> Table:
    """The best separated clustering of the settings, or one regime if none is clear."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    best, best_score = np.zeros((1, s.shape[1])), SEPARATION
    if not s.any():
        return best
    sample = s[np.random.default_rng(0).permutation(len(s))[:SAMPLE_ROWS]]
    distances = pairwise_distances(sample)
    most = min(MAX_REGIMES, len(np.unique(sample, axis=0)), len(s) // MIN_ROWS)
    for count in range(2, most + 1):
        clusters = KMeans(count, n_init=2, random_state=0).fit(sample)
        sizes = np.bincount(_nearest(s, clusters.cluster_centers_)[0], minlength=count)
        score = silhouette_score(distances, clusters.labels_, metric="precomputed")
        if score > best_score and sizes.min() >= MIN_ROWS:
            best, best_score = clusters.cluster_centers_.round(9), score  # threads sum in any order
    return best
