"""Gearbox diagnosis from vibration: recipes, the estimator, metrics and baselines."""

from .model import FaultClassifier
from .recipes import RECIPES

__all__ = ["RECIPES", "FaultClassifier"]
