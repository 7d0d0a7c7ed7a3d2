"""Backpropagation through time, derived by hand.

With u = [h, x, 1] and the bias as the last row of W, a step is z = u·W and then the cell.
Going back through equations 9 to 4, with d for the gradient of the loss:

    dc  += dh o (1 − tanh² c)         dz_o = dh tanh(c) o (1 − o)
    dz_f = dc c_prev f (1 − f)        dz_i = dc g i (1 − i)         dz_c = dc i (1 − g²)
    dc_prev = dc f                    dh_prev = dz·W_hᵀ

Only that recurrence needs a loop. dW = Σ uᵀ·dz and dx = dz·W_xᵀ are one large product each
after it, where automatic differentiation makes two small ones at every step.

Where x·W_x + b is hoisted out of the loop, that sum is the input, u is h alone, and dx is dz.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from .cell import State, activate, advance
from .layouts import Layout, scan_over, times
from .padding import Valid, clear
from .plain import Scanned, Sequences

Matrix = Float[Array, "width four_hidden"]


def step_back(
    z: Float[Array, "batch four_hidden"],
    c_prev: Float[Array, "batch hidden"],
    d: State,
    tanh_gate: bool,
) -> tuple[Float[Array, "batch four_hidden"], Float[Array, "batch hidden"]]:
    """dz and dc_prev, from the gradient `d` of one step's new state."""
    f, i, g, o = gates = activate(z, tanh_gate)
    tanh_c = jnp.tanh(advance(gates, c_prev).c)
    dc = d.c + d.h * o * (1 - tanh_c**2)
    dz_f = dc * c_prev * f * (1 - f)
    dz_i = dc * g * i * (1 - i)
    dz_c = dc * i * (1 - g**2)
    dz_o = d.h * tanh_c * (1 - o**2 if tanh_gate else o * (1 - o))
    return jnp.concatenate([dz_f, dz_i, dz_c, dz_o], axis=-1), dc * f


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

    def read(state: State, row: tuple[Array, Valid]) -> tuple[State, tuple]:
        x_t, valid_t = row
        if layout.hoisted:
            u = state.h
            z = u @ W + x_t
        else:
            u = jnp.concatenate([state.h, x_t, jnp.ones((len(x_t), 1), x_t.dtype)], axis=-1)
            z = u @ W
        new = clear(advance(activate(z, tanh_gate), state.c), valid_t)
        return new, (new.h, u, z, state.c)

    state, stacked = lax.scan(read, state, (x, valid), reverse=reverse, unroll=layout.unroll)
    h, u, z, c_prev = stacked
    return (state, h), Residuals(W, u, z, c_prev, valid)


def backward(
    mode: Mode, residuals: Residuals, gradients: Scanned
) -> tuple[Matrix, State, Sequences, None]:
    """The gradients of `forward`'s first four arguments, from those of its result.

    JAX passes a `SymbolicZero` for a result that the loss does not use.
    """
    (reverse, tanh_gate, layout), (W, u, z, c_prev, valid) = mode, residuals
    d_state, d_outputs = gradients
    steps, batch, hidden = c_prev.shape
    times_W_h_T = times(W[:hidden].T)

    def back(d: State, z_t: Array, rest: tuple) -> tuple[State, Array]:
        c_prev_t, d_output, valid_t = rest
        d = d if d_output is None else State(d.h + d_output, d.c)
        dz, dc = step_back(z_t, c_prev_t, clear(d, valid_t), tanh_gate)
        return State(times_W_h_T(dz), dc), dz

    d_state = State(
        *(jnp.zeros(d.shape, d.dtype) if isinstance(d, SymbolicZero) else d for d in d_state)
    )
    rest = c_prev, None if isinstance(d_outputs, SymbolicZero) else d_outputs, valid
    d_state, dz = scan_over(back, d_state, z, rest, not reverse, layout)
    flat = dz.reshape(steps * batch, -1)
    dW = u.reshape(steps * batch, -1).T @ flat
    dx = dz if layout.hoisted else (flat @ W[hidden:-1].T).reshape(steps, batch, -1)
    return dW, d_state, dx, None
