"""The default method: forward LSTMs over each unit's history, blended with a forest and with age.

Each member leaves out one fold of the units, in its features too. What it says of them sets the
blend's weights and the calibration. All answers come from one survival curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds
from ..data.windows import round_up
from ..errors import SettingError
from ..features.baseline import Baseline
from ..features.graph import DOUBLE, Graph
from ..features.scaling import Table
from ..features.wear import WearFeatures
from ..models import export
from ..models.method import Figures
from ..rnn import State
from ..training import Ensemble, Task
from . import assessment, stacking
from .age import AgeAlone
from .blend import AGE_ALONE, HORIZONS, Weights
from .calibration import MIN_FAILURES, Calibration, pool
from .curves import Curve, Curves, Grid
from .doubts import Window
from .forecast import LEVEL, Columns, Question, without_interval
from .method import Rows
from .metrics import Times, Values
from .mixture import OUTPUTS, Mixture
from .notes import Note
from .objective import history_task
from .packing import in_parts, read_histories
from .planning.drivers import with_one_first_row
from .recipe import HistoryRecipe
from .signs import Sign, fit_signs
from .stacking import Held, Member
from .streaming import Streaming

WIDTH_STEPS = 4, 8  # fleets of about one width then share a compiled program
CURVE_ROWS = 1024  # whose curves stay in a core's cache
ONLY_AGE = (
    "On held-out units the readings were no better than age alone, so the answers come from age."
)


class Evidence(NamedTuple):
    """All that the curves of some rows rest on."""

    outputs: Float[np.ndarray, "members n 6"]  # of the networks
    trends: list[Float[np.ndarray, "n features"]]  # for each member's forest
    age: Values
    blind: Bool[np.ndarray, " n"]  # the readings cannot be used
    scaled: Table  # the readings, if there are signs to look for


@dataclass(frozen=True, kw_only=True)
class History(Streaming[HistoryRecipe]):
    NAME = "blend"
    AGE_STANDS_IN = READS_TEXT = True

    recipe: HistoryRecipe
    members: tuple[Member, ...]
    grid: Grid
    age: AgeAlone
    failures: int  # the units that failed in training
    calibration: Calibration
    mixture: Mixture = Mixture()
    weights: Weights = stacking.UNJUDGED
    signs: tuple[Sign, ...] = ()

    # Training.

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        if recipe.bidirectional:
            raise SettingError("The recipe history reads forward only: leave out bidirectional.")
        cap = cls.choose_cap(data, recipe)
        recipe, grid = recipe.sized(data, cap), Grid.fit(data, cap)

        def fit(fleet: Fleet) -> WearFeatures:
            baseline = Baseline.fit(fleet, recipe.baseline, cap)
            return WearFeatures.fit(fleet, baseline, recipe.components, recipe.floor)

        whole = fit(data)
        own = [fit(data.lives(fold != k)) if k in fold else whole for k in range(recipe.members)]
        width = max(1, *(features.width for features in own))
        width = round_up(width, WIDTH_STEPS[width > WIDTH_STEPS[0]])
        failures = len(np.unique(data.unit_index[data.known]))
        return cls.of(
            data,
            recipe,
            features=whole,
            members=tuple(Member(features.padded(width)) for features in own),
            grid=grid,
            age=AgeAlone.fit(data, grid),
            failures=failures,
            calibration=Calibration.of(failures if failures >= MIN_FAILURES else None),
            least_seen=cls.least_seen * float(np.mean(~np.isnan(data.readings))),
        )

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task:
        features = [member.features for member in self.members]
        return history_task(data, fold, features, self.recipe, self.grid, rng)

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        rng = np.random.default_rng(self.seed)
        model = replace(self, notes=(*self.notes, *assessment.column_notes(data, self.features)))
        held = Held.draw(data, fold, self.grid, rng)
        if held.failures < MIN_FAILURES:
            lacking = self.why_no_interval(LEVEL)
            notes = [f"Predictions will have {lacking}."] * bool(lacking)
            return replace(model, notes=(*model.notes, *notes)).unassessed()
        outputs = np.concatenate([part.outputs for part in self._evidence(data, held.rows)], axis=1)
        networks = self.mixture.failed_by(
            outputs[held.member, np.arange(len(held.rows))], held.times / self.cap
        )
        age, by_age = stacking.fit_age(data, fold, held)
        rival, grown = held.scores(networks, by_age).sum(axis=0).diagonal().min(), None
        if self.recipe.trees and self.features.columns.size:
            grown = stacking.fit_forests(
                data, fold, self.members, held, self.recipe.trees, rival, rng
            )
        sources = np.stack([networks, grown[1] if grown else by_age, by_age])
        weights, calibration = stacking.fit_blend(sources, held, bool(grown), held.member >= 0)
        members = grown[0] if grown and weights.forest else self.members
        blended = stacking.cross_fitted(sources, held, bool(grown))
        signs, blended = fit_signs(data, self.features, held, blended)
        model = replace(
            model, members=members, age=age, weights=weights, calibration=calibration, signs=signs
        )
        said, plain = (
            model._columns(
                curves[:, len(HORIZONS) :],
                curves[:, HORIZONS.tolist().index(1 / 4)],
                Question.ask(self.cap),
            )
            for curves in (blended, by_age)
        )
        table = pd.DataFrame(said | {"age_rul": plain["rul"], "age_p_fail": plain["p_fail"]})
        protocol = "all rows, weighted for censoring, each by the one member that left its unit out"
        notes = [ONLY_AGE] * (weights == AGE_ALONE and not signs)
        return replace(model, notes=(*model.notes, *notes)).assessed(table, held.outcomes, protocol)

    # From readings to curves.

    def failed_by(self, fleet: Fleet, rows: Rows, times: Times) -> Curves:
        parts = self._evidence(fleet, rows)
        return np.concatenate([curves for part in parts for curves in self._curves(part, times)])

    def forecast(self, fleet: Fleet, rows: Rows, question: Question) -> Columns:
        return self._answer(self._evidence(fleet, rows), question)

    def forecast_with_curves(
        self, fleet: Fleet, rows: Rows, question: Question
    ) -> tuple[Columns, Curves]:
        kept: list[Curves] = []
        return self._answer(self._evidence(fleet, rows), question, kept), np.concatenate(kept)

    def stream(
        self, life: Fleet, states: list[State] | None, question: Question
    ) -> tuple[Columns, list[State]]:
        x, evidence = self._features(life, life.last)
        states = states or self.ensemble.zero_states(1)
        if x is not None:
            outputs, states = self.ensemble.stream(x[:, -1:, None], np.ones((1, 1), bool), states)
            evidence = evidence._replace(outputs=outputs[:, 0])
        return self._answer(iter([evidence]), question), states

    def _evidence(self, fleet: Fleet, rows: Rows) -> Iterator[Evidence]:
        for part, own in in_parts(fleet, rows):
            x, evidence = self._features(part, own)
            if x is not None:
                evidence = evidence._replace(
                    outputs=read_histories(self.ensemble, x, part.lengths)[:, own]
                )
            yield evidence

    def _features(
        self, fleet: Fleet, rows: Rows
    ) -> tuple[Float[np.ndarray, "members rows inputs"] | None, Evidence]:
        """The networks' inputs, if they count; and the evidence, but for their outputs."""
        x, trends = [], []
        for member in self.members if self.weights != AGE_ALONE else ():
            z = member.features.scale(fleet.readings)
            if self.weights.networks:
                x.append(member.features.transform(fleet, z))
            if member.trends:
                trends.append(member.trends.transform(fleet, z, rows))
        blind = self.unusable(fleet, Window.at(fleet, rows))[0]
        outputs = np.zeros((len(self.members), len(rows), OUTPUTS), np.float32)
        scaled = (
            self.features.scale(fleet.readings[rows]) if self.signs else np.empty((len(rows), 0))
        )
        return np.stack(x) if x else None, Evidence(outputs, trends, fleet.age[rows], blind, scaled)

    def _curves(self, evidence: Evidence, times: Times) -> Iterator[Curves]:
        """P(failed by each time), for some of the rows at a time."""
        weights, times = self.weights, self.grid.floor(times)
        matrix = self.grid.interpolation(times) if weights.forest or self.signs else np.empty(0)
        for first in range(0, len(evidence.age), CURVE_ROWS):
            part = slice(first, first + CURVE_ROWS)
            blind = evidence.blind[part, None]
            by_age = blend = np.zeros((1, 1), np.float32)
            if weights.age or blind.any():
                by_age = self.age.failed_by(evidence.age[part, None], times).astype(np.float32)
            blend = weights.age * by_age[None]
            if weights.networks:
                y = (times / self.cap).astype(np.float32)
                blend = blend + weights.networks * self.mixture.failed_by(
                    evidence.outputs[:, part], y
                )
            if weights.forest:
                forests = zip(self.members, evidence.trends, strict=True)
                trees = np.stack([m.forest.failed_by(x[part]) for m, x in forests if m.forest])
                blend = blend + (weights.forest * trees @ matrix).astype(np.float32)
            curves = self.calibration.transform(pool(list(blend)))
            curves = np.where(blind, by_age, curves) if blind.any() else curves
            for sign in self.signs:
                curves = np.maximum(curves, sign.floors(evidence.scaled[part], matrix))
            yield curves

    def _answer(
        self, parts: Iterator[Evidence], question: Question, kept: list[Curves] | None = None
    ) -> Columns:
        """`kept` takes the curves, if they are wanted."""
        times, found = np.append(self.grid.times, question.within), []
        for curves in (curves for part in parts for curves in self._curves(part, times)):
            found.append(self._columns(curves[:, :-1], curves[:, -1], question))
            if kept is not None:
                kept.append(curves[:, :-1])
        return {key: np.concatenate([columns[key] for columns in found]) for key in found[0]}

    def _columns(self, curves: Curves, p_fail: Values, question: Question) -> Columns:
        said = {
            k: v[:, 0] for k, v in self.grid.summary(curves, question.level, self.at_cap).items()
        }
        columns = without_interval(said["rul"], self.cap)
        if self.why_no_interval(question.level):
            return columns
        return columns | said | {"p_fail": p_fail, "within": np.full(len(p_fail), question.within)}

    def why_no_interval(self, level: float) -> str:
        if self.failures >= MIN_FAILURES:
            return ""
        return f"no interval or p_fail: they need {MIN_FAILURES} failed units, not {self.failures}"

    def age_curve(self, age: Values, times: Times) -> Curve:
        return Curve(times, 1 - self.age.failed_by(age[:, None], self.grid.floor(times)))

    def oddities(self, fleet: Fleet) -> Iterator[Note]:
        yield from super().oddities(fleet)
        age = fleet.age[fleet.last]
        yield Note(
            "older than any unit in training", (age > self.by_age.ages[-1]) & (age <= self.span.age)
        )

    # What the model holds.

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.sequence(fleet)

    def sequence(self, life: Fleet, member: int = 0) -> Float[np.ndarray, "time inputs"]:
        return self.members[member % len(self.members)].features.transform(life)

    @property
    def times(self) -> Times:
        return self.grid.times

    def sketch(self) -> Self:
        member, ensemble = self.members[0], self.ensemble
        trends = member.trends and replace(member.trends, first=1)
        member = Member(with_one_first_row(member.features), trends, member.forest)
        network = Ensemble(ensemble.architecture, jax.tree.map(lambda a: a[:1], ensemble.params))
        return replace(self, members=(member,), networks=network)

    def tracked_rows(self) -> tuple[int, int]:
        first, latest = super().tracked_rows()
        trends = [member.trends for member in self.members if member.trends]
        return max([first, *(t.first for t in trends)]), max([latest, *(t.long for t in trends)])

    def describe(self) -> Figures:
        signs = [self.schema.columns[self.features.columns[sign.column]] for sign in self.signs]
        blend = {source: round(weight, 3) for source, weight in self.weights._asdict().items()}
        return super().describe() | {"blend": blend, "sure_signs": tuple(signs)}

    def check(self) -> None:
        super().check()
        architecture, times = self.ensemble.architecture, self.grid.times
        if len(self.members) != self.ensemble.members or architecture.outputs != OUTPUTS:
            raise ValueError("its members do not fit its networks")
        if min(self.weights) < 0 or abs(sum(self.weights) - 1) > 1e-6:
            raise ValueError("its weights do not add up to 1")
        if times[0] != 0 or times[-1] != self.cap or (np.diff(times) <= 0).any():
            raise ValueError("its grid does not rise from 0 to the cap")
        for member in self.members:
            if member.features.width != self.members[0].features.width:
                raise ValueError("its members' features differ in width")
            if not bool(self.weights.forest) == bool(member.forest) == bool(member.trends):
                raise ValueError("its forest does not fit its weights")
            if member.forest and member.trends:
                member.forest.check(member.trends.width, len(times))
        next(self._curves(self._features(self.example, self.example.last)[1], times))

    def to_onnx(self, graph: Graph, level: float) -> None:
        rows, weights, times = (
            self.onnx_rows(graph, level),
            self.weights,
            self.grid.floor(self.grid.times),
        )
        age, readings = rows[..., :1], rows[..., 1:]
        by_age, blends = self.age.failed_by(age, times), []
        for k, member in enumerate(self.members):
            blend, (z, present) = by_age * weights.age, member.features.onnx_scale(readings)
            if weights.networks:
                outputs = export.network(
                    member.features.onnx(age, z, present), self.ensemble, k, True
                )
                blend += (
                    self.mixture.failed_by(outputs.to(DOUBLE), times / self.cap) * weights.networks
                )
            if member.forest and member.trends:
                trees = member.forest.onnx(member.trends.onnx(age, z, present))
                blend += trees @ (weights.forest * self.grid.interpolation(times))
            blends.append(blend)
        blind, rejected = self.onnx_unusable(readings)
        curves = blind.where(by_age, self.calibration.transform(pool(blends)))
        z, present = self.features.onnx_scale(readings)
        for sign in self.signs:
            curves = curves.op("Max", sign.onnx(z * present, self.grid.interpolation(times)))
        found = self.grid.summary(curves, level, self.at_cap)
        found = {"rul": found["rul"]} if self.why_no_interval(level) else found
        by_row = self.onnx_outputs(found, self.span.onnx(age), blind | rejected)
        graph.output("rul_by_row", by_row, ["batch", "time"])
