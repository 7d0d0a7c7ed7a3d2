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

from .ensemble import skeleton
from .mesh import count_slices, jit_sharded, make_mesh, over_members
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

            return lax.fori_loop(0, count, step, (state, jnp.zeros(2)))

        return over_members(member, self.mesh, state, batches)

    def validate(self, params: PyTree, batches: Batches, data: PyTree) -> Float[Array, "members 2"]:
        def member(params: PyTree, batches: Batches) -> Array:
            sums = lax.map(lambda batch: self.summed_loss(params, data, batch, False), batches)
            return lax.psum(jnp.stack(sums).sum(axis=1), "batch")

        return over_members(member, self.mesh, params, batches)


def stepper_for(task: Task, devices: list[jax.Device] | None = None) -> Stepper:
    schedule = task.schedule
    mesh = make_mesh(schedule.members, schedule.batch, devices)
    graph, slices = skeleton(task.architecture)[0], count_slices(mesh, schedule.batch)
    return Stepper(graph, task.loss, mesh, schedule.clip, schedule.weight_decay, slices)


@cache
def compiled(stepper: Stepper) -> tuple[Wrapped, Wrapped]:
    """`train` and `validate`, jitted over the mesh."""
    return (
        jit_sharded(stepper.train, stepper.mesh, (BY_MEMBER, BY_ROW, P(), P(), P()), BY_MEMBER),
        jit_sharded(stepper.validate, stepper.mesh, (BY_MEMBER, BY_ROW, P()), BY_MEMBER),
    )
