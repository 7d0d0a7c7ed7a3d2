"""The alarm limit, from the distances of normal rows that the model had not seen."""

import numpy as np
from jaxtyping import Float, Int

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds, hold_out
from .normal import Distances

FOLDS = 5  # each model then has most of the data, and fitting five stays quick
MIN_UNITS = 3  # with fewer, a model would be fitted on one; so spans of time are held out instead
SCANT_MARGIN = 1.25  # over the largest held-out distance, where too few were seen to show the rate


def split(fleet: Fleet, group: Int[np.ndarray, " lives"], rng: np.random.Generator) -> Folds:
    """Each row's fold: whole groups of units or, if they are few, fifths of each life."""
    if group.max() + 1 < MIN_UNITS:
        return FOLDS * fleet.position // fleet.lengths[fleet.life]
    # With fewer groups than folds, each is a fold of its own.
    folds = min(FOLDS, group.max() + 1)
    return hold_out(group, np.zeros(len(group), int), folds, rng, 1 / folds)[fleet.life]


def is_scant(count: int, rate: float) -> bool:
    """A new value exceeds the largest of n with a chance of 1 in n + 1."""
    return (count + 1) * rate < 1


def fit_limits(held_out: Distances, rate: float) -> Float[np.ndarray, " views"]:
    """Each view's limit. They alarm equally often, and together at the `rate`."""
    share = min((1 - rate) * (1 + 1 / len(held_out)), 1)
    each = np.maximum(np.quantile(held_out, share, axis=0), 1e-9)
    together = np.quantile((held_out / each).max(axis=1), share, method="higher")
    return each * max(together, 1) * (SCANT_MARGIN if is_scant(len(held_out), rate) else 1)
