"""The tables that `predict` gives: a row for each unit, or for each recording."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.vibration.closeup import Closeup
from ..data.vibration.survey import Levels
from ..models.method import Prediction
from .alarms import Alarms, Rows
from .reading import Watched


@dataclass(frozen=True)
class Watchlist(Prediction):
    data: Watched
    alarms: Alarms
    rows: Rows  # the fleet's row that each of the table's tells of
    every_cycle: bool


def worst_first(alarms: Alarms, rows: Rows) -> Rows:
    """Alarms, then what has no score, then the rest; a unit that has failed needs no decision."""
    urgency = np.nan_to_num(alarms.score[rows], nan=np.nextafter(1, 0))
    return rows[np.lexsort((-urgency, alarms.fleet.ends_in_failure[alarms.fleet.life[rows]]))]


def worst_rows(alarms: Alarms) -> Rows:
    """Of each life. A fault in part of a recording is a fault."""
    return np.lexsort((np.nan_to_num(alarms.score), alarms.fleet.life))[alarms.fleet.last]


def furthest_channel(data: Watched, alarms: Alarms, rows: Rows) -> Rows:
    """The channel whose indicators weigh most in each row's score."""
    assert data.gauge
    channel = {name: k // len(data.gauge.indicators) for k, name in enumerate(data.gauge.columns)}
    of_sensor = [channel.get(data.fleet.columns[j], -1) for j in alarms.normal.regimes.sensors]
    belongs = np.equal.outer(of_sensor, np.arange(len(data.gauge.channels)))
    return (alarms.terms(rows) ** 2 @ belongs).argmax(axis=1)


def closeup(data: Watched, row: int, in_alarm: bool) -> Closeup:
    """Of a recording; in alarm, from the start of that row's stretch on."""
    assert data.gauge and data.selection
    gauge, life = data.gauge, data.fleet.life[row]
    recording, end = (
        data.selection.items[life],
        data.surveys[life].starts[-1] + gauge.framing.window,
    )
    part = (round(data.fleet.time[row] * (gauge.framing.rate or 1)) * in_alarm, int(end))
    signal = gauge.open(recording, data.selection.channels)
    return Closeup.of(signal, gauge.framing, recording.rpm, data.orders, part)


def of_recordings(data: Watched, alarms: Alarms, rows: Rows) -> pd.DataFrame:
    """Each is scored by its worst stretch, and `since` is when in it the first alarm comes."""
    assert data.gauge
    fleet, table, channels = data.fleet, alarms.table(rows), furthest_channel(data, alarms, rows)
    surveys = [data.surveys[life] for life in fleet.life[rows]]
    first = pd.Series(fleet.time).where(alarms.alarm).groupby(fleet.life).min()
    levels = [
        np.array(s.levels.over())[:, channel] if len(s.starts) else np.full(3, np.nan)
        for s, channel in zip(surveys, channels, strict=True)
    ]
    table = table.drop(columns="time").rename(columns={"unit": "path"})
    table["since"] = first.to_numpy()[fleet.life[rows]]
    table["note"] = [
        "; ".join(filter(None, [s.problem or note, *s.notes]))
        for s, note in zip(surveys, table["note"], strict=True)
    ]
    table["channel"] = np.take(data.gauge.labels, channels)
    table[list(Levels._fields)] = levels
    if data.orders:
        table["orders"] = [
            closeup(data, row, alarms.alarm[row]).named if len(s.starts) else ""
            for row, s in zip(rows, surveys, strict=True)
        ]
    return table
