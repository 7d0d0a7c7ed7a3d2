"""`history` as format 1 of the model file holds it. Such models still predict, and none is trained.

With y the remaining life in caps, log(y + offset) is normal with mean μ and deviation σ. Held-out
errors, in σ, give the interval and p_fail.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Bool, Float
from msgspec import Meta
from scipy import special

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds
from ..errors import SettingError
from ..features.graph import DOUBLE, FLOAT, Either, Value
from ..features.past import Past
from ..models import export
from ..models.notes import Note
from ..rul.curves import Curves
from ..rul.forecast import Estimate, Question, Rows
from ..rul.history.drivers import effects
from ..rul.history.recipe import HistoryRecipe
from ..rul.history.streaming import Streaming
from ..rul.metrics import Times, Values
from ..training.sealed import Tensors

SHARES = np.linspace(0, 1, 401)
MIN_UNITS = 9  # the fewest that can vouch for a level of 0.9
MAX_LOG = 10.0  # keeps exp finite; the cap cuts in long before it
OVERRATES = (
    "this model is from a release that overrates the risk where some units have not failed, as in "
    "its training: train it again"
)

Outputs = Float[np.ndarray, "members n 2"]


@dataclass(frozen=True)
class LogNormal:
    offset: float
    min_sigma: float
    sigma_unit: float

    def parameters(self, outputs: Outputs) -> tuple[Values, Values]:
        """The members' mean μ and σ, which averages their quantiles."""
        sigma = self.min_sigma + self.sigma_unit * np.logaddexp(outputs[..., 1], 0)
        return outputs[..., 0].mean(axis=0, dtype=float), sigma.mean(axis=0, dtype=float)

    def from_log(self, u: Either) -> Either:
        """Back to caps, from 0 to 1."""
        return (np.exp(np.minimum(u, MAX_LOG)) - self.offset).clip(0.0, 1.0)  # type: ignore[return-value]

    def capped_mean(self, mu: Either, sigma: Either, ndtr: Callable[[Either], Either]) -> Either:
        """E[min(y, 1)]: a log-normal's partial mean."""
        z = (float(np.log(1 + self.offset)) - mu) / sigma
        below = np.exp(np.minimum(mu + sigma * sigma / 2.0, MAX_LOG)) * ndtr(z - sigma)
        return (below + ndtr(0.0 - z) * (1 + self.offset) - self.offset).clip(0.0, 1.0)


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

    def half_width(self, level: float) -> Float[np.ndarray, " 2"]:
        """Half the interval in σ, for a whole history and for a late one."""
        return np.array([np.interp(level, *self._table(late)[::-1]) for late in (False, True)])

    def failed_by(
        self, mu: Values, sigma: Values, late: Bool[np.ndarray, " n"], y: Times
    ) -> Curves:
        z = (np.log(y + self.distribution.offset) - mu[:, None]) / sigma[:, None]
        whole, part = (np.interp(np.abs(z), *self._table(group)) for group in (False, True))
        chance = (1 + np.sign(z) * np.where(late[:, None], part, whole)) / 2
        return chance.clip(self.least_chance, 1 - self.least_chance)


@dataclass(frozen=True, kw_only=True)
class LogNormalHistory(Streaming[HistoryRecipe]):
    NAME = "lognormal"

    recipe: HistoryRecipe
    distribution: LogNormal
    calibration: Errors | None = None
    overrates: bool = False  # it was trained with running units, which that release mishandled

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        raise SettingError("This method is no longer trained: use the recipe history.")

    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        _, _, checks, oddities = self.screen(fleet, rows)
        notes = [*oddities, Note(OVERRATES, np.full(len(fleet.units), self.overrates))]
        lives, cap = self.distribution, self.cap
        mu, sigma = lives.parameters(
            self.read_networks(fleet, self.inputs(fleet)[None], rows, memory)
        )
        share = lives.capped_mean(mu, sigma, special.ndtr)
        rul = cap * np.where(share >= self.at_cap, 1, share)
        if self.calibration is None:
            return Estimate(rul, checks=checks, notes=notes)
        assert question.times is not None
        late = self.features.baseline.late(fleet)[fleet.life[rows]]
        half = self.calibration.half_width(question.level)[late.astype(int)] * sigma
        lower, upper = cap * lives.from_log(mu - half), cap * lives.from_log(mu + half)
        curves = self.calibration.failed_by(mu, sigma, late, question.times / cap)
        return Estimate(rul, np.minimum(lower, rul), np.maximum(upper, rul), curves, checks, notes)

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
        def ndtr(x: Value) -> Value:  # ONNX Runtime's Erf is float32 only
            return ((x / 2**0.5).to(FLOAT).op("Erf").to(DOUBLE) + 1.0) / 2.0

        lives, ensemble = self.distribution, self.ensemble
        age, readings = rows[..., :1], rows[..., 1:]
        z, past = self.features.scale(readings), Past.in_graph(age)
        x = self.features.transform(age, z, past)
        outputs = [export.network(x, ensemble, k, True) for k in range(ensemble.members)]
        mu = export.mean([y[..., :1] for y in outputs])
        sigma = export.mean([y[..., 1:].op("Softplus") for y in outputs])
        sigma = sigma * lives.sigma_unit + lives.min_sigma
        share = lives.capped_mean(mu, sigma, ndtr)
        shares = {"rul": (share < self.at_cap).where(share, 1.0)}
        if self.calibration and not self.why_no_interval(level):
            whole, late = self.calibration.half_width(level)
            half = sigma * (age.cut(0, 0, 1) > self.features.baseline.late_age).where(late, whole)
            shares["lower"] = lives.from_log(mu - half).op("Min", shares["rul"])
            shares["upper"] = lives.from_log(mu + half).op("Max", shares["rul"])
        answers = {name: share * self.cap for name, share in shares.items()}
        return answers, *self.unusable(readings, z, past)
