"""The shaft's angle from a channel of pulses, and a recording resampled by that angle.

Resampled so, each turn has the same number of samples, and a line that speed would smear stays
sharp. This is called order tracking.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # it loads scipy.ndimage and scipy.interpolate on first use
from jaxtyping import Float

from ....errors import DataError
from .signals import Signal

BLOCK = 2**17  # samples read at a time; the first so many show whether a channel is a tachometer
MARGIN = 32  # samples on each side of a block, in which the spline settles
HIGH = 0.65  # of the way between a channel's two levels, from which it counts as high
NEIGHBOURS = 11  # intervals, whose median is the usual one at that time
JITTER = 0.2  # of the usual interval, by which a true pulse may be early or late
MOST_MENDED = 0.2  # share of the pulses; with more, the usual interval itself is in doubt
MOST_BETWEEN = 0.1  # share of a plain tachometer's samples in the middle half of its range

Read = Callable[[int, int], np.ndarray]  # gives the samples from a start to a stop
Times = Float[np.ndarray, " _"]  # in samples


@dataclass(frozen=True, eq=False)
class Tachometer:
    """What a channel of pulses says of the shaft."""

    column: int  # of that channel in the file
    times: Times  # once a turn, since the marks around a shaft are seldom evenly spaced
    turns: Times  # that the shaft had made by then
    notes: tuple[str, ...]

    @classmethod
    def read(cls, signal: Signal, pulses: int) -> Self:
        """From a signal of that one channel, with so many `pulses` in a turn."""
        try:
            if len(signal.names) > 1:
                raise ValueError(f"it names {len(signal.names)} channels")
            seen = pulse_times(signal.read, signal.length)
            times, numbers = count_pulses(seen)
            if (whole := numbers % pulses == 0).sum() < 2:
                raise ValueError("its pulses do not make a whole turn")
        except ValueError as error:
            raise DataError(
                f"{signal.source}: `--tacho` gives no speed, since {error}. Check the channel and "
                "`--pulses`, or give `--rpm` in its place."
            ) from error
        notes = []
        if mended := len(seen) + int(numbers[-1]) + 1 - 2 * len(times):
            notes.append(f"{mended} missing or extra pulses are mended")
        if (share := np.ptp(times) / signal.length) < 1 - MOST_MENDED:
            notes.append(f"only the {share:.0%} of it that has pulses is read")
        return cls(signal.numbers[0], times[whole], numbers[whole] / pulses, tuple(notes))

    def rpm(self, rate: float) -> float:
        """The mean speed."""
        return float(60 * rate * np.ptp(self.turns) / np.ptp(self.times))

    def steady(self, signal: Signal) -> Signal:
        read, length = by_angle(signal.read, signal.length, self.times, self.turns)
        return replace(
            signal, read=read, length=length, by_angle=True, notes=signal.notes + self.notes
        )


def without_pulses(signal: Signal, tachometer: Tachometer | None, detect: bool) -> Signal:
    """Without the tachometer's channel and, with `detect`, any other that plainly is one."""
    kept = [number for number in signal.numbers if not tachometer or number != tachometer.column]
    if detect and len(kept) > 1 and signal.length:
        for number, x in zip(
            signal.numbers, signal.read(0, min(BLOCK, signal.length)).T, strict=True
        ):
            if number in kept and len(kept) > 1 and is_tachometer(x):
                kept.remove(number)
                note = f"channel {number} holds a tachometer's pulses, and is not read as vibration"
                signal = replace(signal, notes=(*signal.notes, note))
    if not kept:
        raise DataError(f"{signal.source} has no channel of vibration beside that of `--tacho`.")
    places = tuple(f"#{signal.numbers.index(number) + 1}" for number in kept)
    return signal.pick(places) if len(kept) < len(signal.numbers) else signal


def _levels(x: np.ndarray) -> np.ndarray:
    """A channel's low and high level. A few spikes are passed over, but not narrow pulses."""
    return (
        np.sort(x, axis=None).take([NEIGHBOURS // 2, -NEIGHBOURS // 2], mode="wrap").astype(float)
    )


def pulse_times(read: Read, length: int) -> Times:
    """When a channel rises to its high level, between samples if need be."""
    starts = range(0, length, BLOCK)
    ranges = [_levels(read(start, min(start + BLOCK, length))) for start in starts]
    low, high = max(ranges, key=np.ptp)
    times, was_high = [], True
    for start in starts:
        first = max(start - 1, 0)
        x = (read(first, min(start + BLOCK, length)).ravel() - low) / (high - low or 1)
        # With hysteresis: noise on an edge cannot cross both thresholds, and so counts no pulse.
        clear = np.flatnonzero((x > HIGH) | (x < 1 - HIGH))
        is_high = np.r_[was_high, x[clear] > HIGH]
        rises, was_high = clear[is_high[1:] & ~is_high[:-1]], is_high[-1]
        times.append(first + rises - (x[rises] - HIGH) / (x[rises] - x[rises - 1]))
    return np.concatenate(times)


def count_pulses(times: Times) -> tuple[Times, Times]:
    """The true pulses and the number of each, which skips those that are missing.

    Raises a ValueError, with the reason, if the pulses cannot be mended.
    """
    if len(times) < NEIGHBOURS:
        raise ValueError(f"it has only {len(times)} pulses")
    # A true pulse lies a whole number of intervals from one of its neighbours.
    steps = _in_usual_intervals(times)
    fits = (np.abs(steps - steps.round()) < JITTER) & (steps.round() > 0)
    kept = times[np.r_[fits, False] | np.r_[False, fits]]
    kept = kept[np.r_[True, _in_usual_intervals(kept).round() > 0]]  # an edge that bounced
    numbers = np.r_[0, _in_usual_intervals(kept).round().cumsum()]
    extra, missing = len(times) - len(kept), int(numbers[-1]) + 1 - len(kept)
    if extra + missing > MOST_MENDED * len(times):
        raise ValueError(
            f"of its {len(times)} pulses, {extra} are out of step, and {missing} more are missing"
        )
    return kept, numbers


def _in_usual_intervals(times: Times) -> np.ndarray:
    intervals = np.diff(times)
    return intervals / scipy.ndimage.median_filter(intervals, NEIGHBOURS, mode="mirror")


def is_tachometer(x: Float[np.ndarray, " samples"]) -> bool:
    """Does it jump between two levels, at a steady pace?"""
    low, high = float(x.min()), float(x.max())
    if np.mean(np.abs(x - (low + high) / 2) <= (high - low) / 4) > MOST_BETWEEN:
        return False
    try:
        count_pulses(pulse_times(lambda start, stop: x[start:stop], len(x)))
    except ValueError:
        return False
    return True


def by_angle(read: Read, length: int, times: Times, turns: Times) -> tuple[Read, int]:
    """A reader of the recording as if its shaft had kept its mean speed, and the new length.

    The shaft had made so many `turns` at those `times`. What lies outside them is left out.
    """
    steady = (turns - turns[0]) * (times[-1] - times[0]) / (turns[-1] - turns[0])
    recorded = scipy.interpolate.CubicSpline(steady, times)

    def read_steady(start: int, stop: int) -> np.ndarray:
        at = recorded(np.arange(start, stop))
        first = max(int(at[0]) - MARGIN, 0)
        rows = np.float32(read(first, min(int(at[-1]) + MARGIN, length)).T)
        # Kept within the recorded range, so that a clipped channel still shows as one.
        return np.column_stack(
            [
                scipy.ndimage.map_coordinates(x, [at - first], order=5, mode="mirror").clip(
                    x.min(), x.max()
                )
                for x in rows
            ]
        )

    return read_steady, int(steady[-1])
