"""Calibration: how far the truth lay from the prediction on units that were held out."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from msgspec import Meta

from .distribution import LogNormal
from .metrics import Values

SHARES = np.linspace(0, 1, 401)
MIN_UNITS = 9  # the fewest that can vouch for a level of 0.9
ENSEMBLE_GAIN = 0.05  # scores come from single members, whose mean errs less; cross-validated


@dataclass(frozen=True)
class Calibration:
    """Quantiles of |error| / σ, for whole histories and for those that start late.

    Rows of one unit err together, so each failed unit counts once, however many rows it has.
    """

    quantiles: Float[np.ndarray, "2 401"]  # at SHARES
    units: Annotated[int, Meta(ge=1)]
    distribution: LogNormal = LogNormal()
    tail: float = 1.3  # the unseen worst unit is taken to lie up to this far beyond the worst seen
    least_chance: float = 0.001  # no fleet is large enough to vouch for less

    @classmethod
    def fit(cls, whole: pd.DataFrame, late: pd.DataFrame, members: int = 1) -> Self:
        """From held-out rows with the columns unit, mu, sigma and y."""
        quantiles = [
            np.quantile(
                scores(*(rows[key].to_numpy() for key in ("mu", "sigma", "y"))),
                SHARES,
                weights=1 / rows.groupby("unit")["y"].transform("size").to_numpy(),
                method="inverted_cdf",
            )
            for rows in (whole, late)
        ]
        # A late start is never tighter than a whole history.
        shrunk = np.maximum.accumulate(quantiles) * (1 - ENSEMBLE_GAIN * (1 - 1 / members))
        return cls(shrunk, whole["unit"].nunique())

    def _table(self, late: bool) -> tuple[Values, Values]:
        """Scores, and the share of new units' rows that stay within each."""
        scores = self.quantiles[int(late)] + 1e-9 * SHARES
        # As in conformal prediction, a new unit is one more that might be the worst.
        shares = SHARES * self.units / (self.units + 1)
        return np.r_[0, scores[1:], self.tail * scores[-1]], np.r_[shares, 1]

    def half_width(self, level: float) -> Float[np.ndarray, " 2"]:
        """Half the interval in σ, for a whole history and for a late one."""
        return np.array([np.interp(level, *self._table(late)[::-1]) for late in (False, True)])

    def interval(
        self, mu: Values, sigma: Values, late: Bool[np.ndarray, " n"], level: float
    ) -> tuple[Values, Values]:
        """The central interval, in caps."""
        half = self.half_width(level)[late.astype(int)] * sigma
        return self.distribution.from_log(mu - half), self.distribution.from_log(mu + half)

    def p_fail(
        self, mu: Values, sigma: Values, late: Bool[np.ndarray, " n"], within: float
    ) -> Values:
        """P(y ≤ within), by the same table as the interval."""
        z = (self.distribution.to_log(within) - mu) / sigma
        whole, part = (np.interp(np.abs(z), *self._table(group)) for group in (False, True))
        chance = (1 + np.sign(z) * np.where(late, part, whole)) / 2
        return chance.clip(self.least_chance, 1 - self.least_chance)


def scores(mu: Values, sigma: Values, y: Values) -> Values:
    """How many σ an interval needs to hold the capped truth."""
    z = (LogNormal().to_log(np.minimum(y, 1)) - mu) / sigma
    return np.where(y < 1, np.abs(z), np.maximum(z, 0))


def cross_coverage(rows: pd.DataFrame, level: float) -> dict[str, float]:
    """Coverage and width in caps, with each fold's intervals calibrated on the other folds.

    On the rows that it was fitted to, a calibration covers by construction.
    """
    part = rows["fold"] if rows["fold"].nunique() > 1 else pd.factorize(rows["unit"])[0] % 3
    inside, widths = [], []
    for _, held in rows.groupby(part):
        others = rows.drop(held.index)
        mu, sigma, y = (held[key].to_numpy() for key in ("mu", "sigma", "y"))
        lower, upper = Calibration.fit(others, others).interval(
            mu, sigma, np.zeros(len(y), bool), level
        )
        inside.append((lower <= np.minimum(y, 1)) & (np.minimum(y, 1) <= upper))
        widths.append(upper - lower)
    return {
        "coverage": float(np.concatenate(inside).mean()),
        "width": float(np.concatenate(widths).mean()),
    }


def units_needed(level: float) -> int:
    """n units can vouch for a level of n / (n + 1) at most."""
    return max(MIN_UNITS, int(np.ceil(level / (1 - level) - 1e-9)))
