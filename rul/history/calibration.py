"""From the blend's chances to ones that came true on held-out units.

    p′ = T((a · Φ⁻¹(p)) / √(1 + 1/n) + b)

T is Student's distribution with n − 1 degrees of freedom, for n failed units: with few of them,
the model's own spread is uncertain too. a sharpens or widens, and b makes the failures expected
equal to those that happened. The map rises, so a survival curve stays one. Rows near a failure
are often surer than the rest, so their log-odds are first stretched by a factor of their own.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from scipy import special

from ...features.graph import Either, interpolate
from ..censoring import Outcomes
from ..metrics import Times
from .weights import Chances

MIN_FAILURES = 3  # with two, Student's distribution has no mean
LOG_ODDS = np.linspace(-12, 12, 241)  # where the map is stored; float32 chances reach this far
PRIOR_UNITS = 5  # the failed units that it takes to sharpen halfway; widening needs no such proof
CAUTION = 1.5  # a shrinks by this over n: few units are more alike than the ones to come
NEAR = 1.0, 1.25, 1.55, 0.8  # the factors tried, from MANY failed units on
MANY = 20
SLOPES = (0.2, 3.0)  # the range of a


def log_odds(p: Either) -> Either:
    least = float(special.expit(LOG_ODDS[0]))
    p = p.clip(least, 1 - least)
    return np.log(p / (1.0 - p))  # type: ignore[return-value]


def pool(members: list[Either]) -> Either:
    """The members' chances as one."""
    mean = sum(map(log_odds, members[1:]), log_odds(members[0])) / float(len(members))
    return 1.0 / (np.exp(0.0 - mean) + 1.0)  # type: ignore[return-value]


@dataclass(frozen=True)
class Calibration:
    chances: Float[np.ndarray, " 241"]  # p′ at LOG_ODDS
    near: Annotated[float, Meta(gt=0)] = 1.0  # that factor, for a row sure to fail in half a cap

    @classmethod
    def of(cls, failures: int | None, slope: float = 1.0, shift: float = 0.0) -> Self:
        """With None for the count of failed units, the map changes nothing."""
        if failures is None:
            return cls(special.expit(LOG_ODDS))
        n, z = max(failures, MIN_FAILURES), special.ndtri(special.expit(LOG_ODDS))
        return cls(special.stdtr(n - 1, slope * z / np.sqrt(1 + 1 / n) + shift))

    @classmethod
    def fit(
        cls, p: Chances, soon: Float[np.ndarray, "n 1"], outcomes: Outcomes, horizons: Times
    ) -> Self:
        """From held-out chances at the horizons, and those of failing within half a cap."""
        from scipy import optimize

        failures = len(np.unique(outcomes.unit[outcomes.known]))
        (happened, weights), odds = outcomes.table(horizons), log_odds(p)
        if not 0 < (weights * happened).sum() < weights.sum():
            return cls.of(failures)
        z = special.ndtri(special.expit(LOG_ODDS))

        def best_line(near: float) -> tuple[float, float, float, np.ndarray, np.ndarray]:
            position = _position(odds * (1 + soon * (near - 1))).clip(0, len(z) - 1)
            knot = np.round(position).astype(int).ravel()
            total, failed = (
                np.bincount(knot, w.ravel(), len(z)) for w in (weights, weights * happened)
            )

            def brier(line: np.ndarray) -> float:  # less a constant
                chances = special.ndtr(line[0] * z + line[1])
                return float((total @ chances**2 - 2 * failed @ chances) / failed.sum())

            found = optimize.minimize(brier, [1, 0], bounds=[SLOPES, (None, None)], tol=1e-10)
            return found.fun, near, found.x[0], total, failed

        _, near, best, total, failed = min(map(best_line, NEAR if failures >= MANY else NEAR[:1]))
        slope = min(best, best ** (failures / (failures + PRIOR_UNITS)))
        slope *= 1 - CAUTION / max(failures, MIN_FAILURES)

        def excess(shift: float) -> float:
            return float(total @ cls.of(failures, slope, shift).chances - failed.sum())

        return cls(cls.of(failures, slope, optimize.brentq(excess, -1e6, 1e6)).chances, near)

    def transform(self, p: Either, soon: Either) -> Either:
        """`soon` is as for `fit`. On a graph's `Value`, this is its own ONNX form."""
        return interpolate(self.chances, _position(log_odds(p) * (soon * (self.near - 1.0) + 1.0)))


def _position(odds: Either) -> Either:
    return (odds - float(LOG_ODDS[0])) / float(LOG_ODDS[1] - LOG_ODDS[0])
