"""The distribution of remaining life that `history` predicts, and its likelihood.

With y the remaining life in caps, log(y + offset) is normal with mean μ and deviation σ: errors
grow with the life left, but do not vanish at failure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Bool, Float

from ..features.graph import DOUBLE, FLOAT, Value

A = TypeVar("A", np.ndarray, Array)
MAX_LOG = 10.0  # keeps exp finite; the cap cuts in long before it


@dataclass(frozen=True)
class LogNormal:
    """`xp` is NumPy or jax.numpy."""

    offset: float = 0.2  # at failure, errors are a sixth of those at the cap
    min_sigma: float = 0.01  # keeps the likelihood bounded
    sigma_unit: float = 0.3  # an untrained network starts with a σ of about 0.2

    def to_log(self, y: A | float, xp: ModuleType = np) -> A:
        return xp.log(y + self.offset)

    def from_log(self, u: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """Back to caps, from 0 to 1."""
        return np.clip(np.exp(np.minimum(u, MAX_LOG)) - self.offset, 0, 1)

    def parameters(self, outputs: A, xp: ModuleType = np) -> tuple[A, A]:
        """μ and σ from the network's two outputs, which are its last axis."""
        return outputs[..., 0], self.min_sigma + self.sigma_unit * xp.logaddexp(outputs[..., 1], 0)

    def capped_mean(self, mu: A, sigma: A, ndtr: Callable[[A], A], xp: ModuleType = np) -> A:
        """E[min(y, 1)], the estimate with the least squared error: a log-normal's partial mean."""
        z = (np.log(1 + self.offset).item() - mu) / sigma
        below = xp.exp(xp.minimum(mu + sigma**2 / 2, MAX_LOG)) * ndtr(z - sigma)
        return below + (1 + self.offset) * ndtr(-z) - self.offset

    def censored_nll(
        self,
        mu: Float[Array, "*n"],
        sigma: Float[Array, "*n"],
        y: Float[Array, "*n"],
        exact: Bool[Array, "*n"],
    ) -> Float[Array, "*n"]:
        """−log likelihood of y where it is exact, and of "more than y" where it is censored."""
        z = (self.to_log(y, jnp) - mu) / sigma
        return jnp.where(exact, z**2 / 2 + jnp.log(sigma), -log_ndtr(-z))

    def onnx_capped_mean(self, mu: Value, sigma: Value) -> Value:
        def ndtr(x: Value) -> Value:  # ONNX Runtime's Erf is float32 only
            return ((x / 2**0.5).to(FLOAT).op("Erf").to(DOUBLE) + 1.0) / 2.0

        z = (float(np.log(1 + self.offset)) - mu) / sigma
        below = (mu + sigma * sigma / 2.0).op("Min", MAX_LOG).op("Exp") * ndtr(z - sigma)
        return below + ndtr(0.0 - z) * (1 + self.offset) - self.offset
