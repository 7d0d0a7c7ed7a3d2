"""What all methods for remaining life share: reading a fleet, ranking it and scoring it."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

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
from ..features.graph import Graph, Value
from ..features.scaling import inverse_spread
from ..models.method import Figures, Method
from ..models.recipe import NetworkRecipe
from ..pca import PCA
from ..rnn import State
from ..training.sealed import digest
from . import assessment, evaluation
from .baselines import Survival
from .evaluation import Protocol
from .forecast import LEVEL, Columns, Question, Ranking, most_urgent_first
from .metrics import Values, piecewise_linear
from .notes import Note, join_notes, longest_runs, stuck_sensors

Rows = Int[np.ndarray, " n"]  # positions among a fleet's rows
DEVIATIONS_IN_RANGE = 6  # of a normal variable, between the quantiles that a schema keeps


@dataclass(frozen=True, kw_only=True)
class LifeRecipe(NetworkRecipe):
    cap: Annotated[float, Meta(gt=0, le=1e15)] | None = None  # None takes it from the data
    components: Annotated[float, Meta(gt=0, le=2000)] | None = None  # a count or a share; or no PCA


R = TypeVar("R", bound=LifeRecipe)
RECIPES: dict[str, LifeRecipe] = {}  # each method's file adds its own; the first is the default


@dataclass(frozen=True, kw_only=True)
class LifeMethod(Method[R, Fleet, Fleet, Protocol]):
    """A method adds `fit_features`, `inputs`, `task` and `forecast`. The rest is optional."""

    TASK = "rul"

    schema: Schema
    cap: Annotated[float, Meta(gt=0)]
    by_age: Survival
    constant: float  # the mean label
    longest_runs: Int[np.ndarray, " columns"]  # of equal readings, to tell a stuck sensor

    @abstractmethod
    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        """What the network reads at each row."""

    @abstractmethod
    def forecast(self, fleet: Fleet, rows: Rows, question: Question) -> Columns:
        """The answer at each of the fleet's `rows`, from that row and its life's earlier ones."""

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
        return fleet.numeric()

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
        outcomes = [fleet.lengths, fleet.left, fleet.known, fleet.age]
        return cls(
            recipe=recipe,
            data_hash=digest(list(fleet.columns), [*outcomes, fleet.readings]),
            notes=(*fleet.origin.notes, *fleet.origin.left_out),
            schema=Schema.of(fleet),
            cap=cap,
            by_age=Survival.fit(fleet),
            constant=float(piecewise_linear(fleet.remaining, cap)[fleet.known[fleet.life]].mean()),
            longest_runs=longest_runs(fleet),
            **fields,
        )

    def assessed(self, fleet: Fleet, rows: Rows, predicted: Values, protocol: str) -> Self:
        """For `calibrate`: with the figures of what it `predicted` at held-out `rows`."""
        figures = assessment.held_out(fleet, rows, predicted, self.cap, self.by_age, self.constant)
        figures["protocol"] = f"On held-out units, capped at {self.cap:g}: {protocol}"
        return replace(self, held_out=figures, notes=(*self.notes, *assessment.warnings(figures)))

    # Prediction.

    def read(self, source: Source | Fleet, **options: object) -> Fleet:
        return read_fleet(source, "test", self.schema, **options)

    def reading_notes(self, data: Fleet) -> tuple[str, ...]:
        return data.origin.notes

    def predict(
        self,
        data: Fleet,
        within: float | None = None,
        level: float = LEVEL,
        every_cycle: bool = False,
    ) -> Ranking:
        """A row for each unit, the most urgent first; or with `every_cycle`, one for each row."""
        question, fleet = Question.ask(self.cap, within, level), data
        if not every_cycle and len(fleet.current) < len(fleet.units):
            fleet = fleet.lives(fleet.current)
        rows = np.arange(len(fleet.time)) if every_cycle else fleet.last
        notes = np.full(len(fleet.time), self.why_no_interval(level), object)
        notes[fleet.last] = self.unit_notes(fleet, level)
        table = self.table(fleet, rows, question).assign(note=notes[rows])
        return Ranking(
            table if every_cycle else most_urgent_first(table), data, question, every_cycle
        )

    def table(self, fleet: Fleet, rows: Rows, question: Question) -> pd.DataFrame:
        """`forecast`, with each row's unit and time."""
        units, time = fleet.units[fleet.life[rows]], fleet.origin.clock.show(fleet.time[rows])
        return pd.DataFrame({"unit": units, "time": time} | self.forecast(fleet, rows, question))

    def unit_notes(self, fleet: Fleet, level: float) -> list[str]:
        lacking = self.why_no_interval(level)
        notes = [
            Note("it has failed", fleet.ended & fleet.known),
            Note("it was replaced, and has no reading since", fleet.ended & ~fleet.known),
            *self.oddities(fleet),
            stuck_sensors(fleet, self.longest_runs),
            Note(lacking, np.full(len(fleet.units), bool(lacking))),
        ]
        return join_notes(notes, len(fleet.units))

    def deviations(self, life: Fleet) -> pd.DataFrame:
        """Each sensor of one life, in the fleet's standard deviations."""
        gain = inverse_spread(self.schema.high - self.schema.low, self.schema.low)
        table = pd.DataFrame(DEVIATIONS_IN_RANGE * gain * life.readings, columns=life.columns)
        return table.drop(columns=list(self.schema.settings))

    def sequence(self, life: Fleet) -> Float[np.ndarray, "time inputs"]:
        """What the network reads to answer at the last row of one life."""
        return self.inputs(life)

    def tracked_rows(self) -> tuple[int, int]:
        """How many of a life's first rows, and of its latest, `stream` needs."""
        raise SettingError(f"The recipe {self.recipe.name} cannot be tracked; history can.")

    def stream(
        self, life: Fleet, states: list[State] | None, question: Question
    ) -> tuple[Columns, list[State]]:
        """The answer at the last row, and the networks' states, given those of the row before."""
        raise NotImplementedError

    # Scoring.

    def read_outcomes(
        self,
        source: Source | Fleet,
        truth: Source | Sequence[float] | None = None,
        **options: object,
    ) -> Fleet:
        fleet = self.read(source, **options)
        if truth is None:
            return fleet
        return with_truth(fleet, truth, replace(split_options(options)[0], sheet=None))

    def protocol(
        self,
        data: Fleet,
        cap: float | None = None,
        within: float | None = None,
        level: float = LEVEL,
    ) -> Protocol:
        if cap is not None and not cap > 0:
            raise SettingError(f"--cap is {cap:g}: give a positive number.")
        cap = cap or data.origin.cap or self.cap
        question = Question.ask(min(cap, self.cap), within, level)
        return Protocol(evaluation.scorable(data, cap), cap, question, self.window)

    def compare(self, data: Fleet, protocol: Protocol) -> pd.DataFrame:
        rows = self.table(protocol.fleet, np.arange(len(protocol.fleet.time)), protocol.question)
        return evaluation.with_outcomes(rows, protocol, self.by_age)

    def summarise(self, rows: pd.DataFrame, data: Fleet, protocol: Protocol) -> Figures:
        unscored = len(data.units) - len(protocol.fleet.units)
        return evaluation.summarise(rows, protocol, self.by_age, self.constant, unscored)

    # What the model holds.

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

    def check(self) -> None:
        schema = self.schema
        time = schema.step * np.arange(1.0, 3)
        fleet = one_life(schema, time, time, np.stack([schema.low, schema.high]))
        x = self.inputs(fleet)
        self.unit_notes(fleet, LEVEL), self.deviations(fleet), self.by_age.p_fail(time, self.cap)
        if not schema.step > 0 or not np.isfinite(x).all():
            raise ValueError("its features are not finite")
        if x.shape[1] != self.ensemble.architecture.inputs:
            raise ValueError("its features do not fit its network")

    def onnx_rows(self, graph: Graph, level: float) -> Value:
        """For `to_onnx`: declare the input, and return it as (time, batch, age and columns).

        It is float64, since float32 would round away a reading such as 2388.06 ± 0.07.
        """
        Question.ask(self.cap, None, level)
        columns = ["age", *self.schema.columns]
        graph.metadata |= {"columns": json.dumps(columns), "time_unit": self.schema.clock.unit}
        graph.metadata |= {"cap": f"{self.cap:g}", "level": f"{level:g}"}
        return graph.input("rows", ["batch", "time", len(columns)]).op("Transpose", perm=[1, 0, 2])
