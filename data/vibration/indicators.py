"""A recording as a row of numbers: levels, band levels and envelope peaks of each channel.

They are amplitudes and not decibels. Wear makes them rise, and in this scale a doubling counts
for more than the halving that running in may bring.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ...errors import DataError
from . import envelope, spectra
from .framing import Framing, channel_labels, common_rate, open_alike, usable_length
from .reading.recordings import Recording
from .reading.signals import Signal
from .resampling import length_at
from .survey import Block, Levels, Survey, survey

BANDS = 14  # of equal width; finer ones would follow the lines that speed moves
SEGMENT = 2048  # Welch's, at most
ENVELOPE_BAND = 1 / 16  # of the rate: impacts that come faster than this merge into a tone


@dataclass(frozen=True)
class Gauge:
    """How recordings are measured. A model keeps it, to measure later ones alike."""

    picked: tuple[str, ...]  # the --channels of training
    channels: Annotated[tuple[str, ...], Meta(min_length=1)]  # their names, or "" for each
    labels: tuple[str, ...]  # what the columns call them
    framing: Framing
    orders: dict[str, Annotated[float, Meta(gt=0)]]
    bands: Annotated[int, Meta(ge=1, le=spectra.OUTLINE_BANDS)] = BANDS
    envelope_band: Annotated[float, Meta(ge=1 / 32, le=0.5)] = ENVELOPE_BAND

    @classmethod
    def choose(
        cls, recordings: Sequence[Recording], picked: tuple[str, ...], orders: envelope.Orders
    ) -> tuple[Self, list[str]]:
        """One that suits all the recordings, and notes on the choice."""
        # Only their headers are kept, since a text file is read whole and there may be thousands.
        signals = [replace(r.open(picked), read=_unread) for r in recordings]
        rate, notes = common_rate(signals)
        shortest = usable_length([length_at(signal, rate) for signal in signals])
        framing, first = Framing.choose(rate, shortest, None, SEGMENT), signals[0]
        return cls(picked, first.names, channel_labels(first), framing, dict(orders)), notes

    @cached_property
    def indicators(self) -> list[str]:
        """Those of one channel."""
        at_orders = [f"envelope {name}" for name in self.orders]
        return [*Levels._fields, *self.framing.band_names(self.bands), "envelope", *at_orders]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{label} {name}" for label in self.labels for name in self.indicators)

    def open(self, recording: Recording, channels: tuple[str, ...] = ()) -> Signal:
        """The recording with the gauge's channels; `channels` picks them anew."""
        return open_alike(recording, self.framing.rate, self.channels, self.picked, channels)

    def survey(self, recording: Recording, channels: tuple[str, ...] = ()) -> Survey:
        """Its values are (windows, channels, band levels and envelope peaks)."""
        if self.orders and not (recording.rpm and self.framing.rate):
            raise DataError(
                f"{recording.path}: the orders {', '.join(self.orders)} need the shaft's speed and "
                "a sample rate. Give the manifest a column rpm, or pass `--rpm` and `--rate`."
            )
        turns = (recording.rpm or 0) / 60 * self.framing.time(self.framing.window)
        signal = self.open(recording, channels)
        return survey(signal, self.framing, consume=lambda block: self._of(block, turns))

    def row(self, surveyed: Survey, windows: slice = slice(None)) -> Float[np.ndarray, " columns"]:
        """The indicators of some windows taken together; NaN if the recording has none."""
        if not len(surveyed.starts):
            return np.full(len(self.columns), np.nan)
        others = np.sqrt((surveyed.values[windows] ** 2).mean(axis=0))
        return np.column_stack([*surveyed.levels.over(windows), others]).ravel()

    def _of(self, block: Block, turns: float) -> Float[np.ndarray, "windows channels values"]:
        edges = spectra.band_edges(block.power.shape[-1], self.bands)
        bands = np.sqrt(np.add.reduceat(block.power, edges[:-1], axis=-1))
        depth = envelope.envelope_spectrum(block.scaled)
        peaks = [depth[..., 2 : 1 + int(self.envelope_band * self.framing.window)].max(axis=-1)]
        for order in self.orders.values():
            places = envelope.near_harmonics(order * turns, depth.shape[-1])
            peaks.append(sum((depth[..., bins].max(axis=-1) for bins in places), 0 * peaks[0]))
        return np.concatenate([bands * block.levels.peak[..., None], np.stack(peaks, -1)], axis=-1)


def _unread(start: int, stop: int) -> np.ndarray:
    return np.empty((0, 0))
