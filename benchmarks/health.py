"""The recipe `health` on the sets in WEARCAST_DATA, and remaining life from a bearing's indicators.

python benchmarks/health.py test      the fleets, FEMTO and the spur gears, in about a minute
python benchmarks/health.py life      the recipe history on FEMTO, beside age alone
"""

from dataclasses import asdict
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from experiments import main

from wearcast.data.fleet.reading import read_fleet
from wearcast.data.named import cmapss
from wearcast.data.named.archives import data_folder
from wearcast.data.vibration.reading.recordings import find_recordings
from wearcast.health import HealthMonitor
from wearcast.health.evaluation import summarise
from wearcast.rul import RULModel

SEEDS = (0, 1, 2)
UNTUNED = ("cracks", "drives", "filters", "hnei", "hust", "patients")
LIFE_CAP, LIFE_WITHIN = 5000.0, 1000.0  # seconds: the shortest life, and a fifth of it


def figures(parts, normal):
    found = summarise(pd.concat(parts, ignore_index=True), normal)
    return {key: value for key, value in found.items() if key != "protocol"}


def held_out(model, fleet, trials):
    """Training takes the first 30 % of each life by itself, since these units failed."""
    parts = [model.fit(fleet.lives(~held)).evaluate(fleet.lives(held)).rows for held in trials]
    return figures(parts, model.resolve().normal)


def gears(model, name):
    """Train on the healthy gears at each three of the five speeds, and ask about the other two."""
    recordings, found = find_recordings(data_folder() / name), []
    for speeds in combinations(sorted({r.group for r in recordings}), 3):
        model.fit([r for r in recordings if r.group in speeds], healthy="spur1")
        rows = model.evaluate([r for r in recordings if r.group not in speeds]).rows
        found.append(figures([rows], model.resolve().normal))
    table = pd.DataFrame(found).drop(columns="recordings")
    return table.mean().to_dict() | {"least_auc": table["auc"].min()}


def test(ledger, settings):
    fleets, rows = {name: read_fleet(name) for name in cmapss.NAMES}, []
    fleets |= {name: read_fleet(data_folder() / "fleets" / f"{name}.parquet") for name in UNTUNED}
    bearings = read_fleet(data_folder() / "femto")
    for seed in SEEDS:
        model = HealthMonitor(seed=seed, **settings)
        for name, fleet in fleets.items():
            for half in (1, 0):  # engines 1, 3, … train first
                held = np.arange(len(fleet.units)) % 2 == half
                rows.append(
                    {"data": name, "trained on": ("even", "odd")[half]}
                    | held_out(model, fleet, [held])
                )
        rows.append(
            {"data": "FEMTO", "trained on": "the others"}
            | held_out(model, bearings, np.eye(12, dtype=bool))
        )
    table = pd.DataFrame(rows).groupby(["data", "trained on"])
    worst = table.min().assign(false_alarms=table["false_alarms"].max()).reset_index()
    spur = [
        {"data": name} | gears(HealthMonitor(**settings), name)
        for name in ("phm2009", "phm2009-low")
    ]
    return [
        (f"Fleets: the worst of seeds {SEEDS}", worst.to_dict("records")),
        ("Spur gears: the mean over the ten choices of three speeds", spur),
    ]


def life(ledger, settings):
    """Four folds of three bearings; every row of a held-out bearing is scored."""
    fleet, model = read_fleet(data_folder() / "femto"), RULModel(cap=LIFE_CAP, **settings)

    def compute(held, run):
        model.fit(fleet.lives(~held), run=run)
        found = model.evaluate(fleet.lives(held), within=LIFE_WITHIN).figures
        return {key: found[key] for key in ("rmse", "age_rmse", "brier", "age_brier")}

    folds = [np.arange(len(fleet.units)) % 4 == k for k in range(4)]
    rows = [
        {"fold": k} | ledger.row(f"femto-life-{k}", asdict(model.resolve()), partial(compute, held))
        for k, held in enumerate(folds)
    ]
    mean = pd.DataFrame(rows).mean().to_dict() | {"fold": "mean"}
    return [(f"FEMTO: remaining life in seconds, capped at {LIFE_CAP:g}", [*rows, mean])]


if __name__ == "__main__":
    main(__doc__, test, life)
