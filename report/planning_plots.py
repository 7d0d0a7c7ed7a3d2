"""Plots for a planner: one unit's history, and a backtest."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from .figures import BLUE, GREY, RED, legend, panels, strip, styled, thinned
from .text import Record, visible

SMOOTHED = 25  # a sensor's line is its running mean over this share of the rows, as 1 in so many


@styled
def unit_history(forecast: pd.DataFrame, sensors: pd.DataFrame, cap: float, unit: str) -> Figure:
    """The estimate over time, and beside it each of a few sensors in its own unit."""
    figure, axes = strip(1 + len(sensors.columns))
    shown, time = thinned(len(forecast)), forecast["time"]
    rows, marker = forecast.iloc[shown], "." if len(forecast) < 10 else ""
    axes[0].fill_between(rows["time"], rows["lower"], rows["upper"], color=BLUE, alpha=0.18, lw=0)
    axes[0].plot(rows["time"], rows["rul"], color=BLUE, marker=marker)
    axes[0].set(title=f"Life left, in {unit}", ylim=(0, 1.05 * cap))
    axes[0].set_yticks([0, cap / 2, cap], ["0", f"{cap / 2:g}", f"{cap:g}+"])
    for panel, (name, values) in zip(axes[1:], sensors.items(), strict=True):
        # Each step's extremes are kept, so that a single alarm is not thinned away.
        for extreme in (np.fmin, np.fmax)[: 1 + (len(shown) < len(time))]:
            panel.plot(rows["time"], extreme.reduceat(values.to_numpy(), shown), color=GREY, lw=0.5)
        smooth = values.rolling(1 + len(values) // SMOOTHED, min_periods=1).mean()
        panel.plot(rows["time"], smooth.iloc[shown], color=RED, marker=marker)
        panel.set_title(visible(str(name))[:40])
        panel.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 6))
    for panel in axes:
        if time.dtype.kind == "M":
            dates_on(panel)
        else:
            panel.set_xlabel(unit)
    return figure


@styled
def backtest(reviews: pd.DataFrame, figures: Record) -> Figure:
    """Failures expected and happened, added up over the reviews; and the cost of each policy."""
    figure, (left, right) = panels(2)
    happened = reviews["known"] & (reviews["left"] <= figures["within"] * (1 + 1e-9))
    sums = reviews.assign(happened=happened).groupby("time")[
        ["happened", "expected", "age_expected"]
    ]
    sums = sums.sum().astype(float).cumsum()
    sums = sums.iloc[thinned(len(sums))]
    for name, colour in zip(sums, (RED, BLUE, GREY), strict=True):
        left.plot(sums.index, sums[name], color=colour, marker="." if len(sums) < 20 else "")
    legend(left, ["happened", "expected by the model", "expected from age alone"])
    left.set(title="Failures, added up over the reviews", ylim=(0, None))
    if reviews["time"].dtype.kind == "M":
        dates_on(left)
    else:
        left.set_xlabel(figures["time_unit"])
    policies = pd.DataFrame(figures["policies"])[::-1]
    costs = policies["cost"].replace(np.inf, np.nan)
    right.barh(policies["policy"], 100 * costs / (costs.iloc[0] or 1), color=[GREY, GREY, BLUE])
    right.set(title="Cost for the same running time", xlabel="% of running to failure")
    return figure


def dates_on(panel: Axes) -> None:
    """Few enough ticks for a narrow panel."""
    locator = AutoDateLocator(minticks=2, maxticks=5)
    panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
