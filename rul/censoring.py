"""Scores in which running units count.

An outcome that is known stands in for those that are not: it has a weight of 1 / P(still observed
by then), which is inverse-probability-of-censoring weighting.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from ..data.fleet.fleet import Fleet
from .metrics import Values

LEAST_OBSERVED = 0.05  # so that no row stands in for more than twenty
ROUNDING = 1e-9  # relative: a time left is a difference of two times
PAIRED = 1500  # rows on each side of the pairs that concordance compares
FAILING_SHARE = 0.7  # of a sample, that rows near a failure may fill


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
        told = known | (left >= horizon * (1 - ROUNDING))
        return told / np.maximum(share, LEAST_OBSERVED)

    def settled(self, horizon: float) -> Self:
        """With the weights at the horizon built in, so that any part of the rows keeps them."""
        return replace(self, known=np.ones(len(self.left), bool), weight=self.weights(horizon))

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The Kaplan–Meier curve of the records' ends: P(observed up to each time)."""
        times, index = np.unique(self.left, return_inverse=True)
        at_risk = np.bincount(index, self.weight)[::-1].cumsum()[::-1]
        lost = np.bincount(index, self.weight * ~self.known)
        return times, np.append(1, np.cumprod(1 - lost / np.maximum(at_risk, 1e-300)))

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
