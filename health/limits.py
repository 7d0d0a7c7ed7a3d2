"""The alarm limit, from the distances of normal rows that the model had not seen."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds, hold_out

Distances = Float[np.ndarray, "rows views"]

FOLDS = 10  # each model then has nearly all of the data, as the final one has
MIN_UNITS = 3  # with fewer, a model would be fitted on one; so spans of time are held out instead
# How often the fleet, sudden and gradual views may alarm, against each other. The first and the
# last do so for many rows on end, so their limits rest on few units, and are set more warily.
SHARES = (0.25, 1.0, 0.5)
TINY = 1e-9  # keeps a limit above 0
SCANT_MARGIN = 1.25  # over the largest held-out distance, where too few were seen to show the rate


def split(fleet: Fleet, group: Int[np.ndarray, " lives"], rng: np.random.Generator) -> Folds:
    """Each row's fold: whole groups of units or, if they are few, the two halves of each."""
    if group.max() + 1 < MIN_UNITS:
        # With shorter spans, the rest would enclose each. The limit would then not allow for a slow
        # drift in normal running, such as running in, which goes on after training's rows end.
        rows = pd.Series(group[fleet.life]).groupby(group[fleet.life])
        return (2 * rows.cumcount() // rows.transform("size")).to_numpy()
    # With fewer groups than folds, each is a fold of its own.
    folds = min(FOLDS, group.max() + 1)
    return hold_out(group, np.zeros(len(group), int), folds, rng, 1 / folds)[fleet.life]


def is_scant(count: int, rate: float) -> bool:
    """A new value exceeds the largest of n with a chance of 1 in n + 1."""
    return (count + 1) * rate < 1


def fit_limits(held_out: Distances, rate: float) -> Float[np.ndarray, " views"]:
    """Each view's limit, so that together they alarm at the `rate`."""
    if is_scant(len(held_out), rate):
        return SCANT_MARGIN * np.maximum(held_out.max(axis=0), TINY)
    shares = np.array(SHARES[: held_out.shape[1]])
    quantiles = 1 - rate * shares / shares.max()
    each = np.maximum(list(map(np.quantile, held_out.T, quantiles, strict=False)), TINY)
    return each * max(np.quantile((held_out / each[None]).max(axis=1), 1 - rate), 1)


def baseline_margin(lives: int) -> float:
    """On the gradual view's limit. Chance in a baseline moves that view as much as noise does.

    Each life shows one draw of that chance. A single life's is fitted away, and a new history
    then brings its own on top: three variances where training saw one.
    """
    return (1 + 2 / lives) ** 0.5
