"""Whether a recording is like those of training, and whether it is like the healthy ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...data.vibration.closeup import Reference
from ...data.vibration.spectra import BandLevels
from ...data.vibration.window_stats import STRETCH, WindowStats, stretches
from ..training_set import PerRecording
from .discriminant import whiten

REFERENCES = 1000  # recordings at most, which bounds the model's size
WINDOWS = 64  # of a recording, whose median distance is taken
USUAL = 0.95  # the quantile of held-out distances that limits start from
MARGIN = 1.5  # on that, before a recording is unfamiliar
LEAST_DISTANCE = 0.1  # for a limit, in log power: about the noise of an outline

Flat = Float[np.ndarray, "outlines all_bands"]  # with all channels in a row

HEALTHY_MARGIN = (
    1.35  # on held-out healthy recordings' distance: narrow, as a missed fault costs most
)
DIRECTIONS = 8  # in which healthy outlines differ by speed, load and the like
FOLDS = 10  # so that each is fitted on nearly all healthy recordings
KURTOSIS_MARGIN = 4 / 3  # that of Gaussian noise may then go from 3 to 4, where analysts take note
SCATTER = 3.0  # standard errors of a few windows' mean outline, which is no sign of a fault
DECIBELS = 10 / np.log(10)  # in a unit of log power

Positive = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Familiarity:
    """An outline is familiar if it is about as near to training's as they are to each other."""

    references: Flat  # the mean of each training recording
    limit: float
    noise_margin: float = 0.8  # white noise must be this much nearer than training, to be named

    @classmethod
    def fit(cls, outlines: Sequence[BandLevels], peers: PerRecording, label: PerRecording) -> Self:
        """A recording is held against those that are not its `peers`."""
        kept = sample(label)
        references, distances = np.array([outlines[k].mean(axis=0).ravel() for k in kept]), []
        for k in kept:
            others = peers[kept] != peers[k]
            if (label[kept][others] == label[k]).any():
                distances.append(_median_distance(outlines[k], references[others]))
            else:  # nothing shows how far another recording of its class would lie
                distances.append(MARGIN * _median_distance(outlines[k], references))
        return cls(references, max(MARGIN * float(np.quantile(distances, USUAL)), LEAST_DISTANCE))

    def problem(self, outlines: BandLevels) -> str:
        """Empty for a familiar recording."""
        distance = _median_distance(outlines, self.references)
        if _median_distance(outlines, 0 * self.references[:1]) < self.noise_margin * distance:
            return "unfamiliar: more like white noise than like any training recording"
        if distance > self.limit:
            return (
                f"unfamiliar: its spectrum lies {distance / self.limit:.1f} times the limit "
                "from training's"
            )
        return ""


def sample(label: PerRecording) -> Int[np.ndarray, " kept"]:
    """The recordings that serve as references: all, or of each class as many as there is room."""
    room = max(REFERENCES // len(np.unique(label)), 1)
    classes = [np.flatnonzero(label == k) for k in np.unique(label)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // room)] for rows in classes]))


def distances(a: Float[np.ndarray, "a bands"], b: Float[np.ndarray, "b bands"]) -> np.ndarray:
    """The root mean square difference of each pair."""
    from scipy.spatial.distance import cdist

    return cdist(a, b) / np.sqrt(a.shape[1])


def usual_distance(means: Flat, peers: np.ndarray, label: np.ndarray) -> float | None:
    """From a recording to the nearest of its class that is no peer; None if there is none."""
    allowed = np.equal.outer(label, label) & np.not_equal.outer(peers, peers)
    nearest = np.where(allowed, distances(means, means), np.inf).min(axis=1)
    return float(np.quantile(nearest[allowed.any(axis=1)], USUAL)) if allowed.any() else None


def _median_distance(outlines: BandLevels, references: Flat) -> float:
    some = outlines[:: 1 + len(outlines) // WINDOWS]
    return float(np.median(distances(some.reshape(len(some), -1), references).min(axis=1)))


class Departure(NamedTuple):
    """The way in which a recording is furthest from healthy."""

    excess: float  # 1 is the limit
    channel: int
    band: int  # of the outline, that differs most
    decibels: float  # by which it does
    level: str  # in words, if the level or the impulsiveness is beyond its limit
    windows: slice  # from the first stretch beyond a limit to the last


@dataclass(frozen=True)
class Neighbours:
    """Healthy outlines. A difference counts less in the directions in which they differ too."""

    outlines: Float[np.ndarray, "recordings channels bands"]
    directions: Float[np.ndarray, "directions features"]
    damping: Float[np.ndarray, " directions"]

    @classmethod
    def fit(cls, outlines: BandLevels) -> Self:
        flat = outlines.reshape(len(outlines), -1).astype(float)
        _, singular, directions = np.linalg.svd(flat - flat.mean(axis=0)[None], full_matrices=False)
        # Each direction's variance, over that of an average band.
        relative = singular**2 * flat.shape[1] / max((singular**2).sum(), 1e-30)
        return cls(outlines, directions[:DIRECTIONS], 1 - (1 + relative[:DIRECTIONS]) ** -0.5)

    def nearest(self, outline: Float[np.ndarray, "channels bands"]) -> tuple[float, np.ndarray]:
        """The root mean square distance from the nearest, and the plain difference from it."""
        differences = outline[None] - self.outlines
        damped = whiten(differences.reshape(len(differences), -1), self.directions, self.damping)
        squares = (damped**2).mean(axis=1)
        return float(squares.min() ** 0.5), differences[squares.argmin()]


@dataclass(frozen=True)
class HealthyRange:
    neighbours: Neighbours
    distance: Positive  # the limit on that from the nearest, for a recording of the usual length
    windows: Positive  # that length
    scatter: Annotated[float, Meta(ge=0)]  # what a single window may add
    rms: Float[np.ndarray, " channels"]  # limits
    kurtosis: Float[np.ndarray, " channels"]
    reference: Reference
    stretch: Annotated[int, Meta(ge=1)] = STRETCH

    @classmethod
    def fit(
        cls,
        stats: Sequence[WindowStats],
        peers: PerRecording,
        reference: Reference,
        gain: float,
        window: int,
    ) -> Self:
        """From healthy recordings. Another sensor may raise the level by the factor `gain`."""
        kept = sample(0 * peers)
        means = np.array([stats[k].band_levels.mean(axis=0) for k in kept])
        scatter = float(np.sqrt(np.median([stats[k].band_levels.var(axis=0).mean() for k in kept])))
        fold, held_out = np.unique(peers[kept], return_inverse=True)[1] % FOLDS, []
        for k in np.unique(fold) if fold.any() else ():
            others = Neighbours.fit(means[fold != k])
            held_out += [others.nearest(outline)[0] for outline in means[fold == k]]
        distance = max(
            HEALTHY_MARGIN * float(np.quantile(held_out or scatter, USUAL)), LEAST_DISTANCE
        )
        rms, _, kurtosis = reference.high
        windows = float(np.median([1 + np.ptp(stats[k].starts) / window for k in kept]))
        limits = distance, windows, SCATTER * scatter, gain * rms, KURTOSIS_MARGIN * kurtosis
        return cls(Neighbours.fit(means), *limits, reference)

    def departure(self, stats: WindowStats) -> Departure:
        """The worst of the whole recording and each stretch of it."""
        count = len(stats.starts)
        parts = [slice(0, count), *stretches(count, self.stretch)]
        found = [self._departure(stats, part) for part in parts]
        worst = max(found, key=lambda departure: departure.excess)
        beyond = [departure.windows for departure in found[1:] if departure.excess > 1]
        return worst._replace(
            windows=slice(beyond[0].start, beyond[-1].stop) if beyond else parts[0]
        )

    def _departure(self, stats: WindowStats, part: slice) -> Departure:
        distance, difference = self.neighbours.nearest(stats.band_levels[part].mean(axis=0))
        shorter = max(1 / (part.stop - part.start) - 1 / self.windows, 0)
        shape = distance / np.sqrt(self.distance**2 + self.scatter**2 * shorter)
        levels = stats.levels.over(part)
        louder, sharper = levels.rms / self.rms, levels.kurtosis / self.kurtosis
        risen = np.maximum(louder, sharper)
        channel = int((risen if risen.max() > max(shape, 1) else difference.var(axis=1)).argmax())
        # Against the bands that moved least, and not their mean, which a broad rise would lift.
        change = difference[channel] - np.median(difference[channel])
        band, (rms, _, kurtosis) = int(np.abs(change).argmax()), self.reference.high[:, channel]
        words = (
            [f"{levels.rms[channel] / rms:.1f} times healthy's RMS"] if louder[channel] > 1 else []
        )
        if sharper[channel] > 1:
            words.append(f"a kurtosis of {levels.kurtosis[channel]:.1f} (healthy: {kurtosis:.1f})")
        excess = float(max(shape, risen.max()))
        return Departure(excess, channel, band, DECIBELS * change[band], " and ".join(words), part)
