"""The distribution of remaining life that `history` predicts, and its loss.

With y the remaining life in caps, log(y + OFFSET) is normal with mean μ and deviation σ: errors
grow with the life left, but do not vanish at failure. The estimate, the interval and the
probability of failure all come from this one distribution, so they agree.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Bool, Float

OFFSET = 0.2
MIN_SIGMA, SIGMA_UNIT = 0.01, 0.3


def to_log(y: Any, xp: Any = np) -> Any:
    return xp.log(y + OFFSET)


def from_log(u: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Back to caps, from 0 to 1."""
    return np.clip(np.exp(np.minimum(u, 1)) - OFFSET, 0, 1)


def parameters(outputs: Any, xp: Any = np) -> tuple[Any, Any]:
    """μ and σ from the network's two outputs. `xp` is NumPy or jax.numpy."""
    return outputs[..., 0], MIN_SIGMA + SIGMA_UNIT * xp.logaddexp(outputs[..., 1], 0)


def capped_mean(mu: Any, sigma: Any, ndtr: Any, xp: Any = np) -> Any:
    """E[min(y, 1)], the estimate with the least squared error: a log-normal's partial mean."""
    z = (np.log(1 + OFFSET).item() - mu) / sigma
    below = xp.exp(xp.minimum(mu + sigma**2 / 2, 10)) * ndtr(z - sigma)
    return below + (1 + OFFSET) * ndtr(-z) - OFFSET


def surprise(
    mu: Float[Array, "*n"],
    sigma: Float[Array, "*n"],
    y: Float[Array, "*n"],
    exact: Bool[Array, "*n"],
) -> Float[Array, "*n"]:
    """−log likelihood of y where it is exact, and of "more than y" where it is censored."""
    z = (to_log(y, jnp) - mu) / sigma
    return jnp.where(exact, z**2 / 2 + jnp.log(sigma), -log_ndtr(-z))
