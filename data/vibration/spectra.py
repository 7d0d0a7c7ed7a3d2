"""The spectra of a signal's windows."""

import numpy as np
import scipy  # it loads scipy.fft on first use, so a fleet does not wait for it
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

USABLE = 0.875  # of the band; above it lie the filters of the recorder and of resampling
BROAD_BANDS = 28  # each holds several gear lines, so speed moves a line within its band

Windows = Float[np.ndarray, "windows channels window"]
Spectra = Float[np.ndarray, "windows channels bins"]
BandLevels = Float[np.ndarray, "windows channels bands"]


def hann(length: int) -> Float[np.ndarray, " length"]:
    """The periodic Hann taper."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def power_spectrum(windows: Windows, segment: int) -> Spectra:
    """Welch's mean square in each usable bin above DC, from half-overlapping Hann segments.

    It equals `scipy.signal.welch`, which takes three times as long and half a second to import.
    """
    taper = hann(segment)
    segments = sliding_window_view(windows, segment, axis=-1)[..., :: (segment + 1) // 2, :]
    amplitude = np.abs(scipy.fft.rfft(segments * taper)[..., 1 : 1 + int(USABLE * segment / 2)])
    return (amplitude**2).mean(axis=-2) * np.float32(2 / (segment * (taper**2).sum()))


def log_shape(power: Spectra) -> Spectra:
    """The log power less its mean over the bins, so that a sensor's gain drops out."""
    floor = 1e-10 * power.mean(axis=-1, keepdims=True) + np.float32(1e-30)
    log = np.log(power + floor, dtype=np.float32)
    return log - log.mean(axis=-1, keepdims=True)


def band_edges(bins: int, bands: int) -> np.ndarray:
    """Where each of `bands` nearly equal parts of the bins starts, and where the last ends."""
    return np.cumsum([0, *map(len, np.array_split(np.arange(bins), bands))])


def band_levels(log: Spectra) -> BandLevels:
    """The spectrum in broad bands: the machine's resonances, without the lines that speed moves."""
    edges = band_edges(log.shape[-1], BROAD_BANDS)
    return np.add.reduceat(log, edges[:-1], axis=-1) / np.diff(edges).astype(np.float32)


def amplitudes(
    windows: Windows, count: int, band: tuple[float, ...] = ()
) -> Float[np.ndarray, "windows channels count"]:
    """The first `count` FFT bins above DC, or the largest in each part of a `band` of bins."""
    amplitude = np.abs(scipy.fft.rfft(windows)) * np.float32(2 / windows.shape[-1])
    if not band:
        return amplitude[..., 1 : count + 1]
    edges = np.round(np.linspace(band[0], band[1], count)).astype(int)
    return np.maximum.reduceat(amplitude[..., : edges[-1] + 1], edges, axis=-1)
