"""Following a speed that wanders, without a tachometer.

On a logarithmic axis, a change of speed shifts all lines of a spectrum alike. So each short frame
of the recording is slid along that axis until it matches the frames before it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy  # it loads scipy.fft and scipy.ndimage on first use

from ...data.vibration.reading.tachometer import by_angle
from ...data.vibration.spectra import hann
from .envelopes import Channels, whitened_spectra

FRAMES = (4, 10, 20)  # turns in a frame. Each pass steadies the speed enough for longer ones
STEP = 0.001  # of the logarithmic axis
ORDERS = np.exp(np.arange(0, 5, STEP))  # from 1 to about 150
PADDING = 4  # of a frame with zeros, so that its spectrum is smooth
HIGHEST = 3.5  # ln(power) at which a line is cut, so that a loud hum cannot outvote the others
REACH = 40  # steps that the speed may move from one frame to the next
STEADY = 0.004  # a speed that varies by less smears no line


def steadied(x: Channels, per_turn: float) -> tuple[Channels, float]:
    """The recording as if at its mean speed, and the range of its speed as a share of that.

    If the speed is steady, it is `x` itself.
    """
    length, spread = x.shape[1], 0.0
    for turns in FRAMES:
        if (frame := int(turns * per_turn)) > length / 2:
            break
        hop = frame // 4
        shifts = _shifts(_frames(x, frame, hop, turns))
        centres = frame / 2 + hop * np.arange(len(shifts))
        speed = scipy.ndimage.gaussian_filter1d(np.exp(STEP * shifts), 1.5, mode="nearest")
        if np.ptp(speed) < STEADY:
            break
        times = np.linspace(0, length, len(shifts))
        speed = scipy.interpolate.make_interp_spline(centres, speed, 1)(times)
        angle = np.r_[0, (speed[1:] + speed[:-1]).cumsum()]
        read, _ = by_angle(partial(_between, x), length, times, angle)
        x, spread = read(0, length).T, max(spread, np.ptp(speed) / speed.mean())
    return x, spread


def _between(x: Channels, start: int, stop: int) -> np.ndarray:
    return x.T[start:stop]


def _frames(x: Channels, frame: int, hop: int, turns: int) -> Iterator[np.ndarray]:
    """For each frame, the lines of the vibration and of its envelope at the `ORDERS`."""
    envelope = np.abs(scipy.fft.ifft(whitened_spectra(x)[0], x.shape[1]))
    rows, taper = np.stack([x, envelope - envelope.mean(axis=1, keepdims=True)]), hann(frame)
    padded = scipy.fft.next_fast_len(PADDING * frame, real=True)
    bins = np.round(padded / frame * turns * ORDERS).astype(int)
    for start in range(0, x.shape[1] - frame + 1, hop):
        spectra = scipy.fft.rfft(rows[..., start : start + frame] * taper, padded)
        log = np.log(np.abs(spectra[..., : bins[-1] + 1]) + 1e-20)
        # Heights over the floor, of which those that noise gives count for little.
        lines = np.logaddexp(2 * (log - scipy.ndimage.uniform_filter1d(log, 100)), np.log(4))
        lines = lines.clip(max=HIGHEST).mean(axis=1).take(bins, axis=-1, mode="clip")
        yield lines - lines.mean(axis=-1, keepdims=True)


def _shifts(frames: Iterator[np.ndarray]) -> np.ndarray:
    """By how many steps each frame's lines lie above those of the first."""
    seen, shifts = next(frames), [0]
    for frame in frames:
        last = shifts[-1]
        around = np.pad(np.roll(frame, -last, axis=-1), [(0, 0), (REACH, REACH)])
        match = np.sum(list(map(np.correlate, around, seen, strict=True)), axis=0)
        shifts.append(last + int(match.argmax()) - REACH)
        seen += np.roll(frame, -shifts[-1], axis=-1)
    return np.array(shifts)
