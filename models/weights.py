"""An ensemble's weights as tensors that are named as the papers name them."""

import jax
import numpy as np
from jaxtyping import PyTree

from ..rnn import Architecture
from ..training.ensemble import Ensemble, skeleton
from ..training.sealed import Tensors

GATES = "fico"


def weights_by_gate(ensemble: Ensemble) -> Tensors:
    """Such as `lstm.0.forward.W_f`, of shape (members, hidden + inputs, hidden)."""
    tensors: Tensors = {}
    for path, array in jax.tree.leaves_with_path(ensemble.params):
        names = _names(path)
        tensors |= zip(names, np.split(array, len(names), axis=-1), strict=True)
    return tensors


def take_ensemble(architecture: Architecture, tensors: Tensors) -> Ensemble:
    """The reverse of `weights_by_gate`. It removes from `tensors` those that it uses."""
    members = len(tensors["dense.0.bias"])

    def join(path: tuple, like: PyTree) -> np.ndarray:
        array = np.concatenate([tensors.pop(name) for name in _names(path)], axis=-1)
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
