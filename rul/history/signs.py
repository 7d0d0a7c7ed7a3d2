"""Sure signs: an alarm, or a jump in a level, after which failure nearly always came soon.

A sign that shows on a row or two of each life is too rare to move a network or a tree, and both
would tie it to the ages at which it was seen. So it sets a floor under the curve, at any age.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from jaxtyping import Float

from ...data.fleet.fleet import Fleet
from ...features.graph import Value, where
from ...features.scaling import Table
from ..censoring import Outcomes
from ..curves import Curves, Grid
from .features import Features
from .forest import leaf_curves
from .out_of_fold import OutOfFoldRows, is_gain

SOON = 0.25  # caps
SURE = 0.8  # the share of a sign's rows that must fail so soon, down to its weakest reading
BULK = 3.0  # deviations; a sensor that stays within them has no sign to find
MIN_LIVES = 3  # that showed it and failed
GAP, IN_GAP = 0.5, 0.2  # deviations on each side of a jump's threshold, and the share of rows there


@dataclass(frozen=True)
class AlarmRule:
    """It shows where side · z > threshold, in a column of the scaled readings."""

    column: int
    side: float
    threshold: float
    floor: Float[np.ndarray, " times"]  # P(failed by then) after it, on the grid

    @classmethod
    def fit(
        cls,
        z: Table,
        column: int,
        side: float,
        outcomes: Outcomes,
        grid: Grid,
        fewest: int = MIN_LIVES,
    ) -> Self | None:
        """The threshold that takes in the most sure rows; None if there is none."""
        values, index = np.unique(-side * np.nan_to_num(z[:, column]), return_inverse=True)
        happened, weights = outcomes.happened(SOON * grid.cap), outcomes.weights(SOON * grid.cap)
        worth = np.cumsum(np.bincount(index, weights * (happened - SURE)))[:-1]
        if not worth.size or worth.max() <= 0 or values[last := worth.argmax()] >= 0:
            return None
        shows = index <= last
        lives = len(np.unique(outcomes.life[shows & happened]))
        if lives < fewest:
            return None
        curve = leaf_curves(np.zeros(shows.sum(), int), outcomes[shows], grid)[0]
        threshold = -(values[last] + min(values[last + 1], 0)) / 2
        # Jeffreys' rule: after n lives out of n, the next may still be the exception.
        return cls(column, side, float(threshold), curve * (lives + 0.5) / (lives + 1))

    def is_jump(self, z: Table) -> bool:
        """Do few readings lie near the threshold, for the number that lie past it?"""
        past = self.side * z[:, self.column] - self.threshold
        return bool(np.sum(np.abs(past) < GAP) < IN_GAP * np.sum(past > 0))

    def floors[A: (np.ndarray, Value)](self, z: A, matrix: Float[np.ndarray, "grid times"]) -> A:
        """0 where it does not show. `matrix` takes the grid to the times wanted."""
        shows = z[..., self.column : self.column + 1] * self.side > self.threshold
        return where(shows, self.floor @ matrix, 0.0)


def fit_signs(
    fleet: Fleet, features: Features, held: OutOfFoldRows, curves: Curves
) -> tuple[tuple[AlarmRule, ...], Curves]:
    """The signs that come true on held-out units, and the held-out `curves` with their floors.

    One that is no alarm and no jump must also help: gradual wear is better left to the blend.
    """
    z, matrix = features.scale(fleet.readings[held.rows]), held.grid.interpolation(held.times)
    alarms = np.zeros(z.shape[1], bool)
    if features.direct:
        alarms[len(features.regimes.sensors) :] = features.direct.alarms
    part, outcomes, soon = held.part, held.outcomes, SOON * held.grid.cap
    others = {k: (z[part != k], outcomes[part != k]) for k in np.unique(part)}
    signs: list[AlarmRule] = []
    for column, side in product(range(z.shape[1]), (1.0, -1.0)):
        stands_out = side * z[:, column] > (0 if alarms[column] else BULK)
        if not stands_out.any() or not (
            sign := AlarmRule.fit(z, column, side, outcomes, held.grid)
        ):
            continue
        floors = np.zeros_like(curves)
        for k, (readings, known) in others.items():
            if own := AlarmRule.fit(readings, column, side, known, held.grid, MIN_LIVES - 1):
                floors[part == k] = own.floors(z[part == k], matrix)
        weights = outcomes.weights(soon) * floors.any(axis=1)
        came_true = weights @ (outcomes.happened(soon) - SURE) > 0
        scores = held.scores(curves, raised := np.maximum(curves, floors))
        sudden = alarms[column] or sign.is_jump(z)
        if came_true and (sudden or is_gain(scores[:, 0, 0] - scores[:, 1, 1])):
            signs, curves = [*signs, sign], raised
    return tuple(signs), curves
