"""From the ends that flags, lists and RUL columns give to lives: their rows, ages and outcomes."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from .timeline import Timeline

# Events, a row each: `run`; `after`, the first row of the timeline after it; `time`; `failed`,
# else it is a replacement; `reported`; and `on_row`, if it falls on a reading.
Ends: TypeAlias = pd.DataFrame


class Lives(NamedTuple):
    starts: Bool[np.ndarray, " rows"]
    born: Float[np.ndarray, " lives"]  # the time at which the age is 0
    left: Float[np.ndarray, " lives"]
    known: Bool[np.ndarray, " lives"]
    reported: Float[np.ndarray, " lives"]


def ends_on_rows(line: Timeline, rows: np.ndarray, failed: bool) -> Ends:
    """With --every, an event on any reading of a period makes that period the life's last."""
    last = np.unique(line.last_of_time[rows])
    return pd.DataFrame(
        {"run": line.run[last], "after": last + 1, "time": line.time[last], "failed": failed}
        | {"reported": line.written[last], "on_row": True}
    )


def ends_at_times(
    line: Timeline,
    run: Int[np.ndarray, " events"],
    time: Float[np.ndarray, " events"],
    failed: bool,
) -> Ends:
    """A reading at the very time of an event belongs to the life that it ends."""
    after = rows_after(line, run, time)
    on_row = (after > line.first[run]) & np.isclose(line.written[after - 1], time, 0, 1e-9)
    between = pd.DataFrame(
        {"run": run, "after": after, "time": time, "failed": failed}
        | {"reported": time, "on_row": False}
    )
    return pd.concat([ends_on_rows(line, after[on_row] - 1, failed), between[~on_row]])


def rows_after(
    line: Timeline, run: Int[np.ndarray, " events"], time: Float[np.ndarray, " events"]
) -> Int[np.ndarray, " events"]:
    """The first row after each time, or the one after its run's last."""
    # NumPy orders complex numbers by their real part first.
    return np.searchsorted(line.run + 1j * line.written, run + 1j * (time + 1e-9), "right")


def cut_into_lives(line: Timeline, ends: Ends) -> Lives:
    """Of several events between two readings, the first ends a life and the last starts one."""
    ends = _without_matched_replacements(line, ends).sort_values(["run", "after", "time"])
    starts = line.new_run.copy()
    opening = ends[ends["after"] <= line.last[ends["run"]]].drop_duplicates("after", keep="last")
    closing = ends[ends["after"] > line.first[ends["run"]]].drop_duplicates("after")
    starts[opening["after"]] = True
    life, first = np.cumsum(starts) - 1, np.flatnonzero(starts)

    # A counter starts at 0. Dates do not show an age: the first reading then counts as new,
    # unless an event between readings says when the life began.
    dated = line.clock.kind == "dates"
    born = line.time[first] if dated else np.zeros(len(first))
    opening = opening[~opening["on_row"]] if dated else opening
    born[life[opening["after"]]] = np.minimum(opening["time"], line.time[opening["after"]])

    left, known = np.zeros(len(first)), np.zeros(len(first), bool)
    reported, last = np.full(len(first), np.nan), closing["after"].to_numpy() - 1
    left[life[last]] = closing["time"] - line.time[last]
    known[life[last]], reported[life[last]] = closing["failed"], closing["reported"]
    return Lives(starts, born, left, known, reported)


def _without_matched_replacements(line: Timeline, ends: Ends) -> Ends:
    """One within less than a step of a failure, and less than a day, is that failure's repair."""
    near = 0.999 * (min(line.step, 1) if line.clock.kind == "dates" else line.step)
    ends = ends.sort_values("time", ignore_index=True)
    failures = ends.loc[ends["failed"], ["run", "time"]].assign(matched=1.0)
    nearest = pd.merge_asof(
        ends, failures, on="time", by="run", tolerance=near, direction="nearest"
    )
    return ends[ends["failed"] | nearest["matched"].isna()]
