"""The default method: an ensemble of forward LSTMs over each unit's whole history.

Each member leaves out one fold of the units, and what it predicts for them calibrates the
intervals. Histories are laid end to end and cut into lanes of one length, with a padded step
between two, so no time is spent on filling short ones up.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, Float, Int
from scipy import special

from ..data.fleet.fleet import Fleet
from ..data.windows import end_to_end, in_lanes, ranges
from ..errors import SettingError
from ..rnn import Network
from ..rnn.noise import Seeds, bell, bits
from ..training import Ensemble, Run, Task, fit
from . import distribution, features, intervals
from .excerpts import partial_copies
from .fitted import Trained
from .metrics import Values, squared_error
from .recipes import HistoryRecipe

EPOCH_ROWS = (10_000, 100_000)  # small fleets need enough steps, and large ones no more
LANES, STRETCH = 16, 256  # the one shape of inference, so that it compiles once
MIN_FOLDS = 4  # so that with few members each still trains on most units
NEAR = 1.5  # caps: held-out figures count the rows this close to failure, where decisions fall


class Rows(NamedTuple):
    x: Float[Array, "rows inputs"]
    y: Float[Array, " rows"]  # remaining life in caps, or a lower bound on it
    known: Bool[Array, " rows"]
    history: Int[Array, " rows"]


@dataclass(frozen=True)
class HistoryLoss:
    noise: float
    baseline_noise: float
    horizon: float
    squared_error: float

    def __call__(
        self, network: Network, data: Rows, lanes: Int[Array, "batch time"], seeds: Seeds | None
    ) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
        valid = lanes.T >= 0
        x, y, known, history = (array[lanes.T] for array in data)
        if seeds is not None:
            width = (x.shape[2] - features.CONTEXT) // 2
            jitter = self.noise * bell(bits(seeds, 100, jnp.arange(len(x))[:, None], width))
            # An exact baseline would be a fingerprint by which to recall a unit's lifetime.
            shift = self.baseline_noise * bell(bits(seeds, 101, history, width))
            x += jnp.concatenate([jitter, shift, jnp.zeros_like(x[..., 2 * width :])], axis=-1)
        mu, sigma = distribution.parameters(network.every_step(x, valid, seeds)[0], jnp)
        loss = distribution.surprise(
            mu, sigma, jnp.minimum(y, self.horizon), known & (y < self.horizon)
        )
        error = squared_error(distribution.capped_mean(mu, sigma, ndtr, jnp), jnp.minimum(y, 1))
        loss += self.squared_error * jnp.where(known, error, 0)
        return jnp.where(valid, loss, 0).sum(axis=0), valid.sum(axis=0, dtype=jnp.float32)


def train(fleet: Fleet, recipe: HistoryRecipe, cap: float, seed: int, run: Run) -> Trained:
    if recipe.bidirectional:
        raise SettingError("The recipe history reads forward only: leave out bidirectional.")
    rng = np.random.default_rng(seed)
    fold = assign_folds(fleet, recipe.members, rng)
    steps = features.fit_steps(fleet, recipe, cap)
    copies = [fleet, *partial_copies(fleet, 2 * EPOCH_ROWS[1], rng)]
    data, histories = _stack(copies, steps, cap, dict(zip(fleet.units, fold, strict=True)))

    lane = int(np.clip(64 * np.ceil(1.5 * np.median(fleet.lengths) / 64), 64, 1024))
    steps_per_epoch = np.clip(len(fleet.time), *EPOCH_ROWS) / (lane * recipe.batch)
    lanes = recipe.batch * int(np.ceil(steps_per_epoch))
    whole = histories["copy"] == 0
    held = [histories[whole & (histories["fold"] == member)] for member in range(recipe.members)]
    validation = [
        in_lanes(own["first"].to_numpy(), own["length"].to_numpy(), lane)[:lanes] for own in held
    ]
    task = Task(
        HistoryLoss(recipe.noise, recipe.baseline_noise, recipe.horizon, recipe.squared_error),
        data,
        partial(_draw, histories, recipe.partial, (lanes, lane)),
        validation if fold.max() >= 0 else None,
    )
    ensemble = Ensemble.create(recipe.architecture(data.x.shape[1], 2), recipe.members, seed)
    ensemble, curves = fit(ensemble, task, recipe, seed, run)

    rows = _held_out(ensemble, data, histories[whole])
    late = _held_out(ensemble, data, histories[histories["copy"].isin([1, 2])])
    predicted = cap * estimate(rows["mu"].to_numpy(), rows["sigma"].to_numpy())
    protocol = (
        f"rows within {NEAR:g} caps of failure, each by the one member that left its unit out"
    )
    trained = Trained(steps, cap, ensemble, curves, rows.index.to_numpy(), predicted, protocol)
    if rows["unit"].nunique() < intervals.MIN_UNITS or late.empty:
        return trained
    coverage = intervals.cross_coverage(rows, 0.9)
    coverage["width"] *= cap
    return trained._replace(
        calibration=intervals.Calibration.fit(rows, late, recipe.members), coverage=coverage
    )


def _stack(
    copies: list[Fleet], steps: tuple, cap: float, fold_of: dict[str, int]
) -> tuple[Rows, pd.DataFrame]:
    """All rows in one table, and a line for each history: where it lies, and whose it is."""
    histories = pd.concat(
        [
            pd.DataFrame({"copy": k, "unit": copy.units, "length": copy.lengths})
            for k, copy in enumerate(copies)
        ],
        ignore_index=True,
    )
    histories["first"] = histories["length"].cumsum() - histories["length"]
    histories["fold"] = histories["unit"].map(fold_of)
    columns: list[Any] = [
        np.concatenate([features.inputs(steps, copy) for copy in copies]),
        np.concatenate([copy.remaining / cap for copy in copies], dtype=np.float32),
        np.concatenate([copy.known[copy.life] for copy in copies]),
        np.repeat(np.arange(len(histories), dtype=np.int32), histories["length"]),
    ]
    return Rows(*columns), histories


def _draw(
    histories: pd.DataFrame,
    partial_share: float,
    shape: tuple[int, int],
    rng: np.random.Generator,
    member: int,
) -> Int[np.ndarray, "lanes time"]:
    """One epoch of a member: whole and partial histories, shuffled, of its own units."""
    copy, fold, first, length = (
        histories[key].to_numpy() for key in ("copy", "fold", "first", "length")
    )
    chosen = []
    for kind, share in ((copy == 0, 1 - partial_share), (copy > 0, partial_share)):
        if (pool := np.flatnonzero(kind & (fold != member))).size:
            count = np.ceil(share * np.prod(shape) / length[pool].mean())
            chosen.append(np.resize(rng.permutation(pool), int(count)))
    order = rng.permutation(np.concatenate(chosen))
    rows = end_to_end(first[order], length[order])
    lanes = np.resize(rows, (max(shape[0], len(rows) // shape[1]), shape[1]))
    # Random lanes, or a very long history would fill whole epochs with its start.
    return rng.permutation(lanes)[: shape[0]]


def _held_out(ensemble: Ensemble, data: Rows, histories: pd.DataFrame) -> pd.DataFrame:
    """μ and σ at the rows near a known failure, from the member that left the unit out."""
    length = histories["length"].to_numpy()
    index = ranges(histories["first"].to_numpy(), length)
    rows = pd.DataFrame(
        {key: np.repeat(histories[key].to_numpy(), length) for key in ("unit", "fold")}, index
    )
    outputs = read(ensemble, np.asarray(data.x[index]), length)[rows["fold"], np.arange(len(index))]
    mu, sigma = distribution.parameters(outputs.astype(float))
    rows = rows.assign(mu=mu, sigma=sigma, y=data.y[index].astype(float))
    return rows[(rows["fold"] >= 0) & data.known[index] & (rows["y"] <= NEAR)]


def assign_folds(fleet: Fleet, members: int, rng: np.random.Generator) -> Int[np.ndarray, " lives"]:
    """The member that leaves each life out, or -1. A unit's lives stay together."""
    failed = np.bincount(fleet.unit_index, fleet.known) > 0
    order = np.lexsort((rng.random(len(failed)), ~failed))  # deals the failed units out evenly
    fold = np.empty(len(order), int)
    fold[order] = np.arange(len(order)) % max(members, MIN_FOLDS)
    fold[(fold >= members) | (failed.sum() < 2)] = -1
    return fold[fleet.unit_index]


def read(
    ensemble: Ensemble, x: np.ndarray, lengths: np.ndarray
) -> Float[np.ndarray, "members rows 2"]:
    """Every member's outputs at every row. No history is cut: the state carries over."""
    first = np.cumsum(lengths) - lengths
    lane_of = first * LANES // len(x)
    lanes = [end_to_end(first[lane_of == k], lengths[lane_of == k]) for k in range(LANES)]
    outputs = np.empty((ensemble.members, len(x), 2), np.float32)
    states = ensemble.zero_states(LANES)
    for start in range(0, max(map(len, lanes)), STRETCH):
        rows = np.full((STRETCH, LANES), -1)
        for k, lane in enumerate(lanes):
            part = lane[start : start + STRETCH]
            rows[: len(part), k] = part
        result, states = ensemble.go_on(x[rows], rows >= 0, states)
        outputs[:, rows[rows >= 0]] = result[:, rows >= 0]
    return outputs


def combine(outputs: Float[np.ndarray, "members n 2"]) -> tuple[Values, Values]:
    """The ensemble's μ and σ: the mean of its members' quantiles."""
    mu, sigma = distribution.parameters(outputs)
    return mu.mean(axis=0, dtype=float), sigma.mean(axis=0, dtype=float)


def estimate(mu: Values, sigma: Values) -> Values:
    return np.clip(distribution.capped_mean(mu, sigma, special.ndtr), 0, 1)
