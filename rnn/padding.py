"""Sequences of different lengths in one batch.

`valid` marks the real steps. A padded step clears the state, so padding may stand before or
after a sequence, or between two that share a column of the batch, and never reaches them.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Valid = Bool[Array, "... batch"] | None  # (time, batch), or (batch,) at one step


def clear[Tree](arrays: Tree, valid: Valid) -> Tree:
    """Zero the padded rows. A selection, since a product would let NaN through."""
    if valid is None:
        return arrays
    return jax.tree.map(lambda array: jnp.where(valid[..., None], array, 0), arrays)


def last_read(
    h: Float[Array, "time batch hidden"], valid: Bool[Array, "time batch"], reverse: bool
) -> Float[Array, "batch hidden"]:
    """Each sequence's output at the last real step that a direction reads."""
    t = jnp.argmax(valid, axis=0) if reverse else len(valid) - 1 - jnp.argmax(valid[::-1], axis=0)
    return h[t, jnp.arange(h.shape[1])]
