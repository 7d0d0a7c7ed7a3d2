"""Watching machines that have no failures to learn from: the recipe `health` and its estimator."""

from typing import TYPE_CHECKING

from .method import RECIPES

if TYPE_CHECKING:
    from .model import HealthMonitor

__all__ = ["RECIPES", "HealthMonitor"]


def __getattr__(name: str) -> type["HealthMonitor"]:
    """The estimator is imported on demand, so that commands do not wait for scikit-learn."""
    if name != "HealthMonitor":
        raise AttributeError(name)
    from .model import HealthMonitor

    return HealthMonitor
