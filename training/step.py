"""The compiled part of training: many RMSprop steps in one call, on each device's share."""

from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from flax.training.dynamic_scale import DynamicScale
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jax.stages import Wrapped
from jaxtyping import Array, Float, Int, PyTree, UInt32

from ..rnn import layouts
from ..rnn.layouts import Layout
from . import tuning
from .devices import all_devices
from .ensemble import skeleton
from .halves import both_halves, own_half
from .mesh import (
    count_slices,
    is_halved,
    is_wide,
    jit_sharded,
    make_mesh,
    over_members,
    suits_halves,
)
from .task import Loss, Task, rmsprop

BY_MEMBER = P("member")
BY_ROW = P("member", None, "batch")


class Batches(NamedTuple):
    """What to read at each step. The data itself stays on the device."""

    examples: Int[Array, "..."]  # as `present`, and an example may have an axis of its own
    present: Float[Array, "*members steps batch"]  # 0 where a short batch is filled up
    seeds: UInt32[Array, "*members steps batch"]


@dataclass(frozen=True)
class Stepper:
    """Everything that a compiled step depends on. Equal steppers share one program."""

    graph: nnx.GraphDef
    loss: Loss
    mesh: Mesh
    clip: float | None = None
    weight_decay: float = 0
    slices: int = 1  # of a device's share of the batch, taken in turn
    wide: bool = False
    layout: Layout | None = None  # in place of the built-in choice

    def summed_loss(self, params: PyTree, data: PyTree, batch: Batches, train: bool) -> tuple:
        network = nnx.merge(self.graph, params)
        with layouts.forced(self.layout):
            loss, weight = self.loss(network, data, batch.examples, batch.seeds if train else None)
        return (loss * batch.present).sum(), (weight * batch.present).sum()

    def gradient(self, params: PyTree, data: PyTree, batch: Batches) -> tuple[Array, PyTree]:
        """The whole batch's summed loss and weight, and the gradient of their ratio."""
        of = partial(jax.value_and_grad(self.summed_loss, has_aux=True), params, data, train=True)
        if self.slices == 1:
            totals, grads = of(batch)
        else:
            parts = jax.tree.map(lambda a: a.reshape(self.slices, -1, *a.shape[1:]), batch)
            zeros = jax.tree.map(jnp.zeros_like, ((0.0, 0.0), params))
            (totals, grads), _ = lax.scan(
                lambda sums, part: (jax.tree.map(jnp.add, sums, of(part)), None), zeros, parts
            )
        (loss, weight), grads = lax.psum((totals, grads), "batch")
        scale = 1 / jnp.maximum(weight, 1e-9)
        return jnp.stack([loss, weight]), jax.tree.map(lambda g: g * scale, grads)

    def scaled_gradient(
        self, params: PyTree, data: PyTree, batch: Batches, scale: DynamicScale
    ) -> tuple[Array, PyTree, DynamicScale, Array]:
        """`gradient` for float16, in which small gradients would round to zero.

        The loss is multiplied by `scale`, and its gradient divided by it again. The scale adapts,
        so it comes back too, and so does whether the gradient stayed finite.
        """

        def mean_loss(params: PyTree) -> tuple[Array, Array]:
            loss, weight = self.summed_loss(params, data, batch, True)
            return loss / jnp.maximum(lax.pmean(weight, "batch"), 1e-9), jnp.stack([loss, weight])

        of = scale.value_and_grad(mean_loss, has_aux=True, axis_name="batch")
        scale, finite, (_, sums), grads = of(params)
        return lax.psum(sums, "batch"), grads, scale, finite

    def train(
        self, state: tuple, batches: Batches, data: PyTree, rates: Array, count: Array
    ) -> tuple:
        """Take the first `count` steps. The count is data, so a short last call reuses this."""
        optimiser = rmsprop(self.clip, self.weight_decay)

        def member(state: tuple, batches: Batches) -> tuple:
            def step(k: Array, carry: tuple) -> tuple:
                (params, moments, scale), totals = carry
                batch = jax.tree.map(lambda a: a[k], batches)
                if scale is None:
                    sums, grads = self.gradient(params, data, batch)
                else:
                    sums, grads, scale, finite = self.scaled_gradient(params, data, batch, scale)
                updates, new_moments = optimiser.update(grads, moments, params)
                new = jax.tree.map(lambda p, u: p + rates[k] * u, params, updates), new_moments
                if scale is not None:  # a step that overflowed is left out
                    new = optax.tree.where(finite, new, (params, moments))
                return (*new, scale), totals + sums

            state, totals = lax.fori_loop(0, count, step, (self._share(state), jnp.zeros(2)))
            return both_halves(state), totals

        return over_members(member, self.mesh, state, batches)

    def validate(self, params: PyTree, batches: Batches, data: PyTree) -> Float[Array, "members 2"]:
        def member(params: PyTree, batches: Batches) -> Array:
            params = self._share(params)
            sums = lax.map(lambda batch: self.summed_loss(params, data, batch, False), batches)
            return lax.psum(jnp.stack(sums).sum(axis=1), "batch")

        return over_members(member, self.mesh, params, batches)

    def _share(self, weights: PyTree) -> PyTree:
        return own_half(weights) if is_halved(self.mesh) else weights


def scales_loss() -> bool:
    return layouts.activations.value == "float16"


def stepper_for(task: Task, devices: list[jax.Device] | None = None) -> Stepper:
    """On all the `devices` given, or else on as many as help."""
    schedule, architecture = task.schedule, task.architecture
    rows = schedule.members * schedule.batch / len(devices or all_devices())
    # Clipping and loss scaling look at the whole gradient, and a half has only its own.
    whole = schedule.clip is not None or scales_loss()
    halves = not whole and suits_halves(architecture, rows, task.length)
    mesh = make_mesh(schedule.members, schedule.batch, devices, halves, spread=bool(devices))
    return Stepper(
        skeleton(architecture, is_halved(mesh))[0],
        task.loss,
        mesh,
        schedule.clip,
        schedule.weight_decay,
        count_slices(mesh, schedule.batch),
        is_wide(architecture),
        tuning.winners().get(tuning.case_of(task, mesh)),
    )


@cache
def compiled(stepper: Stepper) -> tuple[Wrapped, Wrapped]:
    """`train` and `validate`, jitted over the mesh."""
    jit = partial(jit_sharded, mesh=stepper.mesh, out_specs=BY_MEMBER, wide=stepper.wide)
    return (
        jit(stepper.train, in_specs=(BY_MEMBER, BY_ROW, P(), P(), P())),
        jit(stepper.validate, in_specs=(BY_MEMBER, BY_ROW, P())),
    )
