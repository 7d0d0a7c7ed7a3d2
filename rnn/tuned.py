"""The fast scan: it hands `backprop` to JAX, and keeps long sequences in a CPU's cache."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import CustomVJPPrimal, custom_vjp_primal_tree_values
from jaxtyping import Array

from .backprop import Matrix, Residuals, backward, forward
from .cell import State, Weights
from .padding import Valid, clear
from .plain import Scanned, Sequences

# Past this size the stored z falls out of a CPU's cache, and computing it again in chunks is as
# fast as reading it back, in a fraction of the memory.
CACHE_BYTES = 6 << 20
CHUNK = 25  # steps
MIN_CHUNKS = 8  # fewer save too little memory to pay for a second forward pass

Rows = tuple[Array, Valid]


def tuned_scan(
    weights: Weights,
    state: State,
    x: Sequences,
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
) -> Scanned:
    """`plain_scan`, with the same arguments and result, and a faster reverse-mode gradient."""
    W = jnp.concatenate([weights.W, weights.b[None]])
    steps, batch, _ = x.shape

    def scan(state: State, rows: Rows) -> Scanned:
        return _scan(W, state, *rows, reverse, tanh_gate)

    rows = (clear(x, valid), valid)
    if steps < MIN_CHUNKS * CHUNK or steps * batch * W[0].nbytes < CACHE_BYTES:
        return scan(state, rows)
    return lax.platform_dependent(state, rows, cpu=partial(_in_chunks, scan, reverse), default=scan)


def _in_chunks(
    scan: Callable[[State, Rows], Scanned], reverse: bool, state: State, rows: Rows
) -> Scanned:
    """Scan, keeping only each chunk's first state for the gradient."""
    steps = len(rows[0])
    spare = steps % CHUNK
    whole = slice(spare, steps) if reverse else slice(0, steps - spare)
    rest = slice(0, spare) if reverse else slice(steps - spare, steps)
    chunks = jax.tree.map(lambda a: a[whole].reshape(-1, CHUNK, *a.shape[1:]), rows)
    state, h = lax.scan(jax.checkpoint(scan, prevent_cse=False), state, chunks, reverse=reverse)
    h = h.reshape(-1, *h.shape[2:])
    if spare:
        state, tail = scan(state, jax.tree.map(lambda a: a[rest], rows))
        h = jnp.concatenate([tail, h] if reverse else [h, tail])
    return state, h


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _scan(
    W: Matrix, state: State, x: Sequences, valid: Valid, reverse: bool, tanh_gate: bool
) -> Scanned:
    return forward(W, state, x, valid, reverse, tanh_gate)[0]


def _forward_for_gradient(*arguments: CustomVJPPrimal) -> tuple[Scanned, Residuals]:
    *arrays, reverse, tanh_gate = arguments
    W, state, x, valid = custom_vjp_primal_tree_values(arrays)
    return forward(W, state, x, valid, bool(reverse), bool(tanh_gate))


_scan.defvjp(_forward_for_gradient, backward, symbolic_zeros=True)
