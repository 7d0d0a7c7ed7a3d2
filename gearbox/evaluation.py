"""Scoring a classifier on labelled recordings."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from ..data.vibration.reading import require_labels
from ..errors import DataError
from ..models.method import Figures
from .verdict import Diagnosis
from .verdict.calibration import Probabilities, Temperature

Labels = Int[np.ndarray, " n"]


def compare(
    diagnoses: list[Diagnosis], classes: tuple[str, ...], temperature: Temperature
) -> pd.DataFrame:
    """A row for each window, with its class's number and a column of probability for each class.

    A recording without a window has one row, without probabilities.
    """
    require_labels([each.recording for each in diagnoses])
    index, parts = {name.casefold(): k for k, name in enumerate(classes)}, []
    for number, each in enumerate(diagnoses):
        recording, logits = each.recording, each.stats.values
        if (true := index.get(str(recording.label).casefold())) is None:
            raise DataError(
                f"{recording.path} has the class {recording.label!r}; the model knows "
                f"{', '.join(classes)}."
            )
        logits = logits if len(logits) else np.full((1, len(classes)), np.nan)
        windows = pd.DataFrame(temperature.probabilities(logits))
        parts.append(windows.assign(recording=number, true=true, verdict=each.label))
    if not any(len(each.stats.values) for each in diagnoses):
        raise DataError(
            f"No recording can be scored: {diagnoses[0].recording.path} is {diagnoses[0].note}."
        )
    return pd.concat(parts, ignore_index=True)


def windows(rows: pd.DataFrame) -> tuple[Labels, Probabilities]:
    """The truth and the probabilities in `compare`'s table."""
    heard = rows.dropna(subset=[0])
    return heard["true"].to_numpy(), heard.iloc[:, :-3].to_numpy(float)


def summarise(rows: pd.DataFrame, classes: tuple[str, ...]) -> Figures:
    """All windows count. A recording without a verdict counts as wrong."""
    (true, p), recordings = windows(rows), rows.drop_duplicates("recording")
    return {
        "classes": classes,
        "windows": len(true),
        "recordings": len(recordings),
        "recording_accuracy": float(
            np.mean(recordings["verdict"] == np.take(classes, recordings["true"]))
        ),
        "no_verdict": int(recordings["verdict"].isna().sum()),
        **summary(true, p),
        "auc": {classes[k]: area for k, (_, _, area) in roc(true, p).items()},
    }


def summary(true: Labels, probabilities: Probabilities) -> Figures:
    """Precision, recall and F-measure are means over the classes that occur in the truth."""
    from sklearn import metrics

    predicted, classes = probabilities.argmax(axis=1), range(probabilities.shape[1])
    precision, recall, f_measure, _ = metrics.precision_recall_fscore_support(
        true, predicted, labels=np.unique(true), average="macro", zero_division=0
    )
    return {
        "accuracy": metrics.accuracy_score(true, predicted),
        "precision": precision,
        "recall": recall,
        "f_measure": f_measure,
        "brier": metrics.brier_score_loss(true, probabilities, labels=classes, scale_by_half=False),
        # Rows are the truth, and columns the prediction.
        "confusion": metrics.confusion_matrix(true, predicted, labels=classes).tolist(),
    }


def roc(
    true: Labels, probabilities: Probabilities
) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
    """For each class against the rest: false and true positive rates, and the area under them."""
    from sklearn.metrics import auc, roc_curve

    curves = {}
    for label in np.unique(true) if np.ptp(true) else ():
        false, hit, _ = roc_curve(true == label, probabilities[:, label])
        curves[int(label)] = false, hit, float(auc(false, hit))
    return curves
