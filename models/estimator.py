"""What the estimators share: scikit-learn's conventions around train.py and eval.py."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import sklearn.exceptions
from sklearn.base import BaseEstimator

from ..errors import WearcastError, for_python
from ..training.devices import is_writer
from . import model_file
from .method import Figures, Method
from .recipe import Recipe, choose_recipe


class NotFittedError(WearcastError, sklearn.exceptions.NotFittedError):
    """The estimator was asked before `fit` or `load`."""


class Estimator[M: Method](BaseEstimator):
    """Takes a recipe's name, a seed, and any of the recipe's settings as keywords.

    After `fit` or `load`, `fitted_` is the trained method.
    """

    TASK: ClassVar[str]
    RECIPES: ClassVar[Mapping[str, Recipe]]  # the first is the default

    fitted_: M
    _options: dict[str, Any]  # how `fit` read its data; `score` reads the other folds alike

    def __init__(self, recipe: str | None = None, seed: int = 0, **settings: Any):
        choose_recipe(self.RECIPES, recipe, settings)  # a mistake shows here, and not in `fit`
        self.recipe, self.seed, self.settings = recipe or next(iter(self.RECIPES)), seed, settings

    def resolve(self) -> Recipe:
        """The recipe with this estimator's settings."""
        return choose_recipe(self.RECIPES, self.recipe, self.settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"recipe": self.recipe, "seed": self.seed, **self.settings}

    def set_params(self, **params: Any) -> Self:
        Estimator.__init__(self, **self.get_params() | params)
        return self

    @property
    def model(self) -> M:
        """`fitted_`, or an error that says what to do."""
        if not hasattr(self, "fitted_"):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted: call fit or load first."
            )
        return self.fitted_

    def describe(self) -> Figures:
        """What the model holds, as plain values."""
        return self.model.describe()

    def save(self, path: str | Path) -> None:
        """Write the model file."""
        if is_writer():
            model_file.save(path, copy.replace(self.model, notes=self._notes))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """An estimator with the model of a file, and with the settings that trained it."""
        model: Any = model_file.load(path, cls.TASK)
        # A recipe that its maker added is unknown here, but one of its method can stand for it.
        recipes = [r for r in cls.RECIPES.values() if r.method == model.recipe.method]
        estimator = cls(seed=model.seed)  # as it stays if the method is no longer trained
        if base := max(recipes, key=lambda r: r.name == model.recipe.name, default=None):
            estimator = cls(
                base.name, model.seed, **dict(model.recipe.settings.items() - base.settings.items())
            )
        return estimator._adopt(model, {})

    def _adopt(self, model: Any, options: dict[str, Any]) -> Self:
        """Take a trained model. Its notes name keywords here, and options in its file."""
        self.fitted_ = with_python_notes(model)
        self._notes, self._options = model.notes, options
        return self


def with_python_notes(result: Any) -> Any:
    """A model, an evaluation or a backtest whose notes name keywords in place of options."""
    return copy.replace(result, notes=tuple(map(for_python, result.notes)))
