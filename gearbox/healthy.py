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
from .familiarity import LEAST_DISTANCE, PerRecording, sample, usual_distance

# On the distance that n healthy recordings keep: 1 + 2 / n, since a few show less of their spread,
# but within these bounds. They are narrow, since a missed fault costs the most.
MARGINS = (1.25, 1.5)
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
class HealthyRange:
    outlines: Float[np.ndarray, "recordings channels bands"]
    distance: Positive  # the limit on that from the nearest outline, for a long recording
    scatter: Annotated[float, Meta(ge=0)]  # and what a single window may add
    rms: Float[np.ndarray, " channels"]  # limits
    kurtosis: Float[np.ndarray, " channels"]
    reference: Reference
    stretch: Annotated[int, Meta(ge=1)] = STRETCH

    @classmethod
    def fit(
        cls, surveys: Sequence[Survey], peers: PerRecording, reference: Reference, gain: float
    ) -> Self:
        """From healthy recordings. Another sensor may raise the level by the factor `gain`."""
        kept = sample(0 * peers)
        means = np.array([surveys[k].outlines.mean(axis=0) for k in kept])
        scatter = float(np.sqrt(np.median([surveys[k].outlines.var(axis=0).mean() for k in kept])))
        usual = usual_distance(means.reshape(len(kept), -1), peers[kept], 0 * kept) or scatter
        margin = float(np.clip(1 + 2 / len(np.unique(peers)), *MARGINS))
        distance, (rms, _, kurtosis) = max(margin * usual, LEAST_DISTANCE), reference.high
        return cls(
            means, distance, SCATTER * scatter, gain * rms, KURTOSIS_MARGIN * kurtosis, reference
        )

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
        differences: Outlines = surveyed.outlines[part].mean(axis=0, keepdims=True) - self.outlines
        difference = differences[(differences**2).mean(axis=(1, 2)).argmin()]
        limit = np.hypot(self.distance, self.scatter / np.sqrt(part.stop - part.start))
        shape = np.sqrt((difference**2).mean()) / limit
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
