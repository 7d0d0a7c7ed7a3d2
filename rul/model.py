"""The estimator for remaining life."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.files.columns import has_role
from ..data.files.sources import Source
from ..data.fleet.fleet import Fleet
from ..errors import DataError, SettingError
from ..eval import Evaluation, evaluate
from ..models.estimator import Estimator, with_python_notes
from ..train import train
from ..training import Run
from ..training.ensemble import Trace
from .backtest import COST_RATIO, MODELS, Backtest, backtest
from .censoring import rmse
from .curves import Curve
from .evaluation import answered, outcomes_of
from .forecast import LEVEL
from .method import RECIPES, LifeMethod, LifeRecipe
from .parts import Fleets, Parts
from .planning.decisions import CostRatio
from .tracker import PartsTracker, Tracker, track


class RULModel(Estimator[LifeMethod | Parts]):
    """Predicts how long each unit has left.

    `data` is a name such as "FD001", a path, a DataFrame or an array. `options` say how to read
    it, as the command's do: unit, time, failed, all_failed, settings, ignore and so on.
    """

    TASK = LifeMethod.TASK
    RECIPES = RECIPES

    def fit(
        self,
        data: Source | Fleet,
        y: ArrayLike | None = None,
        *,
        run: Run | None = None,
        **options: Any,
    ) -> Self:
        """Train. `y` is each row's remaining life, (rows,), if `data` does not say what failed."""
        data, with_labels = _with_labels(data, y, options)
        model = train(self.resolve(), data, self.seed, run or Run(), **with_labels)
        return self._adopt(model, options)

    def read(self, data: Source | Fleet, **options: Any) -> Fleet | Fleets:
        """The data as the model sees it: its columns, in its order; for several parts, by part."""
        return self.model.read(data, **options)

    def predict(
        self,
        data: Source | Fleet,
        *,
        within: float | None = None,
        level: float = LEVEL,
        every_cycle: bool = False,
        cost_ratio: CostRatio | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each unit, the most urgent first.

        Args:
            within: The horizon of `p_fail`; by default a quarter of the cap.
            level: That of the interval from `lower` to `upper`.
            every_cycle: A row for each row of the data instead, in order of unit and time.
            cost_ratio: What a failure costs, in planned replacements. Adds `action` and `due`.
                For several parts it may be a mapping, such as {"seal": 5, "bearing": 20}.

        The table's `attrs` hold the as-of time and the failures to expect in the fleet.
        """
        fleet: Any = self.read(data, **options)
        return self.model.predict(fleet, within, level, every_cycle, cost_ratio).table

    def backtest(
        self,
        data: Source | Fleet,
        *,
        start: object = None,
        within: float | None = None,
        cost_ratio: CostRatio = COST_RATIO,
        models: int = MODELS,
        run: Run | None = None,
        **options: Any,
    ) -> Backtest:
        """Replay a fleet with this recipe and seed. It trains its own models, and needs no `fit`.

        Args:
            start: The first date of the replay; by default when half of the failures were known.
            within: The horizon, and the time from one review to the next.
            cost_ratio: What a failure costs, in planned replacements.
            models: How many are trained: at so many dates, or else on so many folds of the units.
        """
        recipe, question = cast(LifeRecipe, self.resolve()), (start, within, cost_ratio, models)
        return with_python_notes(
            backtest(recipe, data, self.seed, run or Run(), *question, **options)
        )

    def survival(
        self, data: Source | Fleet, times: ArrayLike | None = None, **options: Any
    ) -> pd.DataFrame:
        """Each unit's survival curve: the chance that it is still running after each time.

        Args:
            times: From the unit's last row, between 0 and the cap. By default, about 65 of them.

        Returns:
            A row for each unit, or unit and part, and a column for each time.
        """
        model, fleet = self.model, cast(Any, self.read(data, **options))
        if not isinstance(model, Parts):
            return _survival(model, fleet, times)
        if times is None:
            times = min(
                (part.grid for part in model.parts.values()), key=lambda grid: grid.cap
            ).times
        curves = {name: _survival(model.parts[name], fleet[name], times) for name in fleet}
        return pd.concat(curves, names=["part"]).swaplevel().sort_index()

    def evaluate(
        self,
        data: Source | Fleet,
        truth: Source | Sequence[float] | None = None,
        *,
        cap: float | None = None,
        within: float | None = None,
        level: float = LEVEL,
        **options: Any,
    ) -> Evaluation:
        """Score against a RUL column, a failure flag, or `truth`: each unit's life left."""
        question = {"cap": cap, "within": within, "level": level}
        return with_python_notes(evaluate(self.model, data, question, truth=truth, **options))

    def score(self, data: Source | Fleet, y: ArrayLike | None = None, **options: Any) -> float:
        """Minus the RMSE over all scored rows, since scikit-learn takes higher for better."""
        model = self.model
        data, with_labels = _with_labels(data, y, options or self._options)
        rows = evaluate(model, data, **with_labels).rows
        if isinstance(model, Parts):
            return float(
                np.mean([_score(model.parts[name], part) for name, part in rows.groupby("part")])
            )
        return _score(model, rows)

    def track(
        self,
        *,
        within: float | None = None,
        level: float = LEVEL,
        resume: str | Path | None = None,
        **options: Any,
    ) -> Tracker | PartsTracker:
        """A tracker for one unit. `resume` is a file from an earlier tracker's `save`."""
        model = self.model
        if not isinstance(model, Parts):
            return track(model, model.ask(within, level), options).resume(resume)
        trackers = {
            name: track(part, part.ask(model.within(within), level), options | {"part": name})
            for name, part in model.chosen(options.get("part")).items()
        }
        return PartsTracker(trackers).resume(resume)

    def trace(
        self, data: Source | Fleet, name: object, *, member: int = 0, **options: Any
    ) -> Trace:
        """f, i, g, o, c and h, each (rows, hidden), by layer and direction, along one unit's life.

        A windowed recipe reads only its last window, so that is what it shows.
        """
        model = (
            self.model.one_part(options.get("part"))
            if isinstance(self.model, Parts)
            else self.model
        )
        life = model.read(data, **options).life_of(str(name))
        x = model.sequences(life, member, model.passes(life)[:, -1:])[:, 0]
        return model.ensemble.trace(x, member)


def _score(model: LifeMethod, rows: pd.DataFrame) -> float:
    return -(rmse(answered(rows)["rul"], outcomes_of(rows), model.cap) or 0.0)


def _survival(model: LifeMethod, fleet: Fleet, times: ArrayLike | None) -> pd.DataFrame:
    asked = None if times is None else np.asarray(times, float).ravel()
    if asked is not None and not (asked.size and ((asked >= 0) & (asked <= model.cap)).all()):
        raise SettingError(f"Give times from 0 to the model's cap, {model.cap:g}.")
    model.need_curves("`survival` needs a distribution")
    forecast = model.forecast(fleet, model.ask()._replace(times=asked))
    curve, units = cast(Curve, forecast.curve), pd.Index(forecast.labels["unit"], name="unit")
    return pd.DataFrame(curve.alive, units, pd.Index(curve.times, name="time"), float)


def _with_labels(
    data: Source | Fleet, y: ArrayLike | None, options: dict[str, Any]
) -> tuple[Source | Fleet, dict[str, Any]]:
    """The table with `y` as its RUL column, and the options that say so."""
    if y is None:
        return data, options
    if not isinstance(data, pd.DataFrame | np.ndarray) or np.shape(y) != (len(data),):
        raise DataError("y needs a DataFrame or an array, and one value for each of its rows.")
    table = pd.DataFrame(data).copy()
    if list(table.columns) == list(range(table.shape[1])):  # no names, so options count from 1
        table[table.shape[1]] = np.asarray(y)
        return table, options | {"rul": table.shape[1]}
    name = next((column for column in table if has_role(str(column), "rul")), "rul")
    return table.assign(**{name: np.asarray(y)}), options | {"rul": name}
