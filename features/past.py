"""Sums and means over a life's first or latest rows. No row later than the one asked about counts.

The same calls serve arrays and an ONNX graph, so a step that uses them is its own ONNX form.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Int

from ..data.fleet.fleet import Fleet
from .graph import Either, Value, fill_missing, where

TINY = 1e-9  # a smaller weight counts as none


@dataclass(frozen=True)
class Past:
    """Where each row lies in its life.

    Arrays are (rows, columns), with one life after another. A graph's values are (time, batch,
    columns). Each method takes all rows, and answers for the `asked` ones.
    """

    position: Either  # (…, 1), from 0
    asked: Int[np.ndarray, " n"] | Value | None = None  # None for every row

    @classmethod
    def in_graph(cls, x: Value) -> Self:
        return cls((fill_missing(x[..., :1])[0] * 0.0 + 1.0).op("CumSum", 0, exclusive=1))

    @classmethod
    def of(cls, fleet: Fleet, asked: Int[np.ndarray, " n"] | None = None) -> Self:
        return cls(fleet.position[:, None], asked)

    def at(self, x: Either) -> Either:
        if self.asked is None:
            return x
        return x.take(0, self.asked) if isinstance(x, Value) else x[self.asked]

    def previous(self, x: Either) -> Either:
        """The row before each row, asked about or not; NaN at a life's first row."""
        if isinstance(x, Value):
            shifted: Either = x.cut(0, 0, 1).op("Concat", x.cut(0, 0, -1), axis=0)
        else:
            shifted = np.concatenate([x[:1], x[:-1]])
        return where(self.position > 0.5, shifted, np.nan)

    def first(self, x: Either) -> Either:
        """For each row, asked about or not: its life's first."""
        if isinstance(x, Value):
            return x.cut(0, 0, 1)
        return x[np.arange(len(x)) - self.position[:, 0]]

    def running_sum(self, x: Either) -> Either:
        """Over the whole life so far. Each life is summed apart, so the sizes may differ widely."""
        if isinstance(x, Value):
            return self.at(x.op("CumSum", 0))
        lives = np.split(x, np.flatnonzero(self.position[1:] == 0) + 1)
        return self.at(np.concatenate([life.cumsum(axis=0) for life in lives]))

    def first_sum(self, x: Either, count: int) -> Either:
        early = self.position < count - 0.5
        if isinstance(x, Value):
            return self.running_sum(where(early, x, 0.0))
        stop = self.at(np.cumsum(early))
        return _sums(x[early[:, 0]], stop, self._rows_so_far(count))

    def latest_sum(self, x: Either, count: int) -> Either:
        if isinstance(x, Value):
            total = x.op("CumSum", 0)
            return self.at(total - total.op("Pad", [count, 0, 0, 0, 0, 0]).cut(0, 0, -count))
        return _sums(x, self.at(np.arange(1, len(x) + 1)), self._rows_so_far(count))

    def latest_any(self, flags: Either, count: int) -> Either:
        if isinstance(flags, Value):
            return self.latest_sum(where(flags, 1.0, 0.0), count) > 0.5
        back = np.minimum(np.arange(count)[:, None], self.at(self.position)[:, 0])
        return flags[self.at(np.arange(len(flags))) - back].any(axis=0)

    def first_mean(self, x: Either, count: int, otherwise: Either | float = 0.0) -> Either:
        """It skips NaN, and gives `otherwise` where that leaves nothing."""
        total, weight = (self.first_sum(part, count) for part in fill_missing(x))
        return mean_of(total, weight, otherwise)

    def latest_mean(self, x: Either, count: int, otherwise: Either | float = 0.0) -> Either:
        total, weight = (self.latest_sum(part, count) for part in fill_missing(x))
        return mean_of(total, weight, otherwise)

    def _rows_so_far(self, most: int) -> Int[np.ndarray, " n"]:
        return np.minimum(self.at(self.position)[:, 0] + 1, most)


def mean_of(total: Either, weight: Either, otherwise: Either | float = 0.0) -> Either:
    return where(weight > TINY, total / np.maximum(weight, TINY), otherwise)


def _sums(x: np.ndarray, stop: Int[np.ndarray, " n"], count: Int[np.ndarray, " n"]) -> np.ndarray:
    """x[stop - count : stop].sum(axis=0) for each pair."""
    if len(stop) == 1:  # as in a tracker, at every row
        return x[stop[0] - count[0] : stop[0]].sum(axis=0, dtype=float, keepdims=True)
    running = np.zeros((len(x) + 1, x.shape[1]))
    np.cumsum(x, axis=0, dtype=float, out=running[1:])
    return running.take(stop, axis=0) - running.take(stop - count, axis=0)
