"""The default method: a bidirectional LSTM over the bands of each window's log spectrum."""

from dataclasses import dataclass
from types import ModuleType
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int
from msgspec import Meta

from ..data.splits import Folds
from ..data.vibration.framing import Framing
from ..data.vibration.spectra import Spectra
from ..rnn import Network
from ..rnn.noise import INPUT_STREAM, Seeds, approximate_normal, bits
from ..training import Task
from ..training.task import Losses
from .method import RECIPES, DiagnosisMethod, GearRecipe, Sequences, cross_entropy
from .training_set import Extract, Features, TrainingSet

EPOCH_WINDOWS = 2048  # drawn in each epoch, however many there are
VALIDATION_WINDOWS = 512  # for each member; they only draw the curve
ENVELOPE = 1 / 16  # of the bins: broader features are resonances, which speed does not move
WAVES = (1, 2, 3)  # half-periods over the band: a slope and two bows


@dataclass(frozen=True, kw_only=True)
class SpectrumRecipe(GearRecipe):
    method: str = "spectrum"
    segment: Annotated[int, Meta(ge=64, le=2**16)] = 2048
    """The samples in a segment of Welch's spectrum, if the window has room."""
    bands: Annotated[int, Meta(ge=1, le=1024)] = 7
    """The parts of the spectrum, which are the LSTM's steps."""
    second_opinion: bool = True
    """Add the logits of a linear discriminant."""
    stretch: Annotated[float, Meta(ge=0, le=1)] = 0.15
    """How far training moves spectral lines, as speed does."""
    drift: Annotated[float, Meta(ge=0, le=10)] = 1.2
    """How much of the difference between two windows of one class it adds."""
    tilt: Annotated[float, Meta(ge=0, le=10)] = 0.0
    """How much it slopes and bows the spectrum."""
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.3
    """The noise that it adds to each bin."""


RECIPES["spectrum"] = SpectrumRecipe(
    "spectrum",
    layers=(48,),
    dense=(),
    dropout=0.1,
    members=6,
    folds=4,
    epochs=20,
    batch=64,
    learning_rate=3e-3,
    anneal=True,
    clip=1.0,
    window=None,
)


def in_bands[A: (np.ndarray, Array)](x: A, bands: int, mark: float, xp: ModuleType = np) -> A:
    """(windows, bins, channels) to (windows, bands, inputs): a band's bins, and its number."""
    x = xp.pad(x, [(0, 0), (0, -x.shape[1] % bands), (0, 0)]).reshape(len(x), bands, -1)
    which = xp.broadcast_to(xp.eye(bands, dtype=x.dtype)[None], (len(x), bands, bands))
    return xp.concatenate([x, mark * which], axis=-1)


@dataclass(frozen=True)
class SpectrumLoss:
    """Cross-entropy on spectra that are changed as another speed or load would change them."""

    bands: int
    mark: float
    stretch: float
    drift: float
    tilt: float
    noise: float

    def __call__(
        self,
        network: Network,
        data: tuple[Array, ...],
        chosen: Int[Array, "batch 3"],
        seeds: Seeds | None,
    ) -> Losses:
        """An example is a window, and two more of one class, whose difference is not the fault."""
        spectra, lines, label = data
        window, one, other = chosen.T
        x = spectra[window]
        if seeds is not None:
            (batch, bins, channels), once = x.shape, jnp.zeros((1, 1), int)
            draw = approximate_normal(bits(seeds, INPUT_STREAM, once, 2 + len(WAVES) * channels))[0]
            at = jnp.round(jnp.arange(1, bins + 1)[None] * jnp.exp(self.stretch * draw[:, :1]))
            x += lines[window[:, None], at.astype(int).clip(1, bins) - 1] - lines[window]
            x += self.drift * draw[:, 1, None, None] * (spectra[one] - spectra[other])
            waves = np.cos(np.outer(np.linspace(0, np.pi, bins), WAVES)).astype(np.float32)
            x += self.tilt * jnp.einsum(
                "fk,bkc->bfc", waves, draw[:, 2:].reshape(batch, -1, channels)
            )
            noise = approximate_normal(bits(seeds, INPUT_STREAM + 1, once, bins * channels))
            x += self.noise * noise.reshape(x.shape)
        return cross_entropy(network, in_bands(x, self.bands, self.mark, jnp), label[window], seeds)


@dataclass(frozen=True, kw_only=True)
class Spectrum(DiagnosisMethod[SpectrumRecipe]):
    NAME = "spectrum"

    recipe: SpectrumRecipe
    mark: float = 3.0  # the height of a band's number, so that it stands out among the many bins

    @classmethod
    def frame(
        cls, recipe: SpectrumRecipe, rate: float | None, shortest: int
    ) -> tuple[Framing, int]:
        framing = Framing.choose(rate, shortest, recipe.window, recipe.segment)
        return framing, framing.window // 2

    @classmethod
    def extractor(cls, recipe: SpectrumRecipe, framing: Framing) -> Extract:
        return lambda block: np.ascontiguousarray(block.log.swapaxes(1, 2), np.float32)

    @classmethod
    def offset(cls, x: Features) -> np.ndarray:
        return x.mean(axis=0, dtype=float)  # each bin's own

    def sequences(self, x: Features) -> Sequences:
        return in_bands(super().sequences(x), self.recipe.bands, self.mark)

    def log_spectra(self, data: TrainingSet) -> list[Spectra]:
        return [each.values.swapaxes(1, 2) for each in data.stats if self.recipe.second_opinion]

    def task(self, data: TrainingSet, fold: Folds, rng: np.random.Generator) -> Task:
        from scipy.ndimage import gaussian_filter1d

        r, x, fold = self.recipe, data.x, fold[data.owner]
        lines = (x - gaussian_filter1d(x, ENVELOPE * x.shape[1] / 2, axis=1)) * self.scaler.gain
        label = data.label[data.owner].astype(np.int32)
        held = [np.flatnonzero(fold == member) for member in range(r.members)]
        held = [
            rows[:: 1 + len(rows) // VALIDATION_WINDOWS, None].repeat(3, axis=1) for rows in held
        ]
        return Task(
            r.architecture(self.sequences(x[:1]).shape[2], len(self.classes)),
            r,
            SpectrumLoss(r.bands, self.mark, r.stretch, r.drift, r.tilt, r.noise),
            (super().sequences(x), lines.astype(np.float32), label),
            lambda rng, member: _triples(data, np.flatnonzero(fold != member), rng),
            held if fold.max() >= 0 else None,
            r.bands,
        )


def _triples(
    data: TrainingSet, rows: Int[np.ndarray, " windows"], rng: np.random.Generator
) -> Int[np.ndarray, "examples 3"]:
    """Each class is drawn equally often, and each recording equally often within its class."""
    label = data.label[data.owner[rows]]
    first, pair = rng.choice(np.unique(label), (2, EPOCH_WINDOWS))
    wanted = np.column_stack([first, pair, pair])
    chosen = np.empty_like(wanted)
    for k in np.unique(label):
        pool = rows[label == k]
        weight = 1 / np.bincount(data.owner[pool])[data.owner[pool]]
        chosen[wanted == k] = rng.choice(pool, (wanted == k).sum(), p=weight / weight.sum())
    return chosen
