"""The two loops of `backprop`, each as one GPU kernel. The equations are the same functions."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from .backprop import Matrix, Mode, Residuals, step_back
from .cell import State, advance, gates_of
from .kernel import Times, Vectors, scan_in_kernel
from .padding import Valid
from .plain import Scanned, Sequences


def forward(
    W: Matrix, state: State, x: Sequences, valid: Valid, mode: Mode, residuals: bool = True
) -> tuple[Scanned, Residuals | None]:
    """As `backprop.forward`. XLA cannot drop what a kernel writes, so say if it is needed."""

    def read(times_W_h: Times, state: State, row: list[Vectors]) -> tuple[State, list[Vectors]]:
        x_t, *mask = row
        z = [a + b for a, b in zip(times_W_h([state.h]), x_t, strict=True)]
        new = _clear(advance(gates_of(z, mode.tanh_gate), state.c), mask)
        return new, [[new.h], [state.h], z, [state.c]]

    W, h = W.astype(x.dtype), x[..., : len(W)]
    outputs = [h, h, x, h.astype(state.c.dtype)] if residuals else [h]  # h, u, z and c_prev
    state, (h, *kept) = scan_in_kernel(read, W, state, [x, *_mask(valid, h)], outputs, mode.reverse)
    return (state, h), Residuals._make([W, *kept, valid]) if residuals else None


def backward(
    mode: Mode, residuals: Residuals, d_state: State, d_outputs: Sequences | None
) -> tuple[State, Float[Array, "time batch four_hidden"]]:
    """As `backprop.backward`."""
    W, _, z, c_prev, valid = residuals

    def back(times_W_h_T: Times, d: State, row: list[Vectors]) -> tuple[State, list[Vectors]]:
        z_t, (c_prev_t,), (d_output,), *mask = row
        d = _clear(State(d.h + d_output, d.c), mask)
        dz, dc = step_back(gates_of(z_t, mode.tanh_gate), c_prev_t, d, mode.tanh_gate)
        by_f, by_i, by_c, by_o = times_W_h_T(dz)
        return State(by_f + by_i + by_c + by_o, dc), [dz]

    each_gate_transposed = jnp.hstack([part.T for part in jnp.split(W, 4, axis=1)])
    if d_outputs is None:
        d_outputs = jnp.zeros_like(c_prev)
    inputs = [z, c_prev, d_outputs, *_mask(valid, c_prev)]
    d_state, (dz,) = scan_in_kernel(
        back, each_gate_transposed, d_state, inputs, [z], not mode.reverse
    )
    return d_state, dz


def _mask(valid: Valid, like: Float[Array, "time batch hidden"]) -> list[Array]:
    """`valid` as one more input of the kernel, if there is any padding."""
    return [] if valid is None else [valid[..., None] * jnp.ones_like(like)]


def _clear(state: State, mask: list[Vectors]) -> State:
    if not mask:
        return state
    return State(*(jnp.where(mask[0][0] > 0, part, 0.0) for part in state))
