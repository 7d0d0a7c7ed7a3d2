"""Accuracy, precision, recall, F-measure, the confusion matrix, ROC curves and the Brier score."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

Labels = Int[np.ndarray, " n"]
Probabilities = Float[np.ndarray, "n classes"]


def confusion(true: Labels, predicted: Labels, classes: int) -> Int[np.ndarray, "classes classes"]:
    """Rows are the truth, columns the prediction."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def summary(true: Labels, probabilities: Probabilities) -> dict[str, Any]:
    """Precision, recall and F-measure are means over the classes that occur in the truth."""
    classes = probabilities.shape[1]
    matrix = confusion(true, probabilities.argmax(axis=1), classes)
    right, occurs = np.diag(matrix), matrix.sum(axis=1) > 0
    precision = right / np.maximum(matrix.sum(axis=0), 1)
    recall = right / np.maximum(matrix.sum(axis=1), 1)
    f_measure = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return {
        "accuracy": float(right.sum() / len(true)),
        "precision": float(precision[occurs].mean()),
        "recall": float(recall[occurs].mean()),
        "f_measure": float(f_measure[occurs].mean()),
        "brier": float(((probabilities - np.eye(classes)[true]) ** 2).sum(axis=1).mean()),
        "confusion": matrix.tolist(),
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
