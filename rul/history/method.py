"""The default method: one survival curve for each unit, from its whole history.

It blends up to four sources:

    the wear network    if one reading wears towards a limit; it needs no failure
    the fleet's LSTMs   if that reading does not tell it all, and enough units failed
    a forest            on each sensor's trend, and on the wear network's answer
    age alone
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, PyTree

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ...errors import SettingError
from ...features import graph
from ...features.graph import Either, fill_missing, join
from ...features.past import Past
from ...models.method import Figures
from ...models.notes import Note
from ...training import Ensemble, Task
from ...training.sealed import Tensors
from ..age import AgeAlone
from ..censoring import Outcomes
from ..checks import RECENT, TimeLimits, UnitSettings
from ..curves import Grid
from ..forecast import LEVEL, Question
from ..metrics import Times
from .blend import MIN_FAILURES, AlarmRule, Blend, Source, chances, log_odds
from .drivers import effects
from .features import Features, column_notes
from .forest import Forest
from .mixture import OUTPUTS, Mixture
from .objective import history_task
from .recipe import HistoryRecipe
from .stacking import check_on_lower_limit, safe_mixture, stack
from .streaming import Screened, Streaming
from .trends import Baseline, Trends
from .wear import FOREST_FEATURES, Wear
from .wear_inputs import STEPS

SHARP_BLUR = 0.07  # where units fail this near one value of a reading, networks add nothing
# The squared blur times the failures, from which the fleet's own networks know all that a blurred
# reading tells, and the wear network adds nothing.
OUTGROWN = 0.7


@dataclass(frozen=True, kw_only=True)
class History(Streaming[HistoryRecipe]):
    NAME = "history"
    READS_TEXT = True

    recipe: HistoryRecipe
    failures: int  # the lives that failed in training
    curve_grid: Grid
    blend: Blend
    unit_settings: UnitSettings | None
    wear: Wear | None
    trends: Trends | None = None
    forest: Forest | None = None
    alarms: tuple[AlarmRule, ...] = ()
    mixture: Mixture = Mixture()

    # Training.

    @classmethod
    def split(cls, data: Fleet, recipe: HistoryRecipe, rng: np.random.Generator) -> Folds:
        """By unit; or by life, if only a machine or two have failed, but again and again."""
        if len(np.unique(data.unit_index[data.known])) < MIN_FAILURES:
            data = replace(data, units=np.arange(len(data.units)))
        return super().split(data, recipe, rng)

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        if recipe.bidirectional:
            raise SettingError("The recipe history reads forward only: leave out bidirectional.")
        wear, failures = Wear.fit(data), int(data.known.sum())
        # Until enough units have failed, the wear network says how long lives are.
        projected = wear.projected(data) if wear else data
        lives = projected if failures < MIN_FAILURES else data
        cap = cls.choose_cap(lives, recipe)
        if recipe.within and not recipe.cap and cap <= recipe.within:
            cap = 2 * recipe.within
        Question.ask(cap, recipe.within)
        recipe, grid = recipe.sized(data, cap), Grid.fit(data, cap, recipe.within)

        baseline = Baseline.fit(data, recipe.baseline, cap)
        features = Features.fit(data, baseline, recipe.components, recipe.floor)
        if wear:
            features = features.reaching(wear.column, wear.limit)
        others = set(features.regimes.sensors) - {wear and wear.column}
        networks = failures >= MIN_FAILURES and not (
            wear and (wear.blur < SHARP_BLUR or not others)
        )
        if wear and networks and wear.blur**2 * failures > OUTGROWN:
            wear = None
        model = cls.of(
            data,
            recipe,
            cap,
            features=features,
            failures=failures,
            curve_grid=grid,
            blend=Blend(
                safe_mixture(wear, failures, networks, False), min(Outcomes.of(data).watch, cap)
            ),
            unit_settings=UnitSettings.fit(data),
            wear=wear,
            least_seen=cls.least_seen * float(np.mean(~np.isnan(data.readings))),
            always_read=tuple(np.flatnonzero(np.isnan(data.readings).mean(axis=0) < 0.02).tolist()),
        )
        return replace(model, by_age=AgeAlone.fit(lives, grid), limits=TimeLimits.fit(projected))

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task | None:
        if "networks" not in self.blend.weights:
            return None
        return history_task(data, fold, self.features, self.recipe, self.grid, rng)

    def fit_blend(self, data: Fleet, fold: Folds) -> Self:
        """Grow the forest, weigh the sources on out-of-fold rows, and score the blend there."""
        # Beside a limit that was only found, the forest already helps with a failure less.
        fewest = MIN_FAILURES - 1 if self.wear and not self.schema.limit else MIN_FAILURES
        if self.failures < fewest or fold[data.known].max() < 0:
            figures = self.wear and check_on_lower_limit(self.wear, data)
            return replace(self, held_out=figures) if figures else self.unassessed()
        stacked = stack(self, self.blend, self.wear, data, fold)
        blend, trends, forest = stacked.blend, stacked.trends, stacked.forest
        if "forest" not in blend.weights:
            trends = forest = None  # type: ignore[assignment]
        wear = self.wear if "wear" in blend.weights or (forest and not self.networks) else None
        blended, by_age = (
            self.summary(curves[:, :-1], LEVEL) | {"p_fail": curves[:, -1]}
            for curves in (stacked.curves, stacked.age_curves)
        )
        table = pd.DataFrame(blended | {"age_rul": by_age["rul"], "age_p_fail": by_age["p_fail"]})
        protocol = "all rows, weighted for censoring, each by the parts that left its unit out"
        model = replace(
            self, blend=blend, wear=wear, trends=trends, forest=forest, alarms=stacked.alarms
        )
        return model.assessed(table, stacked.outcomes, protocol)

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        notes = [*self.notes, *column_notes(data, self.features)]
        if self.wear and not self.schema.limit:
            name, limit = data.columns[self.wear.column], self.wear.limit
            notes.append(
                f"Units fail when {name!r} is near {limit:.4g}, so that is taken as the wear."
            )
        if self._why_age_alone:
            notes.append(f"The answers come {self._why_age_alone}.")
        return replace(self, notes=tuple(notes))

    @property
    def _why_age_alone(self) -> str:
        if list(self.blend.weights) != ["age"] or self.alarms:
            return ""
        if self.failures < MIN_FAILURES:
            return f"from age alone: the readings need {MIN_FAILURES} failures, not {self.failures}"
        return "from age alone: on held-out units the readings were no better"

    # From readings to curves.

    def screen(self, age: Either, given: Either, past: Past) -> Screened:
        seen = super().screen(age, given, past)
        if settings := self.unit_settings:
            names = [self.schema.columns[k] for k in settings.columns]
            seen.checks.append(
                Note("setting unlike any in training", settings.unseen(given, past), names)
            )
        return seen

    def unusable(self, readings: Either, seen: Either, past: Past) -> Either:
        """The wear network carries its reading's trend over a gap, but cannot do without it."""
        if not self.wear:
            return super().unusable(readings, seen, past)
        present = fill_missing(readings[..., self.wear.column : self.wear.column + 1])[1]
        lost = past.latest_sum(present, RECENT) < (
            0.5 if self.wear.column in self.always_read else 0.0
        )
        if self.blend.weights.keys() <= {"wear", "age"}:
            return lost
        return lost | super().unusable(readings, seen, past)

    def evidence(self, seen: Screened, memory: Tensors | None) -> PyTree:
        age, readings, z, past = seen[:4]
        evidence: dict[str, PyTree] = {"age": past.at(age), "z": past.at(z)}
        if self.wear:
            evidence["wear"] = self.wear.crossing(self.wear.watch(age, readings, past, memory))
        if "networks" in self.blend.weights:
            x = self.features.transform(age, z, past)
            evidence["networks"] = graph.stack(self.read_networks([x], past, memory), -2)
        if self.trends:
            of_wear = [evidence["wear"].features(self.cap)] if self._trees_read_wear else []
            evidence["forest"] = join([self.trends.transform(age, z, past), *of_wear])
        return evidence

    def failed_by(self, evidence: PyTree, times: Times) -> PyTree:
        def networks(times: Times) -> PyTree:
            odds = log_odds(self.mixture.failed_by(evidence["networks"], times / self.cap))
            members = self.ensemble.members
            return chances((np.full((1, members), 1 / members) @ odds).squeeze(-2))

        sources: dict[Source, Callable] = {"age": partial(self.by_age.failed_by, evidence["age"])}
        if "wear" in self.blend.weights:
            sources["wear"] = lambda times: evidence["wear"].failed_by(times + self.row_width)
        if "networks" in self.blend.weights:
            sources["networks"] = networks
        if forest := self.forest:
            sources["forest"] = lambda times: (
                forest.failed_by(evidence["forest"]) @ self.grid.interpolation(times)
            )
        curves = self.blend.pool(self.blend.sources(sources, times))
        for alarm in self.alarms:
            curves = alarm.apply(curves, evidence["z"], self.grid, times)
        return curves

    @property
    def _trees_read_wear(self) -> bool:
        return bool(self.wear and not self.networks)

    drivers = effects

    def oddities(self, given: Either, seen: Screened, past: Past) -> Iterator[Note]:
        yield from super().oddities(given, seen, past)
        if self.failures < MIN_FAILURES and self._why_age_alone:
            yield Note(self._why_age_alone, past.at(past.position) > -1)

    # What the model holds.

    @cached_property
    def grid(self) -> Grid:
        return self.curve_grid

    @property
    def failures_seen(self) -> int:
        """What the wear network knows counts as a few failures more."""
        return max(self.failures + (MIN_FAILURES if self.wear else 0), 1)

    @property
    def ensemble(self) -> Ensemble:
        """The fleet's own networks if it has any, and else the wear network."""
        return self.wear.network if self.wear and not self.networks else super().ensemble

    def passes(self, life: Fleet) -> Int[np.ndarray, "time passes"]:
        if self.networks:
            return super().passes(life)
        return np.tile(np.arange(len(life.time)), (STEPS, 1))

    def sequences(
        self, life: Fleet, member: int, passes: Int[np.ndarray, "time passes"]
    ) -> Float[np.ndarray, "time passes inputs"]:
        if self.networks or not self.wear:
            return super().sequences(life, member, passes)
        watched = self.wear.watch(life.age[:, None], life.readings, Past.of(life, passes[0]))
        return self.wear.inputs(watched).swapaxes(0, 1)

    @property
    def all_trends(self) -> list[Trends]:
        return [self.trends] if self.trends else []

    def single_member(self) -> Self:
        return replace(
            super().single_member(), trends=self.trends and replace(self.trends, first=1)
        )

    def describe(self) -> Figures:
        sources: tuple[Source, ...] = "wear", "networks", "forest", "age"
        blend = {name: round(self.blend.weights.get(name, 0), 3) for name in sources}
        wear = self.wear and {
            "column": self.schema.columns[self.wear.column],
            "limit": self.wear.limit,
            "given": bool(self.schema.limit),
        }
        signs = tuple(self.schema.columns[self.features.columns[a.column]] for a in self.alarms)
        return super().describe() | {"blend": blend, "wear": wear, "sure_signs": signs}

    def check(self) -> None:
        if self.networks and self.networks.architecture.outputs != OUTPUTS:
            raise ValueError("its networks do not give a distribution")
        if not ("forest" in self.blend.weights) == bool(self.forest) == bool(self.trends):
            raise ValueError("its forest does not fit its weights")
        if self.forest and self.trends:
            width = self.trends.width + (FOREST_FEATURES if self._trees_read_wear else 0)
            self.forest.check(width, len(self.grid.times))
        super().check()
