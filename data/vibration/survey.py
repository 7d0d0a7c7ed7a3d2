"""One pass over a recording: each window's levels and spectrum, and whether it is sound."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from . import resampling, spectra
from .framing import Framing
from .quality import Quality
from .reading.signals import Signal

STRETCH = 4  # windows, or about a second: the least part of a recording that is judged alone

PerWindow = Float[np.ndarray, "*windows channels"]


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

    windows: resampling.Windows  # as recorded
    scaled: resampling.Windows  # about their mean, to a peak of 1
    levels: Levels
    power: spectra.Spectra  # of `scaled`
    log: spectra.Spectra  # which the gain does not change


class Survey(NamedTuple):
    """It has no windows if the recording is too short or silent."""

    values: np.ndarray  # what `consume` made of each window that is not silent
    starts: Int[np.ndarray, " windows"]  # in samples at the rate of the survey
    levels: Levels
    outlines: spectra.Outlines
    spectrum: Float[np.ndarray, "channels bins"]  # the mean of the log spectra
    problem: str  # why it cannot be judged; empty for a sound recording
    notes: tuple[str, ...]  # what else is wrong with its file

    def span(self, windows: slice, window: int) -> tuple[int, int]:
        """The first sample of those windows, and that after their last."""
        return int(self.starts[windows][0]), int(self.starts[windows][-1]) + window


def survey(
    signal: Signal,
    framing: Framing,
    hop: int | None = None,
    consume: Callable[[Block], np.ndarray] = lambda block: np.empty((len(block.log), 0)),
) -> Survey:
    """Read the signal a block at a time, so that only a few numbers of each window are kept.

    Args:
        hop: From one window's start to the next; without it, they adjoin.
        consume: Gives a row of anything for each window of a block.
    """
    rate, window, segment = framing.rate, framing.window, framing.segment
    hop, quality = hop or window, Quality()
    values, levels, outlines, sums = [], [], [], []
    for raw, windows in resampling.blocks(signal, rate, window, hop):
        if (heard := quality.add(raw, windows)).any():
            block = measure(windows if heard.all() else windows[heard], segment)
            values.append(consume(block))
            levels.append(block.levels)
            outlines.append(spectra.outline(block.log))
            sums.append(block.log.sum(axis=0, dtype=float))
    problem = quality.problem(window, rate)
    if not quality.is_heard:
        none = np.empty((0, len(signal.names)))
        return Survey(
            none,
            np.empty(0, int),
            Levels(none, none, none),
            none[..., None],
            none,
            problem,
            signal.notes,
        )
    starts = np.flatnonzero(np.concatenate(quality.heard)) * hop
    joined = Levels(*map(np.concatenate, zip(*levels, strict=True)))
    spectrum = np.sum(sums, axis=0) / len(starts)
    return Survey(
        np.concatenate(values),
        starts,
        joined,
        np.concatenate(outlines),
        spectrum,
        problem,
        signal.notes,
    )


def measure(windows: resampling.Windows, segment: int) -> Block:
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
