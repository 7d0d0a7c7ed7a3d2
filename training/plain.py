"""Training in its plainest form: one network, one device, one call for each step.

It is the reference for `trainer`, which the tests hold to the same weights.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, PyTree

from ..rnn import Network
from ..rnn.noise import Seeds
from .task import Task, rmsprop


def plain_loop(network: Network, task: Task, seed: int) -> Network:
    """A copy of `network` after all the epochs of the task's schedule."""
    schedule, data = task.schedule, jax.tree.map(jnp.asarray, task.data)
    graph, params = nnx.split(network)
    optimiser = rmsprop(schedule.clip, schedule.weight_decay)
    moments = optimiser.init(params)

    def mean_loss(params: PyTree, examples: Array, seeds: Seeds) -> Array:
        loss, weight = task.loss(nnx.merge(graph, params), data, examples, seeds)
        return loss.sum() / weight.sum()

    @jax.jit
    def step(params: PyTree, moments: PyTree, examples: Array, seeds: Seeds, rate: Array) -> PyTree:
        gradient = jax.grad(mean_loss)(params, examples, seeds)
        updates, moments = optimiser.update(gradient, moments, params)
        return jax.tree.map(lambda p, update: p + rate * update, params, updates), moments

    for epoch in range(schedule.epochs):
        rng = np.random.default_rng([seed, epoch])
        examples = task.draw(rng, 0)
        seeds = rng.integers(2**32, size=len(examples), dtype=np.uint32)  # for dropout and noise
        starts = range(0, len(examples), schedule.batch)
        for start, rate in zip(starts, schedule.rates(epoch, len(starts)), strict=True):
            batch = slice(start, start + schedule.batch)
            params, moments = step(params, moments, examples[batch], seeds[batch], rate)
    return nnx.merge(graph, params)
