"""The accuracy of the recipe `history` on C-MAPSS. Finished runs are kept, so it can be resumed.

python benchmarks/accuracy.py test          the test engines, seeds 0 to 2
python benchmarks/accuracy.py censoring     FD001 with most training engines cut short
python benchmarks/accuracy.py ablation      one part left out at a time, seed 0
python benchmarks/accuracy.py validate --set KEY=VALUE     training engines only, to choose settings
"""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from experiments import main

from wearcast.data.fleet.reading import read_fleet
from wearcast.data.named.cmapss import CAP, NAMES
from wearcast.papers.ledger import mean_and_deviation
from wearcast.rul import RULModel, evaluation
from wearcast.rul import censoring as scores

SEEDS = (0, 1, 2)
NEAR = 1.5  # caps from failure, within which most test engines end
ABLATIONS = {
    "default": {},
    "no PCA": {"components": 0},
    "no baseline": {"baseline": 0},
    "one member": {"members": 1},
}
ABLATED = ("FD001", "FD003")  # one fault mode and two, and quick to train
COLUMNS = ["rul", "lower", "upper", "p_fail", "age_p_fail", "true", "remaining", "known"]


def last_rows(fleet, count=30):
    return fleet.rows(fleet.position >= (fleet.lengths - count)[fleet.life])


def scored(ledger, subset, seed, settings, variant="all"):
    """The last cycle of each test engine, given its whole history and given its last 30 rows."""
    model = RULModel(seed=seed, **settings)

    def compute(run):
        model.fit(cut_short(read_fleet(subset), variant, seed), run=run)
        test = read_fleet(subset, "test")
        views = {"whole": test, "last 30": last_rows(test)}
        rows = {name: model.evaluate(fleet).rows for name, fleet in views.items()}
        return {name: own[own["last"]][COLUMNS].to_dict("list") for name, own in rows.items()}

    row = ledger.row(f"accuracy-{subset}-seed{seed}", [asdict(model.resolve()), variant], compute)
    return {name: pd.DataFrame(columns) for name, columns in row.items()}


def cut_short(fleet, variant, seed):
    """80 % of the engines stop at a random 30 to 90 % of their life."""
    if variant == "all":
        return fleet
    rng = np.random.default_rng(seed)
    cut = rng.permutation(len(fleet.units)) < 0.8 * len(fleet.units)
    if variant == "dropped":
        return fleet.lives(~cut)
    kept = np.where(cut, rng.uniform(0.3, 0.9, len(cut)), 1) * fleet.lengths
    short = fleet.rows(fleet.position < kept[fleet.life])
    return replace(short, left=0 * short.left, known=~cut | (variant == "taken for failures"))


def joined(tables):
    """Each row as a life of its own."""
    rows = pd.concat(tables, ignore_index=True)
    return rows.assign(life=rows.index)


def figures(rows):
    rows = joined([rows])
    errors = evaluation.errors(rows["rul"], evaluation.outcomes_of(rows), CAP, nasa=True)
    covered = scores.coverage(rows, evaluation.outcomes_of(rows), CAP)
    return {"rmse": errors["rmse"], "score": errors["score_sum"], **covered}


def over_seeds(runs):
    table = pd.DataFrame(runs)
    return table.mean().to_dict() | mean_and_deviation("rmse", list(table["rmse"]))


def test(ledger, settings):
    runs = {(name, seed): scored(ledger, name, seed, settings) for name in NAMES for seed in SEEDS}
    parts = []
    for view in ("whole", "last 30"):
        table = [
            {"subset": name} | over_seeds([figures(runs[name, seed][view]) for seed in SEEDS])
            for name in NAMES
        ]
        pooled = [
            figures(pd.concat([runs[name, seed][view] for name in NAMES]))
            | {"rmse": np.mean([figures(runs[name, seed][view])["rmse"] for name in NAMES])}
            for seed in SEEDS
        ]
        title = f"Last cycle, capped at {CAP:g}, mean of seeds {SEEDS}; history: {view}"
        parts.append(
            (title, [*table, {"subset": "mean RMSE; the rest of all 707"} | over_seeds(pooled)])
        )
    rows = joined([run["whole"] for run in runs.values()])
    parts.append(("By predicted life, all seeds", evaluation.bands(rows, CAP, "rul")))
    parts.append(("By true remaining life, all seeds", evaluation.bands(rows, CAP)))
    chances = scores.chances(rows, evaluation.outcomes_of(rows), CAP / 4, 1)
    title = (
        f"p_fail within {CAP / 4:g}, all seeds: Brier {chances['brier']:.4f}, from age alone "
        f"{chances['age_brier']:.4f}"
    )
    return [*parts, (title, evaluation.reliability(rows, CAP / 4))]


def censoring(ledger, settings):
    table = [
        {"cut engines": variant}
        | over_seeds(
            [figures(scored(ledger, "FD001", seed, settings, variant)["whole"]) for seed in SEEDS]
        )
        for variant in ("flagged", "dropped", "taken for failures")
    ]
    return [("FD001 with 80 % of the training engines cut short", table)]


def ablation(ledger, settings):
    table = []
    for name, change in ABLATIONS.items():
        row = {
            subset: figures(scored(ledger, subset, 0, settings | change)["whole"])["rmse"]
            for subset in ABLATED
        }
        table.append({"variant": name, **row, "mean": np.mean(list(row.values()))})
    return [(f"RMSE at the last cycle, capped at {CAP:g}, seed 0", table)]


def validate(ledger, settings, folds=3):
    """Each third of the training engines in turn, scored by a whole ensemble that never saw it."""
    table = []
    for name in NAMES:
        fleet, model = read_fleet(name), RULModel(**settings)
        fold = np.arange(len(fleet.units)) % folds

        def compute(run, k, fleet=fleet, model=model, fold=fold):
            held = fleet.lives(fold == k)
            rows = model.fit(fleet.lives(fold != k), run=run).evaluate(held).rows
            ends = range(10, int(NEAR * CAP), 25)
            short = pd.concat(
                model.evaluate(last_rows(held.rows(held.remaining >= end))).rows for end in ends
            )
            views = {
                "whole": rows[rows["remaining"] <= NEAR * CAP],
                "last 30": short[short["last"]],
            }
            return {view: own[COLUMNS].to_dict("list") for view, own in views.items()}

        runs = [
            ledger.row(
                f"validate-{name}-fold{k}",
                asdict(model.resolve()),
                lambda run, k=k: compute(run, k),
            )
            for k in range(folds)
        ]
        for view in runs[0]:
            table.append(
                {"subset": name, "history": view}
                | figures(pd.concat(pd.DataFrame(run[view]) for run in runs))
            )
    return [
        (
            f"{folds}-fold cross-validation over training engines, within {NEAR:g} caps of failure",
            table,
        )
    ]


if __name__ == "__main__":
    main(__doc__, test, censoring, ablation, validate)
