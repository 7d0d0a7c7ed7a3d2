"""The accuracy of the recipe `spectrum` on both real sets in WEARCAST_DATA.

python benchmarks/diagnosis.py test         SpectraQuest, and PHM 2009 with each speed left out
python benchmarks/diagnosis.py validate --set KEY=VALUE     inner folds only, to choose settings
"""

from dataclasses import asdict, replace
from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd
from experiments import main

from wearcast.data.named.archives import data_folder
from wearcast.data.vibration.recordings import find_recordings
from wearcast.gearbox import FaultClassifier, baselines, metrics
from wearcast.gearbox.survey import survey

SEEDS = (0, 1, 2)
SPEEDS = ("30hz", "35hz", "40hz", "45hz", "50hz")


@cache
def phm():
    return find_recordings(data_folder() / "phm2009" / "manifest.csv")


@cache
def spectraquest(part):
    return find_recordings("spectraquest", part)


def regression(model, train, test):
    """Logistic regression on the very spectra that the network reads."""
    fitted, framing = model.fitted_, model.fitted_.framing

    def table(recordings, hop):
        x = [survey(fitted.open(r), framing, hop, lambda _, log: log).values for r in recordings]
        labels = [fitted.classes.index(r.label) for r in recordings]
        return np.concatenate(x), np.repeat(labels, list(map(len, x)))

    x, true = table(test, framing.window)
    scores = baselines.class_scores(
        baselines.logistic_regression(), *table(train, framing.window // 2), x
    )
    return metrics.summary(true, scores)


def foreign(model, others):
    """The other set's recordings, passed off as this machine's: its channel count, and its rate."""
    count, rate = len(model.fitted_.channels), model.fitted_.framing.rate
    signals = [r.open() for r in others]
    arrays = [s.read(0, s.length)[:, np.arange(count) % len(s.names)] for s in signals]
    return [replace(r, source=x, rate=rate) for r, x in zip(others, arrays, strict=True)]


def trial(model, train, test, others, run):
    own = model.fit(train, run=run).evaluate(test).figures
    plain = regression(model, train, test)
    shape = (20, 4 * model.fitted_.framing.window, len(model.fitted_.channels))
    noise = model.predict(
        np.random.default_rng(0).normal(size=shape), rate=model.fitted_.framing.rate
    )
    return {key: own[key] for key in ("accuracy", "brier", "recording_accuracy")} | {
        "regression": plain["accuracy"],
        "regression_brier": plain["brier"],
        "familiar_refused": own["no_verdict"] / own["recordings"],
        "noise_caught": noise["label"].isna().mean(),
        "other_set_caught": model.predict(foreign(model, others))["label"].isna().mean(),
    }


def test(ledger, settings):
    splits = {"SpectraQuest": (spectraquest("train"), spectraquest("test"), phm())}
    for speed in SPEEDS:
        train, held = ([r for r in phm() if (r.group == speed) == out] for out in (False, True))
        splits[f"PHM-{speed}"] = (train, held, spectraquest("all"))
    table = []
    for name, split in splits.items():
        models = [FaultClassifier(seed=seed, **settings) for seed in SEEDS]
        runs = [
            ledger.row(
                f"diagnosis-{name}-seed{m.seed}", asdict(m.resolve()), partial(trial, m, *split)
            )
            for m in models
        ]
        table.append({"test": name} | pd.DataFrame(runs).mean().to_dict())
    table.append({"test": "PHM, mean"} | pd.DataFrame(table[1:]).mean(numeric_only=True).to_dict())
    return [(f"Share of windows, mean of seeds {SEEDS}", table)]


def validate(ledger, settings):
    """Train on three speeds; of the other two, each is an inner fold when the other is left out."""
    model = FaultClassifier(**settings)

    def compute(pair, run):
        model.fit([r for r in phm() if r.group not in pair], run=run)
        return {
            speed: model.evaluate([r for r in phm() if r.group == speed]).figures["accuracy"]
            for speed in pair
        }

    inner = {speed: [] for speed in SPEEDS}
    for pair in combinations(SPEEDS, 2):
        row = ledger.row(f"inner-{'-'.join(pair)}", asdict(model.resolve()), partial(compute, pair))
        for outer, other in (pair, pair[::-1]):
            inner[outer].append(row[other])
    table = [
        {"left out, and unseen here": speed, "inner accuracy": np.mean(own)}
        for speed, own in inner.items()
    ]
    return [("PHM 2009: inner folds of the training speeds", table)]


if __name__ == "__main__":
    main(__doc__, test, validate)
