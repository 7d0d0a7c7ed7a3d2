"""The default method: forward LSTMs over each unit's history, blended with a forest and with age.

Each member leaves out one fold of the units, in its features too. What it says of them sets the
blend's weights and the calibration. All answers come from one survival curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ...data.windows import round_up
from ...errors import SettingError
from ...features.graph import DOUBLE, Value
from ...features.past import Past
from ...features.regimes import Scaled
from ...models import export
from ...models.method import Figures
from ...models.notes import Note
from ...training import Ensemble, Task
from ...training.sealed import Tensors
from ..curves import Curves, Grid
from ..forecast import LEVEL, Estimate, Question, Rows
from ..method import in_parts
from .blend import MIN_FAILURES, Blend, Calibration, Evidence, Member
from .drivers import effects
from .features import Features
from .mixture import OUTPUTS
from .objective import history_task
from .out_of_fold import AGE_ALONE, HORIZONS, QUARTER, OutOfFoldRows
from .recipe import HistoryRecipe
from .signs import fit_signs
from .stacking import fit_age, stack
from .streaming import Streaming
from .trends import Baseline

SMALL_WIDTH = 4  # inputs are padded to a multiple, so that fleets share compiled programs
CURVE_ROWS = 1024  # whose curves stay in a core's cache
ONLY_AGE = (
    "On held-out units the readings were no better than age alone, so the answers come from age."
)


@dataclass(frozen=True, kw_only=True)
class History(Streaming[HistoryRecipe]):
    NAME = "history"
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

        def fit(fleet: Fleet) -> Features:
            baseline = Baseline.fit(fleet, recipe.baseline, cap)
            return Features.fit(fleet, baseline, recipe.components, recipe.floor)

        whole = fit(data)
        own = [fit(data.lives(fold != k)) if k in fold else whole for k in range(recipe.members)]
        width = max(1, *(features.width for features in own))
        width = round_up(width, SMALL_WIDTH if width <= SMALL_WIDTH else 2 * SMALL_WIDTH)
        failures = len(np.unique(data.unit_index[data.known]))
        members = tuple(Member(features.padded(width)) for features in own)
        calibration = Calibration.of(failures if failures >= MIN_FAILURES else None)
        blend = Blend(members, grid, calibration)
        least_seen = cls.least_seen * float(np.mean(~np.isnan(data.readings)))
        return cls.of(
            data, recipe, features=whole, blend=blend, failures=failures, least_seen=least_seen
        )

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task:
        features = [member.features for member in self.blend.members]
        return history_task(data, fold, features, self.recipe, self.blend.grid, rng)

    def fit_blend(self, data: Fleet, fold: Folds) -> Self:
        """Grow the forest, and weigh it against the networks and age on the held-out rows."""
        rng = np.random.default_rng(self.seed)
        held = OutOfFoldRows.draw(data, fold, self.grid, rng)
        if held.failures < MIN_FAILURES:
            return self
        outputs = np.concatenate(
            [
                self.read_networks(lives, np.stack(self.blend.features(lives, rows)[0]), rows, None)
                for lives, rows in in_parts(data, held.rows)
            ],
            axis=1,
        )
        own = outputs[held.member, np.arange(len(held.rows))]
        networks = self.blend.mixture.failed_by(own, held.times / self.cap)
        trees = self.recipe.trees if all(m.features.columns.size for m in self.blend.members) else 0
        by_age, age_curves = fit_age(data, fold, held)
        blend, curves = stack(self.blend, data, fold, held, networks, age_curves, trees, rng)
        signs, curves = fit_signs(data, self.features, held, curves)
        # `calibrate` turns these into the held-out figures.
        held_out = {"outcomes": held.outcomes, "curves": curves, "age_curves": age_curves}
        return replace(self, blend=replace(blend, signs=signs), by_age=by_age, held_out=held_out)

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        notes = [*self.notes, *column_notes(data, self.features)]
        if lacking := self.why_no_interval(LEVEL):
            notes.append(f"Predictions will have {lacking}.")
        if self.blend.weights == AGE_ALONE and not self.blend.signs:
            notes.append(ONLY_AGE)
        model = replace(self, notes=tuple(notes))
        if not self.held_out:
            return model.unassessed()
        blended, by_age = (
            self._summary(curves[:, len(HORIZONS) :], LEVEL) | {"p_fail": curves[:, QUARTER]}
            for curves in (self.held_out["curves"], self.held_out["age_curves"])
        )
        table = pd.DataFrame(blended | {"age_rul": by_age["rul"], "age_p_fail": by_age["p_fail"]})
        protocol = "all rows, weighted for censoring, each by the one member that left its unit out"
        return model.assessed(table, self.held_out["outcomes"], protocol)

    # From readings to curves.

    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        assert question.times is not None
        z, unusable, checks, notes = self.screen(fleet, rows)
        x, trends = self.blend.features(fleet, rows)
        outputs = self.read_networks(fleet, np.stack(x), rows, memory) if x else ()
        evidence = Evidence(list(outputs), trends, fleet.age[rows, None], unusable[:, None], z)
        curves = np.empty((len(rows), len(question.times)))
        for first in range(0, len(rows), CURVE_ROWS):
            part = slice(first, first + CURVE_ROWS)
            some = jax.tree.map(itemgetter(part), evidence)
            curves[part] = self.blend.curves(some, self.by_age, question.times)
        summary = self._summary(curves[:, : len(self.grid.times)], question.level)
        return Estimate(**summary, curves=curves, checks=checks, notes=notes)

    def _summary(self, curves: Curves, level: float) -> dict[str, np.ndarray]:
        summary = self.grid.summary(curves, level, self.at_cap)
        return {name: values[:, 0] for name, values in summary.items()}

    drivers = effects

    def why_no_interval(self, level: float) -> str:
        if self.failures >= MIN_FAILURES:
            return ""
        return f"no interval or p_fail: they need {MIN_FAILURES} failed units, not {self.failures}"

    @property
    def failures_seen(self) -> int:
        return self.failures

    def oddities(self, fleet: Fleet, scaled: Scaled) -> Iterator[Note]:
        yield from super().oddities(fleet, scaled)
        age = fleet.age[fleet.last]
        yield Note(
            "older than any unit in training", (age > self.by_age.oldest) & (age <= self.limits.age)
        )

    # What the model holds.

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.member_inputs(fleet, 0)

    def member_inputs(self, life: Fleet, member: int) -> Float[np.ndarray, "rows inputs"]:
        return self.blend.members[member % len(self.blend.members)].features.inputs(life)

    @property
    def grid(self) -> Grid:  # type: ignore[override]
        return self.blend.grid

    def single_member(self) -> Self:
        return self._single_member

    @cached_property
    def _single_member(self) -> Self:
        member, ensemble = self.blend.members[0], self.ensemble
        trends = member.trends and replace(member.trends, first=1)
        member = Member(member.features.with_one_first_row(), trends, member.forest)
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
        trends, age = self.blend.features(fleet, fleet.last)[1], fleet.age[-1:, None]
        z, _, _, notes = self.screen(fleet, fleet.last)
        evidence = Evidence([np.zeros((1, outputs))] * members, trends, age, age < 0, z)
        list(notes), self.blend.curves(evidence, self.by_age, self.grid.times)

    def onnx(self, rows: Value, level: float) -> tuple[dict[str, Value], Value, Value]:
        age, readings, past = rows[..., :1], rows[..., 1:], Past.in_graph(rows)
        outputs, trends = [], []
        for k, member in enumerate(self.blend.members):
            z = member.features.scale(readings)
            if self.blend.weights.networks:
                x = member.features.transform(age, z, past)
                outputs.append(export.network(x, self.ensemble, k, True).to(DOUBLE))
            if member.trends:
                trends.append(member.trends.transform(age, z, past))
        z = self.features.scale(readings)
        unusable, rejected = self.unusable(readings, z, past)
        evidence = Evidence(outputs, trends, age, unusable, z)
        curves = self.blend.curves(evidence, self.by_age, self.grid.times)
        answers = self.grid.summary(curves, level, self.at_cap)
        if self.why_no_interval(level):
            answers = {"rul": answers["rul"]}
        return answers, age < 0.0, unusable | rejected


def column_notes(fleet: Fleet, features: Features) -> list[str]:
    """Which columns are of no use, and which have spikes."""
    used = {*features.columns, *features.regimes.settings}
    unused = [repr(name) for k, name in enumerate(fleet.columns) if k not in used]
    where = " within an operating regime" if len(features.regimes.centres) > 1 else ""
    notes = [f"Left out, since they never vary{where}: {', '.join(unused)}."] if unused else []
    if compression := features.compression:
        z = features.regimes.transform(fleet.readings).z
        spikes = ((z < compression.low) | (z > compression.high)).sum(axis=0)
        notes += [
            f"Column {fleet.columns[k]!r} has {count} spikes; they do not set its scale."
            for k, count in zip(features.regimes.sensors, spikes, strict=True)
            if count
        ]
    return notes
