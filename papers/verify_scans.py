"""`verify`'s rows for the fast scan: its outputs, its gradient and each of its layouts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from jaxtyping import PyTree

from ..rnn import Weights, cell, tuned_scan
from ..rnn.layouts import LAYOUTS, Layout
from ..rnn.tuned import tuned_both_ways
from . import references
from .checks import Check, Tolerance

STEPS, BATCH, INPUTS, HIDDEN = 9, 3, 4, 5
MODES = ((False, False), (False, True), (True, False), (True, True))  # reverse, tanh_gate
TURN = 4  # steps in a chunk or an unrolled turn, so that the last one is not full

Mode = tuple[bool, bool]
Case = list[np.ndarray]  # W, b and x
Both = partial(Check, paper="both")


def make_case(rng: np.random.Generator) -> Case:
    shapes = (HIDDEN + INPUTS, 4 * HIDDEN), (4 * HIDDEN,), (STEPS, BATCH, INPUTS)
    return [rng.normal(0, 0.7, shape).astype(np.float32) for shape in shapes]


def run(
    scan: Callable[..., tuple], mode: Mode, W: PyTree, b: PyTree, x: PyTree, *, part: int = 1
) -> PyTree:
    """The scan's last state, for `part` 0; or what it gives at each step."""
    return scan(Weights(W, b), cell.zero_state(Weights(W, b), BATCH), x, None, *mode)[part]


def by_numpy(name: str, mode: Mode, W: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.stack([references.lstm(W, b, x[:, k], *mode)[name] for k in range(BATCH)], axis=1)


def tuned(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    case, found = make_case(rng), []
    for mode in MODES:
        expected = _expected(partial(by_numpy, "h", mode), case, rng)
        found.append(_compare(partial(run, tuned_scan, mode), case, *expected))
    outputs, gradients = [own[0] for own in found], [pair for own in found for pair in own[1:]]
    yield Both("tuned scan", "rnn.tuned_scan", "NumPy cell", tolerance.value, outputs)
    yield Both(
        "gradient", "rnn.backprop.step_back", "finite differences", tolerance.gradient, gradients
    )


def final_state(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """The last layer of each paper's network learns through this gradient alone."""

    def ours(mode: Mode, *case: PyTree) -> PyTree:
        return jax.numpy.stack(run(tuned_scan, mode, *case, part=0))  # type: ignore[misc]

    def theirs(mode: Mode, *case: np.ndarray) -> np.ndarray:
        return np.stack([by_numpy(name, mode, *case)[0 if mode[0] else -1] for name in "hc"])

    case, pairs = make_case(rng), []
    for mode in MODES[::2]:
        pairs += _compare(partial(ours, mode), case, *_expected(partial(theirs, mode), case, rng))
    yield Both(
        "final state", "rnn.backprop.backward", "finite differences", tolerance.gradient, pairs
    )


def layouts(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """Both directions' outputs and gradients, whichever layout this device would choose."""

    def ours(layout: Layout, W: PyTree, b: PyTree, x: PyTree) -> PyTree:
        weights, zeros = (Weights(W, b), Weights(-W, b)), cell.zero_state(Weights(W, b), BATCH)
        scans = tuned_both_ways(weights, (zeros, zeros), x, layout=layout)
        return jax.numpy.stack([h for _, h in scans])

    def theirs(W: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.stack([by_numpy("h", MODES[0], W, b, x), by_numpy("h", MODES[2], -W, b, x)])

    case = make_case(rng)
    expected, reference = _expected(theirs, case, rng), "NumPy cell, finite differences"
    for name, layout in LAYOUTS.items():
        layout = replace(layout, unroll=min(layout.unroll, TURN), chunk=layout.chunk and TURN)
        pairs = _compare(partial(ours, layout), case, *expected)
        yield Both(f"layout {name}", "rnn.layouts", reference, tolerance.gradient, pairs)


def _expected(
    function: Callable[..., np.ndarray], case: Case, rng: np.random.Generator
) -> tuple[np.ndarray, Case]:
    """Random weights; and the output, then the gradients of its weighted sum."""
    output = function(*case)
    weight = rng.normal(size=output.shape).astype(np.float32)
    return weight, [output, *references.gradients(lambda a: (function(*a) * weight).sum(), case)]


def _compare(function: Callable[..., PyTree], case: Case, weight: np.ndarray, wanted: Case) -> list:
    @jax.jit
    def with_gradients(*case: PyTree) -> list:
        output, pull_back = jax.vjp(function, *case)
        return [output, *pull_back(weight)]

    return list(zip(with_gradients(*case), wanted, strict=True))
