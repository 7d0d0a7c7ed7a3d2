"""How many of a fleet's units will fail, for ordering spares."""

import numpy as np
from jaxtyping import Float
from scipy import special

from ..metrics import Values

SHIFTS = special.ndtri((np.arange(15) + 0.5) / 15)  # even quantiles of a normal variable


def failure_range(chances: Values, level: float, evidence: int | None = None) -> tuple[int, int]:
    """The fewest and the most failures in a central range, given each unit's chance.

    Units fail independently, but the model errs alike for all of them: a rate that rests on
    `evidence` failures is off by about 1 / √evidence, so all the log-odds shift by that much.
    """
    shifts = SHIFTS / np.sqrt(evidence) if evidence else np.zeros(1)
    below = _cdf(special.expit(special.logit(chances) + shifts[:, None])).mean(axis=0)
    fewest, most = np.searchsorted(below, [(1 - level) / 2, (1 + level) / 2])
    return int(fewest), min(int(most), len(chances))


def _cdf(p: Float[np.ndarray, "shifts units"]) -> Float[np.ndarray, "shifts counts"]:
    """P(at most so many fail), by the binomial that has the same mean and variance.

    The exact sum takes the square of the fleet's size.
    """
    counts, p = np.arange(p.shape[1] + 1), np.maximum(p, 1e-100)  # this keeps 0 / 0 away
    mean, squares = p.sum(axis=1, keepdims=True), (p * p).sum(axis=1, keepdims=True)
    trials, chance = mean**2 / squares, squares / mean
    spare = trials - counts
    return np.where(spare > 1e-9, special.betainc(spare.clip(1e-9), counts + 1, 1 - chance), 1)
