"""Whether a recording can be judged at all: it may be too short, silent or clipped."""

import numpy as np
from jaxtyping import Bool

from .reading.signals import Samples
from .resampling import Windows

STILL = 1e-5  # of its level: a channel that moves less shows only float32's rounding
SILENT_SHARE = 0.5  # of the windows; with fewer, the rest is still worth judging
CLIPPED_SHARE = 0.002  # of the samples; clipping that much already lifts a quiet band's level
CHANCE_REPEATS = 4  # of its extreme value, which a quantised channel may show unclipped


class Quality:
    """Sees a recording block by block."""

    def __init__(self) -> None:
        self.heard: list[Bool[np.ndarray, " windows"]] = []
        self._extremes: list[tuple[np.ndarray, np.ndarray]] = []  # and how often each occurs
        self._samples = 0

    def add(self, raw: Samples, windows: Windows) -> Bool[np.ndarray, " windows"]:
        """Take in a block as recorded, and return in which of its windows every channel moves."""
        rows = np.ascontiguousarray(raw.T)
        high, low = rows.max(axis=1, keepdims=True), rows.min(axis=1, keepdims=True)
        counts = [np.count_nonzero(rows == limit, axis=1) for limit in (high, low)]
        self._extremes.append((np.r_[high[:, 0], -low[:, 0].astype(float)], np.concatenate(counts)))
        self._samples += len(raw)
        moves = np.ptp(windows, axis=-1) > STILL * np.abs(windows[..., 0]) + 1e-30
        self.heard.append(moves.all(axis=1))
        return self.heard[-1]

    @property
    def is_heard(self) -> bool:
        return bool(self.heard) and np.concatenate(self.heard).mean() >= SILENT_SHARE

    def problem(self, window: int, rate: float | None) -> str:
        """Completes "the recording is …"; empty for a sound one."""
        if not self.heard:
            return f"too short: a window has {window} samples" + (
                f" at {rate:g} Hz" if rate else ""
            )
        if not self.is_heard:
            return "silent: a channel does not move"
        extremes, counts = map(np.array, zip(*self._extremes, strict=True))
        at_limit = (counts * (extremes == extremes.max(axis=0, keepdims=True))).sum(axis=0)
        by_channel = np.where(at_limit > CHANCE_REPEATS, at_limit, 0).reshape(2, -1).sum(axis=0)
        share = by_channel.max() / self._samples
        return f"clipped: {share:.1%} of the samples are at the limit" * bool(share > CLIPPED_SHARE)
