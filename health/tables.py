"""The tables that `predict` gives: a row for each unit, or for each recording."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.vibration.indicators import velocity
from ..data.vibration.window_stats import Levels
from ..features.closeup import OrderVerdict
from ..gearbox.orders import judge_orders
from ..models.method import Prediction
from ..models.status import STATUSES, longest_silence, statuses, with_silence
from .alarms import Alarms, Rows
from .inputs import MonitoredData


@dataclass(frozen=True)
class Watchlist(Prediction):
    data: MonitoredData
    alarms: Alarms
    rows: Rows  # the fleet's row that each of the table's tells of
    every_cycle: bool


def urgency(score: np.ndarray) -> np.ndarray:
    """Alarms come first, then what has no score, then the rest."""
    return np.nan_to_num(score, nan=np.nextafter(1, 0))


def of_units(alarms: Alarms, step: float) -> tuple[pd.DataFrame, Rows]:
    """Each unit at the last row in which it ran, and those rows. `step` is training's.

    Running units come first, the worst first. The others need no decision today.
    """
    fleet = alarms.fleet
    last = fleet.last[fleet.current]
    ran = np.maximum.accumulate(
        np.where(alarms.stands, fleet.first[fleet.life], np.arange(len(fleet.time)))
    )[last]
    status, silence = statuses(fleet, last, longest_silence(fleet, step))
    table = alarms.table(ran)
    table.insert(1, "status", status)
    stopped = (table["note"] + "; it stands still now, and is scored as it last ran").str.lstrip(
        "; "
    )
    table["note"] = with_silence(np.where(ran < last, stopped, table["note"]), status, silence)
    order = np.lexsort((-urgency(alarms.score[ran]), list(map(STATUSES.index, status))))
    return table.iloc[order].reset_index(drop=True), ran[order]


def worst_rows(alarms: Alarms) -> Rows:
    """Of each life. A fault in part of a recording is a fault."""
    return np.lexsort((np.nan_to_num(alarms.score), alarms.fleet.life))[alarms.fleet.last]


def furthest_channel(data: MonitoredData, alarms: Alarms, rows: Rows) -> Rows:
    """The channel whose indicators weigh most in each row's score."""
    assert data.gauge
    channel = {name: k // len(data.gauge.indicators) for k, name in enumerate(data.gauge.columns)}
    of_sensor = [channel.get(data.fleet.columns[j], -1) for j in alarms.normal.regimes.sensors]
    belongs = np.equal.outer(of_sensor, np.arange(len(data.gauge.channels)))
    return (alarms.terms(rows) ** 2 @ belongs).argmax(axis=1)


def by_orders(data: MonitoredData, alarms: Alarms, row: int) -> OrderVerdict:
    """What the named orders show in that row's recording; in alarm, from its first alarm on."""
    assert data.gauge and data.selection
    life = data.fleet.life[row]
    recording = data.selection.items[life]
    if not (data.orders and len(data.stats[life].starts)):
        return OrderVerdict("", "")
    start = data.fleet.time[alarms.onset[row]] if alarms.alarm[row] else 0
    signal = data.gauge.open(recording, data.selection.channels)
    return judge_orders(signal, recording.rpm, data.orders, (float(start), np.inf))


def of_recordings(data: MonitoredData, alarms: Alarms, rows: Rows) -> pd.DataFrame:
    """Each recording is scored by its worst stretch, in `rows`. `since` is its first alarm."""
    assert data.gauge and data.selection
    table = alarms.table(rows).drop(columns=["unit", "time"])
    table["since"] = pd.Series(data.fleet.time).where(alarms.alarm).groupby(data.fleet.life).min()
    channels, records = furthest_channel(data, alarms, rows), []
    for k, record in enumerate(table.to_dict("records")):
        recording, stats, orders = (
            data.selection.items[k],
            data.stats[k],
            by_orders(data, alarms, rows[k]),
        )
        status = "unsure" if stats.problem or np.isnan(record["score"]) else "healthy"
        status = "fault" if orders.named else "abnormal" if record["alarm"] else status
        record["note"] = "; ".join(
            filter(None, [stats.problem or record["note"], orders.note, *stats.notes])
        )
        record["channel"] = data.gauge.labels[channels[k]]
        record |= zip(Levels._fields, np.array(stats.levels.over())[:, channels[k]], strict=True)
        if recording.sensitivity:
            signal = data.gauge.open(recording, data.selection.channels)
            record["velocity"] = velocity(recording, signal)[channels[k]]
        if data.orders:
            record |= {"orders": orders.named, "p_order": orders.chance}
        records.append({"path": recording.path, "status": status} | record)
    return pd.DataFrame(records)
