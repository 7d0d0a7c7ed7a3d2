"""Timing the training loop and inference, on the path that `fit` and `predict` take."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np
from jax.sharding import PartitionSpec

from .. import gearbox, rul
from ..data.windows import window_rows
from ..gearbox.waveform import window_loss
from ..models.method import Figures
from ..models.recipe import NetworkRecipe, Settings
from ..rul.windowed import WindowLoss
from ..training import Ensemble, Task
from ..training.devices import MIN_ROWS, jit_sharded, make_mesh
from ..training.trainer import STEPS_PER_CALL, Trainer

EXAMPLES = 2048


@dataclass(frozen=True)
class Workload:
    recipe: NetworkRecipe
    length: int
    inputs: int
    outputs: int = 1  # one for the squared error, more for cross-entropy

    def flops(self, training: bool) -> float:
        """Of the LSTM's products in one step. The first layer's input needs no gradient."""
        r, total, inputs = self.recipe, 0.0, self.inputs
        for number, hidden in enumerate(r.layers):
            width = 3 * (hidden + inputs) - inputs * (number == 0) if training else hidden + inputs
            total += 2 * width * 4 * hidden * (1 + r.bidirectional)
            inputs = hidden * (1 + r.bidirectional)
        return total * r.batch * self.length * r.members

    def steps(self) -> int:
        """Enough to take a second or so, and to hide the cost of a call as an epoch does."""
        rate = 3e11 if jax.default_backend() == "cpu" else 5e12
        return int(np.clip(rate / (self.flops(True) + 2e6 * self.length), 4, STEPS_PER_CALL))

    def ensemble(self) -> Ensemble:
        return Ensemble.create(
            self.recipe.architecture(self.inputs, self.outputs), self.recipe.members, 0
        )

    def rows(self) -> np.ndarray:
        return np.random.default_rng(0).standard_normal(
            (EXAMPLES + self.length, self.inputs), np.float32
        )

    def trainer(self, steps: int) -> Trainer:
        rows, count = self.rows(), steps * self.recipe.batch
        new_task = partial(Task, self.recipe.architecture(self.inputs, self.outputs), self.recipe)
        if self.outputs == 1:
            task = new_task(
                WindowLoss(self.length),
                (rows, rows[:, 0]),
                lambda rng, _: self.length + rng.integers(EXAMPLES, size=count),
            )
        else:
            x = rows[window_rows(self.length + np.arange(EXAMPLES), self.length).T]
            task = new_task(
                window_loss,
                (x, np.arange(EXAMPLES, dtype=np.int32) % self.outputs),
                lambda rng, _: rng.integers(EXAMPLES, size=count),
            )
        return Trainer(task, 0)

    def reader(self, steps: int, ensemble: Ensemble) -> Callable[[], object]:
        ends = self.length + np.arange(steps * self.recipe.batch) % EXAMPLES
        return partial(
            ensemble.read,
            self.rows(),
            partial(window_rows, length=self.length),
            ends,
            most=self.recipe.batch,
        )


WORKLOADS = {
    "pca-blstm": Workload(rul.RECIPES["pca-blstm"], 50, 12),
    "blstm-time": Workload(gearbox.RECIPES["blstm-time"], 1000, 1, 2),
    "blstm-freq": Workload(gearbox.RECIPES["blstm-freq"], 50, 1, 2),
    "history": Workload(rul.RECIPES["history"], 320, 11),
}


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def product_rate() -> float:
    """FLOP/s of large matrix products on all devices at once, at the precision in force."""
    mesh = make_mesh(1, MIN_ROWS * jax.device_count())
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


def measure(workload: Workload, tuned: bool, rate: float, repeats: int = 3) -> Figures:
    workload = replace(workload, recipe=replace(workload.recipe, tuned=tuned))
    recipe, steps, ensemble = workload.recipe, workload.steps(), workload.ensemble()
    trainer, read = workload.trainer(steps), workload.reader(4 * steps, ensemble)
    start = time.perf_counter()
    program = trainer.train.lower(trainer.state, *next(trainer.calls(0))).compile()
    compile_seconds, memory = time.perf_counter() - start, program.memory_analysis()
    train = np.median([seconds(partial(trainer.epoch, 0)) for _ in range(repeats + 1)][1:]) / steps
    infer = np.median([seconds(read) for _ in range(repeats + 1)][1:]) / (4 * steps)
    assert memory is not None
    held = memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes
    return {
        "recipe": recipe.name,
        "batch": recipe.batch,
        "length": workload.length,
        "layers": recipe.layers,
        "members": recipe.members,
        "scan": "tuned" if tuned else "plain",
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


def variations(
    name: str, batches: list[int], lengths: list[int], widths: list[int], settings: Settings
) -> list[Workload]:
    """A recipe's workload at each combination of the sizes given; an empty list keeps its own."""
    base = WORKLOADS[name]
    recipe = base.recipe.override(settings)
    return [
        replace(base, length=length, recipe=recipe.override({"batch": batch, "layers": layers}))
        for batch in batches or [recipe.batch]
        for length in lengths or [base.length]
        for layers in [(width,) * len(recipe.layers) for width in widths] or [recipe.layers]
    ]
