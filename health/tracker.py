"""Updating one unit's score with each new row, at a cost that does not grow with its history."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.files.format import Options
from ..data.fleet.rows import Reading, Row, RowReader, extend
from ..data.vibration.reading.selection import select
from ..data.vibration.trends import OPTIONS
from ..errors import DataError
from ..models.method import Figures
from ..models.tracker_file import load_state, save_state
from ..training.sealed import digest
from .alarms import Alarms
from .method import Health
from .reading import SPEED


class Tracker:
    """Follows one unit. It holds the life's first rows and its latest: all that a score needs."""

    def __init__(self, model: Health, options: Options):
        views, self._model = model.normal.views, model
        self._first, self._latest = (views.baseline, views.span) if views else (0, 1)
        self._measuring = {key: value for key, value in options.items() if key in OPTIONS}
        others = {key: value for key, value in options.items() if key not in OPTIONS}
        self._reader = RowReader(replace(model.schema, gauge=None), others)
        self._last: Reading | None = None
        self._rows = np.empty((0, 2 + len(model.schema.columns)))  # time, age and the readings
        self._since = np.empty(0)  # the time at which the alarm began, if there is one

    def update(self, row: Row | str | Path, time: object = None) -> Figures:
        """Read one row, and answer as `predict` would for the table up to it.

        Args:
            row: A row of the table, by name; or the readings in the order of the model's columns.
                For a model of recordings: a file, its samples, or a row of a manifest.
            time: Instead of the row's own. Without either, it is one step after the last.
        """
        model, schema = self._model, self._model.schema
        new = self._reader.read(self._measured(row), time, self._last)
        rows, life = extend(schema, self._rows, new, self._first, self._latest)
        since = np.empty(0) if new.starts_life else self._since
        alarms = Alarms(life, model.normal, model.limits)
        score, alarm = float(alarms.score[-1]), bool(alarms.alarm[-1])
        if not np.isnan(score):  # a row without readings ends no alarm
            since = np.append(since, new.time)[: int(alarm)]
        self._last, self._rows, self._since = new, rows, since
        times = schema.clock.show(np.append(since, new.time)).tolist()
        return {
            "time": times[-1],
            "score": score,
            "alarm": alarm,
            "since": times[0] if alarm else None,
            "drivers": alarms.drivers(life.last)[0],
            "note": alarms.notes(life.last)[0],
        }

    def _measured(self, row: Row | str | Path) -> Row:
        """With a recording's indicators in its place."""
        if not (gauge := self._model.schema.gauge):
            if isinstance(row, str | Path):
                raise DataError("The model was trained on a table: give a row, and not a file.")
            return row
        cells = dict(row) if isinstance(row, Mapping | pd.Series) else {"path": row}
        if (source := cells.pop("path", None)) is None:
            return cells
        told: dict[str, Any] = self._measuring | {
            key: cells.pop(key) for key in {"rate", SPEED} & cells.keys()
        }
        (recording,), channels, _ = select([source], "test", **told)
        indicators = dict(
            zip(gauge.columns, gauge.row(gauge.survey(recording, channels)), strict=True)
        )
        return cells | {SPEED: recording.rpm or np.nan} | indicators

    def save(self, path: str | Path) -> None:
        """Write the state, from which `model.track(resume=path)` goes on."""
        save_state(path, self._identity(), self._last, {"rows": self._rows, "since": self._since})

    def restore(self, path: str | Path) -> None:
        self._last, tensors = load_state(path, self._identity())
        self._rows, self._since = tensors["rows"], tensors["since"]

    def _identity(self) -> str:
        return digest([self._model.data_hash, self._first, self._latest], [self._model.limits])
