"""`history` as format 2 of the model file holds it. Such models still predict, and none is trained.

each member's weighted mean of its network, its forest and age alone → the members' mean log-odds
→ calibration → alarm rules
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float, PyTree
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds
from ..errors import SettingError
from ..features.graph import interpolate
from ..models.method import Figures
from ..rul.curves import Grid
from ..rul.history.blend import SUREST, AlarmRule, chances, log_odds
from ..rul.history.drivers import effects
from ..rul.history.features import Features
from ..rul.history.forest import Forest
from ..rul.history.mixture import Mixture
from ..rul.history.recipe import HistoryRecipe
from ..rul.history.streaming import Screened, Streaming
from ..rul.history.trends import Trends
from ..rul.metrics import Times
from ..training.sealed import Tensors


@dataclass(frozen=True)
class Member:
    """What was fitted without one fold of the units, besides a network."""

    features: Features
    trends: Trends | None = None
    forest: Forest | None = None


@dataclass(frozen=True)
class CalibrationTable:
    chances: Float[np.ndarray, " 241"]  # at even steps of the log-odds, from −SUREST to SUREST
    near: Annotated[float, Meta(gt=0)] = 1.0  # stretches the log-odds of a row sure to fail soon


class MeanWeights(NamedTuple):
    networks: float
    forest: float
    age: float


@dataclass(frozen=True)
class MeanBlend:
    members: tuple[Member, ...]
    grid: Grid
    calibration: CalibrationTable
    weights: MeanWeights
    signs: tuple[AlarmRule, ...]
    mixture: Mixture


@dataclass(frozen=True, kw_only=True)
class BlendedHistory(Streaming[HistoryRecipe]):
    NAME = "blend"

    recipe: HistoryRecipe
    blend: MeanBlend
    failures: int

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        raise SettingError("This method is no longer trained: use the recipe history.")

    def evidence(self, seen: Screened, memory: Tensors | None) -> PyTree:
        x, trends = [], []
        for member in self.blend.members:
            z = member.features.scale(seen.readings)
            if self.blend.weights.networks:
                x.append(member.features.transform(seen.age, z, seen.past))
            if member.trends:
                trends.append(member.trends.transform(seen.age, z, seen.past))
        outputs = self.read_networks(x, seen.past, memory) if x else []
        return seen.past.at(seen.age), seen.past.at(seen.z), outputs, trends

    def failed_by(self, evidence: PyTree, times: Times) -> PyTree:
        (age, z, outputs, trends), blend, weights = evidence, self.blend, self.blend.weights
        # By the chance within half a cap, the calibration tells how near a failure is.
        times = np.append(times, self.grid.floor(np.array(self.cap / 2)))
        matrix, by_age, odds = (
            self.grid.interpolation(times),
            self.by_age.failed_by(age, times),
            0.0,
        )
        for k, member in enumerate(blend.members):
            mean = by_age * weights.age
            if weights.networks:
                mean += blend.mixture.failed_by(outputs[k], times / self.cap) * weights.networks
            if member.forest:
                mean += member.forest.failed_by(trends[k]) @ (weights.forest * matrix)
            odds = log_odds(mean) / float(len(blend.members)) + odds
        odds *= chances(odds[..., -1:]) * (blend.calibration.near - 1.0) + 1.0  # type: ignore[index]
        table = blend.calibration.chances
        curves = interpolate(table, (odds / SUREST + 1.0) * ((len(table) - 1) / 2))
        for sign in blend.signs:
            curves = sign.apply(curves, z, self.grid, times)
        return curves[..., :-1]

    drivers = effects

    def why_no_interval(self, level: float) -> str:
        if self.failures >= 3:
            return ""
        return f"no interval or p_fail: they need 3 failed units, not {self.failures}"

    @property
    def failures_seen(self) -> int:
        return self.failures

    def inputs(self, fleet: Fleet, member: int = 0) -> Float[np.ndarray, "rows inputs"]:
        return self.blend.members[member % len(self.blend.members)].features.inputs(fleet)

    def sequences(self, life: Fleet, member: int, passes: np.ndarray) -> np.ndarray:
        return self.inputs(life, member)[passes]

    @cached_property
    def grid(self) -> Grid:
        return self.blend.grid

    @property
    def all_trends(self) -> list[Trends]:
        return [member.trends for member in self.blend.members if member.trends]

    def single_member(self) -> Self:
        member = self.blend.members[0]
        trends = member.trends and replace(member.trends, first=1)
        member = Member(member.features.with_one_first_row(), trends, member.forest)
        return replace(super().single_member(), blend=replace(self.blend, members=(member,)))

    def describe(self) -> Figures:
        signs = [self.schema.columns[self.features.columns[s.column]] for s in self.blend.signs]
        blend = {name: round(weight, 3) for name, weight in self.blend.weights._asdict().items()}
        return super().describe() | {"blend": blend, "sure_signs": tuple(signs)}

    def check(self) -> None:
        weights = self.blend.weights
        if min(weights) < 0 or abs(sum(weights) - 1) > 1e-6:
            raise ValueError("its weights do not add up to 1")
        for member in self.blend.members:
            if member.features.width != self.blend.members[0].features.width:
                raise ValueError("its members' features differ in width")
            if not bool(weights.forest) == bool(member.forest) == bool(member.trends):
                raise ValueError("its forest does not fit its weights")
            if member.forest and member.trends:
                member.forest.check(member.trends.width, len(self.grid.times))
        super().check()
