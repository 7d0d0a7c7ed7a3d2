"""The estimator for watching machines."""

from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..eval import Evaluation, evaluate
from ..models.estimator import Estimator, with_python_notes
from ..train import train
from .method import RECIPES, Health
from .tracker import Tracker, track


class HealthMonitor(Estimator[Health]):
    """Learns normal running, and says which units or recordings have left it.

    `data` is anything that `RULModel` or `FaultClassifier` takes, and `options` say how to read it.
    """

    TASK = Health.TASK
    RECIPES = RECIPES

    def fit(self, data: object, y: object = None, **options: Any) -> Self:
        """Train. Recordings may have `groups`, and classes `y`; then only `healthy` is learnt."""
        options |= _labels(y)
        reading = {k: v for k, v in options.items() if k not in ("labels", "groups", "healthy")}
        return self._adopt(train(self.resolve(), data, self.seed, **options), reading)

    def predict(self, data: object, *, every_cycle: bool = False, **options: Any) -> pd.DataFrame:
        """A row for each unit, the worst first, or for each recording.

        Args:
            every_cycle: A row for each row of the data instead, or for each stretch of a recording.
        """
        return self.model.predict(self.model.read(data, **options), every_cycle).table

    def evaluate(self, data: object, **options: Any) -> Evaluation:
        """Score the alarms against the fleet's failures, or against the recordings' classes."""
        return with_python_notes(evaluate(self.model, data, **options))

    def score(self, data: object, y: object = None, **options: Any) -> float:
        """The AUC of `evaluate`."""
        return self.evaluate(data, **(options or self._options) | _labels(y)).figures["auc"]

    def track(self, *, resume: str | Path | None = None, **options: Any) -> Tracker:
        """A tracker for one unit. `resume` is a file from an earlier tracker's `save`."""
        return track(self.model, options).resume(resume)


def _labels(y: object) -> dict[str, object]:
    """scikit-learn's `y` as a reading option."""
    return {} if y is None else {"labels": y}
