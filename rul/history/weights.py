"""How much each source counts, by its Brier score on held-out units."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from ..censoring import Outcomes
from ..metrics import Times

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


class Weights(NamedTuple):
    networks: float
    forest: float
    age: float


AGE_ALONE = Weights(0.0, 0.0, 1.0)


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


def choose_weights(scores: Float[np.ndarray, "units 3 3"], with_forest: bool = True) -> Weights:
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
    return Weights(*(weights / weights.sum()).tolist())
