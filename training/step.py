"""The compiled part of training: many RMSprop steps in one call, on each device's share."""

from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jax.stages import Wrapped
from jaxtyping import Array, Float, Int, PyTree, UInt32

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

    def summed_loss(self, params: PyTree, data: PyTree, batch: Batches, train: bool) -> tuple:
        network = nnx.merge(self.graph, params)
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

    def train(
        self, state: tuple, batches: Batches, data: PyTree, rates: Array, count: Array
    ) -> tuple:
        """Take the first `count` steps. The count is data, so a short last call reuses this."""
        optimiser = rmsprop(self.clip, self.weight_decay)

        def member(state: tuple, batches: Batches) -> tuple:
            def step(k: Array, carry: tuple) -> tuple:
                (params, moments), totals = carry
                sums, grads = self.gradient(params, data, jax.tree.map(lambda a: a[k], batches))
                updates, moments = optimiser.update(grads, moments, params)
                params = jax.tree.map(lambda p, u: p + rates[k] * u, params, updates)
                return (params, moments), totals + sums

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


def stepper_for(task: Task, devices: list[jax.Device] | None = None) -> Stepper:
    schedule, architecture, devices = task.schedule, task.architecture, devices or all_devices()
    rows = schedule.members * schedule.batch / len(devices)
    # Clipping needs the norm of the whole gradient, and a half has only its own.
    halves = schedule.clip is None and suits_halves(architecture, rows, task.length)
    mesh = make_mesh(schedule.members, schedule.batch, devices, halves)
    return Stepper(
        skeleton(architecture, is_halved(mesh))[0],
        task.loss,
        mesh,
        schedule.clip,
        schedule.weight_decay,
        count_slices(mesh, schedule.batch),
        is_wide(architecture),
    )


@cache
def compiled(stepper: Stepper) -> tuple[Wrapped, Wrapped]:
    """`train` and `validate`, jitted over the mesh."""
    jit = partial(jit_sharded, mesh=stepper.mesh, out_specs=BY_MEMBER, wide=stepper.wide)
    return (
        jit(stepper.train, in_specs=(BY_MEMBER, BY_ROW, P(), P(), P())),
        jit(stepper.validate, in_specs=(BY_MEMBER, BY_ROW, P())),
    )
