"""Histories laid end to end, with a padded step between two, and cut into sequences of one length.

No time is then spent on filling short histories up.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ..data.windows import end_to_end, round_up
from ..training import Ensemble

LIVES_IN_SEQUENCE = 1.5  # median ones, so that most histories are not cut
LENGTH_STEP = 64  # similar fleets then share a compiled program
MAX_LENGTH = 320  # the gradient has faded by then, and longer sequences leave fewer steps
READ_SHAPE = (256, 16)  # (time, batch): one shape for every fleet, so that it compiles once
FEW_ROWS, FEW_SHAPE = 512, (128, 1)  # are read as one sequence: a batch would be mostly padding


def packed_length(lengths: Int[np.ndarray, " lives"]) -> int:
    return min(round_up(LIVES_IN_SEQUENCE * np.median(lengths), LENGTH_STEP), MAX_LENGTH)


@dataclass(frozen=True)
class Draw:
    """One epoch of a member: whole and partial histories, shuffled, of its own units."""

    histories: pd.DataFrame  # the columns member, partial, unit, first and length
    partial_share: float
    shape: tuple[int, int]  # (sequences, time)

    def __call__(self, rng: np.random.Generator, member: int) -> Int[np.ndarray, "sequences time"]:
        own = self.histories[self.histories["member"] == member]
        partial, first, length = (own[key].to_numpy() for key in ("partial", "first", "length"))
        (count, time), chosen = self.shape, []
        for kind, share in ((~partial, 1 - self.partial_share), (partial, self.partial_share)):
            if (pool := np.flatnonzero(kind)).size:
                wanted = np.ceil(share * (count * time) / length[pool].mean())
                chosen.append(np.resize(rng.permutation(pool), int(wanted)))
        order = rng.permutation(np.concatenate(chosen))
        rows = end_to_end(first[order], length[order])
        sequences = np.resize(rows, (max(count, len(rows) // time), time))
        # Random ones, or a very long history would fill whole epochs with its start.
        return rng.permutation(sequences)[:count]


def read_histories(
    ensemble: Ensemble,
    x: Float[np.ndarray, "#members rows inputs"],
    lengths: Int[np.ndarray, " lives"],
) -> Float[np.ndarray, "members rows outputs"]:
    """Every member's outputs at every row. No history is cut: the state carries over."""
    time, batch = READ_SHAPE if len(lengths) > 1 and x.shape[1] > FEW_ROWS else FEW_SHAPE
    first = np.cumsum(lengths) - lengths
    column = first * batch // x.shape[1]
    sequences = [end_to_end(first[column == k], lengths[column == k]) for k in range(batch)]
    outputs = np.empty((ensemble.members, x.shape[1], ensemble.architecture.outputs), np.float32)
    states = ensemble.zero_states(batch)
    for start in range(0, max(map(len, sequences)), time):
        rows = np.full((time, batch), -1)
        for k, sequence in enumerate(sequences):
            part = sequence[start : start + time]
            rows[: len(part), k] = part
        result, states = ensemble.stream(x.take(rows, axis=1), rows >= 0, states)
        outputs[:, rows[rows >= 0]] = result[:, rows >= 0]
    return outputs
