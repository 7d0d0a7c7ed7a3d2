"""Cross-validate the recipe `history` beside three plain baselines, on tables of your own.

python benchmarks/fleets.py TABLE:CAP [TABLE:CAP ...] [--set KEY=VALUE] [--seed N] [--no-baselines]

Each table needs what `wearcast train` needs. A third of the units is held out in turn, and all
their rows are scored, weighted for censoring. The Brier score is the mean over four horizons.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier

from wearcast.commands import printing
from wearcast.commands.options import parse_settings
from wearcast.data.fleet.reading import read_fleet
from wearcast.rul import RULModel, censoring
from wearcast.rul.age import AgeAlone
from wearcast.rul.censoring import Outcomes
from wearcast.rul.curves import Grid
from wearcast.training import use_devices

HORIZONS = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4])  # in caps
FOLDS = 3
MOST_ROWS = 40_000  # that a baseline trains on


def deal(fleet):
    """Each life's fold. The units are shuffled and dealt out, the running ones first."""
    names, unit = np.unique(fleet.units.astype(str), return_inverse=True)
    failed, shuffled = (
        np.bincount(unit, fleet.known) > 0,
        np.random.RandomState(0).permutation(len(names)),
    )
    order = shuffled[np.argsort(failed[shuffled], kind="stable")]
    return (np.argsort(order) % FOLDS)[unit]


def plain_features(fleet):
    """Age, the latest readings, and a quick and a slow running mean against the first row."""
    table = pd.DataFrame(fleet.readings, columns=fleet.columns).groupby(fleet.life).ffill()
    table = pd.get_dummies(table, columns=list(fleet.categories), dtype=float)
    lives, usual = table.groupby(fleet.life), np.median(fleet.lengths)
    quick, slow = (lives.ewm(span=1 + max(1, usual / parts)).mean().to_numpy() for parts in (30, 8))
    start = lives.transform("first").to_numpy()
    return np.nan_to_num(
        np.column_stack([fleet.age, table, quick, quick - start, quick - slow, table - quick])
    )


def age(train, test, _, horizons):
    return 1 - AgeAlone.fit(train, Grid.fit(train, horizons[-1])).curve(test.age, horizons).alive


def forest(train, test, x, horizons):
    """One forest for all horizons and the life itself, on rows whose outcome is known."""
    outcomes, every = Outcomes.of(train), 1 + len(train.time) // MOST_ROWS
    happened, weights = outcomes.table(horizons)
    rows = np.flatnonzero(weights[:, -1])[::every]
    y = np.column_stack([happened, np.minimum(outcomes.left / horizons[-1], 1)])
    model = ExtraTreesRegressor(100, min_samples_leaf=3, max_features=1 / 3, random_state=0)
    return model.fit(x[0][rows], y[rows], weights[rows, -1]).predict(x[1])[:, :-1]


def boosting(train, test, x, horizons):
    """A classifier for each horizon."""
    found, every = [], 1 + len(train.time) // MOST_ROWS
    for happened, weights in zip(*(a.T for a in Outcomes.of(train).table(horizons)), strict=True):
        rows = np.flatnonzero(weights)[::every]
        model = HistGradientBoostingClassifier(
            max_depth=4, l2_regularization=5, early_stopping=False
        )
        found.append(model.fit(x[0][rows], happened[rows], weights[rows]).predict_proba(x[1])[:, 1])
    return np.column_stack(found)


def cross_validate(path, cap, settings, seed, baselines):
    fleet = read_fleet(path)
    fleet, horizons = fleet.select(fleet.features), cap * HORIZONS
    fold, outcomes = deal(fleet), Outcomes.of(fleet)
    x = plain_features(fleet) if baselines else np.empty((len(fleet.time), 0))
    chances = {name: np.empty((len(x), len(horizons))) for name in ("history", *baselines)}
    tables, blends, seconds = [], [], 0.0
    for k in range(FOLDS):
        train, test, held = fleet.lives(fold != k), fleet.lives(fold == k), (fold == k)[fleet.life]
        start = time.perf_counter()
        model = RULModel(seed=seed, cap=cap, **settings).fit(train)
        seconds += time.perf_counter() - start
        tables.append(model.evaluate(test).rows.set_index(np.flatnonzero(held)))
        curves = model.fitted_.forecast(
            test, model.fitted_.ask()._replace(times=horizons), np.arange(len(test.time))
        ).curve.alive
        chances["history"][held] = np.nan_to_num(1 - curves, nan=0.5)  # silence wins nothing
        blends.append(model.describe()["blend"])
        for name, method in baselines.items():
            chances[name][held] = method(train, test, (x[~held], x[held]), horizons)

    brier = {
        name: np.mean([outcomes.brier(p, h) for p, h in zip(found.T, horizons, strict=True)])
        for name, found in chances.items()
    }
    rows = pd.concat(tables).sort_index()
    counts = censoring.chances(rows.fillna({"p_fail": 0.5}), outcomes, cap / 4, 1)
    best = min([brier[name] for name in baselines], default=None)
    return {
        "fleet": Path(path).stem,
        **brier,
        "over best": best and brier["history"] / best,
        "expected / happened": counts["expected"] / counts["happened"],
        "coverage": censoring.coverage(rows, outcomes, cap)["coverage"],
        "rmse": censoring.rmse(rows["rul"].fillna(rows["age_rul"]), outcomes, cap),
        "wear / networks / forest / age": " / ".join(
            f"{w:.2f}" for w in pd.DataFrame(blends).mean()
        ),
        "training seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="+", metavar="TABLE:CAP")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-baselines", action="store_true")
    given = parser.parse_args()
    printing.note(f"Using {use_devices()}")
    plain = {} if given.no_baselines else {f.__name__: f for f in (age, forest, boosting)}
    results = [
        cross_validate(path, float(cap), parse_settings(given.set), given.seed, plain)
        for path, cap in (table.rsplit(":", 1) for table in given.tables)
    ]
    title = "Brier scores, and more of history"
    if plain:
        mean = gmean([result["over best"] for result in results])
        title += f". Over the best baseline, geometric mean: {mean:.3f}"
    printing.sections([(title, results)])
