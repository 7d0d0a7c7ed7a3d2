"""The same scan as `plain`, with backpropagation through time derived by hand.

With u = [h, x, 1] and the bias as the last row of W, a step is z = u·W and then the cell.
Going back through equations 9 to 4, with d for the gradient of the loss:

    dc  += dh o (1 − tanh² c)         dz_o = dh tanh(c) o (1 − o)
    dz_f = dc c_prev f (1 − f)        dz_i = dc g i (1 − i)         dz_c = dc i (1 − g²)
    dc_prev = dc f                    dh_prev = dz·W_hᵀ

Only that recurrence needs a loop. dW = Σ uᵀ·dz and dx = dz·W_xᵀ are one large product each
after it, where automatic differentiation makes two small ones at every step. The forward pass
keeps u, z and c_prev; the gates cost less to compute again than to store.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jaxtyping import Array, Float

from .cell import State, Weights, activate, advance
from .padding import Valid, clear

Scanned = tuple[State, Float[Array, "time batch hidden"]]

# Past this size the kept z falls out of a CPU's cache, and computing it again in chunks is as
# fast as reading it back, in a fraction of the memory.
CACHE_BYTES = 6 << 20
CHUNK = 25


def tuned_scan(
    weights: Weights,
    state: State,
    x: Float[Array, "time batch inputs"],
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
) -> Scanned:
    """The last state, and the output at every step."""
    W = jnp.concatenate([weights.W, weights.b[None]])
    steps, batch, _ = x.shape

    def scan(state: State, rows: tuple[Array, Valid]) -> Scanned:
        return _scan(W, state, *rows, reverse, tanh_gate)

    rows = (clear(x, valid), valid)
    if steps < 8 * CHUNK or steps * batch * W[0].nbytes < CACHE_BYTES:
        return scan(state, rows)
    return lax.platform_dependent(state, rows, cpu=partial(_in_chunks, scan, reverse), default=scan)


def _in_chunks(scan: Any, reverse: bool, state: State, rows: tuple[Array, Valid]) -> Scanned:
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


def _forward(
    W: Array, state: State, x: Array, valid: Valid, reverse: bool, tanh_gate: bool
) -> tuple[Scanned, tuple]:
    def read(state: State, row: tuple[Array, Valid]) -> tuple[State, tuple]:
        x_t, valid_t = row
        u = jnp.concatenate([state.h, x_t, jnp.ones((len(x_t), 1), x_t.dtype)], axis=-1)
        z = u @ W
        new = clear(advance(activate(z, tanh_gate), state.c), valid_t)
        return new, (new.h, u, z, state.c)

    state, (h, u, z, c_prev) = lax.scan(read, state, (x, valid), reverse=reverse)
    return (state, h), (W, u, z, c_prev, valid)


def step_back(
    z: Float[Array, "batch four_hidden"],
    c_prev: Float[Array, "batch hidden"],
    d: State,
    tanh_gate: bool,
) -> tuple[Float[Array, "batch four_hidden"], Float[Array, "batch hidden"]]:
    """dz and dc_prev from the gradient of one step's new state."""
    f, i, g, o = gates = activate(z, tanh_gate)
    tanh_c = jnp.tanh(advance(gates, c_prev).c)
    dc = d.c + d.h * o * (1 - tanh_c**2)
    dz_f = dc * c_prev * f * (1 - f)
    dz_i = dc * g * i * (1 - i)
    dz_c = dc * i * (1 - g**2)
    dz_o = d.h * tanh_c * (1 - o**2 if tanh_gate else o * (1 - o))
    return jnp.concatenate([dz_f, dz_i, dz_c, dz_o], axis=-1), dc * f


def _backward(reverse: bool, tanh_gate: bool, kept: tuple, gradients: Scanned) -> tuple:
    W, u, z, c_prev, valid = kept
    d_state, d_outputs = gradients
    steps, batch, hidden = c_prev.shape
    W_h_T = W[:hidden].T

    def back(k: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        d, z = carry
        t = k if reverse else steps - 1 - k
        at = partial(
            lax.dynamic_index_in_dim, index=t, keepdims=False, allow_negative_indices=False
        )
        if not isinstance(d_outputs, SymbolicZero):  # a last layer may use its final state only
            d = State(d.h + at(d_outputs), d.c)
        dz, dc = step_back(at(z), at(c_prev), clear(d, jax.tree.map(at, valid)), tanh_gate)
        # dz takes the place of z, which is read for the last time here.
        z = lax.dynamic_update_index_in_dim(z, dz, t, 0, allow_negative_indices=False)
        return State(dz @ W_h_T, dc), z

    d_state = State(
        *(jnp.zeros(d.shape, d.dtype) if isinstance(d, SymbolicZero) else d for d in d_state)
    )
    d_state, dz = lax.fori_loop(0, steps, back, (d_state, z))
    dz = dz.reshape(steps * batch, -1)
    dW = u.reshape(steps * batch, -1).T @ dz
    dx = (dz @ W[hidden:-1].T).reshape(steps, batch, -1)
    return dW, d_state, dx, None


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _scan(
    W: Array, state: State, x: Array, valid: Valid, reverse: bool, tanh_gate: bool
) -> Scanned:
    return _forward(W, state, x, valid, reverse, tanh_gate)[0]


def _forward_for_gradient(*arguments: Any) -> tuple[Scanned, tuple]:
    *arrays, reverse, tanh_gate = arguments
    W, state, x, valid = custom_vjp_primal_tree_values(arrays)
    return _forward(W, state, x, valid, reverse, tanh_gate)


_scan.defvjp(_forward_for_gradient, _backward, symbolic_zeros=True)
