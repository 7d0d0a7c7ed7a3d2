"""A recipe is a named set of settings for one method. Each setting's type holds its range."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Annotated, Any, Self, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta, inspect

from ..errors import SettingError
from ..rnn import Architecture
from ..training import Schedule

MAX_LAYERS = 32  # far more than can learn, and still quick to build
UNSET = ("none", "auto", "off", "0", "0.0")  # what an optional setting takes for None

Width = Annotated[int, Meta(ge=1, le=4096)]
Settings = Mapping[str, Any]  # as a user gave them: values, or the text of `--set`


@dataclass(frozen=True)
class Recipe:
    name: str
    _: KW_ONLY
    method: str = ""  # the NAME of the `Method` that it trains

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key not in ("name", "method")}

    def override(self, settings: Settings) -> Self:
        """A copy with other settings, each checked against its type and range."""
        if unknown := settings.keys() - self.settings.keys():
            raise SettingError(
                f"The recipe {self.name} has no setting {min(unknown)!r}. "
                f"It has: {', '.join(self.settings)}."
            )
        hints = get_type_hints(type(self), include_extras=True)
        given = {**self.settings, **settings}
        return replace(self, **{key: _convert(key, given[key], hints[key]) for key in given})


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe(Schedule, Recipe):
    layers: Annotated[tuple[Width, ...], Meta(min_length=1, max_length=MAX_LAYERS)] = (100, 100)
    """The hidden units of each LSTM layer, in one direction."""
    dense: Annotated[tuple[Width, ...], Meta(max_length=MAX_LAYERS)] = (30,)
    """The sizes of the ReLU layers after them."""
    bidirectional: bool = True
    """Read both ways."""
    dropout: Annotated[float, Meta(ge=0, le=0.95)] = 0.0
    """The share of each LSTM layer's outputs that training drops."""
    memory: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    """Chrono initialisation: forget gates start with memories of up to so many steps."""
    tanh_gate: bool = False
    """The output gate as the gearbox paper prints it."""
    tuned: bool = True
    """Use the fast scan and its hand-derived gradient, not the plain one."""

    def architecture(self, inputs: int, outputs: int) -> Architecture:
        sizes = inputs, self.layers, self.dense, outputs, self.bidirectional
        return Architecture(*sizes, self.dropout, self.memory, self.tanh_gate, self.tuned)


def choose_recipe[R: Recipe](recipes: Mapping[str, R], name: str | None, settings: Settings) -> R:
    """The recipe of that name, or else the first, with other settings."""
    if name and name not in recipes:
        raise SettingError(
            f"There is no recipe {name!r} for this kind of data. "
            f"Choose one of: {', '.join(recipes)}."
        )
    return recipes[name or next(iter(recipes))].override(settings)


def _convert(key: str, given: object, hint: object) -> Any:
    kind = inspect.type_info(hint)
    value = np.asarray(given, object).tolist()  # a grid search may pass NumPy's numbers
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(kind, inspect.UnionType):
        if str(value).lower() in UNSET:
            return None
        kind = kind.types[0]
    if isinstance(kind, inspect.VarTupleType):
        parts = map(str, value) if isinstance(value, list) else str(value).split(",")
        value = [part.strip() for part in parts if part.strip()]
    elif isinstance(value, str) and isinstance(kind, inspect.FloatType | inspect.IntType):
        with suppress(ValueError):
            value = float(value)  # msgspec takes only JSON's spelling, which has no ".5"
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        raise SettingError(f"The setting {key} is {given!r}: give {wanted(kind)}.") from error


def wanted(kind: inspect.Type) -> str:
    """What a setting takes, in words."""
    match kind:
        case inspect.VarTupleType():
            return (
                f"{kind.min_length or 0} to {kind.max_length} sizes, each {wanted(kind.item_type)}"
            )
        case inspect.IntType():
            return f"a whole number from {kind.ge} to {kind.le}"
        case inspect.FloatType(ge=None):
            return f"a number above {kind.gt:g}, up to {kind.le:g}"
        case inspect.FloatType():
            return f"a number from {kind.ge:g} to {kind.le:g}"
    return "true or false"
