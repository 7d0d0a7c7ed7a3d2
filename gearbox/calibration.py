"""What follows training: the second opinion, the held-out figures, and the limits on a verdict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ..data.splits import Folds, hold_out
from ..data.vibration.reference import Reference
from ..data.vibration.spectra import Spectra
from ..models.method import Figures
from . import validation
from .discriminant import MIN_SHARE, Discriminant, Points, detail
from .familiarity import LEAST_DISTANCE, Familiarity, PerRecording, sample, usual_distance
from .healthy import HealthyRange
from .judge import Safeguards
from .labelled import Labelled
from .validation import Temperature

FOLDS = 5  # for the limit on strangeness
STRANGE = 1.5  # times the median held-out strangeness. Its tail is mostly the luck of the folds
WORSE = 0.1  # of the held-out recordings: a second opinion that trails by more is not asked
PROVEN = 0.95  # of the held-out recordings right, from which a model has earned a wider reach
NO_BETTER = (
    "Warning: on held-out recordings the model is no better than chance, so it gives no labels. "
    "Add recordings or machines to each class, or train with `--recipe` health."
)

Logits = Float[np.ndarray, "rows classes"]
Rows = Int[np.ndarray, " rows"]


class Calibration(NamedTuple):
    """Fields of the model."""

    familiarity: Familiarity
    window_temperature: Temperature
    recording_temperature: Temperature
    safeguards: Safeguards
    held_out: Figures
    notes: tuple[str, ...]


def calibrate(
    data: Labelled, fold: Folds, rows: Rows, logits: Logits, spectra: list[Spectra], gain: float
) -> Calibration:
    """`logits` are the network's for the windows `rows`: all that were held out, if any were.

    Args:
        spectra: Of each recording's windows; empty if no second opinion is wanted.
        gain: The recipe's.
    """
    held, owner, details = np.flatnonzero(fold >= 0), data.owner[rows], list(map(detail, spectra))
    label, second = data.label[held], None
    if details:
        second, logits = _second_opinion(data, details, fold, rows, logits)
    unchecked = [name for k, name in enumerate(data.classes) if k not in label]
    groups = sorted({data.recordings[k].group or "" for k in held})
    by_group = data.recordings[0].group is not None
    figures: Figures = {
        "recordings": len(held),
        "protocol": validation.describe(groups, by_group, len(held), unchecked),
    }
    temperatures, informative, peers = (Temperature(), Temperature()), True, data.original
    if held.size:
        by_recording = _by_recording(logits, owner)
        right = by_recording.argmax(axis=1) == label
        figures["accuracy"] = float(np.mean(logits.argmax(axis=1) == data.label[owner]))
        figures["recording_accuracy"] = float(right.mean())
        temperatures = (
            Temperature.fit(logits, data.label[owner], len(held)),
            Temperature.fit(by_recording, label, len(held)),
        )
        trials = len({*zip(data.group[held], label, strict=True)})
        informative = validation.beats_chance(right, label, len(data.classes), trials)
        # Machines lie far apart, and limits drawn from that would let anything pass. So groups
        # widen them only if they are conditions, with several classes each, and proved no obstacle.
        if right.mean() >= PROVEN and not unchecked and _are_conditions(data):
            peers = data.group
    familiarity = Familiarity.fit([s.outlines for s in data.surveys], peers, data.label)
    kept = sample(data.label)
    usual = usual_distance(familiarity.references, peers[kept], data.label[kept])
    safeguards = Safeguards(
        informative=informative,
        reference_classes=data.label[kept],
        usual_distance=max(usual or familiarity.limit, LEAST_DISTANCE),
        discriminant=second and replace(second, limit=_strangeness_limit(data, details, peers)),
        healthy=_healthy_range(data, peers, gain) if data.healthy else None,
    )
    notes = data.notes if informative else (*data.notes, NO_BETTER)
    return Calibration(familiarity, *temperatures, safeguards, figures, notes)


def _second_opinion(
    data: Labelled, details: list[Points], fold: Folds, rows: Rows, logits: Logits
) -> tuple[Discriminant | None, Logits]:
    """The discriminant if it helps, and the logits pooled with its held-out ones."""
    whole, x, owner = (
        Discriminant.fit(details, data.label),
        np.concatenate(details),
        data.owner[rows],
    )
    second = np.empty_like(logits)
    for k in np.unique(fold[owner]):
        model = _without(data, details, fold == k) if k >= 0 else whole
        second[fold[owner] == k] = model.logits(x[rows[fold[owner] == k]])
    truth = data.label[np.unique(owner)]
    first_right, second_right = (
        np.mean(_by_recording(each, owner).argmax(axis=1) == truth) for each in (logits, second)
    )
    if second_right < first_right - WORSE:
        return None, logits
    # The discriminant's logits are far larger, and each opinion is to have an equal say.
    weight = float(logits.std(axis=1).mean() / max(second.std(axis=1).mean(), 1e-30))
    return replace(whole, weight=weight), logits + weight * second


def _strangeness_limit(data: Labelled, details: list[Points], peers: PerRecording) -> float:
    fold, found = hold_out(peers, data.label, FOLDS, np.random.default_rng(0)), []
    for k in np.unique(fold[fold >= 0]):
        model, held = _without(data, details, fold == k), np.flatnonzero(fold == k)
        found += [model.strangeness(details[j].mean(axis=0), data.label[j]) for j in held]
    return max(STRANGE * float(np.median(found or [0])), MIN_SHARE)


def _without(data: Labelled, details: list[Points], held: np.ndarray) -> Discriminant:
    return Discriminant.fit([details[j] for j in np.flatnonzero(~held)], data.label[~held])


def _by_recording(logits: Logits, owner: Rows) -> Float[np.ndarray, "recordings classes"]:
    _, first, counts = np.unique(owner, return_index=True, return_counts=True)
    return np.add.reduceat(logits, first) / counts[:, None]


def _are_conditions(data: Labelled) -> bool:
    return all(np.ptp(data.label[data.group == group]) for group in np.unique(data.group))


def _healthy_range(data: Labelled, peers: PerRecording, gain: float) -> HealthyRange:
    rows = np.flatnonzero(np.array(data.classes)[data.label] == data.healthy)
    surveys = [data.surveys[k] for k in rows]
    levels = [each.levels for each in surveys]
    reference = Reference.fit(lambda k: data.signals[rows[k]], levels, data.framing)
    return HealthyRange.fit(surveys, peers[rows], reference, gain, data.framing.window)
