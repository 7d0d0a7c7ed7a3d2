"""A recording as a row of numbers, and recordings over time as a fleet's table of such rows.

The indicators are each channel's levels, band levels and envelope peaks. They are amplitudes and
not decibels: wear makes them rise, and in this scale a doubling counts for more than the halving
that running in may bring.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from msgspec import Meta

from ...errors import DataError, SettingError
from ..files.sheet import Sheet
from . import envelope, spectra
from .framing import (
    MIN_WINDOW,
    Framing,
    blocks,
    channel_labels,
    common_rate,
    length_at,
    open_alike,
    usable_length,
)
from .reading import select
from .reading.recordings import Manifest, Recording
from .reading.signals import Signal
from .window_stats import Block, Levels, WindowStats, window_stats

BANDS = 14  # of equal width; finer ones would follow the lines that speed moves
SEGMENT = 2048  # Welch's, at most
ENVELOPE_BAND = 1 / 16  # of the rate: impacts that come faster than this merge into a tone

VELOCITY_BAND = (10, 1000)  # Hz
GRAVITY = 9806.65  # mm/s²
LISTED = 3  # recordings that a note names


@dataclass(frozen=True)
class IndicatorExtractor:
    """How recordings are measured. A model keeps it, to measure later ones alike."""

    picked: tuple[str, ...]  # the --channels of training
    channels: Annotated[tuple[str, ...], Meta(min_length=1)]  # their names, or "" for each
    labels: tuple[str, ...]  # what the columns call them
    framing: Framing
    orders: dict[str, Annotated[float, Meta(gt=0)]]
    bands: Annotated[int, Meta(ge=1, le=spectra.BROAD_BANDS)] = BANDS
    envelope_band: Annotated[float, Meta(ge=1 / 32, le=0.5)] = ENVELOPE_BAND

    @classmethod
    def choose(
        cls, recordings: Sequence[Recording], picked: tuple[str, ...], orders: envelope.Orders
    ) -> tuple[Self, list[str]]:
        """One that suits all the recordings, and notes on the choice."""
        # Only their headers are kept, since a text file is read whole and there may be thousands.
        signals = [
            replace(r.open(picked), read=lambda start, stop: np.empty(0)) for r in recordings
        ]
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
        """The recording with the channels of training; `channels` picks them anew."""
        return open_alike(recording, self.framing.rate, self.channels, self.picked, channels)

    def window_stats(self, recording: Recording, channels: tuple[str, ...] = ()) -> WindowStats:
        """Its values are (windows, channels, band levels and envelope peaks)."""
        if self.orders and not (recording.rpm and self.framing.rate):
            raise DataError(
                f"{recording.path}: the orders {', '.join(self.orders)} need the shaft's speed and "
                "a sample rate. Pass `--rate`, and `--rpm` or `--tacho`; or use a manifest."
            )
        turns = (recording.rpm or 0) / 60 * self.framing.time(self.framing.window)
        signal = self.open(recording, channels)
        return window_stats(signal, self.framing, consume=lambda block: self._of(block, turns))

    def row(
        self, stats: WindowStats, windows: slice = slice(None)
    ) -> Float[np.ndarray, " columns"]:
        """The indicators of some windows taken together; NaN if the recording has none."""
        if not len(stats.starts):
            return np.full(len(self.columns), np.nan)
        others = np.sqrt((stats.values[windows] ** 2).mean(axis=0))
        return np.column_stack([*stats.levels.over(windows), others]).ravel()

    def cells(
        self, recording: Recording, channels: tuple[str, ...], stats: WindowStats
    ) -> dict[str, float]:
        """A whole recording as a table's row: any speed, the indicators, and any velocities."""
        cells = {"rpm": recording.rpm} if recording.rpm else {}
        cells |= zip(self.columns, self.row(stats), strict=True)
        if recording.sensitivity and len(stats.starts):
            velocities = velocity(recording, self.open(recording, channels))
            cells |= {
                f"{label} velocity": v for label, v in zip(self.labels, velocities, strict=True)
            }
        return cells

    def _of(self, block: Block, turns: float) -> Float[np.ndarray, "windows channels values"]:
        edges = spectra.band_edges(block.power.shape[-1], self.bands)
        bands = np.sqrt(np.add.reduceat(block.power, edges[:-1], axis=-1))
        depth = envelope.envelope_spectrum(block.scaled)
        peaks = [depth[..., 2 : 1 + int(self.envelope_band * self.framing.window)].max(axis=-1)]
        for order in self.orders.values():
            places = envelope.near_harmonics(order * turns, depth.shape[-1])
            peaks.append(sum((depth[..., bins].max(axis=-1) for bins in places), 0 * peaks[0]))
        return np.concatenate([bands * block.levels.peak[..., None], np.stack(peaks, -1)], axis=-1)


def velocity(recording: Recording, signal: Signal) -> Float[np.ndarray, " channels"]:
    """The RMS velocity in mm/s from 10 to 1,000 Hz, as in ISO 20816, of the `signal`'s channels."""
    if not ((rate := signal.rate) and recording.sensitivity):
        raise DataError(f"{signal.source}: `--sensitivity` needs a sample rate. Pass `--rate`.")
    if recording.tachometer:  # resampling by angle would move the frequencies
        signal = recording.as_recorded(tuple(map(str, signal.numbers)))
    window = max(min(round(rate), signal.length), MIN_WINDOW)  # a second long
    powers = []
    for _, windows in blocks(signal, None, window, window // 2):
        power = spectra.power_spectrum(
            windows - windows.mean(axis=-1, keepdims=True, dtype=float), window
        )
        hertz = np.arange(1, power.shape[-1] + 1) * rate / window
        # Third-order Butterworth filters at both ends, and a division by ω, which integrates.
        passed = 1 / (1 + (VELOCITY_BAND[0] / hertz) ** 6) / (1 + (hertz / VELOCITY_BAND[1]) ** 6)
        powers += list(power @ (passed / (2 * np.pi * hertz) ** 2))
    unknown = np.full((1, len(signal.names)), np.nan)
    return recording.sensitivity * GRAVITY * np.sqrt(np.mean(powers or unknown, axis=0))


def indicator_sheet(
    manifest: Manifest, gauge: IndicatorExtractor | None, **options: Any
) -> tuple[Sheet, IndicatorExtractor]:
    """The manifest with indicators in place of its paths, and how they were measured.

    A recording that is too short or silent has missing readings. A clipped one is kept, since a
    machine that drives its sensor to the limit is the one to hear about.

    Args:
        gauge: A model's; without it, one is chosen to suit these recordings.
    """
    sheet = manifest.sheet
    recordings, picked, orders, _ = select(
        manifest.recordings(), "train", **vars(sheet.format), **options
    )
    notes: list[str] = []
    if gauge is None:
        gauge, notes = IndicatorExtractor.choose(recordings, picked, orders)
    elif orders and orders != gauge.orders:
        raise SettingError("The orders are among the model's columns: give `--orders` to train.")
    rows, unsound = [], []
    for recording in recordings:
        stats = gauge.window_stats(recording, picked)
        rows.append(gauge.cells(recording, picked, stats))
        unsound += stats.faults(recording.path)
    indicators = pd.DataFrame(rows, index=sheet.cells.index)
    if indicators[list(gauge.columns)].isna().all(axis=None):
        raise DataError(f"{sheet.source}: no recording can be measured. {unsound[0]}")
    notes += unsound[:LISTED]
    if more := unsound[LISTED:]:
        notes.append(f"There are {len(more):,} more such faults; inspect lists them.")
    cells = sheet.cells.drop(columns=[*manifest.columns.values(), *indicators], errors="ignore")
    cells = pd.concat([cells, indicators.rename(columns=manifest.columns)], axis=1)
    return replace(sheet, cells=cells, notes=(*sheet.notes, *notes)), gauge
