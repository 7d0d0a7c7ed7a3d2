"""Windows of a signal at the model's rate, read a block at a time."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import DataError
from .reading.recordings import same_rate
from .reading.signals import Samples, Signal

BLOCK = 2**21  # values read at a time
TAPS = 32  # of the resampling filter, on each side

Channels = Float[np.ndarray, "channels resampled"]
Windows = Float[np.ndarray, "windows channels window"]


def blocks(
    signal: Signal, rate: float | None, window: int, hop: int
) -> Iterator[tuple[Samples, Windows]]:
    """Stretches of the signal as recorded, each with its windows at `rate`."""
    up, down = _ratio(signal, rate)
    count = (signal.length * up // down - window) // hop + 1
    per_block = max(1, BLOCK * up // (down * max(window, hop) * len(signal.names)))
    for first in range(0, max(count, 0), per_block):
        start, stop = first * hop, (min(first + per_block, count) - 1) * hop + window
        raw, x = _read(signal, up, down, start, stop)
        yield raw, sliding_window_view(x, window, axis=1)[:, ::hop].swapaxes(0, 1)


def excerpt(signal: Signal, rate: float | None, start: int, stop: int) -> Channels:
    """The samples from `start` to `stop`, which are counted at `rate`."""
    return _read(signal, *_ratio(signal, rate), start, stop)[1]


def length_at(signal: Signal, rate: float | None) -> int:
    """Its samples after resampling."""
    up, down = _ratio(signal, rate)
    return signal.length * up // down


def _ratio(signal: Signal, rate: float | None) -> tuple[int, int]:
    if not rate or not signal.rate or same_rate(rate, signal.rate):
        return 1, 1
    most = max(1000, int(signal.rate / rate))
    return Fraction(rate / signal.rate).limit_denominator(most).as_integer_ratio()


def _read(signal: Signal, up: int, down: int, start: int, stop: int) -> tuple[Samples, Channels]:
    # Start on a sample that both rates share, with room for the filter on both sides.
    margin = 0 if up == down else -(-TAPS // up) + 1
    shared = max(start // up - margin, 0)
    raw = signal.read(shared * down, min((-(-stop // up) + margin) * down, signal.length))
    if not (np.abs(raw) < 1e30).all():
        sample = shared * down + np.argwhere(~(np.abs(raw) < 1e30))[0, 0] + 1
        raise DataError(
            f"{signal.source}: sample {sample} is not a finite number. Cut the recording there."
        )
    x = raw if up == down else _resample(raw, up, down)
    return raw, np.ascontiguousarray(x[start - shared * up : stop - shared * up].T, np.float32)


def _resample(x: Samples, up: int, down: int) -> Float[np.ndarray, "resampled channels"]:
    from scipy.signal import firwin, resample_poly

    taps = firwin(2 * TAPS * down + 1, 1 / down, window=("kaiser", 9.0))
    return resample_poly(x.astype(float), up, down, window=taps, padtype="mean")
