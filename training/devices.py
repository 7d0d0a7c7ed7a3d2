"""Setting JAX up: its devices, their precision, and a cache of compiled programs."""

import atexit
import functools
import logging
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
import joblib
import platformdirs

from ..errors import SettingError
from ..rnn import layouts

PRECISIONS = ("float32", "tensorfloat32", "bfloat16", "float16")
AMPERE = 8.0  # the first compute capability of NVIDIA's with tensorfloat32 and bfloat16
# The CPU stays available beside an accelerator, since PCA is quickest there.
PLATFORMS = {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}
REMEDIES = {
    "gpu": "The extra cuda needs NVIDIA's driver 580 or later, and cuda12 needs 525.",
    "tpu": "It needs the extra tpu.",
}
MAX_CPU_DEVICES = 16  # no recipe's batch is large enough for more
MAX_CACHE_BYTES = 500 * 10**6  # some thousand programs


def use_devices(device: str = "auto", precision: str = "float32", cache: bool = True) -> str:
    """Set JAX up as the commands do, and say what it may use. Call it before any JAX work.

    Args:
        precision: float32; tensorfloat32, a GPU's faster products; or the mixed precisions
            bfloat16 and float16. The weights and the cell's state always have 32 bits.
        cache: Keep compiled programs in the user's cache folder.
    """
    if device not in ("auto", *PLATFORMS):
        raise SettingError(f"Unknown device {device!r}: choose auto, {', '.join(PLATFORMS)}.")
    if device != "auto":
        jax.config.update("jax_platforms", PLATFORMS[device])
    # JAX would take three quarters of a GPU's memory at once, where a prediction needs megabytes.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        first, *others = all_devices()
        if device not in ("auto", first.platform):
            raise RuntimeError(f"it has already started on the {first.platform}")
    except (RuntimeError, AssertionError) as error:  # JAX asserts if no platform is left
        raise SettingError(
            f"JAX cannot use the device {device}: {str(error).rstrip('.') or 'it finds none'}. "
            f"{REMEDIES.get(device, 'Check JAX_PLATFORMS.')} Or use `--device cpu`."
        ) from error
    if precision not in precisions_of(first):
        raise SettingError(
            f"The device {first.device_kind} has no `--precision` {precision!r}: choose "
            f"{', '.join(precisions_of(first))}."
        )
    products, activations = settings_for(precision, first)
    jax.config.update("jax_default_matmul_precision", products)
    layouts.activations.set_global(activations)
    if cache and not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # the home folder may be read-only
            _cache_programs(quiet=first.platform == "cpu")
    count = f"up to {1 + len(others)}" if others else "1"
    return f"{count} × {first.device_kind}, {precision}"


def precisions_of(device: jax.Device) -> list[str]:
    """A CPU runs the mixed ones even if it must emulate them."""
    if device.platform == "tpu":
        return ["float32", "bfloat16"]
    if device.platform == "cpu":
        return ["float32", "bfloat16", "float16"]
    if float(device.compute_capability) < AMPERE:
        return ["float32", "float16"]
    return list(PRECISIONS)


def settings_for(precision: str, device: jax.Device) -> tuple[str | None, str | None]:
    """JAX's name for the precision of 32-bit products, and the activations' type if it has 16."""
    products = "high" if precision == "tensorfloat32" else "highest"
    # A CPU's products are float32 anyway, and "highest" makes those of one row ten times slower.
    return (
        None if device.platform == "cpu" else products,
        precision if precision.endswith("16") else None,
    )


@contextmanager
def in_precision(precision: str, device: jax.Device) -> Iterator[None]:
    """The precision that `use_devices` would set, for one `with` block."""
    products, activations = settings_for(precision, device)
    with jax.default_matmul_precision(products), layouts.activations(activations):
        yield


def claim_cores() -> None:
    """Make each core a device, unless JAX has started or the user has chosen a count.

    A core then runs its share of a batch alone, and does not wait for the others at each step.
    """
    if not _count_is_set():
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", _count_cores())


def all_devices() -> list[jax.Device]:
    """JAX's devices on all hosts, with each core of a CPU as a device of its own."""
    claim_cores()
    devices = jax.devices()
    started_too_early = not _count_is_set() and len(devices) == 1 and devices[0].platform == "cpu"
    if started_too_early and _count_cores() > 1:
        return _second_runtime()
    return devices


def local_devices() -> list[jax.Device]:
    return [device for device in all_devices() if device.process_index == jax.process_index()]


def is_writer() -> bool:
    """Of several processes, only the first writes files."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0


@functools.cache
def _second_runtime() -> list[jax.Device]:
    """A device for each core, beside JAX's single one. Only NumPy arrays pass between the two."""
    try:
        from jaxlib.xla_client import make_cpu_client

        return make_cpu_client(num_devices=_count_cores()).devices()  # type: ignore[attr-defined]
    except ImportError, TypeError:  # that function is private, so it may move or change
        return jax.devices()


def _count_is_set() -> bool:
    by_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    return by_flag or jax.config.values["jax_num_cpu_devices"] >= 0


@functools.cache
def _count_cores() -> int:
    return min(joblib.cpu_count(), MAX_CPU_DEVICES)  # unlike os.cpu_count, it knows of containers


def _cache_programs(quiet: bool) -> None:
    """Keep compiled programs from one run to the next, in the user's private cache folder."""
    folder = platformdirs.user_cache_path("wearcast") / "compiled"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)  # whoever can write here can run code
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    # JAX warns of a file that a full disk cut short, and compiles its program again.
    warnings.filterwarnings("ignore", "Error reading persistent compilation cache")
    events: Counter[str] = Counter()
    jax.monitoring.register_event_listener(lambda event, **_: events.update([event]))
    atexit.register(_tidy_cache, folder, set(folder.iterdir()), events)

    # On a CPU, XLA logs a page at each hit, since it mistakes our tuning for missing CPU features.
    if quiet and jax.config.values["jax_logging_level"] in (None, "NOTSET"):
        jax.config.update("jax_logging_level", "CRITICAL")
        for name in ("jax", "jaxlib"):  # silence only the C++ part
            logging.getLogger(name).setLevel(logging.WARNING)


def _tidy_cache(folder: Path, files_before: set[Path], events: Counter[str]) -> None:
    """Empty the cache if it has grown too large, or holds a damaged file.

    Each miss adds a file, unless a damaged one is in the way. JAX never replaces that.
    """
    with suppress(OSError):  # another process may be emptying it too
        files = set(folder.iterdir())
        damaged = len(files - files_before) < events["/jax/compilation_cache/cache_misses"]
        if damaged or sum(file.stat().st_size for file in files) > MAX_CACHE_BYTES:
            for file in files:
                file.unlink()
