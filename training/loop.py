"""The training loop of every recipe: epochs, early stopping and checkpoints."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Float, Int
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..errors import TrainingError
from ..models.recipe import Recipe
from . import checkpoint
from .devices import count_slices, is_writer, make_mesh
from .ensemble import Ensemble
from .step import BY_MEMBER, BY_ROW, Batches, Loss, Stepper, compiled, rmsprop

STEPS_PER_CALL = 256  # Ctrl-C is heard between calls
CHECKPOINT_SECONDS = 2.0

Examples = Int[np.ndarray, "examples ..."]
Curves = Float[np.ndarray, "epochs 2"]  # training and validation loss; NaN without validation


class Task(NamedTuple):
    """What a recipe gives the loop. An example is an index into the data, not a copy of it."""

    loss: Loss
    data: Any
    draw: Callable[[np.random.Generator, int], Examples]  # a member's epoch; always one size
    validation: list[Examples] | None = None  # for each member


@dataclass(frozen=True)
class Run:
    """How to run training. None of this changes the model."""

    checkpoint: Path | None = None
    resume: bool = False
    progress: bool = False


class Trainer:
    """An ensemble in training, with its data on the devices."""

    def __init__(
        self, ensemble: Ensemble, task: Task, recipe: Recipe, devices: list[Any] | None = None
    ):
        self.task, self.recipe, self.members = task, recipe, ensemble.members
        self.mesh = make_mesh(ensemble.members, recipe.batch, devices)
        slices = count_slices(self.mesh, recipe.batch)
        self.stepper = Stepper(
            ensemble.graph, task.loss, self.mesh, recipe.clip, recipe.weight_decay, slices
        )
        self.train, self._validate = compiled(self.stepper)
        self.data = self.place(task.data, PartitionSpec())
        optimiser = rmsprop(recipe.clip, recipe.weight_decay)
        shapes = jax.eval_shape(jax.vmap(optimiser.init), ensemble.params)
        moments = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), shapes)
        self.state = self.place((ensemble.params, moments), BY_MEMBER)

    def place(self, tree: Any, spec: PartitionSpec) -> Any:
        sharding = NamedSharding(self.mesh, spec)
        return jax.tree.map(
            lambda a: jax.make_array_from_callback(
                np.shape(a), sharding, np.asarray(a).__getitem__
            ),
            tree,
        )

    def batches(self, examples: list[Examples], rng: np.random.Generator, per_call: int) -> Batches:
        """Cut examples into steps, filling up to whole calls and to equal shares of the devices."""
        batch, shares = self.recipe.batch, self.mesh.shape["batch"] * self.stepper.slices
        steps = -(-max(map(len, examples)) // (batch * per_call)) * per_call
        filled = np.zeros((self.members, steps * batch, *examples[0].shape[1:]), np.int32)
        present = np.zeros((self.members, steps * batch), np.float32)
        for member, own in enumerate(examples):
            filled[member, : len(own)], present[member, : len(own)] = own, 1

        def cut(array: np.ndarray) -> Any:
            array = array.reshape(self.members, steps, batch, *array.shape[2:])
            return np.pad(array, [(0, -batch % shares * (k == 2)) for k in range(array.ndim)])

        return Batches(
            cut(filled), cut(present), cut(rng.integers(2**32, size=present.shape, dtype=np.uint32))
        )

    def calls(self, epoch: int, seed: int) -> Iterator[tuple]:
        """The arguments of an epoch's calls. They depend on no state, so a run can resume."""
        rng = np.random.default_rng([seed, epoch])
        examples = [self.task.draw(rng, member) for member in range(self.members)]
        steps = -(-max(map(len, examples)) // self.recipe.batch)
        per_call = min(steps, STEPS_PER_CALL)
        batches = self.batches(examples, rng, per_call)
        for first in range(0, steps, per_call):
            index = np.arange(first, first + per_call)
            share = self.place(Batches(*(array[:, index] for array in batches)), BY_ROW)
            rates = learning_rate(self.recipe, (epoch + (index + 0.5) / steps) / self.recipe.epochs)
            yield share, self.data, rates, np.int32(min(per_call, steps - first))

    def epoch(self, number: int, seed: int) -> float:
        """Train for one epoch, and return its mean loss."""
        totals = np.zeros((self.members, 2))
        for arguments in self.calls(number, seed):
            self.state, sums = self.train(self.state, *arguments)
            totals += fetch(sums)
        return _mean_loss(totals)

    def validate(self) -> float:
        if self.task.validation is None:
            return np.nan
        batches = self.batches(self.task.validation, np.random.default_rng(0), 1)
        return _mean_loss(
            fetch(self._validate(self.state[0], self.place(batches, BY_ROW), self.data))
        )


def _mean_loss(totals: Float[np.ndarray, "members 2"]) -> float:
    loss, weight = totals.sum(axis=0)
    return float(loss / max(weight, 1e-9))


def learning_rate(recipe: Recipe, done: Float[np.ndarray, " steps"]) -> Float[np.ndarray, " steps"]:
    """The rate after a share `done` of the training."""
    shape = np.minimum(done / 0.1, 1) * (1 + np.cos(np.pi * done)) / 2 if recipe.anneal else 1
    return np.full(done.shape, recipe.learning_rate * shape, np.float32)


def fetch(tree: Any) -> Any:
    """Copy arrays to this host, from all hosts if there are several."""
    return process_allgather(tree, tiled=True) if jax.process_count() > 1 else jax.device_get(tree)


def fit(
    ensemble: Ensemble, task: Task, recipe: Recipe, seed: int, run: Run
) -> tuple[Ensemble, Curves]:
    """Train. With a patience, stop early and return the epoch of the lowest validation loss."""
    trainer = Trainer(ensemble, task, recipe)
    identity = checkpoint.fingerprint(recipe, seed, task.data, task.validation)
    best, curves = ensemble.params, np.empty((0, 2))
    if run.resume and run.checkpoint and run.checkpoint.exists():
        (state, best), curves = checkpoint.load(run.checkpoint, identity, (trainer.state, best))
        trainer.state = trainer.place(state, BY_MEMBER)
    stops_early = recipe.patience > 0 and task.validation is not None
    saved = time.monotonic()

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not run.progress) as progress:
        bar = progress.add_task(recipe.name, total=recipe.epochs, completed=len(curves))
        for epoch in range(len(curves), recipe.epochs):
            if stops_early and epoch and epoch - 1 - np.argmin(curves[:, 1]) >= recipe.patience:
                break
            loss, state = trainer.epoch(epoch, seed), fetch(trainer.state)
            if not all(np.isfinite(a).all() for a in (loss, *jax.tree.leaves(state[0]))):
                raise TrainingError(
                    f"Training diverged in epoch {epoch + 1}, with a loss of {loss:g}, so "
                    f"there is no model. Try a learning_rate below {recipe.learning_rate:g}."
                )
            curves = np.vstack([curves, [loss, trainer.validate()]])
            if not stops_early or np.argmin(curves[:, 1]) == epoch:
                best = state[0]
            if run.checkpoint and is_writer() and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                checkpoint.save(run.checkpoint, identity, (state, best), curves)
                saved = time.monotonic()
            progress.update(bar, advance=1, description=f"{recipe.name}, loss {loss:.4g}")
    return Ensemble(ensemble.architecture, best), curves
