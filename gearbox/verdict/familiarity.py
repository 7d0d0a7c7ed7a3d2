"""How far a recording's spectrum, in broad bands, lies from those of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ...data.vibration.spectra import BandLevels
from ..training_set import PerRecording

REFERENCES = 1000  # recordings at most, which bounds the model's size
WINDOWS = 64  # of a recording, whose median distance is taken
USUAL = 0.95  # the quantile of held-out distances that limits start from
MARGIN = 1.5  # on that, before a recording is unfamiliar
LEAST_DISTANCE = 0.1  # for a limit, in log power: about the noise of a band level
NOISE_MARGIN = 0.8  # a recording counts as white noise if it lies this much nearer to that

Flat = Float[np.ndarray, "n all_bands"]  # with all channels in a row


@dataclass(frozen=True)
class Familiarity:
    """A recording is familiar if it is about as near to training's as they are to each other."""

    references: Flat  # the mean of each training recording
    limit: float

    @classmethod
    def fit(cls, bands: Sequence[BandLevels], peers: PerRecording, label: PerRecording) -> Self:
        """A recording is held against those that are not its `peers`."""
        kept = sample(label)
        references, distances = np.array([bands[k].mean(axis=0).ravel() for k in kept]), []
        for k in kept:
            others = peers[kept] != peers[k]
            if (label[kept][others] == label[k]).any():
                distances.append(_median_distance(bands[k], references[others]))
            else:  # nothing shows how far another recording of its class would lie
                distances.append(MARGIN * _median_distance(bands[k], references))
        return cls(references, max(MARGIN * float(np.quantile(distances, USUAL)), LEAST_DISTANCE))

    def excess(self, bands: BandLevels) -> float:
        """The distance from training's band levels; 1 is the limit."""
        return _median_distance(bands, self.references) / self.limit

    def is_noise(self, bands: BandLevels) -> bool:
        """Is it nearer to a flat spectrum than to training's? A loose sensor gives such a one."""
        to_flat = _median_distance(bands, np.zeros_like(self.references[:1]))
        return to_flat < NOISE_MARGIN * _median_distance(bands, self.references)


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


def _median_distance(bands: BandLevels, references: Flat) -> float:
    some = bands[:: 1 + len(bands) // WINDOWS]
    return float(np.median(distances(some.reshape(len(some), -1), references).min(axis=1)))
