"""The envelope's order spectrum in several bands, and what the network reads of it.

An order is a multiple of the shaft's speed. For a named order, the likeliest rates nearby are
tried as hypotheses. Each becomes a short sequence with a step for each harmonic, which holds the
height of that harmonic and of the lines around it that confirm it or explain it away.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import scipy  # it loads scipy.fft and scipy.ndimage on first use
from jaxtyping import Float, Int

from ...data.vibration.spectra import USABLE

STEP = 0.005  # orders from one point of a spectrum to the next
RESOLUTION = 0.02  # orders. Finer would split the lines of a bearing, which slips
HARMONICS = 6
INPUTS = 26  # of each step
HYPOTHESES = 3  # rates that are tried for each order, beside one in the band that keeps its lines
SEARCH = 0.09  # share by which the true rate may differ: stated speeds are off, and bearings slip
LINE = 3  # times the level around it, to which a line of the vibration is cut
MAX_ORDER = 1000  # up to which spectra are kept
# The demodulation bands, as shares of the usable band: the whole, its halves and its quarters.
# The lowest two eighths serve a recorder that is much faster than the machine needs.
BANDS = [(k / parts, (k + 1) / parts) for parts in (1, 2, 4, 8) for k in range(parts)][:9]
BANDS.append(BANDS[0])  # the whole once more, with its lines kept

Channels = Float[np.ndarray, "channels samples"]
Heights = Float[np.ndarray, "spectra points"]  # ln(power / floor), a STEP apart from order 0


class Hypotheses(NamedTuple):
    inputs: Float[np.ndarray, "hypotheses harmonics inputs"]
    rates: Float[np.ndarray, " hypotheses"]  # in orders of the stated speed
    spectra: Int[np.ndarray, " hypotheses"]  # in which each shows best


def whitened_spectra(x: Channels) -> tuple[np.ndarray, np.ndarray]:
    """Each usable bin over the level around it, so that weak resonances count as much as loud ones.

    In the first, lines are cut short, since two lines of a gear would beat in the envelope. A
    bearing slips, so its impacts survive that. The second keeps the lines, for impacts that repeat
    exactly, as those of a chipped tooth do.
    """
    bins = scipy.fft.rfft(x)[:, : int(USABLE * x.shape[1] / 2)]
    size = np.abs(bins).astype(float) + 1e-20
    smooth = partial(scipy.ndimage.uniform_filter1d, size=size.shape[1] // 64 + 1)
    levels = np.maximum(size, LINE * np.exp(smooth(np.log(size)))), np.sqrt(np.abs(smooth(size**2)))
    return bins / np.float32(levels[0]), bins / np.float32(levels[1] + 1e-20)


def heights(x: np.ndarray, turns: float, top: float) -> Heights:
    """The order spectrum up to the order `top` of rows that last so many `turns`."""
    length = x.shape[1]
    taper = np.sin(np.linspace(0, np.pi, length, dtype=np.float32))
    padded = scipy.fft.next_fast_len(2 * length, real=True)
    per_order = turns * padded / length
    spectrum = scipy.fft.rfft((x - x.mean(axis=1, keepdims=True)) * taper, padded)
    power = np.abs(spectrum[:, : int(top * per_order) + 2]) ** 2 + np.float32(1e-20)
    power = scipy.ndimage.gaussian_filter1d(power, RESOLUTION * per_order / 2)
    wanted, rows = np.arange(0, top, STEP) * per_order, []
    for row in power:
        floor = scipy.ndimage.median_filter(row, 2 * int(per_order) + 3)
        rows.append(np.interp(wanted, np.arange(len(row)), np.log(row / floor), right=0))
    return np.array(rows)


@dataclass(frozen=True)
class Envelopes:
    heights: Heights  # a row for each channel of the first band, then of the second, and so on
    impulsiveness: Float[np.ndarray, " spectra"]  # ln(kurtosis) over that of Gaussian noise
    impacts: float  # the highest such value without the ends, where whitening leaves a click
    lines: Float[
        np.ndarray, "1 points"
    ]  # of the vibration itself, where the shaft's harmonics show best
    turns: float
    shaft: float  # its stated speed in Hz

    @classmethod
    def of(cls, x: Channels, turns: float, shaft: float, highest: float) -> Self:
        """From so many `turns` of vibration, for orders up to `highest`."""
        top = min(max(highest, 2) * (HARMONICS + 1) + 3, MAX_ORDER)
        (cut, uncut), spectra, kurtosis, impacts = whitened_spectra(x), [], [], 1.0
        for k, (low, high) in enumerate(np.multiply(BANDS, cut.shape[1]).astype(int), 1):
            bins = cut if k < len(BANDS) else uncut
            # Without its negative frequencies, the inverse transform is the analytic signal.
            length = scipy.fft.next_fast_len(max(high - low, int(2 * top * turns)))
            power = np.abs(scipy.fft.ifft(bins[:, low:high], length)) ** 2 + np.float32(1e-20)
            power /= power.mean(axis=1, keepdims=True)
            spectra.append(heights(np.sqrt(power), turns, top))
            kurtosis.append((power**2).mean(axis=1) / 2)
            inner = power[:, length // 20 : -length // 20]
            impacts = max(impacts, *(inner**2).mean(axis=1) / inner.mean(axis=1) ** 2 / 2)
        lines = heights(x, turns, top).max(axis=0, keepdims=True)
        return cls(
            np.vstack(spectra), np.log(np.ravel(kurtosis)), np.log(impacts), lines, turns, shaft
        )

    @property
    def sharpness(self) -> Float[np.ndarray, " 2"]:
        """How high the highest lines reach, in the envelopes and in the vibration."""
        return np.array([np.quantile(each, 0.999) for each in (self.heights, self.lines)])

    @cached_property
    def speed(self) -> tuple[float, float]:
        """The true speed over the stated one, and the mean height of the harmonics that show it."""
        speeds = 1 + np.arange(-SEARCH, SEARCH, STEP / 8)
        both = self.lines + self.heights.mean(axis=0)
        k = np.arange(1, 2 * HARMONICS + 1)
        combs = np.average(_at(both, np.outer(speeds, k))[0], axis=1, weights=k**-0.5)
        return speeds[combs.argmax()], combs.max()

    def hypotheses(self, order: float) -> Hypotheses:
        k = np.arange(1, HARMONICS + 1)
        trials = order * (1 + np.arange(-SEARCH, SEARCH, STEP / 16))
        combs = (_at(self.heights, np.outer(trials, k)) * k**-0.5).mean(axis=-1)
        first_uncut = len(combs) - len(combs) // len(BANDS)
        best = combs[:first_uncut].max(axis=0)
        is_peak = best == scipy.ndimage.maximum_filter1d(best, 31)
        chosen = np.argsort(-np.where(is_peak, best, -np.inf))[:HYPOTHESES]
        channel, exact = np.unravel_index(combs[first_uncut:].argmax(), combs[first_uncut:].shape)
        rates = trials[np.r_[chosen, exact]]
        spectra = np.r_[combs[:first_uncut, chosen].argmax(axis=0), first_uncut + channel]
        return Hypotheses(self._inputs(order, rates[:, None], spectra[:, None]), rates, spectra)

    def _inputs(self, order: float, rate: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        """`rate` and `spectrum` have a row for each hypothesis."""
        speed, shaft_height = self.speed
        harmonics = rate * np.arange(1, HARMONICS + 1)
        whole, turn = speed * np.round(harmonics / speed), rate / order

        def near(centres: np.ndarray, reach: float) -> np.ndarray:
            points = np.add.outer(centres, np.linspace(-reach, reach, int(reach / STEP) + 1)) / STEP
            last = self.heights.shape[1] - 1
            return self.heights[spectrum[..., None], points.round().clip(0, last).astype(int)]

        def highest(centres: np.ndarray, reach: float = 0) -> np.ndarray:
            return near(centres, reach).max(axis=-1)

        def apart(places: np.ndarray) -> np.ndarray:
            """0 on the same line, and 3 once well clear of it."""
            return 3 * np.tanh(np.abs(harmonics - places) / (4 * RESOLUTION))

        inputs = [
            highest(harmonics),
            near(harmonics, 0.1).mean(axis=-1),  # slip broadens a line
            highest(harmonics, min(order, 30) / 2),  # a rival, whose sideband this may be
            highest(harmonics - rate / 2, RESOLUTION),  # the true rate may be half of this one
            *(highest(harmonics + side * turn, RESOLUTION) for side in (-2, -1, 1, 2)),
            *(highest(harmonics + side * 0.4 * turn, 0.05) for side in (-1, 1)),  # the cage's
            apart(whole),  # the shaft's harmonics mimic a flaw whose order is nearly whole
            *(highest(whole + side * speed) for side in (-1, 0, 1)),
            _at(self.lines, harmonics)[0],
            *(apart(np.round(harmonics / hum) * hum) for hum in np.array([100, 120]) / self.shaft),
            # The rest is the same at each step.
            highest(0 * rate + 10, 10),  # the highest line of all, up to order 20
            shaft_height,
            self.impulsiveness[spectrum],
            np.arcsinh(100 * (turn - 1)),
            np.arcsinh(200 * (turn / speed - 1)),
            np.log(self.turns / 50),
            np.log(order),
            3 * (order % 1 == 0),
            3 * (np.arange(len(rate))[:, None] == HYPOTHESES),  # its band keeps its lines
        ]
        return np.stack(np.broadcast_arrays(*inputs), axis=-1, dtype=np.float32) / 3


def _at(spectra: Heights, orders: np.ndarray) -> np.ndarray:
    """Each spectrum at each of the orders; beyond either end, at that end."""
    return spectra.take(np.round(orders / STEP).astype(int), axis=1, mode="clip")
