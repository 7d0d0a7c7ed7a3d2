"""Switch off each mechanism of the recipe `history` in turn, and score what is left.

python benchmarks/ablation.py TABLE:CAP [TABLE:CAP ...]

The folds and the Brier score are those of benchmarks/fleets.py, on a sample of the held-out rows.
A name such as FD001 stands for its training engines. Each figure is the Brier score over that of
the whole recipe, so above 1 the mechanism helps.
"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from fleets import FOLDS, HORIZONS, deal
from scipy.stats import gmean

from wearcast.commands import printing
from wearcast.data.fleet.reading import read_fleet
from wearcast.rul import RECIPES, History
from wearcast.rul.censoring import Outcomes
from wearcast.rul.history import blend, stacking
from wearcast.train import run_epochs
from wearcast.training import Run, use_devices

SCORED_ROWS = 3000  # of each fold
WITHOUT = {  # fields of the model before its blend is fitted, or a patch of the code that fits it
    "nothing": {},
    "the wear network": {"wear": None},
    "the fleet's networks": {"networks": None},
    "the forest": {"trees": 0},
    "the fit of the weights": patch.object(blend, "STIFFNESS", 1e6),
    "the pull to the safe mixture": patch.object(blend, "STIFFNESS", 0),
    "caution with few failures": patch.object(blend, "CAUTION", 0),
    "the fall back on age": patch.object(stacking, "_beats", lambda *_: True),
    "alarm rules": patch.object(blend, "SURE", 1),
}


def variants(train, cap):
    """Each variant's model. They share their networks, and their forests where they can."""
    recipe, rng = RECIPES["history"].override({"cap": cap}), np.random.default_rng(0)
    fold = History.split(train, recipe, rng)
    whole, grow, forests = History.fit_features(train, fold, recipe), stacking._grow, {}
    if task := whole.task(train, fold, rng):
        whole = replace(whole, networks=run_epochs(task, recipe, 0, Run())[0])

    def grow_once(model, x, *rest):
        if x.shape not in forests:
            forests[x.shape] = grow(model, x, *rest)
        return forests[x.shape]

    for name, change in WITHOUT.items():
        fields = change if isinstance(change, dict) else {}
        if "trees" in fields:
            fields = {"recipe": replace(whole.recipe, **fields)}
        with (
            patch.object(stacking, "_grow", grow_once),
            nullcontext() if isinstance(change, dict) else change,
        ):
            yield name, replace(whole, **fields).fit_blend(train, fold)


def brier_scores(path, cap):
    fleet, rng = read_fleet(path), np.random.default_rng(0)
    fleet, errors = fleet.select(fleet.features), dict.fromkeys(WITHOUT, 0.0)
    fold, outcomes = deal(fleet), Outcomes.of(fleet)
    happened, weights = outcomes.table(cap * HORIZONS)
    for k in range(FOLDS):
        test, held = fleet.lives(fold == k), np.flatnonzero((fold == k)[fleet.life])
        rows, drawn = outcomes[held].sample(outcomes[held].chances(SCORED_ROWS, cap), rng)
        weight = weights[held[rows]] * drawn.weight[:, None] / weights.sum(axis=0)
        for name, model in variants(fleet.lives(fold != k), cap):
            alive = model.forecast(
                test, model.ask()._replace(times=cap * HORIZONS), rows
            ).curve.alive
            errors[name] += np.sum(
                weight * (1 - np.nan_to_num(alive, nan=0.5) - happened[held[rows]]) ** 2
            )
    printing.note(f"{Path(path).stem}: {(pd.Series(errors) / errors['nothing']).round(2).tolist()}")
    return pd.Series(errors) / errors["nothing"]


if __name__ == "__main__":
    printing.note(f"Using {use_devices()}")
    tables = [each.rsplit(":", 1) for each in sys.argv[1:]]
    table = pd.DataFrame({Path(path).stem: brier_scores(path, float(cap)) for path, cap in tables})
    table = table.assign(all=gmean(table, axis=1)).rename_axis("without").reset_index()
    printing.sections([("Brier score over the whole recipe's", table[1:].to_dict("records"))])
