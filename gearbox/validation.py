"""What is learnt from the recordings that were held out."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta
from scipy.special import log_softmax, softmax

from .metrics import Labels, Probabilities

MIN_RECORDINGS = 4  # on fewer, a temperature would be chance
TEMPERATURES = np.geomspace(0.25, 100, 121)


@dataclass(frozen=True)
class Temperature:
    """Scales logits so that probabilities hold on held-out recordings."""

    value: Annotated[float, Meta(gt=0)] = 1.0
    recordings: Annotated[int, Meta(ge=0)] = 0  # that it rests on; 0 if uncalibrated

    @classmethod
    def fit(cls, logits: Float[np.ndarray, "n classes"], label: Labels, recordings: int) -> Self:
        if recordings < MIN_RECORDINGS:
            return cls()
        losses = [
            -log_softmax(logits / t, axis=1)[np.arange(len(label)), label].mean()
            for t in TEMPERATURES
        ]
        best = TEMPERATURES[np.argmin(losses)]
        # If none was wrong, nothing says how sharp is too sharp: leave the logits alone.
        return cls(float(best) if (logits.argmax(axis=1) != label).any() else 1.0, recordings)

    def probabilities(self, logits: Float[np.ndarray, "n classes"]) -> Probabilities:
        """n recordings cannot show an error rate below 1 in n + 2: Laplace's rule."""
        classes = logits.shape[1]
        doubt = classes / (classes - 1) / (self.recordings + 2) if self.recordings else 0
        return (1 - doubt) * softmax(logits / self.value, axis=1) + doubt / classes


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
