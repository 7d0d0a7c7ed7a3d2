"""One survival curve from three sources: the networks, a forest and age alone.

each member's weighted mean of the three → the members' mean log-odds → calibration → signs
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ...data.fleet.fleet import Fleet
from ...features.graph import DOUBLE, FLOAT, Value
from ...features.past import Past
from ...features.scaling import Table
from ...models import export
from ...training import Ensemble
from ..age import AgeAlone
from ..curves import Curves, Grid
from ..forecast import Rows
from ..metrics import Times, Values
from .calibration import Calibration, pool
from .features import Features
from .forest import Forest
from .mixture import Mixture
from .signs import Sign
from .trends import Trends
from .weights import AGE_ALONE, Weights

CURVE_ROWS = 1024  # whose curves stay in a core's cache


@dataclass(frozen=True)
class Member:
    """What was fitted without one fold of the units, besides a network."""

    features: Features
    trends: Trends | None = None
    forest: Forest | None = None


class Evidence(NamedTuple):
    """All that the curves of some rows rest on."""

    outputs: Float[np.ndarray, "members n 6"]  # of the networks
    trends: list[Float[np.ndarray, "n features"]]  # for each member's forest
    age: Values
    blind: Bool[np.ndarray, " n"]  # the readings cannot be used
    scaled: Table  # the readings, if there are signs to look for


@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]
    grid: Grid
    calibration: Calibration
    weights: Weights = Weights(0.5, 0.0, 0.5)  # it stays so if too few failed to judge
    signs: tuple[Sign, ...] = ()
    mixture: Mixture = Mixture()

    def features(
        self, fleet: Fleet, rows: Rows
    ) -> tuple[list[Float[np.ndarray, "rows inputs"]], list[Float[np.ndarray, "n features"]]]:
        """For each member: its network's inputs, and its forest's at `rows`; if those count."""
        x, trends = [], []
        for member in self.members if self.weights != AGE_ALONE else ():
            z = member.features.scale(fleet.readings)
            if self.weights.networks:
                x.append(member.features.inputs(fleet, z))
            if member.trends:
                trends.append(member.trends.inputs(fleet, z, rows))
        return x, trends

    def curves(self, evidence: Evidence, age_alone: AgeAlone, times: Times) -> Iterator[Curves]:
        """P(failed by each time), for some of the rows at a time."""
        weights, times = self.weights, self._with_middle(times)
        matrix = self.grid.interpolation(times) if weights.forest or self.signs else np.empty(0)
        y = (times / self.grid.cap).astype(np.float32)
        for first in range(0, len(evidence.age), CURVE_ROWS):
            part = slice(first, first + CURVE_ROWS)
            blind, by_age = evidence.blind[part, None], np.zeros((1, 1), np.float32)
            if weights.age or blind.any():
                by_age = age_alone.failed_by(evidence.age[part, None], times).astype(np.float32)
            mean = weights.age * by_age[None]
            if weights.networks:
                mean = mean + weights.networks * self.mixture.failed_by(
                    evidence.outputs[:, part], y
                )
            if weights.forest:
                forests = zip(self.members, evidence.trends, strict=True)
                trees = np.stack([m.forest.failed_by(x[part]) for m, x in forests if m.forest])
                mean = mean + trees @ (weights.forest * matrix).astype(np.float32)
            pooled = pool(list(mean))
            curves = self.calibration.transform(pooled, pooled[:, -1:])
            curves = np.where(blind, by_age, curves) if blind.any() else curves
            for sign in self.signs:
                curves = np.maximum(curves, sign.floors(evidence.scaled[part], matrix))
            yield curves[:, :-1]

    def onnx(
        self,
        age: Value,
        readings: Value,
        ensemble: Ensemble,
        age_alone: AgeAlone,
        blind: Value,
        scaled: Value,
    ) -> Value:
        """`curves` on the grid, from (time, batch, …)."""
        weights, times = self.weights, self._with_middle(self.grid.times)
        by_age, matrix, means = age_alone.failed_by(age, times), self.grid.interpolation(times), []
        for k, member in enumerate(self.members):
            mean, z, past = (
                by_age * weights.age,
                member.features.scale(readings),
                Past.in_graph(age),
            )
            if weights.networks:
                x = member.features.transform(age, z, past)
                outputs = export.network(x, ensemble, k, True).to(DOUBLE)
                mean += self.mixture.failed_by(outputs, times / self.grid.cap) * weights.networks
            if member.forest and member.trends:
                trees = member.forest.onnx(member.trends.transform(age, z, past).to(FLOAT))
                mean += trees @ (weights.forest * matrix)
            means.append(mean)
        pooled = pool(means)
        curves = blind.where(by_age, self.calibration.transform(pooled, pooled[..., -1:]))
        for sign in self.signs:
            curves = curves.op("Max", sign.onnx(scaled, matrix))
        return curves[..., :-1]

    def _with_middle(self, times: Times) -> np.ndarray:
        """And half the cap, by which the calibration tells how near a failure is."""
        return self.grid.floor(np.append(times, self.grid.cap / 2))

    def check(self) -> None:
        """Raise a ValueError if the fields, as read from a file, do not fit together."""
        if min(self.weights) < 0 or abs(sum(self.weights) - 1) > 1e-6:
            raise ValueError("its weights do not add up to 1")
        if self.grid.times[0] != 0 or (np.diff(self.grid.times) <= 0).any():
            raise ValueError("its grid does not rise from 0")
        for member in self.members:
            if member.features.width != self.members[0].features.width:
                raise ValueError("its members' features differ in width")
            if not bool(self.weights.forest) == bool(member.forest) == bool(member.trends):
                raise ValueError("its forest does not fit its weights")
            if member.forest and member.trends:
                member.forest.check(member.trends.width, len(self.grid.times))
