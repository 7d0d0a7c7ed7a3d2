"""What the two estimators share: scikit-learn's habits, and the model file."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from ..errors import SettingError, WearcastError
from ..training.devices import claim_cores, is_writer
from ..training.ensemble import Ensemble
from . import model_file
from .recipe import Recipe

Fitted = TypeVar("Fitted")


class Estimator(Generic[Fitted]):
    """A recipe by name, a seed, and any of the recipe's settings as keywords."""

    TASK: ClassVar[str]
    RECIPES: ClassVar[Mapping[str, Recipe]]  # the first is the default
    KINDS: ClassVar[tuple[type, ...]]  # what its model file may hold

    def __init__(self, recipe: str | None = None, seed: int = 0, **settings: Any):
        self.recipe = recipe or next(iter(self.RECIPES))
        self.seed = seed
        self.settings = settings
        self._result: tuple[Fitted, Ensemble] | None = None
        self.resolve()
        claim_cores()

    def resolve(self) -> Any:
        """The recipe with this estimator's settings."""
        if self.recipe not in self.RECIPES:
            raise SettingError(
                f"There is no recipe {self.recipe!r} for this kind of data. "
                f"Choose one of: {', '.join(self.RECIPES)}."
            )
        if self.seed not in range(2**32):
            raise SettingError(f"The seed is {self.seed}: give a whole number from 0 to 2^32 - 1.")
        return self.RECIPES[self.recipe].override(self.settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"recipe": self.recipe, "seed": self.seed, **self.settings}

    def set_params(self, **params: Any) -> Self:
        Estimator.__init__(self, **self.get_params() | params)
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"

    def _trained(self) -> tuple[Fitted, Ensemble]:
        if self._result is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted: call fit or load first."
            )
        return self._result

    @property
    def fitted_(self) -> Fitted:
        """All that training learnt, but for the weights."""
        return self._trained()[0]

    @property
    def ensemble_(self) -> Ensemble:
        return self._trained()[1]

    def describe(self) -> dict[str, Any]:
        """What the model holds, as plain values."""
        fitted: Any = self.fitted_
        settings = asdict(fitted.recipe)
        return {
            "task": self.TASK,
            "recipe": settings.pop("name"),
            "seed": fitted.seed,
            "format_version": model_file.VERSION,
            "data_hash": fitted.data_hash,
            "settings": settings,
            "epochs_run": len(fitted.curves),
            "weights": sum(a.size for a in model_file.weights_by_gate(self.ensemble_).values()),
            "held_out": fitted.held_out,
            "notes": fitted.notes,
        }

    def save(self, path: str | Path) -> None:
        if is_writer():
            model_file.save(path, self.TASK, *self._trained())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        claim_cores()
        fitted, ensemble = model_file.load(path, cls.TASK, cls.KINDS)
        # A recipe that its maker added is unknown here, but one of its family can stand for it.
        family = [r for r in cls.RECIPES.values() if type(r) is type(fitted.recipe)]
        base = cls.RECIPES.get(fitted.recipe.name, family[0])
        changed = {
            k: v for k, v in asdict(fitted.recipe).items() if v != getattr(base, k) and k != "name"
        }
        model = cls(base.name, fitted.seed, **changed)
        model._result = fitted, ensemble
        return model


class NotFittedError(WearcastError, AttributeError):
    """An AttributeError, so that `hasattr(model, "fitted_")` works as in scikit-learn."""
