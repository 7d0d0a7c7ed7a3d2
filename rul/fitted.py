"""What training learns besides the weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ..data.fleet.schema import Schema
from ..features.scaling import Table
from ..pca import PCA
from ..training import Ensemble
from .baselines import Survival
from .intervals import Calibration
from .recipes import LifeRecipe


@dataclass(frozen=True)
class Fitted:
    recipe: LifeRecipe
    seed: int
    data_hash: str
    schema: Schema
    cap: float
    label_scale: float  # units of time in one unit of the network's output
    steps: tuple[Any, ...]  # preprocessing, in order
    calibration: Calibration | None
    survival: Survival
    constant: float  # the mean label
    longest_runs: Int[np.ndarray, " columns"]  # of equal readings, to tell a stuck sensor
    curves: Float[np.ndarray, "epochs 2"]
    held_out: dict[str, Any]  # figures on units that a member did not train on
    notes: tuple[str, ...]

    @property
    def pca(self) -> PCA | None:
        return next((step for step in self.steps if isinstance(step, PCA)), None)


class Trained(NamedTuple):
    """What a family of recipes hands to the estimator."""

    steps: tuple[Any, ...]
    label_scale: float
    ensemble: Ensemble
    curves: Float[np.ndarray, "epochs 2"]
    rows: Int[np.ndarray, " held_out"]
    predicted: Float[np.ndarray, " held_out"]
    protocol: str  # which rows these are
    calibration: Calibration | None = None
    coverage: dict[str, float] | None = None


def fit_pca(x: Table, components: float) -> tuple[PCA, ...]:
    """The PCA step, if the recipe has one. A narrow table keeps all its columns."""
    if not components:
        return ()
    return (PCA.fit(x, components if components < 1 else min(int(components), x.shape[1])),)
