"""The plot of a backtest."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from .figures import BLUE, GREY, RED, legend, panels, styled, thinned
from .text import Record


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
