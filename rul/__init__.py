"""Remaining useful life: recipes, the estimator, metrics, intervals and baselines."""

from .model import RULModel
from .recipes import RECIPES

__all__ = ["RECIPES", "RULModel"]
