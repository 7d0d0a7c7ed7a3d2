"""Windows of a signal at the model's rate, read a block at a time."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import DataError
from .recordings import same_rate
from .signals import Samples, Signal

BLOCK = 2**21  # values read at a time
TAPS = 32  # of the resampling filter, on each side

Windows = Float[np.ndarray, "windows channels samples"]


def blocks(
    signal: Signal, rate: float | None, window: int, hop: int
) -> Iterator[tuple[Samples, Windows]]:
    """Stretches of the signal as recorded, each with its windows at `rate`."""
    ratio = Fraction(1)
    if rate and signal.rate and not same_rate(rate, signal.rate):
        ratio = Fraction(rate / signal.rate).limit_denominator(max(1000, int(signal.rate / rate)))
    up, down = ratio.numerator, ratio.denominator
    count = (signal.length * up // down - window) // hop + 1
    per_block = max(1, BLOCK * up // (down * window * len(signal.names)))
    margin = 0 if ratio == 1 else -(-TAPS // up) + 1
    for first in range(0, max(count, 0), per_block):
        start, stop = first * hop, (min(first + per_block, count) - 1) * hop + window
        # Start on a sample that both rates share, with room for the filter on both sides.
        shared = max(start // up - margin, 0)
        raw = signal.read(shared * down, min((-(-stop // up) + margin) * down, signal.length))
        if not (np.abs(raw) < 1e30).all():
            sample = shared * down + np.argwhere(~(np.abs(raw) < 1e30))[0, 0] + 1
            raise DataError(
                f"{signal.source}: sample {sample} is not a finite number. Cut the recording there."
            )
        x = raw if ratio == 1 else _resample(raw, up, down)
        x = np.ascontiguousarray(x[start - shared * up : stop - shared * up].T, np.float32)
        yield raw, sliding_window_view(x, window, axis=1)[:, ::hop].swapaxes(0, 1)


def _resample(x: Samples, up: int, down: int) -> Float[np.ndarray, "resampled channels"]:
    from scipy.signal import firwin, resample_poly

    taps = firwin(2 * TAPS * down + 1, 1 / down, window=("kaiser", 9.0))
    return resample_poly(x.astype(float), up, down, window=taps, padtype="mean")
