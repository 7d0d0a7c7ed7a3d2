"""The one network that every recipe uses: a stack of LSTM layers and a dense head."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import jax
from flax import nnx
from jaxtyping import Array, Float

from .cell import State
from .layers import BLSTM, LSTM, Read
from .noise import Seeds, dropout
from .padding import Valid
from .plain import Sequences


@dataclass(frozen=True)
class Architecture:
    """LSTM layers, each followed by dropout; then ReLU layers; then a linear one."""

    inputs: int
    layers: tuple[int, ...]
    dense: tuple[int, ...] = ()
    outputs: int = 1
    bidirectional: bool = True
    dropout: float = 0.0
    chrono: int | None = None  # this and the next two are as in `LSTM`
    tanh_gate: bool = False
    tuned: bool = True


class Network(nnx.Module):
    """An `Architecture` with its weights, as a Flax NNX module.

    Each method takes x of shape (time, batch, inputs), and may take:
    valid: (time, batch), true at the real steps of sequences that differ in length.
    seeds: (batch,), one for each sequence. They switch dropout on.
    """

    def __init__(self, architecture: Architecture, *, rngs: nnx.Rngs):
        self.architecture = a = architecture
        Layer = BLSTM if a.bidirectional else LSTM
        widths = [a.inputs, *((1 + a.bidirectional) * hidden for hidden in a.layers)]
        self.lstm = nnx.List(
            Layer(inputs, hidden, chrono=a.chrono, tanh_gate=a.tanh_gate, tuned=a.tuned, rngs=rngs)
            for inputs, hidden in zip(widths, a.layers, strict=False)
        )
        self.dense = nnx.List(
            nnx.Linear(inputs, outputs, kernel_init=nnx.initializers.glorot_uniform(), rngs=rngs)
            for inputs, outputs in pairwise([widths[-1], *a.dense, a.outputs])
        )

    def __call__(
        self, x: Sequences, valid: Valid = None, seeds: Seeds | None = None
    ) -> Float[Array, "batch outputs"]:
        """One output for each sequence."""
        return self.head(self.represent(x, valid, seeds))

    def represent(
        self, x: Sequences, valid: Valid = None, seeds: Seeds | None = None
    ) -> Float[Array, "batch width"]:
        """The last layer's final output in each direction, joined."""
        *_, last = self._stack(x, valid, seeds)
        return last.final

    def every_step(
        self,
        x: Sequences,
        valid: Valid = None,
        seeds: Seeds | None = None,
        states: list[State] | None = None,
    ) -> tuple[Float[Array, "time batch outputs"], list[State]]:
        """An output at each step, and each layer's state, from which a later call can go on."""
        reads = list(self._stack(x, valid, seeds, states))
        return self.head(reads[-1].outputs), [read.state for read in reads]

    def head(self, h: Float[Array, "*batch width"]) -> Float[Array, "*batch outputs"]:
        *hidden, last = self.dense
        for layer in hidden:
            h = jax.nn.relu(layer(h))
        return last(h)

    def trace(self, x: Sequences) -> dict[tuple[int, str], dict[str, Array]]:
        """f, i, g, o, c and h, each (time, batch, hidden), by layer (from 1) and direction."""
        inputs = [x, *(read.outputs for read in self._stack(x))]
        return {
            (k + 1, direction): lstm.trace(inputs[k])
            for k, layer in enumerate(self.lstm)
            for direction, lstm in layer.directions.items()
        }

    def _stack(
        self,
        x: Sequences,
        valid: Valid = None,
        seeds: Seeds | None = None,
        states: list[State] | None = None,
    ) -> Iterator[Read]:
        """What each layer reads in turn, after dropout. XLA drops the parts that nobody uses."""
        rate = self.architecture.dropout
        for k, layer in enumerate(self.lstm):
            outputs, final, state = layer.read(x, valid, states[k] if states else None)
            x = dropout(outputs, rate, seeds, k + 1)
            yield Read(x, dropout(final[None], rate, seeds, k + 1)[0], state)
