"""The paper's method: min-max scaling, PCA, windows of 50 rows, and the squared error."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..data.splits import Folds, hold_out
from ..data.windows import window_rows
from ..errors import DataError, TrainingError
from ..features.graph import DOUBLE, Either, Value, where
from ..features.past import Past
from ..features.scaling import Scaler, fit_pca
from ..models import export
from ..models.notes import Note
from ..pca import PCA
from ..rnn import Network
from ..rnn.noise import Seeds
from ..training import Task
from ..training.sealed import Tensors
from ..training.task import Losses
from .censoring import Outcomes
from .checks import LATEST, RECENT
from .forecast import Estimate, Question, Rows
from .method import RECIPES, LifeMethod, LifeRecipe
from .metrics import piecewise_linear, squared_error

PAPER_CAP = 140.0  # the paper's "degradation threshold"
SKIP = 1.5  # usual steps between two rows, from which one is missing
OOD_MARGIN = 0.5  # a reading is out of distribution this many ranges outside training's range
LARGEST = 1e30  # input that float32 can still multiply by a weight
# A network has collapsed if its answers span under a millionth of the cap while the labels span
# over a tenth.
CONSTANT, VARIED = 1e-6, 0.1
NO_BETTER = 0.95  # of a baseline's error; a smaller gain is within the noise of a few units


@dataclass(frozen=True, kw_only=True)
class WindowRecipe(LifeRecipe):
    method: str = "windows"
    window: Annotated[int, Meta(ge=1, le=10**4)] = 50
    """The rows that the network reads."""
    validation: Annotated[float, Meta(ge=0, le=0.9)] = 0.05
    """The share of the units that is held out."""
    last_windows: bool = False
    """Hold out that share of the last windows instead, as Keras does."""
    plain_labels: bool = True
    """On C-MAPSS at the paper's cap, learn plain cycles, and not shares of the cap."""


# Tables 3 to 5 of the paper.
_SHARED = WindowRecipe("", dropout=0.2, batch=100, patience=10, epochs=200)
RECIPES["pca-blstm"] = replace(_SHARED, name="pca-blstm", layers=(100, 100), components=12)
RECIPES["blstm"] = replace(_SHARED, name="blstm", layers=(100, 50))
# Without a dense layer, the LSTM saturates in trying to reach labels of 140.
RECIPES["lstm"] = replace(
    _SHARED,
    name="lstm",
    layers=(100, 50),
    dense=(),
    bidirectional=False,
    batch=200,
    plain_labels=False,
)


@dataclass(frozen=True)
class WindowLoss:
    window: int

    def __call__(
        self,
        network: Network,
        data: tuple[Array, Array],
        last: Int[Array, " batch"],
        seeds: Seeds | None,
    ) -> Losses:
        x, labels = data
        predicted = network(x[window_rows(last, self.window)], seeds=seeds)[:, 0]
        return squared_error(predicted, labels[last]), jnp.ones_like(predicted)


@dataclass(frozen=True, kw_only=True)
class Windowed(LifeMethod[WindowRecipe]):
    NAME = "windows"

    recipe: WindowRecipe
    scaler: Scaler
    projection: PCA | None
    label_scale: Annotated[float, Meta(gt=0)]  # units of time in one unit of the network's output

    @classmethod
    def choose_cap(cls, fleet: Fleet, recipe: WindowRecipe) -> float:
        is_papers_data = fleet.origin.cap and recipe.cap is None
        return PAPER_CAP if is_papers_data else super().choose_cap(fleet, recipe)

    @classmethod
    def split(cls, data: Fleet, recipe: WindowRecipe, rng: np.random.Generator) -> Folds:
        """One share of the units that fill a window, which all members leave out."""
        refuse_gaps(data, data.step, recipe.name)
        ends = _window_ends(data, recipe, cls.choose_cap(data, recipe))
        lives, fold = np.unique(data.life[ends]), np.full(len(data.units), -1)
        fold[lives] = hold_out(data.unit_index[lives], 0 * lives, 1, rng, recipe.validation)
        return fold

    @classmethod
    def fit_features(cls, data: Fleet, fold: Folds, recipe: WindowRecipe) -> Self:
        columns, cap = paper_columns(data), cls.choose_cap(data, recipe)
        scaler = Scaler.min_max(columns)
        pca = fit_pca(scaler.transform(columns), recipe.components)
        as_in_paper = recipe.plain_labels and data.origin.cap and cap == PAPER_CAP
        scale = 1.0 if as_in_paper else cap
        return cls.of(data, recipe, scaler=scaler, projection=pca, label_scale=scale)

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self._project(self.scaler.transform(paper_columns(fleet))).astype(np.float32)

    def _project(self, scaled: Either) -> Either:
        if pca := self.projection:
            scaled = (
                pca.transform(scaled)
                if isinstance(scaled, np.ndarray)
                else (scaled - pca.mean) @ pca.components.T
            )
        return scaled.clip(-LARGEST, LARGEST)

    def task(self, data: Fleet, fold: Folds, rng: np.random.Generator) -> Task:
        recipe, x = self.recipe, self.inputs(data)
        labels = piecewise_linear(data.remaining, self.cap) / self.label_scale
        ends = _window_ends(data, recipe, self.cap)
        held = fold[data.life[ends]] >= 0
        if recipe.last_windows:
            held = np.arange(len(ends)) >= max(1, int(len(ends) * (1 - recipe.validation)))
        return Task(
            recipe.architecture(x.shape[1], 1),
            recipe,
            WindowLoss(recipe.window),
            (x, labels.astype(np.float32)),
            lambda rng, _: rng.permutation(ends[~held]),
            [ends[held]] * recipe.members if held.any() else None,
            recipe.window,
        )

    def calibrate(self, data: Fleet, fold: Folds, task: Task | None) -> Self:
        if not (task and task.validation):
            return self.unassessed()
        rows = task.validation[0]
        rul, outcomes = (
            self.estimate(data, rows, self.ask(), None).rul,
            Outcomes.of(data).settled(self.cap)[rows],
        )
        true = piecewise_linear(outcomes.left, self.cap)
        if np.ptp(rul) <= CONSTANT * self.cap and np.ptp(true) > VARIED * self.cap:
            raise TrainingError(
                f"Training collapsed: the network answers {rul[0]:.4g} whatever it "
                "reads, so there is no model. Try another `--seed`, or another learning_rate."
            )
        table = pd.DataFrame({"rul": rul, "lower": np.nan, "p_fail": np.nan})
        table["age_rul"], table["age_p_fail"] = self.age_alone(data.age[rows], self.ask())
        which = "the last windows, though one unit may lie on both sides"
        which = which if self.recipe.last_windows else "all windows"
        model = self.assessed(table, outcomes, f"{which}, at the epoch that they chose")
        figures = model.held_out
        if figures["rmse"] <= NO_BETTER * min(figures["constant_rmse"], figures["age_rmse"]):
            return model
        warning = (
            "Warning: on held-out units the model is no better than a constant or age alone. "
            "Do not rely on it."
        )
        return replace(model, notes=(*self.notes, warning))

    def estimate(
        self, fleet: Fleet, rows: Rows, question: Question, memory: Tensors | None
    ) -> Estimate:
        refuse_gaps(fleet, self.schema.step, self.recipe.name)
        scaled = self.scaler.transform(paper_columns(fleet))
        far, unusable = _out_of_distribution(scaled, Past.of(fleet, rows))
        implausible, stuck = self.sensor_limits.faults(fleet.readings, Past.of(fleet))
        # The windows end at `rows`. A short history repeats its first row.
        outputs = self.ensemble.read(
            self._project(scaled),
            lambda last: window_rows(last, self.window, fleet.first[fleet.life[last]]),
            rows,
        )
        return Estimate(
            np.clip(outputs[..., 0].mean(axis=0, dtype=float) * self.label_scale, 0, self.cap),
            checks=[
                Note(
                    "no estimate: its latest readings cannot be used",
                    unusable[:, 0],
                    withholds=True,
                ),
                Note(
                    "no estimate: broken sensor", (implausible | stuck)[rows], fleet.columns, True
                ),
            ],
            notes=[
                Note(f"shorter than the window of {self.window} rows", fleet.lengths < self.window),
                Note(
                    "readings unlike any in training",
                    Past.of(fleet, fleet.last).latest_any(far, RECENT),
                    fleet.columns,
                ),
            ],
        )

    def passes(self, life: Fleet) -> Int[np.ndarray, "time passes"]:
        refuse_gaps(life, self.schema.step, self.recipe.name)
        ends = np.arange(life.last[0] % self.window, len(life.time), self.window)
        return window_rows(ends, self.window, life.first)

    def onnx(self, rows: Value, level: float) -> tuple[dict[str, Value], Value, Value]:
        ensemble, scaled = self.ensemble, self.scaler.transform(rows)
        last_window = (rows.op("Shape", end=1) + np.arange(-self.window, 0)).op("Max", 0)
        x = self._project(scaled.take(0, last_window))
        y = export.mean(
            [export.network(x, ensemble, k, False).to(DOUBLE) for k in range(ensemble.members)]
        )
        _, unusable = _out_of_distribution(scaled, past := Past.in_graph(rows))
        implausible, stuck = self.sensor_limits.faults(rows[..., 1:], past)
        unusable |= (implausible | stuck).to(DOUBLE).sum() > 0.5
        return {"rul": (y * self.label_scale).clip(0.0, self.cap)}, unusable, unusable

    @property
    def window(self) -> int:
        return self.recipe.window

    @property
    def pca(self) -> PCA | None:
        return self.projection


def _out_of_distribution(scaled: Either, past: Past) -> tuple[Either, Either]:
    """Which readings are? And do most of the latest rows have such a reading?"""
    far = np.abs(scaled[..., 1:] - 0.5) > 0.5 + OOD_MARGIN
    count = where(far, 1.0, 0.0).sum(axis=-1, keepdims=True)
    return far, past.latest_mean(count.clip(0.0, 1.0), LATEST) > 0.5


def paper_columns(fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
    """The paper's inputs: the cycle, the settings and the sensors."""
    return np.column_stack([fleet.age, fleet.readings])


def _window_ends(fleet: Fleet, recipe: WindowRecipe, cap: float) -> Rows:
    # A running unit's label is known only while more than the cap is sure to be left.
    labelled = fleet.known[fleet.life] | (fleet.remaining >= cap)
    ends = np.flatnonzero(labelled & (fleet.position >= recipe.window - 1))
    if not ends.size:
        raise DataError(
            f"No unit of {fleet.origin.source} fills a window of {recipe.window} rows; the longest "
            f"has {fleet.lengths.max()}. Use `--set window=N`, or the recipe history."
        )
    return ends


def refuse_gaps(fleet: Fleet, step: float, recipe: str) -> None:
    rows, columns = np.nonzero(np.isnan(fleet.readings))
    skips = np.flatnonzero(fleet.elapsed > SKIP * step)
    if rows.size or skips.size:
        row = rows[0] if rows.size else skips[0]
        what = (
            f"{fleet.columns[columns[0]]!r} is missing at"
            if rows.size
            else "rows are skipped before"
        )
        raise DataError(
            f"{fleet.origin.source}, unit {fleet.units[fleet.life[row]]!r}: {what} time "
            f"{fleet.origin.clock.show(fleet.time[[row]])[0]}. The recipe {recipe} needs whole "
            "windows: fill the gaps, or train with the recipe history."
        )
