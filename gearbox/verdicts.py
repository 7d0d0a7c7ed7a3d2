"""What a model says about each recording."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ..data.vibration.recordings import Recording
from ..models.method import Prediction
from .survey import Survey


class Recordings(NamedTuple):
    """What a model is asked about. Each is opened only when its turn comes."""

    items: list[Recording]
    channels: tuple[str, ...]  # those that the user named


class Diagnosis(NamedTuple):
    recording: Recording
    survey: Survey  # its values are the logits of each window
    label: str | None  # None if there is no verdict
    probabilities: Float[np.ndarray, " classes"]
    note: str


@dataclass(frozen=True)
class Verdicts(Prediction):
    diagnoses: list[Diagnosis]
