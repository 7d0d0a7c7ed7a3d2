"""One row of `verify`, and how far from its reference a device may be."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from ..models.method import Figures

FLOAT32, FLOAT64, GRADIENT, PRINTED = 1e-5, 1e-9, 1e-4, 0.005  # with an exact tanh
WORST_TANH = 1e-3  # JAX documents up to 1,365 units in the last place for a TPU, which is 1.6e-4
# By how much the checks' few steps and layers may magnify an error of tanh.
VALUE_GAIN, GRADIENT_GAIN = 15, 60


class Check(NamedTuple):
    equation: int | str
    function: str
    reference: str
    tolerance: float
    pairs: list[tuple[PyTree, PyTree]]  # what the code gives, and what it should
    paper: str = "pca-blstm"
    on_host: bool = False  # in NumPy or in float64, whatever the device

    def row(self) -> Figures:
        error = float(np.max([_error(*pair) for pair in self.pairs])) if self.pairs else None
        return {
            "paper": self.paper,
            "equation": str(self.equation),
            "function": self.function,
            "reference": self.reference,
            "ran_on": "host" if self.on_host else "device",
            "error": error,
            "tolerance": self.tolerance,
            "passed": None if error is None else error <= self.tolerance,
        }


def _error(got: PyTree, wanted: PyTree) -> float:
    """The largest difference; a relative one where the reference exceeds 1."""
    if np.ndim(wanted) and np.shape(got) != np.shape(wanted):
        return np.inf
    return np.max(np.abs(np.asarray(got) - wanted) / np.maximum(np.abs(wanted), 1))


class Tolerance(NamedTuple):
    """Every gate goes through tanh, which each device approximates in its own way."""

    tanh: Check
    value: float
    gradient: float

    @classmethod
    def measure(cls) -> Self:
        z = np.linspace(-10, 10, 20_001, dtype=np.float32)
        pairs = [(jax.jit(lambda z: jnp.tanh(z))(z), np.tanh(z.astype(float)))]
        check = Check("tanh", "jax.numpy.tanh", "NumPy in float64", WORST_TANH, pairs, "both")
        error = float(np.fmin(check.row()["error"], WORST_TANH))  # a broken tanh excuses nothing
        return cls(check, max(FLOAT32, VALUE_GAIN * error), max(GRADIENT, GRADIENT_GAIN * error))
