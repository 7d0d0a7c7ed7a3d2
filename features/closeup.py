"""What an analyst looks at: the waveform and fine spectra, beside those of healthy recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy  # it loads scipy.fft on first use, so a fleet does not wait for it
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from ..data.vibration import envelope, spectra
from ..data.vibration.framing import MIN_WINDOW, Framing, length_at, read_at
from ..data.vibration.reading.signals import Signal
from ..data.vibration.window_stats import Levels, stretches

TURNS = 20  # in a segment of the envelope, which so tells orders a twentieth apart
SEGMENTS = 8  # in an excerpt; more would smear a speed that drifts
MAX_VALUES = 2**23  # of an excerpt, whatever the speed and the channels
FLOOR_BINS = 31  # of a running median: many more than a line and its sidebands take
RANGE = (0.01, 0.99)  # of healthy stretches, so that one knock in training does not set it
SPECTRA_KEPT = 8  # enough to hold one near each speed

FineSpectrum = Float[np.ndarray, "channels bins"]


class OrderVerdict(NamedTuple):
    """What `gearbox.orders` says of the named orders."""

    status: str  # "fault", "unsure" or "nothing found"
    note: str
    named: str = ""  # such as "inner, shaft", the surest first
    chance: float = np.nan  # that the first is really there or, with none, the likeliest
    # Where the likeliest order shows best, for an analyst to check. Empty if none was judged.
    likeliest: str = ""
    channel: int = 0
    band: tuple[float, ...] = ()  # that was demodulated, from and to in Hz
    envelope: tuple[np.ndarray, ...] = ()  # its spectrum: the orders, and dB over the floor
    harmonics: np.ndarray = np.empty(0)  # in orders
    sidebands: np.ndarray = np.empty(0)


@dataclass(frozen=True)
class Closeup:
    """An excerpt of a recording. Frequencies are in Hz or, without a rate, in cycles a sample."""

    samples: Float[np.ndarray, "channels samples"]  # about their mean
    start: int  # in the recording
    framing: Framing
    segment: int  # of the envelope spectrum
    shaft: float | None  # its turns a second

    @classmethod
    def of(
        cls,
        signal: Signal,
        framing: Framing,
        rpm: float | None = None,
        part: tuple[int, int] | None = None,
    ) -> Self:
        """From the middle of the signal or of a `part` of it, in samples at the framing's rate."""
        rate = framing.rate
        shaft = rpm / 60 if rpm and rate else None
        first, last = part or (0, length_at(signal, rate))
        segment = round(TURNS * rate / shaft) if shaft and rate else 2 * framing.window
        wanted = min(SEGMENTS * max(segment, framing.window), MAX_VALUES // len(signal.names))
        length = min(last - first, max(wanted, framing.window))
        start = (first + last - length) // 2
        x = read_at(signal, rate, start, start + length)[1].astype(float)
        segment = min(
            scipy.fft.next_fast_len(int(np.clip(segment, MIN_WINDOW, MAX_VALUES))), x.shape[1]
        )
        return cls(x - x.mean(axis=1, keepdims=True), start, framing, segment, shaft)

    @cached_property
    def fine_spectrum(self) -> FineSpectrum:
        """The RMS in each bin of a whole window's FFT, from bin 1 on."""
        return np.sqrt(spectra.power_spectrum(self.samples[None], self.framing.window)[0])

    def envelope(self, channel: int) -> Float[np.ndarray, " bins"]:
        """The envelope spectrum of the whole band as a multiple of its floor, from bin 0 on."""
        x = self.samples[channel] / np.abs(self.samples[channel]).max()
        segments = sliding_window_view(x, self.segment)[:: self.segment // 2]
        depth = np.sqrt((envelope.envelope_spectrum(segments) ** 2).mean(axis=0))
        return depth / (scipy.ndimage.median_filter(depth, FLOOR_BINS, mode="mirror") + 1e-30)


@dataclass(frozen=True)
class Reference:
    low: Float[np.ndarray, "3 channels"]  # RMS, peak and kurtosis
    high: Float[np.ndarray, "3 channels"]
    spectra: Float[np.ndarray, "recordings channels bins"]  # of whole windows

    @classmethod
    def fit(
        cls, signal: Callable[[int], Signal], levels: Sequence[Levels], framing: Framing
    ) -> Self:
        """From the levels of each healthy recording's windows. `signal` opens one by its number."""
        seen = [each.over(part) for each in levels for part in stretches(len(each.rms))]
        low, high = np.quantile(seen, RANGE, axis=0)
        kept = range(0, len(levels), -(-len(levels) // SPECTRA_KEPT))
        closeups = (Closeup.of(signal(k), framing) for k in kept)
        return cls(low, high, np.array([closeup.fine_spectrum for closeup in closeups]))

    def nearest(self, spectrum: FineSpectrum) -> FineSpectrum:
        """The healthy spectrum that is most alike, and so likely of the same speed and load."""
        differences = np.log(self.spectra + 1e-30) - np.log(spectrum[None] + 1e-30)
        return self.spectra[differences.std(axis=-1).mean(axis=-1).argmin()]
