"""Setting JAX up: which devices it uses, and at which precision."""

import functools
import os
from contextlib import suppress

import jax
import joblib
from jaxlib.xla_client import make_cpu_client

from ..errors import SettingError
from .program_cache import keep_programs, quieten

PRECISIONS = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "BF16_BF16_F32"}
PLATFORMS = {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}  # PCA is quickest on the host
REMEDIES = {
    "gpu": "The extra cuda needs NVIDIA's driver 580 or later, and cuda12 needs 525.",
    "tpu": "It needs the extra tpu.",
}
MAX_CPU_DEVICES = 16  # no recipe's batch is large enough for more


def use_devices(device: str = "auto", precision: str = "float32", cache: bool = True) -> str:
    """Set JAX up as the commands do, and say what it may use. Call it before any JAX work.

    Args:
        precision: That of matrix products on an accelerator. Weights and states stay float32.
        cache: Keep compiled programs in the user's cache folder.
    """
    if device not in ("auto", *PLATFORMS):
        raise SettingError(f"Unknown device {device!r}: choose auto, {', '.join(PLATFORMS)}.")
    if precision not in PRECISIONS:
        raise SettingError(f"Unknown precision {precision!r}: choose {', '.join(PRECISIONS)}.")
    if device != "auto":
        jax.config.update("jax_platforms", PLATFORMS[device])
    # JAX would take three quarters of a GPU's memory at once, where a prediction needs megabytes.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        found = all_devices()
        if device not in ("auto", found[0].platform):
            raise RuntimeError(f"it has already started on the {found[0].platform}")
    except (RuntimeError, AssertionError) as error:  # JAX asserts if no platform is left
        raise SettingError(
            f"JAX cannot use the device {device}: {str(error).rstrip('.') or 'it finds none'}. "
            f"{REMEDIES.get(device, 'Check JAX_PLATFORMS.')} Or use `--device` cpu."
        ) from error
    on_cpu = found[0].platform == "cpu"
    precision = "float32" if on_cpu else precision  # XLA's CPU products know no other
    jax.config.update("jax_default_matmul_precision", PRECISIONS[precision])
    if cache and keep_programs() and on_cpu:
        quieten()  # only now, so that JAX has said why it uses no GPU
    return f"{'up to ' * (len(found) > 1)}{len(found)} × {found[0].device_kind}, {precision}"


def claim_cores() -> None:
    """Make each core a device, unless JAX has started or the user has chosen a count.

    A core then runs its share of a batch alone, and does not wait for the others at each step.
    """
    if not _count_is_set():
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", count_cores())


def all_devices() -> list[jax.Device]:
    """JAX's devices on all hosts; or one for each core, if JAX has started with the CPU as one."""
    claim_cores()
    found = jax.devices()
    too_late = not _count_is_set() and len(found) == 1 and found[0].platform == "cpu"
    return _cores() if too_late and count_cores() > 1 else found


def local_devices() -> list[jax.Device]:
    return [device for device in all_devices() if device.process_index == jax.process_index()]


@functools.cache
def _cores() -> list[jax.Device]:
    """A second runtime, beside JAX's own. Only NumPy arrays pass between the two."""
    return make_cpu_client(num_devices=count_cores()).devices()  # type: ignore[attr-defined]


def _count_is_set() -> bool:
    by_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    return by_flag or jax.config.values["jax_num_cpu_devices"] >= 0


@functools.cache
def count_cores() -> int:
    return min(joblib.cpu_count(), MAX_CPU_DEVICES)  # unlike os.cpu_count, it knows of containers


def is_writer() -> bool:
    """Of several processes, only the first writes files."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0
