"""A second opinion: linear discriminant analysis of the spectrum's fine detail.

The network leans on the spectrum's broad shape, which load changes. This leans on the ripple of
narrow resonances upon it, so the two seldom err alike.

It also tells a new condition from a new fault. A recording differs from its class's centre in
some direction. Another speed or load moves it mostly in directions that say nothing about the
class, and an unknown fault in those in which the known faults differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from msgspec import Meta

from ...data.vibration.spectra import Spectra

SMOOTHING = 1 / 64  # of the bins: the width that parts the ripple from the broad shape
BROAD_SHARE = 0.1  # of the broad shape that is kept, so that a fault that shows only there counts
DIRECTIONS = 96  # of variation within classes; in the others, bins are taken as independent
SHRINKAGE = 0.3  # of each bin's variance, added since windows of one recording are so alike
FIT_WINDOWS = 2048  # more change little
MIN_SHARE = 0.11  # the least limit on `strangeness`
MIN_MOVE = 0.25  # of the way to the nearest other class; a smaller move is no other fault

Share = Annotated[float, Meta(ge=0, le=1)]
Points = Float[np.ndarray, "windows features"]


@dataclass(frozen=True)
class Discriminant:
    """In whitened coordinates the windows of a class scatter equally in all directions."""

    gain: Float[np.ndarray, " features"]
    directions: Float[np.ndarray, "directions features"]
    damping: Float[np.ndarray, " directions"]  # the share of each that whitening takes away
    centres: Float[np.ndarray, "classes features"]  # whitened
    weight: Annotated[float, Meta(ge=0)] = 1.0  # brings its logits to the size of the network's
    limit: Annotated[float, Meta(gt=0)] = MIN_SHARE  # on `strangeness`
    smoothing: Share = SMOOTHING
    broad_share: Share = BROAD_SHARE
    min_move: Share = MIN_MOVE

    @classmethod
    def fit(cls, details: Sequence[Points], label: Int[np.ndarray, " recordings"]) -> Self:
        """From the `detail` of each recording's windows. Every class must be among them."""
        # LinearDiscriminantAnalysis needs the bins' whole covariance, which takes seconds for two
        # channels and too much memory for many. PCA gives the part of it that matters.
        from sklearn.decomposition import PCA

        each = max(FIT_WINDOWS // len(details), 1)  # so that a long recording counts no more
        kept = [x[:: -(-len(x) // each)] for x in details]
        x, label = np.concatenate(kept), np.repeat(label, list(map(len, kept)))
        means = np.array([x[label == k].mean(axis=0) for k in range(label.max() + 1)])
        within = x - means[label]
        gain = 1 / np.maximum(within.std(axis=0), 1e-3)
        count = max(min(DIRECTIONS, len(x) // 2, x.shape[1] // 2), 1)
        pca = PCA(count, svd_solver="randomized", iterated_power=2, random_state=0).fit(
            within * gain
        )
        directions, variance = pca.components_, pca.singular_values_**2 / len(x)
        rest = max(1 - variance.sum() / x.shape[1], 0) + SHRINKAGE
        damping = 1 - np.sqrt(rest / (variance + rest))
        return cls(gain, directions, damping, whiten(means * gain, directions, damping))

    def whitened(self, details: Points) -> Points:
        return whiten(details * self.gain, self.directions, self.damping)

    def detail(self, log: Spectra) -> Points:
        return detail(log, self.smoothing, self.broad_share)

    def logits(self, details: Points) -> Float[np.ndarray, "windows classes"]:
        """Minus half the squared distance to each centre, less what all classes share."""
        middle = self.centres.mean(axis=0)
        apart = (self.centres - middle).astype(float)
        logits = (self.whitened(details) - middle) @ apart.T - (apart**2).sum(axis=1) / 2
        return self.weight * (logits - logits.mean(axis=1, keepdims=True))

    def strangeness(self, mean_detail: Float[np.ndarray, " features"], label: int) -> float:
        """The share of its squared distance from that class which lies among the classes."""
        residual = self.whitened(mean_detail[None])[0] - self.centres[label]
        among = float(((self._class_axes @ residual) ** 2).sum())
        nearest = np.sort(((self.centres - self.centres[label]) ** 2).sum(axis=1))[1]
        return among / float(residual @ residual) if among > self.min_move**2 * nearest else 0.0

    @cached_property
    def _class_axes(self) -> Float[np.ndarray, "axes features"]:
        return np.linalg.qr((self.centres[1:] - self.centres[0]).T)[0].T


def detail(log: Spectra, smoothing: float = SMOOTHING, broad_share: float = BROAD_SHARE) -> Points:
    """The log spectra with their broad shape mostly taken out, all channels in a row."""
    from scipy.ndimage import gaussian_filter1d

    broad = gaussian_filter1d(log, smoothing * log.shape[-1], axis=-1)
    return (log - (1 - broad_share) * broad).reshape(len(log), -1)


def whiten(z: Points, directions: np.ndarray, damping: np.ndarray) -> Points:
    """z, with the share `damping` taken off it in each of the orthonormal `directions`."""
    return z - (z @ directions.T * damping) @ directions
