"""A whole scan as one GPU kernel, written in Pallas.

Under `lax.scan` a GPU launches two kernels for each time step, and each launch takes longer than
its arithmetic. Here one block of 128 threads takes one sequence from its first step to its last.
Thread j is hidden unit j: it keeps that unit's state, and as many of its weights as fit, in its own
registers. At each step the threads exchange only the vector that the weights multiply.

The sums are plain float32, without tensor cores, so the kernel is as exact as `plain_scan`.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float, PyTree

from .cell import State
from .layouts import THREADS

# Rows of W, of four numbers each, that a thread holds itself. It has 255 registers in all.
ROWS_IN_REGISTERS = 44

Ref = PyTree  # Pallas's handle on a piece of the GPU's memory
Vectors = Sequence[Float[Array, " threads"]]  # one for a state, or four for the gates
Times = Callable[[Vectors], Vectors]
Step = Callable[[Times, State, list[Vectors]], tuple[State, list[Vectors]]]


def scan_in_kernel(
    step: Step,
    W: Float[Array, "hidden four_hidden"],
    state: State,
    inputs: list[Float[Array, "time batch _width"]],
    outputs: list[Float[Array, "time batch _width"]],
    reverse: bool,
) -> tuple[State, list[Float[Array, "time batch _width"]]]:
    """Like `lax.scan`, for a `step` that takes one sequence at a time.

    `step(times, state, row)` gets a row of each of the `inputs`, and gives the next state and a
    row of each output. `times(v)` is the product of v with each of the four blocks of W's columns;
    given four vectors, it takes one for each block. Of `outputs`, only the shapes and types count.
    """
    steps, batch, hidden = len(inputs[0]), *state.h.shape

    def widen(array: Array) -> Array:
        """Cut the last axis into vectors of `hidden` numbers, and fill each up to THREADS."""
        array = array.reshape(*array.shape[:-1], -1, hidden)
        return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, THREADS - hidden)])

    def time(count: Array | int) -> Array:
        count = jnp.minimum(count, steps - 1)
        return steps - 1 - count if reverse else count

    def block(W_ref: Ref, start_ref: Ref, *refs: Ref) -> None:
        input_refs = refs[: len(inputs)]
        end_ref, *output_refs, shared_W, shared_v = refs[len(inputs) :]
        sequence, times = lax.axis_index("sequence"), _load_weights(W_ref, shared_W, shared_v)

        def read(count: Array | int) -> list[Vectors]:
            return [_load(ref, time(count), sequence) for ref in input_refs]

        def one_step(count: Array, carry: tuple[State, list[Vectors]]) -> tuple:
            state, row = carry
            next_row = read(count + 1)  # asked for now, so that it arrives during this step
            state, results = step(times, state, row)
            for ref, vectors in zip(output_refs, results, strict=False):
                _store(ref, vectors, time(count), sequence)
            return state, next_row

        end, _ = lax.fori_loop(0, steps, one_step, (State(*_load(start_ref, sequence)), read(0)))
        _store(end_ref, end, sequence)

    start = jnp.concatenate(state, axis=-1)
    results = plgpu.kernel(
        block,
        out_type=[jax.eval_shape(widen, array) for array in (start, *outputs)],
        scratch_types=[
            plgpu.SMEM((max(1, hidden - ROWS_IN_REGISTERS), 4, THREADS), jnp.float32),
            plgpu.SMEM((4, THREADS), jnp.float32),
        ],
        grid=(batch,),
        grid_names=("sequence",),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(*map(widen, (W, start, *inputs)))
    end, *results = (array[..., :hidden].reshape(*array.shape[:-2], -1) for array in results)
    return State(*jnp.split(end, 2, axis=-1)), results


def _load_weights(W_ref: Ref, shared_W: Ref, shared_v: Ref) -> Times:
    """Bring W onto the chip, once for all steps, and return the product with it."""
    rows = W_ref.shape[0]
    in_registers = [_load(W_ref, k) for k in range(min(rows, ROWS_IN_REGISTERS))]
    first_shared = len(in_registers)

    @pl.loop(first_shared, rows)
    def _(k: Array) -> None:
        _store(shared_W, _load(W_ref, k), k - first_shared)

    def times(vectors: Vectors) -> Vectors:
        # Each thread needs all the numbers of a vector, so they pass through shared memory.
        _store(shared_v, [vector.astype(W_ref.dtype) for vector in vectors])

        def add_row(k: Array | int, sums: Vectors, row: Vectors) -> Vectors:
            v = [shared_v[part, k] for part in range(len(vectors))]
            return _multiply_add(sums, row, v if len(v) == 4 else v * 4)

        sums: Vectors = [jnp.zeros_like(vectors[0])] * 4
        for k, row in enumerate(in_registers):
            sums = add_row(k, sums, row)
        return lax.fori_loop(
            first_shared,
            rows,
            lambda k, sums: add_row(k, sums, _load(shared_W, k - first_shared)),
            sums,
            unroll=True,
        )

    return times


@jax.jit  # so that JAX traces it once, and not for each row
def _multiply_add(sums: Vectors, row: Vectors, v: Sequence[Array]) -> Vectors:
    return [total + w * factor for total, w, factor in zip(sums, row, v, strict=True)]


def _load(ref: Ref, *index: Array | int) -> Vectors:
    return [ref[*index, part].astype(jnp.float32) for part in range(ref.shape[-2])]


def _store(ref: Ref, vectors: Vectors, *index: Array | int) -> None:
    for part, vector in enumerate(vectors):
        ref[*index, part] = vector.astype(ref.dtype)
