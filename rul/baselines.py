"""What a model has to beat: a constant, age alone, and the paper's linear SVR."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ..data.fleet.fleet import Fleet
from ..features.scaling import Scaler
from .metrics import Values, piecewise_linear

ROUND_CAPS = np.array([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
CAP_IN_LIVES = 0.58  # of the median life, which is where the usual 125 lies for C-MAPSS
LEAST_SHARE = 1e-3  # that survives any one age, so that older units still have a curve
MOST_TIES = 3  # failures at the age with the fewest


@dataclass(frozen=True)
class Survival:
    """The Kaplan–Meier curve of the lifetimes, in which running units count while observed."""

    ages: Float[np.ndarray, " steps"]
    share: Float[np.ndarray, " steps"]  # still running after each age

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        ends, entries = np.sort(fleet.lifetimes), np.sort(fleet.age[fleet.first])
        ages, failures = np.unique(fleet.lifetimes[fleet.known], return_counts=True)
        at_risk = np.searchsorted(entries, ages, "right") - np.searchsorted(ends, ages)
        # The curve ends at zero with the oldest unit, and not before it.
        share = np.cumprod(np.maximum(1 - failures / at_risk, LEAST_SHARE))
        return cls(np.append(ages, ends[-1]), np.append(share, 0))

    def at(self, age: np.ndarray) -> np.ndarray:
        return np.append(1, self.share)[np.searchsorted(self.ages, age, "right")]

    def p_fail(self, age: np.ndarray, within: np.ndarray | float) -> np.ndarray:
        alive = self.at(age - 1e-9 * self.ages[-1])  # it may fail at this very age
        return 1 - self.at(age + within) / np.maximum(alive, 1e-300)

    def has_running_units(self, failed_units: int) -> bool:
        """Without any, each drop of the curve is a whole number of equal shares."""
        drops = -np.diff(self.share[:-1], prepend=1)
        if self.ages[-1] > self.ages[-2] or self.share[-2] > LEAST_SHARE:
            return True
        if len(drops) < 2:
            return False
        lives = np.array([max(failed_units, 1), *(np.arange(1, MOST_TIES + 1) / drops[:-1].min())])
        counts = lives[:, None] * drops[:-1]
        return not np.isclose(counts, np.round(counts), rtol=1e-9).all(axis=1).any()

    def suggested_cap(self) -> float:
        """A round number near CAP_IN_LIVES median lives."""
        rough = CAP_IN_LIVES * self.ages[np.argmax(self.share <= 0.5)]
        options = ROUND_CAPS * 10.0 ** np.floor(np.log10(rough))
        return float(options[np.argmin(np.abs(np.log(options / rough)))])


def paper_columns(fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
    """The paper's inputs: the cycle, the settings and the sensors."""
    return np.column_stack([fleet.age, fleet.readings])


def linear_svr(train: Fleet, test: Fleet, cap: float) -> Values:
    """Section 4's SVR, on single scaled rows: a prediction for each row of `test`."""
    from sklearn.svm import SVR

    scaler = Scaler.min_max(paper_columns(train))
    svr = SVR(kernel="linear", C=1, epsilon=1)
    svr.fit(scaler.transform(paper_columns(train)), piecewise_linear(train.remaining, cap))
    return scaler.transform(paper_columns(test)) @ svr.coef_[0] + svr.intercept_[0]
