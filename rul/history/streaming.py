"""What the methods share that read a unit's whole history forward, one row at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from operator import itemgetter
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, Int, PyTree
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...data.windows import end_to_end, round_up
from ...features.graph import DOUBLE, Either, Value, fill_missing, join, total, where
from ...features.past import Past
from ...features.regimes import Scaled
from ...features.scaling import Row
from ...models import export
from ...models.method import Figures
from ...models.notes import Note
from ...pca import PCA
from ...training import Ensemble
from ...training.sealed import Tensors
from ..checks import LATEST, MIN_STUCK, RECENT
from ..curves import Curves
from ..forecast import Estimate, Question, Rows
from ..method import LifeMethod, LifeRecipe
from ..metrics import Times
from .features import Features, share_seen
from .row_program import RowPrograms
from .trends import Trends

CURVE_ROWS = 1024  # whose curves stay in a core's cache
SHORT_HISTORY = 0.05  # caps of history, in which no trend can show yet
READ_SHAPE = (128, 16)  # (time, batch): one shape for every fleet, so that it compiles once
FEW_ROWS, FEW_SHAPE = 512, (128, 1)  # are read as one sequence: a batch would be mostly padding


class Screened(NamedTuple):
    """Some lives without the readings that cannot be trusted."""

    age: Either  # this and the next two are at every row
    readings: Either
    z: Either  # the readings on the model's scale
    past: Past
    unusable: Either  # this and the checks are at the rows that `past` asks about
    checks: list[Note]
    scaled: Scaled  # from the regimes


@dataclass(frozen=True, kw_only=True)
class Streaming[R: LifeRecipe](LifeMethod[R]):
    """Screened readings → `evidence` → `failed_by`: the same steps for arrays and for a graph."""

    GIVES_CURVES = True
    AGE_STANDS_IN: ClassVar[bool] = True  # for readings that cannot be used

    features: Features  # fitted on all units
    at_cap: float = 0.98  # counts as the cap, which the mean of a capped life never quite reaches
    # The share of its sensors that a unit's latest rows must hold, for them to be of any use.
    least_seen: Annotated[float, Meta(ge=0, le=1)] = 0.25
    always_read: tuple[int, ...] = ()  # the columns that training hardly ever saw blank

    def evidence(self, seen: Screened, memory: Tensors | None) -> PyTree:
        """All that the curves rest on, as arrays with a row for each row that is asked about."""
        raise NotImplementedError

    def failed_by(self, evidence: PyTree, times: Times) -> PyTree:
        """P(failed by each time)."""
        raise NotImplementedError

    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        assert question.times is not None
        if memory is not None and len(fleet.time) > 1:
            return self._row_programs.run(self, fleet, question, memory)
        seen = self.screen(fleet.age[:, None], fleet.readings, Past.of(fleet, rows))
        evidence, times = self.evidence(seen, memory), self.grid.floor(question.times)
        parts = [evidence]
        if len(rows) > CURVE_ROWS:
            starts = range(0, len(rows), CURVE_ROWS)
            parts = [jax.tree.map(itemgetter(slice(k, k + CURVE_ROWS)), evidence) for k in starts]
        curves = np.concatenate([self.failed_by(part, times) for part in parts], dtype=float)
        if (unusable := seen.unusable[:, 0]).any():
            curves[unusable] = self.by_age.failed_by(fleet.age[rows[unusable], None], times)
        summary = self.summary(curves[:, : len(self.grid.times)], question.level)
        notes = self.oddities(fleet.readings, seen, Past.of(fleet, fleet.last))
        return Estimate(**summary, curves=curves, checks=seen.checks, notes=notes)

    def summary(self, curves: Curves, level: float) -> dict[str, np.ndarray]:
        summary = self.grid.summary(curves, level, self.at_cap)
        return {name: values[:, 0] for name, values in summary.items()}

    def onnx(self, rows: Value, level: float) -> tuple[dict[str, Value], Value, Value]:
        seen, curves = self.in_graph(rows, Past.in_graph(rows), self.grid.times, None)
        answers = self.grid.summary(curves, level, self.at_cap)
        if self.why_no_interval(level):
            answers = {"rul": answers["rul"]}
        return answers, seen.age < 0.0, any_check(seen.checks)

    def in_graph(
        self, rows: Value, past: Past, times: Times, memory: dict | None
    ) -> tuple[Screened, Value]:
        """The screened readings and the curves, as `estimate` makes them."""
        seen, times = self.screen(rows[..., :1], rows[..., 1:], past), self.grid.floor(times)
        curves = self.failed_by(self.evidence(seen, memory), times)
        return seen, seen.unusable.where(self.by_age.failed_by(past.at(seen.age), times), curves)

    @cached_property
    def _row_programs(self) -> RowPrograms:
        return RowPrograms()

    def tracked_rows(self) -> tuple[int, int]:
        first = [self.features.baseline.rows, 1, *(trends.first for trends in self.all_trends)]
        latest = max([RECENT, *(trends.long for trends in self.all_trends)])
        # Whether a row is stuck depends on the rows before it.
        return max(first), latest + int(self.sensor_limits.stuck_after.max())

    @property
    def row_width(self) -> float:
        """Where failures show at rows, a crossing up to this long after a row is put down to it."""
        return max(self.grid.resolution / 2, self.by_age.before / 10)

    @property
    def all_trends(self) -> list[Trends]:
        return []

    def read_networks(self, x: list[Either], past: Past, memory: Tensors | None) -> list[Either]:
        """Each member's outputs, from its own x or one for all.

        With a tracker's `memory`, only the last row is new.
        """
        ensemble = self.ensemble
        if isinstance(x[0], Value):
            members = range(ensemble.members)
            return [
                export.network(past.at(x[k % len(x)]), ensemble, k, True).to(DOUBLE)
                for k in members
            ]
        if memory is None:
            lengths = np.diff(np.flatnonzero(past.position == 0), append=len(past.position))
            return list(map(past.at, read_histories(ensemble, np.float32(x), lengths)))
        states, structure = jax.tree.flatten(ensemble.zero_states(1))
        if "states" in memory:
            states = np.split(memory["states"], np.cumsum([s.shape[-1] for s in states])[:-1], -1)
        latest, states = (
            np.float32([a[-1:, None] for a in x]),
            jax.tree.unflatten(structure, states),
        )
        outputs, states = ensemble.stream(latest, np.ones((1, 1), bool), states)
        memory["states"] = np.concatenate(jax.tree.leaves(states), -1)
        return list(outputs[:, 0])

    def screen(self, age: Either, given: Either, past: Past) -> Screened:
        """Blank the readings of broken sensors, and scale the rest."""
        implausible, stuck = self.sensor_limits.faults(given, past)
        readings = where(implausible | stuck, np.nan, given)
        scaled = self.features.regimes.transform(readings)
        z, used, names = (
            self.features.scale(readings, scaled),
            self.features.columns,
            self.schema.columns,
        )

        # Scaling also blanks a reading that is absurd for its regime.
        seen = share_seen(z, len(used))
        absurd = share_seen(past.at(readings)[..., used], len(used)) > past.at(seen) + 1e-9
        unusable = self.unusable(readings, seen, past)
        blanks = past.latest_sum(1.0 - fill_missing(given)[1], MIN_STUCK)
        blank = blanks > np.where(
            np.isin(range(len(names)), self.always_read), MIN_STUCK - 0.5, np.inf
        )
        instead = "estimate from age alone" if self.AGE_STANDS_IN else "no estimate"
        checks = [
            Note(
                f"{instead}: its latest readings cannot be used",
                unusable,
                (),
                not self.AGE_STANDS_IN,
            ),
            Note("the estimate leaves out a reading of its last row", absurd & ~unusable),
            Note("left out, as far outside training's readings", past.at(implausible), names),
            Note("stuck sensor", past.at(stuck), names),
            Note("silent sensor", blank, names),
        ]
        return Screened(age, readings, z, past, unusable, checks, scaled)

    def unusable(self, readings: Either, seen: Either, past: Past) -> Either:
        """Do the latest rows hold too few readings? `seen` is each row's share of them."""
        return past.latest_mean(seen, LATEST) < self.least_seen - 1e-9

    def seen_range(self) -> tuple[Row, Row]:
        """With the rare readings too, which the schema's quantiles leave out."""
        low, high, regimes = self.schema.low.copy(), self.schema.high.copy(), self.features.regimes
        spread, sensors = 1 / np.where(regimes.gain, regimes.gain, np.inf), regimes.sensors
        low[sensors] = np.fmin(low[sensors], (regimes.offset + regimes.low * spread).min(axis=0))
        high[sensors] = np.fmax(high[sensors], (regimes.offset + regimes.high * spread).max(axis=0))
        return low, high

    def oddities(self, given: Either, seen: Screened, past: Past) -> Iterator[Note]:
        """What is odd about the recent rows, up to each row that `past` asks about."""
        baseline, names, (low, high) = (
            self.features.baseline,
            self.schema.columns,
            self._usual_range,
        )
        of_sensors = np.eye(len(names))[self.features.regimes.sensors]
        strange = past.latest_any((given < low) | (given > high), RECENT)
        strange |= where(past.latest_any(seen.scaled.strange, RECENT), 1.0, 0.0) @ of_sensors > 0.5
        yield Note(
            "operating regime unlike any in training; those rows count as missing",
            past.latest_any(seen.scaled.new_regime, RECENT),
        )
        yield Note("readings unlike any in training", strange, names)
        late, age = past.at(past.first(seen.age)) > baseline.late_age, past.at(seen.age)
        yield Note("history starts mid-life", late)
        few = int(np.clip(SHORT_HISTORY * self.cap / baseline.step, 1, RECENT))
        yield Note("few rows so far", (past.at(past.position) < few) & ~late)
        # A tracker may lack the row before the recent ones, so the step from that one is left out.
        skips = seen.age - past.previous(seen.age) > baseline.long_step
        yield Note("rows are skipped", past.latest_any(skips, RECENT - 1))
        yield Note("missing readings", past.latest_any(np.isnan(given), RECENT), names)
        yield Note(
            "older than any unit in training", (age > self.by_age.oldest) & ~(age > self.limits.age)
        )

    @cached_property
    def _usual_range(self) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, " columns"]]:
        """Of the columns that the regimes do not judge: counters, text and constants."""
        regimes, direct = self.features.regimes, self.features.direct
        low, high = self.schema.low.copy(), self.schema.high.copy()
        judged = low == high
        if direct:
            low[direct.numbers], high[direct.numbers] = direct.low, direct.high
            judged[direct.numbers] = True
        judged[regimes.sensors] = judged[regimes.settings] = False
        room = np.where(high > low, regimes.strange * (high - low), regimes.moved * np.abs(high))
        low, high = np.where(judged, low - room, -np.inf), np.where(judged, high + room, np.inf)
        text = np.isin(self.schema.columns, list(self.schema.categories))  # a new value is −1
        low = np.where(text, np.maximum(low, 0), low)
        return np.maximum(low, self.sensor_limits.low), np.minimum(high, self.sensor_limits.high)

    def deviations(self, life: Fleet) -> pd.DataFrame:
        names = [self.schema.columns[k] for k in self.features.columns]
        shown = [name not in (*life.categories, *self.schema.settings) for name in names]
        z = self.features.scale(life.readings)
        return pd.DataFrame(z.compress(shown, axis=1), columns=list(compress(names, shown)))

    def expected(self, fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
        regimes, expected = self.features.regimes, np.zeros_like(fleet.readings)
        expected[:, regimes.sensors] = regimes.explained(fleet.readings)
        return expected

    def single_member(self) -> Self:
        """A copy for `drivers`, that takes a life's first row for its whole baseline."""
        networks = self.networks and Ensemble(
            self.networks.architecture, jax.tree.map(lambda a: a[:1], self.networks.params)
        )
        return replace(self, features=self.features.with_one_first_row(), networks=networks)

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.features.inputs(fleet)

    @property
    def pca(self) -> PCA | None:
        return self.features.components.pca if self.features.components else None

    def check(self) -> None:
        super().check()
        fleet = self.example
        seen = self.screen(fleet.age[:, None], fleet.readings, Past.of(fleet))
        list(self.oddities(fleet.readings, seen, seen.past))
        if self.grid.cap != self.cap or self.grid.times[0] or min(np.diff(self.grid.times)) <= 0:
            raise ValueError("its grid does not rise from 0 to its cap")

    def describe(self) -> Figures:
        return super().describe() | {"regimes": len(self.features.regimes.centres)}


def any_check(checks: list[Note]) -> Value:
    """In a graph: does one of them apply?"""
    return total(join([where(check.applies, 1.0, 0.0) for check in checks])) > 0.5


def read_histories(
    ensemble: Ensemble,
    x: Float[np.ndarray, "#members rows inputs"],
    lengths: Int[np.ndarray, " lives"],
) -> Float[np.ndarray, "members rows outputs"]:
    """Every member's outputs at every row. No history is cut: the state carries over."""
    time, batch = READ_SHAPE if len(lengths) > 1 and x.shape[1] > FEW_ROWS else FEW_SHAPE
    first = np.cumsum(lengths) - lengths
    column = first * batch // x.shape[1]
    sequences = [end_to_end(first[column == k], lengths[column == k]) for k in range(batch)]
    rows = np.full((round_up(max(map(len, sequences)), time), batch), -1)
    for k, sequence in enumerate(sequences):
        rows[: len(sequence), k] = sequence
    states, results = ensemble.zero_states(batch), list[np.ndarray]()
    for part in rows.reshape(-1, time, batch):
        jax.block_until_ready(results[-3:-2])  # gather two parts ahead of the devices, and no more
        result, states = ensemble.stream(x.take(part, axis=1), part >= 0, states, wait=False)
        results.append(result)
    outputs = np.concatenate(jax.device_get(results), axis=1).reshape(
        ensemble.members, rows.size, -1
    )
    # Where each row of x went. The extra place takes the padding, which is -1.
    place = np.empty(x.shape[1] + 1, int)
    place[rows.ravel()] = np.arange(rows.size)
    return outputs.take(place[:-1], axis=1)
