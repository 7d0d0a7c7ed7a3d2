"""Tables 2 and 6 of the PCA–BLSTM paper, computed beside the printed values."""

from dataclasses import asdict
from functools import partial
from itertools import product

import numpy as np
from sklearn.svm import SVR

from ..data.fleet.fleet import Fleet
from ..data.fleet.reading import read_fleet
from ..errors import TrainingError
from ..features.scaling import Scaler
from ..models.method import Figures
from ..pca import PCA
from ..rul import metrics
from ..rul.model import RULModel
from ..rul.windowed import PAPER_CAP, paper_columns
from ..training import Run
from .ledger import Ledger, mean_and_deviation

SUBSET, WINDOW = "FD003", 50
TABLE_2 = (
    3659.51, 2469.95, 1264.72, 616.37, 402.09, 190.44, 174.23, 165.91, 141.84, 116.44,
    93.17, 89.98, 83.77, 76.8, 61.47, 35.34, 7.79, 7.42, 7.3,
)  # fmt: skip
TABLE_6 = {
    "svr": (25.69, 52.84),
    "lstm": (11.99, 15.22),
    "blstm": (11.65, 6.69),
    "pca-blstm": (11.1, 4.49),
}
# The paper splits its training set 0.95 to 0.05, and does not say how.
SPLITS: dict[str, Figures] = {"engines": {}, "last windows": {"last_windows": True}}

Runs = dict[tuple[str, str], list[Figures]]  # by model and split, a result for each seed


def paper_pca(train: Fleet) -> PCA:
    columns = paper_columns(train)
    return PCA.fit(Scaler.min_max(columns).transform(columns))


def table_2() -> list[Figures]:
    pca = paper_pca(read_fleet(SUBSET))
    return [
        {
            "component": k + 1,
            "printed": printed,
            "eigenvalue": pca.scatter_eigenvalues[k],
            "contribution": pca.contribution[k],
            "cumulative": pca.cumulative_contribution[k],
        }
        for k, printed in enumerate(TABLE_2)
    ]


def window_counts() -> dict[str, int]:
    """An engine of N rows has N − 49 windows. The paper's 19,720 is N − 50 for each."""
    lengths = read_fleet(SUBSET).lengths
    return {
        "windows": int((lengths - WINDOW + 1).sum()),
        "one_fewer_each": int((lengths - WINDOW).sum()),
    }


def runs(ledger: Ledger, seeds: int, settings: Figures) -> Runs:
    """For each model, split and seed, its prediction at every test row."""
    found = {("svr", ""): [ledger.row("rul-svr", None, _svr)]}
    for (split, extra), recipe in product(SPLITS.items(), list(TABLE_6)[1:]):
        name = f"rul-{recipe}-{split.replace(' ', '-')}-seed"
        models = [RULModel(recipe, seed, **settings | extra) for seed in range(seeds)]
        found[recipe, split] = [
            ledger.row(f"{name}{model.seed}", asdict(model.resolve()), partial(_network, model))
            for model in models
        ]
    return found


def linear_svr(train: Fleet, test: Fleet, cap: float) -> metrics.Values:
    """Section 4's SVR, on single scaled rows: a prediction for each row of `test`."""
    scaler = Scaler.min_max(paper_columns(train))
    svr = SVR(kernel="linear", C=1, epsilon=1)
    svr.fit(scaler.transform(paper_columns(train)), metrics.piecewise_linear(train.remaining, cap))
    return scaler.transform(paper_columns(test)) @ svr.coef_[0] + svr.intercept_[0]


def _svr(_: Run) -> Figures:
    predicted = linear_svr(read_fleet(SUBSET), read_fleet(SUBSET, "test"), PAPER_CAP)
    return {"predicted": predicted.round(3).tolist()}


def _network(model: RULModel, run: Run) -> Figures:
    try:
        fitted = model.fit(SUBSET, run=run).fitted_
    except TrainingError as error:  # a result too: a seed may never leave the mean
        return {"failure": str(error)}
    return {
        "predicted": model.predict(SUBSET, every_cycle=True)["rul"].round(3).tolist(),
        "validation_rmse": fitted.held_out.get("rmse"),
        "epochs": len(fitted.curves),
    }


def table_6(results: Runs) -> list[Figures]:
    """The paper does not say which rows it scores, so here is each candidate."""
    test = read_fleet(SUBSET, "test")
    true = metrics.piecewise_linear(test.remaining, PAPER_CAP)
    full = np.flatnonzero(test.position >= WINDOW - 1)
    protocols = {
        "last cycle": test.last,
        "last cycle, full window": np.intersect1d(test.last, full),
        "all test windows": full,
    }
    table = []
    for (name, split), tried in results.items():
        seeds = [seed for seed in tried if "predicted" in seed]
        printed = {
            "model": name,
            "validated_on": split,
            "printed_rmse": TABLE_6[name][0],
            "printed_score": TABLE_6[name][1],
        }
        if len(seeds) < len(tried):
            table.append(
                printed | {"protocol": f"{len(tried) - len(seeds)} of {len(tried)} seeds collapsed"}
            )
        if not seeds:
            continue
        for protocol, rows in protocols.items():
            predicted = [np.array(seed["predicted"])[rows] for seed in seeds]
            errors = mean_and_deviation("rmse", [metrics.rmse(p, true[rows]) for p in predicted])
            scores = mean_and_deviation("score", [metrics.score(p, true[rows]) for p in predicted])
            table.append(printed | {"protocol": protocol, "count": len(rows)} | errors | scores)
        if seeds[0].get("validation_rmse"):
            errors = mean_and_deviation("rmse", [seed["validation_rmse"] for seed in seeds])
            table.append(printed | {"protocol": "validation windows"} | errors)
    return table


def last_cycles(results: Runs) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each test engine's capped truth, and each model's prediction with its first sound seed."""
    test = read_fleet(SUBSET, "test")
    predicted: dict[str, np.ndarray] = {}
    for (name, _), seeds in results.items():
        if first := next((seed for seed in seeds if "predicted" in seed), None):
            predicted.setdefault(name, np.array(first["predicted"])[test.last])
    return metrics.piecewise_linear(test.left, PAPER_CAP), predicted
