"""The fast form of `plain`: an ensemble, on all devices, with many steps in each call."""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
from flax.training.dynamic_scale import DynamicScale
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Float, PyTree

from ..rnn.layouts import Layout
from .ensemble import Ensemble
from .mesh import make_mesh, meet
from .step import BY_MEMBER, BY_ROW, Batches, compiled, scales_loss, stepper_for
from .task import Examples, Task, rmsprop

STEPS_PER_CALL = 256  # Python notices Ctrl-C only between calls


class Trainer:
    """An ensemble in training, with its data on the devices."""

    def __init__(self, task: Task, seed: int, devices: list[jax.Device] | None = None):
        schedule = task.schedule
        ensemble = Ensemble.create(task.architecture, schedule.members, seed)
        self.task, self.seed, self.members = task, seed, schedule.members
        self.stepper = stepper_for(task, devices)
        self.mesh = self.stepper.mesh
        self.use_layout(self.stepper.layout)
        meet(make_mesh(1, 1))  # these devices have met before, so this waits for a slow host
        meet(self.mesh)
        self.data = self.place(task.data, PartitionSpec())
        optimiser = rmsprop(schedule.clip, schedule.weight_decay)
        shapes = jax.eval_shape(jax.vmap(optimiser.init), ensemble.params)
        moments = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), shapes)
        scale = None
        if scales_loss():
            scale = jax.tree.map(lambda a: np.full(self.members, a), DynamicScale())
        self.state = self.place((ensemble.params, moments, scale), BY_MEMBER)

    def use_layout(self, layout: Layout | None) -> None:
        """None is the built-in choice for each layer."""
        self.stepper = replace(self.stepper, layout=layout)
        self.train, self._validate = compiled(self.stepper)

    def place(self, tree: PyTree, spec: PartitionSpec) -> PyTree:
        """Copy arrays to the devices, split as `spec` says."""
        sharding = NamedSharding(self.mesh, spec)
        return jax.tree.map(
            lambda a: jax.make_array_from_callback(
                np.shape(a), sharding, np.asarray(a).__getitem__
            ),
            tree,
        )

    def batches(self, examples: list[Examples], rng: np.random.Generator, per_call: int) -> Batches:
        """Cut examples into steps, filling up to whole calls and to equal shares of the devices."""
        batch, shares = self.task.schedule.batch, self.mesh.shape["batch"] * self.stepper.slices
        steps = -(-max(map(len, examples)) // (batch * per_call)) * per_call
        filled = np.zeros((self.members, steps * batch, *examples[0].shape[1:]), np.int32)
        present = np.zeros((self.members, steps * batch), np.float32)
        for member, drawn in enumerate(examples):
            filled[member, : len(drawn)], present[member, : len(drawn)] = drawn, 1

        def cut(array: np.ndarray) -> PyTree:
            array = array.reshape(self.members, steps, batch, *array.shape[2:])
            widths = [(0, 0)] * array.ndim
            widths[2] = (0, -batch % shares)
            return np.pad(array, widths)

        return Batches(
            cut(filled), cut(present), cut(rng.integers(2**32, size=present.shape, dtype=np.uint32))
        )

    def calls(self, epoch: int) -> Iterator[tuple]:
        """The arguments of an epoch's calls. They depend on no state, so a run can resume."""
        rng = np.random.default_rng([self.seed, epoch])
        examples = [self.task.draw(rng, member) for member in range(self.members)]
        steps = -(-max(map(len, examples)) // self.task.schedule.batch)
        per_call = min(steps, STEPS_PER_CALL)
        batches = self.batches(examples, rng, per_call)
        rates = np.pad(self.task.schedule.rates(epoch, steps), (0, -steps % per_call))
        for first in range(0, steps, per_call):
            index = np.arange(first, first + per_call)
            share = self.place(Batches(*(array[:, index] for array in batches)), BY_ROW)
            yield share, self.data, rates[index], np.int32(min(per_call, steps - first))

    def epoch(self, number: int) -> float:
        """Train for one epoch, and return its mean loss."""
        totals = np.zeros((self.members, 2))
        for arguments in self.calls(number):
            self.state, sums = self.train(self.state, *arguments)
            totals += fetch(sums)
        return _mean_loss(totals)

    def validate(self) -> float:
        """The mean loss on the held-out examples; NaN if there are none."""
        if self.task.validation is None:
            return np.nan
        batches = self.batches(self.task.validation, np.random.default_rng(0), 1)
        return _mean_loss(
            fetch(self._validate(self.state[0], self.place(batches, BY_ROW), self.data))
        )


def _mean_loss(totals: Float[np.ndarray, "members 2"]) -> float:
    loss, weight = totals.sum(axis=0)
    return float(loss / max(weight, 1e-9))


def fetch(tree: PyTree) -> PyTree:
    """Copy arrays to this host, from all hosts if there are several."""
    return process_allgather(tree, tiled=True) if jax.process_count() > 1 else jax.device_get(tree)
