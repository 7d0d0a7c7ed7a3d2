"""The spectra of a signal's windows."""

import numpy as np
import scipy.fft
from jaxtyping import Float

from .resampling import Windows

USABLE = 0.875  # of the band; above it lie the filters of the recorder and of resampling


def log_spectrum(windows: Windows, segment: int) -> Float[np.ndarray, "windows channels bins"]:
    """Welch's log power, less its mean over the bins, so that a sensor's gain drops out."""
    from scipy.signal import welch

    centred = windows - windows.mean(axis=-1, keepdims=True)
    centred /= np.abs(centred).max(axis=-1, keepdims=True) + np.float32(1e-30)
    power = welch(centred, nperseg=segment, detrend=False)[1][
        ..., 1 : 1 + int(USABLE * segment / 2)
    ]
    log = np.log(
        power + 1e-10 * power.mean(axis=-1, keepdims=True) + np.float32(1e-30), dtype=np.float32
    )
    return log - log.mean(axis=-1, keepdims=True)


def amplitudes(
    windows: Windows, count: int, band: tuple[float, ...] = ()
) -> Float[np.ndarray, "windows channels count"]:
    """The first `count` FFT bins above DC, or the largest in each part of a `band` of bins."""
    amplitude = np.abs(scipy.fft.rfft(windows)) * np.float32(2 / windows.shape[-1])
    if not band:
        return amplitude[..., 1 : count + 1]
    edges = np.round(np.linspace(band[0], band[1], count)).astype(int)
    return np.maximum.reduceat(amplitude[..., : edges[-1] + 1], edges, axis=-1)
