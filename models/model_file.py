"""The model file: safetensors with a JSON header, and nothing pickled. See docs/model-file.md.

The schema is the method's dataclass: its fields' names, types, ranges and array shapes. No name
of a class is stored.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from jaxtyping import AbstractArray, PyTree, jaxtyped

from ..errors import ModelFileError, WearcastError
from ..rnn import Architecture
from ..training.ensemble import Ensemble, skeleton
from ..training.sealed import Tensors, load_sealed, save_sealed
from .method import FORMAT_VERSION, METHODS, Method
from .recipe import MAX_LAYERS

SPEED_ONLY = ("tuned",)  # fields that change no prediction, and are not stored
GATES = "fico"


def save(path: str | Path, model: Method) -> None:
    """Write the model, so that the file holds either all of it or what it held before."""
    tensors: Tensors = {}
    header = {"format": "model", "version": FORMAT_VERSION, "task": model.TASK}
    header |= {"method": model.NAME, "model": _pack(model, "model", tensors)}
    save_sealed(path, header, tensors)


def load(
    path: str | Path, task: str | None = None, prepare: Callable[[str], object] = str
) -> Method:
    """Read a model of any format version. With a `task`, refuse one of another job.

    `prepare` is called with the file's job, before its method is looked for.
    """
    header, tensors = load_sealed(path, "model", FORMAT_VERSION)
    if task and header.get("task") != task:
        raise ModelFileError(f"{path} holds a {header.get('task')} model, not a {task} model.")
    try:
        with np.errstate(all="ignore"):
            prepare(header["task"])
            if header["version"] < FORMAT_VERSION or header["method"] not in METHODS:
                from ..released import upgrade  # it needs the jobs, so it lies above them

                header = upgrade(header, tensors)
            if header["method"] not in METHODS:
                raise ModelFileError(
                    f"{path} needs the method {header['method']!r}. Import the module that "
                    "defines it, or upgrade wearcast."
                )
            return _unpack(METHODS[header["method"]], header["model"], tensors)
    except ModelFileError:
        raise
    except (
        msgspec.ValidationError, WearcastError, ArithmeticError, AttributeError, LookupError,
        RecursionError, TypeError, ValueError,
    ) as error:  # fmt: skip
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise ModelFileError(
            f"{path} does not hold a sound model: {cause}. Train again."
        ) from error


def _pack(value: object, name: str, tensors: Tensors) -> Any:
    """The value as JSON, with each array moved to `tensors` and replaced by its name there."""
    if isinstance(value, np.ndarray):
        tensors[name] = value
        return name
    if isinstance(value, Ensemble):
        # The model's own networks keep the papers' names. Any others start with their field's.
        prefix = "" if name == "model.networks" else f"{name}."
        tensors |= {prefix + key: array for key, array in weights_by_gate(value).items()}
        return _pack(value.architecture, name, tensors) | {"prefix": prefix}
    if is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name not in SPEED_ONLY}
    if isinstance(value, dict):
        return {key: _pack(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_pack(item, f"{name}.{k}", tensors) for k, item in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value  # JSON has no NaN


def _unpack(method: type[Method], stored: dict[str, Any], tensors: Tensors) -> Method:
    for name, array in tensors.items():
        if not name.endswith(".curves") and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")

    def decode(kind: type, value: Any) -> object:
        if kind is not Ensemble:
            # msgspec then checks its dtype and rank. Another array's axes must not count there.
            contexts.enter_context(jaxtyped("context"))
            return tensors.pop(value)
        architecture = msgspec.convert(value, Architecture)
        if not 0 < len(architecture.layers) <= MAX_LAYERS or len(architecture.dense) > MAX_LAYERS:
            raise ValueError("the count of layers is out of range")
        return take_ensemble(architecture, tensors, value.get("prefix", ""))

    # By way of JSON text, which turns a NaN or an infinity into a null that no number accepts.
    with ExitStack() as contexts:
        model = msgspec.json.decode(msgspec.json.encode(stored), type=method, dec_hook=decode)
    if tensors:
        raise ValueError(f"nothing uses the tensor {min(tensors)}")
    _check_parts(model, stored)
    if not isinstance(model.held_out.get("protocol"), str):
        raise ValueError("the held-out figures have no protocol")
    model.check()
    return model


def _check_parts(part: object, stored: Any) -> None:
    """What msgspec lets pass: unknown fields, and arrays of one dataclass that differ in size."""
    if isinstance(part, tuple):
        for pair in zip(part, stored, strict=True):
            _check_parts(*pair)
    elif isinstance(part, dict):
        _check_parts(tuple(part.values()), stored.values())
    elif is_dataclass(part):
        kinds = {field.name: field.type for field in fields(part)}
        with jaxtyped("context"):
            for name, item in stored.items():
                if name not in kinds:
                    raise ValueError(f"the field {name!r} is unknown")
                kind, value = kinds[name], getattr(part, name)
                shaped = isinstance(kind, type) and issubclass(kind, AbstractArray)
                if shaped and not isinstance(value, kind):  # type: ignore[arg-type]
                    raise ValueError(f"{name} has the shape {value.shape}")
                _check_parts(value, item)


def weights_by_gate(ensemble: Ensemble) -> Tensors:
    """Such as `lstm.0.forward.W_f`, of shape (members, hidden + inputs, hidden)."""
    tensors: Tensors = {}
    for path, array in jax.tree.leaves_with_path(ensemble.params):
        names = _names(path)
        gates = np.split(array, len(names), axis=-1)
        # safetensors writes the memory behind a view as it lies, whatever the strides.
        tensors |= zip(names, map(np.ascontiguousarray, gates), strict=True)
    return tensors


def take_ensemble(architecture: Architecture, tensors: Tensors, prefix: str = "") -> Ensemble:
    """The reverse of `weights_by_gate`. It removes from `tensors` those that it uses."""
    members = len(tensors[f"{prefix}dense.0.bias"])

    def join(path: tuple, like: PyTree) -> np.ndarray:
        array = np.concatenate([tensors.pop(prefix + name) for name in _names(path)], axis=-1)
        if array.shape != (members, *like.shape) or array.dtype != np.float32 or not members:
            raise ValueError(f"{_names(path)[0]} does not fit the architecture")
        return array

    return Ensemble(architecture, jax.tree.map_with_path(join, skeleton(architecture)[1]))


def _names(path: tuple) -> list[str]:
    """The tensors that make up one of the network's arrays."""
    group, layer, *direction, name = (key.key for key in path if hasattr(key, "key"))
    if group == "dense":
        return [f"dense.{layer}.{name}"]
    return [f"lstm.{layer}.{(direction or ['forward'])[0]}.{name}_{gate}" for gate in GATES]
