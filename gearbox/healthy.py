"""What a recording must meet, in every part, before it is called healthy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ..data.vibration.reference import Reference
from ..data.vibration.spectra import Outlines
from ..data.vibration.survey import STRETCH, Survey, stretches
from .discriminant import whiten
from .familiarity import LEAST_DISTANCE, USUAL, PerRecording, sample

MARGIN = 1.35  # on held-out healthy recordings' distance: narrow, as a missed fault costs most
DIRECTIONS = 8  # in which healthy outlines differ by speed, load and the like
FOLDS = 10  # so that each is fitted on nearly all healthy recordings
KURTOSIS_MARGIN = 4 / 3  # that of Gaussian noise may then go from 3 to 4, where analysts take note
SCATTER = 3.0  # standard errors of a few windows' mean outline, which is no sign of a fault
DECIBELS = 10 / np.log(10)  # in a unit of log power

Positive = Annotated[float, Meta(gt=0)]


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
    def fit(cls, outlines: Outlines) -> Self:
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
        surveys: Sequence[Survey],
        peers: PerRecording,
        reference: Reference,
        gain: float,
        window: int,
    ) -> Self:
        """From healthy recordings. Another sensor may raise the level by the factor `gain`."""
        kept = sample(0 * peers)
        means = np.array([surveys[k].outlines.mean(axis=0) for k in kept])
        scatter = float(np.sqrt(np.median([surveys[k].outlines.var(axis=0).mean() for k in kept])))
        fold, held_out = np.unique(peers[kept], return_inverse=True)[1] % FOLDS, []
        for k in np.unique(fold) if fold.any() else ():
            others = Neighbours.fit(means[fold != k])
            held_out += [others.nearest(outline)[0] for outline in means[fold == k]]
        distance = max(MARGIN * float(np.quantile(held_out or scatter, USUAL)), LEAST_DISTANCE)
        rms, _, kurtosis = reference.high
        windows = float(np.median([1 + np.ptp(surveys[k].starts) / window for k in kept]))
        limits = distance, windows, SCATTER * scatter, gain * rms, KURTOSIS_MARGIN * kurtosis
        return cls(Neighbours.fit(means), *limits, reference)

    def departure(self, surveyed: Survey) -> Departure:
        """The worst of the whole recording and each stretch of it."""
        count = len(surveyed.starts)
        parts = [slice(0, count), *stretches(count, self.stretch)]
        found = [self._departure(surveyed, part) for part in parts]
        worst = max(found, key=lambda departure: departure.excess)
        beyond = [departure.windows for departure in found[1:] if departure.excess > 1]
        return worst._replace(
            windows=slice(beyond[0].start, beyond[-1].stop) if beyond else parts[0]
        )

    def _departure(self, surveyed: Survey, part: slice) -> Departure:
        distance, difference = self.neighbours.nearest(surveyed.outlines[part].mean(axis=0))
        shorter = max(1 / (part.stop - part.start) - 1 / self.windows, 0)
        shape = distance / np.sqrt(self.distance**2 + self.scatter**2 * shorter)
        levels = surveyed.levels.over(part)
        louder, sharper = levels.rms / self.rms, levels.kurtosis / self.kurtosis
        risen = np.maximum(louder, sharper)
        channel = int((risen if risen.max() > max(shape, 1) else difference.var(axis=1)).argmax())
        # Against the bands that moved least, and not their mean, which a broad rise would lift.
        change = difference[channel] - np.median(difference[channel])
        band, (rms, _, kurtosis) = int(np.abs(change).argmax()), self.reference.high[:, channel]
        words = [f"{levels.rms[channel] / rms:.1f} times healthy's RMS"] * int(louder[channel] > 1)
        if sharper[channel] > 1:
            words.append(f"a kurtosis of {levels.kurtosis[channel]:.1f} (healthy: {kurtosis:.1f})")
        excess = float(max(shape, risen.max()))
        return Departure(excess, channel, band, DECIBELS * change[band], " and ".join(words), part)
