"""One pass over a recording: each window's levels and spectrum, and whether it can be judged."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from ...errors import DataError
from . import spectra
from .framing import Framing, blocks
from .reading.signals import Samples, Signal
from .spectra import Windows

STRETCH = 4  # windows, or about a second: the least part of a recording that is judged alone

PerWindow = Float[np.ndarray, "*windows channels"]

STILL = 1e-5  # of its level: a channel that moves less shows only float32's rounding
SILENT_SHARE = 0.5  # of the windows; with fewer, the rest is still worth judging
CLIPPED_SHARE = 0.002  # of the samples; clipping that much already lifts a quiet band's level
CHANCE_REPEATS = 4  # of its extreme value, which a quantised channel may show unclipped


class Levels(NamedTuple):
    """About the mean, in the recording's own unit. Gaussian noise has a kurtosis of 3."""

    rms: PerWindow
    peak: PerWindow
    kurtosis: PerWindow

    def over(self, windows: slice | np.ndarray = slice(None)) -> Self:
        """The levels of some windows taken together, for each channel."""
        rms, peak, kurtosis = (level[windows] for level in self)
        mean_square = (rms**2).mean(axis=0, keepdims=True)
        fourth_moment = (kurtosis * (rms**2 / mean_square) ** 2).mean(axis=0)
        return type(self)(np.sqrt(mean_square[0]), peak.max(axis=0), fourth_moment)


class Block(NamedTuple):
    """Some windows that are not silent."""

    windows: Windows  # as recorded
    scaled: Windows  # about their mean, to a peak of 1
    levels: Levels
    power: spectra.Spectra  # of `scaled`
    log: spectra.Spectra  # which the gain does not change


class WindowStats(NamedTuple):
    """It has no windows, and NaN for its levels, if the recording is too short or silent."""

    values: np.ndarray  # what `consume` made of each window that is not silent
    starts: Int[np.ndarray, " windows"]  # in samples at the rate of the window_stats
    levels: Levels
    band_levels: spectra.BandLevels
    spectrum: Float[np.ndarray, "channels bins"]  # the mean of the log spectra
    problem: str  # completes "the recording is …"; empty for a sound recording
    notes: tuple[str, ...]  # what else is wrong with its file

    def faults(self, path: str) -> list[str]:
        """What is wrong with the recording and its file, in sentences."""
        problems = [f"{path} is {self.problem}."] if self.problem else []
        return problems + [f"{path}: {note}." for note in self.notes]

    def require(self, path: str) -> Self:
        """Refuse a recording without windows."""
        if not len(self.starts):
            raise DataError(f"{path} is {self.problem}.")
        return self

    def span(self, windows: slice, window: int) -> tuple[int, int]:
        """The first sample of those windows, and that after their last."""
        return int(self.starts[windows][0]), int(self.starts[windows][-1]) + window


def window_stats(
    signal: Signal,
    framing: Framing,
    hop: int | None = None,
    consume: Callable[[Block], np.ndarray] = lambda block: np.empty((len(block.log), 0)),
) -> WindowStats:
    """Read the signal a block at a time, so that only a few numbers of each window are kept.

    Args:
        hop: From one window's start to the next; without it, they adjoin.
        consume: Gives a row of anything for each window of a block.
    """
    rate, window, hop, samples = framing.rate, framing.window, hop or framing.window, 0
    parts, extremes, moving = [], [], []
    for raw, windows in blocks(signal, rate, window, hop):
        extremes.append(_extremes(raw))
        samples += len(raw)
        moves = (np.ptp(windows, axis=-1) > STILL * np.abs(windows[..., 0]) + 1e-30).all(axis=1)
        moving += moves.tolist()
        if moves.any():
            block = measure(windows if moves.all() else windows[moves], framing.segment)
            log_sum = block.log.sum(axis=0, dtype=float, keepdims=True)
            parts.append((consume(block), spectra.band_levels(block.log), log_sum, *block.levels))

    if not moving or np.mean(moving) < SILENT_SHARE:
        too_short = f"too short: a window has {window} samples" + (
            f" at {rate:g} Hz" if rate else ""
        )
        problem = "silent: a channel does not move" if moving else too_short
        none = np.empty((0, len(signal.names)))
        unknown = np.full((1, len(signal.names)), np.nan)
        levels = Levels(unknown, unknown, unknown)
        return WindowStats(
            none, np.empty(0, int), levels, none[..., None], none, problem, signal.notes
        )

    share = _clipped_samples(np.array(extremes)) / samples
    problem = (
        f"clipped: {share:.1%} of the samples are at the limit" if share > CLIPPED_SHARE else ""
    )
    values, bands, log_sums, *joined = map(np.concatenate, zip(*parts, strict=True))
    starts, spectrum = np.flatnonzero(moving) * hop, log_sums.sum(axis=0) / len(bands)
    return WindowStats(values, starts, Levels(*joined), bands, spectrum, problem, signal.notes)


def measure(windows: Windows, segment: int) -> Block:
    """Scaling comes first, so that fourth powers stay within float32 in any unit."""
    scaled = windows - windows.mean(axis=-1, keepdims=True)
    peak = np.maximum(scaled.max(axis=-1), -scaled.min(axis=-1))
    scaled /= peak[..., None] + np.float32(1e-30)
    squares = scaled * scaled
    second = squares.mean(axis=-1).astype(float)
    fourth = np.einsum("wcn,wcn->wc", squares, squares) / squares.shape[-1]
    levels = Levels(peak * np.sqrt(second), peak.astype(float), fourth / second**2)
    power = spectra.power_spectrum(scaled, segment)
    return Block(windows, scaled, levels, power, spectra.log_shape(power))


def stretches(windows: int, length: int = STRETCH) -> list[slice]:
    """A recording's windows in adjoining parts of at least `length`, or in one if it has fewer."""
    edges = np.linspace(0, windows, max(windows // length, 1) + 1).round().astype(int).tolist()
    return list(map(slice, edges[:-1], edges[1:], strict=False))


def _extremes(raw: Samples) -> Float[np.ndarray, "2 ends"]:
    """How far each channel reaches up and then down, and how many samples lie just there."""
    rows = np.ascontiguousarray(raw.T)
    high, low = rows.max(axis=1, keepdims=True), rows.min(axis=1, keepdims=True)
    counts = [np.count_nonzero(rows == limit, axis=1) for limit in (high, low)]
    return np.array([np.r_[high[:, 0], -low[:, 0].astype(float)], np.concatenate(counts)])


def _clipped_samples(extremes: Float[np.ndarray, "blocks 2 ends"]) -> float:
    """How many samples of the worst channel lie at its highest or lowest value."""
    reach, counts = extremes.swapaxes(0, 1)
    at_limit = (counts * (reach == reach.max(axis=0))).sum(axis=0)
    return np.where(at_limit > CHANCE_REPEATS, at_limit, 0).reshape(2, -1).sum(axis=0).max()
