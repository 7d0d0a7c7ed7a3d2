"""The paper's method: an LSTM over one channel's samples, or over its FFT amplitudes."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from jaxtyping import Array, Int
from msgspec import Meta

from ..data.splits import Folds
from ..data.vibration.framing import Framing
from ..data.vibration.spectra import amplitudes
from ..data.vibration.window_stats import Block
from ..errors import SettingError
from ..rnn import Network
from ..rnn.noise import Seeds
from ..training import Task
from ..training.task import Losses
from .method import RECIPES, DiagnosisMethod, GearRecipe, cross_entropy
from .training_set import Extract, Features, TrainingSet

SEGMENT = 1024  # of the spectrum for the report and for familiarity; the network does not read it


@dataclass(frozen=True, kw_only=True)
class WaveformRecipe(GearRecipe):
    method: str = "waveform"
    bins: Annotated[int, Meta(ge=1, le=10**5)] | None = None
    """Read so many FFT amplitudes. None reads the samples."""
    low_hz: Annotated[float, Meta(ge=0, le=1e10)] = 0.0
    """With `high_hz`, the band that the amplitudes cover."""
    high_hz: Annotated[float, Meta(gt=0, le=1e10)] | None = None
    """None takes the first bins above 0 Hz."""


for paper in (
    WaveformRecipe("blstm-time", layers=(100, 50, 30), dense=(30,)),
    WaveformRecipe("blstm-freq", layers=(50, 50, 50), dense=(50,), bins=50),
):
    forward_only = replace(paper, name=paper.name.removeprefix("b"), bidirectional=False)
    RECIPES[paper.name], RECIPES[forward_only.name] = paper, forward_only


def window_loss(
    network: Network, data: tuple[Array, Array], chosen: Int[Array, " batch"], seeds: Seeds | None
) -> Losses:
    x, label = data
    return cross_entropy(network, x[chosen], label[chosen], seeds)


@dataclass(frozen=True, kw_only=True)
class Waveform(DiagnosisMethod[WaveformRecipe]):
    NAME = "waveform"

    recipe: WaveformRecipe

    @classmethod
    def frame(
        cls, recipe: WaveformRecipe, rate: float | None, shortest: int
    ) -> tuple[Framing, int]:
        framing = Framing.choose(rate, shortest, recipe.window, SEGMENT)
        return framing, framing.window

    @classmethod
    def extractor(cls, recipe: WaveformRecipe, framing: Framing) -> Extract:
        rate, window, bins = framing.rate, framing.window, recipe.bins
        if bins and bins > window // 2:
            raise SettingError(f"A window of {window} samples has {window // 2} bins, not {bins}.")
        band: tuple[float, ...] = ()
        if recipe.low_hz or recipe.high_hz:
            if not (
                rate and bins and recipe.high_hz and recipe.low_hz < recipe.high_hz <= rate / 2
            ):
                raise SettingError(
                    "A band needs a -freq recipe, a known rate, and low_hz < high_hz ≤ rate / 2."
                )
            band = (recipe.low_hz * window / rate, min(recipe.high_hz * window / rate, window // 2))

        def extract(block: Block) -> Features:
            first = block.windows[:, :1]
            x = first if bins is None else amplitudes(first, bins, band)
            return np.ascontiguousarray(x.swapaxes(1, 2), np.float32)

        return extract

    @classmethod
    def offset(cls, x: Features) -> np.ndarray:
        return x.mean(axis=(0, 1), dtype=float)

    def task(self, data: TrainingSet, fold: Folds, rng: np.random.Generator) -> Task:
        x, fold = self.sequences(data.x), fold[data.owner]
        held = [np.flatnonzero(fold == member) for member in range(self.recipe.members)]
        return Task(
            self.recipe.architecture(x.shape[2], len(self.classes)),
            self.recipe,
            window_loss,
            (x, data.label[data.owner].astype(np.int32)),
            lambda rng, member: rng.permutation(np.flatnonzero(fold != member)),
            held if fold.max() >= 0 else None,
            x.shape[1],
        )
