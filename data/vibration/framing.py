"""Bringing recordings to the same channels, rate and window, and reading them a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import DataError, SettingError
from .reading.recordings import Recording, same_rate
from .reading.signals import Samples, Signal
from .spectra import USABLE, Windows, band_edges

MIN_WINDOW, MAX_WINDOW = 64, 2**22  # the least still has a bin for each of the broad bands
SECONDS = 0.25  # of a window: several turns of a shaft, so that each tooth has been in mesh
LEAST_USUAL = 1024  # samples, however slow the rate: fewer give too coarse a spectrum
UNRATED = 1000  # samples, where the rate is unknown: the gearbox paper's window
SEGMENTS = 4  # of Welch's fit in a window, so that its spectrum is an average

Length = Annotated[int, Meta(ge=MIN_WINDOW, le=MAX_WINDOW)]

BLOCK = 2**21  # values read at a time
TAPS = 32  # of the resampling filter, on each side

Channels = Float[np.ndarray, "channels resampled"]


@dataclass(frozen=True)
class Framing:
    rate: Annotated[float, Meta(gt=0)] | None  # to which recordings are resampled
    window: Length
    segment: Length  # Welch's

    @classmethod
    def choose(cls, rate: float | None, shortest: int, window: int | None, segment: int) -> Self:
        """Without a `window`, take a usual one that the `shortest` recording fills."""
        window = window or max(MIN_WINDOW, min(usual_window(rate), shortest))
        if window < MIN_WINDOW:
            raise SettingError(
                f"The setting window is {window}: give {MIN_WINDOW} samples or more."
            )
        longest_segment = 2 ** round(np.log2(max(window / SEGMENTS, MIN_WINDOW)))
        return cls(rate, window, min(segment, longest_segment))

    @property
    def bins(self) -> int:
        return int(USABLE * self.segment / 2)

    def band_names(self, bands: int) -> list[str]:
        """The ranges of so many equal bands, in Hz or, without a rate, in cycles a sample."""
        edges = band_edges(self.bins, bands) / self.segment * (self.rate or 1)
        shown = [np.format_float_positional(e, 3, fractional=False, trim="-") for e in edges]
        unit = "Hz" if self.rate else "cycles/sample"
        return [f"{low}-{high} {unit}" for low, high in pairwise(shown)]

    def time(self, sample: float) -> float:
        """In seconds or, without a rate, in samples."""
        return sample / (self.rate or 1)

    def between(self, first: int, last: int) -> str:
        """A part of a recording, for a note."""
        if not self.rate:
            return f"from sample {first} to {last}"
        return f"from {self.time(first):.1f} s to {self.time(last):.1f} s"

    @property
    def time_unit(self) -> str:
        return "seconds" if self.rate else "samples"


def usual_window(rate: float | None) -> int:
    """A power of two, for the FFT's sake."""
    return (
        2 ** round(np.log2(np.clip(rate * SECONDS, LEAST_USUAL, MAX_WINDOW))) if rate else UNRATED
    )


def usable_length[Number: (int, float)](*lengths: Sequence[Number]) -> Number:
    """The shortest recording that a window must fit, given the lengths in each class.

    A stray clip, of under half the usual length, does not shorten everyone's window.
    """
    usual = min(np.median(of_class) for of_class in lengths)
    return min(length for of_class in lengths for length in of_class if length >= usual / 2)


def with_channels(signal: Signal, names: tuple[str, ...], by_name: bool = True) -> Signal:
    """The channels of those names or, where either side has none, as many as they are."""
    wanted, present = ({name.casefold() for name in side if name} for side in (names, signal.names))
    if by_name and wanted & present and len(wanted) == len(names):
        return signal.pick(names)
    if len(signal.names) != len(names):
        raise DataError(
            f"{signal.source} has {len(signal.names)} channels, where {len(names)} are needed. "
            "Pick them with `--channels`."
        )
    return signal


def channel_labels(signal: Signal) -> tuple[str, ...]:
    """For notes and columns: each channel's name, or else its number for --channels, as ch2."""
    named = all(signal.names) and len(set(signal.names)) == len(signal.names)
    return signal.names if named else tuple(f"ch{number}" for number in signal.numbers)


def common_rate(signals: Sequence[Signal]) -> tuple[float | None, list[str]]:
    """The lowest rate, with any note. In a band that only some have, the rate could be learnt."""
    rates = [signal.rate for signal in signals if signal.rate]
    if rates and len(rates) < len(signals):
        unrated = next(signal.source for signal in signals if not signal.rate)
        raise DataError(
            f"{unrated} states no sample rate, but others do. Give it with `--rate` or in a "
            "manifest."
        )
    if not rates or same_rate(max(rates), min(rates)):
        return min(rates, default=None), []
    note = f"The rates differ, so all recordings are resampled to the lowest, {min(rates):g} Hz."
    return min(rates), [note]


def open_alike(
    recording: Recording,
    rate: float | None,
    names: tuple[str, ...],
    picked: tuple[str, ...],
    channels: tuple[str, ...],
) -> Signal:
    """The recording with a model's channels, if it can be brought to the model's `rate`.

    Args:
        names: Of the channels in training.
        picked: The --channels of training.
        channels: Those of this call, which overrule both.
    """
    signal = with_channels(recording.open(channels or picked), names, by_name=not channels)
    if rate and not signal.rate:
        raise DataError(
            f"{signal.source} states no sample rate, and the model's is {rate:g} Hz. Pass `--rate`."
        )
    if rate and signal.rate and signal.rate < rate and not same_rate(signal.rate, rate):
        raise DataError(
            f"{signal.source} has a rate of {signal.rate:g} Hz, so it lacks part of the band that "
            f"the model reads at {rate:g} Hz. Record faster, or train with such a recording among "
            "the others."
        )
    return signal


def blocks(
    signal: Signal, rate: float | None, window: int, hop: int
) -> Iterator[tuple[Samples, Windows]]:
    """Stretches of the signal as recorded, each with its windows at `rate`."""
    up, down = _ratio(signal, rate)
    count = (signal.length * up // down - window) // hop + 1
    per_block = max(1, BLOCK * up // (down * max(window, hop) * len(signal.names)))
    for first in range(0, max(count, 0), per_block):
        start, stop = first * hop, (min(first + per_block, count) - 1) * hop + window
        raw, x = read_at(signal, rate, start, stop)
        yield raw, sliding_window_view(x, window, axis=1)[:, ::hop].swapaxes(0, 1)


def length_at(signal: Signal, rate: float | None) -> int:
    """Its samples after resampling."""
    up, down = _ratio(signal, rate)
    return signal.length * up // down


def _ratio(signal: Signal, rate: float | None) -> tuple[int, int]:
    if not rate or not signal.rate or same_rate(rate, signal.rate):
        return 1, 1
    most = max(1000, int(signal.rate / rate))
    return Fraction(rate / signal.rate).limit_denominator(most).as_integer_ratio()


def read_at(signal: Signal, rate: float | None, start: int, stop: int) -> tuple[Samples, Channels]:
    """A part of the signal as recorded, and at `rate`, at which `start` and `stop` are counted."""
    up, down = _ratio(signal, rate)
    # Start on a sample that both rates share, with room for the filter on both sides.
    margin = 0 if up == down else -(-TAPS // up) + 1
    shared = max(start // up - margin, 0)
    raw = signal.read(shared * down, min((-(-stop // up) + margin) * down, signal.length))
    if not (finite := np.abs(raw) < 1e30).all():
        sample = shared * down + np.argwhere(~finite)[0, 0] + 1
        raise DataError(
            f"{signal.source}: sample {sample} is not a finite number. Cut the recording there."
        )
    x = raw
    if up != down:
        from scipy.signal import firwin, resample_poly

        taps = firwin(2 * TAPS * down + 1, 1 / down, window=("kaiser", 9.0))
        x = resample_poly(raw.astype(float), up, down, window=taps, padtype="mean")
    return raw, np.ascontiguousarray(x[start - shared * up : stop - shared * up].T, np.float32)
