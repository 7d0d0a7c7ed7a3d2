"""Scoring a classifier on labelled recordings."""

import numpy as np
import pandas as pd

from ..data.vibration.reading.selection import require_labels
from ..errors import DataError
from ..models.method import Figures
from . import metrics
from .metrics import Probabilities
from .validation import Temperature
from .verdicts import Diagnosis


def compare(
    diagnoses: list[Diagnosis], classes: tuple[str, ...], temperature: Temperature
) -> pd.DataFrame:
    """A row for each window, with its class's number and a column of probability for each class.

    A recording without a window has one row, without probabilities.
    """
    require_labels([each.recording for each in diagnoses])
    index, parts = {name.casefold(): k for k, name in enumerate(classes)}, []
    for number, each in enumerate(diagnoses):
        recording, survey, verdict = each.recording, each.survey, each.label
        if (true := index.get(str(recording.label).casefold())) is None:
            raise DataError(
                f"{recording.path} has the class {recording.label!r}; the model knows "
                f"{', '.join(classes)}."
            )
        logits = survey.values if len(survey.values) else np.full((1, len(classes)), np.nan)
        windows = pd.DataFrame(temperature.probabilities(logits))
        parts.append(windows.assign(recording=number, true=true, verdict=verdict))
    if not any(len(each.survey.values) for each in diagnoses):
        raise DataError(
            f"No recording can be scored: {diagnoses[0].recording.path} is {diagnoses[0].note}."
        )
    return pd.concat(parts, ignore_index=True)


def windows(rows: pd.DataFrame) -> tuple[metrics.Labels, Probabilities]:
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
        **metrics.summary(true, p),
        "auc": {classes[k]: area for k, (_, _, area) in metrics.roc(true, p).items()},
    }
