"""The rows on which training judges itself: those whose unit a member had left out."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ..censoring import Outcomes
from ..curves import Curves, Grid
from .weights import HORIZONS, unit_scores

HELD_ROWS = 20_000  # more rows of the same units settle nothing further


class Held(NamedTuple):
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
