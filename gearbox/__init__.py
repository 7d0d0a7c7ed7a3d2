"""Gearbox diagnosis from vibration: a file for each method, the estimator and its metrics."""

from typing import TYPE_CHECKING

from . import spectrum, waveform
from .method import RECIPES

if TYPE_CHECKING:
    from .model import FaultClassifier

__all__ = ["RECIPES", "FaultClassifier", "spectrum", "waveform"]


def __getattr__(name: str) -> type["FaultClassifier"]:
    """The estimator is imported on demand, so that commands do not wait for scikit-learn."""
    if name != "FaultClassifier":
        raise AttributeError(name)
    from .model import FaultClassifier

    return FaultClassifier
