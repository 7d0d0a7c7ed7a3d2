"""The distribution of remaining life that a network gives, with y in caps.

    S(y) = (1 − p₀) Σ_k w_k σ((μ_k − y) / s_k) / σ(μ_k / s_k)

p₀ is the chance that this very row is the failure. Each of the two parts is a logistic cut off at
0, whose hazard rises from almost nothing to 1 / s around μ. With one part near and one far, it can
say "probably never, possibly soon".
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from ...features.graph import Either, Value
from ...rnn.cell import sigmoid

A = TypeVar("A", np.ndarray, Array, Value)
OUTPUTS = 6  # μ, s of one part; μ, s of the other; the odds of the first; the odds of p₀
LOG_RANGE = (-9.0, 5.0)  # keeps exp finite, and is wider than any s that matters
STEEP = 60.0  # deviations, past which a logistic is 0 or 1 in float32


class Part(NamedTuple, Generic[A]):  # noqa: UP046
    mu: A
    s: A
    log_odds: A  # against the other part


@dataclass(frozen=True)
class Mixture:
    """How outputs become parameters. An untrained network starts near these."""

    starts: tuple[float, float] = (0.0, 1.0)  # softplus of them is 0.7 and 1.3 times `mu_unit`
    log_scales: tuple[float, float] = (-2.0, -1.0)  # of s over μ + offset: one sharp, one vague
    mu_unit: float = 0.7
    offset: float = 0.2  # errors grow with the life left, but do not vanish at failure
    min_scale: float = 0.002  # keeps the likelihood bounded
    gain: float = 2.0  # lets small weights, which decay favours, reach far
    rare: float = -5.0  # the log-odds of p₀: about one row in 150

    def parameters(self, outputs: A, xp: ModuleType = np) -> tuple[list[Part[A]], A]:
        """The parts and the log-odds of p₀, each (…, 1). `xp` is NumPy or jax.numpy."""
        parts = []
        for k, (start, log_scale) in enumerate(zip(self.starts, self.log_scales, strict=True)):
            mu = (
                xp.logaddexp(outputs[..., 2 * k : 2 * k + 1] * self.gain + start, 0.0)
                * self.mu_unit
            )
            spread = xp.exp((outputs[..., 2 * k + 1 : 2 * k + 2] + log_scale).clip(*LOG_RANGE))
            odds = outputs[..., 4:5] * (self.gain * (-1) ** k)
            parts.append(Part(mu, spread * (mu + self.offset) + self.min_scale, odds))
        return parts, outputs[..., 5:6] * self.gain + self.rare

    def failed_by(self, outputs: Either, y: Float[np.ndarray, " times"]) -> Either:
        """1 − S(y), as (…, times). On a graph's `Value`, this is its own ONNX form."""
        parts, now = self.parameters(outputs)
        near, far = (
            _sigmoid((mu - y) / s) * (_sigmoid(odds) * _sigmoid(0.0 - now) / _sigmoid(mu / s))
            for mu, s, odds in parts
        )
        return 1.0 - (near + far)

    def fit_terms(
        self, outputs: Float[Array, "*n 6"], y: Float[Array, "*n"], exact: Bool[Array, "*n"]
    ) -> tuple[Float[Array, "*n"], Float[Array, "*n"]]:
        """The censored negative log-likelihood, and E[min(y, 1)].

        That is −log of the density where y is `exact`, of p₀ where it is exactly 0 or less, and
        of S(y) where it is only a lower bound.
        """
        parts, now = self.parameters(outputs, jnp)
        mu, s, odds = (jnp.stack(pair)[..., 0] for pair in zip(*parts, strict=True))
        # Without a barrier, XLA works these out again inside each term that uses them.
        mu, s, odds, now = lax.optimization_barrier((mu, s, odds, now[..., 0]))
        start, z = mu / s, (mu - y[None]) / s
        log_survival, running = -_softplus(-z), -_softplus(now)
        log_weight = _softplus(-start) - _softplus(-odds) + running[None]
        terms = log_weight + log_survival + jnp.where(exact[None], log_survival - z - jnp.log(s), 0)
        likelihood = terms[0] + _softplus(terms[1] - terms[0])
        means = jnp.exp(log_weight) * s * (_softplus(start) - _softplus((mu - 1) / s))
        return -jnp.where(exact & (y <= 0), now + running, likelihood), means.sum(axis=0)


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """log(1 + eˣ). JAX's own also handles infinities, which doubles the time of the loss."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda dx, _, x: dx * sigmoid(x))


def _sigmoid(z: Either) -> Either:
    return 1.0 / (np.exp((0.0 - z).clip(-STEEP, STEEP)) + 1.0)
