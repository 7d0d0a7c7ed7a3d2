"""Training a classifier of windows, and reading windows with it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from ..data.windows import window_rows
from ..features.scaling import Scaler
from ..rnn import Network
from ..rnn.noise import Seeds, bell, bits
from ..training import Ensemble, Run, Task, fit
from ..training.loop import Curves
from .inputs import Features
from .recipes import GearRecipe, SpectrumRecipe

EPOCH_WINDOWS = 2048  # drawn in each epoch of `spectrum`, however many there are
ENVELOPE = 1 / 16  # of the bins: broader features are resonances, which speed does not move


class Labelled(NamedTuple):
    x: Features
    label: Int[np.ndarray, " windows"]
    recording: Int[np.ndarray, " windows"]
    fold: Int[np.ndarray, " windows"]  # the member that leaves it out, or -1


def in_bands(x: Any, bands: int, xp: Any = np) -> Any:
    """(windows, bins, channels) to (windows, bands, inputs): a band's bins, and its number."""
    if not bands:
        return x
    x = xp.pad(x, [(0, 0), (0, -x.shape[1] % bands), (0, 0)]).reshape(len(x), bands, -1)
    which = xp.broadcast_to(xp.eye(bands, dtype=x.dtype)[None], (len(x), bands, bands))
    return xp.concatenate([x, 3 * which], axis=-1)


def cross_entropy(
    network: Network, data: tuple, chosen: Array, seeds: Seeds | None
) -> tuple[Array, Array]:
    x, label = data
    return _loss(network, x[chosen], label[chosen], seeds)


def _loss(network: Network, x: Array, label: Array, seeds: Seeds | None) -> tuple[Array, Array]:
    logits = network(x.swapaxes(0, 1), seeds=seeds)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, label)
    return loss, jnp.ones_like(loss)


@dataclass(frozen=True)
class SpectrumLoss:
    """Cross-entropy on spectra that are changed as another speed or load would change them."""

    bands: int
    stretch: float
    drift: float
    tilt: float
    noise: float

    def __call__(
        self, network: Network, data: tuple, chosen: Int[Array, "batch 3"], seeds: Seeds | None
    ) -> tuple[Array, Array]:
        """An example is a window, and two more of one class, whose difference is not the fault."""
        spectra, lines, label = data
        own, one, other = chosen.T
        x = spectra[own]
        if seeds is not None:
            batch, bins, channels = x.shape
            draw = bell(bits(seeds, 100, jnp.zeros((1, 1), int), 2 + 3 * channels))[0]
            at = jnp.round(jnp.arange(1, bins + 1)[None] * jnp.exp(self.stretch * draw[:, :1]))
            x += lines[own[:, None], at.astype(int).clip(1, bins) - 1] - lines[own]
            x += self.drift * draw[:, 1, None, None] * (spectra[one] - spectra[other])
            waves = np.cos(np.outer(np.linspace(0, np.pi, bins), [1, 2, 3])).astype(np.float32)
            x += self.tilt * jnp.einsum(
                "fk,bkc->bfc", waves, draw[:, 2:].reshape(batch, 3, channels)
            )
            x += self.noise * bell(
                bits(seeds, 101, jnp.zeros((1, 1), int), bins * channels)
            ).reshape(x.shape)
        return _loss(network, in_bands(x, self.bands, jnp), label[own], seeds)


def train(
    data: Labelled, classes: int, recipe: GearRecipe, seed: int, run: Run
) -> tuple[Scaler, Ensemble, Curves]:
    spectrum = isinstance(recipe, SpectrumRecipe)
    # A spectrum is centred bin by bin; all steps share one spread, which keeps their proportions.
    offset = data.x.mean(axis=0 if spectrum else (0, 1), dtype=np.float64)
    spread = Scaler.standard((data.x - offset).reshape(-1, data.x.shape[2]))
    scaler = Scaler(offset, spread.gain)
    x, label = scaler.transform(data.x).astype(np.float32), data.label.astype(np.int32)
    own = [np.flatnonzero(data.fold != member) for member in range(recipe.members)]
    held = [np.flatnonzero(data.fold == member) for member in range(recipe.members)]
    if isinstance(recipe, SpectrumRecipe):
        from scipy.ndimage import gaussian_filter1d

        lines = (
            data.x - gaussian_filter1d(data.x, ENVELOPE * x.shape[1] / 2, axis=1)
        ) * scaler.gain
        loss = SpectrumLoss(recipe.bands, recipe.stretch, recipe.drift, recipe.tilt, recipe.noise)
        validation = [np.repeat(rows[:: 1 + len(rows) // 512, None], 3, axis=1) for rows in held]
        task = Task(
            loss,
            (x, lines.astype(np.float32), label),
            lambda rng, m: _triples(data, own[m], rng),
            validation,
        )
    else:
        task = Task(cross_entropy, (x, label), lambda rng, m: rng.permutation(own[m]), held)
    task = task if data.fold.max() >= 0 else task._replace(validation=None)
    inputs = in_bands(x[:1], getattr(recipe, "bands", 0)).shape[2]
    ensemble = Ensemble.create(recipe.architecture(inputs, classes), recipe.members, seed)
    return scaler, *fit(ensemble, task, recipe, seed, run)


def _triples(
    data: Labelled, rows: np.ndarray, rng: np.random.Generator
) -> Int[np.ndarray, "examples 3"]:
    """Each class is drawn equally often, and each recording equally often within its class."""
    classes = np.unique(data.label[rows])
    own, pair = rng.choice(classes, (2, EPOCH_WINDOWS))
    wanted = np.column_stack([own, pair, pair])
    chosen = np.empty_like(wanted)
    for label in classes:
        pool = rows[data.label[rows] == label]
        weight = 1 / np.bincount(data.recording[pool])[data.recording[pool]]
        chosen[wanted == label] = rng.choice(pool, (wanted == label).sum(), p=weight / weight.sum())
    return chosen


def sequences(
    x: Features, scaler: Scaler, recipe: GearRecipe
) -> Float[np.ndarray, "windows steps inputs"]:
    return in_bands(scaler.transform(x).astype(np.float32), getattr(recipe, "bands", 0))


def read(
    ensemble: Ensemble, x: Float[np.ndarray, "windows steps inputs"], method: str = "__call__"
) -> Float[np.ndarray, "members windows outputs"]:
    """Each member's logits, or with `method="represent"` its last LSTM layer's output."""
    count, steps, inputs = x.shape
    ends = np.arange(1, count + 1) * steps - 1
    return ensemble.read(x.reshape(-1, inputs), lambda last: window_rows(last, steps), ends, method)
