"""Timing the training loop and inference, on the path that `fit` and `predict` take."""

import platform
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np
from jax.sharding import PartitionSpec

from ..models.method import Figures
from ..training.mesh import jit_sharded, make_mesh
from .workloads import INFERENCE_STEPS, WORKLOADS, Workload

SECONDS = 0.3  # of one timing, about

__all__ = ["WORKLOADS", "environment", "measure", "product_rate", "seconds"]


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def product_rate() -> float:
    """FLOP/s of large matrix products on all devices at once, at the precision in force."""
    mesh = make_mesh(1, 2**16)
    spec, rates = PartitionSpec("batch"), []
    for size in (256, 512, 1024) if jax.default_backend() == "cpu" else (4096, 8192):
        count = max(4, int(2e10 / size**3))
        chain = jit_sharded(
            lambda a, n=count: jax.lax.fori_loop(0, n, lambda _, b: b @ a, a), mesh, spec, spec
        )
        # Rows that sum to one keep the chain from overflowing.
        a = np.random.default_rng(0).dirichlet(np.ones(size), mesh.size * size).astype(np.float32)
        a = jax.device_put(a, jax.NamedSharding(mesh, spec))
        rates.append(
            2 * size**3 * count * mesh.size / min(seconds(partial(chain, a)) for _ in range(3))
        )
    return max(rates)


def environment(description: str) -> Figures:
    """What results from several machines must name, to be set side by side."""
    device, precision = description.removeprefix("up to ").rsplit(", ", 1)
    return {
        "device": device,
        "processor": _processor(),
        "precision": precision,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("wearcast", "jax", "jaxlib", "flax", "optax")},
    }


def _processor() -> str:
    """JAX calls every CPU "cpu"."""
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return (
            next(line for line in lines if line.startswith("model name")).split(":", 1)[1].strip()
        )
    return platform.processor() or platform.machine()


def measure(workload: Workload, tuned: bool, rate: float, repeats: int = 3) -> Figures:
    """`rate` is `product_rate`'s, of which the shares are taken."""
    workload = replace(workload, recipe=replace(workload.recipe, tuned=tuned))
    recipe, steps, ensemble = workload.recipe, workload.steps(SECONDS), workload.ensemble()
    trainer, batches = workload.trainer(steps), INFERENCE_STEPS * steps
    read = workload.reader(batches * recipe.batch, ensemble, recipe.batch)
    start = time.perf_counter()
    program = trainer.train.lower(trainer.state, *next(trainer.calls(0))).compile()
    compile_seconds, memory = time.perf_counter() - start, program.memory_analysis()
    train, infer = (
        np.median([seconds(job) for _ in range(repeats + 1)][1:]) / count
        for job, count in ((partial(trainer.epoch, 0), steps), (read, batches))
    )
    assert memory is not None
    held = memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes
    return {
        "recipe": recipe.name,
        "batch": recipe.batch,
        "length": workload.length,
        "layers": recipe.layers,
        "members": recipe.members,
        "scan": "tuned" if tuned else "plain",
        "devices": trainer.mesh.size,
        "compile_s": compile_seconds,
        "peak_mb": held * trainer.mesh.size / 1e6,
        "train_ms": 1e3 * train,
        "train_per_s": recipe.batch / train,
        "train_gflops": workload.flops(True) / train / 1e9,
        "train_share": workload.flops(True) / train / rate,
        "infer_ms": 1e3 * infer,
        "infer_per_s": recipe.batch / infer,
        "infer_share": workload.flops(False) / infer / rate,
    }
