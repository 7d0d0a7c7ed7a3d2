"""Remaining useful life: the estimator, its methods, their scores and the work list."""

from typing import TYPE_CHECKING

from .history.method import History  # first, since the first recipe is the default
from .method import RECIPES
from .parts import Parts
from .windowed import Windowed

if TYPE_CHECKING:
    from .model import RULModel

__all__ = ["RECIPES", "History", "Parts", "RULModel", "Windowed"]


def __getattr__(name: str) -> type["RULModel"]:
    """Import the estimator on demand: scikit-learn takes longer to import than `predict` to run."""
    if name != "RULModel":
        raise AttributeError(name)
    from .model import RULModel

    return RULModel
