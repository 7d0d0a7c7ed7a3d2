"""What a method is: the one object that train.py, eval.py and the commands talk to."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from ..data.splits import Folds
from ..errors import SettingError
from ..features.graph import Graph
from ..training import Ensemble, Task
from ..training.task import Curves
from .recipe import Recipe

Figures = dict[str, Any]  # results as plain values, which JSON can hold

FORMAT_VERSION = 3  # of the model file
MOST_PASSES = 16  # of a `Walk`; more would be too narrow to read in a plot
METHODS: dict[str, type["Method"]] = {}


@dataclass(frozen=True)
class Prediction:
    """A job adds what its report needs."""

    table: pd.DataFrame  # what `predict --out` writes
    summary: Figures = field(default_factory=dict, kw_only=True)  # of all its rows together


@dataclass(frozen=True)
class Walk:
    """What a network reads along one life or recording, and what the model says there.

    A pass is one sequence, which the network reads from a zero state: a whole life, or a window.
    The steps are those of the first pass, then the second's, and so on.
    """

    name: str
    x: Float[np.ndarray, "time passes inputs"]
    places: list[str]  # where each step lies, such as "time 112"
    estimates: pd.DataFrame  # a row for each step, and a column for each curve
    measure: str  # what they measure


def passes_within(steps: int, length: int) -> int:
    """How many passes of that length to show in so many steps; at least one."""
    return int(np.clip(steps // length, 1, MOST_PASSES))


@dataclass(frozen=True, kw_only=True)
class Method[R: Recipe, Training, Data, Protocol](ABC):
    """The class knows how to train, and an instance is a trained model.

    Its fields are all that the model file stores, so their names and types are that file's
    schema. A subclass for each job, such as `rul.method.LifeMethod`, does what the job's methods
    share. A method names itself with NAME.
    """

    NAME: ClassVar[str]
    TASK: ClassVar[str]  # the job

    recipe: R
    data_hash: str
    seed: int = 0
    networks: Ensemble | None = None
    curves: Curves = field(default_factory=lambda: np.empty((0, 2)))
    held_out: Figures = field(default_factory=dict)  # with its "protocol" in words
    notes: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "NAME" in vars(cls):
            METHODS[cls.NAME] = cls

    # The stages of train.py.

    @classmethod
    @abstractmethod
    def read_training(cls, source: Any, recipe: R, **options: Any) -> Training:
        """The data, checked for something to learn from."""

    @classmethod
    @abstractmethod
    def split(cls, data: Training, recipe: R, rng: np.random.Generator) -> Folds:
        """Which member leaves out each life or recording."""

    @classmethod
    @abstractmethod
    def fit_features(cls, data: Training, fold: Folds, recipe: R) -> Self:
        """The model with all that comes before its networks."""

    def task(self, data: Training, fold: Folds, rng: np.random.Generator) -> Task | None:
        """What the training loop needs; None for a method without networks."""
        return None

    def fit_blend(self, data: Training, fold: Folds) -> Self:
        """The model with whatever stands beside its networks, such as a forest, and their blend."""
        return self

    def calibrate(self, data: Training, fold: Folds, task: Task | None) -> Self:
        """The finished model, with its `held_out` figures and its `notes`."""
        return replace(self, held_out={"protocol": "Nothing was held out"})

    # The stages of eval.py.

    @abstractmethod
    def read_outcomes(self, source: Any, **options: Any) -> Data:
        """As `read`, for data that says what really happened."""

    @abstractmethod
    def protocol(self, data: Data) -> Protocol:
        """A job adds the keywords that a user may set."""

    @abstractmethod
    def compare(self, data: Data, protocol: Protocol) -> pd.DataFrame:
        """A row for each prediction that is scored, with its truth."""

    @abstractmethod
    def summarise(self, rows: pd.DataFrame, data: Data, protocol: Protocol) -> Figures: ...

    # Using the model.

    @abstractmethod
    def read(self, source: Any, **options: Any) -> Data:
        """New data, matched to the columns or channels of training."""

    def reading_notes(self, data: Data) -> tuple[str, ...]:
        """What the user should know about how the data was read."""
        return ()

    @abstractmethod
    def predict(self, data: Data) -> Prediction:
        """A job adds the keywords that a user may set."""

    @abstractmethod
    def check(self) -> None:
        """Raise a ValueError if the fields, as read from a file, do not fit together."""

    def to_onnx(self, graph: Graph, level: float) -> None:
        """Declare the graph's input and outputs. `level` is that of any interval."""
        raise SettingError(f"A model of the recipe {self.recipe.name} cannot be exported.")

    @property
    def ensemble(self) -> Ensemble:
        if self.networks is None:
            raise SettingError(f"This model of the recipe {self.recipe.name} has no network.")
        return self.networks

    def describe(self) -> Figures:
        """What the model holds."""
        weights = jax.tree.leaves(self.networks.params) if self.networks else []
        return {
            "task": self.TASK,
            "recipe": self.recipe.name,
            "seed": self.seed,
            "format_version": FORMAT_VERSION,
            "data_hash": self.data_hash,
            "settings": self.recipe.settings,
            "epochs_run": len(self.curves) or None,
            "weights": sum(array.size for array in weights) or None,
            "held_out": self.held_out,
            "notes": self.notes,
        }


def refuse_unknown(question: Mapping[str, object], method: Callable[..., object]) -> None:
    """The commands offer every job's options, so say which one this job does not take."""
    if unknown := question.keys() - inspect.signature(method).parameters.keys():
        option = min(unknown).replace("_", "-")
        raise SettingError(f"The option `--{option}` does not apply to this kind of model.")
