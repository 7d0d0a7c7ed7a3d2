"""How far a recording's outline lies from those of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ..data.vibration.spectra import Outlines

REFERENCES = 1000  # recordings at most, which bounds the model's size
WINDOWS = 64  # of a recording, whose median distance is taken
USUAL = 0.95  # the quantile of held-out distances that limits start from
MARGIN = 1.5  # on that, before a recording is unfamiliar
LEAST_DISTANCE = 0.1  # for a limit, in log power: about the noise of an outline

Flat = Float[np.ndarray, "outlines all_bands"]  # with all channels in a row
PerRecording = Int[np.ndarray, " recordings"]


@dataclass(frozen=True)
class Familiarity:
    """An outline is familiar if it is about as near to training's as they are to each other."""

    references: Flat  # the mean of each training recording
    limit: float
    noise_margin: float = 0.8  # white noise must be this much nearer than training, to be named

    @classmethod
    def fit(cls, outlines: Sequence[Outlines], peers: PerRecording, label: PerRecording) -> Self:
        """A recording is held against those that are not its `peers`."""
        kept = sample(label)
        references, distances = np.array([outlines[k].mean(axis=0).ravel() for k in kept]), []
        for k in kept:
            others = peers[kept] != peers[k]
            if (label[kept][others] == label[k]).any():
                distances.append(_median_distance(outlines[k], references[others]))
            else:  # nothing shows how far another recording of its class would lie
                distances.append(MARGIN * _median_distance(outlines[k], references))
        return cls(references, max(MARGIN * float(np.quantile(distances, USUAL)), LEAST_DISTANCE))

    def problem(self, outlines: Outlines) -> str:
        """Empty for a familiar recording."""
        distance = _median_distance(outlines, self.references)
        if _median_distance(outlines, 0 * self.references[:1]) < self.noise_margin * distance:
            return "unfamiliar: more like white noise than like any training recording"
        if distance > self.limit:
            return (
                f"unfamiliar: its spectrum lies {distance / self.limit:.1f} times the limit "
                "from training's"
            )
        return ""


def sample(label: PerRecording) -> Int[np.ndarray, " kept"]:
    """The recordings that serve as references: all, or of each class as many as there is room."""
    room = max(REFERENCES // len(np.unique(label)), 1)
    classes = [np.flatnonzero(label == k) for k in np.unique(label)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // room)] for rows in classes]))


def distances(a: Float[np.ndarray, "a bands"], b: Float[np.ndarray, "b bands"]) -> np.ndarray:
    """The root mean square difference of each pair."""
    from scipy.spatial.distance import cdist

    return cdist(a, b) / np.sqrt(a.shape[1])


def usual_distance(means: Flat, peers: np.ndarray, label: np.ndarray) -> float | None:
    """From a recording to the nearest of its class that is no peer; None if there is none."""
    allowed = np.equal.outer(label, label) & np.not_equal.outer(peers, peers)
    nearest = np.where(allowed, distances(means, means), np.inf).min(axis=1)
    return float(np.quantile(nearest[allowed.any(axis=1)], USUAL)) if allowed.any() else None


def _median_distance(outlines: Outlines, references: Flat) -> float:
    some = outlines[:: 1 + len(outlines) // WINDOWS]
    return float(np.median(distances(some.reshape(len(some), -1), references).min(axis=1)))
