"""The gearbox paper's experiment, on SpectraQuest, since its own recordings cannot be had."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..data.named import spectraquest
from ..data.vibration.reading.recordings import find_recordings
from ..eval import evaluate
from ..gearbox import baselines, evaluation
from ..gearbox.method import RECIPES, GearRecipe
from ..models.method import Figures
from ..models.recipe import Settings
from ..train import train
from ..training import Run
from .ledger import Ledger

WINDOW, COUNT = 1000, 2000
LAST_EPOCHS = 10
SPLITS = ("70/30", "80/20", "by recording")
NETWORKS = ("blstm-time", "lstm-time", "blstm-freq", "lstm-freq")


class Sample(NamedTuple):
    windows: np.ndarray
    label: np.ndarray  # 1 for a broken tooth
    unseen_load: np.ndarray

    def is_test(self, split: str) -> np.ndarray:
        if split == "by recording":
            return self.unseen_load
        return np.arange(COUNT) >= COUNT * int(split[:2]) // 100


@cache
def sample() -> Sample:
    """2,000 random windows of the first channel, in random order."""
    unseen = [f"load {load}" for load in spectraquest.LOADS["test"]]
    parts = []
    for recording in find_recordings(spectraquest.NAME, "all"):
        count = len(recording.source) // WINDOW
        windows = recording.source[: count * WINDOW, 0].reshape(count, WINDOW)
        parts.append(
            (
                windows,
                np.full(count, int(recording.label == "broken")),
                np.full(count, recording.group in unseen),
            )
        )
    joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    chosen = np.random.default_rng(0).permutation(len(joined[0]))[:COUNT]
    return Sample(*(array[chosen] for array in joined))


def runs(ledger: Ledger, settings: Settings, time_epochs: int | None) -> Iterator[Figures]:
    """Each model on each split. `time_epochs` sets the epochs of the slow, time-domain rows."""
    for split in SPLITS:
        tag = split.replace("/", "-").replace(" ", "-")
        truth = {"split": split, "true": sample().label[sample().is_test(split)]}
        for name in NETWORKS:
            recipe = RECIPES[name].override(settings)
            if time_epochs and name.endswith("time"):
                recipe = recipe.override({"epochs": time_epochs})
            row = ledger.row(
                f"gearbox-{name}-{tag}", asdict(recipe), partial(_network, recipe, split)
            )
            yield {"model": name, "epochs": recipe.epochs} | truth | row
        for name, model in baselines.classical_models().items():
            row = ledger.row(f"gearbox-{name}-{tag}", None, partial(_classical, model, split))
            yield {"model": name, "epochs": None} | truth | row


def table(results: list[Figures]) -> list[Figures]:
    rows = []
    for run in results:
        p = np.array(run["probabilities"])
        figures = evaluation.summary(run["true"], p) | {"auc": evaluation.roc(run["true"], p)[1][2]}
        del figures["brier"]  # an SVM gives no probabilities
        # The loss jumps about from epoch to epoch, so a median tells better whether it has settled.
        losses = run.get("losses")
        figures["final_loss"] = float(np.median(losses[-LAST_EPOCHS:])) if losses else None
        rows.append({key: run[key] for key in ("model", "split", "epochs")} | figures)
    return rows


def _network(recipe: GearRecipe, split: str, run: Run) -> Figures:
    """Each window stands as a recording of its own."""
    (windows, label, _), test = sample(), sample().is_test(split)
    model = train(recipe, windows[~test], 0, run, labels=label[~test])
    _, probabilities = evaluation.windows(evaluate(model, windows[test], labels=label[test]).rows)
    return {"probabilities": probabilities.tolist(), "losses": model.curves[:, 0].tolist()}


def _classical(model: BaseEstimator, split: str, _: Run) -> Figures:
    x, test = baselines.statistics(sample().windows), sample().is_test(split)
    return {
        "probabilities": baselines.class_scores(
            model, x[~test], sample().label[~test], x[test]
        ).tolist()
    }
