"""What all methods for diagnosis share: reading recordings, calibration and verdicts."""

import zlib
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jaxtyping import Array, Float
from msgspec import Meta

from ..data.splits import Folds, hold_out
from ..data.vibration.framing import MAX_WINDOW, Framing, open_alike
from ..data.vibration.reading import Selection, select
from ..data.vibration.reading.recordings import Recording
from ..data.vibration.reading.signals import Signal
from ..data.vibration.spectra import Spectra, band_levels
from ..data.vibration.window_stats import Block, window_stats
from ..data.windows import window_rows
from ..errors import TrainingError
from ..features.scaling import Scaler
from ..models.method import Figures, Method
from ..models.notes import seen_in_training
from ..models.recipe import NetworkRecipe
from ..rnn import Network
from ..rnn.noise import Seeds
from ..training import Task
from ..training.sealed import digest
from ..training.task import Losses
from . import evaluation, verdict
from .training_set import Extract, Features, TrainingSet, blank, read_training_set
from .verdict.calibration import Safeguards, Temperature, calibrate
from .verdict.familiarity import Familiarity
from .verdict.judge import Judge

COLLAPSE_SAMPLE = 7  # without held-out windows, one in so many shows whether the answers differ
FINGERPRINT = 1000  # samples
CONSTANT = 1e-5  # the range of a collapsed network's logits

Sequences = Float[np.ndarray, "windows time inputs"]


@dataclass(frozen=True, kw_only=True)
class GearRecipe(NetworkRecipe):
    window: Annotated[int, Meta(ge=1, le=MAX_WINDOW)] | None = 1000
    """In samples. None takes about a quarter of a second."""
    folds: Annotated[int, Meta(ge=0, le=64)] = 0
    """The members that each leave out some recordings or groups."""
    gain: Annotated[float, Meta(ge=1, le=1e12)] = 3.0
    """The factor on a healthy level that another sensor, mounting or load may explain."""


RECIPES: dict[str, GearRecipe] = {}  # each method's file adds its own; the first is the default


def cross_entropy(network: Network, x: Array, label: Array, seeds: Seeds | None) -> Losses:
    """x is (batch, steps, inputs), and label (batch,)."""
    logits = network(x.swapaxes(0, 1), seeds=seeds)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, label)
    return loss, jnp.ones_like(loss)


@dataclass(frozen=True, kw_only=True)
class DiagnosisMethod[R: GearRecipe](Method[R, TrainingSet, Selection, None]):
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
    safeguards: Safeguards | None = None  # a model of format 1 has none
    trained_on: tuple[int, ...] = ()  # a fingerprint of each recording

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

    def log_spectra(self, data: TrainingSet) -> list[Spectra]:
        """Those of each recording's windows, if the method takes a second opinion."""
        return []

    # Training.

    @classmethod
    def read_training(
        cls, source: object, recipe: R, healthy: object = None, **options: Any
    ) -> TrainingSet:
        def plan(rate: float | None, shortest: int) -> tuple[Framing, int, Extract]:
            framing, hop = cls.frame(recipe, rate, shortest)
            return framing, hop, cls.extractor(recipe, framing)

        selection = select(source, "train", **options)
        return read_training_set(selection, healthy, plan)

    @classmethod
    def split(cls, data: TrainingSet, recipe: R, rng: np.random.Generator) -> Folds:
        return hold_out(data.group, data.label, min(recipe.folds, recipe.members), rng)

    @classmethod
    def fit_features(cls, data: TrainingSet, fold: Folds, recipe: R) -> Self:
        # All steps of a channel share one gain, which keeps their proportions.
        offset = cls.offset(data.x)
        gain = Scaler.standard((data.x - offset).reshape(-1, data.x.shape[2])).gain
        spectra = np.array([each.spectrum for each in data.stats])
        by_class = [spectra[data.label == k].mean(axis=0) for k in range(len(data.classes))]
        bands = [each.band_levels for each in data.stats]
        return cls(
            recipe=recipe,
            data_hash=digest(list(data.classes), [data.x, data.label[data.owner]]),
            notes=data.notes,
            classes=data.classes,
            healthy=data.healthy,
            picked=data.picked,
            channels=data.signals[0].names,
            framing=data.framing,
            scaler=Scaler(offset, gain),
            familiarity=Familiarity.fit(bands, data.original, data.label),
            class_spectra=np.array(by_class, np.float32),
            trained_on=tuple(map(_fingerprint, data.signals)),
        )

    def calibrate(self, data: TrainingSet, fold: Folds, task: Task | None) -> Self:
        held, rows = np.flatnonzero(fold >= 0), np.flatnonzero(fold[data.owner] >= 0)
        rows = rows if held.size else np.arange(0, len(data.x), COLLAPSE_SAMPLE)
        logits = self.run(self.sequences(data.x[rows])).astype(float)
        if len(rows) > 1 and np.ptp(logits - logits[..., :1], axis=1).max() < CONSTANT:
            raise TrainingError(
                "Training collapsed: the network gives every window one answer. Try another "
                "learning_rate."
            )
        # Each held-out window is answered by the member that never saw it.
        logits = logits[fold[data.owner[rows]], np.arange(len(rows))]
        return replace(
            self, **calibrate(data, fold, rows, logits, self.log_spectra(data), self.recipe.gain)
        )

    # Prediction.

    def read(self, source: object, **options: Any) -> Selection:
        return select(source, "test", **options)

    def reading_notes(self, data: Selection) -> tuple[str, ...]:
        old = "This model has no safeguards, and may call an unknown fault healthy. Train it again."
        return data.notes if self.safeguards else (*data.notes, old)

    def open(self, recording: Recording, channels: tuple[str, ...] = ()) -> Signal:
        """The recording with the model's channels, if its rate can serve."""
        return open_alike(recording, self.framing.rate, self.channels, self.picked, channels)

    def inputs(self, block: Block) -> Sequences:
        return self.sequences(self.extractor(self.recipe, self.framing)(block))

    def run(self, x: Sequences, method: str = "__call__") -> Float[np.ndarray, "members windows _"]:
        """Each member's logits, or with `method="represent"` its last LSTM layer's output."""
        count, steps, inputs = x.shape
        ends = np.arange(1, count + 1) * steps - 1
        return self.ensemble.read(
            x.reshape(-1, inputs), lambda last: window_rows(last, steps), ends, method
        )

    def logits(self, block: Block) -> Float[np.ndarray, "windows classes"]:
        """The members' mean, plus any second opinion's: independent evidence adds up."""
        logits = self.run(self.inputs(block)).mean(axis=0, dtype=float)
        second = self.safeguards and self.safeguards.discriminant
        return logits + second.logits(second.detail(block.log)) if second else logits

    @property
    def judge(self) -> Judge:
        return Judge(
            self.classes,
            self.classes.index(self.healthy) if self.healthy else None,
            self.framing,
            self.familiarity,
            band_levels(self.class_spectra),
            self.recording_temperature,
            self.safeguards,
            lambda signal: window_stats(signal, self.framing, consume=self.logits),
        )

    def predict(self, data: Selection) -> verdict.Verdicts:
        """A row for each recording. One that cannot be judged has a note and no label."""
        judge = self.judge
        diagnoses = [
            judge.diagnose(r, self.open(r, data.channels), data.orders) for r in data.items
        ]
        heard = [each.stats.band_levels for each in diagnoses if len(each.stats.starts)]
        diagnoses = verdict.with_batch_note(
            diagnoses, [self.familiarity.excess(bands) > 1 for bands in heard]
        )
        return verdict.Verdicts(
            verdict.table(diagnoses, judge.healthy, bool(data.orders)), diagnoses, data
        )

    # Scoring.

    def read_outcomes(self, source: object, **options: Any) -> Selection:
        data = self.read(source, **options)
        seen = [_fingerprint(self.open(r, data.channels)) in self.trained_on for r in data.items]
        return data._replace(notes=seen_in_training(sum(seen), len(seen), "recordings"))

    def protocol(self, data: Selection) -> None:
        """Every window counts, so there is nothing to settle."""

    def compare(self, data: Selection, protocol: None) -> pd.DataFrame:
        return evaluation.compare(
            self.predict(data).diagnoses, self.classes, self.window_temperature
        )

    def summarise(self, rows: pd.DataFrame, data: Selection, protocol: None) -> Figures:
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
        block = blank(self.framing, len(self.channels))
        x = self.inputs(block)
        if (x.shape[2], len(self.classes)) != (architecture.inputs, architecture.outputs):
            raise ValueError("its features do not fit its network")
        self.judge.check(block)


def _fingerprint(signal: Signal) -> int:
    """A checksum of a few samples from the middle, by which to know a recording again."""
    middle = signal.length // 2
    return zlib.crc32(
        np.float32(signal.read(middle, min(middle + FINGERPRINT, signal.length))).tobytes()
    )
