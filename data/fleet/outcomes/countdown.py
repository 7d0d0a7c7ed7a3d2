"""A column of true remaining life."""

import numpy as np
from jaxtyping import Bool, Float, Int

from ....errors import DataError
from ..order.timeline import Timeline


def after_failure(line: Timeline, rul: Float[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """The rows that follow a RUL of 0 while it stays there or goes below: the unit is down."""
    spent = rul <= 0
    begins = spent & ~(np.roll(spent, 1) & ~line.new_run)
    start = np.maximum.accumulate(np.where(begins, np.arange(len(rul)), 0))
    return spent & (rul[start] == 0) & ~line.new_run[start] & (line.time > line.time[start])


def left_from_rul(
    line: Timeline, column: str, rul: Float[np.ndarray, " rows"], life: Int[np.ndarray, " rows"]
) -> tuple[Float[np.ndarray, " lives"], Bool[np.ndarray, " lives"]]:
    """The time left after each life's last row, and whether it is exact."""
    ends = np.flatnonzero(np.diff(life, append=-1))
    left, exact = np.zeros(len(ends)), np.zeros(len(ends), bool)
    if not (rows := np.flatnonzero(~np.isnan(rul))).size:
        return left, exact
    rul, time, life = rul[rows], line.written[rows], life[rows]
    follows, fall, span = np.diff(life) == 0, -np.diff(rul), np.diff(time)
    at_top = rul == rul.max()
    capped = (follows & (fall == 0) & (at_top & line.new_time[rows])[1:]).any()
    below = ~(at_top & capped)
    counting = follows & below[1:] & below[:-1]
    # The column may count in another unit than the time does, such as hours beside dates.
    fall, span = fall[counting], span[counting]
    pace = fall.sum() / span.sum() if span.sum() > 0 else 1.0
    rounding = 1.01 if (rul % 1 == 0).all() else 0.02 * abs(fall.sum()) / max(len(fall), 1)
    if (rul < 0).any() or pace <= 0 or (np.abs(fall - pace * span) > rounding).any():
        raise DataError(
            f"{line.sheet.source}, column {column!r}: it does not count down to 0 with the time, "
            "as remaining life does. Pass it to `--ignore`, and say what failed with `--failed` or "
            "`--all-failed`."
        )
    pace = 1.0 if abs(pace - 1) < 0.01 else pace
    latest = np.append(~follows, True)  # of each life's rows that have a RUL
    lives = life[latest]
    left[lives] = (rul[latest] / pace - (line.written[ends[lives]] - time[latest])).clip(0)
    exact[lives] = below[latest]
    return left, exact
