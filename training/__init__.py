"""Gradient steps for any `Task`. Read `task` and `plain` first; `trainer` is the fast form."""

from .devices import use_devices
from .ensemble import Ensemble
from .monitor import Run
from .task import Schedule, Task

__all__ = ["Ensemble", "Run", "Schedule", "Task", "use_devices"]
