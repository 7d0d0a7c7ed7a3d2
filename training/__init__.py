"""Gradient steps for any `Task`. Read `task` and `plain` first; `trainer` is the fast form."""

from .devices import join_cluster, use_devices
from .ensemble import Ensemble
from .monitor import Run
from .task import Schedule, Task

__all__ = ["Ensemble", "Run", "Schedule", "Task", "join_cluster", "use_devices"]
