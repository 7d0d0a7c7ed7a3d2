"""`history` as format 1 of the model file holds it. Such models still predict, and none is trained.

With y the remaining life in caps, log(y + offset) is normal with mean μ and deviation σ. Held-out
errors, in σ, give the interval and p_fail.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from scipy import special

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds
from ..errors import SettingError
from ..features.graph import DOUBLE, FLOAT, Either, Value, where
from ..features.past import Past
from ..models import export
from ..models.notes import Note
from ..rul.curves import Curves
from ..rul.forecast import Estimate, Question, Rows
from ..rul.history.drivers import effects
from ..rul.history.recipe import HistoryRecipe
from ..rul.history.streaming import Screened, Streaming, any_check
from ..rul.metrics import Times, Values
from ..training.sealed import Tensors

SHARES = np.linspace(0, 1, 401)
MIN_UNITS = 9  # the fewest that can vouch for a level of 0.9
MAX_LOG = 10.0  # keeps exp finite; the cap cuts in long before it
OVERRATES = (
    "this model is from a release that overrates the risk where some units have not failed, as in "
    "its training: train it again"
)


@dataclass(frozen=True)
class LogNormal:
    offset: float
    min_sigma: float
    sigma_unit: float

    def parameters(self, outputs: list[Either]) -> tuple[Either, Either]:
        """The members' mean μ and σ, which averages their quantiles."""
        mu = export.mean([y[..., :1] for y in outputs])
        sigma = export.mean([np.logaddexp(y[..., 1:], 0.0) for y in outputs])
        return mu, sigma * self.sigma_unit + self.min_sigma

    def from_log(self, u: Either) -> Either:
        """Back to caps, from 0 to 1."""
        return (np.exp(np.minimum(u, MAX_LOG)) - self.offset).clip(0.0, 1.0)  # type: ignore[return-value]

    def capped_mean(self, mu: Either, sigma: Either) -> Either:
        """E[min(y, 1)]: a log-normal's partial mean."""
        z = (float(np.log(1 + self.offset)) - mu) / sigma
        below = np.exp(np.minimum(mu + sigma * sigma / 2.0, MAX_LOG)) * _ndtr(z - sigma)
        return (below + _ndtr(0.0 - z) * (1 + self.offset) - self.offset).clip(0.0, 1.0)


@dataclass(frozen=True)
class Errors:
    """Quantiles of |error| / σ, for whole histories and for those that start late."""

    quantiles: Float[np.ndarray, "2 401"]  # at SHARES
    units: Annotated[int, Meta(ge=1)]
    distribution: LogNormal
    tail: float  # the unseen worst unit is taken to lie up to this far beyond the worst seen
    least_chance: float

    def _table(self, late: bool) -> tuple[Values, Values]:
        """Scores, and the share of new units' rows that stay within each."""
        scores = self.quantiles[int(late)] + 1e-9 * SHARES
        shares = SHARES * self.units / (self.units + 1)  # a new unit might be the worst
        return np.r_[0, scores[1:], self.tail * scores[-1]], np.r_[shares, 1]

    def half_width(self, level: float, late: bool) -> float:
        """Half the interval, in σ."""
        return float(np.interp(level, *self._table(late)[::-1]))

    def failed_by(self, mu: np.ndarray, sigma: np.ndarray, late: np.ndarray, y: Times) -> Curves:
        """From a column each of μ, σ and whether the history starts late."""
        z = (np.log(y + self.distribution.offset) - mu) / sigma
        whole, part = (np.interp(np.abs(z), *self._table(group)) for group in (False, True))
        chance = (1 + np.sign(z) * np.where(late, part, whole)) / 2
        return chance.clip(self.least_chance, 1 - self.least_chance)


@dataclass(frozen=True, kw_only=True)
class LogNormalHistory(Streaming[HistoryRecipe]):
    NAME = "lognormal"
    AGE_STANDS_IN = False

    recipe: HistoryRecipe
    distribution: LogNormal
    calibration: Errors | None = None
    overrates: bool = False  # it was trained with running units, which that release mishandled

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        raise SettingError("This method is no longer trained: use the recipe history.")

    def evidence(self, seen: Screened, memory: Tensors | None) -> list[Either]:
        x = self.features.transform(seen.age, seen.z, seen.past)
        return self.read_networks([x], seen.past, memory)

    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        seen = self.screen(fleet.age[:, None], fleet.readings, Past.of(fleet, rows))
        overrates = Note(OVERRATES, np.full(len(fleet.units), self.overrates))
        checks, notes = (
            seen.checks,
            [*self.oddities(fleet.readings, seen, Past.of(fleet, fleet.last)), overrates],
        )
        mu, sigma = self.distribution.parameters(self.evidence(seen, memory))
        late = self.features.baseline.late(fleet)[fleet.life[rows], None]
        summary = self._summary(mu, sigma, late, question.level)
        curves = self.calibration and self.calibration.failed_by(
            mu, sigma, late, np.asarray(question.times) / self.cap
        )
        return Estimate(  # type: ignore[misc]
            *(life[:, 0] for life in summary.values()), curves=curves, checks=checks, notes=notes
        )

    def _summary(self, mu: Either, sigma: Either, late: Either, level: float) -> dict[str, Either]:
        """rul, and lower and upper if the model has them at this level."""
        lives, mean = self.distribution, self.distribution.capped_mean(mu, sigma)
        rul = where(mean < self.at_cap, mean, 1.0) * self.cap
        if not self.calibration or self.why_no_interval(level):
            return {"rul": rul}
        half = sigma * where(
            late, *(self.calibration.half_width(level, each) for each in (True, False))
        )
        lower, upper = lives.from_log(mu - half) * self.cap, lives.from_log(mu + half) * self.cap
        return {"rul": rul, "lower": lower.clip(0.0, rul), "upper": upper.clip(rul, self.cap)}

    drivers = effects

    def why_no_interval(self, level: float) -> str:
        # n units can vouch for a level of n / (n + 1) at most.
        needed, had = (
            max(MIN_UNITS, int(np.ceil(level / (1 - level) - 1e-9))),
            self.held_out["units"],
        )
        if self.calibration is not None and had >= needed:
            return ""
        return (
            f"no interval or p_fail: a level of {level:g} needs {needed} failed units held out in "
            f"training, not {had}"
        )

    def reading_notes(self, data: Fleet) -> tuple[str, ...]:
        return (
            (*data.origin.notes, f"Warning: {OVERRATES}.") if self.overrates else data.origin.notes
        )

    def onnx(self, rows: Value, level: float) -> tuple[dict[str, Value], Value, Value]:
        seen = self.screen(rows[..., :1], rows[..., 1:], Past.in_graph(rows))
        late = seen.past.first(seen.age) > self.features.baseline.late_age
        summary = self._summary(
            *self.distribution.parameters(self.evidence(seen, None)), late, level
        )
        return summary, seen.unusable, any_check(seen.checks)


def _ndtr(x: Either) -> Either:
    if isinstance(x, Value):  # ONNX Runtime's Erf is float32 only
        return ((x / 2**0.5).to(FLOAT).op("Erf").to(DOUBLE) + 1.0) / 2.0
    return special.ndtr(x)
