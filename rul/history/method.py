"""The default method: forward LSTMs over each unit's history, blended with a forest and with age.

Each member leaves out one fold of the units, in its features too. What it says of them sets the
blend's weights and the calibration. All answers come from one survival curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ...data.windows import round_up
from ...errors import SettingError
from ...features.graph import Graph
from ...models.method import Figures
from ...rnn import State
from ...training import Ensemble, Task
from .. import assessment
from ..age import AgeAlone
from ..curves import Curve, Curves, Grid
from ..doubts import Window
from ..exporting import declare_answers, declare_rows
from ..forecast import LEVEL, Columns, Question, without_interval
from ..method import Rows
from ..metrics import Times, Values
from ..notes import Note
from ..packing import in_parts, read_histories
from ..planning.drivers import with_one_first_row
from ..streaming import Streaming
from .baseline import Baseline
from .blend import Blend, Evidence, Member
from .calibration import MIN_FAILURES, Calibration
from .held import Held
from .mixture import OUTPUTS
from .objective import history_task
from .recipe import HistoryRecipe
from .signs import fit_signs
from .stacking import stack
from .wear import WearFeatures
from .weights import AGE_ALONE, HORIZONS, QUARTER

WIDTH_STEPS = 4, 8  # fleets of about one width then share a compiled program
ONLY_AGE = (
    "On held-out units the readings were no better than age alone, so the answers come from age."
)


@dataclass(frozen=True, kw_only=True)
class History(Streaming[HistoryRecipe]):
    NAME = "blend"
    AGE_STANDS_IN = READS_TEXT = True

    recipe: HistoryRecipe
    blend: Blend
    failures: int  # the units that failed in training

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
        members = tuple(Member(features.padded(width)) for features in own)
        calibration = Calibration.of(failures if failures >= MIN_FAILURES else None)
        blend = Blend(members, grid, AgeAlone.fit(data, grid), calibration)
        least_seen = cls.least_seen * float(np.mean(~np.isnan(data.readings)))
        return cls.of(
            data, recipe, features=whole, blend=blend, failures=failures, least_seen=least_seen
        )

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task:
        features = [member.features for member in self.blend.members]
        return history_task(data, fold, features, self.recipe, self.blend.grid, rng)

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        rng, question = np.random.default_rng(self.seed), Question.ask(self.cap)
        notes = [*self.notes, *assessment.column_notes(data, self.features)]
        held = Held.draw(data, fold, self.blend.grid, rng)
        if held.failures < MIN_FAILURES:
            lacking = self.why_no_interval(LEVEL)
            notes += [f"Predictions will have {lacking}."] * bool(lacking)
            return replace(self, notes=tuple(notes)).unassessed()

        outputs = np.concatenate([part.outputs for part in self._evidence(data, held.rows)], axis=1)
        own = outputs[held.member, np.arange(len(held.rows))]
        networks = self.blend.mixture.failed_by(own, held.times / self.cap)
        trees = self.recipe.trees * all(m.features.columns.size for m in self.blend.members)
        blend, curves, by_age = stack(self.blend, data, fold, held, networks, trees, rng)
        signs, curves = fit_signs(data, self.features, held, curves)
        notes += [ONLY_AGE] * (blend.weights == AGE_ALONE and not signs)
        model = replace(self, blend=replace(blend, signs=signs), notes=tuple(notes))

        said, plain = (
            model._columns(each[:, len(HORIZONS) :], each[:, QUARTER], question)
            for each in (curves, by_age)
        )
        table = pd.DataFrame(said | {"age_rul": plain["rul"], "age_p_fail": plain["p_fail"]})
        protocol = "all rows, weighted for censoring, each by the one member that left its unit out"
        return model.assessed(table, held.outcomes, protocol)

    # From readings to curves.

    def failed_by(self, fleet: Fleet, rows: Rows, times: Times) -> Curves:
        parts = self._evidence(fleet, rows)
        return np.concatenate(
            [curves for part in parts for curves in self.blend.curves(part, times)]
        )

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
        x, trends = self.blend.features(life, life.last)
        states, outputs = states or self.ensemble.zero_states(1), None
        if x:
            latest = np.stack([each[-1:, None] for each in x])
            outputs, states = self.ensemble.stream(latest, np.ones((1, 1), bool), states)
        evidence = self._gather(life, life.last, None if outputs is None else outputs[:, 0], trends)
        return self._answer(iter([evidence]), question), states

    def _evidence(self, fleet: Fleet, rows: Rows) -> Iterator[Evidence]:
        for part, own in in_parts(fleet, rows):
            x, trends = self.blend.features(part, own)
            outputs = (
                read_histories(self.ensemble, np.stack(x), part.lengths)[:, own] if x else None
            )
            yield self._gather(part, own, outputs, trends)

    def _gather(
        self, fleet: Fleet, rows: Rows, outputs: np.ndarray | None, trends: list[np.ndarray]
    ) -> Evidence:
        blind, none = self.unusable(fleet, Window.at(fleet, rows))[0], np.empty((len(rows), 0))
        scaled = self.features.scale(fleet.readings[rows]) if self.blend.signs else none
        return Evidence(
            none[None] if outputs is None else outputs, trends, fleet.age[rows], blind, scaled
        )

    def _answer(
        self, parts: Iterator[Evidence], question: Question, kept: list[Curves] | None = None
    ) -> Columns:
        """`kept` takes the curves, if they are wanted."""
        times, found = np.append(self.blend.grid.times, question.within), []
        for curves in (curves for part in parts for curves in self.blend.curves(part, times)):
            found.append(self._columns(curves[:, :-1], curves[:, -1], question))
            if kept is not None:
                kept.append(curves[:, :-1])
        return {key: np.concatenate([columns[key] for columns in found]) for key in found[0]}

    def _columns(self, curves: Curves, p_fail: Values, question: Question) -> Columns:
        said = {
            k: v[:, 0]
            for k, v in self.blend.grid.summary(curves, question.level, self.at_cap).items()
        }
        columns = without_interval(said["rul"], self.cap)
        if self.why_no_interval(question.level):
            return columns
        return columns | said | {"p_fail": p_fail, "within": np.full(len(p_fail), question.within)}

    def why_no_interval(self, level: float) -> str:
        if self.failures >= MIN_FAILURES:
            return ""
        return f"no interval or p_fail: they need {MIN_FAILURES} failed units, not {self.failures}"

    @property
    def failures_seen(self) -> int:
        return self.failures

    def age_curve(self, age: Values, times: Times) -> Curve:
        return Curve(
            times, 1 - self.blend.age.failed_by(age[:, None], self.blend.grid.floor(times))
        )

    def oddities(self, fleet: Fleet) -> Iterator[Note]:
        yield from super().oddities(fleet)
        age = fleet.age[fleet.last]
        yield Note(
            "older than any unit in training", (age > self.by_age.ages[-1]) & (age <= self.span.age)
        )

    # What the model holds.

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.member_inputs(fleet, 0)

    def member_inputs(self, life: Fleet, member: int) -> Float[np.ndarray, "rows inputs"]:
        return self.blend.members[member % len(self.blend.members)].features.transform(life)

    @property
    def times(self) -> Times:
        return self.blend.grid.times

    def sketch(self) -> Self:
        return self._sketch

    @cached_property
    def _sketch(self) -> Self:
        member, ensemble = self.blend.members[0], self.ensemble
        trends = member.trends and replace(member.trends, first=1)
        member = Member(with_one_first_row(member.features), trends, member.forest)
        network = Ensemble(ensemble.architecture, jax.tree.map(lambda a: a[:1], ensemble.params))
        return replace(self, blend=replace(self.blend, members=(member,)), networks=network)

    def tracked_rows(self) -> tuple[int, int]:
        first, latest = super().tracked_rows()
        trends = [member.trends for member in self.blend.members if member.trends]
        return max([first, *(t.first for t in trends)]), max([latest, *(t.long for t in trends)])

    def describe(self) -> Figures:
        signs = [
            self.schema.columns[self.features.columns[sign.column]] for sign in self.blend.signs
        ]
        blend = {
            source: round(weight, 3) for source, weight in self.blend.weights._asdict().items()
        }
        return super().describe() | {"blend": blend, "sure_signs": tuple(signs)}

    def check(self) -> None:
        super().check()
        self.blend.check()
        members, outputs, fleet = (
            len(self.blend.members),
            self.ensemble.architecture.outputs,
            self.example,
        )
        if (members, outputs, self.blend.grid.cap) != (self.ensemble.members, OUTPUTS, self.cap):
            raise ValueError("its blend does not fit its networks and its cap")
        trends = self.blend.features(fleet, fleet.last)[1]
        evidence = self._gather(fleet, fleet.last, np.zeros((members, 1, outputs)), trends)
        next(self.blend.curves(evidence, self.times))

    def to_onnx(self, graph: Graph, level: float) -> None:
        rows = declare_rows(self, graph, level)
        age, readings = rows[..., :1], rows[..., 1:]
        (blind, rejected), (z, present) = (
            self.onnx_unusable(readings),
            self.features.onnx_scale(readings),
        )
        curves = self.blend.onnx(age, readings, self.ensemble, blind, z * present)
        found = self.blend.grid.summary(curves, level, self.at_cap)
        found = {"rul": found["rul"]} if self.why_no_interval(level) else found
        declare_answers(found, self.span.onnx(age), blind | rejected)
