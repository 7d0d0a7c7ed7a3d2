"""Backpropagation through time, derived by hand.

With u = [h, x, 1] and the bias as the last row of W, a step is z = u·W and then the cell.
Going back through equations 9 to 4, with d for the gradient of the loss:

    dc  += dh o (1 − tanh² c)         dz_o = dh tanh(c) o (1 − o)
    dz_f = dc c_prev f (1 − f)        dz_i = dc g i (1 − i)         dz_c = dc i (1 − g²)
    dc_prev = dc f                    dh_prev = dz·W_hᵀ

Only that recurrence needs a loop. dW = Σ uᵀ·dz and dx = dz·W_xᵀ are one large product each
after it, where automatic differentiation makes two small ones at every step.

Where x·W_x + b is hoisted out of the loop, that sum is the input, u is h alone, and dx is dz.

In mixed precision x has 16 bits. So do the factors of each product, and what is stored for each
step. The state, c_prev, the sums and dW keep the 32 bits of W.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from .cell import Gates, State, activate, advance
from .layouts import Layout, product, scan_over, times
from .padding import Valid, clear
from .plain import Scanned, Sequences

Matrix = Float[Array, "width four_hidden"]
Hidden = Float[Array, "*batch hidden"]


def step_back(
    gates: Gates, c_prev: Hidden, d: State, tanh_gate: bool
) -> tuple[list[Hidden], Hidden]:
    """The four parts of dz, and dc_prev, from the gradient `d` of one step's new state."""
    f, i, g, o = gates
    tanh_c = jnp.tanh(advance(gates, c_prev).c)
    dc = d.c + d.h * o * (1 - tanh_c**2)
    dz_f = dc * c_prev * f * (1 - f)
    dz_i = dc * g * i * (1 - i)
    dz_c = dc * i * (1 - g**2)
    dz_o = d.h * tanh_c * (1 - o**2 if tanh_gate else o * (1 - o))
    return [dz_f, dz_i, dz_c, dz_o], dc * f


class Mode(NamedTuple):
    reverse: bool
    tanh_gate: bool
    layout: Layout


class Residuals(NamedTuple):
    """What the way back needs. The gates cost less to compute again from z than to store."""

    W: Matrix
    u: Float[Array, "time batch width"]
    z: Float[Array, "time batch four_hidden"]
    c_prev: Float[Array, "time batch hidden"]
    valid: Valid


def forward(
    W: Matrix, state: State, x: Sequences, valid: Valid, mode: Mode
) -> tuple[Scanned, Residuals]:
    """The scan's result, as `plain_scan` gives it, and what `backward` needs."""
    reverse, tanh_gate, layout = mode
    W = W.astype(x.dtype)

    def read(state: State, row: tuple[Array, Valid]) -> tuple[State, tuple]:
        x_t, valid_t = row
        u = state.h.astype(x.dtype)
        if layout.hoisted:
            z = product(u, W) + x_t
        else:
            u = jnp.concatenate([u, x_t, jnp.ones((len(x_t), 1), x.dtype)], axis=-1)
            z = product(u, W)
        new = clear(advance(activate(z, tanh_gate), state.c), valid_t)
        return new, (new.h.astype(x.dtype), u, z.astype(x.dtype), state.c)

    state, stacked = lax.scan(read, state, (x, valid), reverse=reverse, unroll=layout.unroll)
    h, u, z, c_prev = stacked
    return (state, h), Residuals(W, u, z, c_prev, valid)


def backward(
    mode: Mode, residuals: Residuals, d_state: State, d_outputs: Sequences | None
) -> tuple[State, Float[Array, "time batch four_hidden"]]:
    """The gradients of the first state and of z, from those of the last state and the outputs."""
    (reverse, tanh_gate, layout), (W, _, z, c_prev, valid) = mode, residuals
    times_W_h_T = times(W[: c_prev.shape[2]].T)

    def back(d: State, z_t: Array, rest: tuple) -> tuple[State, Array]:
        c_prev_t, d_output, valid_t = rest
        if d_output is not None:
            d = State(d.h + d_output, d.c)
        gates = activate(z_t.astype(c_prev.dtype), tanh_gate)
        parts, dc = step_back(gates, c_prev_t, clear(d, valid_t), tanh_gate)
        dz = jnp.concatenate(parts, axis=-1).astype(z.dtype)
        return State(times_W_h_T(dz), dc), dz

    return scan_over(back, d_state, z, (c_prev, d_outputs, valid), not reverse, layout)


def after_the_loop(
    residuals: Residuals, dz: Float[Array, "time batch four_hidden"], hoisted: bool
) -> tuple[Matrix, Sequences]:
    """dW and dx, each as one product over all the steps."""
    steps, batch, hidden = residuals.c_prev.shape
    flat = dz.reshape(steps * batch, -1)
    dW = product(residuals.u.reshape(steps * batch, -1).T, flat)
    if hoisted:
        return dW, dz
    return dW, (flat @ residuals.W[hidden:-1].T).reshape(steps, batch, -1)
