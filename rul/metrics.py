"""How good a prediction of remaining life is. Equation numbers are the PCA–BLSTM paper's."""

import numpy as np
from jaxtyping import Array, Float

Values = Float[np.ndarray, " n"]
Times = Float[np.ndarray, " times"]


def piecewise_linear(remaining: Values, cap: float) -> Values:
    """The label of Figure 5: flat at the cap, then falling to 0 at failure."""
    return np.minimum(remaining, cap)


def squared_error(predicted: Float[Array, " *n"], true: Float[Array, " *n"]) -> Float[Array, " *n"]:
    """A term of equation 11. The loop takes the mean."""
    return (predicted - true) ** 2


def rmse(predicted: Values, true: Values) -> float:
    return float(np.sqrt(np.mean((predicted - true) ** 2)))  # (14)


def penalties(predicted: Values, true: Values) -> Values:
    """s_i: a late prediction costs more than an early one."""
    error = predicted - true
    exponent = np.where(error < 0, -error / 13, error / 10)
    return np.expm1(np.minimum(exponent, 600))  # (16), kept finite for times that are not cycles


def score(predicted: Values, true: Values) -> float:
    return float(np.mean(penalties(predicted, true)))  # (15); other papers print the sum
