"""`verify`'s rows for the fast scan: its outputs and gradients, in each layout and precision."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from ..rnn import State, Weights, plain_scan, tuned_scan
from ..rnn.layouts import LAYOUTS, Layout
from ..rnn.tuned import tuned_both_ways
from ..training.devices import in_precision, precisions_of
from . import references
from .checks import Check, Tolerance

STEPS, BATCH, INPUTS, HIDDEN = 7, 3, 2, 3
TURN = 3  # steps in a chunk or an unrolled turn, so that the last one is not full
# Padding after the first sequence, and inside the second. The third has none.
VALID = np.arange(STEPS)[:, None] != np.array([STEPS - 1, 2, -1])
REAL_SIZE = 50, 8, 12, 64  # the same four sizes, large enough for rounding to add up
# The error that each precision may have, as a share of the largest value. It is some ten times
# the rounding of one number.
ROUNDING = {"tensorfloat32": 0.01, "float16": 0.01, "bfloat16": 0.05}

Case = list[np.ndarray]  # W, b, x, and the first h and c
Both = partial(Check, paper="both")


def make_case(
    rng: np.random.Generator, sizes: tuple[int, ...] = (STEPS, BATCH, INPUTS, HIDDEN)
) -> Case:
    steps, batch, inputs, hidden = sizes
    W = rng.normal(0, 2, (hidden + inputs, 4 * hidden)) / np.sqrt(hidden + inputs)
    shapes = (4 * hidden,), (steps, batch, inputs), (batch, hidden), (batch, hidden)
    return [a.astype(np.float32) for a in (W, *(rng.normal(0, 0.7, shape) for shape in shapes))]


def by_numpy(
    case: Case, reverse: bool, tanh_gate: bool = False, valid: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each gate and state, as (time, batch, hidden)."""
    W, b, x, h, c = case
    each = [
        references.lstm(
            W, b, x[:, k], reverse, tanh_gate, (h[k], c[k]), None if valid is None else valid[:, k]
        )
        for k in range(BATCH)
    ]
    return {name: np.stack([one[name] for one in each], axis=1) for name in each[0]}


def both_ways(layout: Layout | None, tanh_gate: bool, valid: PyTree, *case: PyTree) -> jax.Array:
    """For each direction: h at each step, and then the last h and c."""
    W, b, x, h, c = case
    weights, states = (Weights(W, b), Weights(-W, b)), (State(h, c), State(c, h))
    scans = tuned_both_ways(weights, states, x, valid, tanh_gate, layout)
    return jnp.stack([jnp.concatenate([outputs, jnp.stack(end)]) for end, outputs in scans])


def both_ways_by_numpy(tanh_gate: bool, valid: np.ndarray | None, case: Case) -> np.ndarray:
    W, b, x, h, c = case
    forward = by_numpy(case, False, tanh_gate, valid)
    backward = by_numpy([-W, b, x, c, h], True, tanh_gate, valid)
    return np.array(
        [[*one["h"], one["h"][end], one["c"][end]] for one, end in ((forward, -1), (backward, 0))]
    )


def tuned(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """In the layout that this device chooses, and with the gearbox paper's output gate."""
    case = make_case(rng)
    weight, wanted = _expected(partial(both_ways_by_numpy, True, None), case, rng)
    got = _with_gradients(partial(both_ways, None, True, None), case, weight)
    outputs, *gradients = zip(got, wanted, strict=True)
    yield Both("tuned scan", "rnn.tuned_scan", "NumPy cell", tolerance.value, [outputs])
    name = "rnn.backprop.step_back"
    yield Both("gradient", name, "finite differences", tolerance.gradient, gradients)


def final_state(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """The last layer of each paper's network learns through the gradient of its last h alone."""

    def last_h(W: PyTree, b: PyTree, x: PyTree, h: PyTree, c: PyTree) -> jax.Array:
        return tuned_scan(Weights(W, b), State(h, c), x)[0].h

    case = make_case(rng)
    weight, wanted = _expected(lambda case: by_numpy(case, False)["h"][-1], case, rng)
    pairs = list(zip(_with_gradients(last_h, case, weight), wanted, strict=True))
    name = "rnn.backprop.backward"
    yield Both("final state", name, "finite differences", tolerance.gradient, pairs)


def each_layout(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """With padding, which holds NaN so that any use of it shows."""
    case = make_case(rng)
    weight, wanted = _expected(partial(both_ways_by_numpy, False, VALID), case, rng)
    case[2][~VALID] = np.nan
    for name, layout in LAYOUTS.items():
        check = partial(Both, f"layout {name}", "rnn.layouts")
        layout = replace(layout, unroll=min(layout.unroll, TURN), chunk=layout.chunk and TURN)
        got = _with_gradients(partial(both_ways, layout, False, VALID), case, weight)
        pairs = list(zip(got, wanted, strict=True))
        yield check("NumPy cell with masks, finite differences", tolerance.gradient, pairs)


def each_precision(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """The error of the outputs and gradients, in each precision that this device has."""

    def outputs(
        scan: Callable[..., tuple], W: PyTree, b: PyTree, x: PyTree, *start: PyTree
    ) -> PyTree:
        return scan(Weights(W, b), State(*start), x)[1].astype(W.dtype)

    case = make_case(rng, REAL_SIZE)
    weight = rng.standard_normal((len(case[2]), *case[3].shape), np.float32)
    wanted = jax.device_get(_with_gradients(partial(outputs, plain_scan), case, weight))
    for name in precisions_of(jax.devices()[0]):
        with in_precision(name, jax.devices()[0]):
            got = jax.device_get(_with_gradients(partial(outputs, tuned_scan), case, weight))
        pairs = [((a - b) / np.abs(b).max(), 0) for a, b in zip(got, wanted, strict=True)]
        allowed = ROUNDING.get(name, tolerance.gradient)
        yield Both(f"precision {name}", "rnn.tuned_scan", "the plain scan", allowed, pairs)


def _expected(
    function: Callable[[Case], np.ndarray], case: Case, rng: np.random.Generator
) -> tuple[np.ndarray, Case]:
    """Random weights; and the output, then the gradients of its weighted sum."""
    output = function(case)
    weight = rng.standard_normal(output.shape, np.float32)
    return weight, [output, *references.gradients(lambda a: (function(a) * weight).sum(), case)]


def _with_gradients(function: Callable[..., PyTree], case: Case, weight: np.ndarray) -> list:
    @jax.jit
    def run(*case: PyTree) -> list:
        output, pull_back = jax.vjp(function, *case)
        return [output, *pull_back(weight)]

    return run(*case)
