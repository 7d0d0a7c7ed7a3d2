"""Windows as indices into one table of rows, so that no row is stored once for each window."""

from typing import TypeVar

import numpy as np
from jaxtyping import Array, Int

Index = TypeVar("Index", np.ndarray, Array)


def window_rows(last: Index, length: int, first: Index | None = None) -> Index:
    """The rows of the windows that end at `last`, as (time, windows).

    A window that would begin before `first` repeats that row instead.
    """
    rows = last[None, :] + np.arange(1 - length, 1, dtype=np.int32)[:, None]
    return rows if first is None else rows.clip(min=first[None, :])


def ranges(starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]) -> Int[np.ndarray, " rows"]:
    """start, start + 1, … for each start and length, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
