"""From labelled recordings to a trained, calibrated classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from ..data.vibration.recordings import Recording, same_rate
from ..data.vibration.signals import Signal
from ..errors import DataError, SettingError, TrainingError
from ..features.scaling import Scaler
from ..training import Ensemble, Run
from ..training.sealed import digest
from . import network
from .inputs import Framing
from .recipes import GearRecipe
from .survey import Familiarity, Survey, survey
from .validation import Temperature, assign_folds, describe

MAX_VALUES = 10**8  # of features kept for training; past it, windows are spaced out
NO_BETTER = "Warning: on held-out recordings the model is no better than naming the largest class."
HEALTHY = ("healthy", "normal", "good", "ok", "baseline")


@dataclass(frozen=True)
class Fitted:
    recipe: GearRecipe
    seed: int
    data_hash: str
    classes: tuple[str, ...]
    healthy: str | None
    picked: tuple[str, ...]  # the --channels of training
    channels: tuple[str, ...]  # their names, or "" for each
    steps: tuple[Framing, Scaler]
    window_temperature: Temperature
    recording_temperature: Temperature
    familiarity: Familiarity
    class_spectra: Float[np.ndarray, "classes channels bins"]
    curves: Float[np.ndarray, "epochs 2"]
    held_out: dict[str, Any]
    notes: tuple[str, ...]

    def open(self, recording: Recording, channels: tuple[str, ...] = ()) -> Signal:
        """The recording with the model's channels, if its rate can serve."""
        signal = with_channels(
            recording.open(channels or self.picked), self.channels, by_name=not channels
        )
        rate = self.steps[0].rate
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


def with_channels(signal: Signal, names: tuple[str, ...], by_name: bool = True) -> Signal:
    wanted, present = ({name.casefold() for name in own if name} for own in (names, signal.names))
    if by_name and wanted & present and len(wanted) == len(names):
        return signal.pick(names)
    if len(signal.names) != len(names):
        raise DataError(
            f"{signal.source} has {len(signal.names)} channels, where {len(names)} are needed. "
            "Pick them with --channels."
        )
    return signal


def train(
    recordings: list[Recording],
    recipe: GearRecipe,
    seed: int,
    run: Run,
    picked: tuple[str, ...],
    healthy: str | None,
) -> tuple[Fitted, Ensemble]:
    classes, label = _classes(recordings)
    if healthy is not None and healthy not in classes:
        raise SettingError(f"--healthy is {healthy!r}, but the classes are: {', '.join(classes)}.")
    framing, names, surveys, notes = _survey_all(recordings, recipe, picked)
    group = _groups(recordings, surveys)
    fold = assign_folds(label, group, min(recipe.folds, recipe.members), seed)
    owner = np.repeat(np.arange(len(surveys)), [len(own.values) for own in surveys])
    data = network.Labelled(
        np.concatenate([own.values for own in surveys]), label[owner], owner, fold[owner]
    )
    scaler, ensemble, curves = network.train(data, len(classes), recipe, seed, run)

    rows = np.flatnonzero(data.fold >= 0) if fold.max() >= 0 else np.arange(0, len(owner), 7)
    logits = network.read(ensemble, network.sequences(data.x[rows], scaler, recipe)).astype(float)
    if len(rows) > 1 and np.ptp(logits - logits[..., :1], axis=1).max() < 1e-5:
        raise TrainingError(
            "Training collapsed: the network gives every window one answer. Try another "
            "learning_rate."
        )
    held = np.flatnonzero(fold >= 0)
    unchecked = [name for k, name in enumerate(classes) if k not in label[held]]
    held_groups = sorted({recordings[k].group or "" for k in held})
    protocol = describe(held_groups, recordings[0].group is not None, len(held), unchecked)
    figures: dict[str, Any] = {"recordings": len(held), "protocol": protocol}
    temperatures = {"accuracy": Temperature(), "recording_accuracy": Temperature()}
    if held.size:
        logits = logits[data.fold[rows], np.arange(len(rows))]
        by_recording = np.array([logits[owner[rows] == k].mean(axis=0) for k in held])
        views = (logits, data.label[rows]), (by_recording, label[held])
        for key, (values, true) in zip(temperatures, views, strict=True):
            temperatures[key] = Temperature.fit(values, true, len(held))
            figures[key] = float(np.mean(values.argmax(axis=1) == true))
        largest = np.bincount(data.label[rows]).max() / len(rows)
        if figures["accuracy"] < largest + 0.02 and not unchecked:
            notes.append(NO_BETTER)
    spectra = np.array([own.spectrum for own in surveys])
    fitted = Fitted(
        recipe=recipe,
        seed=seed,
        data_hash=digest(list(classes), [data.x, data.label]),
        classes=classes,
        healthy=healthy or next((name for name in classes if name.lower() in HEALTHY), None),
        picked=picked,
        channels=names,
        steps=(framing, scaler),
        window_temperature=temperatures["accuracy"],
        recording_temperature=temperatures["recording_accuracy"],
        familiarity=Familiarity.fit([own.outlines for own in surveys], group, label),
        class_spectra=np.array(
            [spectra[label == k].mean(axis=0) for k in range(len(classes))], np.float32
        ),
        curves=curves,
        held_out=figures,
        notes=tuple(notes),
    )
    return fitted, ensemble


def _groups(recordings: list[Recording], surveys: list[Survey]) -> np.ndarray:
    """Each recording's group, from 0. One that is there twice joins the group of its copy."""
    _, group = np.unique([r.group or str(k) for k, r in enumerate(recordings)], return_inverse=True)
    seen: dict[bytes, int] = {}
    for k, own in enumerate(surveys):
        twin = seen.setdefault(own.outlines.tobytes(), k)
        group[group == group[k]] = group[twin]
    return np.unique(group, return_inverse=True)[1]


def _classes(recordings: list[Recording]) -> tuple[tuple[str, ...], np.ndarray]:
    require_labels(recordings)
    names, label = np.unique([str(r.label) for r in recordings], return_inverse=True)
    classes = tuple(map(str, names))
    if len(classes) < 2:
        raise DataError(
            f"All recordings are of the class {classes[0]!r}. Training needs two or more classes."
        )
    if len({name.casefold() for name in classes}) < len(classes):
        raise DataError(
            f"Two of the classes {classes} differ only in letter case. Spell them alike, or "
            "rename one."
        )
    return classes, label


def require_labels(recordings: list[Recording]) -> None:
    if unlabelled := [r.path for r in recordings if r.label is None]:
        raise DataError(
            f"{unlabelled[0]} has no class. Put each class in a subfolder of its own, or list the "
            "recordings in a manifest with the columns path and label."
        )


def _survey_all(
    recordings: list[Recording], recipe: GearRecipe, picked: tuple[str, ...]
) -> tuple[Framing, tuple[str, ...], list[Survey], list[str]]:
    signals = [recording.open(picked) for recording in recordings]
    names, notes = signals[0].names, []
    rates = [signal.rate for signal in signals if signal.rate]
    if rates and len(rates) < len(signals):
        unrated = next(signal.source for signal in signals if not signal.rate)
        raise DataError(
            f"{unrated} states no sample rate, but others do. Give it with --rate or in a manifest."
        )
    rate = min(
        rates, default=None
    )  # only the band that all share, or the rate could become the diagnosis
    if rate and not same_rate(max(rates), rate):
        notes.append(
            f"The rates differ, so all recordings are resampled to the lowest, {rate:g} Hz."
        )
    lengths = [int(s.length * (rate / s.rate if rate and s.rate else 1)) for s in signals]
    framing = Framing.choose(recipe, rate, min(lengths) if min(lengths) >= 256 else max(lengths))
    hop = framing.window // 2 if framing.spectrum else framing.window
    per_window = framing.features(np.zeros((1, len(names), framing.window), np.float32)).size
    hop = max(hop, sum(lengths) * per_window // MAX_VALUES)
    surveys = [
        survey(with_channels(signal, names), framing, hop, lambda x: x) for signal in signals
    ]
    for signal, own in zip(signals, surveys, strict=True):
        if not len(own.values):
            raise DataError(
                f"{signal.source} is {own.problem}. Remove it, or use --channels or --set window=N."
            )
        if own.problem:
            notes.append(f"{signal.source} is {own.problem}.")
    return framing, names, surveys, notes
