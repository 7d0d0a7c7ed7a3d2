"""A graph that JAX compiles, in place of one that is written to an ONNX file.

Code that works on a graph's `Value`s thus also gives one compiled program. A tracker needs that:
for a single row, NumPy's thousand small calls cost far more than their arithmetic.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from ..features.graph import DOUBLE, FLOAT, INT32, INTEGER, OPERATORS, Graph, Operand, Value
from ..training import Ensemble

TYPES = {FLOAT: np.float32, DOUBLE: np.float64, INT32: np.int32, INTEGER: np.int64}


def _reduce(function: Any) -> Any:
    return lambda x, axes, keepdims=1: function(x, axes.item(), keepdims=bool(keepdims))


def _concat(*parts: Any, axis: int) -> Any:
    """A shape must stay a NumPy array, since JAX needs to know it."""
    return (np if isinstance(parts[0], np.ndarray) else jnp).concatenate(parts, axis)


# ONNX's operators, as far as our graphs use them. Their constant inputs are NumPy arrays.
IN_JAX: dict[str, Any] = {kind: getattr(jnp, name) for name, kind in OPERATORS.items()} | {
    "Greater": jnp.greater,
    "Less": jnp.less,
    "And": jnp.logical_and,
    "Or": jnp.logical_or,
    "Not": jnp.logical_not,
    "Sign": jnp.sign,
    "Floor": jnp.floor,
    "Where": jnp.where,
    "Identity": jnp.asarray,
    "Shape": lambda x, end: np.array(x.shape[:end]),
    "Concat": _concat,
    "ReduceSum": _reduce(jnp.sum),
    "ReduceMin": _reduce(jnp.min),
    "ReduceMean": _reduce(jnp.mean),
    "ArgMin": lambda x, axis, keepdims: x.argmin(axis),
    "Cast": lambda x, to: x.astype(TYPES[to]),
    "Gather": lambda x, index, axis=0: jnp.take(x, index, axis, mode="clip"),
    "GatherElements": lambda x, index, axis: jnp.take_along_axis(x, index, axis, mode="clip"),
    "Slice": lambda x, start, stop, axis: x.swapaxes(0, axis[0])[start[0] : stop[0]].swapaxes(
        0, axis[0]
    ),
    "CumSum": lambda x, axis, exclusive=0: x.cumsum(axis.item()) - exclusive * x,
    "Pad": lambda x, widths: jnp.pad(x, widths.reshape(2, -1).T),
    "Reshape": lambda x, shape: x.reshape([size or x.shape[k] for k, size in enumerate(shape)]),
    "Transpose": lambda x, perm: x.transpose(perm),
    "Unsqueeze": lambda x, axis: jnp.expand_dims(x, axis.item()),
    "Squeeze": lambda x, axis: x.squeeze(axis.item()),
}


class JaxGraph(Graph):
    """Use it within `jax.jit`. Each `Value` holds its array where it otherwise holds its name."""

    def __init__(self, states: Any):
        self.states = states  # of the networks that read on, (members, batch, all h and c)

    def op(self, kind: str, *inputs: Operand, **attributes: object) -> Value:
        arrays = (each.name if isinstance(each, Value) else np.asarray(each) for each in inputs)
        return Value(self, IN_JAX[kind](*arrays, **attributes))

    def network(self, x: Any, ensemble: Ensemble, member: int, every_step: bool) -> Value:
        """As `export.network`, but with `every_step` it goes on from the member's state."""
        network = nnx.merge(ensemble.graph, jax.tree.map(lambda a: a[member], ensemble.params))
        if not every_step:
            return Value(self, network(x.name))
        zeros, structure = jax.tree.flatten(ensemble.zero_states(1))
        edges = np.cumsum([state.shape[-1] for state in zeros])[:-1]
        before = jax.tree.unflatten(structure, jnp.split(self.states[member], edges, -1))
        outputs, after = network.every_step(x.name, states=before)
        self.states = self.states.at[member].set(jnp.concatenate(jax.tree.leaves(after), -1))
        return Value(self, outputs)
