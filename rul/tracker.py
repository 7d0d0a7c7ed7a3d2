"""Updating one unit's estimate with each new row, at a cost that does not grow with its history."""

from pathlib import Path

import jax
import numpy as np

from ..data.files.format import Options
from ..data.fleet.rows import Reading, Row, RowReader, extend
from ..models.method import Figures
from ..models.tracker_file import load_state, save_state
from ..rnn import State
from ..training.sealed import digest
from .doubts import checked
from .forecast import Question
from .method import LifeMethod


class Tracker:
    """Follows one unit. It holds the networks' states, the life's first rows and its latest few."""

    def __init__(self, model: LifeMethod, question: Question, options: Options):
        self._first, self._latest = model.tracked_rows()
        self._model, self._question = model, question
        self._reader = RowReader(model.schema, options)
        self._last: Reading | None = None
        self._states: list[State] | None = None
        self._rows = np.empty((0, 2 + len(model.schema.columns)))  # time, age and the readings

    def update(self, row: Row, time: object = None) -> Figures:
        """Read one row, and answer as `predict` would for the table up to it.

        Args:
            row: A row of the table, by name; or the readings in the order of the model's columns.
            time: Instead of the row's own. Without either, it is one step after the last.
        """
        model, schema = self._model, self._model.schema
        new = self._reader.read(row, time, self._last)
        rows, life = extend(schema, self._rows, new, self._first, self._latest)
        states = None if new.starts_life else self._states
        columns, states = model.stream(life, states, self._question)
        self._last, self._rows, self._states = new, rows, states
        doubts = model.doubts_at(life, life.last)
        columns = {"time": schema.clock.show(life.time[-1:])} | checked(columns, doubts)
        note = model.unit_notes(life, self._question.level, doubts)[0]
        return {key: values.tolist()[0] for key, values in columns.items()} | {"note": note}

    def save(self, path: str | Path) -> None:
        """Write the state, from which `model.track(resume=path)` goes on."""
        states = np.concatenate(jax.tree.leaves(self._states), -1) if self._states else np.empty(0)
        save_state(path, self._identity(), self._last, {"rows": self._rows, "states": states})

    def restore(self, path: str | Path) -> None:
        self._last, tensors = load_state(path, self._identity())
        self._rows, self._states = tensors["rows"], None
        if tensors["states"].size:
            zeros, structure = jax.tree.flatten(self._model.ensemble.zero_states(1))
            edges = np.cumsum([array.shape[-1] for array in zeros])[:-1]
            self._states = jax.tree.unflatten(structure, np.split(tensors["states"], edges, -1))

    def _identity(self) -> str:
        model = self._model
        weights = jax.tree.leaves(model.networks.params) if model.networks else []
        return digest([model.data_hash, model.seed, model.cap], weights)
