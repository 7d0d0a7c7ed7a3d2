"""Updating one unit's estimate with each new row, at a cost that does not grow with its history."""

from functools import partial

import jax

from ..data.fleet.fleet import Fleet
from ..data.fleet.rows import RowReader
from ..data.options import Options
from ..models.method import Figures
from ..models.tracker import Tracker
from ..training.sealed import Tensors, digest
from .forecast import Question
from .method import LifeMethod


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
