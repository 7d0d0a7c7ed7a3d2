"""What follows training: the second opinion, the held-out figures, and the limits on a verdict."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta
from scipy.special import log_softmax, softmax

from ...data.splits import Folds, hold_out
from ...data.vibration.spectra import Spectra
from ...models.method import Figures
from ..training_set import PerRecording, TrainingSet
from .discriminant import MIN_SHARE, Discriminant, Points, Share, detail
from .familiarity import LEAST_DISTANCE, Familiarity, sample, usual_distance
from .healthy import HealthyRange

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
Probabilities = Float[np.ndarray, "n classes"]

MIN_RECORDINGS = 4  # on fewer, a temperature would be chance
TEMPERATURES = (0.25, 100)  # the least and the most
STANDARD_ERRORS = 2  # by which accuracy must exceed chance


@dataclass(frozen=True)
class Safeguards:
    """What a label must pass, beyond being the likeliest class of a familiar recording."""

    informative: bool  # was the model better than chance when held out?
    reference_classes: Int[np.ndarray, " references"]  # of the familiar outlines
    usual_distance: Annotated[float, Meta(gt=0)]  # of a held-out recording from its class
    discriminant: Discriminant | None
    healthy: HealthyRange | None
    least_trust: Share = 0.5  # in the probabilities of a recording that lies far from its class


@dataclass(frozen=True)
class Temperature:
    """Scales logits so that probabilities hold on held-out recordings."""

    value: Annotated[float, Meta(gt=0)] = 1.0
    recordings: Annotated[int, Meta(ge=0)] = 0  # that it rests on; 0 if uncalibrated

    @classmethod
    def fit(
        cls, logits: Float[np.ndarray, "n classes"], label: np.ndarray, recordings: int
    ) -> Self:
        from scipy.optimize import minimize_scalar

        if recordings < MIN_RECORDINGS:
            return cls()
        if (logits.argmax(axis=1) == label).all():  # then nothing says how sharp is too sharp
            return cls(1.0, recordings)

        def loss(log_temperature: float) -> float:
            log_p = log_softmax(logits / np.exp(log_temperature), axis=1)
            return -log_p[np.arange(len(label)), label].mean()

        best = minimize_scalar(loss, bounds=np.log(TEMPERATURES))
        return cls(float(np.exp(best.x)), recordings)

    def probabilities(self, logits: Float[np.ndarray, "n classes"]) -> Probabilities:
        """n recordings cannot show an error rate below 1 in n + 2: Laplace's rule."""
        classes = logits.shape[1]
        doubt = classes / (classes - 1) / (self.recordings + 2) if self.recordings else 0
        return (1 - doubt) * softmax(logits / self.value, axis=1) + doubt / classes


def calibrate(
    data: TrainingSet, fold: Folds, rows: Rows, logits: Logits, spectra: list[Spectra], gain: float
) -> dict[str, Any]:
    """The fields of the model that rest on held-out recordings.

    `logits` are the network's for the windows `rows`: all that were held out, if any were.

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
        "protocol": describe(groups, by_group, len(held), unchecked),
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
        informative = beats_chance(right, label, len(data.classes), trials)
        # Machines lie far apart, and limits drawn from that would let anything pass. So groups
        # widen them only if they are conditions, with several classes each, and proved no obstacle.
        if right.mean() >= PROVEN and not unchecked and _are_conditions(data):
            peers = data.group
    familiarity = Familiarity.fit([s.band_levels for s in data.stats], peers, data.label)
    kept = sample(data.label)
    usual = usual_distance(familiarity.references, peers[kept], data.label[kept])
    safeguards = Safeguards(
        informative=informative,
        reference_classes=data.label[kept],
        usual_distance=max(usual or familiarity.limit, LEAST_DISTANCE),
        discriminant=second and replace(second, limit=_strangeness_limit(data, details, peers)),
        healthy=HealthyRange.fit(data, peers, gain) if data.healthy else None,
    )
    return {
        "familiarity": familiarity,
        "window_temperature": temperatures[0],
        "recording_temperature": temperatures[1],
        "safeguards": safeguards,
        "held_out": figures,
        "notes": data.notes if informative else (*data.notes, NO_BETTER),
    }


def _second_opinion(
    data: TrainingSet, details: list[Points], fold: Folds, rows: Rows, logits: Logits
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


def _strangeness_limit(data: TrainingSet, details: list[Points], peers: PerRecording) -> float:
    fold, found = hold_out(peers, data.label, FOLDS, np.random.default_rng(0)), []
    for k in np.unique(fold[fold >= 0]):
        model, held = _without(data, details, fold == k), np.flatnonzero(fold == k)
        found += [model.strangeness(details[j].mean(axis=0), data.label[j]) for j in held]
    return max(STRANGE * float(np.median(found or [0])), MIN_SHARE)


def _without(data: TrainingSet, details: list[Points], held: np.ndarray) -> Discriminant:
    return Discriminant.fit([details[j] for j in np.flatnonzero(~held)], data.label[~held])


def _by_recording(logits: Logits, owner: Rows) -> Float[np.ndarray, "recordings classes"]:
    _, first, counts = np.unique(owner, return_index=True, return_counts=True)
    return np.add.reduceat(logits, first) / counts[:, None]


def _are_conditions(data: TrainingSet) -> bool:
    return all(np.ptp(data.label[data.group == group]) for group in np.unique(data.group))


def beats_chance(right: np.ndarray, label: np.ndarray, classes: int, independent: int) -> bool:
    """Is the mean share of each class that is `right` clearly above 1 in `classes`?

    Recordings of one class in one group are too alike to count as more than one trial.
    """
    accuracy = np.mean([right[label == k].mean() for k in np.unique(label)])
    error = np.sqrt(accuracy * (1 - accuracy) / independent)
    return bool(accuracy - STANDARD_ERRORS * error > 1 / classes)


def describe(groups: list[str], by_group: bool, recordings: int, unchecked: list[str]) -> str:
    """What was held out, in words that claim no more than that."""
    if not recordings:
        return (
            "Nothing was held out, so the accuracy is unknown and probabilities are not "
            "calibrated. That needs the recipe spectrum and, in each class, two or more "
            "recordings (or groups)."
        )
    shown = ", ".join(groups[:6]) + (", …" if len(groups) > 6 else "")
    text = (
        f"Held out whole groups in turn ({shown}). Unless a group is a machine, "
        if by_group
        else f"Held out {recordings} whole recordings in turn. No groups were given, so "
    ) + "the model has not been tried on another machine."
    if unchecked:
        text += f" Too few recordings or groups to hold out any of: {', '.join(unchecked)}."
    if recordings < MIN_RECORDINGS:
        text += " Too few were held out to calibrate the probabilities."
    return text
