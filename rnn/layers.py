"""Flax NNX modules that wire the scans into the one network that every recipe uses."""

from dataclasses import dataclass
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from .cell import State, Weights, zero_state
from .noise import Seeds, dropout
from .padding import Valid, last_read
from .plain import plain_scan, trace
from .tuned import tuned_scan

DIRECTIONS = ("forward", "backward")


@dataclass(frozen=True)
class Architecture:
    """LSTM layers, each followed by dropout; then ReLU layers; then a linear one."""

    inputs: int
    layers: tuple[int, ...]
    dense: tuple[int, ...] = ()
    outputs: int = 1
    bidirectional: bool = True
    dropout: float = 0.0
    memory: int = 0  # if set, forget gates start with time constants of up to this many steps
    tanh_gate: bool = False
    tuned: bool = True


class LSTM(nnx.Module):
    """One direction of one layer. It starts as Keras 2's does: Glorot, orthogonal, b_f = 1."""

    def __init__(self, inputs: int, hidden: int, *, memory: int = 0, rngs: nnx.Rngs):
        W_h = nnx.initializers.orthogonal()(rngs.params(), (hidden, 4 * hidden))
        W_x = nnx.initializers.glorot_uniform()(rngs.params(), (inputs, 4 * hidden))
        b_f, b_i = jnp.ones(hidden), jnp.zeros(hidden)
        if memory:
            b_f = jnp.log(jax.random.uniform(rngs.params(), (hidden,), minval=1, maxval=memory))
            b_i = -b_f
        self.W = nnx.Param(jnp.concatenate([W_h, W_x]))
        self.b = nnx.Param(jnp.concatenate([b_f, b_i, jnp.zeros(2 * hidden)]))

    @property
    def weights(self) -> Weights:
        return Weights(self.W[...], self.b[...])


class Network(nnx.Module):
    """A stack of LSTM layers and its dense head. Pass `seeds` to train with dropout."""

    def __init__(self, architecture: Architecture, *, rngs: nnx.Rngs):
        self.architecture = a = architecture
        directions = 1 + a.bidirectional
        widths = [a.inputs, *(directions * hidden for hidden in a.layers)]
        self.lstm = nnx.List(
            nnx.List(LSTM(inputs, hidden, memory=a.memory, rngs=rngs) for _ in range(directions))
            for inputs, hidden in zip(widths, a.layers, strict=False)
        )
        self.dense = nnx.List(
            nnx.Linear(inputs, outputs, kernel_init=nnx.initializers.glorot_uniform(), rngs=rngs)
            for inputs, outputs in pairwise([widths[-1], *a.dense, a.outputs])
        )

    def __call__(
        self, x: Float[Array, "time batch inputs"], valid: Valid = None, seeds: Seeds | None = None
    ) -> Float[Array, "batch outputs"]:
        """One output for each sequence."""
        return self.head(self.represent(x, valid, seeds))

    def represent(
        self, x: Float[Array, "time batch inputs"], valid: Valid = None, seeds: Seeds | None = None
    ) -> Float[Array, "batch width"]:
        """The last layer's final output in each direction, joined."""
        outputs, states = self._stack(x, valid, seeds, None)
        finals = [
            state.h if valid is None else last_read(h, valid, reverse=bool(direction))
            for direction, (h, state) in enumerate(zip(outputs, states[-1], strict=True))
        ]
        return self._join([h[None] for h in finals], seeds, len(self.lstm))[0]

    def every_step(
        self,
        x: Float[Array, "time batch inputs"],
        valid: Valid = None,
        seeds: Seeds | None = None,
        states: list[list[State]] | None = None,
    ) -> tuple[Float[Array, "time batch outputs"], list[list[State]]]:
        """An output at each step, and the states from which a forward network can go on."""
        outputs, states = self._stack(x, valid, seeds, states)
        return self.head(self._join(outputs, seeds, len(self.lstm))), states

    def head(self, h: Float[Array, "*batch width"]) -> Float[Array, "*batch outputs"]:
        *hidden, last = self.dense
        for layer in hidden:
            h = jax.nn.relu(layer(h))
        return last(h)

    def trace(
        self, x: Float[Array, "time batch inputs"]
    ) -> dict[tuple[int, str], dict[str, Float[Array, "time batch hidden"]]]:
        """f, i, g, o, c and h at each step, by layer (from 1) and direction."""
        found = {}
        for number, layer in enumerate(self.lstm, 1):
            outputs = []
            for direction, lstm in enumerate(layer):
                start = zero_state(lstm.weights, x.shape[1])
                _, (states, gates) = trace(
                    lstm.weights, start, x, None, bool(direction), self.architecture.tanh_gate
                )
                found[number, DIRECTIONS[direction]] = gates._asdict() | states._asdict()
                outputs.append(states.h)
            x = self._join(outputs, None, number)
        return found

    def zero_states(self, batch: int) -> list[list[State]]:
        return [[zero_state(lstm.weights, batch) for lstm in layer] for layer in self.lstm]

    def _stack(
        self, x: Array, valid: Valid, seeds: Seeds | None, states: list[list[State]] | None
    ) -> tuple[list[Array], list[list[State]]]:
        """The last layer's outputs by direction, and each layer's last states."""
        a = self.architecture
        scan = tuned_scan if a.tuned else plain_scan
        outputs: list[Array] = []
        ends = []
        for number, starts in enumerate(states or self.zero_states(x.shape[1])):
            if number:
                x = self._join(outputs, seeds, number)
            scanned = [
                scan(lstm.weights, starts[direction], x, valid, bool(direction), a.tanh_gate)
                for direction, lstm in enumerate(self.lstm[number])
            ]
            ends.append([state for state, _ in scanned])
            outputs = [h for _, h in scanned]
        return outputs, ends

    def _join(self, outputs: list[Array], seeds: Seeds | None, layer: int) -> Array:
        return dropout(jnp.concatenate(outputs, axis=-1), self.architecture.dropout, seeds, layer)
