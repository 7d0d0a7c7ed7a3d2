"""The default as-of time of a dated fleet: when the bulk of its units were last read.

A stray later row must not make all other units look silent, and a list of events may run on past
the readings, or hold planned work.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from .fleet import SAME_TIME, Fleet

MISSED_READINGS = 3  # units whose last readings lie within so many steps are read together
LONG_STEP = 0.9  # where rows come unevenly, a step is this quantile of them all
BULK = 5  # the present is reached by at least one in so many of the units that are read together


def long_step(fleet: Fleet) -> float:
    return float(np.nanquantile(fleet.elapsed, LONG_STEP)) if fleet.lengths.max() > 1 else 1.0


def at_present(fleet: Fleet) -> Fleet:
    """The fleet with its as-of time, and without the events that lie after that."""
    origin, step, reported = fleet.origin, long_step(fleet), fleet.reported_at
    last = np.minimum(fleet.time[fleet.last] + origin.lag, cast(float, origin.as_of))
    is_current, gap = np.isin(np.arange(len(last)), fleet.current), MISSED_READINGS * step
    latest, running = (
        np.sort(last[is_current]),
        np.sort(last[is_current & ~(reported <= last.max())]),
    )
    # The largest group of running units that were read together says how many make a bulk. One
    # unit does only if no two are read together.
    group = np.max(
        np.searchsorted(running, running + gap, "right") - np.arange(len(running)), initial=1
    )
    needed = max(min(group, 2), -(-group // BULK))
    present = float(latest[latest <= latest[-needed] + gap].max())

    # A failure is often logged a step after the unit's last reading. A replacement has happened
    # only if it falls on the present day, or within the present step if that is shorter.
    limit = np.where(
        fleet.known,
        np.maximum(present, last) + step + SAME_TIME,
        present + min(step, 1) - SAME_TIME,
    )
    ahead = is_current & (reported > limit)
    as_of = origin.clock.text(present)
    if present < latest[-1]:
        fleet = fleet.with_note(
            f"The as-of time is {as_of}, when the bulk of the fleet was last read, though "
            f"{fleet.units[last.argmax()]!r} has a later reading. For another, pass `--as-of`."
        )
    if ahead.any():
        fleet = fleet.with_note(
            f"Events after the as-of time, {as_of}, are left out, such as that of "
            f"{fleet.units[ahead.argmax()]!r}. To count them, pass a later `--as-of`."
        )
    return replace(
        fleet,
        left=np.where(ahead, 0.0, fleet.left),
        known=fleet.known & ~ahead,
        reported=np.where(ahead, np.nan, reported),
        origin=replace(fleet.origin, as_of=present),
    )
