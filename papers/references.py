"""The papers' equations in float64 NumPy, written apart from the code that they check.

This file imports nothing of the project. `wearcast verify` and the tests both use it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

type Array = np.ndarray


def lstm(
    W: Array,
    b: Array,
    x: Array,
    reverse: bool = False,
    tanh_gate: bool = False,
    start: tuple[Array, Array] | None = None,
    valid: Array | None = None,
) -> dict[str, Array]:
    """Equations 4–9 for one sequence x of shape (time, inputs), a gate at a time.

    It starts from zeros, or from the h and c of `start`. A step that is not `valid` clears both.
    """
    W_f, W_i, W_c, W_o = np.split(np.asarray(W, float).T, 4)
    b_f, b_i, b_c, b_o = np.split(np.asarray(b, float), 4)
    a, C = start or np.zeros((2, len(b_f)))
    found = {name: np.zeros((len(x), len(a))) for name in "figcoh"}
    for t in reversed(range(len(x))) if reverse else range(len(x)):
        if valid is not None and not valid[t]:
            a, C = 0 * a, 0 * C
            continue
        ax = np.concatenate([a, x[t]])
        f = 1 / (1 + np.exp(-(W_f @ ax + b_f)))
        i = 1 / (1 + np.exp(-(W_i @ ax + b_i)))
        candidate = np.tanh(W_c @ ax + b_c)
        C = f * C + i * candidate
        o = np.tanh(W_o @ ax + b_o) if tanh_gate else 1 / (1 + np.exp(-(W_o @ ax + b_o)))
        a = o * np.tanh(C)
        for name, value in zip("figcoh", (f, i, candidate, C, o, a), strict=True):
            found[name][t] = value
    return found


def blstm_network(
    cells: list[tuple[Array, Array]],
    dense: list[tuple[Array, Array]],
    x: Array,
    dropout: Sequence[Array | float] = (1, 1),
) -> Array:
    """One sequence through BLSTM layers, whose cells come in pairs, and a head with ReLUs.

    `dropout` holds the factors for each layer's outputs; of the last layer, for its final ones.
    """
    for first, second, factors in zip(cells[::2], cells[1::2], dropout, strict=True):
        forward, backward = lstm(*first, x)["h"], lstm(*second, x, reverse=True)["h"]
        x = np.hstack([forward, backward]) * factors
    a = np.concatenate([forward[-1], backward[0]]) * dropout[-1]
    for W, b in dense[:-1]:
        a = np.maximum(a @ W + b, 0)
    return a @ dense[-1][0] + dense[-1][1]


def cross_entropy(logits: Array, labels: Array) -> Array:
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return -np.log(shares[np.arange(len(labels)), labels])


def survival_terms(alive: Callable[[Array], Array], y: float, exact: bool) -> tuple[float, float]:
    """The negative log-likelihood of failing at y, or else of outliving it; and E[min(life, 1)]."""
    early, at, late = alive(y + np.array([-1e-5, 0, 1e-5]))
    times = np.linspace(0, 1, 4001)
    return -math.log((early - late) / 2e-5 if exact else at), float(
        np.trapezoid(alive(times), times)
    )


def rmsprop(gradient: Array, mean_square: float) -> Array:
    """A weight's change, over the learning rate, as in `keras.optimizers.legacy.RMSprop`."""
    return -gradient / (np.sqrt(0.9 * mean_square + 0.1 * gradient**2) + 1e-7)


def gradients(function: Callable[[list[Array]], float], arrays: list[Array]) -> list[Array]:
    """`finite_differences` by each of several arrays."""

    def with_other(k: int, array: Array) -> float:
        return function([*arrays[:k], array, *arrays[k + 1 :]])

    return [finite_differences(partial(with_other, k), array) for k, array in enumerate(arrays)]


def finite_differences(function: Callable[[Array], float], at: Array, step: float = 1e-6) -> Array:
    gradient = np.zeros(at.shape)
    for index in np.ndindex(at.shape):
        nudge = np.zeros(at.shape)
        nudge[index] = step
        gradient[index] = (function(at + nudge) - function(at - nudge)) / (2 * step)
    return gradient


def scatter(X: Array) -> Array:
    """Equation 3, a row at a time."""
    mean = X.mean(axis=0)
    return np.sum([np.outer(row - mean, row - mean) for row in X], axis=0)


def principal_axes(X: Array) -> tuple[Array, Array]:
    """Eigenvalues and the A of equation 2, by singular values and not from Σ."""
    _, singular, A = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return singular**2, np.array([a if max(a, key=abs) > 0 else -a for a in A])


def project(X: Array, A: Array) -> Array:
    """Equation 1, a term at a time."""
    return np.array([[math.fsum(a * row) for a in A] for row in X - X.mean(axis=0)])


def min_max(x: Array) -> Array:
    return np.array([(column - min(column)) / (max(column) - min(column)) for column in x.T]).T


def contributions(eigenvalues: Array) -> tuple[Array, Array]:
    """Equations 12 and 13."""
    total = math.fsum(eigenvalues)
    running = [math.fsum(eigenvalues[: m + 1]) / total for m in range(len(eigenvalues))]
    return eigenvalues / total, np.array(running)


def mean_squared_error(predicted: Array, true: Array) -> float:
    return math.fsum((p - y) ** 2 for p, y in zip(predicted, true, strict=True)) / len(true)


def penalties(predicted: Array, true: Array) -> Array:
    """Equation 16."""
    return np.array(
        [math.exp(-d / 13) - 1 if d < 0 else math.exp(d / 10) - 1 for d in predicted - true]
    )
