"""The recipe `spectrum` at unseen speeds, loads, faults and bearings, on the sets in WEARCAST_DATA.

python benchmarks/diagnosis.py test         all of them: 66 trainings
python benchmarks/diagnosis.py validate --set KEY=VALUE     inner folds only, to choose settings
python benchmarks/diagnosis.py ablation     each test of a verdict switched off in turn
"""

from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
from experiments import main
from sklearn.linear_model import LogisticRegression

from wearcast.data.named.archives import data_folder
from wearcast.data.vibration.reading.recordings import find_recordings
from wearcast.data.vibration.window_stats import window_stats
from wearcast.gearbox import FaultClassifier, baselines, evaluation
from wearcast.gearbox.verdict.judge import Judge

SEEDS = (0, 1, 2)
SPEEDS = ("30hz", "35hz", "40hz", "45hz", "50hz")
SIZES = ("007", "014", "021")
SURE = 0.9


@cache
def recordings(name):
    return find_recordings(data_folder() / name / "manifest.csv")


def leave_out(items, held):
    return [r for r in items if not held(r)], [r for r in items if held(r)]


def cases():
    """By the table's line and the part left out: training, test, and the healthy class."""
    phm, cwru = recordings("phm2009"), recordings("cwru")
    for speed in SPEEDS:
        yield "unseen speed", speed, *leave_out(phm, lambda r, s=speed: r.group == s), "spur1"
    yield "unseen load", "low", phm, recordings("phm2009-low"), "spur1"
    for fault in sorted({r.label for r in phm} - {"spur1"}):
        yield "unseen fault", fault, *leave_out(phm, lambda r, f=fault: r.label == f), "spur1"
    for name in ("phm2009", "phm2009-low"):
        pair = leave_out(recordings(name), lambda r: r.label not in ("spur1", "spur4"))
        yield "one fault known", name, *pair, "spur1"
    for size in SIZES:
        train, test = leave_out(cwru, lambda r, s=size: r.group.endswith(s))
        yield "unseen bearing, groups", size, train, test, None
        yield "unseen bearing, no groups", size, [replace(r, group=None) for r in train], test, None
    yield (
        "SpectraQuest",
        "loads",
        *(find_recordings("spectraquest", s) for s in ("train", "test")),
        None,
    )


def regression(model, train, test):
    """Logistic regression on the very spectra that the network reads: its verdicts and windows."""

    def spectra(items, hop):
        return [
            window_stats(model.open(r), model.framing, hop, lambda b: b.log).values for r in items
        ]

    x, asked = spectra(train, model.framing.window // 2), spectra(test, None)
    labels = np.repeat([model.classes.index(r.label) for r in train], list(map(len, x)))
    p = baselines.class_scores(
        LogisticRegression(max_iter=1000), np.concatenate(x), labels, np.concatenate(asked)
    )
    parts = np.split(p, np.cumsum(list(map(len, asked)))[:-1])
    mean = np.array([part.mean(axis=0) for part in parts])
    return np.take(model.classes, mean.argmax(axis=1)), mean.max(axis=1), p


def count(test, healthy, label, probability):
    truth, label = np.array([r.label for r in test]), pd.Series(label, dtype=object)
    wrong = label.notna() & (label != truth)
    return {
        "right": int((label == truth).sum()),
        "wrong": int(wrong.sum()),
        "wrong and sure": int((wrong & (probability >= SURE)).sum()),
        "no label": int(label.isna().sum()),
        "faults called healthy": int((wrong & (label == healthy)).sum()),
        "healthy called healthy": int((~wrong & (label == healthy)).sum()),
    }


def trial(estimator, train, test, healthy, run):
    model = estimator.fit(train, healthy=healthy, run=run).model
    verdicts = model.predict(model.read(test))
    table, healthy = verdicts.table, model.healthy
    found = {"spectrum": count(test, healthy, table["label"], table["probability"])}
    found["notes"] = table["note"][table["label"].isna()].tolist()
    if estimator.seed == SEEDS[0]:  # the regression has no seed
        *plain, plain_windows = regression(model, train, test)
        found["regression"] = count(test, healthy, *plain)
    if test[0].label in model.classes:
        rows = evaluation.compare(verdicts.diagnoses, model.classes, model.window_temperature)
        true, p = evaluation.windows(rows)
        found["spectrum"] |= _windows(true, p)
        if "regression" in found:
            found["regression"] |= _windows(true, plain_windows)
    return found


def _windows(true, p):
    return {
        key: value
        for key, value in evaluation.summary(true, p).items()
        if key in ("accuracy", "brier")
    }


def test(ledger, settings):
    rows = []
    for seed in SEEDS:
        for line, part, *case in cases():
            model, name = FaultClassifier(seed=seed, **settings), "".join(filter(str.isalnum, line))
            found = ledger.row(
                f"diagnosis-{name}-{part}-seed{seed}",
                asdict(model.resolve()),
                partial(trial, model, *case),
            )
            rows += [
                {"test": line, "by": f"{by}, seed {seed}" if by == "spectrum" else by} | found[by]
                for by in ("spectrum", "regression")
                if by in found
            ]
    table = pd.DataFrame(rows)
    how = {key: "mean" if key in ("accuracy", "brier") else "sum" for key in table.columns[2:]}
    summed = table.groupby(["test", "by"]).agg(how).reset_index()
    return [
        ("Recordings, summed; accuracy and Brier score of the windows", summed.to_dict("records"))
    ]


def without_each_test(model):
    """The model with each of its tests switched off in turn, and a patch that goes with it."""
    guard, unchanged = model.safeguards, nullcontext()

    def guarded(**fields):
        return replace(model, safeguards=replace(guard, **fields))

    def strangeness_alone(judge, second, stats, pooled):
        strangeness = second.strangeness(second.detail(stats.spectrum[None])[0], pooled.argmax())
        return "unfamiliar" if strangeness > second.limit else ""

    lenient = guard.discriminant and replace(guard.discriminant, limit=1.0)
    yield "none", model, unchanged
    yield (
        "band levels",
        replace(model, familiarity=replace(model.familiarity, limit=1e9)),
        unchanged,
    )
    yield "direction of the move", guarded(discriminant=lenient), unchanged
    yield "the two opinions", model, patch.object(Judge, "_objection", strangeness_alone)
    yield "less sure when far", guarded(least_trust=1.0), unchanged
    yield "distance from healthy", guarded(healthy=None), unchanged
    yield "better than chance", guarded(informative=True), unchanged


def ablation(ledger, settings):
    rows = []
    for _, _, train, test, healthy in cases():
        model = FaultClassifier(**settings).fit(train, healthy=healthy).model
        for name, changed, patched in without_each_test(model):
            with patched:
                table = changed.predict(model.read(test)).table
            rows.append(
                {"without": name} | count(test, model.healthy, table["label"], table["probability"])
            )
    summed = pd.DataFrame(rows).groupby("without", sort=False, as_index=False).sum()
    return [("Recordings of all cases, with seed 0", summed.to_dict("records"))]


def validate(ledger, settings):
    """Train on three speeds; of the other two, each is an inner fold when the other is left out."""
    model, phm = FaultClassifier(**settings), recordings("phm2009")

    def compute(pair, run):
        model.fit([r for r in phm if r.group not in pair], run=run)
        return {
            speed: model.evaluate([r for r in phm if r.group == speed]).figures["accuracy"]
            for speed in pair
        }

    inner = {speed: [] for speed in SPEEDS}
    for pair in combinations(SPEEDS, 2):
        row = ledger.row(f"inner-{'-'.join(pair)}", asdict(model.resolve()), partial(compute, pair))
        for outer, other in (pair, pair[::-1]):
            inner[outer].append(row[other])
    table = [
        {"left out, and unseen here": speed, "inner accuracy": np.mean(accuracies)}
        for speed, accuracies in inner.items()
    ]
    return [("PHM 2009: inner folds of the training speeds", table)]


if __name__ == "__main__":
    main(__doc__, test, validate, ablation)
