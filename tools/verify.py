"""Each numbered equation of both papers, run on this device against an independent reference."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import jax
import numpy as np

from ..data import cmapss
from ..data.scaling import Scaler
from ..pca import PCA, scatter_matrix
from ..rnn import Weights, cell, trace, tuned_scan
from ..rul import metrics, paper
from . import references

FLOAT32, FLOAT64, GRADIENT = 1e-5, 1e-9, 1e-4
STEPS, BATCH, INPUTS, HIDDEN = 9, 3, 4, 5
CELL = {
    "f": "activate",
    "i": "activate",
    "g": "activate",
    "c": "advance",
    "o": "activate",
    "h": "advance",
}

Row = dict[str, Any]


def verify() -> list[Row]:
    """A row for each check. `passed` is None for one that needs data which is not at hand."""
    rng = np.random.default_rng(0)
    with jax.default_matmul_precision("highest"):
        rows = [*_pca(rng), *_cell(rng), *_scores(rng)]
        return [
            *sorted(rows, key=lambda row: (row["paper"] != "pca-blstm", int(row["equation"]))),
            *_scans(rng),
            _table_2(),
        ]


def _row(
    paper: str,
    equation: Any,
    function: str,
    reference: str,
    tolerance: float,
    *pairs: tuple[Any, Any],
) -> Row:
    """The error is the largest difference, as a share of the reference's size where that exceeds 1."""
    error = np.max(
        [
            np.max(np.abs(np.asarray(got) - wanted) / np.maximum(np.abs(wanted), 1))
            for got, wanted in pairs
        ]
    )
    names = {
        "paper": paper,
        "equation": str(equation),
        "function": function,
        "reference": reference,
    }
    return names | {
        "error": float(error),
        "tolerance": tolerance,
        "passed": bool(error <= tolerance),
    }


def _pca(rng: np.random.Generator) -> Iterator[Row]:
    X = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) + 100 * rng.normal(size=6)
    pca, (eigenvalues, A) = PCA.fit(X), references.principal_axes(X)
    shares, running = references.contributions(eigenvalues)
    with jax.default_device(jax.local_devices()[0]):
        scatter = scatter_matrix(jax.numpy.asarray(X, np.float32))[1]
    wanted = references.scatter(X.astype(np.float32).astype(float))
    yield _row(
        "pca-blstm",
        1,
        "pca.PCA.transform",
        "sums term by term",
        FLOAT64,
        (pca.transform(X), references.project(X, A)),
    )
    yield _row(
        "pca-blstm",
        2,
        "pca.PCA.fit",
        "NumPy's SVD",
        FLOAT64,
        (pca.components, A),
        (pca.scatter_eigenvalues, eigenvalues),
    )
    yield _row(
        "pca-blstm",
        3,
        "pca.scatter_matrix",
        "outer products",
        FLOAT32,
        (scatter / wanted.max(), wanted / wanted.max()),
    )
    yield _row(
        "pca-blstm",
        10,
        "data.scaling.Scaler.min_max",
        "column by column",
        FLOAT64,
        (Scaler.min_max(X).transform(X), references.min_max(X)),
    )
    yield _row(
        "pca-blstm", 12, "pca.PCA.contribution", "NumPy's SVD", FLOAT64, (pca.contribution, shares)
    )
    yield _row(
        "pca-blstm",
        13,
        "pca.PCA.cumulative_contribution",
        "NumPy's SVD",
        FLOAT64,
        (pca.cumulative_contribution, running),
    )


def _case(rng: np.random.Generator) -> list[Any]:
    shapes = (HIDDEN + INPUTS, 4 * HIDDEN), (4 * HIDDEN,), (STEPS, BATCH, INPUTS)
    return [rng.normal(0, 0.7, shape).astype(np.float32) for shape in shapes]


def _reference(W: Any, b: Any, x: Any, name: str, **mode: bool) -> np.ndarray:
    return np.stack([references.lstm(W, b, x[:, k], **mode)[name] for k in range(BATCH)], axis=1)


def _cell(rng: np.random.Generator) -> Iterator[Row]:
    W, b, x = _case(rng)
    pairs: dict[tuple[str, bool], list] = {}
    for reverse, printed in product((False, True), repeat=2):
        _, (states, gates) = trace(
            Weights(W, b), cell.zero_state(Weights(W, b), BATCH), x, None, reverse, printed
        )
        for name, got in (gates._asdict() | states._asdict()).items():
            pairs.setdefault((name, printed), []).append(
                (got, _reference(W, b, x, name, reverse=reverse, tanh_gate=printed))
            )
    for equation, (name, function) in enumerate(CELL.items(), 4):
        yield _row(
            "pca-blstm",
            equation,
            f"rnn.cell.{function}: {name}",
            "NumPy cell",
            FLOAT32,
            *pairs[name, False],
        )
    for equation, name in enumerate("fioch", 1):
        both = pairs[name, False] + pairs[name, True]
        yield _row(
            "gearbox",
            equation,
            f"rnn.cell.{CELL[name]}: {name}",
            "NumPy cell, σ and tanh output",
            FLOAT32,
            *both,
        )


def _scores(rng: np.random.Generator) -> Iterator[Row]:
    true, predicted = rng.uniform(0, 140, (2, 50))
    mse, each = (
        references.mean_squared_error(predicted, true),
        references.penalties(predicted, true),
    )
    squares = metrics.squared_error(jax.numpy.asarray(predicted), jax.numpy.asarray(true))
    yield _row(
        "pca-blstm", 11, "rul.metrics.squared_error", "exact sum", FLOAT32, (squares.mean(), mse)
    )
    yield _row(
        "pca-blstm",
        14,
        "rul.metrics.rmse",
        "exact sum",
        FLOAT64,
        (metrics.rmse(predicted, true), math.sqrt(mse)),
    )
    yield _row(
        "pca-blstm",
        15,
        "rul.metrics.score",
        "exact sum",
        FLOAT64,
        (metrics.score(predicted, true), math.fsum(each) / len(each)),
    )
    yield _row(
        "pca-blstm",
        16,
        "rul.metrics.penalties",
        "case by case",
        FLOAT64,
        (metrics.penalties(predicted, true), each),
    )


def _scans(rng: np.random.Generator) -> Iterator[Row]:
    arrays, weight = _case(rng), rng.normal(size=(STEPS, BATCH, HIDDEN)).astype(np.float32)
    outputs, gradients = [], []
    for reverse, printed in product((False, True), repeat=2):
        mode = {"reverse": reverse, "tanh_gate": printed}

        def scan(W: Any, b: Any, x: Any, mode: Any = mode) -> Any:
            return tuned_scan(
                Weights(W, b), cell.zero_state(Weights(W, b), BATCH), x, None, **mode
            )[1]

        h, pull_back = jax.vjp(scan, *arrays)
        outputs.append((h, _reference(*arrays, name="h", **mode)))  # type: ignore[misc]
        for k, got in enumerate(pull_back(weight)):

            def loss(nudged: np.ndarray, k: int = k, mode: Any = mode) -> float:
                W, b, x = (*arrays[:k], nudged, *arrays[k + 1 :])
                return float((_reference(W, b, x, "h", **mode) * weight).sum())

            gradients.append((got, references.finite_differences(loss, arrays[k].astype(float))))
    yield _row(
        "both", "tuned scan", "rnn.tuned_scan", "NumPy cell, both directions", FLOAT32, *outputs
    )
    yield _row(
        "both", "gradient", "rnn.tuned.step_back", "finite differences of it", GRADIENT, *gradients
    )


def _table_2() -> Row:
    names = ("pca-blstm", "Table 2", "rul.paper.table_2")
    if not cmapss.ARCHIVE.at_hand(f"train_{paper.SUBSET}.txt"):
        return _row(*names, "skipped: no C-MAPSS in WEARCAST_DATA", 0.005, (0, 0)) | {
            "error": None,
            "passed": None,
        }
    printed = np.array(paper.TABLE_2)
    printed[8] = 141.81  # misprinted as 141.84
    difference = np.array([row["eigenvalue"] for row in paper.table_2()]) - printed
    return _row(*names, "the paper, with eigenvalue 9 mended", 0.005, (difference, 0))
