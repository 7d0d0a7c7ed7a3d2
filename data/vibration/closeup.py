"""What an analyst looks at: the waveform and fine spectra, beside those of healthy recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy  # it loads scipy.fft on first use, so a fleet does not wait for it
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import DataError
from . import envelope, spectra
from .envelope import Orders
from .framing import MIN_WINDOW, Framing, length_at, read_at
from .reading.signals import Signal
from .window_stats import Levels, stretches

TURNS = 20  # in a segment of the envelope, which so tells orders a twentieth apart
SEGMENTS = 8  # in an excerpt; more would smear a speed that drifts
MAX_VALUES = 2**23  # of an excerpt, whatever the speed and the channels
MIN_TEETH = 7  # fewer are found only on worms
LINE = 3.0  # times the floor between them, from which peaks in a spectrum are lines
STRONG_SIDEBANDS = 0.1  # of the mesh's line: the tooth force then swings by a fifth in each turn

RANGE = (0.01, 0.99)  # of healthy stretches, so that one knock in training does not set it
SPECTRA_KEPT = 8  # enough to hold one near each speed

FineSpectrum = Float[np.ndarray, "channels bins"]


class Finding(NamedTuple):
    name: str
    channel: int  # in which it is strongest
    size: float
    measure: str  # the size in words


@dataclass(frozen=True)
class Closeup:
    """An excerpt of a recording. Frequencies are in Hz or, without a rate, in cycles a sample."""

    samples: Float[np.ndarray, "channels samples"]  # about their mean
    start: int  # in the recording
    framing: Framing
    segment: int  # of the envelope spectrum
    shaft: float | None  # its turns a second
    orders: Orders

    @classmethod
    def of(
        cls,
        signal: Signal,
        framing: Framing,
        rpm: float | None = None,
        orders: Orders | None = None,
        part: tuple[int, int] | None = None,
    ) -> Self:
        """From the middle of the signal or of a `part` of it, in samples at the framing's rate."""
        rate = framing.rate
        if orders and not (rpm and rate):
            lacks = "the shaft's speed. Pass `--rpm`" if rate else "a sample rate. Pass `--rate`"
            raise DataError(f"{signal.source}: `--orders` needs {lacks}, or give it in a manifest.")
        shaft = rpm / 60 if rpm and rate else None
        first, last = part or (0, length_at(signal, rate))
        segment = round(TURNS * rate / shaft) if shaft and rate else 2 * framing.window
        wanted = min(SEGMENTS * max(segment, framing.window), MAX_VALUES // len(signal.names))
        length = min(last - first, max(wanted, framing.window))
        start = (first + last - length) // 2
        x = read_at(signal, rate, start, start + length)[1]
        segment = min(
            scipy.fft.next_fast_len(int(np.clip(segment, MIN_WINDOW, MAX_VALUES))), x.shape[1]
        )
        return cls(x - x.mean(axis=1, keepdims=True), start, framing, segment, shaft, orders or {})

    @cached_property
    def fine_spectrum(self) -> Float[np.ndarray, "channels bins"]:
        """The RMS in each bin of a whole window's FFT, from bin 1 on."""
        return self._spectrum(self.framing.window)

    def _spectrum(self, window: int) -> Float[np.ndarray, "channels bins"]:
        power = spectra.power_spectrum((self.samples / self._peak)[None], window)[0]
        return self._peak * np.sqrt(power)

    @cached_property
    def _peak(self) -> Float[np.ndarray, "channels 1"]:
        return np.abs(self.samples).max(axis=1, keepdims=True) + np.float32(1e-30)

    @cached_property
    def _segments(self) -> Float[np.ndarray, "channels segments samples"]:
        hop = max(self.segment // 2, 1)
        return sliding_window_view(self.samples / self._peak, self.segment, axis=1)[:, ::hop]

    @cached_property
    def envelope(self) -> Float[np.ndarray, "channels bins"]:
        """The envelope spectrum as a multiple of its floor, from bin 0 on."""
        return np.array(
            [envelope.over_floor(envelope.envelope_spectrum(x)) for x in self._segments]
        )

    @property
    def line_height(self) -> float:
        return envelope.line_height(self._segments.shape[1])

    @cached_property
    def findings(self) -> list[Finding]:
        """What stands out at the named orders: envelope lines, strongest first, then sidebands."""
        if not (self.orders and self.shaft):
            return []
        turns = self.shaft * self.framing.time(self.segment)
        lines = [
            Finding(name, channel, height, f"{height:.1f} times the envelope's floor")
            for channel, spectrum in enumerate(self.envelope)
            for name, height in envelope.standing_out(
                spectrum, self.line_height, self.orders, turns
            ).items()
        ]
        meshes = {name: order * turns for name, order in self.orders.items() if is_mesh(order)}
        sidebands = [
            Finding(f"{name} sidebands", channel, share, f"{share:.0%} of the mesh's line")
            for channel, spectrum in enumerate(self._spectrum(self.segment) if meshes else ())
            for name, mesh in meshes.items()
            if (share := _sidebands(spectrum, mesh, turns)) >= STRONG_SIDEBANDS
        ]
        return [*_strongest_of_each(lines), *_strongest_of_each(sidebands)]

    @property
    def named(self) -> str:
        """The findings' names, for a table's cell."""
        return ", ".join(finding.name for finding in self.findings)


def is_mesh(order: float) -> bool:
    """Is it a count of teeth? A bearing's orders are seldom whole, and a shaft's are low."""
    return order % 1 == 0 and order >= MIN_TEETH


def _sidebands(spectrum: Float[np.ndarray, " bins"], mesh: float, turn: float) -> float:
    """The mean of the first two sidebands over the mesh's line, or 0 where there are no lines."""
    reach = max(round(turn / 4), 1)  # the speed may be a little off, but a sideband is a turn away
    centres = [round(mesh + side * turn) - 1 for side in (-1, 0, 1)]
    if centres[0] <= reach or centres[-1] + reach >= len(spectrum):
        return 0.0
    below, line, above = (spectrum[k - reach : k + reach + 1].max() for k in centres)
    floor = np.median(spectrum[centres[0] : centres[-1] + 1])
    return float((below + above) / 2 / line) if min(below, line, above) > LINE * floor else 0.0


def _strongest_of_each(findings: list[Finding]) -> list[Finding]:
    strongest: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.size):
        strongest.setdefault(finding.name, finding)
    return list(strongest.values())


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
