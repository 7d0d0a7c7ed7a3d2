"""The LSTM. Time is the first axis.

Read `cell`, `plain`, `layers` and `network` in that order. `backprop` and `tuned` give the same
numbers faster.
"""

from .cell import Gates, State, Weights, step
from .layers import BLSTM, LSTM
from .network import Architecture, Network
from .plain import plain_scan, trace
from .tuned import tuned_scan

__all__ = [
    "BLSTM",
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
