"""Tables 2 and 6 of the PCA–BLSTM paper, computed beside the printed values."""

from dataclasses import asdict
from functools import partial

import numpy as np

from ..data.fleet.fleet import Fleet
from ..data.fleet.reading import read_fleet
from ..errors import TrainingError
from ..features.scaling import Scaler
from ..models.method import Figures
from ..pca import PCA
from ..rul import metrics
from ..rul.baselines import linear_svr, paper_columns
from ..rul.model import RULModel
from ..rul.windowed import PAPER_CAP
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


def runs(ledger: Ledger, seeds: int, settings: Figures) -> dict[str, list[Figures]]:
    """For each model and seed, its prediction at every test row."""
    found = {"svr": [ledger.row("rul-svr", None, _svr)]}
    for recipe in list(TABLE_6)[:0:-1]:
        models = [RULModel(recipe, seed, **settings) for seed in range(seeds)]
        found[recipe] = [
            ledger.row(
                f"rul-{recipe}-seed{model.seed}", asdict(model.resolve()), partial(_network, model)
            )
            for model in models
        ]
    return {name: found[name] for name in TABLE_6}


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


def table_6(results: dict[str, list[Figures]]) -> list[Figures]:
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
    for name, tried in results.items():
        seeds = [seed for seed in tried if "predicted" in seed]
        printed = {
            "model": name,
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


def last_cycles(
    results: dict[str, list[Figures]],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each test engine's capped truth, and each model's prediction with its first sound seed."""
    test = read_fleet(SUBSET, "test")
    predicted = {}
    for name, seeds in results.items():
        if first := next((seed for seed in seeds if "predicted" in seed), None):
            predicted[name] = np.array(first["predicted"])[test.last]
    return metrics.piecewise_linear(test.left, PAPER_CAP), predicted
