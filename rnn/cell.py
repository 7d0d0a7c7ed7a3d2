"""One step of an LSTM: equations 4–9 of the PCA–BLSTM paper, 1–5 of the gearbox paper.

    f = σ(W_f·[h, x] + b_f)       (4)  forget gate
    i = σ(W_i·[h, x] + b_i)       (5)  input gate
    g = tanh(W_c·[h, x] + b_c)    (6)  candidate, printed C′
    c = f c + i g                 (7)  cell state, printed C
    o = σ(W_o·[h, x] + b_o)       (8)  output gate
    h = o tanh(c)                 (9)  output, also printed a

Every scan calls `gates_of` and `advance`, so the equations stand here only.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Weights(NamedTuple):
    """The four gates side by side, in the order f, i, c, o, so that one product serves all."""

    W: Float[Array, "hidden_and_inputs four_hidden"]
    b: Float[Array, " four_hidden"]


class State(NamedTuple):
    h: Float[Array, "*batch hidden"]
    c: Float[Array, "*batch hidden"]


class Gates(NamedTuple):
    f: Float[Array, "*batch hidden"]
    i: Float[Array, "*batch hidden"]
    g: Float[Array, "*batch hidden"]
    o: Float[Array, "*batch hidden"]


def sigmoid(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """σ(z) = 1 / (1 + e^−z), written through tanh, which XLA computes faster than exp."""
    return 0.5 * jnp.tanh(0.5 * z) + 0.5


def activate(z: Float[Array, "batch four_hidden"], tanh_gate: bool = False) -> Gates:
    """The gates from z = W·[h, x] + b. `tanh_gate` is the gearbox paper's equation 3 as printed."""
    return gates_of(jnp.split(z, 4, axis=-1), tanh_gate)


def gates_of(z: Sequence[Float[Array, "*batch hidden"]], tanh_gate: bool) -> Gates:
    """`activate`, for a z that is already cut into its four parts."""
    z_f, z_i, z_c, z_o = z
    f = sigmoid(z_f)  # (4)
    i = sigmoid(z_i)  # (5)
    g = jnp.tanh(z_c)  # (6)
    o = jnp.tanh(z_o) if tanh_gate else sigmoid(z_o)  # (8)
    return Gates(f, i, g, o)


def advance(gates: Gates, c: Float[Array, "*batch hidden"]) -> State:
    """The next state from the gates and the last cell state."""
    f, i, g, o = gates
    c = f * c + i * g  # (7)
    h = o * jnp.tanh(c)  # (9)
    return State(h, c)


def step(
    weights: Weights, state: State, x: Float[Array, "batch inputs"], tanh_gate: bool = False
) -> tuple[State, Gates]:
    """Read one row of each sequence."""
    z = jnp.concatenate([state.h, x], axis=-1) @ weights.W + weights.b[None]
    gates = activate(z, tanh_gate)
    return advance(gates, state.c), gates


def zero_state(weights: Weights, batch: int) -> State:
    zeros = jnp.zeros((batch, len(weights.b) // 4), weights.b.dtype)
    return State(zeros, zeros)
