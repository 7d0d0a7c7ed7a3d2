"""Updating one unit's estimate with each new row, at a cost that does not grow with its history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.fleet.columns import match
from ..data.fleet.fleet import Fleet, Origin
from ..errors import DataError, SettingError
from ..training import Ensemble
from . import features, history
from .fitted import Fitted
from .forecast import Question, answer, why_no_interval
from .notes import RECENT, unit_notes
from .recipes import HistoryRecipe


class Tracker:
    """Holds the LSTM's state, the rows of the baseline, and the latest few."""

    def __init__(self, fitted: Fitted, ensemble: Ensemble, question: Question):
        if not isinstance(fitted.recipe, HistoryRecipe):
            raise SettingError(
                f"The recipe {fitted.recipe.name} reads whole windows; only history can be tracked."
            )
        self._fitted, self._ensemble, self._question = fitted, ensemble, question
        self._states = ensemble.zero_states(1)
        self._first_rows = max(fitted.recipe.baseline, 1)
        self._rows = np.empty((0, 1 + len(fitted.schema.columns)))  # time, then the readings

    def update(
        self, row: Mapping[str, Any] | pd.Series | Sequence[float], time: Any = None
    ) -> dict[str, Any]:
        """Read a row, by name or as the model's columns in order, and answer as `predict` does.

        The time is `time`, else the row's time column, else one step after the last.
        """
        fitted, schema = self._fitted, self._fitted.schema
        rows = np.vstack([self._rows, self._parse(row, time)])
        if len(rows) > self._first_rows + RECENT:
            rows = np.delete(rows, self._first_rows, axis=0)
        age = rows[:, 0] - rows[0, 0] * (schema.clock.kind == "dates")
        origin = Origin("the row", clock=schema.clock, settings=schema.settings)
        fleet = Fleet(
            np.array([""]),
            np.array([len(rows)]),
            np.zeros(1),
            np.zeros(1, bool),
            rows[:, 0],
            age,
            rows[:, 1:],
            schema.columns,
            origin,
        )
        x = features.inputs(fitted.steps, fleet)[-1:, None]
        outputs, self._states = self._ensemble.go_on(x, np.ones((1, 1), bool), self._states)
        self._rows = rows
        columns = answer(
            fitted, *history.combine(outputs[:, 0]), fitted.steps[-1].late(fleet), self._question
        )
        notes = [unit_notes(fitted, fleet)[0], why_no_interval(fitted, self._question.level)]
        values = {"time": schema.clock.show(rows[-1:, 0])} | columns
        note = "; ".join(filter(None, notes))
        return {key: value[0].item() for key, value in values.items()} | {"note": note}

    def _parse(self, row: Any, time: Any) -> np.ndarray:
        schema = self._fitted.schema
        if isinstance(row, Mapping | pd.Series):
            cells = {str(key): value for key, value in row.items()}
            names = [match(name, cells) for name in schema.columns]
            if None in names:
                raise DataError(
                    f"The row lacks the model's column {schema.columns[names.index(None)]!r}. Give "
                    "NaN for a missing reading, or a list of all readings in the model's order."
                )
            if time is None and (column := match(schema.roles.get("time", "time"), cells)):
                time = cells[column]
            row = [cells[name] for name in names if name]
        tokens = [*schema.missing, *pd.to_numeric(pd.Series(schema.missing), errors="coerce")]
        row = [np.nan if value is pd.NA or value in tokens else value for value in row]
        last = self._rows[-1, 0] if len(self._rows) else None
        try:
            if time is None:
                time = schema.step + (last or 0)
            elif schema.clock.kind == "dates":
                time = pd.Timestamp(time).timestamp() / 86_400
            values = pd.to_numeric(pd.Series([time, *row], dtype=object)).to_numpy(
                float, na_value=np.nan
            )
        except (ValueError, TypeError) as error:
            raise DataError(f"The row holds something that is no number: {error}.") from error
        if len(values) != self._rows.shape[1] or np.isinf(values).any() or np.isnan(values[0]):
            raise DataError(
                f"The row needs a time and {len(schema.columns)} readings, each finite or NaN."
            )
        if last is not None and values[0] <= last:
            raise DataError(
                f"The row's time, {values[0]:g}, is not after the last. After a repair, start "
                "a new tracker."
            )
        return values
