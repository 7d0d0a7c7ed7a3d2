"""The estimator for gearbox diagnosis."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from ..data.vibration.recordings import Recording, find_with_channels
from ..errors import DataError, SettingError
from ..features.scaling import Scaler
from ..models.estimator import Estimator
from ..training import Run
from . import fitting, metrics, network
from .fitting import Fitted
from .inputs import Framing
from .metrics import Labels, Probabilities
from .recipes import RECIPES, PaperRecipe, SpectrumRecipe
from .survey import Familiarity, Survey, survey
from .validation import Temperature


class Diagnosis(NamedTuple):
    recording: Recording
    survey: Survey  # its values are the logits of each window
    label: str | None  # None if there is no verdict
    probabilities: Float[np.ndarray, " classes"]
    note: str


class Evaluation(NamedTuple):
    figures: dict[str, Any]  # what `eval --json` prints
    true: Labels  # of each window
    probabilities: Probabilities


class FaultClassifier(Estimator[Fitted]):
    """Names the fault in each recording.

    `data` is "spectraquest", a file, a folder, a manifest (also as a DataFrame), an array, or a
    list of files, arrays or DataFrames. `options` are channels, rate and those of a text format.
    """

    TASK = "gearbox"
    RECIPES = RECIPES
    KINDS = (Fitted, SpectrumRecipe, PaperRecipe, Framing, Scaler, Temperature, Familiarity)

    def fit(
        self,
        data: Any,
        labels: Sequence[Any] | None = None,
        *,
        groups: Sequence[Any] | None = None,
        healthy: Any = None,
        run: Run | None = None,
        **options: Any,
    ) -> Self:
        recordings, channels = find_with_channels(data, "train", labels, groups, **options)
        healthy = None if healthy is None else str(healthy)
        self._result = fitting.train(
            recordings, self.resolve(), self.seed, run or Run(), channels, healthy
        )
        return self

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.fitted_.classes

    def describe(self) -> dict[str, Any]:
        fitted, framing = self.fitted_, self.fitted_.steps[0]
        channels = [name or str(k + 1) for k, name in enumerate(fitted.channels)]
        own = {"classes": fitted.classes, "healthy": fitted.healthy, "channels": channels}
        return super().describe() | own | {"rate": framing.rate, "window": framing.window}

    def predict(self, data: Any, **options: Any) -> pd.DataFrame:
        """A row for each recording. One that cannot be judged has a note and no label."""
        return self.table(self.diagnose(data, **options))

    def predict_proba(self, data: Any, **options: Any) -> Probabilities:
        """A column for each of `classes_`; NaN where there is no verdict."""
        return np.array([own.probabilities for own in self.diagnose(data, **options)])

    def diagnose(
        self, data: Any, labels: Sequence[Any] | None = None, **options: Any
    ) -> list[Diagnosis]:
        """The verdicts, with each window's logits and each recording's spectrum."""
        fitted, found = self.fitted_, []
        recordings, channels = find_with_channels(data, "test", labels, **options)
        for recording in recordings:
            signal = fitted.open(recording, channels)
            own = self._survey(
                signal, lambda x: network.read(self.ensemble_, x).mean(axis=0, dtype=float)
            )
            if problem := own.problem or fitted.familiarity.problem(own.outlines):
                found.append(
                    Diagnosis(recording, own, None, np.full(len(fitted.classes), np.nan), problem)
                )
                continue
            p = fitted.recording_temperature.probabilities(own.values.mean(axis=0, keepdims=True))[
                0
            ]
            notes = (
                [] if fitted.recording_temperature.recordings else ["probability not calibrated"]
            )
            if signal.rate and not fitted.steps[0].rate:
                notes.append(
                    f"training's rate is unknown: this holds only if it was {signal.rate:g} Hz too"
                )
            if (others := np.mean(own.values.argmax(axis=1) != p.argmax())) >= 0.25:
                notes.append(f"{others:.0%} of the windows point to another class")
            found.append(Diagnosis(recording, own, fitted.classes[p.argmax()], p, "; ".join(notes)))
        return found

    def table(self, diagnoses: list[Diagnosis]) -> pd.DataFrame:
        p = np.array([own.probabilities for own in diagnoses])
        columns = {
            "path": [own.recording.path for own in diagnoses],
            "label": pd.Series([own.label for own in diagnoses], dtype=object),
            "probability": p.max(axis=1),
            "note": [own.note for own in diagnoses],
        }
        if healthy := self.fitted_.healthy:
            columns["p_fault"] = 1 - p[:, self.classes_.index(healthy)]
        return pd.DataFrame(columns)

    def evaluate(
        self, data: Any, labels: Sequence[Any] | None = None, **options: Any
    ) -> Evaluation:
        """All windows count. A recording without a verdict counts as wrong."""
        diagnoses = self.diagnose(data, labels, **options)
        fitting.require_labels([own.recording for own in diagnoses])
        index = {name.casefold(): k for k, name in enumerate(self.classes_)}
        truth = [index.get(str(own.recording.label).casefold(), -1) for own in diagnoses]
        if -1 in truth:
            odd = diagnoses[truth.index(-1)].recording
            raise DataError(
                f"{odd.path} has the class {odd.label!r}; the model knows "
                f"{', '.join(self.classes_)}."
            )
        logits = [own.survey.values for own in diagnoses if len(own.survey.values)]
        if not logits:
            raise DataError(
                f"No recording can be scored: {diagnoses[0].recording.path} is {diagnoses[0].note}."
            )
        true = np.repeat(truth, [len(own.survey.values) for own in diagnoses])
        p = self.fitted_.window_temperature.probabilities(np.concatenate(logits))
        right = [own.label == self.classes_[k] for own, k in zip(diagnoses, truth, strict=True)]
        figures = {
            "protocol": f"windows of {self.fitted_.steps[0].window} samples, without overlap",
            "classes": self.classes_,
            "windows": len(true),
            "recordings": len(diagnoses),
            "recording_accuracy": float(np.mean(right)),
            "no_verdict": sum(own.label is None for own in diagnoses),
            **metrics.summary(true, p),
            "auc": {self.classes_[k]: area for k, (_, _, area) in metrics.roc(true, p).items()},
            "training": self.fitted_.held_out["protocol"],
        }
        return Evaluation(figures, true, p)

    def transform(self, data: Any, **options: Any) -> Float[np.ndarray, "windows width"]:
        """The last LSTM layer's output for each window, with the members side by side."""
        return self._windows(
            data, lambda x: np.hstack(list(network.read(self.ensemble_, x, "represent"))), options
        )

    def trace(
        self, data: Any, *, window: int = 0, member: int = 0, **options: Any
    ) -> dict[tuple[int, str], dict[str, np.ndarray]]:
        """f, i, g, o, c and h, each (steps, hidden), by layer and direction, along one window."""
        x = self._windows(data, lambda x: x, options)
        if window not in range(len(x)):
            raise SettingError(f"There is no window {window}: give 0 to {len(x) - 1}.")
        return self.ensemble_.trace(x[window], member)

    def _windows(self, data: Any, consume: Any, options: dict[str, Any]) -> np.ndarray:
        recordings, channels = find_with_channels(data, "test", **options)
        surveys = [
            self._survey(self.fitted_.open(recording, channels), consume)
            for recording in recordings
        ]
        for recording, own in zip(recordings, surveys, strict=True):
            if not len(own.values):
                raise DataError(f"{recording.path} is {own.problem}.")
        return np.concatenate([own.values for own in surveys])

    def _survey(self, signal: Any, consume: Any) -> Survey:
        (framing, scaler), recipe = self.fitted_.steps, self.fitted_.recipe
        return survey(
            signal, framing, framing.window, lambda x: consume(network.sequences(x, scaler, recipe))
        )
