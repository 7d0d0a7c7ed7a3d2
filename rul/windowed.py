"""The paper's method: min-max scaling, PCA, windows of 50 rows, and the squared error."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..data.fleet.fleet import Fleet
from ..data.windows import window_rows
from ..errors import DataError
from ..features.scaling import Scaler
from ..rnn import Network
from ..rnn.noise import Seeds
from ..training import Ensemble, Run, Task, fit
from .baselines import paper_columns
from .fitted import Trained, fit_pca
from .metrics import piecewise_linear, squared_error
from .recipes import WindowRecipe


@dataclass(frozen=True)
class WindowLoss:
    window: int

    def __call__(
        self,
        network: Network,
        data: tuple[Array, Array],
        last: Int[Array, " batch"],
        seeds: Seeds | None,
    ) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
        x, labels = data
        predicted = network(x[window_rows(last, self.window)], seeds=seeds)[:, 0]
        return squared_error(predicted, labels[last]), jnp.ones_like(predicted)


def train(fleet: Fleet, recipe: WindowRecipe, cap: float, seed: int, run: Run) -> Trained:
    refuse_gaps(fleet, fleet.step, recipe.name)
    # A running unit's label is known only while more than the cap is sure to be left.
    labelled = fleet.known[fleet.life] | (fleet.remaining >= cap)
    ends = np.flatnonzero(labelled & (fleet.position >= recipe.window - 1))
    if not ends.size:
        raise DataError(
            f"No unit of {fleet.origin.source} fills a window of {recipe.window} rows; the longest "
            f"has {fleet.lengths.max()}. Use --set window=N, or the recipe history."
        )
    unit = fleet.unit_index[fleet.life]
    held = hold_out(np.unique(unit[ends]), recipe.validation, seed)
    fitting, checking = ends[~np.isin(unit[ends], held)], ends[np.isin(unit[ends], held)]

    columns = paper_columns(fleet)
    scaler = Scaler.min_max(columns)
    steps = (scaler, *fit_pca(scaler.transform(columns), recipe.components))
    x = inputs(steps, fleet)
    # The paper's labels are plain cycles. Other data's times may be of any size, and without a
    # dense layer the LSTM saturates in trying to reach 140, so those labels are scaled.
    scale = 1.0 if fleet.origin.cap and recipe.dense else cap
    labels = (piecewise_linear(fleet.remaining, cap) / scale).astype(np.float32)

    task = Task(
        WindowLoss(recipe.window),
        (x, labels),
        lambda rng, _: rng.permutation(fitting),
        [checking] * recipe.members if checking.size else None,
    )
    ensemble = Ensemble.create(recipe.architecture(x.shape[1], 1), recipe.members, seed)
    ensemble, curves = fit(ensemble, task, recipe, seed, run)
    predicted = (
        predict(steps, ensemble, recipe.window, fleet, checking) if checking.size else np.empty(0)
    )
    return Trained(
        steps,
        scale,
        ensemble,
        curves,
        checking,
        np.clip(predicted * scale, 0, cap),
        "all windows, at the epoch that they chose",
    )


def hold_out(units: Int[np.ndarray, " units"], share: float, seed: int) -> Int[np.ndarray, " held"]:
    """Whole units, since windows of one unit overlap."""
    count = min(int(np.ceil(share * len(units) - 1e-9)), len(units) - 1)
    return np.random.default_rng(seed).permutation(units)[:count]


def inputs(steps: tuple[Any, ...], fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
    x = paper_columns(fleet)
    for step in steps:
        x = step.transform(x)
    return x.clip(-1e30, 1e30).astype(np.float32)


def predict(
    steps: tuple[Any, ...],
    ensemble: Ensemble,
    window: int,
    fleet: Fleet,
    rows: Int[np.ndarray, " n"],
) -> Float[np.ndarray, " n"]:
    """The output for the windows that end at `rows`. A short history repeats its first row."""
    outputs = ensemble.read(
        inputs(steps, fleet),
        lambda last: window_rows(last, window, fleet.first[fleet.life[last]]),
        rows,
    )
    return outputs[..., 0].mean(axis=0, dtype=np.float64)


def refuse_gaps(fleet: Fleet, step: float, recipe: str) -> None:
    rows, columns = np.nonzero(np.isnan(fleet.readings))
    skips = np.flatnonzero(fleet.elapsed > 1.5 * step)
    if rows.size or skips.size:
        row = rows[0] if rows.size else skips[0]
        what = (
            f"{fleet.columns[columns[0]]!r} is missing at"
            if rows.size
            else "rows are skipped before"
        )
        raise DataError(
            f"{fleet.origin.source}, unit {fleet.units[fleet.life[row]]!r}: {what} time "
            f"{fleet.origin.clock.show(fleet.time[[row]])[0]}. The recipe {recipe} needs whole "
            "windows: fill the gaps, or train with the recipe history."
        )
