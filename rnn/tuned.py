"""The fast scan: it hands `backprop` to JAX, arranged as `layouts` chooses."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jaxtyping import Array, PyTree

from . import backprop, layouts
from .backprop import Matrix, Mode, Residuals
from .cell import State, Weights
from .layouts import Layout
from .padding import Valid, clear
from .plain import Scanned, Sequences

Rows = tuple[Array, Valid]


def tuned_scan(
    weights: Weights,
    state: State,
    x: Sequences,
    valid: Valid = None,
    reverse: bool = False,
    tanh_gate: bool = False,
    layout: Layout | None = None,
) -> Scanned:
    """`plain_scan`, with the same arguments and result, and a faster reverse-mode gradient.

    Every `layout` gives the same numbers, but for rounding. By default it is the one for this
    device and shape. In mixed precision the outputs have 16 bits, and the state keeps its 32.
    """
    (W, b), hidden, x = weights, state.h.shape[1], clear(x, valid)
    layout = layout or layouts.choose(x.shape, hidden)
    dtype = layouts.activations.value or jnp.result_type(W, x)
    x = x.astype(dtype)
    if layout.hoisted:
        W, x = W[:hidden], (x @ W[hidden:].astype(dtype) + b[None, None]).astype(dtype)
    else:
        W = jnp.concatenate([W, b[None]])

    @jax.named_scope(f"layout<{layout}>")  # `bench` and profiles show this name
    def scan(state: State, rows: Rows) -> Scanned:
        return _scan(W, state, *rows, Mode(reverse, tanh_gate, layout))

    if layout.chunk:
        return _in_chunks(scan, state, (x, valid), reverse, layout.chunk)
    return scan(state, (x, valid))


def tuned_both_ways(
    weights: tuple[Weights, Weights],
    states: tuple[State, State],
    x: Sequences,
    valid: Valid = None,
    tanh_gate: bool = False,
    layout: Layout | None = None,
) -> tuple[Scanned, Scanned]:
    """`tuned_scan` forward with the first weights and state, and backward with the second."""
    layout = layout or layouts.choose(x.shape, states[0].h.shape[1])
    scan = partial(tuned_scan, tanh_gate=tanh_gate, layout=layout)
    if not layout.paired:
        return scan(weights[0], states[0], x, valid), scan(weights[1], states[1], x, valid, True)
    # Reading backward is reading the flipped sequence forward, so one loop can take both.
    flipped = jax.tree.map(partial(jnp.flip, axis=0), (x, valid))
    both = jax.tree.map(
        lambda *pair: jnp.stack(pair),
        (weights[0], states[0], x, valid),
        (weights[1], states[1], *flipped),
    )
    scanned = jax.vmap(scan)(*both)
    forward, (state, h) = (jax.tree.map(itemgetter(k), scanned) for k in (0, 1))
    return forward, (state, h[::-1])


def _in_chunks(
    scan: Callable[[State, Rows], Scanned], state: State, rows: Rows, reverse: bool, chunk: int
) -> Scanned:
    """Scan, keeping only each chunk's first state for the gradient."""
    steps = len(rows[0])
    spare = steps % chunk
    whole = slice(spare, steps) if reverse else slice(0, steps - spare)
    rest = slice(0, spare) if reverse else slice(steps - spare, steps)
    chunks = jax.tree.map(lambda a: a[whole].reshape(-1, chunk, *a.shape[1:]), rows)
    state, h = lax.scan(jax.checkpoint(scan, prevent_cse=False), state, chunks, reverse=reverse)
    h = h.reshape(-1, *h.shape[2:])
    if spare:
        state, tail = scan(state, jax.tree.map(lambda a: a[rest], rows))
        h = jnp.concatenate([tail, h] if reverse else [h, tail])
    return state, h


@partial(jax.custom_vjp, nondiff_argnums=(4,))
def _scan(W: Matrix, state: State, x: Sequences, valid: Valid, mode: Mode) -> Scanned:
    return backprop.forward(W, state, x, valid, mode)[0]


def _forward_for_gradient(*arguments: PyTree) -> tuple[Scanned, Residuals]:
    W, state, x, valid = custom_vjp_primal_tree_values(arguments[:4])
    return backprop.forward(W, state, x, valid, arguments[4])


def _gradient(
    mode: Mode, residuals: Residuals, gradients: Scanned
) -> tuple[Matrix, State, Sequences, None]:
    """JAX passes a `SymbolicZero` for a result that the loss does not use."""
    d_end, d_outputs = gradients
    d_end = State(
        *(jnp.zeros(d.shape, d.dtype) if isinstance(d, SymbolicZero) else d for d in d_end)
    )
    used = None if isinstance(d_outputs, SymbolicZero) else d_outputs
    d_start, dz = backprop.backward(mode, residuals, d_end, used)
    dW, dx = backprop.after_the_loop(residuals, dz, mode.layout.hoisted)
    return dW, d_start, dx, None


_scan.defvjp(_forward_for_gradient, _gradient, symbolic_zeros=True)
