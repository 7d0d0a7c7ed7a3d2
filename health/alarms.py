"""From distances to the score, the alarm, since when it has held, and the sensors behind it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..data.fleet.fleet import Fleet
from ..features.chart import SAME_SPEED, UNKNOWN, Speeds
from ..features.scaling import Table
from ..models.notes import Note, join_notes
from .normal import Normal

DRIVERS = 3  # sensors that are named
MINOR = 0.5  # of the first driver's part in T, below which a sensor is not worth naming

Rows = Int[np.ndarray, " n"]


@dataclass(frozen=True)
class Alarms:
    """A model's answer at every row of a fleet."""

    fleet: Fleet
    normal: Normal
    limits: Float[np.ndarray, " views"]
    speeds: Speeds = field(default_factory=UNKNOWN.copy)  # of each row, for recordings

    @cached_property
    def seen(self) -> list[Table]:
        return self.normal.seen(self.fleet)

    @cached_property
    def by_view(self) -> Float[np.ndarray, "rows views"]:
        return self.normal.distances(self.fleet, self.seen, self.speeds) / self.limits

    @cached_property
    def missing(self) -> Bool[np.ndarray, "rows sensors"]:
        return np.isnan(self.normal.scaled(self.fleet))

    @cached_property
    def stands(self) -> Bool[np.ndarray, " rows"]:
        readings, standstill = self.fleet.readings, self.normal.standstill
        return standstill.mask(readings)[:, 0] if standstill else np.zeros(len(readings), bool)

    @cached_property
    def moved(self) -> Bool[np.ndarray, "rows steady"]:
        return self.normal.steady.moved(self.fleet.readings)

    @cached_property
    def score(self) -> Float[np.ndarray, " rows"]:
        """1 is the alarm limit. A row without a reading has none, so it is never taken for safe."""
        score = np.maximum(self.by_view.max(axis=1), self.moved.any(axis=1))
        return np.where(self.missing.all(axis=1), np.nan, score)

    @cached_property
    def alarm(self) -> Bool[np.ndarray, " rows"]:
        return self.score >= 1

    @cached_property
    def onset(self) -> Int[np.ndarray, " rows"]:
        """For a row in alarm, the first of the unbroken run. A row without a score breaks none."""
        row, fleet = np.arange(len(self.score)), self.fleet
        after_calm = np.maximum.accumulate(
            np.where(self.score < 1, row + 1, fleet.first[fleet.life])
        )
        in_alarm = np.append(np.flatnonzero(self.alarm), 0)
        return in_alarm[np.searchsorted(in_alarm[:-1], after_calm)]

    def terms(self, rows: Rows) -> Float[np.ndarray, "n sensors"]:
        """Each sensor's signed part in the score, in the view that is furthest out."""
        view, terms = (
            self.by_view[rows].argmax(axis=1),
            np.empty((len(rows), self.seen[0].shape[1])),
        )
        for k, (chart, x) in enumerate(zip(self.normal.charts, self.seen, strict=True)):
            terms[view == k] = chart.terms(x[rows[view == k]], self._speeds_at(rows[view == k]))
        return terms

    def drivers(self, rows: Rows) -> list[str]:
        """Such as "vibration high, pressure low"; empty without an alarm."""
        columns, normal = np.array(self.fleet.columns, object), self.normal
        sensors, steady = columns[normal.regimes.sensors], columns[normal.steady.columns]
        named, raised = [""] * len(rows), np.flatnonzero(self.alarm[rows])
        for k, row, terms in zip(raised, rows[raised], self.terms(rows[raised]), strict=True):
            words = [f"{name} has moved" for name in steady[self.moved[row]]]
            size = np.abs(terms) * (self.by_view[row].max() >= 1)
            words += [
                f"{sensors[j]} {'high' if terms[j] > 0 else 'low'}"
                for j in np.argsort(-size)[:DRIVERS]
                if size[j] > MINOR * size.max()
            ]
            named[k] = ", ".join(words[:DRIVERS])
        return named

    def notes(self, rows: Rows) -> list[str]:
        """What is odd about each of these rows, or about its unit."""
        fleet, regimes = self.fleet, self.normal.regimes
        sensors = np.array(fleet.columns, object)[regimes.sensors]
        life, missing = fleet.life[rows], self.missing[rows]
        unread = missing.all(axis=1, keepdims=True)
        gaps = self.normal.charts[0].speed_gaps(self._speeds_at(rows))
        notes = [
            Note(
                "the table says it failed at its last row",
                fleet.ends_in_failure[life] & (rows == fleet.last[life]),
            ),
            Note(
                "its settings are outside training's, which alone may raise the score",
                regimes.assign(fleet.readings[rows])[2] & ~self.stands[rows],
            ),
            Note(
                "its first rows were unlike the fleet's normal, so it may never have been sound",
                self._odd_start()[rows],
            ),
            Note(
                "its speed is none of training's, which alone may raise the score",
                gaps.min(axis=1) > SAME_SPEED,
            ),
            Note("no score while it stands still", self.stands[rows]),
            Note("no score without readings", unread[:, 0] & ~self.stands[rows]),
            Note("missing", missing & ~unread, sensors.tolist()),
        ]
        return join_notes(notes, len(rows))

    def _speeds_at(self, rows: Rows) -> Speeds:
        return self.speeds.take(rows, mode="clip")

    def _odd_start(self) -> Bool[np.ndarray, " rows"]:
        """Rows after a baseline that was mostly in alarm. Their own view takes it for normal."""
        fleet, baseline = self.fleet, self.normal.views.baseline if self.normal.views else np.inf
        early = fleet.position < baseline
        odd = np.bincount(fleet.life, early & (self.by_view[:, 0] >= 1)) > baseline / 2
        return odd[fleet.life] & ~early

    def table(self, rows: Rows) -> pd.DataFrame:
        fleet, show = self.fleet, self.fleet.origin.clock.show
        time, since = np.split(show(fleet.time[np.r_[rows, self.onset[rows]]]), 2)
        return pd.DataFrame(
            {
                "unit": fleet.units[fleet.life[rows]],
                "time": time,
                "score": self.score[rows],
                "alarm": self.alarm[rows],
                "since": pd.Series(since).where(self.alarm[rows]),
                "drivers": self.drivers(rows),
                "note": self.notes(rows),
            }
        )
