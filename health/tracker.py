"""Updating one unit's score with each new row, at a cost that does not grow with its history."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..data.fleet.rows import Row, RowReader
from ..data.options import Options, RecordingOptions
from ..data.vibration.indicators import IndicatorExtractor
from ..data.vibration.reading import select
from ..models.method import Figures
from ..models.tracker import Tracker
from ..training.sealed import Tensors, digest
from .alarms import Alarms
from .inputs import SPEED
from .method import Health


def track(model: Health, options: Options) -> Tracker:
    """A tracker that keeps the rows of the two means: the life's first, and its latest."""
    views, gauge = model.normal.views, model.schema.gauge
    kept = (views.baseline, views.span) if views else (0, 1)
    others = dict(options)
    measuring = {key: others.pop(key) for key in RecordingOptions.names() if key in others}
    return Tracker(
        RowReader(replace(model.schema, gauge=None), others),
        kept,
        partial(_answer, model),
        digest([model.data_hash, *kept], [model.limits]),
        partial(_measure, gauge, measuring) if gauge else None,
    )


def _answer(model: Health, life: Fleet, memory: Tensors) -> Figures:
    """`memory` holds the time at which the alarm began, which may lie before the kept rows."""
    alarms = Alarms(life, model.normal, model.limits)
    score, alarm = float(alarms.score[-1]), bool(alarms.alarm[-1])
    times = np.append(memory.get("since", []), life.time[-1])
    if not np.isnan(score):  # a row without readings ends no alarm
        memory["since"] = times[:1] if alarm else times[:0]
    shown = model.schema.clock.show(times).tolist()
    return {
        "time": shown[-1],
        "score": score,
        "alarm": alarm,
        "since": shown[0] if alarm else None,
        "drivers": alarms.drivers(life.last)[0],
        "note": alarms.notes(life.last)[0],
    }


def _measure(gauge: IndicatorExtractor, options: dict[str, Any], row: object) -> Row:
    """The row with its recording's indicators in place of the recording."""
    cells = dict(row) if isinstance(row, Mapping | pd.Series) else {"path": row}
    if (source := cells.pop("path", None)) is None:
        return cells
    given: dict = options | {key: cells.pop(key) for key in {"rate", SPEED} & cells.keys()}
    (recording,), channels, *_ = select([source], "test", **given)
    return cells | gauge.cells(recording, channels, gauge.window_stats(recording, channels))
