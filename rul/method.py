"""What all methods for remaining life share: reading a fleet, forecasting it and scoring it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from msgspec import Meta

from ..data.files.sources import Source
from ..data.fleet.fleet import Fleet
from ..data.fleet.reading import read_fleet, with_truth
from ..data.fleet.rows import one_life
from ..data.fleet.schema import Schema
from ..data.options import Format
from ..data.splits import Folds, hold_out
from ..errors import SettingError
from ..features.graph import Graph, Value
from ..features.past import Past
from ..features.scaling import Row, inverse_spread
from ..models.export import declare_rows
from ..models.method import Figures, Method
from ..models.notes import any_applies, fingerprints, seen_in_training
from ..models.recipe import NetworkRecipe
from ..pca import PCA
from ..training.sealed import Tensors
from . import censoring, evaluation
from .age import AgeAlone, suggested_cap
from .assessment import check_trainable, data_hash
from .censoring import Outcomes
from .checks import SensorLimits, TimeLimits, longest_runs
from .curves import Curve, Grid
from .evaluation import Protocol
from .forecast import LEVEL, Columns, Estimate, Forecast, Question, Rows, note_column
from .metrics import Values, piecewise_linear
from .planning.decisions import CostRatio, read_cost_ratio
from .planning.worklist import WorkList, work_list

PART_ROWS = 2**17  # forecast at a time, which bounds memory
DEVIATIONS_IN_RANGE = 6  # of a normal variable, between the quantiles that a schema keeps


@dataclass(frozen=True, kw_only=True)
class LifeRecipe(NetworkRecipe):
    cap: Annotated[float, Meta(gt=0, le=1e15)] | None = None
    """The longest remaining life that is told apart. None takes it from the data."""
    within: Annotated[float, Meta(gt=0, le=1e15)] | None = None
    """The horizon that matters most, and the default for `p_fail`. None is a quarter of the cap."""
    components: Annotated[float, Meta(gt=0, le=2000)] | None = None
    """The components that PCA keeps: a count, or a share of the variance. None for no PCA."""


RECIPES: dict[str, LifeRecipe] = {}  # each method's file adds its own; the first is the default


@dataclass(frozen=True, kw_only=True)
class LifeMethod[R: LifeRecipe](Method[R, Fleet, Fleet, Protocol]):
    """A method adds `fit_features`, `inputs`, `task` and `estimate`. The rest is optional."""

    TASK = "rul"
    READS_TEXT: ClassVar[bool] = False
    GIVES_CURVES: ClassVar[bool] = False  # survival curves, and with them p_fail and decisions

    schema: Schema
    cap: Annotated[float, Meta(gt=0)]
    by_age: AgeAlone
    constant: float  # the mean label
    longest_runs: Int[np.ndarray, " columns"]  # of equal readings, to tell a stuck sensor
    limits: TimeLimits
    trained_on: Int[np.ndarray, "lives 2"] = field(default_factory=lambda: np.empty((0, 2), int))

    @abstractmethod
    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        """What the network reads at each row."""

    @abstractmethod
    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        """The answer at each of the fleet's `rows`, from that row and its life's earlier ones.

        Args:
            question: Its times begin with those of the `grid`.
            memory: None, unless a tracker asks. The fleet is then only the `tracked_rows` of one
                life, and this holds whatever the method put into it at the row before.
        """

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

    def why_no_interval(self, level: float) -> str:
        """Empty if there is one at this level, or if the method never has one."""
        return ""

    # Training.

    @classmethod
    def read_training(cls, source: Source | Fleet, recipe: R, **options: object) -> Fleet:
        fleet = read_fleet(source, "train", None, **options)
        check_trainable(fleet, cls.GIVES_CURVES)
        return fleet.select(fleet.features) if cls.READS_TEXT else fleet.numeric()

    @classmethod
    def split(cls, data: Fleet, recipe: R, rng: np.random.Generator) -> Folds:
        return hold_out(data.unit_index, data.known, recipe.members, rng)

    @classmethod
    def choose_cap(cls, fleet: Fleet, recipe: R) -> float:
        return recipe.cap or fleet.origin.cap or suggested_cap(fleet)

    @classmethod
    def of(cls, fleet: Fleet, recipe: R, cap: float | None = None, **fields: Any) -> Self:
        """For `fit_features`: a model with its method's own `fields`, and the shared ones."""
        cap = cap or cls.choose_cap(fleet, recipe)
        return cls(
            recipe=recipe,
            data_hash=data_hash(fleet),
            notes=(*fleet.origin.notes, *fleet.origin.left_out),
            schema=Schema.of(fleet),
            cap=cap,
            by_age=AgeAlone.fit(fleet, Grid.fit(fleet, cap)),
            constant=Outcomes.of(fleet).mean(piecewise_linear(fleet.remaining, cap), cap) or 0.0,
            longest_runs=longest_runs(fleet),
            limits=TimeLimits.fit(fleet),
            trained_on=fingerprints(fleet),
            **fields,
        )

    def assessed(self, table: pd.DataFrame, outcomes: Outcomes, protocol: str) -> Self:
        """For `calibrate`: with the scores of a table of held-out forecasts."""
        question = self.ask()
        rows_within = 1 + question.within / self.schema.step
        figures = {"units": len(np.unique(outcomes.unit)), "rows": round(outcomes.weight.sum())}
        # Past the watch, only failures have a known outcome, and scores on those alone mislead.
        cap, lives = min(self.cap, outcomes.watch), table.filter(regex="rul|lower|upper")
        table = table.assign(**lives.clip(upper=cap))
        figures |= censoring.figures(table, outcomes, cap, question.within, rows_within)
        figures["constant_rmse"] = censoring.rmse(min(self.constant, cap), outcomes, cap)
        asked = "" if figures["brier"] is None else f", p_fail within {question.within:g}"
        figures["protocol"] = f"On held-out units, capped at {cap:g}{asked}: {protocol}"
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
        self.limits.refuse_other_steps(fleet, self.schema.step, self.schema.clock.unit)
        return fleet

    def reading_notes(self, data: Fleet) -> tuple[str, ...]:
        return data.origin.notes

    def ask(
        self, within: float | None = None, level: float = LEVEL, cap: float = np.inf
    ) -> Question:
        """The question, checked and with its defaults. A `cap` may lower the model's own."""
        cap = min(cap, self.cap)
        if within is None and (self.recipe.within or cap) < cap:
            within = self.recipe.within
        return Question.ask(cap, within, level)

    def predict(
        self,
        data: Fleet,
        within: float | None = None,
        level: float = LEVEL,
        every_cycle: bool = False,
        cost_ratio: CostRatio | None = None,
    ) -> WorkList:
        """A row for each unit, the most urgent first; or with `every_cycle`, one for each row."""
        question = self.ask(within, level)
        if cost_ratio is not None:
            cost_ratio = read_cost_ratio(cost_ratio, self.schema.part)
            self.need_curves("Decisions need p_fail")
        rows = np.arange(len(data.time)) if every_cycle else None
        return work_list(self.forecast(data, question, rows, explain=True), cost_ratio, every_cycle)

    def need_curves(self, purpose: str) -> None:
        if not self.GIVES_CURVES or self.why_no_interval(LEVEL):
            cause = self.why_no_interval(LEVEL) or "no survival curve; train the recipe history"
            raise SettingError(f"{purpose}, and this model gives {cause}.")

    def forecast(
        self,
        fleet: Fleet,
        question: Question | None = None,
        rows: Rows | None = None,
        explain: bool = False,
    ) -> Forecast:
        """The answers at `rows`; by default at each unit's last row. `explain` adds the drivers."""
        question = question or self.ask()
        rows = fleet.last[fleet.current] if rows is None else rows
        parts, curves = zip(
            *(self.answer(*part, question) for part in in_parts(fleet, rows)), strict=True
        )
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        curve = curves[0] and Curve(curves[0].times, np.concatenate([c.alive for c in curves]))

        drivers = np.zeros((len(fleet.units), len(fleet.columns)))
        is_worn = np.isin(fleet.last, rows[(columns["rul"] < self.cap) & ~columns["check"]])
        if explain and (is_worn := is_worn & ~fleet.ended).any():
            drivers[is_worn] = self.drivers(fleet.lives(is_worn))
        facts = self.grid, self.schema.step, self.by_age, self.failures_seen
        return Forecast(fleet, rows, question, columns, curve, drivers, *facts)

    def answer(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None = None
    ) -> tuple[Columns, Curve | None]:
        """The method's `estimate` after all checks: the columns and the curves of a forecast."""
        grid, asked = self.grid.times, question.times
        times = np.concatenate([grid, [] if asked is None else asked, [question.within]])
        estimate = self.estimate(fleet, rows, question._replace(times=times), memory)
        checks = [*self.limits.checks(fleet, rows), *estimate.checks]
        # This is 0, or NaN where a check withholds the answer.
        blank = np.where(any_applies([c for c in checks if c.withholds], len(rows)), np.nan, 0)
        columns = {"rul": estimate.rul + blank}
        curve, kept = None, slice(len(grid)) if asked is None else slice(len(grid), -1)
        if estimate.curves is not None and not self.why_no_interval(LEVEL):
            alive = 1 - estimate.curves[:, kept] + blank[:, None]
            curve = Curve(times[kept], alive.astype(np.float32))

        if (no_interval := self.why_no_interval(question.level)) or estimate.curves is None:
            p_fail = within = np.full(len(rows), np.nan)
        else:
            p_fail, within = estimate.curves[:, -1] + blank, np.full(len(rows), question.within)
        blank += np.nan if no_interval else 0
        columns |= {"lower": estimate.lower + blank, "upper": estimate.upper + blank}
        columns |= {"at_cap": columns["rul"] >= self.cap, "p_fail": p_fail, "within": within}
        notes = list(estimate.notes)
        columns["note"] = note_column(fleet, rows, checks, notes, no_interval)
        return columns | {"check": any_applies(checks, len(rows))}, curve

    def deviations(self, life: Fleet) -> pd.DataFrame:
        """Each sensor of one life, in the fleet's standard deviations."""
        gain = inverse_spread(self.schema.high - self.schema.low, self.schema.low)
        table = pd.DataFrame(DEVIATIONS_IN_RANGE * gain * life.readings, columns=life.columns)
        return table.drop(columns=list(self.schema.settings))

    def sequences(
        self, life: Fleet, member: int, passes: Int[np.ndarray, "time passes"]
    ) -> Float[np.ndarray, "time passes inputs"]:
        """What a member's network reads in some of the `passes`."""
        return self.inputs(life)[passes]

    def passes(self, life: Fleet) -> Int[np.ndarray, "time passes"]:
        """The rows of one life, as the sequences that a network reads. The last ends with it."""
        return np.arange(len(life.time))[:, None]

    def tracked_rows(self) -> tuple[int, int]:
        """How many of a life's first rows, and of its latest, a tracker must keep."""
        raise SettingError(f"The recipe {self.recipe.name} cannot be tracked; history can.")

    # Scoring.

    def age_alone(self, age: Values, question: Question) -> tuple[Values, Values]:
        """The estimate and p_fail to beat."""
        ages, index = np.unique(age, return_inverse=True)
        times, alive = self.by_age.curve(ages, np.append(self.grid.times, question.within))
        return np.trapezoid(alive[:, :-1], times[:-1])[index], 1 - alive[index, -1]

    def read_outcomes(
        self,
        source: Source | Fleet,
        truth: Source | Sequence[float] | None = None,
        **options: object,
    ) -> Fleet:
        fleet = self.read(source, **options)
        if truth is not None:
            fleet = with_truth(fleet, truth, Format.among(options))
        evaluation.check_scorable(fleet)
        warning = seen_in_training(self.training_units(fleet), len(fleet.current), "units")
        return replace(fleet, origin=replace(fleet.origin, notes=fleet.origin.notes + warning))

    def training_units(self, fleet: Fleet) -> int:
        """How many of the fleet's units the model was trained on. Format 1 knows only its table."""
        seen = np.isin(fingerprints(fleet), self.trained_on).any(axis=1)
        same = not self.trained_on.size and data_hash(fleet) == self.data_hash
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
        return Protocol(data, cap, self.ask(within, level, cap), self.window)

    def compare(self, data: Fleet, protocol: Protocol) -> pd.DataFrame:
        without_curves = protocol.question._replace(times=np.empty(0))
        rows = self.forecast(data, without_curves, np.arange(len(data.time))).table
        rows["age_rul"], rows["age_p_fail"] = self.age_alone(data.age, protocol.question)
        return evaluation.with_outcomes(rows, protocol)

    def summarise(self, rows: pd.DataFrame, data: Fleet, protocol: Protocol) -> Figures:
        figures = evaluation.summarise(rows, protocol, self.constant)
        return figures | {"training_units": self.training_units(data)}

    # Export.

    def onnx(self, rows: Value, level: float) -> tuple[dict[str, Value], Value, Value]:
        """`estimate` as a graph, from rows of (time, batch, age and columns).

        Returns rul, and any lower and upper; where a check withholds them; and where one only marks
        them. Each is (time, batch, 1).
        """
        raise SettingError(f"A model of the recipe {self.recipe.name} cannot be exported.")

    def to_onnx(self, graph: Graph, level: float) -> None:
        rows = declare_rows(graph, self.schema)
        graph.metadata |= {"cap": f"{self.cap:g}", "level": f"{self.ask(level=level).level:g}"}
        answers, withheld, marked = self.onnx(rows, level)
        odd_age, odd_steps = self.limits.odd(rows[..., :1], Past.in_graph(rows))
        withheld |= odd_age | odd_steps
        for name, value in answers.items():
            graph.output(name, withheld.where(np.nan, value).take(2, 0).take(0, -1), ["batch"])
        if self.GIVES_CURVES:  # the others read only the last window
            by_row = withheld.where(np.nan, answers["rul"]).take(2, 0).op("Transpose")
            graph.output("rul_by_row", by_row, ["batch", "time"])
        graph.output("check", (withheld | marked).take(2, 0).take(0, -1), ["batch"])

    # What the model holds.

    @cached_property
    def grid(self) -> Grid:
        """The times at which it gives its survival curves."""
        return Grid.of(self.cap)

    @cached_property
    def sensor_limits(self) -> SensorLimits:
        schema = self.schema
        is_sensor = ~np.isin(schema.columns, [*schema.settings, *schema.categories])
        return SensorLimits.of(*self.seen_range(), self.longest_runs, is_sensor)

    def seen_range(self) -> tuple[Row, Row]:
        """Each column's lowest and highest reading in training."""
        return self.schema.low, self.schema.high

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
        (
            self.sensor_limits,
            self.deviations(fleet),
            self.age_alone(fleet.age, self.ask()),
        )
        if not self.schema.step > 0 or not np.isfinite(x).all():
            raise ValueError("its features are not finite")
        if self.networks and x.shape[1] != self.networks.architecture.inputs:
            raise ValueError("its features do not fit its network")
        if not self.networks:  # these would have to be compiled first
            self.estimate(fleet, fleet.last, self.ask()._replace(times=self.grid.times), None)


def in_parts(fleet: Fleet, rows: Rows) -> Iterator[tuple[Fleet, Int[np.ndarray, " some"]]]:
    """The lives that hold `rows`, some at a time, with where those rows lie in them."""
    part = (fleet.first // PART_ROWS)[fleet.life[rows]]
    for some in np.split(rows, np.flatnonzero(np.diff(part)) + 1):
        lives, index = np.unique(fleet.life[some], return_inverse=True)
        chosen = fleet if len(lives) == len(fleet.units) else fleet.lives(lives)
        yield chosen, chosen.first[index] + fleet.position[some]
