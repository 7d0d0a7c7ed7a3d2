"""Remaining useful life: a file for each method, the estimator, metrics and baselines."""

from typing import TYPE_CHECKING

from ..released import lognormal
from . import windowed
from .history import method as history
from .method import RECIPES

if TYPE_CHECKING:
    from .model import RULModel

__all__ = ["RECIPES", "RULModel", "history", "lognormal", "windowed"]


def __getattr__(name: str) -> type["RULModel"]:
    """Import the estimator on demand: scikit-learn takes longer to import than `predict` to run."""
    if name != "RULModel":
        raise AttributeError(name)
    from .model import RULModel

    return RULModel
