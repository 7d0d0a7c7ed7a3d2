"""The compiled part of training: many RMSprop steps in one call, on each device's share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Float, Int, UInt32

from ..rnn import Network
from ..rnn.noise import Seeds
from .devices import over_members, spread

# (network, data, examples, seeds or None) -> each example's summed loss, and its weight
Loss = Callable[[Network, Any, Array, Seeds | None], tuple[Array, Array]]

BY_MEMBER = P("member")
BY_ROW = P("member", None, "batch")


class Batches(NamedTuple):
    """What to read at each step. The data itself stays on the device."""

    examples: Int[Array, "*members steps batch"]  # an example may have an axis of its own
    present: Float[Array, "*members steps batch"]  # 0 where a short batch is filled up
    seeds: UInt32[Array, "*members steps batch"]


def rmsprop(clip: float = 0, weight_decay: float = 0) -> optax.GradientTransformation:
    """RMSprop as in Keras 2, at a rate of 1: the rate is data, so a schedule compiles nothing."""
    return optax.chain(
        optax.clip_by_global_norm(clip) if clip else optax.identity(),
        optax.rmsprop(1.0, decay=0.9, eps=1e-7, eps_in_sqrt=False),
        optax.add_decayed_weights(-weight_decay) if weight_decay else optax.identity(),
    )


@dataclass(frozen=True)
class Stepper:
    """Everything that a compiled step depends on. Equal steppers share one program."""

    graph: nnx.GraphDef
    loss: Loss
    mesh: Mesh
    clip: float = 0
    weight_decay: float = 0
    slices: int = 1  # of a device's share of the batch, taken in turn

    def summed_loss(self, params: Any, data: Any, batch: Batches, train: bool) -> tuple:
        network = nnx.merge(self.graph, params)
        loss, weight = self.loss(network, data, batch.examples, batch.seeds if train else None)
        return (loss * batch.present).sum(), (weight * batch.present).sum()

    def gradient(self, params: Any, data: Any, batch: Batches) -> tuple[Array, Any]:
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

    def train(self, state: tuple, batches: Batches, data: Any, rates: Array, count: Array) -> tuple:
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

    def validate(self, params: Any, batches: Batches, data: Any) -> Float[Array, "members 2"]:
        def member(params: Any, batches: Batches) -> Array:
            sums = lax.map(lambda batch: self.summed_loss(params, data, batch, False), batches)
            return lax.psum(jnp.stack(sums).sum(axis=1), "batch")

        return over_members(member, self.mesh, params, batches)


@cache
def compiled(stepper: Stepper) -> tuple[Any, Any]:
    """`train` and `validate`, jitted over the mesh."""
    return (
        spread(stepper.train, stepper.mesh, (BY_MEMBER, BY_ROW, P(), P(), P()), BY_MEMBER),
        spread(stepper.validate, stepper.mesh, (BY_MEMBER, BY_ROW, P()), BY_MEMBER),
    )
