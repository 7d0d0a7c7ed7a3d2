"""A BLSTM on two devices, with one direction on each.

Devices that share a batch must each read all the weights at every step, add up all their
gradients, and update them all. Here each has half of the weights to itself, and they exchange only
each layer's outputs. That is faster where the weights are large beside the batch.

Everything here runs inside a `jax.shard_map` whose mesh has the axis AXIS, of size 2.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, PyTree, Shaped

from ..rnn.cell import State
from ..rnn.layers import LSTM, Read
from ..rnn.network import Network
from ..rnn.padding import Valid
from ..rnn.plain import Sequences

AXIS = "direction"


class HalfBLSTM(nnx.Module):
    """This device's direction. Reading backward is reading the flipped sequence forward."""

    def __init__(self, own: LSTM):
        self.own = own

    def read(self, x: Sequences, valid: Valid = None, state: State | None = None) -> Read:
        """As `BLSTM.read`, from zeros. The state is that of this device's direction."""
        outputs, final, state = self.own.read(*jax.tree.map(_in_own_order, (_to_both(x), valid)))
        return Read(_join(_in_own_order(outputs)), _join(final), state)


def halved(network: Network) -> Network:
    """A network whose graph fits `own_half` of the weights."""
    network = nnx.clone(network)
    layers: list = [HalfBLSTM(layer.directions["forward"]) for layer in network.lstm]
    network.lstm = nnx.List(layers)
    return network


def own_half(tree: PyTree) -> PyTree:
    """Weights, or an optimiser's moments, with only this device's direction in each layer."""

    def choose(layer: dict) -> dict:
        pair = layer["forward"], layer["backward"]
        return {"own": jax.tree.map(lambda *both: lax.select_n(lax.axis_index(AXIS), *both), *pair)}

    return _map_layers(choose, tree, "forward")


def both_halves(tree: PyTree) -> PyTree:
    """The inverse of `own_half`."""

    def gather(layer: dict) -> dict:
        both = lax.all_gather(layer["own"], AXIS)
        forward, backward = (jax.tree.map(lambda a, k=k: a[k], both) for k in (0, 1))
        return {"forward": forward, "backward": backward}

    return _map_layers(gather, tree, "own")


def _map_layers(function: Callable[[dict], dict], tree: PyTree, key: str) -> PyTree:
    def is_layer(node: object) -> bool:
        return isinstance(node, dict) and key in node

    return jax.tree.map(lambda n: function(n) if is_layer(n) else n, tree, is_leaf=is_layer)


@jax.custom_vjp
def _in_own_order(a: Shaped[Array, "time *rest"]) -> Shaped[Array, "time *rest"]:
    """Flipped in time on the backward device. XLA's own reversal copies one number at a time."""
    t = jnp.arange(len(a))
    return a.at[jnp.where(lax.axis_index(AXIS), len(a) - 1 - t, t)].get(mode="promise_in_bounds")


_in_own_order.defvjp(lambda a: (_in_own_order(a), None), lambda _, da: (_in_own_order(da),))


@jax.custom_vjp
def _to_both(x: Sequences) -> Sequences:
    """Both directions read x, so its gradient is the sum of theirs."""
    return x


_to_both.defvjp(lambda x: (x, None), lambda _, dx: (lax.psum(dx, AXIS),))


@jax.custom_vjp
def _join(h: Float[Array, "*rows hidden"]) -> Float[Array, "*rows both"]:
    """Both directions' h, forward first. Each device takes back its own part of the gradient."""
    return jnp.concatenate(list(lax.all_gather(h, AXIS)), axis=-1)


_join.defvjp(
    lambda h: (_join(h), None),
    lambda _, dh: (lax.select_n(lax.axis_index(AXIS), *jnp.split(dh, 2, axis=-1)),),
)
