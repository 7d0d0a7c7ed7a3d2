"""The histories that the networks train on.

Some are cut as they reach a model in practice: started late, with rows and readings missing. A
network that has seen only whole histories takes a worn unit's first rows for its normal.

They are laid end to end, with a padded step between two, and cut into sequences of one length. No
time is then spent on filling short histories up.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from ...data.fleet.fleet import Fleet
from ...data.windows import end_to_end, round_up

LIVES_IN_SEQUENCE = 1.5  # median ones, so that most histories are not cut
LENGTH_STEP = 64  # similar fleets then share a compiled program
MAX_LENGTH = 320  # the gradient has faded by then, and longer sequences leave fewer steps
EXCERPTS = 5  # of each life
SHORT, SHORT_SHARE = 0.25, 0.8  # most excerpts hold a quarter of a life, which is the hard case
# Half of the lives suffer each kind of gap, at a random rate of up to this:
AFFECTED = 0.5
DEAD_SENSORS, LOST_READINGS, EMPTY_ROWS, SKIPPED_ROWS = 0.3, 0.5, 0.2, 0.8


def partial_copies(fleet: Fleet, rows: int, rng: np.random.Generator) -> list[Fleet]:
    """Excerpts and copies with gaps, of as many random lives as hold about `rows`."""
    lives = len(fleet.units)
    some = fleet.lives(np.sort(rng.permutation(lives)[: max(1, lives * rows // len(fleet.time))]))
    excerpts = [excerpt(some, rng) for _ in range(EXCERPTS)]
    return [*excerpts[:-1], with_gaps(excerpts[-1], rng), with_gaps(some, rng)]


def excerpt(fleet: Fleet, rng: np.random.Generator) -> Fleet:
    """A stretch of each life, from a random row."""
    start = rng.integers(fleet.lengths)
    length = np.ceil(fleet.lengths * np.where(rng.random(len(start)) < SHORT_SHARE, SHORT, 1))
    since = fleet.position - start[fleet.life]
    part = fleet.rows((since >= 0) & (since < length[fleet.life]))
    if fleet.origin.clock.kind == "counter":
        return part
    # Dates do not show that a history starts late, so the network must tell from the readings.
    return replace(part, age=part.age - (part.age[part.first] - fleet.age[fleet.first])[part.life])


def with_gaps(fleet: Fleet, rng: np.random.Generator) -> Fleet:
    """Each life with skipped rows, lost readings or dead sensors, each at its own rate."""

    def rate(most: float) -> np.ndarray:
        lives = len(fleet.lengths)
        return (rng.uniform(0, most, lives) * (rng.random(lives) < AFFECTED))[:, None]

    def happens(most: float, columns: int) -> np.ndarray:
        return rng.random((len(fleet.time), columns), np.float32) < rate(most)[fleet.life]

    columns = len(fleet.columns)
    sensor = ~np.isin(fleet.columns, fleet.origin.settings)
    dead = rng.random((len(fleet.lengths), columns)) < rate(DEAD_SENSORS)
    lost = ((happens(LOST_READINGS, columns) | dead[fleet.life]) & sensor) | happens(EMPTY_ROWS, 1)
    readings = np.where(lost, np.nan, fleet.readings)
    return replace(fleet, readings=readings).rows(
        ~happens(SKIPPED_ROWS, 1)[:, 0] | (fleet.position == 0)
    )


def packed_length(lengths: Int[np.ndarray, " lives"]) -> int:
    return min(round_up(LIVES_IN_SEQUENCE * np.median(lengths), LENGTH_STEP), MAX_LENGTH)


@dataclass(frozen=True)
class Draw:
    """One epoch of a member: whole and partial histories, shuffled, of its own units."""

    histories: pd.DataFrame  # the columns fold, partial, first and length
    partial_share: float
    shape: tuple[int, int]  # (sequences, time)

    def __call__(self, rng: np.random.Generator, member: int) -> Int[np.ndarray, "sequences time"]:
        own = self.histories[self.histories["fold"] != member]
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
