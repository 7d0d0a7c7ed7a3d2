"""One or more networks of one architecture, and inference with them."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Self

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jax.stages import Wrapped
from jaxtyping import Bool, Float, Int, PyTree

from ..errors import SettingError
from ..rnn import Architecture, Network, State
from .devices import claim_cores, local_devices
from .halves import halved, own_half
from .mesh import CPU_ROWS, is_halved, is_wide, jit_sharded, make_mesh, over_members, suits_halves

ROWS_PER_DEVICE = 2**13  # steps × sequences that suit a core's cache
CPU_SHARE = (16, 32)  # the fewest and most sequences that a core reads at once
LARGE_SHARE = 128  # sequences at once of a wide network, and the fewest on an accelerator
ACCELERATOR_ROWS = 2**16  # steps × sequences that keep an accelerator busy
# XLA allocates its temporaries on every call, and the page faults cost more than a small batch.
BATCHES_PER_CALL = 16
ROWS_FOR_ONE_CORE = 256

Forward = Callable[[Network, jax.Array], jax.Array]  # from (time, batch, inputs) to (batch, …)
Trace = dict[tuple[int, str], dict[str, Float[np.ndarray, "time *batch hidden"]]]


@cache
def skeleton(architecture: Architecture, halves: bool = False) -> tuple[nnx.GraphDef, PyTree]:
    """The network's graph and the shapes of its weights. `nnx.jit` would split at each call."""
    network = nnx.clone(_without_weights(architecture))
    return nnx.split(halved(network) if halves else network)


@cache
def _without_weights(architecture: Architecture) -> Network:
    return nnx.eval_shape(lambda: Network(architecture, rngs=nnx.Rngs(0)))


class Ensemble:
    """`params` is the NNX state, as NumPy arrays with the members on a first axis."""

    def __init__(self, architecture: Architecture, params: PyTree):
        self.architecture, self.params = architecture, params
        self._on_devices: dict[Mesh, PyTree] = {}

    def __reduce__(self) -> tuple[type, tuple[Architecture, PyTree]]:
        return type(self), (self.architecture, self.params)  # devices cannot be pickled

    def _placed(self, mesh: Mesh) -> PyTree:
        """The weights as a flat list on the devices. Copying them takes longer than a row."""
        if mesh not in self._on_devices:
            sharding = jax.NamedSharding(mesh, P("member"))
            self._on_devices[mesh] = jax.device_put(jax.tree.leaves(self.params), sharding)
        return self._on_devices[mesh]

    @classmethod
    def create(cls, architecture: Architecture, members: int, seed: int) -> Self:
        """Untrained networks."""
        claim_cores()
        seeds = np.random.default_rng(seed).integers(2**31, size=members)
        states = [_initialiser(architecture)(np.int32(each)) for each in seeds]
        return cls(architecture, jax.tree.map(lambda *a: np.stack(a, dtype=np.float32), *states))

    @property
    def graph(self) -> nnx.GraphDef:
        return skeleton(self.architecture)[0]

    @cached_property
    def members(self) -> int:
        return len(jax.tree.leaves(self.params)[0])

    def network(self, member: int = 0) -> Network:
        """One member as an ordinary Flax module."""
        return nnx.merge(
            self.graph, jax.tree.map(lambda a: jax.numpy.asarray(a[member]), self.params)
        )

    def read(
        self,
        rows: Float[np.ndarray, "rows inputs"],
        windows: Callable[[Int[np.ndarray, " batch"]], Int[np.ndarray, "time batch"]],
        examples: Int[np.ndarray, " examples"],
        method: str = "__call__",
        most: int = 2**16,
    ) -> Float[np.ndarray, "members examples outputs"]:
        """Each member's output for each example, whose rows `windows` picks.

        Batches have few distinct shapes, so new data seldom needs a new program. `most` limits
        the sequences that are read at once.
        """
        steps, devices = len(windows(examples[:1])), local_devices()
        cached = devices[0].platform == "cpu" and not is_wide(self.architecture)
        share = np.clip(ROWS_PER_DEVICE // steps, *CPU_SHARE) if cached else LARGE_SHARE
        if devices[0].platform != "cpu":
            share = max(ACCELERATOR_ROWS // steps, LARGE_SHARE)
        wanted = min(len(examples), int(share) * len(devices))
        batch = min(1 << (wanted - 1).bit_length(), most)
        run, params, mesh = self.reader(batch, getattr(Network, method))
        batch += -batch % mesh.shape["batch"]
        rows = np.asarray(rows, np.float32)
        filled = np.pad(examples, (0, -len(examples) % batch), mode="edge").reshape(-1, batch)
        whole = len(filled) // BATCHES_PER_CALL * BATCHES_PER_CALL
        calls = [*filled[:whole].reshape(-1, BATCHES_PER_CALL, batch), *filled[whole:, None]]
        outputs: list[jax.Array] = []
        for call in calls:
            x = rows.take(np.stack([windows(chosen) for chosen in call]), axis=0)
            jax.block_until_ready(outputs[-2:-1])  # gather one call ahead, and no more
            outputs.append(run(params, x))
        joined = np.concatenate(jax.device_get(outputs), axis=1)
        return joined.reshape(self.members, filled.size, -1)[:, : len(examples)]

    def reader(
        self, batch: int, forward: Forward, devices: list[jax.Device] | None = None
    ) -> tuple[Wrapped, PyTree, Mesh]:
        """The program that `read` calls, with its weights and its devices.

        It takes the weights and x of shape (calls, time, batch, inputs). It runs on all the
        `devices` given, or else on as many as help.
        """
        rows = self.members * batch / len(devices or local_devices())
        halves = suits_halves(self.architecture, rows, None)
        mesh = make_mesh(self.members, batch, devices or local_devices(), halves, bool(devices))
        # For a few rows, reading the weights is the work, as it is in a wide layer.
        wide = is_wide(self.architecture) or batch < CPU_ROWS
        return _reader(self.architecture, mesh, forward, wide), self._placed(mesh), mesh

    def trace(self, x: Float[np.ndarray, "time *batch inputs"], member: int = 0) -> Trace:
        """One member's gates and states along one sequence, or along each of a batch."""
        if member not in range(self.members):
            raise SettingError(f"There is no member {member}: give 0 to {self.members - 1}.")
        sequences = jax.numpy.asarray(x.reshape(len(x), -1, x.shape[-1]), np.float32)
        found = self.network(member).trace(sequences)
        return {
            key: {name: np.asarray(a).reshape(*x.shape[:-1], -1) for name, a in values.items()}
            for key, values in found.items()
        }

    def zero_states(self, batch: int) -> list[State]:
        zeros: list[PyTree] = [
            np.zeros((self.members, batch, n), np.float32) for n in self.architecture.layers
        ]
        return [State(z, z) for z in zeros]

    def stream(
        self,
        x: Float[np.ndarray, "#members time batch inputs"],
        valid: Bool[np.ndarray, "time batch"],
        states: list[State],
        wait: bool = True,
    ) -> tuple[Float[np.ndarray, "members time batch outputs"], list[State]]:
        """Continue forward-only members from their states, with an output at each step.

        Without `wait` it returns at once, with arrays that the devices are still filling.
        """
        # To wake a second core takes longer than to read a few rows.
        mesh = _local_mesh(self.members if valid.size > ROWS_FOR_ONE_CORE else 1)
        run = _streamer(self.architecture, mesh, len(x) < self.members)
        outputs, states = run(self._placed(mesh), states, x, valid)
        if not wait:
            return outputs, states
        # As NumPy arrays, like the first states, so that JAX traces the program only once.
        return np.asarray(outputs), [State(np.asarray(h), np.asarray(c)) for h, c in states]  # type: ignore[arg-type]


@cache
def _local_mesh(members: int) -> Mesh:
    return make_mesh(members, 1, local_devices())


def _merge(architecture: Architecture, leaves: list[jax.Array], halves: bool = False) -> Network:
    params = jax.tree.unflatten(jax.tree.structure(skeleton(architecture)[1]), leaves)
    return nnx.merge(skeleton(architecture, halves)[0], own_half(params) if halves else params)


@cache
def _initialiser(architecture: Architecture) -> Callable:
    # The "rbg" generator compiles several times faster than the default one.
    return jax.jit(
        lambda seed: nnx.state(
            Network(architecture, rngs=nnx.Rngs(jax.random.key(seed, impl="rbg")))
        )
    )


@cache
def _reader(architecture: Architecture, mesh: Mesh, forward: Forward, wide: bool) -> Wrapped:
    def read(params: PyTree, x: jax.Array) -> PyTree:
        def member(weights: PyTree) -> PyTree:
            network = _merge(architecture, weights, is_halved(mesh))
            return jax.lax.map(partial(forward, network), x)

        return over_members(member, mesh, params)

    specs = (P("member"), P(None, None, "batch")), P("member", None, "batch")
    return jit_sharded(read, mesh, *specs, wide)


@cache
def _streamer(architecture: Architecture, mesh: Mesh, shared: bool) -> Callable:
    """With `shared`, all members read one x, which is then not copied for each."""

    def stream(params: PyTree, states: PyTree, x: jax.Array, valid: jax.Array) -> PyTree:
        def member(weights: PyTree, states: PyTree, own: PyTree) -> PyTree:
            return _merge(architecture, weights).every_step(
                x[0] if shared else own, valid, None, states
            )

        return over_members(member, mesh, params, states, None if shared else x)

    inputs = P("member"), P("member"), P() if shared else P("member"), P()
    return jit_sharded(stream, mesh, inputs, P("member"))
