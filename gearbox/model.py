"""The estimator for gearbox diagnosis."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import ClassifierMixin

from ..data.vibration.window_stats import window_stats
from ..errors import SettingError
from ..eval import Evaluation, evaluate
from ..models.estimator import Estimator, with_python_notes
from ..train import train
from ..training import Run
from ..training.ensemble import Trace
from .method import RECIPES, DiagnosisMethod
from .verdict.calibration import Probabilities

type Labels = Sequence[object] | np.ndarray | pd.Series | None  # one for each recording


class FaultClassifier(ClassifierMixin, Estimator[DiagnosisMethod]):
    """Names the fault in each recording.

    `data` is "spectraquest", a file, a folder, a manifest (also as a DataFrame), an array, or a
    list of files, arrays or DataFrames. `options` are channels, rate, rpm, orders, bearing,
    tacho, pulses, sensitivity and those of a text format.
    """

    TASK = DiagnosisMethod.TASK
    RECIPES = RECIPES

    def fit(
        self,
        data: object,
        labels: Labels = None,
        *,
        groups: Labels = None,
        healthy: object = None,
        run: Run | None = None,
        **options: Any,
    ) -> Self:
        """Train. A folder or a manifest brings its own `labels` and `groups`.

        Args:
            groups: What validation holds out whole; at best the physical machine.
            healthy: The class of a sound gearbox, if its name does not say so.
        """
        trained = train(
            self.resolve(),
            data,
            self.seed,
            run or Run(),
            labels=labels,
            groups=groups,
            healthy=healthy,
            **options,
        )
        return self._adopt(trained, options)

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model.classes)

    def predict(self, data: object, **options: Any) -> pd.DataFrame:
        """A row for each recording. One that cannot be judged has a note and no label."""
        return self.model.predict(self.model.read(data, **options)).table

    def predict_proba(self, data: object, **options: Any) -> Probabilities:
        """A column for each of `classes_`; NaN where there is no verdict."""
        verdicts = self.model.predict(self.model.read(data, **options))
        return np.array([each.probabilities for each in verdicts.diagnoses])

    def evaluate(self, data: object, labels: Labels = None, **options: Any) -> Evaluation:
        """All windows count. A recording without a verdict counts as wrong."""
        return with_python_notes(evaluate(self.model, data, labels=labels, **options))

    def score(self, data: object, labels: Labels = None, **options: Any) -> float:
        """The share of the recordings that get the right verdict."""
        figures = evaluate(self.model, data, labels=labels, **options or self._options).figures
        return figures["recording_accuracy"]

    def transform(self, data: object, **options: Any) -> Float[np.ndarray, "windows width"]:
        """The last LSTM layer's output for each window, with the members side by side."""
        return self._windows(
            data, options, lambda x: np.hstack(list(self.model.run(x, "represent")))
        )

    def trace(self, data: object, *, window: int = 0, member: int = 0, **options: Any) -> Trace:
        """f, i, g, o, c and h, each (steps, hidden), by layer and direction, along one window."""
        x = self._windows(data, options)
        if window not in range(len(x)):
            raise SettingError(f"There is no window {window}: give 0 to {len(x) - 1}.")
        return self.model.ensemble.trace(x[window], member)

    def _windows(
        self, data: object, options: dict[str, Any], read: Callable = np.asarray
    ) -> np.ndarray:
        """What `read` makes of the network's input, for each window of each recording."""
        model, inputs = self.model, []
        selection = model.read(data, **options)
        for recording in selection.items:
            stats = window_stats(
                model.open(recording, selection.channels),
                model.framing,
                consume=lambda block: read(model.inputs(block)),
            )
            inputs.append(stats.require(recording.path).values)
        return np.concatenate(inputs)
