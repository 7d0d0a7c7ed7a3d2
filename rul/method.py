"""What all methods for remaining life share: reading a fleet, ranking it and scoring it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from msgspec import Meta

from ..data.files.reading import Source
from ..data.fleet.fleet import Fleet
from ..data.fleet.reading import read_fleet, with_truth
from ..data.fleet.roles import split_options
from ..data.fleet.rows import one_life
from ..data.fleet.schema import Schema
from ..data.splits import Folds, hold_out
from ..errors import SettingError
from ..features.scaling import inverse_spread
from ..models.method import Figures, Method
from ..models.recipe import NetworkRecipe
from ..pca import PCA
from ..rnn import State
from . import assessment, evaluation, scores
from .baselines import Survival
from .censoring import Outcomes
from .curves import Curve, Curves, Grid
from .doubts import Doubt, Limits, Window, checked, withheld
from .evaluation import Protocol
from .forecast import LEVEL, Columns, Question, Ranking
from .metrics import Times, Values, piecewise_linear
from .notes import Note, join_notes, longest_runs, stuck_sensors
from .planning.worklist import rank

Rows = Int[np.ndarray, " n"]  # positions among a fleet's rows
DEVIATIONS_IN_RANGE = 6  # of a normal variable, between the quantiles that a schema keeps


@dataclass(frozen=True, kw_only=True)
class LifeRecipe(NetworkRecipe):
    cap: Annotated[float, Meta(gt=0, le=1e15)] | None = None
    """The longest remaining life that is told apart. None takes it from the data."""
    components: Annotated[float, Meta(gt=0, le=2000)] | None = None
    """The components that PCA keeps: a count, or a share of the variance. None for no PCA."""


RECIPES: dict[str, LifeRecipe] = {}  # each method's file adds its own; the first is the default


@dataclass(frozen=True, kw_only=True)
class LifeMethod[R: LifeRecipe](Method[R, Fleet, Fleet, Protocol]):
    """A method adds `fit_features`, `inputs`, `task` and `forecast`. The rest is optional."""

    TASK = "rul"
    READS_TEXT: ClassVar[bool] = False

    schema: Schema
    cap: Annotated[float, Meta(gt=0)]
    by_age: Survival
    constant: float  # the mean label
    longest_runs: Int[np.ndarray, " columns"]  # of equal readings, to tell a stuck sensor
    limits: Limits | None = None  # format 1 has none, and `span` then works them out
    trained_on: Int[np.ndarray, "lives 2"] = field(default_factory=lambda: np.empty((0, 2), int))

    @abstractmethod
    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        """What the network reads at each row."""

    @abstractmethod
    def forecast(self, fleet: Fleet, rows: Rows, question: Question) -> Columns:
        """The answer at each of the fleet's `rows`, from that row and its life's earlier ones."""

    def failed_by(self, fleet: Fleet, rows: Rows, times: Times) -> Curves | None:
        """P(failed within each time) at `rows`, which rise. None for a method without a curve."""
        return None

    def forecast_with_curves(
        self, fleet: Fleet, rows: Rows, question: Question
    ) -> tuple[Columns, Curves | None]:
        return self.forecast(fleet, rows, question), self.failed_by(fleet, rows, self.times)

    def expected(self, fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
        """The part of each reading that the settings explain, in its own unit."""
        return np.zeros_like(fleet.readings)

    def drivers(self, fleet: Fleet) -> Float[np.ndarray, "lives columns"]:
        """By how much each column lowers the estimate at each life's last row."""
        return np.zeros((len(fleet.units), len(fleet.columns)))

    @property
    def failures_seen(self) -> int | None:
        """How many failures its chances rest on."""
        return self.held_out.get("happened") or self.held_out.get("units")

    def doubts(self, fleet: Fleet, rows: Rows, window: Window) -> list[Doubt]:
        """What the answer at `rows` cannot rest on."""
        return self.span.doubts(fleet, rows, window)

    def age_curve(self, age: Values, times: Times) -> Curve:
        """`survival` from age alone, at any times."""
        return Curve(times, 1 - self.by_age.p_fail(age[:, None], times))

    @property
    def caveat(self) -> str:
        """What is wrong with all its answers; empty if nothing is."""
        return ""

    def oddities(self, fleet: Fleet) -> Iterable[Note]:
        """What is odd about each life's readings, for this method."""
        return ()

    def why_no_interval(self, level: float) -> str:
        """Empty if there is one at this level, or if the method never has one."""
        return ""

    # Training.

    @classmethod
    def read_training(cls, source: Source | Fleet, recipe: R, **options: object) -> Fleet:
        fleet = read_fleet(source, "train", None, **options)
        assessment.check_trainable(fleet)
        return fleet.select(fleet.features) if cls.READS_TEXT else fleet.numeric()

    @classmethod
    def split(cls, data: Fleet, recipe: R, rng: np.random.Generator) -> Folds:
        return hold_out(data.unit_index, data.known, recipe.members, rng)

    @classmethod
    def choose_cap(cls, fleet: Fleet, recipe: R) -> float:
        return recipe.cap or fleet.origin.cap or Survival.fit(fleet).suggested_cap()

    @classmethod
    def of(cls, fleet: Fleet, recipe: R, **fields: Any) -> Self:
        """For `fit_features`: a model with its method's own `fields`, and the shared ones."""
        cap = cls.choose_cap(fleet, recipe)
        return cls(
            recipe=recipe,
            data_hash=assessment.data_hash(fleet),
            notes=(*fleet.origin.notes, *fleet.origin.left_out),
            schema=Schema.of(fleet),
            cap=cap,
            by_age=Survival.fit(fleet),
            constant=Outcomes.of(fleet).mean(piecewise_linear(fleet.remaining, cap), cap) or 0.0,
            longest_runs=longest_runs(fleet),
            limits=Limits.fit(fleet),
            trained_on=assessment.fingerprints(fleet),
            **fields,
        )

    def assessed(self, table: pd.DataFrame, outcomes: Outcomes, protocol: str) -> Self:
        """For `calibrate`: with the figures of held-out forecasts, in a table as `scores` takes."""
        question = Question.ask(self.cap)
        rows_within = 1 + question.within / self.schema.step
        figures = {"units": len(np.unique(outcomes.unit)), "rows": round(outcomes.weight.sum())}
        figures |= scores.figures(table, outcomes, self.cap, question, rows_within)
        figures["constant_rmse"] = scores.rmse(self.constant, outcomes, self.cap)
        asked = f", p_fail within {question.within:g}" * (figures["brier"] is not None)
        figures["protocol"] = f"On held-out units, capped at {self.cap:g}{asked}: {protocol}"
        return replace(self, held_out=figures)

    def unassessed(self) -> Self:
        """For `calibrate`, without such rows."""
        protocol = "Too few failed units could be held out"
        note = f"Warning: {protocol.lower()}, so nothing shows how good the model is."
        figures = {"units": 0, "rows": 0, "protocol": protocol}
        return replace(self, held_out=figures, notes=(*self.notes, note))

    # Prediction.

    def read(self, source: Source | Fleet, **options: object) -> Fleet:
        fleet = read_fleet(source, "test", self.schema, **options)
        self.span.refuse_other_steps(fleet, self.schema.step, self.schema.clock.unit)
        return fleet

    def reading_notes(self, data: Fleet) -> tuple[str, ...]:
        return (*data.origin.notes, *[f"Warning: {self.caveat}."] * bool(self.caveat))

    def predict(
        self,
        data: Fleet,
        within: float | None = None,
        level: float = LEVEL,
        every_cycle: bool = False,
        cost_ratio: float | None = None,
    ) -> Ranking:
        """A row for each unit, the most urgent first; or with `every_cycle`, one for each row."""
        return rank(self, data, Question.ask(self.cap, within, level), every_cycle, cost_ratio)

    def table(self, fleet: Fleet, rows: Rows, question: Question) -> pd.DataFrame:
        """`forecast` after its `doubts`, with each row's unit and time."""
        units, time = fleet.units[fleet.life[rows]], fleet.origin.clock.show(fleet.time[rows])
        columns = checked(self.forecast(fleet, rows, question), self.doubts_at(fleet, rows))
        return pd.DataFrame({"unit": units, "time": time} | columns)

    def survival(self, fleet: Fleet, rows: Rows, times: Times | None = None) -> Curve | None:
        """The curves at `rows`, which rise; None if the model gives no p_fail."""
        times = self.times if times is None else times
        return self._curve(times, self.failed_by(fleet, rows, times), self.doubts_at(fleet, rows))

    def answer(self, fleet: Fleet, rows: Rows, question: Question) -> tuple[Columns, Curve | None]:
        """The columns of `table`, and `survival`, from one pass over the readings."""
        doubts = self.doubts_at(fleet, rows)
        columns, curves = self.forecast_with_curves(fleet, rows, question)
        return checked(columns, doubts), self._curve(self.times, curves, doubts)

    def _curve(self, times: Times, curves: Curves | None, doubts: list[Doubt]) -> Curve | None:
        if curves is None or self.why_no_interval(LEVEL):
            return None
        return Curve(times, np.where(withheld(doubts)[:, None], np.nan, 1 - curves))

    def doubts_at(self, fleet: Fleet, rows: Rows) -> list[Doubt]:
        return self.doubts(fleet, rows, Window.at(fleet, rows))

    def unit_notes(
        self, fleet: Fleet, level: float, doubts: list[Doubt] | None = None
    ) -> list[str]:
        """`doubts` are those at each life's last row, if the caller has them."""
        doubts = doubts or self.doubts_at(fleet, fleet.last)
        notes = [
            Note("it has failed", fleet.ended & fleet.known),
            Note("it was replaced, and has no reading since", fleet.ended & ~fleet.known),
            *(Note(doubt.text, doubt.rows) for doubt in doubts),
            *self.oddities(fleet),
            stuck_sensors(fleet, self.longest_runs),
            *(
                Note(text, np.full(len(fleet.units), bool(text)))
                for text in (self.why_no_interval(level), self.caveat)
            ),
        ]
        return join_notes(notes, len(fleet.units))

    def deviations(self, life: Fleet) -> pd.DataFrame:
        """Each sensor of one life, in the fleet's standard deviations."""
        gain = inverse_spread(self.schema.high - self.schema.low, self.schema.low)
        table = pd.DataFrame(DEVIATIONS_IN_RANGE * gain * life.readings, columns=life.columns)
        return table.drop(columns=list(self.schema.settings))

    def member_inputs(self, life: Fleet, member: int) -> Float[np.ndarray, "rows inputs"]:
        """`inputs`, for a method whose members each have features of their own."""
        return self.inputs(life)

    def passes(self, life: Fleet) -> Int[np.ndarray, "time passes"]:
        """The rows of one life, as the sequences that a network reads. The last ends with it."""
        return np.arange(len(life.time))[:, None]

    def tracked_rows(self) -> tuple[int, int]:
        """How many of a life's first rows, and of its latest, `stream` needs."""
        raise SettingError(f"The recipe {self.recipe.name} cannot be tracked; history can.")

    def stream(
        self, life: Fleet, states: list[State] | None, question: Question
    ) -> tuple[Columns, list[State]]:
        """The answer at the last row, and the networks' states, given those of the row before."""
        raise NotImplementedError

    # Scoring.

    def age_alone(self, age: Values, question: Question) -> tuple[Values, Values]:
        """The estimate and p_fail to beat."""
        ages, index = np.unique(age, return_inverse=True)
        times, alive = self.age_curve(ages, np.append(self.times, question.within))
        return np.trapezoid(alive[:, :-1], times[:-1])[index], 1 - alive[index, -1]

    def read_outcomes(
        self,
        source: Source | Fleet,
        truth: Source | Sequence[float] | None = None,
        **options: object,
    ) -> Fleet:
        fleet = self.read(source, **options)
        if truth is not None:
            fleet = with_truth(fleet, truth, replace(split_options(options)[0], sheet=None))
        evaluation.check_scorable(fleet)
        notes = assessment.training_warning(self.training_units(fleet), len(fleet.current))
        return replace(fleet, origin=replace(fleet.origin, notes=(*fleet.origin.notes, *notes)))

    def training_units(self, fleet: Fleet) -> int:
        """How many of the fleet's units the model was trained on. Format 1 knows only its table."""
        seen = np.isin(assessment.fingerprints(fleet), self.trained_on).any(axis=1)
        same = not self.trained_on.size and assessment.data_hash(fleet) == self.data_hash
        return len(np.unique(fleet.unit_index[seen | same]))

    def protocol(
        self,
        data: Fleet,
        cap: float | None = None,
        within: float | None = None,
        level: float = LEVEL,
    ) -> Protocol:
        if cap is not None and not cap > 0:
            raise SettingError(f"`--cap` is {cap:g}: give a positive number.")
        cap = cap or data.origin.cap or self.cap
        question = Question.ask(min(cap, self.cap), within, level)
        return Protocol(data, cap, question, self.window)

    def compare(self, data: Fleet, protocol: Protocol) -> pd.DataFrame:
        rows = self.table(data, np.arange(len(data.time)), protocol.question)
        rows["age_rul"], rows["age_p_fail"] = self.age_alone(data.age, protocol.question)
        return evaluation.with_outcomes(rows, protocol)

    def summarise(self, rows: pd.DataFrame, data: Fleet, protocol: Protocol) -> Figures:
        figures = evaluation.summarise(rows, protocol, self.constant)
        return figures | {"training_units": self.training_units(data)}

    # What the model holds.

    @property
    def span(self) -> Limits:
        return self.limits or Limits.of(float(self.by_age.ages[-1]), self.schema.step)

    @property
    def times(self) -> Times:
        """Those of `survival`."""
        return Grid.of(self.cap).times

    @property
    def window(self) -> int:
        """The rows that it needs for an answer of full quality."""
        return 1

    @property
    def pca(self) -> PCA | None:
        return None

    def describe(self) -> Figures:
        return super().describe() | {
            "cap": self.cap,
            "time_unit": self.schema.clock.unit,
            "columns": self.schema.columns,
            "regimes": None,
            "components": len(self.pca.components) if self.pca else None,
        }

    @property
    def example(self) -> Fleet:
        """Two rows of the model's columns."""
        schema = self.schema
        time = schema.step * np.arange(1.0, 3)
        return one_life(schema, time, time, np.stack([schema.low, schema.high]))

    def check(self) -> None:
        fleet = self.example
        x = self.inputs(fleet)
        self.unit_notes(fleet, LEVEL), self.deviations(fleet), self.age_curve(fleet.age, self.times)
        if not self.schema.step > 0 or not np.isfinite(x).all():
            raise ValueError("its features are not finite")
        if x.shape[1] != self.ensemble.architecture.inputs:
            raise ValueError("its features do not fit its network")
