"""Scores in which running units count.

An outcome that is known stands in for those that are not: it has a weight of 1 / P(still observed
by then), which is inverse-probability-of-censoring weighting.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..data.fleet.fleet import Fleet
from ..models.method import Figures
from .metrics import Values, piecewise_linear

LEAST_OBSERVED = 0.05  # so that no row stands in for more than twenty
WELL_OBSERVED = 0.15  # of the rows, whose records must reach a time for it to be judged
ROUNDING = 1e-9  # relative: a time left is a difference of two times
PAIRED = 1500  # rows on each side of the pairs that concordance compares
FAILING_SHARE = 0.7  # of a sample, that rows near a failure may fill


def kaplan_meier(
    step: Int[np.ndarray, " n"],
    event: Bool[np.ndarray, " n"],
    weight: Values,
    steps: int,
    group: Int[np.ndarray, " n"] | int = 0,
) -> Float[np.ndarray, "groups steps"]:
    """The share of each group that has had no event by the end of each step of time.

    A record is at risk up to its own `step`, where it either has the `event` or is censored.
    """
    shape = np.max(group) + 1, steps
    events, leaving = (
        np.bincount(group * steps + step, counts, np.prod(shape)).reshape(shape)
        for counts in (weight * event, weight)
    )
    at_risk = leaving[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.cumprod(1 - events / np.maximum(at_risk, 1e-300), axis=1)


@dataclass(frozen=True)
class Outcomes:
    """What became of some rows."""

    left: Values  # the time to failure; only a lower bound where it is not `known`
    known: Bool[np.ndarray, " n"]
    unit: Int[np.ndarray, " n"]
    life: Int[np.ndarray, " n"]
    weight: Values  # the rows of the fleet that each stands for

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        life = fleet.life
        return cls(
            fleet.remaining, fleet.known[life], fleet.unit_index[life], life, np.ones(len(life))
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def failures(self) -> int:
        """The lives that ended in failure."""
        return len(np.unique(self.life[self.known]))

    def happened(self, horizon: float) -> Bool[np.ndarray, " n"]:
        """Failure within the horizon, which includes its end."""
        return self.known & (self.left <= horizon * (1 + ROUNDING))

    def weights(self, horizon: float) -> Values:
        """Of each row's outcome by the horizon; 0 where its record ends too soon to tell."""
        return self.weight * self.weights_of(self.left, self.known, horizon)

    def weights_of(self, left: Values, known: Bool[np.ndarray, " n"], horizon: float) -> Values:
        """The same for other rows, that are censored as these are."""
        times, observed = self._observed
        share = observed[np.searchsorted(times, np.minimum(left, horizon))]
        decided = known | (left >= horizon * (1 - ROUNDING))
        return decided / np.maximum(share, LEAST_OBSERVED)

    def settled(self, horizon: float) -> Self:
        """With the weights at the horizon built in, so that any part of the rows keeps them."""
        return replace(self, known=np.ones(len(self.left), bool), weight=self.weights(horizon))

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The Kaplan–Meier curve of the records' ends: P(observed up to each time)."""
        times, index = np.unique(self.left, return_inverse=True)
        return times, np.append(1, kaplan_meier(index, ~self.known, self.weight, len(times)))

    @property
    def watch(self) -> float:
        """The time ahead beyond which too few records reach; infinite if enough always do."""
        times, observed = self._observed
        return float(times[observed[1:] < WELL_OBSERVED].min(initial=np.inf))

    def mean(self, values: np.ndarray, horizon: float) -> float | None:
        """Of something that the outcome by the horizon decides; None if no row tells it."""
        weights = self.weights(horizon)
        return float(np.average(values, weights=weights)) if weights.any() else None

    def brier(self, p_fail: Values, horizon: float) -> float | None:
        return self.mean((p_fail - self.happened(horizon)) ** 2, horizon)

    def concordance(self, risk: Values, horizon: float) -> float | None:
        """Uno's C: how often, of two units' rows, the one that failed first had the higher risk."""
        rng = np.random.default_rng(0)
        first = rng.permutation(np.flatnonzero(self.happened(horizon)))[:PAIRED, None]
        second = rng.permutation(len(risk))[:PAIRED]
        comparable = (self.left[first] < self.left[second]) & (
            self.unit[first] != self.unit[second]
        )
        pairs = comparable * (self.weights(horizon) ** 2 / self.weight)[first] * self.weight[second]
        right = (1 + np.sign(risk[first] - risk[second])) / 2
        return float(np.average(right, weights=pairs)) if pairs.any() else None

    def chances(self, count: int, horizon: float) -> Values:
        """Each row's chance in a sample of about `count`, that favours rows near a failure."""
        failing = self.happened(horizon)
        room = max(FAILING_SHARE * count, count - (~failing).sum())
        near = min(1, room / max(failing.sum(), 1))
        rest = min(1, (count - near * failing.sum()) / max((~failing).sum(), 1))
        return np.where(failing, near, rest)

    def sample(
        self, chances: Values, rng: np.random.Generator
    ) -> tuple[Int[np.ndarray, " drawn"], Self]:
        """The rows drawn, and their outcomes with weights that make up for the rest."""
        rows = np.flatnonzero(rng.random(len(chances)) < chances)
        part = self[rows]
        return rows, replace(part, weight=part.weight / chances[rows])

    def table(
        self, horizons: Float[np.ndarray, " horizons"]
    ) -> tuple[Bool[np.ndarray, "n horizons"], Float[np.ndarray, "n horizons"]]:
        """`happened` and `weights` at several horizons."""
        happened = np.column_stack([self.happened(horizon) for horizon in horizons])
        return happened, np.column_stack([self.weights(horizon) for horizon in horizons])


# The figures that both `eval` and training give. Each `table` has the columns rul, lower, upper and
# p_fail, and age_rul and age_p_fail from age alone.


def rmse(predicted: pd.Series | Values | float, outcomes: Outcomes, cap: float) -> float | None:
    errors = np.asarray(predicted) - piecewise_linear(outcomes.left, cap)
    mean = outcomes.mean(errors**2, cap)
    return None if mean is None else mean**0.5


def coverage(table: pd.DataFrame, outcomes: Outcomes, cap: float) -> dict[str, float | None]:
    if table["lower"].isna().all():
        return {"coverage": None, "width": None}
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    true = piecewise_linear(outcomes.left, cap)
    return {
        "coverage": outcomes.mean((lower <= true) & (true <= upper), cap),
        "width": outcomes.mean(np.nan_to_num(upper - lower), cap),
    }


def chances(table: pd.DataFrame, outcomes: Outcomes, within: float, rows_within: float) -> Figures:
    """The Brier score of p_fail, and the failures that it promised beside those that happened.

    A failure shows at several rows, so both counts are scaled until each counts once. If none
    happened, it would have shown at `rows_within`.
    """
    if table["p_fail"].isna().all():
        return dict.fromkeys(("brier", "age_brier", "expected", "happened"))
    p_fail, happened = table["p_fail"].to_numpy(), outcomes.happened(within)
    weights, failures = outcomes.weights(within), len(np.unique(outcomes.life[happened]))
    rows_of_one = weights @ happened / failures if failures else rows_within
    return {
        "brier": outcomes.brier(p_fail, within),
        "age_brier": outcomes.brier(table["age_p_fail"].to_numpy(), within),
        "expected": float(weights @ p_fail / rows_of_one),
        "happened": failures,
    }


def figures(
    table: pd.DataFrame, outcomes: Outcomes, cap: float, within: float, rows_within: float
) -> Figures:
    # Most units of a young fleet are at the cap, and only p_fail tells them apart.
    risk = table["p_fail"].fillna(0).to_numpy() * 1e-6 - table["rul"].to_numpy() / cap
    return {
        "rmse": rmse(table["rul"], outcomes, cap),
        "age_rmse": rmse(table["age_rul"], outcomes, cap),
        **coverage(table, outcomes, cap),
        **chances(table, outcomes, within, rows_within),
        "concordance": outcomes.concordance(risk, cap),
    }
