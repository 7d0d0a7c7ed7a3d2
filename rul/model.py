"""The estimator for remaining life."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.fleet.fleet import COUNTDOWN, Clock, Fleet
from ..data.fleet.reading import read_fleet, with_truth
from ..data.fleet.roles import split_options
from ..data.fleet.schema import Schema
from ..errors import DataError, SettingError, TrainingError
from ..features.regimes import Regimes
from ..features.scaling import Scaler
from ..models.estimator import Estimator
from ..pca import PCA
from ..training import Run
from ..training.sealed import digest
from . import evaluation, features, history, windowed
from .baselines import Survival
from .fitted import Fitted, Trained
from .forecast import Question, forecast, most_urgent_first, why_no_interval
from .intervals import Calibration
from .metrics import piecewise_linear, rmse
from .notes import longest_runs, unit_notes
from .recipes import PAPER_CAP, RECIPES, HistoryRecipe, WindowRecipe
from .tracker import Tracker


class RULModel(Estimator[Fitted]):
    """Predicts how long each unit has left.

    `data` is a name such as "FD001", a path, a DataFrame or an array. `options` say how to read
    it, as the command's do: unit, time, failed, all_failed, settings, ignore and so on.
    """

    TASK = "rul"
    RECIPES = RECIPES
    KINDS = (
        Fitted,
        HistoryRecipe,
        WindowRecipe,
        Schema,
        Clock,
        Scaler,
        Regimes,
        PCA,
        features.Baseline,
        Calibration,
        Survival,
    )

    def fit(self, data: Any, *, run: Run | None = None, **options: Any) -> Self:
        recipe = self.resolve()
        fleet = read_fleet(data, "train", **options)
        _check_trainable(fleet)
        notes = [*fleet.origin.notes, *fleet.origin.left_out]
        fleet = fleet.select(fleet.features)
        survival = Survival.fit(fleet)
        windows = isinstance(recipe, WindowRecipe)
        named_cap = fleet.origin.cap and (PAPER_CAP if windows else fleet.origin.cap)
        cap = recipe.cap or named_cap or survival.suggested_cap()

        trained = (windowed if windows else history).train(
            fleet, recipe, cap, self.seed, run or Run()
        )
        constant = float(piecewise_linear(fleet.remaining, cap)[fleet.known[fleet.life]].mean())
        held_out = _held_out(fleet, trained, cap, survival, constant)
        fitted = Fitted(
            recipe=recipe,
            seed=self.seed,
            data_hash=digest(
                list(fleet.columns),
                [fleet.lengths, fleet.left, fleet.known, fleet.age, fleet.readings],
            ),
            schema=Schema.of(fleet),
            cap=float(cap),
            label_scale=float(trained.label_scale),
            steps=trained.steps,
            calibration=trained.calibration,
            survival=survival,
            constant=constant,
            longest_runs=longest_runs(fleet),
            curves=trained.curves,
            held_out=held_out,
            notes=(),
        )
        self._result = replace(fitted, notes=(*notes, *_warnings(fitted, fleet))), trained.ensemble
        return self

    def describe(self) -> dict[str, Any]:
        fitted = self.fitted_
        return super().describe() | {
            "cap": fitted.cap,
            "time_unit": fitted.schema.clock.unit,
            "columns": fitted.schema.columns,
            "regimes": len(fitted.steps[0].centres)
            if isinstance(fitted.steps[0], Regimes)
            else None,
            "components": len(fitted.pca.components) if fitted.pca else None,
        }

    def read(self, data: Any, **options: Any) -> Fleet:
        """The data as the model sees it: its columns, in its order."""
        return read_fleet(data, "test", self.fitted_.schema, **options)

    def predict(
        self,
        data: Any,
        *,
        within: float | None = None,
        level: float = 0.9,
        every_cycle: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each unit, the most urgent first; or with `every_cycle`, one for each row."""
        fitted = self.fitted_
        question = Question.ask(fitted.cap, within, level)
        fleet = self.read(data, **options)
        if not every_cycle and len(fleet.current) < len(fleet.units):
            fleet = fleet.lives(fleet.current)
        rows = np.arange(len(fleet.time)) if every_cycle else fleet.last
        table = forecast(fitted, self.ensemble_, fleet, rows, question)
        lacking = why_no_interval(fitted, level)
        notes = np.full(len(fleet.time), lacking, object)
        notes[fleet.last] = [
            "; ".join(filter(None, (own, lacking))) for own in unit_notes(fitted, fleet)
        ]
        table["note"] = notes[rows]
        return table if every_cycle else most_urgent_first(table)

    def evaluate(
        self,
        data: Any,
        truth: Any = None,
        *,
        cap: float | None = None,
        within: float | None = None,
        level: float = 0.9,
        **options: Any,
    ) -> evaluation.Evaluation:
        """Score against the truth: a RUL column, a failure flag, or `truth` for each unit."""
        fleet = self.read(data, **options)
        if truth is not None:
            fleet = with_truth(fleet, truth, replace(split_options(options)[0], sheet=None))
        if cap is not None and not cap > 0:
            raise SettingError(f"--cap is {cap:g}: give a positive number.")
        cap = cap or fleet.origin.cap or self.fitted_.cap
        question = Question.ask(min(cap, self.fitted_.cap), within, level)
        return evaluation.evaluate(self.fitted_, self.ensemble_, fleet, cap, question)

    def track(self, *, within: float | None = None, level: float = 0.9) -> Tracker:
        """A tracker for one unit, whose `update` takes one new row at constant cost."""
        return Tracker(self.fitted_, self.ensemble_, Question.ask(self.fitted_.cap, within, level))

    def trace(
        self, data: Any, name: Any, *, member: int = 0, **options: Any
    ) -> dict[tuple[int, str], dict[str, np.ndarray]]:
        """f, i, g, o, c and h, each (rows, hidden), by layer and direction, along one unit's life.

        A windowed recipe reads only its last window, so that is what it shows.
        """
        fleet = self.read(data, **options)
        lives = np.flatnonzero(fleet.units == str(name))
        if not lives.size:
            raise DataError(f"{fleet.origin.source} has no unit {str(name)!r}.")
        fleet, (recipe, steps) = fleet.lives(lives[-1:]), (self.fitted_.recipe, self.fitted_.steps)
        if isinstance(recipe, WindowRecipe):
            windowed.refuse_gaps(fleet, self.fitted_.schema.step, recipe.name)
            x = windowed.inputs(steps, fleet)[
                windowed.window_rows(fleet.last, recipe.window, fleet.first)[:, 0]
            ]
        else:
            x = features.inputs(steps, fleet)
        return self.ensemble_.trace(x, member)


def _check_trainable(fleet: Fleet) -> None:
    source = fleet.origin.source
    if not fleet.origin.has_outcomes:
        countdowns = [name for name, why in fleet.origin.aside.items() if why == COUNTDOWN]
        raise DataError(
            f"{source} does not say which units failed. Give it a failure flag (--failed "
            "COLUMN) or a RUL column, or pass --all-failed if every unit's last row is its "
            "failure."
            + "".join(f" If {name!r} is the remaining life, pass --rul." for name in countdowns)
        )
    if not (fleet.known & (fleet.lengths > 1)).any():
        raise DataError(
            f"No unit of {source} has two rows and a failure, so there is nothing to learn from."
        )
    if not fleet.features:
        raise DataError(f"{source} has no column of readings. " + " ".join(fleet.origin.left_out))
    if fleet.lifetimes[fleet.known].min() < 0 or fleet.age.min() < 0:
        raise DataError(
            f"{source} has negative times, which cannot be ages. Pass --time with a column "
            "that counts up from new."
        )


def _held_out(
    fleet: Fleet, trained: Trained, cap: float, survival: Survival, constant: float
) -> dict[str, Any]:
    rows = trained.rows
    figures: dict[str, Any] = {
        "units": len(np.unique(fleet.unit_index[fleet.life[rows]])),
        "rows": len(rows),
    }
    figures["protocol"] = f"On held-out units, capped at {cap:g}: {trained.protocol}"
    if not rows.size:
        return figures
    true = piecewise_linear(fleet.remaining[rows], cap)
    if np.ptp(trained.predicted) <= 1e-6 * cap and np.ptp(true) > 0.1 * cap:
        raise TrainingError(
            f"Training collapsed: the network answers {trained.predicted[0]:.4g} whatever it "
            "reads, so there is no model. Try another --seed, or another learning_rate."
        )
    return figures | {
        "rmse": rmse(trained.predicted, true),
        "constant_rmse": rmse(np.full(len(rows), constant), true),
        "age_rmse": rmse(survival.remaining(fleet.age[rows], cap), true),
        **(trained.coverage or {}),
    }


def _warnings(fitted: Fitted, fleet: Fleet) -> list[str]:
    held, found = fitted.held_out, []
    if not held["rows"]:
        found.append(
            "Warning: no failed unit could be held out, so nothing shows how good the model is."
        )
    elif held["rmse"] > 0.95 * min(held["constant_rmse"], held["age_rmse"]):
        found.append(
            "Warning: on held-out units the model is no better than a constant or age alone. "
            "Do not rely on it."
        )
    if reason := why_no_interval(fitted, 0.9):
        found.append(f"Predictions will have {reason}.")
    if isinstance(regimes := fitted.steps[0], Regimes):
        parts = np.array_split(fleet.readings, 1 + len(fleet.time) // features.CHUNK)
        spikes = np.sum([regimes.scale(part).strange.sum(axis=0) for part in parts], axis=0)
        found += [
            f"Column {fleet.columns[sensor]!r} has {count} spikes; they do not set its scale."
            for sensor, count in zip(regimes.sensors, spikes, strict=True)
            if count
        ]
    return found
