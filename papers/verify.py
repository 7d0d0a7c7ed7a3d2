"""Each numbered equation of both papers, run on this device against an independent reference."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from ..data.named import cmapss
from ..features.scaling import Scaler
from ..models.method import Figures
from ..pca import PCA, scatter_matrix
from ..rnn import Weights, cell, trace, tuned_scan
from ..rul import metrics
from . import pca_blstm as paper
from . import references

FLOAT32, FLOAT64, GRADIENT, PRINTED = 1e-5, 1e-9, 1e-4, 0.005  # tolerances
STEPS, BATCH, INPUTS, HIDDEN = 9, 3, 4, 5
MODES = ((False, False), (False, True), (True, False), (True, True))  # reverse, tanh_gate
CELL = {name: f"rnn.cell.{'advance' if name in 'ch' else 'activate'}: {name}" for name in "figcoh"}


class Check(NamedTuple):
    equation: int | str
    function: str
    reference: str
    tolerance: float
    pairs: list[tuple[PyTree, PyTree]]  # what the code gives, and what it should
    paper: str = "pca-blstm"

    def row(self) -> Figures:
        """The error is the largest difference; a relative one where the reference exceeds 1."""
        errors = [
            np.max(np.abs(np.asarray(a) - b) / np.maximum(np.abs(b), 1)) for a, b in self.pairs
        ]
        error = float(np.max(errors)) if errors else None
        return {
            "paper": self.paper,
            "equation": str(self.equation),
            "function": self.function,
            "reference": self.reference,
            "error": error,
            "tolerance": self.tolerance,
            "passed": None if error is None else error <= self.tolerance,
        }


def verify() -> list[Figures]:
    """A row for each check. `passed` is None for one that needs data which is not at hand."""
    rng = np.random.default_rng(0)
    with jax.default_matmul_precision("highest"):
        numbered = [*_pca(rng), *_cell(rng), *_scores(rng)]
        numbered.sort(key=lambda check: (check.paper == "gearbox", check.equation))
        return [check.row() for check in (*numbered, *_tuned(rng), _table_2())]


def _pca(rng: np.random.Generator) -> Iterator[Check]:
    X = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) + 100 * rng.normal(size=6)
    X = X.astype(np.float32).astype(float)
    pca, (eigenvalues, A) = PCA.fit(X), references.principal_axes(X)
    pairs = [(pca.transform(X), references.project(X, A))]
    yield Check(1, "pca.PCA.transform", "sums, term by term", FLOAT64, pairs)
    pairs = [(pca.components, A), (pca.scatter_eigenvalues, eigenvalues)]
    yield Check(2, "pca.PCA.fit", "NumPy's SVD", FLOAT64, pairs)
    scatter, wanted = scatter_matrix(X)[1], references.scatter(X)
    pairs = [(scatter / wanted.max(), wanted / wanted.max())]
    yield Check(3, "pca.scatter_matrix", "outer products", FLOAT64, pairs)
    pairs = [(Scaler.min_max(X).transform(X), references.min_max(X))]
    yield Check(10, "features.scaling.Scaler.min_max", "column by column", FLOAT64, pairs)
    shares, running = references.contributions(eigenvalues)
    yield Check(12, "pca.PCA.contribution", "NumPy's SVD", FLOAT64, [(pca.contribution, shares)])
    pairs = [(pca.cumulative_contribution, running)]
    yield Check(13, "pca.PCA.cumulative_contribution", "NumPy's SVD", FLOAT64, pairs)


def _case(rng: np.random.Generator) -> list[np.ndarray]:
    """W, b and x."""
    shapes = (HIDDEN + INPUTS, 4 * HIDDEN), (4 * HIDDEN,), (STEPS, BATCH, INPUTS)
    return [rng.normal(0, 0.7, shape).astype(np.float32) for shape in shapes]


def _run(
    scan: Callable[..., tuple], mode: tuple[bool, bool], W: PyTree, b: PyTree, x: PyTree
) -> PyTree:
    return scan(Weights(W, b), cell.zero_state(Weights(W, b), BATCH), x, None, *mode)[1]


def _reference(
    name: str, mode: tuple[bool, bool], W: np.ndarray, b: np.ndarray, x: np.ndarray
) -> np.ndarray:
    return np.stack([references.lstm(W, b, x[:, k], *mode)[name] for k in range(BATCH)], axis=1)


def _cell(rng: np.random.Generator) -> Iterator[Check]:
    case, pairs = _case(rng), defaultdict(list)
    for mode in MODES:
        states, gates = _run(trace, mode, *case)
        for name, got in (gates._asdict() | states._asdict()).items():
            pairs[name, mode[1]].append((got, _reference(name, mode, *case)))
    for equation, name in enumerate("figcoh", 4):
        yield Check(equation, CELL[name], "NumPy cell", FLOAT32, pairs[name, False])
    for equation, name in enumerate("fioch", 1):
        both = pairs[name, False] + pairs[name, True]
        yield Check(equation, CELL[name], "NumPy cell, σ and tanh output", FLOAT32, both, "gearbox")


def _scores(rng: np.random.Generator) -> Iterator[Check]:
    y = tuple(rng.uniform(0, 140, (2, 50)))  # predicted and true
    mse, each = references.mean_squared_error(*y), references.penalties(*y)
    pairs: list = [(metrics.squared_error(*map(jnp.asarray, y)).mean(), mse)]
    yield Check(11, "rul.metrics.squared_error", "exact sum", FLOAT32, pairs)
    yield Check(14, "rul.metrics.rmse", "exact sum", FLOAT64, [(metrics.rmse(*y), math.sqrt(mse))])
    pairs = [(metrics.score(*y), math.fsum(each) / len(each))]
    yield Check(15, "rul.metrics.score", "exact sum", FLOAT64, pairs)
    pairs = [(metrics.penalties(*y), each)]
    yield Check(16, "rul.metrics.penalties", "case by case", FLOAT64, pairs)


def _tuned(rng: np.random.Generator) -> Iterator[Check]:
    case, weight = _case(rng), rng.normal(size=(STEPS, BATCH, HIDDEN)).astype(np.float32)

    def loss(mode: tuple[bool, bool], k: int, nudged: np.ndarray) -> float:
        arrays = [nudged if j == k else array for j, array in enumerate(case)]
        return float((_reference("h", mode, *arrays) * weight).sum())

    outputs, gradients = [], []
    for mode in MODES:
        h, pull_back = jax.vjp(partial(_run, tuned_scan, mode), *case)
        outputs.append((h, _reference("h", mode, *case)))
        for k, got in enumerate(pull_back(weight)):
            gradients.append((got, references.finite_differences(partial(loss, mode, k), case[k])))
    yield Check("tuned scan", "rnn.tuned_scan", "NumPy cell", FLOAT32, outputs, "both")
    yield Check(
        "gradient", "rnn.backprop.step_back", "finite differences", GRADIENT, gradients, "both"
    )


def _table_2() -> Check:
    if not cmapss.ARCHIVE.at_hand(f"train_{paper.SUBSET}.txt"):
        return Check(
            "Table 2", "papers.pca_blstm.table_2", "needs C-MAPSS in WEARCAST_DATA", PRINTED, []
        )
    printed = np.array(paper.TABLE_2)
    printed[8] = 141.81  # misprinted as 141.84
    pairs = [([row["eigenvalue"] for row in paper.table_2()] - printed, 0)]
    return Check(
        "Table 2", "papers.pca_blstm.table_2", "the paper; eigenvalue 9 mended", PRINTED, pairs
    )
