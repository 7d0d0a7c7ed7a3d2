"""`LSTM` and `BLSTM`: Flax NNX modules around the scans, for use in any model.

layer = BLSTM(12, 100, rngs=nnx.Rngs(0))
layer(x)                # (time, batch, 12) -> (time, batch, 200)
layer.read(x).final     # (batch, 200), one summary of each sequence
"""

from typing import NamedTuple, TypedDict, Unpack

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from .cell import State, Weights, zero_state
from .padding import Valid, last_read
from .plain import Scanned, Sequences, plain_scan, trace
from .tuned import tuned_both_ways, tuned_scan

Outputs = Float[Array, "time batch width"]


class Read(NamedTuple):
    """What a layer makes of a batch of sequences."""

    outputs: Outputs
    final: Float[Array, "batch width"]  # each direction's output at the last real step it reads
    state: State  # forward, after the last step; zero where that step is padding


class LSTM(nnx.Module):
    """One direction of one layer. It starts as Keras 2's does: Glorot, orthogonal, b_f = 1.

    Args:
        inputs: The size of a row x.
        hidden: The size of the output h and of the cell state c.
        reverse: Read from the last step to the first.
        chrono: Chrono initialisation: forget gates start with time constants of up to this
            many steps, so that a long memory need not be learnt first.
        tanh_gate: The output gate as the gearbox paper prints it.
        tuned: Use the hand-derived gradient. It is faster, but has no forward mode.
    """

    def __init__(
        self,
        inputs: int,
        hidden: int,
        *,
        reverse: bool = False,
        chrono: int | None = None,
        tanh_gate: bool = False,
        tuned: bool = True,
        rngs: nnx.Rngs,
    ):
        self.reverse, self.tanh_gate, self.tuned = reverse, tanh_gate, tuned
        W_h = nnx.initializers.orthogonal()(rngs.params(), (hidden, 4 * hidden))
        W_x = nnx.initializers.glorot_uniform()(rngs.params(), (inputs, 4 * hidden))
        b_f, b_i = jnp.ones(hidden), jnp.zeros(hidden)
        if chrono is not None:
            b_f = jnp.log(jax.random.uniform(rngs.params(), (hidden,), minval=1, maxval=chrono))
            b_i = -b_f
        self.W = nnx.Param(jnp.concatenate([W_h, W_x]))
        self.b = nnx.Param(jnp.concatenate([b_f, b_i, jnp.zeros(2 * hidden)]))

    @property
    def weights(self) -> Weights:
        return Weights(self.W[...], self.b[...])

    @property
    def directions(self) -> dict[str, "LSTM"]:
        return {"backward" if self.reverse else "forward": self}

    def __call__(self, x: Sequences, valid: Valid = None) -> Outputs:
        """h at each step. `valid`, of shape (time, batch), is false at padding."""
        return self.read(x, valid).outputs

    def read(self, x: Sequences, valid: Valid = None, state: State | None = None) -> Read:
        """Scan from `state`, or from zeros."""
        scan = tuned_scan if self.tuned else plain_scan
        start = state or zero_state(self.weights, x.shape[1])
        return self.summarise(
            scan(self.weights, start, x, valid, self.reverse, self.tanh_gate), valid
        )

    def summarise(self, scanned: Scanned, valid: Valid) -> Read:
        end, h = scanned
        return Read(h, end.h if valid is None else last_read(h, valid, self.reverse), end)

    def trace(self, x: Sequences) -> dict[str, Float[Array, "time batch hidden"]]:
        """f, i, g, o, h and c at each step."""
        start = zero_state(self.weights, x.shape[1])
        _, (states, gates) = trace(self.weights, start, x, None, self.reverse, self.tanh_gate)
        return gates._asdict() | states._asdict()


class CellOptions(TypedDict, total=False):
    chrono: int | None
    tanh_gate: bool
    tuned: bool


class BLSTM(nnx.Module):
    """Two `LSTM`s that read in opposite directions. Their outputs are joined, forward first."""

    def __init__(self, inputs: int, hidden: int, *, rngs: nnx.Rngs, **options: Unpack[CellOptions]):
        self.forward = LSTM(inputs, hidden, rngs=rngs, **options)
        self.backward = LSTM(inputs, hidden, reverse=True, rngs=rngs, **options)

    @property
    def directions(self) -> dict[str, LSTM]:
        return {"forward": self.forward, "backward": self.backward}

    def __call__(self, x: Sequences, valid: Valid = None) -> Outputs:
        """Both directions' h at each step, so the width is twice `hidden`."""
        return self.read(x, valid).outputs

    def read(self, x: Sequences, valid: Valid = None, state: State | None = None) -> Read:
        """Scan both ways. Only the forward direction can start from a `state`."""
        first, second = self.forward, self.backward
        if first.tuned:
            zeros, weights = zero_state(first.weights, x.shape[1]), (first.weights, second.weights)
            scans = tuned_both_ways(weights, (state or zeros, zeros), x, valid, first.tanh_gate)
            forward, backward = first.summarise(scans[0], valid), second.summarise(scans[1], valid)
        else:
            forward, backward = first.read(x, valid, state), second.read(x, valid)
        return Read(
            jnp.concatenate([forward.outputs, backward.outputs], axis=-1),
            jnp.concatenate([forward.final, backward.final], axis=-1),
            forward.state,
        )
