"""From the blend's chances to ones that came true on held-out units.

    p′ = T((a · Φ⁻¹(p)) / √(1 + 1/n) + b)

T is Student's distribution with n − 1 degrees of freedom, for n failed units: with few of them,
the model's own spread is uncertain too. a sharpens or widens, and b makes the failures expected
equal to those that happened. The map rises, so a survival curve stays one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import special

from ..features.graph import Either, interpolate
from .blend import Chances
from .censoring import Outcomes
from .metrics import Times

MIN_FAILURES = 3  # with two, Student's distribution has no mean
LOG_ODDS = np.linspace(-12, 12, 241)  # where the map is stored; float32 chances reach this far
PRIOR_UNITS = 5  # the failed units that it takes to sharpen halfway; widening needs no such proof
CAUTION = 1.5  # a shrinks by this over n: few units are more alike than the ones to come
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

    @classmethod
    def of(cls, failures: int | None, slope: float = 1.0, shift: float = 0.0) -> Self:
        """With None for the count of failed units, the map changes nothing."""
        if failures is None:
            return cls(special.expit(LOG_ODDS))
        n, z = max(failures, MIN_FAILURES), special.ndtri(special.expit(LOG_ODDS))
        return cls(special.stdtr(n - 1, slope * z / np.sqrt(1 + 1 / n) + shift))

    @classmethod
    def fit(cls, p: Chances, outcomes: Outcomes, horizons: Times) -> Self:
        """From held-out chances at the horizons."""
        from scipy import optimize

        failures = len(np.unique(outcomes.unit[outcomes.known]))
        happened, weights = outcomes.table(horizons)
        knot = np.round(_position(log_odds(p))).astype(int).ravel()
        total = np.bincount(knot, weights.ravel(), len(LOG_ODDS))
        failed = np.bincount(knot, (weights * happened).ravel(), len(LOG_ODDS))
        if not 0 < failed.sum() < total.sum():
            return cls.of(failures)
        z = special.ndtri(special.expit(LOG_ODDS))

        def brier(line: np.ndarray) -> float:
            chances = special.ndtr(line[0] * z + line[1])
            return float((total @ chances**2 - 2 * failed @ chances) / failed.sum())

        best = optimize.minimize(brier, [1, 0], bounds=[SLOPES, (None, None)], tol=1e-10).x[0]
        slope = min(best, best ** (failures / (failures + PRIOR_UNITS)))
        slope *= 1 - CAUTION / max(failures, MIN_FAILURES)

        def excess(shift: float) -> float:
            return float(total @ cls.of(failures, slope, shift).chances - failed.sum())

        return cls.of(failures, slope, optimize.brentq(excess, -1e6, 1e6))

    def transform(self, p: Either) -> Either:
        """On a graph's `Value`, this is its own ONNX form."""
        return interpolate(self.chances, _position(log_odds(p)))


def _position(odds: Either) -> Either:
    return (odds - float(LOG_ODDS[0])) / float(LOG_ODDS[1] - LOG_ODDS[0])
