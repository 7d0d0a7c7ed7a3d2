"""Small plots of a series over time, as points for the SVG of a template.

The work list has forty of them. Matplotlib would take longer over those than `predict` takes.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

WIDTH, HEIGHT = 200, 100  # of the plot's own coordinates; the page stretches them
SMOOTHED = 25  # a sensor's line is its running mean over one such part of the rows

Series = Float[np.ndarray, " rows"]


class Sparkline(NamedTuple):
    title: str
    ticks: tuple[str, str, str]  # at the top, the middle and the bottom
    band: str  # the points of a polygon
    line: str


def estimate(
    title: str, time: Series, rul: Series, lower: Series, upper: Series, cap: float
) -> Sparkline:
    return _draw(
        title, (f"{cap:g}+", f"{cap / 2:g}", "0"), time, rul / cap, lower / cap, upper / cap
    )


def sensor(title: str, time: Series, values: Series) -> Sparkline:
    """Its readings in their own unit, behind their running mean."""
    seen = ~np.isnan(values)
    if not seen.any():
        return Sparkline(title, ("", "", ""), "", "")
    low, high = values[seen].min(), values[seen].max()
    span = high - low or 2 * (abs(high) or 1)
    low = (low + high - span) / 2
    share = (values - low) / span
    mean = pd.Series(share).rolling(1 + len(share) // SMOOTHED, min_periods=1).mean().to_numpy()
    digits = max(0, 1 - int(np.floor(np.log10(span))))
    top, middle, bottom = (f"{round(low + span * k, digits):.10g}" for k in (1, 0.5, 0))
    return _draw(
        title, (top, middle, bottom), time, mean, np.fmin(share, mean), np.fmax(share, mean)
    )


def _draw(
    title: str,
    ticks: tuple[str, str, str],
    time: Series,
    line: Series,
    lower: Series,
    upper: Series,
) -> Sparkline:
    """All three series are shares of the height. The band keeps each column's extremes."""
    x = WIDTH * (time - time[0]) / (np.ptp(time) or 1)
    first = np.flatnonzero(np.diff(np.floor(x), prepend=-1))
    last = np.append(first[1:], len(x)) - 1
    x, lower, upper = x[last], np.fmin.reduceat(lower, first), np.fmax.reduceat(upper, first)
    if len(x) == 1:  # one row is drawn as a level line
        x, last, lower, upper = np.array([0, WIDTH]), last[[0, 0]], lower[[0, 0]], upper[[0, 0]]
    return Sparkline(
        title, ticks, _points(np.r_[x, x[::-1]], np.r_[upper, lower[::-1]]), _points(x, line[last])
    )


def _points(x: Series, share: Series) -> str:
    pairs = np.column_stack([x, HEIGHT * (1 - share)])[~np.isnan(share)]
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in pairs.tolist())
