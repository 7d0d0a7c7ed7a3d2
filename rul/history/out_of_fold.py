"""The rows on which training judges itself, and how much each source counts by its score there."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ..censoring import Outcomes
from ..curves import Curves, Grid
from ..metrics import Times

HELD_ROWS = 20_000  # more rows of the same units settle nothing further
HORIZONS = np.array([1, 2, 4, 8, 12, 16, 22, 28]) / 32  # in caps; decisions fall at the near ones
# To leave age alone takes a gain of this share, at this confidence. More would throw away real
# gains on a few dozen units, which costs far more than a needless blend.
LEAST_GAIN, CONFIDENCE = 0.03, 0.8
QUARTER, MIDDLE = np.searchsorted(HORIZONS, [1 / 4, 1 / 2])
BOOTSTRAPS = 200
LEAST_WEIGHT = 0.1  # a source with less does not pay for its time and size, and is left out
# Every choice of three weights, in twentieths.
CHOICES = np.array([w for w in product(range(21), repeat=3) if sum(w) == 20]) / 20

Chances = Float[np.ndarray, "n times"]


class SourceWeights(NamedTuple):
    networks: float
    forest: float
    age: float


AGE_ALONE = SourceWeights(0.0, 0.0, 1.0)


class OutOfFoldRows(NamedTuple):
    """A sample of the rows whose unit a member had left out."""

    rows: Int[np.ndarray, " n"]
    member: Int[np.ndarray, " n"]  # that left each out
    outcomes: Outcomes
    grid: Grid

    @classmethod
    def draw(cls, fleet: Fleet, fold: Folds, grid: Grid, rng: np.random.Generator) -> Self:
        rows = np.flatnonzero(fold[fleet.life] >= 0)
        outcomes = Outcomes.of(fleet)[rows]
        drawn, outcomes = outcomes.sample(outcomes.chances(HELD_ROWS, grid.cap), rng)
        return cls(rows[drawn], fold[fleet.life[rows[drawn]]], outcomes, grid)

    @property
    def failures(self) -> int:
        return len(np.unique(self.outcomes.unit[self.outcomes.known]))

    @property
    def part(self) -> Int[np.ndarray, " n"]:
        """The folds; or, with one member, thirds of its held-out units."""
        if len(np.unique(self.member)) > 1:
            return self.member
        return np.unique(self.outcomes.unit, return_inverse=True)[1] % 3

    @property
    def horizons(self) -> Float[np.ndarray, " horizons"]:
        return self.grid.floor(HORIZONS * self.grid.cap)

    @property
    def times(self) -> Float[np.ndarray, " times"]:
        """Those of every held-out curve: the horizons, then the grid."""
        return np.concatenate([self.horizons, self.grid.times])

    def scores(self, *sources: Curves) -> Float[np.ndarray, "units sources sources"]:
        at_horizons = np.stack([curves[:, : len(HORIZONS)] for curves in sources])
        return unit_scores(at_horizons, self.outcomes, self.horizons)


def unit_scores(
    sources: Float[np.ndarray, "sources n times"], outcomes: Outcomes, horizons: Times
) -> Float[np.ndarray, "units sources sources"]:
    """For weights w that add up to 1, wᵀ·G·w is a unit's part of the blend's Brier score."""
    happened, weights = outcomes.table(horizons)
    errors = (sources - happened) * np.sqrt(weights / np.maximum(weights.sum(axis=0), 1e-300))
    units, unit = np.unique(outcomes.unit, return_inverse=True)
    scores = np.zeros((len(units), len(sources), len(sources)))
    np.add.at(scores, unit, np.einsum("anh,bnh->nab", errors, errors) / len(horizons))
    return scores


def is_gain(gains: Float[np.ndarray, " units"], confidence: float = 0.9) -> bool:
    """By a one-sided t-test over the units, since the rows of one unit err together."""
    n = len(gains)
    return n > 1 and bool(
        gains.mean() > special.stdtrit(n - 1, confidence) * gains.std(ddof=1) / n**0.5
    )


def choose_weights(
    scores: Float[np.ndarray, "units 3 3"], with_forest: bool = True
) -> SourceWeights:
    """The mean of the best weights over bootstraps of the units; or age alone, if that is as good.

    On few units the single best weights are mostly luck, and the mean is not.
    """
    choices = CHOICES[(CHOICES[:, 1] == 0) | with_forest]
    losses = np.einsum("ca,uab,cb->uc", choices, scores, choices, optimize=True)
    units = np.arange(len(losses))
    chosen_by_others = (losses.sum(axis=0) - losses).argmin(axis=1)
    gains = scores[:, 2, 2] - losses[units, chosen_by_others]
    if not is_gain(gains, CONFIDENCE) or gains.sum() < LEAST_GAIN * scores[:, 2, 2].sum():
        return AGE_ALONE
    draws = np.random.default_rng(0).poisson(size=(BOOTSTRAPS, len(units)))
    weights = choices[(draws @ losses).argmin(axis=1)].mean(axis=0)
    weights[weights < LEAST_WEIGHT] = 0
    return SourceWeights(*(weights / weights.sum()).tolist())
