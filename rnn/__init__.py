"""The LSTM. Read `cell`, `plain`, `tuned` and `layers` in that order; time is the first axis."""

from .cell import Gates, State, Weights, step
from .layers import LSTM, Architecture, Network
from .plain import plain_scan, trace
from .tuned import tuned_scan

__all__ = [
    "LSTM",
    "Architecture",
    "Gates",
    "Network",
    "State",
    "Weights",
    "plain_scan",
    "step",
    "trace",
    "tuned_scan",
]
