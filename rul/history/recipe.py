"""The settings of `history`, and the sizes that follow the data."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...models.recipe import MAX_LAYERS, Width
from ..method import RECIPES, LifeRecipe

BASELINE_SHARE = 0.25  # of the usual life's rows, in which little has worn yet
# What a fleet can teach grows with its rows within a cap of a failure.
LARGE_FLEET, SMALL_LAYER, LARGE_LAYER = 8000, 32, 64  # such rows, and the LSTM below and above
EPOCH_PASSES = 3.2  # over such rows
EPOCH_ROWS = 16_000, 160_000  # small fleets need enough steps, and large ones no more
EPOCH_STEP = 8000  # fleets of about one size then share a compiled program


@dataclass(frozen=True, kw_only=True)
class HistoryRecipe(LifeRecipe):
    method: str = "history"
    layers: Annotated[tuple[Width, ...], Meta(min_length=1, max_length=MAX_LAYERS)] | None = None  # type: ignore[assignment]
    """None takes the LSTM's size from the data."""
    baseline: Annotated[int, Meta(ge=0, le=1000)] = 50
    """The most first rows whose mean is the unit's own normal."""
    floor: Annotated[float, Meta(ge=0, le=1e6)] = 1.1
    """PCA keeps components up to the last whose variance is so many times its noise's."""
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.15
    """The noise that training adds to each row. A sensor's own is 0.5."""
    baseline_noise: Annotated[float, Meta(ge=0, le=10)] = 0.5
    """The noise that it adds to each history's baseline."""
    partial: Annotated[float, Meta(ge=0, le=0.9)] = 0.25
    """The share of training rows from histories that start late or have gaps."""
    horizon: Annotated[float, Meta(ge=1, le=100)] = 1.2
    """In caps. A life that lasts longer than this counts as censored there."""
    squared_error: Annotated[float, Meta(ge=0, le=1e4)] = 100.0
    """The weight of equation 11 in the loss."""
    sparsity: Annotated[float, Meta(ge=0, le=1e4)] = 1.3
    """The weight of the group lasso on the inputs, times the root of the count of lives."""
    trees: Annotated[int, Meta(ge=0, le=128)] = 24
    """The forest's trees for each member; 0 for no forest."""

    def sized(self, fleet: Fleet, cap: float) -> Self:
        """With the LSTM and the baseline that suit the fleet."""
        hidden = LARGE_LAYER if _telling_rows(fleet, cap) > LARGE_FLEET else SMALL_LAYER
        baseline = min(self.baseline, max(1, int(BASELINE_SHARE * np.median(fleet.lengths))))
        return replace(self, layers=self.layers or (hidden,), baseline=baseline)


RECIPES["history"] = HistoryRecipe(
    "history",
    dense=(32,),
    bidirectional=False,
    dropout=0.1,
    memory=50,
    members=4,
    epochs=50,
    patience=20,
    batch=8,
    learning_rate=6e-3,
    anneal=True,
    clip=1.0,
    weight_decay=0.5,
    components=24,
)


def epoch_rows(fleet: Fleet, cap: float) -> float:
    rows = EPOCH_PASSES * _telling_rows(fleet, cap) // EPOCH_STEP * EPOCH_STEP
    return float(np.clip(rows, *EPOCH_ROWS))


def _telling_rows(fleet: Fleet, cap: float) -> int:
    return int((fleet.known[fleet.life] & (fleet.remaining <= cap)).sum())
