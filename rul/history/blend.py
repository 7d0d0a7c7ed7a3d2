"""One survival curve from up to four: the wear network's, the fleet's networks', a forest's, age's.

    log-odds(p) = Σ_s w_s · log-odds(p_s) + b

This is logistic stacking. One fit on out-of-fold rows sets how much each source counts, how sharp
the blend is, and how many failures it expects. The weights start at a safe mixture, and move away
from it only as far as the count of failures bears out. No weight is negative, so the curve rises.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Literal, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ...features.graph import Either, where
from ...features.scaling import Table
from ..censoring import Outcomes
from ..curves import Curves, Grid
from ..metrics import Times
from .forest import leaf_curves

MIN_FAILURES = 3  # fewer say next to nothing of how much lives differ
SUREST = 12.0  # log-odds; float32 chances reach this far
STIFFNESS = 3.0  # over the count of failures: what it costs to move a weight by 1, in log error
# A few units are more alike than the ones to come, so what is learnt from them counts less, by this
# over the squared count of failures. The wear network has learnt that by itself.
CAUTION = 6.0
# Of the mean error, added to each horizon's. At a horizon by which nothing ever fails, there would
# else be no end to the gain from being surer.
LEAST_ERROR = 0.05
FOREST_DOUBT = 0.02  # the share of age in the forest's curve, whose leaves may say exactly 0 or 1
TINY = 1e-12  # keeps 0 / 0 away
ALARM_GAP = 1.0  # deviations; wear that grows by degrees leaves no such gap among the readings
SURE = 0.8  # the share of an alarm's rows that must fail within a quarter of the cap
LEAST_WEIGHT = 0.05  # a source with less does not pay for its time and size, and is left out

Source = Literal["wear", "networks", "forest", "age"]


def log_odds(p: Either) -> Either:
    least = 1 / (1 + float(np.exp(SUREST)))
    p = p.clip(least, 1 - least)
    return np.log(p / (1.0 - p))


def chances(odds: Either) -> Either:
    """The reverse of `log_odds`."""
    return np.tanh(odds / 2.0) / 2.0 + 0.5


@dataclass(frozen=True)
class Blend:
    weights: dict[Source, Annotated[float, Meta(gt=0, le=100)]]
    watch: float  # the time ahead that training could see, since its records reached so far
    shift: float = 0.0  # b

    def sources(
        self, failed_by: dict[Source, Callable[[Times], Either]], times: Times
    ) -> dict[Source, Either]:
        """Each source's log-odds of failure by the `times`."""
        curves: dict[Source, Either] = {
            name: curve(times) for name, curve in failed_by.items() if name in ("wear", "age")
        }
        watched = np.minimum(times, self.watch)
        for name in failed_by.keys() - curves.keys():
            curves[name] = failed_by[name](watched)
            # These learn from the fleet's records alone. Beyond those, they go on as age does.
            if times.max() > self.watch:
                onward = (1.0 - curves["age"]) / np.maximum(1.0 - failed_by["age"](watched), TINY)
                curves[name] = 1.0 - (1.0 - curves[name]) * onward
        if "forest" in curves:
            curves["forest"] += (curves["age"] - curves["forest"]) * FOREST_DOUBT
        return {name: log_odds(curves[name]) for name in failed_by}

    def pool(self, sources: dict[Source, Either]) -> Either:
        """From each source's log-odds to the blend's chances."""
        first, *others = (sources[name] * weight for name, weight in self.weights.items())
        return chances(sum(others, first + self.shift))

    def refit(self, sources: dict[Source, Curves], outcomes: Outcomes, horizons: Times) -> Self:
        """From out-of-fold log-odds at the horizons, with these weights as the safe mixture."""
        from scipy import optimize

        happened, weights = outcomes.table(horizons)
        x = np.stack([*sources.values(), np.ones(happened.shape)], axis=-1)
        start = np.array([*(self.weights.get(name, 0) for name in sources), 0])
        stiffness = STIFFNESS / max(outcomes.failures, 1)

        def errors(odds: np.ndarray) -> np.ndarray:
            return (weights * (np.logaddexp(0, odds) - happened * odds)).sum(axis=0)

        least = LEAST_ERROR * errors(x @ start).mean() + TINY

        def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
            """The mean logarithm of the cross-entropies, so that each horizon counts alike."""
            odds, moved = x @ w, w - start
            error = errors(odds) + least
            slope = weights * (chances(odds) - happened) / error / len(horizons)
            value = np.log(error).mean() + stiffness * moved @ moved
            return value, np.tensordot(slope, x) + 2 * stiffness * moved

        bounds = [*((0, None) for _ in sources), (None, None)]
        *best, shift = optimize.minimize(objective, start, jac=True, bounds=bounds).x.tolist()
        learnt = 1 - self.weights.get("wear", 0)  # the share of the mixture that rests on the fleet
        caution = 1 - learnt * CAUTION / max(outcomes.failures, MIN_FAILURES) ** 2
        kept = {
            name: w if name == "wear" else w * caution
            for name, w in zip(sources, best, strict=True)
            if w >= LEAST_WEIGHT
        }
        return replace(self, weights=kept or {"age": 1.0}, shift=shift)


@dataclass(frozen=True)
class AlarmRule:
    """An alarm, or a jump in a level, after which failure nearly always came soon.

    It shows on a row or two of each life, so the other sources tie it to the ages at which they
    saw it. This sets a floor under the curve at any age, where side · z > threshold.
    """

    column: int  # among the scaled readings
    side: float
    threshold: float
    floor: Float[np.ndarray, " times"]  # P(failed by then) after it, on the grid

    @classmethod
    def find(cls, z: Table, outcomes: Outcomes, grid: Grid) -> Iterator[Self]:
        """A column's widest gap parts its alarms from its other readings, if it has any."""
        happened, weights = outcomes.happened(grid.cap / 4), outcomes.weights(grid.cap / 4)
        for column, side in product(range(z.shape[1]), (1.0, -1.0)):
            values = np.unique(np.fmax(side * z[:, column], 0))
            gaps = np.diff(values, append=values[-1])
            threshold = float(values[gaps.argmax()] + gaps.max() / 2)
            shows = side * z[:, column] > threshold
            lives = len(np.unique(outcomes.life[shows & happened]))
            is_sure = weights @ (shows * (happened - SURE)) > 0
            if gaps.max() > ALARM_GAP and lives >= MIN_FAILURES and is_sure:
                curve = leaf_curves(np.zeros(shows.sum(), int), outcomes[shows], grid)[0]
                # Jeffreys' rule: after n lives out of n, the next may still be the exception.
                yield cls(column, side, threshold, curve * (lives + 0.5) / (lives + 1))

    def apply(self, curves: Either, z: Either, grid: Grid, times: Times) -> Either:
        shows = z[..., self.column : self.column + 1] * self.side > self.threshold
        return np.maximum(curves, where(shows, np.interp(times, grid.times, self.floor), 0.0))
