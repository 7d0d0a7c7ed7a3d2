"""Each numbered equation of both papers, and all that trains, against independent references."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import jax
import jax.numpy as jnp
import numpy as np

from ..data.named import cmapss
from ..data.windows import window_rows
from ..features.scaling import Scaler
from ..models.method import Figures
from ..pca import PCA, scatter_matrix
from ..rnn import State, Weights, trace
from ..rul import metrics
from ..training.devices import in_precision
from . import pca_blstm as paper
from . import references, verify_scans, verify_training
from .checks import FLOAT32, FLOAT64, PRINTED, Check, Tolerance
from .verify_scans import VALID, by_numpy, make_case

THREADS = 2  # most of the time goes into compiling, which one thread can do while another traces

Group = Callable[[np.random.Generator, Tolerance], Iterator[Check]]
OnHost = partial(Check, on_host=True)
CELL = {name: f"rnn.cell.{'advance' if name in 'ch' else 'gates_of'}: {name}" for name in "figcoh"}


def run(group: Group, tolerance: Tolerance) -> list[Check]:
    """In float32, whatever the precision in force."""
    with in_precision("float32", jax.devices()[0]):
        return list(group(np.random.default_rng(0), tolerance))


def verify() -> list[Figures]:
    """A row for each check. `passed` is None for one that needs what is not at hand."""
    tolerance = Tolerance.measure()
    with ThreadPoolExecutor(THREADS) as pool:
        checks = list(chain.from_iterable(pool.map(partial(run, tolerance=tolerance), GROUPS)))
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
    constant = np.full((3, 1), 0.1)  # the equation would divide by zero; the column is to be zero
    pairs = [(Scaler.min_max(X).transform(X), references.min_max(X))]
    pairs.append((Scaler.min_max(constant).transform(constant + 1), 0 * constant))
    yield OnHost(10, "features.scaling.Scaler.min_max", "column by column", FLOAT64, pairs)
    shares, running = references.contributions(eigenvalues)
    yield OnHost(12, "pca.PCA.contribution", "NumPy's SVD", FLOAT64, [(pca.contribution, shares)])
    pairs = [(pca.cumulative_contribution, running)]
    yield OnHost(13, "pca.PCA.cumulative_contribution", "NumPy's SVD", FLOAT64, pairs)


def kept_components(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    """On a table so long that its scatter matrix is added up from blocks."""
    X = rng.normal(size=(50_000, 6)) * rng.permutation(6) + np.linspace(0, 1, 50_000)[:, None]
    eigenvalues, A = references.principal_axes(X)
    share = references.contributions(eigenvalues)[1][2:4].mean()  # more than three components hold
    three, centred = PCA.fit(X, 3), X - X.mean(axis=0)
    pairs = [
        (three.components, A[:3]),
        (PCA.fit(X, share).components, A[:4]),
        (three.eigenvalues[:3], np.var(centred @ A[:3].T, axis=0, ddof=1)),
        (X - three.inverse_transform(three.transform(X)), centred @ A[3:].T @ A[3:]),
    ]
    yield OnHost("kept components", "pca.PCA.fit", "NumPy's SVD", FLOAT64, pairs)


def labels(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    """What the network is given: the label of Figure 5, its window, and standardised readings."""
    pairs: list = [(metrics.piecewise_linear(np.arange(4.0, -1, -1), 2), [2, 2, 2, 1, 0])]
    yield OnHost("Figure 5", "rul.metrics.piecewise_linear", "by hand", FLOAT64, pairs)
    pairs = [(window_rows(np.array([5, 9]), 3, np.array([4, 4])).T, [[4, 4, 5], [7, 8, 9]])]
    yield OnHost("windows", "data.windows.window_rows", "by hand", FLOAT64, pairs)
    x = rng.normal(5, 3, (20, 2))
    pairs = [(Scaler.standard(x).transform(x), (x - x.mean(axis=0)) / x.std(axis=0))]
    yield OnHost("scaling", "features.scaling.Scaler.standard", "NumPy", FLOAT64, pairs, "gearbox")


def cell_equations(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    case, pairs = make_case(rng), defaultdict(list)
    W, b, x, h, c = jax.device_put(case)
    for reverse, tanh_gate in ((False, False), (True, True)):
        _, (states, gates) = trace(Weights(W, b), State(h, c), x, VALID, reverse, tanh_gate)
        wanted = by_numpy(case, reverse, tanh_gate, VALID)
        for name, got in (gates._asdict() | states._asdict()).items():
            pairs[name, tanh_gate].append((got, wanted[name]))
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
    kept_components,
    cell_equations,
    labels,
    scores,
    verify_scans.tuned,
    verify_scans.final_state,
    verify_scans.each_layout,
    verify_scans.each_precision,
    verify_training.first_weights,
    verify_training.stack,
    verify_training.streaming,
    verify_training.dropout,
    verify_training.losses,
    verify_training.likelihood,
    verify_training.step,
    verify_training.constants,
    table_2,
)
