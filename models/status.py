"""Whether each unit is still running at the as-of time, for the work list and for `health`."""

import numpy as np
from jaxtyping import Float, Int

from ..data.fleet.fleet import Fleet
from ..data.fleet.present import MISSED_READINGS, long_step

STATUSES = RUNNING, SILENT, REPLACED, FAILED = "running", "silent", "replaced", "failed"


def longest_silence(fleet: Fleet, step: float, least: float = 0.0) -> float:
    """The time since its last row, past which a unit is set apart. `step` is that of training."""
    if fleet.origin.as_of is not None and fleet.lengths.max() > 1:
        step = max(step, long_step(fleet))
    return max(MISSED_READINGS * step, least)


def statuses(
    fleet: Fleet, rows: Int[np.ndarray, " n"], silence: float
) -> tuple[np.ndarray, Float[np.ndarray, " n"]]:
    """The status at each row, and the time from that row to the as-of time.

    A row that is not its life's last is running, with a time of 0. So is any row of a fleet without
    dates, unless its life has ended: each unit's counter is then its own present.
    """
    life, as_of = fleet.life[rows], fleet.origin.as_of
    is_last, since = rows == fleet.last[life], np.zeros(len(rows))
    if as_of is not None:
        since[is_last] = np.maximum(as_of - fleet.time[rows[is_last]], 0)
    ended = is_last & fleet.ended[life]
    cases = [ended & fleet.known[life], ended, since > silence]
    return np.select(cases, [FAILED, REPLACED, SILENT], RUNNING), since


def with_silence(notes: np.ndarray, status: np.ndarray, since: np.ndarray) -> np.ndarray:
    """The notes, in which that of a silent unit starts with how long it has been so."""
    notes = np.array(notes, object)
    for k in np.flatnonzero(status == SILENT):
        notes[k] = "; ".join(filter(None, (f"no reading for {since[k]:.4g} days", notes[k])))
    return notes
