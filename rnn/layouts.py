"""The ways to arrange one and the same scan, and which of them suits a device and a shape.

A CPU is limited by its cache, so it wants small steps and little stored. An accelerator is limited
by the count of kernels that it launches, so it wants each to do as much as it can.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PyTree

from .cell import State


@dataclass(frozen=True)
class Layout:
    hoisted: bool = False  # x·W_x is one large product before the loop
    paired: bool = False  # both directions of a layer share one loop
    unroll: int = 1  # steps in each turn of the loop
    chunk: int | None = None  # keep only every so many states, and compute the rest again

    def __str__(self) -> str:
        """Such as "hoisted, paired, unroll 25"."""
        changed = [
            (f.name, getattr(self, f.name))
            for f in fields(self)
            if getattr(self, f.name) != f.default
        ]
        return (
            ", ".join(name if value is True else f"{name} {value}" for name, value in changed)
            or "simple"
        )


LAYOUTS = {
    "cpu": Layout(),
    # A product of one row is bound by reading the weights, so the loop reads only W_h.
    "cpu, one sequence": Layout(hoisted=True),
    # Computing z again is as fast as reading it back from memory, and takes a fraction of the room.
    "cpu, long": Layout(chunk=25),
    # Unrolled, a step is one product and one kernel. More steps only take longer to compile.
    "accelerator": Layout(hoisted=True, paired=True, unroll=25),
}
# Like `jax.default_matmul_precision`, these are settings for a `with` block, which `jit` heeds.
forced = jax.make_user_context(None)  # a layout to take in place of the usual choice
activations = jax.make_user_context(None)  # their dtype in mixed precision

CACHE_BYTES = 6 << 20  # of stored z, past which it falls out of a CPU's cache
NARROW = 256  # the most terms in a sum of z that costs no more to compute again than to read
FEW = 8  # rows; with fewer, a step is the time to read the weights, and that would be paid twice
MEMORY_BYTES = 128 << 20  # of stored z, past which even a wide layer computes it again
VECTOR = 16  # numbers in a register; a product takes far longer over a part-filled one
LONG = 200  # steps; fewer save too little memory to pay for a second forward pass


def choose(shape: tuple[int, ...], hidden: int) -> Layout:
    """For an input of that `shape`, on the device that the program is being traced for."""
    if forced.value:
        return forced.value
    steps, batch, inputs = shape
    device = jax.sharding.get_abstract_mesh().abstract_device or jax.devices()[0]
    if device.platform != "cpu":
        return LAYOUTS["accelerator"]
    room = CACHE_BYTES if hidden + inputs <= NARROW and batch >= FEW else MEMORY_BYTES
    if steps >= LONG and steps * batch * 4 * hidden * 4 >= room:
        return LAYOUTS["cpu, long"]
    return LAYOUTS["cpu, one sequence" if batch == 1 and inputs >= hidden else "cpu"]


def product(a: Float[Array, "m k"], b: Float[Array, "k n"]) -> Float[Array, "m n"]:
    """a·b, with sums of at least 32 bits even where the factors have 16."""
    return jnp.dot(a, b, preferred_element_type=jnp.promote_types(a.dtype, jnp.float32))


def times(matrix: Float[Array, "k n"]) -> Callable[[Array], Array]:
    """The product with `matrix`, whose columns are first filled up to whole vector registers."""
    columns = matrix.shape[1]
    filled = jnp.pad(matrix, [(0, 0), (0, -columns % VECTOR)])
    return lambda rows: product(rows, filled)[:, :columns]


def scan_over(
    step: Callable[[State, Array, PyTree], tuple[State, Array]],
    state: State,
    z: Float[Array, "time batch width"],
    rest: PyTree,
    reverse: bool,
    layout: Layout,
) -> tuple[State, Float[Array, "time batch width"]]:
    """`lax.scan` over z and `rest`, for a step whose output has z's shape.

    Unless it is unrolled, each output takes the place of the z that was just read, and so lands
    in memory that is in the cache already.
    """
    if layout.unroll > 1:
        return lax.scan(
            lambda s, row: step(s, *row), state, (z, rest), reverse=reverse, unroll=layout.unroll
        )

    def in_place(k: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        (state, z), t = carry, len(carry[1]) - 1 - k if reverse else k
        at = partial(
            lax.dynamic_index_in_dim, index=t, keepdims=False, allow_negative_indices=False
        )
        state, output = step(state, at(z), jax.tree.map(at, rest))
        return state, lax.dynamic_update_index_in_dim(z, output, t, 0, allow_negative_indices=False)

    return lax.fori_loop(0, len(z), in_place, (state, z))
