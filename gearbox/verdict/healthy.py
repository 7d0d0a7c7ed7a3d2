"""What a recording must meet, in every part, before it is called healthy."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ...data.vibration.framing import Framing
from ...data.vibration.reading import speeds_of
from ...data.vibration.window_stats import STRETCH, WindowStats, stretches
from ...features.chart import Chart, Speeds
from ...features.closeup import Closeup, Reference
from ..training_set import PerRecording, TrainingSet
from .familiarity import LEAST_DISTANCE, USUAL, Flat, sample

MARGIN = 1.35  # on held-out healthy recordings' distance: narrow, as a missed fault costs most
FOLDS = 10  # so that each is fitted on nearly all healthy recordings
KURTOSIS_MARGIN = 4 / 3  # that of Gaussian noise may then go from 3 to 4, where analysts take note
SCATTER = 3.0  # standard errors of a few windows' mean band levels, which is no sign of a fault
NEW_LINE = 10  # times the power of any healthy line nearby
LINE_SHIFT = 1.25  # the factor in frequency that counts as nearby
DECIBELS = 10 / np.log(10)  # in a unit of log power

Positive = Annotated[float, Meta(gt=0)]


class Departure(NamedTuple):
    """The way in which a recording is furthest from healthy."""

    excess: float  # 1 is the limit
    channel: int
    words: str  # completes "the channel …"
    windows: slice  # from the first stretch beyond a limit to the last


@dataclass(frozen=True)
class HealthyRange:
    chart: Chart  # of the healthy recordings' band levels, with all channels in a row
    distance: Positive  # the limit on the chart's, for a recording of the usual length
    windows: Positive  # that length
    scatter: Annotated[float, Meta(ge=0)]  # what a single window may add
    rms: Float[np.ndarray, " channels"]  # limits
    kurtosis: Float[np.ndarray, " channels"]
    reference: Reference
    stretch: Annotated[int, Meta(ge=1)] = STRETCH

    @classmethod
    def fit(cls, data: TrainingSet, peers: PerRecording, gain: float) -> Self:
        """From the healthy class. Another sensor may raise the level by the factor `gain`."""
        rows = np.flatnonzero(np.array(data.classes)[data.label] == data.healthy)
        rows = rows[sample(0 * rows)]
        stats, speeds = [data.stats[k] for k in rows], speeds_of([data.recordings[k] for k in rows])
        reference = Reference.fit(
            lambda k: data.signals[rows[k]], [s.levels for s in stats], data.framing
        )
        means = np.array([each.band_levels.mean(axis=0).ravel() for each in stats])
        scatter = float(np.sqrt(np.median([s.band_levels.var(axis=0).mean() for s in stats])))
        fold, held_out = np.unique(peers[rows], return_inverse=True)[1] % FOLDS, []
        for held in (fold == k for k in np.unique(fold) if fold.any()):
            others = _chart(means[~held], speeds[~held])
            held_out += list(others.distance(means[held], speeds[held]))
        distance = max(MARGIN * float(np.quantile(held_out or scatter, USUAL)), LEAST_DISTANCE)
        rms, _, kurtosis = reference.high
        windows = float(np.median([1 + np.ptp(s.starts) / data.framing.window for s in stats]))
        limits = distance, windows, SCATTER * scatter, gain * rms, KURTOSIS_MARGIN * kurtosis
        return cls(_chart(means, speeds), *limits, reference)

    def departure(self, stats: WindowStats, speed: Speeds, framing: Framing) -> Departure:
        """The worst of the whole recording and each stretch of it."""
        parts = [slice(0, len(stats.starts)), *stretches(len(stats.starts), self.stretch)]
        bands = np.array([stats.band_levels[part].mean(axis=0).ravel() for part in parts])
        shorter = np.maximum([1 / (part.stop - part.start) - 1 / self.windows for part in parts], 0)
        shape = self.chart.distance(bands, speed) / np.sqrt(
            self.distance**2 + self.scatter**2 * shorter
        )
        rms, _, kurtosis = np.stack([stats.levels.over(part) for part in parts], axis=1)
        risen = np.maximum(rms / self.rms, kurtosis / self.kurtosis)
        excess = np.maximum(shape, risen.max(axis=1))

        k = excess.argmax()
        difference = self.chart.differences(bands[[k]], speed).reshape(len(self.rms), -1)
        by_level = risen[k].max() > max(shape[k], 1)
        channel = int((risen[k] if by_level else difference.var(axis=1)).argmax())
        (usual_rms, _, usual_kurtosis), words = self.reference.high[:, channel], ""
        if rms[k, channel] > self.rms[channel]:
            words += f"has {rms[k, channel] / usual_rms:.1f} times healthy's RMS, and "
        if kurtosis[k, channel] > self.kurtosis[channel]:
            words += f"has a kurtosis of {kurtosis[k, channel]:.1f} "
            words += f"(healthy: {usual_kurtosis:.1f}), and "
        # Against the bands that moved least, and not their mean, which a broad rise would lift.
        change = DECIBELS * (difference[channel] - np.median(difference[channel]))
        band = np.abs(change).argmax()
        where = framing.band_names(len(change))[band]
        words += f"differs most from healthy at {where}, by {change[band]:+.0f} dB"
        beyond = [part for part, size in zip(parts[1:], excess[1:], strict=True) if size > 1]
        windows = slice(beyond[0].start, beyond[-1].stop) if beyond else parts[0]
        return Departure(float(excess[k]), channel, words, windows)

    def new_line(self, closeup: Closeup, windows: slice) -> Departure:
        """How far the strongest line is both new and dominant, as that of an unbalance may be.

        Band levels are means of logarithms, in which one narrow line hardly shows.
        """
        power, healthy = (
            closeup.fine_spectrum**2,
            self.reference.nearest(closeup.fine_spectrum) ** 2,
        )
        power /= np.median(power / healthy, axis=1, keepdims=True)  # the sensor's gain drops out
        channel, peak = np.unravel_index(
            (power / healthy.sum(axis=1, keepdims=True)).argmax(), power.shape
        )
        line = power[channel, max(peak - 1, 0) : peak + 2].sum()  # the taper spreads it over three
        # A healthy line may have moved here with the speed.
        nearby = healthy[channel, int(peak / LINE_SHIFT) : int(peak * LINE_SHIFT) + 2].max()
        excess = min(line / healthy[channel].sum(), line / nearby / NEW_LINE)
        frequency = (peak + 1) / closeup.framing.time(closeup.framing.window)
        unit = "Hz" if closeup.framing.rate else "cycles a sample"
        words = (
            f"has a new line at {frequency:.4g} {unit}, stronger than all of healthy's vibration"
        )
        return Departure(float(excess**0.5), int(channel), words, windows)


def _chart(means: Flat, speeds: Speeds) -> Chart:
    """A difference counts less in the directions in which healthy recordings differ too.

    In all other directions, T is the root mean square difference of the bands.
    """
    scatter = np.tile(means, (2, 1))  # PCA needs two rows
    variance = scatter.var(axis=0, ddof=1, dtype=float).mean() + 1e-30
    chart = Chart.fit(means, speeds, scatter, np.sqrt([variance]), 1)
    return replace(chart, whitening=chart.whitening * np.sqrt(variance / means.shape[1]))
