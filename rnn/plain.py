"""The cell under `lax.scan`, with the gradient left to JAX: the reference for `tuned`."""

from jax import lax
from jaxtyping import Array, Float

from .cell import Gates, State, Weights, step
from .padding import Valid, clear

Sequences = Float[Array, "time batch inputs"]
Scanned = tuple[State, Float[Array, "time batch hidden"]]


def trace(
    weights: Weights,
    state: State,
    x: Sequences,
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
    x: Sequences,
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
) -> Scanned:
    """Run the cell over x, from `state`. Returns the last state, and the output at every step.

    Args:
        valid: (time, batch), true at the real steps of sequences that differ in length.
        reverse: Read from the last step to the first. The outputs keep the order of x.
        tanh_gate: See `cell.activate`.
    """
    state, (states, _) = trace(weights, state, x, valid, reverse, tanh_gate)
    return state, states.h
