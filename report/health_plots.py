"""Plots for `health`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..health.alarms import DRIVERS, Alarms
from .figures import BLUE, GREY, RED, legend, panels, strip, styled
from .text import visible

POINTS = 400  # of a trend


@styled
def trend(alarms: Alarms, row: int) -> Figure:
    """A life's score, and the sensors that weigh most in it at `row`."""
    figure, (left, right) = strip()
    fleet, rows = alarms.fleet, _life(alarms, row)
    score(left, alarms, row)
    chosen = np.argsort(-np.abs(alarms.terms(np.array([row]))[0]))[:DRIVERS]
    parts = np.array_split(rows, min(len(rows), POINTS))
    time = fleet.origin.clock.show(fleet.time[[part[-1] for part in parts]])
    z = np.where(alarms.missing[rows], np.nan, alarms.seen[0][rows])[:, chosen]
    right.plot(time, pd.DataFrame(z).groupby(np.repeat(time, list(map(len, parts)))).mean(), lw=0.9)
    names = [visible(fleet.columns[j]) for j in alarms.normal.regimes.sensors[chosen]]
    legend(right, names, loc="upper left", bbox_to_anchor=(1, 1))
    figure.subplots_adjust(right=0.84)
    right.set(
        title="The sensors behind it", ylabel="deviations from normal", xlabel=left.get_xlabel()
    )
    return figure


def score(axes: Axes, alarms: Alarms, row: int) -> None:
    """Over that row's life. A long one is thinned to its highest scores, so no alarm is lost."""
    clock, rows = alarms.fleet.origin.clock, _life(alarms, row)
    parts = np.array_split(rows, min(len(rows), POINTS))
    rows = np.array([part[np.nan_to_num(alarms.score[part]).argmax()] for part in parts])
    time, values, alarm = (
        clock.show(alarms.fleet.time[rows]),
        alarms.score[rows],
        alarms.alarm[rows],
    )
    axes.axhline(1, color=RED, lw=0.8, ls="--")
    axes.plot(time, values, color=BLUE, marker="." if len(rows) < 30 else "")
    axes.plot(time[alarm], values[alarm], ".", color=RED, ms=4)
    axes.set(
        title="Score; 1 is the alarm limit", xlabel="" if clock.kind == "dates" else clock.unit
    )
    if np.nanmax([1, *values]) > 10:
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
    else:
        axes.set_ylim(0, 1.1 * np.nanmax([1, *values]))


@styled
def separation(rows: pd.DataFrame) -> Figure:
    """The share of normal and of faulty rows that each limit would put in alarm."""
    figure, (axes,) = panels(1)
    for truth, colour in (("normal", BLUE), ("faulty", RED)):
        scores = rows["score"][rows[truth]].dropna()
        shares = np.linspace(0, 1, 201)
        if len(scores):
            axes.plot(
                np.log2(scores.quantile(shares) + 1e-9), 1 - shares, color=colour, label=truth
            )
    axes.axvline(0, color=GREY, lw=0.8, ls="--")
    axes.xaxis.set_major_formatter(lambda x, _: f"{2**x:.3g}")
    axes.set(xlabel="score", ylabel="share at or above it")
    axes.legend()
    return figure


def _life(alarms: Alarms, row: int) -> np.ndarray:
    fleet = alarms.fleet
    return np.arange(fleet.first[fleet.life[row]], fleet.last[fleet.life[row]] + 1)
