"""The cell under `lax.scan`, with the gradient left to JAX: the reference for `tuned`."""

from jax import lax
from jaxtyping import Array, Float

from .cell import Gates, State, Weights, step
from .padding import Valid, clear


def trace(
    weights: Weights,
    state: State,
    x: Float[Array, "time batch inputs"],
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
) -> tuple[State, tuple[State, Gates]]:
    """The last state, then the state and the gates at every step, in the order of `x`."""

    def read(state: State, row: tuple[Array, Valid]) -> tuple[State, tuple[State, Gates]]:
        x_t, valid_t = row
        state, gates = clear(step(weights, state, x_t, tanh_gate), valid_t)
        return state, (state, gates)

    return lax.scan(read, state, (clear(x, valid), valid), reverse=reverse)


def plain_scan(
    weights: Weights,
    state: State,
    x: Float[Array, "time batch inputs"],
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
) -> tuple[State, Float[Array, "time batch hidden"]]:
    """The last state, and the output at every step."""
    state, (states, _) = trace(weights, state, x, valid, reverse, tanh_gate)
    return state, states.h
