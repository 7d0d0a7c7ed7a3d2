"""One survival curve from three sources: the networks, a forest and age alone.

each member's weighted mean of the three → the members' mean log-odds → calibration → signs
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from scipy import special

from ...data.fleet.fleet import Fleet
from ...features.graph import Either, Value, interpolate, where
from ..age import AgeAlone
from ..censoring import Outcomes
from ..curves import Grid
from ..forecast import Rows
from ..metrics import Times
from .features import Features
from .forest import Forest
from .mixture import Mixture
from .out_of_fold import AGE_ALONE, Chances, SourceWeights
from .signs import AlarmRule
from .trends import Trends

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
    """From the blend's chances to ones that came true on held-out units.

        p′ = T((a · Φ⁻¹(p)) / √(1 + 1/n) + b)

    T is Student's distribution with n − 1 degrees of freedom, for n failed units: with few of them,
    the model's own spread is uncertain too. a sharpens or widens, and b makes the failures expected
    equal to those that happened. The map rises, so a survival curve stays one. Rows near a failure
    are often surer than the rest, so their log-odds are first stretched by a factor of their own.
    """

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


@dataclass(frozen=True)
class Member:
    """What was fitted without one fold of the units, besides a network."""

    features: Features
    trends: Trends | None = None
    forest: Forest | None = None


class Evidence[A: (np.ndarray, Value)](NamedTuple):
    """All that the curves of some rows rest on."""

    outputs: Sequence[A]  # of each member's network, if the networks count
    trends: Sequence[A]  # for each member's forest, if that counts
    age: A
    unusable: A  # the readings cannot be used
    scaled: A  # the readings


@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]
    grid: Grid
    calibration: Calibration
    weights: SourceWeights = SourceWeights(0.5, 0.0, 0.5)  # it stays so if too few failed to judge
    signs: tuple[AlarmRule, ...] = ()
    mixture: Mixture = Mixture()

    def features(
        self, fleet: Fleet, rows: Rows
    ) -> tuple[list[Float[np.ndarray, "rows inputs"]], list[Float[np.ndarray, "n features"]]]:
        """For each member: its network's inputs, and its forest's at `rows`; if those count."""
        x, trends = [], []
        for member in self.members if self.weights != AGE_ALONE else ():
            z = member.features.scale(fleet.readings)
            if self.weights.networks:
                x.append(member.features.inputs(fleet, z))
            if member.trends:
                trends.append(member.trends.inputs(fleet, z, rows))
        return x, trends

    def curves[A: (np.ndarray, Value)](
        self, evidence: Evidence[A], age_alone: AgeAlone, times: Times
    ) -> A:
        """P(failed by each time)."""
        # By the chance within half a cap, the calibration tells how near a failure is.
        weights, times = self.weights, self.grid.floor(np.append(times, self.grid.cap / 2))
        matrix, y = self.grid.interpolation(times), times / self.grid.cap
        by_age, means = age_alone.failed_by(evidence.age, times), []
        for k, member in enumerate(self.members):
            mean = by_age * weights.age
            if weights.networks:
                mean += self.mixture.failed_by(evidence.outputs[k], y) * weights.networks
            if member.forest:
                mean += member.forest.failed_by(evidence.trends[k]) @ (weights.forest * matrix)
            means.append(mean)
        pooled = pool(means)
        calibrated = self.calibration.transform(pooled, pooled[..., -1:])
        curves = where(evidence.unusable, by_age, calibrated)
        for sign in self.signs:
            curves = np.maximum(curves, sign.floors(evidence.scaled, matrix))
        return curves[..., :-1]

    def check(self) -> None:
        """Raise a ValueError if the fields, as read from a file, do not fit together."""
        if min(self.weights) < 0 or abs(sum(self.weights) - 1) > 1e-6:
            raise ValueError("its weights do not add up to 1")
        if self.grid.times[0] != 0 or (np.diff(self.grid.times) <= 0).any():
            raise ValueError("its grid does not rise from 0")
        for member in self.members:
            if member.features.width != self.members[0].features.width:
                raise ValueError("its members' features differ in width")
            if not bool(self.weights.forest) == bool(member.forest) == bool(member.trends):
                raise ValueError("its forest does not fit its weights")
            if member.forest and member.trends:
                member.forest.check(member.trends.width, len(self.grid.times))
