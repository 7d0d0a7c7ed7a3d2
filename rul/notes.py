"""What an engineer should know about a unit's readings before trusting its estimate."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from ..data.fleet.fleet import Fleet

RECENT = 30  # rows: what happened before them no longer gets a note
MIN_STUCK = 8  # equal readings; fewer happen by chance to a coarse sensor
NAMED = 3  # columns in one note


class Note(NamedTuple):
    text: str
    flags: Bool[np.ndarray, "lives ..."]  # with `names`, one for each life and name
    names: Sequence[str] = ()


def join_notes(notes: Iterable[Note], lives: int) -> list[str]:
    """One line for each life; empty if all is well."""
    lines: list[list[str]] = [[] for _ in range(lives)]
    for text, flags, names in notes:
        for life in np.flatnonzero(flags.reshape(lives, -1).any(axis=1)) if flags.any() else ():
            found = [names[k] for k in np.flatnonzero(flags[life]).tolist()] if len(names) else []
            more = f" and {len(found) - NAMED} more" if len(found) > NAMED else ""
            lines[life].append(f"{text}: {', '.join(found[:NAMED])}{more}" if found else text)
    return ["; ".join(line) for line in lines]


def recent_rows(fleet: Fleet) -> Fleet:
    if fleet.lengths.max() <= RECENT:
        return fleet
    return fleet.rows(fleet.position >= (fleet.lengths - RECENT)[fleet.life])


def runs(fleet: Fleet, column: int) -> Int[np.ndarray, " rows"]:
    """At each row, for how many rows the reading has been the same."""
    index = np.arange(len(fleet.time))
    changed = (np.diff(fleet.readings[:, column], prepend=np.nan) != 0) | (fleet.position == 0)
    return index - np.maximum.accumulate(np.where(changed, index, 0)) + 1


def longest_runs(fleet: Fleet) -> Int[np.ndarray, " columns"]:
    """What nine in ten lives stay within, so that a stuck sensor in training is no excuse."""
    by_life = [np.maximum.reduceat(runs(fleet, j), fleet.first) for j in range(len(fleet.columns))]
    longest = np.quantile(by_life, 0.9, axis=1, method="higher")
    return np.where(longest >= np.median(fleet.lengths) / 2, np.iinfo(np.int32).max, longest)


def stuck_sensors(fleet: Fleet, longest: Int[np.ndarray, " columns"]) -> Note:
    """Those that have stood still for twice as long as training's `longest_runs`."""
    stuck = fleet.readings[fleet.last] == fleet.readings[np.maximum(fleet.last - MIN_STUCK + 1, 0)]
    stuck &= (longest < len(fleet.time)) & [c not in fleet.origin.settings for c in fleet.columns]
    for j in np.flatnonzero(stuck.any(axis=0)).tolist():  # as a rule none, so this is quick
        stuck[:, j] = runs(fleet, j)[fleet.last] >= max(MIN_STUCK, 2 * int(longest[j]))
    return Note("stuck sensor", stuck, fleet.columns)
