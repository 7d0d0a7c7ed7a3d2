"""Each numbered equation of both papers, and all that trains, against independent references."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from ..data.named import cmapss
from ..features.scaling import Scaler
from ..models.method import Figures
from ..pca import PCA, scatter_matrix
from ..rnn import trace
from ..rul import metrics
from . import pca_blstm as paper
from . import references, verify_scans, verify_training
from .checks import FLOAT32, FLOAT64, PRINTED, Check, Tolerance
from .verify_scans import MODES, by_numpy, make_case, run

OnHost = partial(Check, on_host=True)
CELL = {name: f"rnn.cell.{'advance' if name in 'ch' else 'activate'}: {name}" for name in "figcoh"}


def verify() -> list[Figures]:
    """A row for each check. `passed` is None for one that needs data which is not at hand."""
    with jax.default_matmul_precision("highest"):
        tolerance = Tolerance.measure()
        checks = [c for group in GROUPS for c in group(np.random.default_rng(0), tolerance)]
    numbered = [check for check in checks if isinstance(check.equation, int)]
    numbered.sort(key=lambda check: (check.paper == "gearbox", check.equation))
    named = [check for check in checks if isinstance(check.equation, str)]
    return [check.row() for check in (*numbered, tolerance.tanh, *named)]


def pca_equations(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    X = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) + 100 * rng.normal(size=6)
    X = X.astype(np.float32).astype(float)
    pca, (eigenvalues, A) = PCA.fit(X), references.principal_axes(X)
    pairs = [(pca.transform(X), references.project(X, A))]
    yield OnHost(1, "pca.PCA.transform", "sums, term by term", FLOAT64, pairs)
    pairs = [(pca.components, A), (pca.scatter_eigenvalues, eigenvalues)]
    yield OnHost(2, "pca.PCA.fit", "NumPy's SVD", FLOAT64, pairs)
    scatter, wanted = scatter_matrix(X)[1], references.scatter(X)
    pairs = [(scatter / wanted.max(), wanted / wanted.max())]
    yield OnHost(3, "pca.scatter_matrix", "outer products", FLOAT64, pairs)
    pairs = [(Scaler.min_max(X).transform(X), references.min_max(X))]
    yield OnHost(10, "features.scaling.Scaler.min_max", "column by column", FLOAT64, pairs)
    shares, running = references.contributions(eigenvalues)
    yield OnHost(12, "pca.PCA.contribution", "NumPy's SVD", FLOAT64, [(pca.contribution, shares)])
    pairs = [(pca.cumulative_contribution, running)]
    yield OnHost(13, "pca.PCA.cumulative_contribution", "NumPy's SVD", FLOAT64, pairs)


def cell_equations(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    case, pairs = make_case(rng), defaultdict(list)
    for mode in MODES:
        states, gates = run(trace, mode, *case)
        for name, got in (gates._asdict() | states._asdict()).items():
            pairs[name, mode[1]].append((got, by_numpy(name, mode, *case)))
    for equation, name in enumerate("figcoh", 4):
        yield Check(equation, CELL[name], "NumPy cell", tolerance.value, pairs[name, False])
    for equation, name in enumerate("fioch", 1):
        both = pairs[name, False] + pairs[name, True]
        yield Check(
            equation, CELL[name], "NumPy cell, σ and tanh output", tolerance.value, both, "gearbox"
        )


def scores(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    y = tuple(rng.uniform(0, 140, (2, 50)))  # predicted and true
    mse, each = references.mean_squared_error(*y), references.penalties(*y)
    pairs: list = [(metrics.squared_error(*map(jnp.asarray, y)).mean(), mse)]
    yield Check(11, "rul.metrics.squared_error", "exact sum", FLOAT32, pairs)
    yield OnHost(14, "rul.metrics.rmse", "exact sum", FLOAT64, [(metrics.rmse(*y), math.sqrt(mse))])
    pairs = [(metrics.score(*y), math.fsum(each) / len(each))]
    yield OnHost(15, "rul.metrics.score", "exact sum", FLOAT64, pairs)
    pairs = [(metrics.penalties(*y), each)]
    yield OnHost(16, "rul.metrics.penalties", "case by case", FLOAT64, pairs)


def table_2(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    check = partial(OnHost, "Table 2", "papers.pca_blstm.table_2")
    if not cmapss.ARCHIVE.at_hand(f"train_{paper.SUBSET}.txt"):
        yield check("needs C-MAPSS in WEARCAST_DATA", PRINTED, [])
        return
    printed = np.array(paper.TABLE_2)
    printed[8] = 141.81  # misprinted as 141.84
    pairs = [([row["eigenvalue"] for row in paper.table_2()] - printed, 0)]
    yield check("the paper; eigenvalue 9 mended", PRINTED, pairs)


GROUPS = (
    pca_equations,
    cell_equations,
    scores,
    verify_scans.tuned,
    verify_scans.final_state,
    verify_scans.layouts,
    verify_training.stack,
    verify_training.losses,
    verify_training.likelihood,
    verify_training.step,
    table_2,
)
