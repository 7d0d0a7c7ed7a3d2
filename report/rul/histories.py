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

    # The readings as they would be at one load, since a change of load would hide the wear. But a
    # reading with a limit is drawn as it was read.
    wear = model.describe().get("wear") or {}
    has_limit = np.array(fleet.columns) == wear.get("column")
    expected = model.expected(fleet) * ~has_limit
    readings = fleet.readings - expected + np.median(expected, axis=0)
    is_adjusted = np.ptp(expected, axis=0) > ADJUSTED * pd.DataFrame(readings).std().to_numpy()

    # That reading first; then each life's drivers; then what differs most between its two halves.
    half = np.sign(2 * fleet.position + 1 - fleet.lengths[life])
    moved = model.deviations(fleet).mul(half, axis=0).groupby(life).sum().abs()
    is_shown = np.isin(fleet.columns, moved.columns) | has_limit
    effects = np.where(has_limit, np.inf, work.forecast.drivers.clip(0))
    sensors = np.lexsort((-moved.reindex(columns=fleet.columns), -effects))
    lives = dict(zip(work.table["unit"], work.lives, strict=True))

    def plots(unit: str) -> Plots:
        k = lives[unit]
        span = fleet.first[k], fleet.last[k] + 1
        shown, whole = slice(*np.searchsorted(rows, span)), slice(*span)
        time, level = fleet.time[rows[shown]], f"{100 * question.level:g}% range"
        rul, lower, upper = (estimates[name][shown] for name in ("rul", "lower", "upper"))
        lines = [Line("estimate", time, rul, "blue"), Line(level, time, lower, "band blue", upper)]
        charts = [Chart("Life left", label, model.schema.clock.unit, lines, (0, model.cap))]
        for column in sensors[k, is_shown[sensors[k]]][:DRIVERS]:
            name = "reading, at the usual settings" if is_adjusted[column] else "reading"
            lines = [curve(name, fleet.time[whole], readings[whole, column], "red", points[k])]
            if has_limit[column]:
                lines.append(Line("limit", [], [wear["limit"]], "level grey"))
            if has_limit[column] and lower[-1] < model.cap:
                name = f"crossing, {level}{'' if upper[-1] < model.cap else ', or later'}"
                lines.append(Line(name, time[-1] + [lower[-1], upper[-1]], style="span amber"))
                lines.append(Line("estimate", [time[-1] + rul[-1]], style="marks amber"))
            charts.append(Chart(fleet.columns[column], label, "", lines))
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
