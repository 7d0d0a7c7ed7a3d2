"""How a batch and an ensemble are divided among the devices."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jax.stages import Wrapped
from jaxtyping import PyTree

from ..rnn import Architecture
from .devices import all_devices
from .halves import AXIS as DIRECTION

COMPILER_OPTIONS: dict[str, dict[str, str | bool | int]] = {
    "cpu": {"xla_cpu_prefer_vector_width": 512},
    # XLA's usual library of products, YNNPACK, is the slower one once the weights leave the cache.
    "cpu, wide": {"xla_cpu_prefer_vector_width": 512, "xla_cpu_experimental_ynn_fusion_type": ""},
    "gpu": {
        # By default XLA leaves loops out of CUDA graphs, and the host then launches each kernel.
        "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,WHILE",
        # With this fusion, XLA takes a loop out of the graph again.
        "xla_gpu_enable_dynamic_slice_fusion": False,
        # Triton splits a step's small product into three kernels, where cuBLAS takes one.
        "xla_gpu_enable_triton_gemm": False,
    },
}
CPU_ROWS = 8  # the fewest rows of a batch for a core; fewer leave it waiting for the weights
# An accelerator takes no longer for so many rows than for one, so a second would only add waiting.
ACCELERATOR_ROWS = 256
# With under 16 rows a core, reading the weights takes most of the time, so give each core one
# direction. The same holds for short sequences: their outputs cost less to exchange between the
# cores than the gradient does, up to 16 rows × steps for each hidden unit.
HALVES_ROWS, HALVES_STEPS = 16, 16
WIDE = 192  # hidden units, from which a layer's weights no longer fit into a core's cache
CACHED_ROWS = 64  # a core takes a large batch in slices of so many rows, which stay in its cache


def make_mesh(
    members: int,
    batch: int,
    devices: list[jax.Device] | None = None,
    halves: bool = False,
    spread: bool = False,
) -> Mesh:
    """Members go to separate devices first, since they exchange nothing; then, with `halves`, the
    two directions of each layer; then rows of the batch.

    Each host gives as many devices as the smallest has. A small batch leaves devices idle, where
    they would not help, unless `spread` asks for all of them.
    """
    devices = sorted(devices or all_devices(), key=lambda d: (d.process_index, d.id))
    by_host = [list(group) for _, group in groupby(devices, lambda d: d.process_index)]
    hosts, local, rows = len(by_host), min(map(len, by_host)), CPU_ROWS
    if spread:
        rows = 1
    elif devices[0].platform != "cpu":
        rows = ACCELERATOR_ROWS
        local = min(local, max(1, members * batch // (rows * hosts)))
    slices = max(1, batch // (rows * hosts))
    shapes = [
        (m, d, min(local // (m * d), slices))
        for m in range(1, local + 1)
        for d in ((1, 2) if halves and devices[0].platform == "cpu" else (1,))
        if members % m == 0
    ]
    m, d, b = max(shapes, key=lambda shape: (np.prod(shape), *shape))
    grid = np.array([host[: m * b * d] for host in by_host]).reshape(hosts, m, b, d)
    return Mesh(grid.swapaxes(0, 1).reshape(m, hosts * b, d), ("member", "batch", DIRECTION))


def suits_halves(architecture: Architecture, rows: float, length: int | None) -> bool:
    """Is one direction on each core faster than `rows` of the batch on each? See halves.py."""
    few_outputs = length is not None and rows * length <= HALVES_STEPS * max(architecture.layers)
    return architecture.bidirectional and (rows < HALVES_ROWS or few_outputs)


def is_halved(mesh: Mesh) -> bool:
    return mesh.shape[DIRECTION] == 2


def count_slices(mesh: Mesh, batch: int) -> int:
    """Into how many slices of about CACHED_ROWS a core cuts its share of the batch."""
    rows = batch / mesh.shape["batch"]
    return int(np.ceil(rows / CACHED_ROWS)) if _on_cpu(mesh) and rows > 2 * CACHED_ROWS else 1


def is_wide(architecture: Architecture) -> bool:
    return max(architecture.layers) >= WIDE


def jit_sharded(
    function: Callable, mesh: Mesh, in_specs: PyTree, out_specs: PyTree, wide: bool = False
) -> Wrapped:
    """Compile a function of one device's share of its arguments."""
    platform = mesh.devices.flat[0].platform
    options = COMPILER_OPTIONS.get("cpu, wide" if wide and platform == "cpu" else platform)
    sharded = jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
    )
    inputs, outputs = jax.tree.map(partial(NamedSharding, mesh), (in_specs, out_specs))
    jit = partial(jax.jit, sharded, out_shardings=outputs, compiler_options=options)
    # With the inputs' places declared, NumPy and device arrays share one program. Among several
    # processes, JAX then refuses NumPy arrays.
    return jit(in_shardings=inputs) if jax.process_count() == 1 else jit()


def over_members(function: Callable, mesh: Mesh, *arguments: PyTree) -> PyTree:
    """Map over the first axis: in turn on a CPU, to stay in its cache; at once elsewhere."""
    if len(jax.tree.leaves(arguments)[0]) == 1:
        result = function(*jax.tree.map(lambda a: a[0], arguments))
        return jax.tree.map(lambda a: a[None], result)
    if _on_cpu(mesh):
        return jax.lax.map(lambda member: function(*member), arguments)
    return jax.vmap(function)(*arguments)


def _on_cpu(mesh: Mesh) -> bool:
    return mesh.devices.flat[0].platform == "cpu"


def meet(mesh: Mesh) -> None:
    """Wait for the other hosts in a sum over each row of the mesh.

    A group of devices connects at its first sum, and gives up on a peer after 30 seconds. Later
    sums wait for as long as it takes, so make the first one while the hosts are in step.
    """
    if jax.process_count() > 1:
        total = jit_sharded(lambda one: lax.psum(one, "batch"), mesh, P(), P())
        jax.block_until_ready(total(np.ones(1, np.float32)))
