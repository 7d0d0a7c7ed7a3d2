"""What all methods for diagnosis share: reading recordings, calibration and verdicts."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jaxtyping import Array, Float
from msgspec import Meta

from ..data.splits import Folds, hold_out
from ..data.vibration.recordings import Recording, find_with_channels, same_rate
from ..data.vibration.signals import Signal
from ..data.windows import window_rows
from ..errors import DataError, TrainingError
from ..features.scaling import Scaler
from ..models.method import Figures, Method
from ..models.recipe import NetworkRecipe
from ..rnn import Network
from ..rnn.noise import Seeds
from ..training import Task
from ..training.sealed import digest
from ..training.task import Losses
from . import evaluation, validation
from .framing import MAX_WINDOW, Features, Framing
from .labelled import Labelled, read_labelled, with_channels
from .survey import Extract, Familiarity, Survey, blank_features, outline, survey
from .validation import Temperature
from .verdicts import Diagnosis, Recordings, Verdicts

COLLAPSE_SAMPLE = 7  # without held-out windows, one in so many shows whether the answers differ
CONSTANT = 1e-5  # the range of a collapsed network's logits
NO_BETTER = 0.02  # of accuracy over naming the largest class
DISSENT = 0.25  # share of the windows for another class, from which a verdict gets a note

Sequences = Float[np.ndarray, "windows time inputs"]


@dataclass(frozen=True, kw_only=True)
class GearRecipe(NetworkRecipe):
    # In samples. None takes about a quarter of a second.
    window: Annotated[int, Meta(ge=1, le=MAX_WINDOW)] | None = 1000
    folds: Annotated[int, Meta(ge=0, le=64)] = 0  # members that each leave out some recordings


R = TypeVar("R", bound=GearRecipe)
RECIPES: dict[str, GearRecipe] = {}  # each method's file adds its own; the first is the default


def cross_entropy(network: Network, x: Array, label: Array, seeds: Seeds | None) -> Losses:
    """x is (batch, steps, inputs), and label (batch,)."""
    logits = network(x.swapaxes(0, 1), seeds=seeds)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, label)
    return loss, jnp.ones_like(loss)


@dataclass(frozen=True, kw_only=True)
class DiagnosisMethod(Method[R, Labelled, Recordings, None]):
    """A method adds `frame`, `extractor`, `offset` and `task`, and may add `sequences`."""

    TASK = "gearbox"

    classes: Annotated[tuple[str, ...], Meta(min_length=2)]
    healthy: str | None
    picked: tuple[str, ...]  # the --channels of training
    channels: tuple[str, ...]  # their names, or "" for each
    framing: Framing
    scaler: Scaler
    familiarity: Familiarity
    class_spectra: Float[np.ndarray, "classes channels bins"]
    window_temperature: Temperature = Temperature()
    recording_temperature: Temperature = Temperature()

    @classmethod
    @abstractmethod
    def frame(cls, recipe: R, rate: float | None, shortest: int) -> tuple[Framing, int]:
        """The framing, and the samples from one training window to the next."""

    @classmethod
    @abstractmethod
    def extractor(cls, recipe: R, framing: Framing) -> Extract:
        """The function that gives windows' `Features`."""

    @classmethod
    @abstractmethod
    def offset(cls, x: Features) -> np.ndarray:
        """What to subtract from training's features."""

    def sequences(self, x: Features) -> Sequences:
        """What the network reads."""
        return self.scaler.transform(x).astype(np.float32)

    # Training.

    @classmethod
    def read_training(
        cls,
        source: object,
        recipe: R,
        labels: Sequence[object] | None = None,
        groups: Sequence[object] | None = None,
        healthy: object = None,
        **options: object,
    ) -> Labelled:
        def plan(rate: float | None, shortest: int) -> tuple[Framing, int, Extract]:
            framing, hop = cls.frame(recipe, rate, shortest)
            return framing, hop, cls.extractor(recipe, framing)

        recordings, picked = find_with_channels(source, "train", labels, groups, **options)
        return read_labelled(recordings, picked, None if healthy is None else str(healthy), plan)

    @classmethod
    def split(cls, data: Labelled, recipe: R, rng: np.random.Generator) -> Folds:
        return hold_out(data.group, data.label, min(recipe.folds, recipe.members), rng)

    @classmethod
    def fit_features(cls, data: Labelled, fold: Folds, recipe: R) -> Self:
        # All steps of a channel share one gain, which keeps their proportions.
        offset = cls.offset(data.x)
        gain = Scaler.standard((data.x - offset).reshape(-1, data.x.shape[2])).gain
        spectra = np.array([each.spectrum for each in data.surveys])
        by_class = [spectra[data.label == k].mean(axis=0) for k in range(len(data.classes))]
        outlines = [each.outlines for each in data.surveys]
        return cls(
            recipe=recipe,
            data_hash=digest(list(data.classes), [data.x, data.label[data.owner]]),
            notes=data.notes,
            classes=data.classes,
            healthy=data.healthy,
            picked=data.picked,
            channels=data.channels,
            framing=data.framing,
            scaler=Scaler(offset, gain),
            familiarity=Familiarity.fit(outlines, data.group, data.label),
            class_spectra=np.array(by_class, np.float32),
        )

    def calibrate(self, data: Labelled, fold: Folds, task: Task | None) -> Self:
        held, rows = np.flatnonzero(fold >= 0), np.flatnonzero(fold[data.owner] >= 0)
        rows = rows if held.size else np.arange(0, len(data.x), COLLAPSE_SAMPLE)
        logits = self.run(self.sequences(data.x[rows])).astype(float)
        if len(rows) > 1 and np.ptp(logits - logits[..., :1], axis=1).max() < CONSTANT:
            raise TrainingError(
                "Training collapsed: the network gives every window one answer. Try another "
                "learning_rate."
            )
        unchecked = [name for k, name in enumerate(self.classes) if k not in data.label[held]]
        groups = sorted({data.recordings[k].group or "" for k in held})
        protocol = validation.describe(
            groups, data.recordings[0].group is not None, len(held), unchecked
        )
        figures: Figures = {"recordings": len(held), "protocol": protocol}
        if not held.size:
            return replace(self, held_out=figures)
        owner = data.owner[rows]
        logits, label = logits[fold[owner], np.arange(len(rows))], data.label[owner]
        by_recording = np.array([logits[owner == k].mean(axis=0) for k in held])
        figures["accuracy"] = float(np.mean(logits.argmax(axis=1) == label))
        figures["recording_accuracy"] = float(
            np.mean(by_recording.argmax(axis=1) == data.label[held])
        )
        useless = figures["accuracy"] < np.bincount(label).max() / len(rows) + NO_BETTER
        warning = (
            "Warning: on held-out recordings the model is no better than naming the largest class."
        )
        return replace(
            self,
            window_temperature=Temperature.fit(logits, label, len(held)),
            recording_temperature=Temperature.fit(by_recording, data.label[held], len(held)),
            held_out=figures,
            notes=(*self.notes, warning) if useless and not unchecked else self.notes,
        )

    # Prediction.

    def read(
        self, source: object, labels: Sequence[object] | None = None, **options: Any
    ) -> Recordings:
        return Recordings(*find_with_channels(source, "test", labels, **options))

    def open(self, recording: Recording, channels: tuple[str, ...] = ()) -> Signal:
        """The recording with the model's channels, if its rate can serve."""
        signal = recording.open(channels or self.picked)
        signal, rate = with_channels(signal, self.channels, by_name=not channels), self.framing.rate
        if rate and not signal.rate:
            raise DataError(
                f"{signal.source} states no sample rate, and the model's is {rate:g} Hz. Pass "
                "--rate."
            )
        if rate and signal.rate and signal.rate < rate and not same_rate(signal.rate, rate):
            raise DataError(
                f"{signal.source} has a rate of {signal.rate:g} Hz, so it lacks part of the "
                f"band that the model reads at {rate:g} Hz. Record faster, or train with such "
                "a recording among the others."
            )
        return signal

    def survey(self, signal: Signal, consume: Callable[[Sequences], np.ndarray]) -> Survey:
        """`consume` the network's input for each window, without overlap."""
        extract = self.extractor(self.recipe, self.framing)
        return survey(
            signal,
            self.framing,
            self.framing.window,
            lambda *w: consume(self.sequences(extract(*w))),
        )

    def run(self, x: Sequences, method: str = "__call__") -> Float[np.ndarray, "members windows _"]:
        """Each member's logits, or with `method="represent"` its last LSTM layer's output."""
        count, steps, inputs = x.shape
        ends = np.arange(1, count + 1) * steps - 1
        return self.ensemble.read(
            x.reshape(-1, inputs), lambda last: window_rows(last, steps), ends, method
        )

    def diagnose(self, recording: Recording, channels: tuple[str, ...] = ()) -> Diagnosis:
        signal = self.open(recording, channels)
        found = self.survey(signal, lambda x: self.run(x).mean(axis=0, dtype=float))
        if problem := found.problem or self.familiarity.problem(found.outlines):
            return Diagnosis(recording, found, None, np.full(len(self.classes), np.nan), problem)
        p = self.recording_temperature.probabilities(found.values.mean(axis=0, keepdims=True))[0]
        notes = [] if self.recording_temperature.recordings else ["probability not calibrated"]
        if signal.rate and not self.framing.rate:
            notes.append(
                f"training's rate is unknown: this holds only if it was {signal.rate:g} Hz too"
            )
        if (others := np.mean(found.values.argmax(axis=1) != p.argmax())) >= DISSENT:
            notes.append(f"{others:.0%} of the windows point to another class")
        return Diagnosis(recording, found, self.classes[p.argmax()], p, "; ".join(notes))

    def predict(self, data: Recordings) -> Verdicts:
        """A row for each recording. One that cannot be judged has a note and no label."""
        diagnoses = [self.diagnose(recording, data.channels) for recording in data.items]
        p = np.array([each.probabilities for each in diagnoses])
        columns = {
            "path": [each.recording.path for each in diagnoses],
            "label": pd.Series([each.label for each in diagnoses], dtype=object),
            "probability": p.max(axis=1),
            "note": [each.note for each in diagnoses],
        }
        if self.healthy:
            columns["p_fault"] = 1 - p[:, self.classes.index(self.healthy)]
        return Verdicts(pd.DataFrame(columns), diagnoses)

    # Scoring.

    def read_outcomes(self, source: object, **options: Any) -> Recordings:
        return self.read(source, **options)

    def protocol(self, data: Recordings) -> None:
        """Every window counts, so there is nothing to settle."""

    def compare(self, data: Recordings, protocol: None) -> pd.DataFrame:
        return evaluation.compare(
            self.predict(data).diagnoses, self.classes, self.window_temperature
        )

    def summarise(self, rows: pd.DataFrame, data: Recordings, protocol: None) -> Figures:
        return {
            "protocol": f"windows of {self.framing.window} samples, without overlap",
            **evaluation.summarise(rows, self.classes),
            "training": self.held_out["protocol"],
        }

    # What the model holds.

    def describe(self) -> Figures:
        return super().describe() | {
            "classes": self.classes,
            "healthy": self.healthy,
            "channels": [name or str(k + 1) for k, name in enumerate(self.channels)],
            "rate": self.framing.rate,
            "window": self.framing.window,
        }

    def check(self) -> None:
        shape, architecture = (len(self.classes), len(self.channels)), self.ensemble.architecture
        if self.class_spectra.shape[:2] != shape or self.healthy not in (None, *self.classes):
            raise ValueError("its classes or channels do not agree")
        extract = self.extractor(self.recipe, self.framing)
        x = self.sequences(blank_features(self.framing, len(self.channels), extract))
        if (x.shape[2], len(self.classes)) != (architecture.inputs, architecture.outputs):
            raise ValueError("its features do not fit its network")
        self.familiarity.problem(outline(self.class_spectra))
