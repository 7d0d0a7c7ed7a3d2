"""A unit's history: the plots behind its row of the work list, and the walk of `trace`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...data.fleet.fleet import Fleet
from ...models.method import Walk, passes_within
from ...rul.method import LifeMethod
from ...rul.planning.worklist import DRIVERS, WorkList
from ..charts import Chart, Line, curve, time_label
from ..page import Plots

# Each point of a history costs a forecast. So the most urgent units get many, and the rest few.
DETAILED_UNITS, MANY_POINTS, FEW_POINTS = 200, 100, 12
ADJUSTED = 0.1  # of a sensor's spread: from there on, its plot says that settings were taken out


def histories(model: LifeMethod, work: WorkList) -> Callable[[str], Plots]:
    """Works out all units' histories together. The function that it returns draws one unit's."""
    fleet, question = work.forecast.fleet, work.forecast.question
    label, life = time_label(fleet.origin.clock), fleet.life

    # The estimate at evenly spaced rows of each life, counted from its last.
    points = np.full(len(fleet.units), FEW_POINTS)
    points[work.lives[:DETAILED_UNITS]] = MANY_POINTS
    stride = -(-fleet.lengths // points)
    rows = np.flatnonzero((fleet.lengths[life] - 1 - fleet.position) % stride[life] == 0)
    estimates = model.forecast(fleet, question, rows).columns

    # The readings as they would be at one load, since a change of load would hide the wear.
    expected = model.expected(fleet)
    readings = fleet.readings - expected + np.median(expected, axis=0)
    is_adjusted = np.ptp(expected, axis=0) > ADJUSTED * pd.DataFrame(readings).std().to_numpy()

    # Each life's drivers, and then the sensors that differ most between its two halves.
    deviations = model.deviations(fleet).fillna(0)
    columns = np.array([fleet.columns.index(name) for name in deviations], int)
    half = np.sign(2 * fleet.position + 1 - fleet.lengths[life])
    moved = deviations.mul(half, axis=0).groupby(life).sum().abs()
    sensors = columns[np.lexsort((-moved, -work.forecast.drivers[:, columns].clip(0)))]

    lives, wear = (
        dict(zip(work.table["unit"], work.lives, strict=True)),
        model.describe().get("wear"),
    )

    def plots(unit: str) -> Plots:
        k = lives[unit]
        span = fleet.first[k], fleet.last[k] + 1
        shown, whole = slice(*np.searchsorted(rows, span)), slice(*span)
        time, level = fleet.time[rows[shown]], f"{100 * question.level:g}% range"
        lines = [
            Line("estimate", time, estimates["rul"][shown], "blue"),
            Line(level, time, estimates["lower"][shown], "band blue", estimates["upper"][shown]),
        ]
        charts = [Chart("Life left", label, model.schema.clock.unit, lines, (0, model.cap))]
        others = sensors[k]
        if wear:  # the reading that has a limit comes first, and as it was read
            column = fleet.columns.index(wear["column"])
            reading = curve(
                "reading", fleet.time[whole], fleet.readings[whole, column], "red", points[k]
            )
            left = np.array([estimates[name][shown][-1] for name in ("lower", "rul", "upper")])
            lines = [reading, Line("limit", [], [wear["limit"]], "level grey")]
            if left[0] < model.cap:
                lower, estimate, upper = time[-1] + left
                name = (
                    f"crossing, {level}" if left[2] < model.cap else f"crossing, {level}, or later"
                )
                lines.append(Line(name, [lower, upper], style="span amber"))
                lines.append(Line("estimate", [estimate], style="marks amber"))
            charts.append(Chart(wear["column"], label, "", lines))
            others = others[others != column]
        for column in others[: DRIVERS + 1 - len(charts)]:
            name = "reading, at the usual settings" if is_adjusted[column] else "reading"
            line = curve(name, fleet.time[whole], readings[whole, column], "red", points[k])
            charts.append(Chart(fleet.columns[column], label, "", [line]))
        return charts, ""

    return plots


def walk(model: LifeMethod, fleet: Fleet, most: int, member: int, name: str | None = None) -> Walk:
    """The last passes that fit into `most` steps. `name` is a unit's."""
    life = fleet.life_of(fleet.units[0] if name is None else name)
    passes, clock = model.passes(life), life.origin.clock
    passes = passes[:, -passes_within(most, len(passes)) :]
    rows, repeats = np.unique(passes.T.ravel(), return_inverse=True)
    table = model.forecast(life, rows=rows).table
    estimates = table[["rul", "lower", "upper"]].rename(columns={"rul": "estimate"})
    if life.known[0]:
        estimates["truth"] = life.remaining[rows].clip(max=model.cap)
    word = "date" if clock.kind == "dates" else "time"
    return Walk(
        name=f"unit {life.units[0]}",
        x=model.sequences(life, member, passes),
        places=[f"{word} {clock.text(time)}" for time in life.time[rows[repeats]]],
        estimates=estimates.dropna(axis=1, how="all").iloc[repeats],
        measure=f"{clock.unit} left, capped",
    )
