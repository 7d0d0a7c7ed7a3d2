"""Dropout and input noise from one seed a sequence.

A hash of the seed and the position fuses into the operation that uses it, where JAX's own
generator is a pass of its own. It also gives a sequence the same noise on any number of devices.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

Seeds = UInt32[Array, " batch"]
INPUT_STREAM = 100  # the first `stream` for a loss's own noise; dropout takes its layer's number


def _mix(n: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """A bijection in which each input bit flips about half of the output bits."""
    n = (n ^ (n >> 16)) * jnp.uint32(0x7FEB352D)
    n = (n ^ (n >> 15)) * jnp.uint32(0x846CA68B)
    return n ^ (n >> 16)


def bits(
    seeds: Seeds, stream: int, at: Int[Array, "time #batch"], width: int
) -> UInt32[Array, "time batch width"]:
    """Random words, equal wherever `at` is. Each use within a network takes its own `stream`."""
    start = _mix(seeds + jnp.uint32(stream))[None] + (at * width).astype(jnp.uint32)
    return _mix(start[..., None] + jnp.arange(width, dtype=jnp.uint32)[None, None])


def dropout(
    x: Float[Array, "time batch width"], rate: float, seeds: Seeds | None, stream: int
) -> Float[Array, "time batch width"]:
    """Zero a share `rate` of x and scale up the rest. Without seeds, x is left as it is."""
    if seeds is None or rate == 0:
        return x
    keep = bits(seeds, stream, jnp.arange(len(x))[:, None], x.shape[2]) >= jnp.uint32(rate * 2**32)
    return jnp.where(keep, x * (1 / (1 - rate)), 0)


def approximate_normal(words: UInt32[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Nearly normal noise with mean 0 and variance 1: the sum of a word's four bytes."""
    total = (words & 255) + (words >> 8 & 255) + (words >> 16 & 255) + (words >> 24)
    mean, variance = 4 * 255 / 2, 4 * (256**2 - 1) / 12
    return (total.astype(jnp.float32) - mean) * variance**-0.5
