"""Which devices run the work, and how a batch and an ensemble are divided among them."""

import os
from collections.abc import Callable
from contextlib import suppress

import jax
import joblib
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding
from jax.stages import Wrapped
from jaxtyping import PyTree

from ..errors import SettingError

PRECISIONS = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "BF16_BF16_F32"}
PLATFORMS = {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}  # PCA always needs the host
MIN_ROWS = 8  # with fewer rows a device, reading the weights costs more than the arithmetic
CACHED_ROWS = 64  # of a batch, whose activations stay in a core's cache
MAX_CPU_DEVICES = 16  # no recipe's batch gives more of them MIN_ROWS each


def use_devices(device: str = "auto", precision: str = "float32", cache: bool = True) -> str:
    """Set JAX up as the commands do, and say what it will use. Call it before any JAX work.

    `precision` is that of matrix products; weights and states stay float32.
    `cache` keeps compiled programs in the user's cache folder.
    """
    if device not in ("auto", *PLATFORMS):
        raise SettingError(f"Unknown device {device!r}: choose auto, {', '.join(PLATFORMS)}.")
    if precision not in PRECISIONS:
        raise SettingError(f"Unknown precision {precision!r}: choose {', '.join(PRECISIONS)}.")
    if device != "auto":
        jax.config.update("jax_platforms", PLATFORMS[device])
    jax.config.update("jax_default_matmul_precision", PRECISIONS[precision])
    if cache and not jax.config.values["jax_compilation_cache_dir"]:
        _cache_programs()
    claim_cores()
    try:
        found = jax.devices()
    except RuntimeError:
        found = []
    if not found or device not in ("auto", found[0].platform):
        raise SettingError(
            f"JAX finds no {device} device. Install wearcast's cuda or tpu extra, "
            "or use --device cpu."
        )
    return f"{len(found)} × {found[0].device_kind}, {precision}"


def _cache_programs() -> None:
    folder = platformdirs.user_cache_path("wearcast") / "compiled"
    with suppress(OSError):  # a read-only home costs only the compile time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # whoever can write here can run code
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        if jax.config.values["jax_logging_level"] in (None, "NOTSET"):
            # On each hit, XLA logs a page about tuning hints that it mistakes for CPU features.
            jax.config.update("jax_logging_level", "CRITICAL")


def claim_cores() -> None:
    """Make each core a device, unless JAX has started or the user has chosen a count.

    A core then runs its share of a batch alone, and does not wait for the others at each step.
    """
    chosen = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        cores = joblib.cpu_count()  # unlike os.cpu_count, it knows of a container's limits
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(cores, MAX_CPU_DEVICES))


def join_cluster(coordinator: str, processes: int, process_id: int) -> None:
    """Train together with other machines. Call it before `use_devices`, in every process."""
    if not 0 <= process_id < processes:
        raise SettingError(f"--process-id is {process_id}: give 0 to {processes - 1}.")
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        coordinator_bind_address=coordinator,  # the default listens on every interface
        cluster_detection_method="deactivate",
    )


def is_writer() -> bool:
    """Of several processes, only the first writes files."""
    return jax.process_index() == 0


def make_mesh(members: int, batch: int, devices: list[jax.Device] | None = None) -> Mesh:
    """Members go to separate devices first, since they exchange nothing; then rows of the batch."""
    devices = devices or jax.devices()
    hosts = len({device.process_index for device in devices})
    by_host = np.array(sorted(devices, key=lambda d: (d.process_index, d.id))).reshape(hosts, -1)
    local = by_host.shape[1]
    slices = max(1, batch // (MIN_ROWS * hosts))
    shapes = [(m, min(local // m, slices)) for m in range(1, local + 1) if members % m == 0]
    m, b = max(shapes, key=lambda shape: (shape[0] * shape[1], shape[0]))
    grid = by_host[:, : m * b].reshape(hosts, m, b).swapaxes(0, 1).reshape(m, hosts * b)
    return Mesh(grid, ("member", "batch"))


def count_slices(mesh: Mesh, batch: int) -> int:
    """Into how many slices of about CACHED_ROWS a core cuts its share of the batch."""
    rows = batch / mesh.shape["batch"]
    return int(np.ceil(rows / CACHED_ROWS)) if _on_cpu(mesh) and rows > 2 * CACHED_ROWS else 1


def jit_sharded(function: Callable, mesh: Mesh, in_specs: PyTree, out_specs: PyTree) -> Wrapped:
    """Compile a function of one device's share of its arguments."""
    options = {"xla_cpu_prefer_vector_width": 512} if _on_cpu(mesh) else None
    sharded = jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
    )
    return jax.jit(sharded, out_shardings=NamedSharding(mesh, out_specs), compiler_options=options)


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
