"""Timing the programs that `fit` and `predict` run, with their data already on the device."""

import platform
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np
from jax.sharding import PartitionSpec as P
from jax.stages import Lowered

from ..models.method import Figures
from ..training.devices import all_devices
from ..training.ensemble import BATCHES_PER_CALL
from ..training.mesh import jit_sharded, make_mesh
from ..training.trainer import STEPS_PER_CALL, Trainer
from .workloads import Workload

SECONDS = 0.2  # of one timing, about
REPEATS = 5
MAX_ROWS = 2**24  # steps × batch × length in one call, which bounds the memory of its input


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def product_rate(dtype: str = "float32") -> float:
    """FLOP/s of large matrix products, on all devices at once. It is the roof for all else."""
    mesh, spec, rates = make_mesh(1, 2**16), P("batch"), []
    for size in (256, 512, 1024) if jax.default_backend() == "cpu" else (4096, 8192):
        count = max(8, int(1e10 / size**3))
        chain = jit_sharded(
            lambda a, n=count: jax.lax.fori_loop(0, n, lambda _, b: b @ a, a), mesh, spec, spec
        )
        # A variance of 1 / size keeps the chain from overflowing.
        a = np.random.default_rng(0).standard_normal((mesh.size * size, size), np.float32)
        a = jax.device_put((a / size**0.5).astype(dtype), jax.NamedSharding(mesh, spec))
        fastest = min(seconds(partial(chain, a)) for _ in range(3))
        rates.append(2 * size**3 * count * mesh.size / fastest)
    return max(rates)


def environment(description: str) -> Figures:
    """What results from several machines must name, to be set side by side."""
    device, precision = description.removeprefix("up to ").rsplit(", ", 1)
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):  # JAX calls every CPU "cpu", and Linux knows more
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return {
        "device": device,
        "processor": processor,
        "precision": precision,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("wearcast", "jax", "jaxlib", "flax", "optax")},
    }


class Training:
    """A workload's compiled training steps. Calling it takes `steps` of them."""

    def __init__(self, workload: Workload, trainer: Trainer):
        self.trainer, self.batch, self.devices = trainer, workload.recipe.batch, trainer.mesh.size
        *self.arguments, self.most = trainer.state, *next(trainer.calls(0))
        start = time.perf_counter()
        self.lowered = trainer.train.lower(*self.arguments, self.most)
        self.program = self.lowered.compile()
        self.compile_seconds = time.perf_counter() - start

    def take(self, steps: int) -> jax.Array:
        """Each member's summed loss and weight over the first `steps` steps."""
        return self.program(*self.arguments, np.int32(steps))[1]

    @cached_property
    def steps(self) -> int:
        """Enough to fill SECONDS, which hides the cost of a call as an epoch does."""
        one = min(seconds(partial(self.take, 1)) for _ in range(2))
        return int(np.clip(SECONDS / one, 2, self.most))

    def __call__(self) -> jax.Array:
        return self.take(self.steps)


class Inference:
    """A workload's compiled inference at its own batch. Calling it reads `steps` batches."""

    def __init__(self, workload: Workload, steps: int, devices: list[jax.Device] | None = None):
        ensemble, batch, self.steps = workload.ensemble(), workload.recipe.batch, steps
        program, weights, mesh = ensemble.reader(batch, workload.forward, devices)
        self.batch, self.devices = batch + -batch % mesh.shape["batch"], mesh.size
        shape = steps, workload.length, self.batch, ensemble.architecture.inputs
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        self.arguments = weights, jax.device_put(x, jax.NamedSharding(mesh, P(None, None, "batch")))
        self.lowered = program.lower(*self.arguments)
        self.program = self.lowered.compile()

    def __call__(self) -> jax.Array:
        return self.program(*self.arguments)


def steps_in_a_call(workload: Workload) -> int:
    return int(np.clip(MAX_ROWS // (workload.recipe.batch * workload.length), 2, STEPS_PER_CALL))


def milliseconds(job: Training | Inference) -> list[float]:
    """For one batch, in each of the repeats. A first call warms up, and does not count."""
    return [1e3 * seconds(job) / job.steps for _ in range(REPEATS + 1)][1:]


def layouts_in(program: Lowered) -> str:
    """The layouts that a program really holds. `tuned_scan` names them, for profiles too."""
    names = re.findall(r"layout<(.*?)>", program.as_text(debug_info=True))
    return "; ".join(dict.fromkeys(names)) or "plain"


def measure(
    workload: Workload, rate: float, count: int | None = None, profile: Path | None = None
) -> Figures:
    """One row of `bench`.

    Args:
        rate: `product_rate`'s result, of which the shares are taken.
        count: Spread the work over so many devices. By default it takes those that help.
        profile: A folder for a trace of one more call.
    """
    recipe, devices = workload.recipe, all_devices()[:count] if count else None
    training = Training(workload, workload.trainer(steps_in_a_call(workload), devices))
    batches = min(BATCHES_PER_CALL, 2 * training.steps, training.most)
    inference = Inference(workload, int(batches), devices)
    memory = training.program.memory_analysis()
    assert memory is not None
    held = memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes
    row: Figures = {
        "recipe": recipe.name,
        "batch": recipe.batch,
        "length": workload.length,
        "layers": recipe.layers,
        "members": recipe.members,
        "scan": "tuned" if recipe.tuned else "plain",
        "devices": training.devices,
        "compile_s": training.compile_seconds,
        "peak_mb": held * training.devices / 1e6,
    }
    jobs: dict[str, Training | Inference] = {"train": training, "infer": inference}
    for name, job in jobs.items():
        times = milliseconds(job)
        median = float(np.median(times))
        flops = 1e3 * workload.flops(job is training) * job.batch / median
        figures = {
            "batch": job.batch,
            "devices": job.devices,
            "layout": layouts_in(job.lowered),
            "ms": median,
            "ms_min": min(times),
            "ms_max": max(times),
            "per_s": 1e3 * job.batch / median,
            "step_us": 1e3 * median / workload.length / len(recipe.layers),
            "gflops": flops / 1e9,
            "share": flops / (rate * job.devices / len(all_devices())),
        }
        row |= {f"{name}_{key}": value for key, value in figures.items()}
    if profile:
        name = f"{recipe.name}-{row['scan']}-{recipe.batch}x{workload.length}x{recipe.layers[0]}"
        with jax.profiler.trace(
            profile / f"{name}-on-{training.devices}", create_perfetto_trace=True
        ):
            jax.block_until_ready([training.take(2), inference()])
    return row
