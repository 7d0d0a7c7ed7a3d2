"""The model file: safetensors with a JSON header, and nothing pickled. See docs/model-file.md."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..errors import ModelFileError
from ..rnn import Architecture
from ..rnn.layers import DIRECTIONS
from ..training.ensemble import Ensemble, skeleton
from ..training.sealed import load_sealed, save_sealed

VERSION = 1
GATES = "fico"

Tensors = dict[str, np.ndarray]


def save(path: str | Path, task: str, fitted: Any, ensemble: Ensemble) -> None:
    """`fitted` is a dataclass of all but the weights: plain values, arrays and dataclasses."""
    tensors = weights_by_gate(ensemble)
    header = {
        "format": "model",
        "version": VERSION,
        "task": task,
        "architecture": _pack(ensemble.architecture, "", tensors),
        "model": _pack(fitted, "model", tensors),
    }
    save_sealed(path, header, tensors)


def task_of(path: str | Path) -> str:
    return load_sealed(path, "model", VERSION)[0].get("task", "")


def load(path: str | Path, task: str, kinds: Iterable[type]) -> tuple[Any, Ensemble]:
    """`kinds` are the only dataclasses that the file may name."""
    header, tensors = load_sealed(path, "model", VERSION)
    if header.get("task") != task:
        raise ModelFileError(f"{path} holds a {header.get('task')} model, not a {task} model.")
    known = {kind.__name__: kind for kind in (*kinds, Architecture)}
    try:
        architecture = _unpack(header["architecture"], tensors, known)
        return _unpack(header["model"], tensors, known), _ensemble(architecture, tensors)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path} does not hold a whole model ({error!r}). Train again."
        ) from error


def _pack(value: Any, name: str, tensors: Tensors) -> Any:
    if isinstance(value, np.ndarray):
        tensors[name] = value
        return {"@": "tensor", "name": name}
    if is_dataclass(value):
        own = {
            f.name: _pack(getattr(value, f.name), f"{name}.{f.name}", tensors)
            for f in fields(value)
        }
        return {"@": type(value).__name__, **own}
    if isinstance(value, dict):
        return {key: _pack(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_pack(item, f"{name}.{k}", tensors) for k, item in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value  # JSON has no NaN


def _unpack(value: Any, tensors: Tensors, known: dict[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, tensors, known) for item in value)
    if not isinstance(value, dict):
        return value
    if value.get("@") == "tensor":
        return tensors[value["name"]]
    own = {key: _unpack(item, tensors, known) for key, item in value.items() if key != "@"}
    return known[value["@"]](**own) if "@" in value else own


def _names(path: tuple) -> list[str]:
    """The tensors that make up one of the network's arrays."""
    group, layer, *rest = (key.key for key in path if hasattr(key, "key"))
    if group == "dense":
        return [f"dense.{layer}.{rest[0]}"]
    return [f"lstm.{layer}.{DIRECTIONS[rest[0]]}.{rest[1]}_{gate}" for gate in GATES]


def weights_by_gate(ensemble: Ensemble) -> Tensors:
    """Such as `lstm.0.forward.W_f`, of shape (members, hidden + inputs, hidden)."""
    tensors: Tensors = {}
    for path, array in jax.tree.leaves_with_path(ensemble.params):
        names = _names(path)
        tensors |= zip(names, np.split(array, len(names), axis=-1), strict=True)
    return tensors


def _ensemble(architecture: Architecture, tensors: Tensors) -> Ensemble:
    def join(path: tuple, like: Any) -> np.ndarray:
        array = np.concatenate([tensors[name] for name in _names(path)], axis=-1)
        return array.reshape(len(array), *like.shape)

    return Ensemble(architecture, jax.tree.map_with_path(join, skeleton(architecture)[1]))
