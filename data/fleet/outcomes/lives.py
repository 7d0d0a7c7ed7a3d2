"""From the ends that flags, lists and RUL columns give to lives: their rows, ages and outcomes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ..fleet import SAME_TIME
from ..order.timeline import Timeline

# An event that ends a life. `after` is the timeline's first row after it, and `on_row` says
# whether it falls on a reading. One that is not `failed` is a replacement.
END = np.dtype(
    {
        "names": ["run", "after", "time", "reported", "failed", "on_row"],
        "formats": [int, int, float, float, bool, bool],
    }
)
type Ends = np.ndarray  # of END


class Lives(NamedTuple):
    starts: Bool[np.ndarray, " rows"]
    born: Float[np.ndarray, " lives"]  # the time at which the age is 0
    left: Float[np.ndarray, " lives"]
    known: Bool[np.ndarray, " lives"]
    reported: Float[np.ndarray, " lives"]


def ends_on_rows(line: Timeline, rows: np.ndarray, failed: bool) -> Ends:
    """With --every, an event on any reading of a period makes that period the life's last."""
    last = np.unique(line.last_of_time[rows])
    return _ends(line.run[last], last + 1, line.time[last], line.written[last], failed, True)


def ends_at_times(
    line: Timeline,
    run: Int[np.ndarray, " events"],
    time: Float[np.ndarray, " events"],
    failed: bool,
) -> Ends:
    """A reading at the very time of an event belongs to the life that it ends."""
    after = rows_after(line, run, time)
    on_row = (after > line.first[run]) & (time - line.written[after - 1] <= SAME_TIME)
    between = _ends(run, after, time, time, failed, False)[~on_row]
    return np.concatenate([ends_on_rows(line, after[on_row] - 1, failed), between])


def _ends(*fields: np.ndarray | bool) -> Ends:
    return np.asarray(np.rec.fromarrays(np.broadcast_arrays(*fields), END))


def rows_after(
    line: Timeline, run: Int[np.ndarray, " events"], time: Float[np.ndarray, " events"]
) -> Int[np.ndarray, " events"]:
    """The first row after each time, or the one after its run's last."""
    # NumPy orders complex numbers by their real part first.
    return np.searchsorted(line.run + 1j * line.written, run + 1j * (time + SAME_TIME), "right")


def cut_into_lives(line: Timeline, ends: Ends) -> Lives:
    """Of several events between two readings, the first ends a life and the last starts one."""
    ends = _without_matched_replacements(line, ends[np.lexsort((ends["time"], ends["run"]))])
    opening = ends[ends["after"] <= line.last[ends["run"]]]
    closing = ends[ends["after"] > line.first[ends["run"]]]
    opening = opening[np.diff(opening["after"], append=-1) != 0]
    closing = closing[np.diff(closing["after"], prepend=-1) != 0]
    starts = line.new_run.copy()
    starts[opening["after"]] = True
    life, first = np.cumsum(starts) - 1, np.flatnonzero(starts)

    # A counter starts at 0. Dates do not show an age: the first reading then counts as new,
    # unless an event between readings says when the life began.
    dated = line.clock.kind == "dates"
    born = line.time[first] if dated else np.zeros(len(first))
    opening = opening[~opening["on_row"]] if dated else opening
    born[life[opening["after"]]] = np.minimum(opening["time"], line.time[opening["after"]])

    left, known = np.zeros(len(first)), np.zeros(len(first), bool)
    reported, last = np.full(len(first), np.nan), closing["after"] - 1
    left[life[last]] = closing["time"] - line.time[last]
    known[life[last]], reported[life[last]] = closing["failed"], closing["reported"]
    return Lives(starts, born, left, known, reported)


def _without_matched_replacements(line: Timeline, ends: Ends) -> Ends:
    """One within less than a step of a failure, and less than a day, is that failure's repair."""
    if ends["failed"].all() or not ends["failed"].any():
        return ends
    near = 0.999 * (min(line.step, 1) if line.clock.kind == "dates" else line.step)
    moments = ends["run"] + 1j * ends["time"]
    early, late = (
        np.searchsorted(moments[ends["failed"]], moments + 1j * d) for d in (-near, near)
    )
    return ends[ends["failed"] | (early == late)]
