"""One training loop for every recipe, the devices that it runs on, and the model file."""

from ..models.recipe import Recipe
from .devices import join_cluster, use_devices
from .ensemble import Ensemble
from .loop import Run, Task, fit

__all__ = ["Ensemble", "Recipe", "Run", "Task", "fit", "join_cluster", "use_devices"]
