"""Windows as indices into one table of rows, so that no row is stored once for each window."""

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Int

if TYPE_CHECKING:  # reading a file must not wait for JAX
    from jax import Array


def window_rows[Index: (np.ndarray, "Array")](
    last: Index, length: int, first: Index | None = None
) -> Index:
    """The rows of the windows that end at `last`, as (time, windows).

    A window that would begin before `first` repeats that row instead.
    """
    rows = last[None, :] + np.arange(1 - length, 1, dtype=np.int32)[:, None]
    return rows if first is None else rows.clip(min=first[None, :])


def ranges(
    starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " rows"]:
    """start, start + 1, … for each start and length, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def end_to_end(
    first: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " steps"]:
    """The rows of sequences one after another, each followed by -1 for a padded step."""
    rows = ranges(first, lengths + 1)
    rows[np.cumsum(lengths + 1) - 1] = -1
    return rows


def round_up(value: float, multiple: int) -> int:
    return multiple * int(np.ceil(value / multiple))


def packed_sequences(
    first: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"], length: int
) -> Int[np.ndarray, "sequences time"]:
    """`end_to_end`, cut into pieces of one length."""
    rows = end_to_end(first, lengths)
    return np.pad(rows, (0, -len(rows) % length), constant_values=-1).reshape(-1, length)
