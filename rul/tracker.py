"""Updating one unit's estimate with each new row, at a cost that does not grow with its history."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax

from ..data.fleet.fleet import Fleet
from ..data.fleet.rows import Row, RowReader
from ..data.options import Options
from ..models.method import Figures
from ..models.tracker import Tracker, load_states, save_states
from ..training.sealed import Tensors, digest
from .forecast import Question
from .method import LifeMethod


@dataclass
class PartsTracker:
    """Follows the parts of one machine. Each `update` answers for all of them, by name."""

    parts: dict[str, Tracker]

    def update(self, row: Row, time: object = None) -> dict[str, Figures]:
        return {name: tracker.update(row, time) for name, tracker in self.parts.items()}

    def save(self, path: str | Path) -> None:
        save_states(path, self._by_key())

    def resume(self, path: str | Path | None) -> "PartsTracker":
        load_states(path, self._by_key())
        return self

    def _by_key(self) -> dict[str, Tracker]:
        return {f"{name!r}.": tracker for name, tracker in self.parts.items()}


def track(model: LifeMethod, question: Question, options: Options) -> Tracker:
    kept, weights = model.tracked_rows(), model.networks and model.networks.params
    identity = digest([model.data_hash, model.seed, model.cap], jax.tree.leaves(weights))
    return Tracker(
        RowReader(model.schema, options), kept, partial(_answer, model, question), identity
    )


def _answer(model: LifeMethod, question: Question, life: Fleet, memory: Tensors) -> Figures:
    columns, _ = model.answer(life, life.last, question, memory)
    columns = {"time": life.origin.clock.show(life.time[-1:])} | columns
    return {name: values.item() for name, values in columns.items()}
