"""A unit's history: the plots behind its row of the work list, and the walk of `trace`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from ...data.fleet.fleet import Fleet
from ...models.method import Walk, passes_within
from ...rul.method import LifeMethod
from ...rul.planning.worklist import DRIVERS, WorkList
from ..charts import Chart, Line, curve, time_label
from ..page import Plots

# Each point of a history costs a forecast. So the most urgent units get many, and the rest few.
DETAILED_UNITS, MANY_POINTS, FEW_POINTS = 200, 100, 12
ADJUSTED = 0.1  # of a sensor's spread: from there on, its plot says that settings were taken out


@dataclass(frozen=True)
class Histories:
    """It works out all units' histories together, when the first is asked for."""

    model: LifeMethod
    work: WorkList

    def plots(self, life: int) -> Plots:
        fleet, cap = self.fleet, self.model.cap
        rows, label = slice(fleet.first[life], fleet.last[life] + 1), time_label(fleet.origin.clock)
        first, stop = np.searchsorted(self.estimates[0], [rows.start, rows.stop])
        time = fleet.time[self.estimates[0][first:stop]]
        rul, lower, upper = self.estimates[1][first:stop].T
        lines = [
            Line("estimate", time, rul, "blue"),
            Line(
                f"{100 * self.work.forecast.question.level:g}% range",
                time,
                lower,
                "band blue",
                upper,
            ),
        ]
        charts = [Chart("Life left", label, self.model.schema.clock.unit, lines, (0, cap))]
        for k in self.sensors[life]:
            name = "reading, at the usual settings" if self.is_adjusted[k] else "reading"
            line = curve(name, fleet.time[rows], self.readings[rows, k], "red", self.points[life])
            charts.append(Chart(fleet.columns[k], label, "", [line]))
        return charts, ""

    @property
    def fleet(self) -> Fleet:
        return self.work.forecast.fleet

    @cached_property
    def points(self) -> Int[np.ndarray, " lives"]:
        points = np.full(len(self.fleet.units), FEW_POINTS)
        points[self.work.lives[:DETAILED_UNITS]] = MANY_POINTS
        return points

    @cached_property
    def estimates(self) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, "n 3"]]:
        """Evenly spaced rows of each life, with its last; and the estimate and its range there."""
        fleet = self.fleet
        stride, to_last = -(-fleet.lengths // self.points), fleet.lengths[fleet.life] - 1
        rows = np.flatnonzero((to_last - fleet.position) % stride[fleet.life] == 0)
        table = self.model.forecast(fleet, self.work.forecast.question, rows).table
        return rows, table[["rul", "lower", "upper"]].to_numpy(float)

    @cached_property
    def expected(self) -> Float[np.ndarray, "rows columns"]:
        return self.model.expected(self.fleet)

    @cached_property
    def readings(self) -> Float[np.ndarray, "rows columns"]:
        """As they would read at one load, since a change of load would hide the wear."""
        return self.fleet.readings - self.expected + np.median(self.expected, axis=0)

    @cached_property
    def is_adjusted(self) -> Bool[np.ndarray, " columns"]:
        spread = np.ma.masked_invalid(self.readings).std(axis=0).filled(0)
        return np.ptp(self.expected, axis=0) > ADJUSTED * spread

    @cached_property
    def sensors(self) -> Int[np.ndarray, "lives shown"]:
        """Each life's drivers, and then the sensors that moved most from its start to its end."""
        fleet, deviations = self.fleet, self.model.deviations(self.fleet)
        columns = np.array([fleet.columns.index(name) for name in deviations], int)
        is_late = 2 * fleet.position >= fleet.lengths[fleet.life]
        signed = np.nan_to_num(deviations.to_numpy()) * np.where(is_late, 1, -1)[:, None]
        moved = np.abs(np.add.reduceat(signed, fleet.first))
        effects = self.work.forecast.drivers[:, columns].clip(0)
        return columns[np.lexsort((-moved, -effects))[:, :DRIVERS]]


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
        x=model.member_inputs(life, member)[passes],
        places=[f"{word} {clock.text(time)}" for time in life.time[rows[repeats]]],
        estimates=estimates.dropna(axis=1, how="all").iloc[repeats],
        measure=f"{clock.unit} left, capped",
    )
