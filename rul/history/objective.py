"""What the networks of `history` learn from, and their loss."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ...data.windows import packed_sequences, round_up
from ...rnn import Network
from ...rnn.noise import INPUT_STREAM, Seeds, approximate_normal, bits
from ...training import Task
from ...training.task import Losses
from ..censoring import Outcomes
from ..curves import Grid
from ..metrics import squared_error
from .features import NOISE, Features
from .histories import Draw, packed_length, partial_copies
from .mixture import OUTPUTS, Mixture
from .recipe import HistoryRecipe, epoch_rows
from .trends import CONTEXT

PARTIAL_ROWS = 60_000  # of whole histories, that the excerpts are cut from
# The data is padded to a multiple of these, so that refits share a compiled program.
SMALL_SIZE, LARGE_SIZE = 2**17, 2**20


class LabelledRows(NamedTuple):
    x: Float[np.ndarray, "rows inputs"]
    y: Float[np.ndarray, " rows"]  # remaining life in caps, or a lower bound on it
    known: Bool[np.ndarray, " rows"]
    weight: Float[np.ndarray, " rows"]  # of the capped life, which censoring may hide
    history: Int[np.ndarray, " rows"]


class Strengths(NamedTuple):
    """These follow the fleet. As data, they need no program of their own."""

    noisiness: Float[np.ndarray, " width"]  # 1 for an input as noisy as a usual sensor
    steady: Float[np.ndarray, " width"]  # 0 for an alarm, which noise would mimic and a lasso mute
    squared_error: float
    sparsity: float
    half_step: float  # in caps; a failure at a whole step stands for the half step around this


@dataclass(frozen=True)
class HistoryLoss:
    noise: float
    baseline_noise: float
    horizon: float

    def __call__(
        self,
        network: Network,
        data: tuple[LabelledRows, Strengths],
        rows: Int[Array, "batch time"],
        seeds: Seeds | None,
    ) -> Losses:
        """Its value is the capped life's squared error, and its gradient that of the whole loss.

        So training stops by the error, and not by a likelihood that a few sure misses can own.
        """
        (labelled, strength), valid = data, rows.T >= 0
        x, y, known, weight, history = (jnp.asarray(array)[rows.T] for array in labelled)
        if seeds is not None:
            x += self._noise(x, history, strength, seeds)
        exact = known & (y < self.horizon)
        time = jnp.where(exact, y - strength.half_step, jnp.minimum(y, self.horizon))
        nll, mean = Mixture().fit_terms(network.every_step(x, valid, seeds)[0], time, exact)
        error = weight * squared_error(mean, (y - strength.half_step).clip(0, 1))
        loss = (
            nll
            + strength.squared_error * error
            + strength.sparsity * _group_lasso(network, strength.steady)
        )
        loss = error if seeds is None else _valued(error, loss)
        return jnp.where(valid, loss, 0).sum(axis=0), valid.sum(axis=0, dtype=jnp.float32)

    def _noise(self, x: Array, history: Array, strength: Strengths, seeds: Seeds) -> Array:
        width, scale = len(strength.steady), (strength.noisiness * strength.steady)[None, None]
        jitter = approximate_normal(bits(seeds, INPUT_STREAM, jnp.arange(len(x))[:, None], width))
        # An exact baseline would be a fingerprint by which to recall a unit's lifetime.
        shift = approximate_normal(bits(seeds, INPUT_STREAM + 1, history, width))
        parts = self.noise * scale * jitter, self.baseline_noise * scale * shift
        return jnp.concatenate([*parts, jnp.zeros_like(x[..., -CONTEXT:])], axis=-1)


def _valued(value: Array, loss: Array) -> Array:
    """`value`, with the gradient of `loss`."""
    return lax.stop_gradient(value) + (loss - lax.stop_gradient(loss))


def _group_lasso(network: Network, weight: Float[np.ndarray, " width"]) -> Array:
    """Σ over the inputs of the length of their weights, which drives a useless input's to 0."""
    W = network.lstm[0].directions["forward"].W[...][-network.architecture.inputs : -CONTEXT]
    return jnp.sqrt((W**2).sum(axis=1) + 1e-8) @ jnp.tile(weight, 2)


def history_task(
    fleet: Fleet,
    fold: Folds,
    features: Features,
    recipe: HistoryRecipe,
    grid: Grid,
    rng: np.random.Generator,
) -> Task:
    time, outcomes = packed_length(fleet.lengths), Outcomes.of(fleet)
    count = recipe.batch * int(np.ceil(epoch_rows(fleet, grid.cap) / (time * recipe.batch)))
    validation = []
    for member in range(recipe.members):
        held = fold == member
        some = rng.permutation(packed_sequences(fleet.first[held], fleet.lengths[held], time))
        validation.append(np.full((count // 2, time), -1))
        validation[-1][: len(some)] = some[: count // 2]
    parts, tables, start = [], [], 0
    fleet = replace(fleet, units=np.arange(len(fold)))  # so that a copy tells which life it is of
    for copy in [fleet, *partial_copies(fleet, PARTIAL_ROWS, rng)]:
        lives = {"fold": fold[copy.units], "partial": start > 0}
        tables.append(pd.DataFrame(lives | {"first": start + copy.first, "length": copy.lengths}))
        parts.append(_label(copy, features, outcomes, grid.cap, start))
        start += len(copy.time)
    size = round_up(start, SMALL_SIZE if start <= SMALL_SIZE else LARGE_SIZE)
    labelled = LabelledRows(*(np.zeros((size, *a.shape[1:]), a.dtype) for a in parts[0]))
    for whole, pieces in zip(labelled, zip(*parts, strict=True), strict=True):
        np.concatenate(pieces, out=whole[:start])
    # Where few fail, the capped life is mostly chance, and the likelihood says more. Where no unit
    # is watched for a whole cap, it is known only of those that fail, and would teach that all do.
    trusted = fleet.known.mean() ** 2 if outcomes.watch >= grid.cap else 0
    strengths = Strengths(
        _noisiness(parts[0].x, fleet, features),
        _steady(features),
        np.float32(recipe.squared_error * trusted),  # type: ignore[arg-type]
        np.float32(recipe.sparsity / len(fleet.units) ** 0.5),  # type: ignore[arg-type]
        np.float32(grid.resolution / 2 / grid.cap),  # type: ignore[arg-type]
    )
    return Task(
        recipe.architecture(labelled.x.shape[1], OUTPUTS),
        recipe,
        HistoryLoss(recipe.noise, recipe.baseline_noise, recipe.horizon),
        (labelled, strengths),
        Draw(pd.concat(tables, ignore_index=True), recipe.partial, (count, time)),
        validation if fold.max() >= 0 else None,
    )


def _label(
    copy: Fleet, features: Features, whole: Outcomes, cap: float, start: int
) -> LabelledRows:
    left, known = copy.remaining, copy.known[copy.life]
    return LabelledRows(
        features.inputs(copy),
        (left / cap).astype(np.float32),
        known,
        whole.weights_of(left, known, cap).astype(np.float32),
        (start + copy.first[copy.life]).astype(np.int32),
    )


def _noisiness(x: np.ndarray, fleet: Fleet, features: Features) -> Float[np.ndarray, " width"]:
    """Added noise would throw away what a precise sensor knows.

    White noise of variance σ² makes successive changes have a covariance of −σ². A trend does not.
    """
    wear, rows = features.wear_width, np.flatnonzero(fleet.position > 1)
    y, noisiness = (
        x[:, :wear] + x[:, features.width : features.width + wear],
        np.ones(features.width),
    )
    if rows.size and wear:
        covariance = ((y[rows] - y[rows - 1]) * (y[rows - 1] - y[rows - 2])).mean(axis=0)
        noisiness[:wear] = min(1, np.sqrt(max(-covariance.min(), 0)) / NOISE)
    return noisiness.astype(np.float32)


def _steady(features: Features) -> Float[np.ndarray, " width"]:
    steady = np.ones(features.width, np.float32)
    if features.direct:
        steady[features.wear_width + np.flatnonzero(features.direct.alarms)] = 0
    return steady
