"""How many of a fleet's units will fail, for ordering spares."""

import numpy as np
from scipy import special

from ..metrics import Values

SHIFTS = special.ndtri((np.arange(15) + 0.5) / 15)  # even quantiles of a normal variable


def failure_range(chances: Values, level: float, evidence: int | None = None) -> tuple[int, int]:
    """The fewest and the most failures in a central range, given each unit's chance.

    Units fail independently, but the model errs alike for all of them: a rate that rests on
    `evidence` failures is off by about 1 / √evidence, so all the log-odds shift by that much.
    """
    counts, below = np.arange(len(chances) + 1), []
    for shift in SHIFTS / np.sqrt(evidence) if evidence else [0]:
        p = special.expit(special.logit(chances) + shift)
        below.append(_cdf(p, counts))
    fewest, most = np.searchsorted(np.mean(below, axis=0), [(1 - level) / 2, (1 + level) / 2])
    return int(fewest), int(min(most, len(chances)))


def _cdf(p: Values, counts: np.ndarray) -> np.ndarray:
    """P(at most so many fail), by the binomial that has the same mean and variance.

    The exact sum takes the square of the fleet's size.
    """
    if not (squares := p @ p):
        return np.ones(len(counts))
    trials, chance = p.sum() ** 2 / squares, squares / p.sum()
    spare = trials - counts
    return np.where(spare > 1e-9, special.betainc(spare.clip(1e-9), counts + 1, 1 - chance), 1)
