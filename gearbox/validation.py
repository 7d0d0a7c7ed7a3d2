"""What is learnt from the recordings that were held out."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from scipy.special import log_softmax, softmax

from .metrics import Labels, Probabilities

MIN_RECORDINGS = 4  # on fewer, a temperature would be chance
TEMPERATURES = (0.25, 100)  # the least and the most
STANDARD_ERRORS = 2  # by which accuracy must exceed chance


@dataclass(frozen=True)
class Temperature:
    """Scales logits so that probabilities hold on held-out recordings."""

    value: Annotated[float, Meta(gt=0)] = 1.0
    recordings: Annotated[int, Meta(ge=0)] = 0  # that it rests on; 0 if uncalibrated

    @classmethod
    def fit(cls, logits: Float[np.ndarray, "n classes"], label: Labels, recordings: int) -> Self:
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


def beats_chance(right: np.ndarray, label: Labels, classes: int, independent: int) -> bool:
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
