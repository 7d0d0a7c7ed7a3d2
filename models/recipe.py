"""The settings that all recipes share, and how a user overrides them."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, get_type_hints

from ..errors import SettingError
from ..rnn import Architecture


def setting(default: Any, low: float, high: float) -> Any:
    """A field with its valid range, which for a tuple applies to each entry."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    name: str
    layers: tuple[int, ...] = setting((100, 100), 1, 4096)
    dense: tuple[int, ...] = setting((30,), 1, 4096)
    bidirectional: bool = True
    dropout: float = setting(0.0, 0, 0.95)
    memory: int = setting(0, 0, 10**6)
    tanh_gate: bool = False
    tuned: bool = True
    members: int = setting(1, 1, 64)
    epochs: int = setting(100, 1, 10**5)
    batch: int = setting(32, 1, 2**16)
    learning_rate: float = setting(1e-3, 0, 1e6)
    anneal: bool = False  # warm up, then fall along a cosine
    clip: float = setting(0.0, 0, 1e6)  # largest norm of the gradient; 0 for none
    weight_decay: float = setting(0.0, 0, 100)
    patience: int = setting(0, 0, 10**5)  # epochs without progress before stopping; 0 for never

    def architecture(self, inputs: int, outputs: int) -> Architecture:
        own = {f.name: getattr(self, f.name) for f in fields(Architecture) if hasattr(self, f.name)}
        return Architecture(inputs=inputs, outputs=outputs, **own)

    def override(self, settings: dict[str, Any]) -> Self:
        """A copy with other settings, given as values or as the text of `--set`."""
        known = {f.name: f for f in fields(self) if f.name != "name"}
        types = get_type_hints(type(self))
        changes = {}
        for key, given in settings.items():
            if key not in known:
                raise SettingError(
                    f"The recipe {self.name} has no setting {key!r}. It has: {', '.join(known)}."
                )
            low, high = known[key].metadata.get("range", (False, True))
            try:
                value = _convert(given, types[key])
                entries = value if isinstance(value, tuple) else (value,)
                good = all(low <= entry <= high for entry in entries)
            except (ValueError, TypeError, KeyError):
                good = False
            if not good or (key == "layers" and not value):
                kind = {float: "a number", int: "a whole number"}.get(types[key], "whole numbers")
                wanted = (
                    "true or false" if types[key] is bool else f"{kind} from {low:g} to {high:g}"
                )
                raise SettingError(f"The setting {key} is {given!r}: give {wanted}.")
            changes[key] = value
        return replace(self, **changes)


def _convert(value: Any, kind: Any) -> Any:
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]
    if kind is float:
        return float(value)
    if kind is int:
        if not math.isfinite(float(value)) or float(value) % 1:
            raise ValueError(value)
        return int(float(value))
    entries = str(value).split(",") if isinstance(value, str | int) else value
    return tuple(_convert(entry, int) for entry in entries if entry != "")
