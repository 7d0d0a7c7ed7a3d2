"""A tracker's whole estimate for one new row, as one compiled program."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...data.fleet.fleet import Fleet
from ...features.graph import Value
from ...features.past import Past
from ...models.compiled import JaxGraph
from ...training.sealed import Tensors
from ..forecast import Estimate, Question


class RowPrograms(dict):
    """A model's programs, one for each question. All its trackers share them."""

    def __reduce__(self) -> tuple:
        return type(self), ()  # programs cannot be pickled

    def run(self, model: Any, life: Fleet, question: Question, memory: Tensors) -> Estimate:
        if (key := question[:2]) not in self:
            self[key] = _compile(model, question)
        return self[key](life, memory)


def _compile(model: Any, question: Question) -> Callable[[Fleet, Tensors], Estimate]:
    """`model` is a `Streaming`. The program takes the tracker's rows, filled up to one length."""
    length, notes = sum(model.tracked_rows()), ([], [])  # type: ignore[var-annotated]

    @jax.jit
    def program(rows: Any, last: Any, memory: Any) -> Any:
        graph = JaxGraph(memory.pop("states", None))
        x, memory = Value(graph, rows), {name: Value(graph, a) for name, a in memory.items()}
        past = Past(Value(graph, np.arange(length, dtype=float)[:, None, None]), Value(graph, last))
        seen, curves = model.in_graph(x, past, question.times, memory)
        summary = model.grid.summary(
            curves[..., : len(model.grid.times)], question.level, model.at_cap
        )
        notes[0][:], notes[1][:] = seen.checks, model.oddities(x[..., 1:], seen, past)
        # One array, since each that comes back costs as much as the arithmetic.
        parts = [*summary.values(), curves, *(note.applies for note in notes[0] + notes[1])]
        memory = {name: value.name[0] for name, value in memory.items()}
        if graph.states is not None:
            memory["states"] = graph.states
        return jnp.concatenate([part.name[0] for part in parts], axis=1), memory

    def run(life: Fleet, memory: Tensors) -> Estimate:
        rows, last = np.zeros((length, 1, 1 + len(life.columns))), len(life.time) - 1
        rows[: last + 1, 0, 0], rows[: last + 1, 0, 1:] = life.age, life.readings
        with jax.enable_x64(), jax.numpy_rank_promotion("allow"):
            answers, after = program(rows, np.array([last]), memory)
        answers, stop = np.asarray(answers), 3 + len(question.times)  # type: ignore[arg-type]
        memory |= {name: np.asarray(array) for name, array in after.items()}
        estimate, flags = (
            Estimate._make([*answers.T[:3], answers[:, 3:stop], [], []]),
            answers[:, stop:] > 0,
        )
        if flags.any():
            for templates, found in zip(notes, (estimate.checks, estimate.notes), strict=True):
                for note in templates:
                    width = note.applies.name.shape[-1]
                    found.append(note._replace(applies=flags[:, :width]))  # type: ignore[attr-defined]
                    flags = flags[:, width:]
        return estimate

    return run
