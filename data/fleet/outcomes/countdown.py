"""A column of true remaining life."""

import numpy as np
import pandas as pd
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
    table = pd.DataFrame({"life": life, "rul": rul, "time": line.written})
    end = table.groupby("life")["time"].last()
    table = table.dropna()
    change = table.groupby("life")[["rul", "time"]].diff()
    at_top = table["rul"] == table["rul"].max()
    capped = ((change["rul"] == 0) & at_top & line.new_time[table.index]).any()
    below = ~at_top if capped else table["rul"].notna()
    counting = below & below.shift(fill_value=False) & change["time"].notna()
    # The column may count in another unit than the time does, such as hours beside dates.
    fall, span = -change["rul"][counting], change["time"][counting]
    pace = fall.sum() / span.sum() if span.sum() > 0 else 1.0
    rounding = 1.01 if (table["rul"] % 1 == 0).all() else 0.02 * abs(fall.mean())
    off = (fall - pace * span).abs() > rounding
    if (table["rul"] < 0).any() or pace <= 0 or off.any():
        raise DataError(
            f"{line.sheet.source}, column {column!r}: it does not count down to 0 with the time, "
            "as remaining life does. Pass it to --ignore, and say what failed with --failed or "
            "--all-failed."
        )
    pace = 1.0 if abs(pace - 1) < 0.01 else pace
    latest = table.assign(exact=below).groupby("life").last().reindex(end.index)
    left = (latest["rul"] / pace - (end - latest["time"])).fillna(0).clip(lower=0)
    return left.to_numpy(), latest["exact"].eq(True).to_numpy()
