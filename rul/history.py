"""The default method: an ensemble of forward LSTMs over each unit's whole history.

Each member leaves out one fold of the units, and what it predicts for them calibrates the
intervals.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, Float, Int
from msgspec import Meta
from scipy import special

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds
from ..data.windows import packed_sequences, ranges
from ..errors import SettingError
from ..features.baseline import CONTEXT, Baseline
from ..features.graph import Graph
from ..features.wear import WearFeatures
from ..models import export
from ..models.method import Figures
from ..pca import PCA
from ..rnn import Network, State
from ..rnn.noise import INPUT_STREAM, Seeds, approximate_normal, bits
from ..training import Task
from ..training.task import Losses
from . import intervals
from .distribution import LogNormal
from .excerpts import partial_copies
from .forecast import LEVEL, Columns, Question, without_interval
from .intervals import Calibration
from .method import RECIPES, LifeMethod, LifeRecipe, Rows
from .metrics import squared_error
from .notes import RECENT, Note, recent_rows
from .packing import Draw, packed_length, read_histories

EPOCH_ROWS = (10_000, 100_000)  # small fleets need enough steps, and large ones no more
NEAR = 1.5  # caps: held-out figures count the rows this close to failure, where decisions fall
FEW_ROWS = 0.05  # caps of history, in which no trend can show yet


@dataclass(frozen=True, kw_only=True)
class HistoryRecipe(LifeRecipe):
    method: str = "history"
    # The first rows, whose mean is the unit's own normal.
    baseline: Annotated[int, Meta(ge=0, le=1000)] = 50
    floor: Annotated[float, Meta(ge=0, le=1e6)] = 1.1  # a component's variance over its noise's
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.15  # on each row; a sensor's own is 0.5
    baseline_noise: Annotated[float, Meta(ge=0, le=10)] = 0.5  # on each history's baseline
    partial: Annotated[float, Meta(ge=0, le=0.9)] = 0.25  # share of rows from excerpts and gaps
    horizon: Annotated[float, Meta(ge=1, le=100)] = 1.2  # caps; past it, a life counts as censored
    squared_error: Annotated[float, Meta(ge=0, le=1e4)] = 100.0  # eq. 11's weight in the loss


RECIPES["history"] = HistoryRecipe(
    "history",
    layers=(64,),
    dense=(32,),
    bidirectional=False,
    dropout=0.1,
    memory=50,
    members=6,
    batch=8,
    learning_rate=6e-3,
    anneal=True,
    clip=1.0,
    weight_decay=0.5,
    components=24,
)


class Labelled(NamedTuple):
    x: Float[np.ndarray, "rows inputs"]
    y: Float[np.ndarray, " rows"]  # remaining life in caps, or a lower bound on it
    known: Bool[np.ndarray, " rows"]
    history: Int[np.ndarray, " rows"]


@dataclass(frozen=True)
class HistoryLoss:
    noise: float
    baseline_noise: float
    horizon: float
    squared_error: float

    def __call__(
        self, network: Network, data: Labelled, rows: Int[Array, "batch time"], seeds: Seeds | None
    ) -> Losses:
        valid, lives = rows.T >= 0, LogNormal()
        x, y, known, history = (jnp.asarray(array)[rows.T] for array in data)
        if seeds is not None:
            width, time = (x.shape[2] - CONTEXT) // 2, jnp.arange(len(x))[:, None]
            jitter = self.noise * approximate_normal(bits(seeds, INPUT_STREAM, time, width))
            # An exact baseline would be a fingerprint by which to recall a unit's lifetime.
            shift = approximate_normal(bits(seeds, INPUT_STREAM + 1, history, width))
            context = jnp.zeros_like(x[..., 2 * width :])
            x += jnp.concatenate([jitter, self.baseline_noise * shift, context], axis=-1)
        mu, sigma = lives.parameters(network.every_step(x, valid, seeds)[0], jnp)
        loss = lives.censored_nll(
            mu, sigma, jnp.minimum(y, self.horizon), known & (y < self.horizon)
        )
        error = squared_error(lives.capped_mean(mu, sigma, ndtr, jnp), jnp.minimum(y, 1))
        loss += self.squared_error * jnp.where(known, error, 0)
        return jnp.where(valid, loss, 0).sum(axis=0), valid.sum(axis=0, dtype=jnp.float32)


@dataclass(frozen=True, kw_only=True)
class History(LifeMethod[HistoryRecipe]):
    NAME = "history"

    recipe: HistoryRecipe
    features: WearFeatures
    distribution: LogNormal = LogNormal()
    calibration: Calibration | None = None
    at_cap: float = 0.98  # counts as the cap, which the mean of a capped life never quite reaches

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: HistoryRecipe) -> Self:
        if recipe.bidirectional:
            raise SettingError("The recipe history reads forward only: leave out bidirectional.")
        baseline = Baseline.fit(data, recipe.baseline, cls.choose_cap(data, recipe))
        features = WearFeatures.fit(data, baseline, recipe.components, recipe.floor)
        return cls.of(data, recipe, features=features)

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.features.transform(fleet)

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task:
        recipe, copies = self.recipe, [data, *partial_copies(data, 2 * EPOCH_ROWS[1], rng)]
        histories = pd.concat(
            [
                pd.DataFrame({"copy": k, "unit": c.units, "length": c.lengths})
                for k, c in enumerate(copies)
            ],
            ignore_index=True,
        )
        histories["first"] = histories["length"].cumsum() - histories["length"]
        histories["fold"] = histories["unit"].map(dict(zip(data.units, fold, strict=True)))
        labelled = Labelled(
            np.concatenate([self.inputs(copy) for copy in copies]),
            np.concatenate([copy.remaining / self.cap for copy in copies], dtype=np.float32),
            np.concatenate([copy.known[copy.life] for copy in copies]),
            np.repeat(np.arange(len(histories), dtype=np.int32), histories["length"]),
        )
        time = packed_length(data.lengths)
        steps = int(np.ceil(np.clip(len(data.time), *EPOCH_ROWS) / (time * recipe.batch)))
        count = steps * recipe.batch
        validation = [
            packed_sequences(data.first[fold == member], data.lengths[fold == member], time)[:count]
            for member in range(recipe.members)
        ]
        return Task(
            recipe.architecture(labelled.x.shape[1], 2),
            recipe,
            HistoryLoss(recipe.noise, recipe.baseline_noise, recipe.horizon, recipe.squared_error),
            labelled,
            Draw(histories, recipe.partial, (count, time)),
            validation if fold.max() >= 0 else None,
        )

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        assert task and isinstance(task.draw, Draw)
        histories = task.draw.histories
        whole = self._held_out(task.data, histories[histories["copy"] == 0])
        late = self._held_out(task.data, histories[histories["copy"].isin([1, 2])])
        model = self.assessed(
            data,
            whole.index.to_numpy(),
            self.cap * self._estimate(whole["mu"].to_numpy(), whole["sigma"].to_numpy()),
            f"rows within {NEAR:g} caps of failure, each by the one member that left its unit out",
        )
        if whole["unit"].nunique() >= intervals.MIN_UNITS and not late.empty:
            coverage = intervals.cross_coverage(whole, LEVEL)
            coverage["width"] *= self.cap
            calibration = Calibration.fit(whole, late, self.recipe.members)
            model = replace(model, calibration=calibration, held_out=model.held_out | coverage)
        lacking = model.why_no_interval(LEVEL)
        spikes = sum(scaled.strange.sum(axis=0) for _, scaled in self.features.scaled(data))
        notes = [f"Predictions will have {lacking}."] * bool(lacking) + [
            f"Column {name!r} has {count} spikes; they do not set its scale."
            for name, count in zip(self._sensors, np.asarray(spikes), strict=True)
            if count
        ]
        return replace(model, notes=(*model.notes, *notes))

    def _held_out(self, data: Labelled, histories: pd.DataFrame) -> pd.DataFrame:
        """μ and σ at the rows near a known failure, from the member that left the unit out."""
        length = histories["length"].to_numpy()
        index = ranges(histories["first"].to_numpy(), length)
        rows = pd.DataFrame(
            {key: np.repeat(histories[key].to_numpy(), length) for key in ("unit", "fold")}, index
        )
        outputs = read_histories(self.ensemble, data.x[index], length)
        outputs = outputs[rows["fold"], np.arange(len(index))].astype(float)
        mu, sigma = self.distribution.parameters(outputs)
        rows = rows.assign(mu=mu, sigma=sigma, y=data.y[index].astype(float))
        return rows[(rows["fold"] >= 0) & data.known[index] & (rows["y"] <= NEAR)]

    def forecast(self, fleet: Fleet, rows: Rows, question: Question) -> Columns:
        outputs = read_histories(self.ensemble, self.inputs(fleet), fleet.lengths)
        late = self.features.baseline.late(fleet)[fleet.life[rows]]
        return self._answer(outputs[:, rows], late, question)

    def tracked_rows(self) -> tuple[int, int]:
        return max(self.features.baseline.rows, 1), RECENT

    def stream(
        self, life: Fleet, states: list[State] | None, question: Question
    ) -> tuple[Columns, list[State]]:
        x, valid = self.inputs(life)[-1:, None], np.ones((1, 1), bool)
        outputs, states = self.ensemble.stream(x, valid, states or self.ensemble.zero_states(1))
        return self._answer(outputs[:, 0], self.features.baseline.late(life), question), states

    def _answer(
        self,
        outputs: Float[np.ndarray, "members n 2"],
        late: Bool[np.ndarray, " n"],
        question: Question,
    ) -> Columns:
        # Averaging μ and σ averages the members' quantiles.
        mu, sigma = (p.mean(axis=0, dtype=float) for p in self.distribution.parameters(outputs))
        cap, share = self.cap, self._estimate(mu, sigma)
        columns = without_interval(cap * np.where(share >= self.at_cap, 1, share), cap)
        if self.calibration is None or self.why_no_interval(question.level):
            return columns
        lower, upper = self.calibration.interval(mu, sigma, late, question.level)
        return columns | {
            "lower": np.minimum(cap * lower, columns["rul"]),
            "upper": np.maximum(cap * upper, columns["rul"]),
            "p_fail": self.calibration.p_fail(mu, sigma, late, question.within / cap),
            "within": np.full(len(mu), question.within),
        }

    def _estimate(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return np.clip(self.distribution.capped_mean(mu, sigma, special.ndtr), 0, 1)

    def why_no_interval(self, level: float) -> str:
        needed, had = intervals.units_needed(level), self.held_out["units"]
        if self.calibration is not None and had >= needed:
            return ""
        return (
            f"no interval or p_fail: a level of {level:g} needs {needed} failed units held out in "
            f"training, not {had}"
        )

    def oddities(self, fleet: Fleet) -> Iterator[Note]:
        baseline, recent = self.features.baseline, recent_rows(fleet)
        strange = np.zeros((len(fleet.units), len(self._sensors)), bool)
        new_regime = np.zeros(len(fleet.units), bool)
        for first, scaled in self.features.scaled(fleet):
            rows, sensors = np.nonzero(scaled.strange)
            strange[fleet.life[first + rows], sensors] = True
            new_regime[fleet.life[first + np.flatnonzero(scaled.new_regime)]] = True
        yield Note(
            "operating regime unlike any in training; those rows count as missing", new_regime
        )
        yield Note("readings unlike any in training", strange, self._sensors)
        yield Note("history starts mid-life", baseline.late(fleet))
        few = fleet.lengths <= np.clip(FEW_ROWS * self.cap / baseline.step, 1, RECENT)
        yield Note("few rows so far", few & ~baseline.late(fleet))
        skips = np.logical_or.reduceat(recent.elapsed > baseline.long_step, recent.first)
        yield Note("rows are skipped", skips)
        missing = np.logical_or.reduceat(np.isnan(recent.readings), recent.first)
        yield Note("missing readings", missing, fleet.columns)

    def deviations(self, life: Fleet) -> pd.DataFrame:
        return pd.DataFrame(self.features.regimes.transform(life.readings).z, columns=self._sensors)

    def to_onnx(self, graph: Graph, level: float) -> None:
        rows, lives, ensemble = self.onnx_rows(graph, level), self.distribution, self.ensemble
        age = rows.cut(2, 0, 1)
        x = self.features.onnx(age, rows.cut(2, 1))
        outputs = [export.network(x, ensemble, k, True) for k in range(ensemble.members)]
        mu = export.mean([y.cut(2, 0, 1) for y in outputs])
        sigma = export.mean([y.cut(2, 1).op("Softplus") for y in outputs])
        sigma = sigma * lives.sigma_unit + lives.min_sigma
        share = lives.onnx_capped_mean(mu, sigma).clip(0.0, 1.0)
        found = {"rul": (share < self.at_cap).where(share, 1.0)}
        if self.calibration and not self.why_no_interval(level):
            whole, late = self.calibration.half_width(level)
            half = sigma * (age.cut(0, 0, 1) > self.features.baseline.late_age).where(late, whole)
            for name, edge, towards in (("lower", mu - half, "Min"), ("upper", mu + half, "Max")):
                found[name] = (
                    (edge.op("Exp") - lives.offset).clip(0.0, 1.0).op(towards, found["rul"])
                )
        by_row = {name: (value * self.cap).take(2, 0) for name, value in found.items()}
        for name, value in by_row.items():
            graph.output(name, value.take(0, -1), ["batch"])
        graph.output("rul_by_row", by_row["rul"].op("Transpose", perm=[1, 0]), ["batch", "time"])

    @property
    def _sensors(self) -> list[str]:
        return [self.schema.columns[k] for k in self.features.regimes.sensors]

    @property
    def pca(self) -> PCA | None:
        return self.features.components.pca if self.features.components else None

    def describe(self) -> Figures:
        return super().describe() | {"regimes": len(self.features.regimes.centres)}
