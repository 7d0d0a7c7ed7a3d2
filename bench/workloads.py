"""The recipes' training and inference on made-up data, at sizes that a benchmark may vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import jax
import numpy as np

from .. import gearbox, rul
from ..data import simulate
from ..data.options import Options
from ..data.windows import window_rows
from ..gearbox.waveform import window_loss
from ..models.method import METHODS
from ..models.recipe import NetworkRecipe, Settings
from ..rnn import Architecture
from ..rul.history.streaming import read_histories
from ..rul.windowed import WindowLoss
from ..training import Ensemble, Task
from ..training.trainer import STEPS_PER_CALL, Trainer

EXAMPLES = 2048
INFERENCE_STEPS = 4  # batches for each training step, since one takes about a quarter of the time
# A rough model of a step's time, which only sets how many steps are timed:
FLOP_RATE = {"cpu": 2e11, "accelerator": 2e12}
SECONDS_A_TIME_STEP = {"cpu": 5e-6, "accelerator": 2e-5}


@dataclass(frozen=True)
class Workload:
    """A recipe of the papers: one output for the squared error, more for cross-entropy."""

    recipe: NetworkRecipe
    length: int
    inputs: int = 1
    outputs: int = 1
    every_step = False  # has it an output at each step?

    def task(self, examples: int) -> Task:
        """With so many examples in an epoch."""
        rows, recipe = self._rows(self.inputs), self.recipe
        new_task = partial(
            Task, recipe.architecture(self.inputs, self.outputs), recipe, length=self.length
        )
        if self.outputs == 1:
            loss, first = WindowLoss(self.length), self.length
            return new_task(
                loss,
                (rows, rows[:, 0]),
                lambda rng, _: first + rng.integers(EXAMPLES, size=examples),
            )
        x = rows[window_rows(self.length + np.arange(EXAMPLES), self.length).T]
        labels = np.arange(EXAMPLES, dtype=np.int32) % self.outputs
        return new_task(
            window_loss, (x, labels), lambda rng, _: rng.integers(EXAMPLES, size=examples)
        )

    def trainer(self, steps: int) -> Trainer:
        return Trainer(self.task(steps * self.recipe.batch), 0)

    def reader(self, sequences: int, ensemble: Ensemble, most: int) -> Callable[[], object]:
        """Inference on so many sequences, in batches of `most` at most."""
        ends = self.length + np.arange(sequences) % EXAMPLES
        rows, windows = (
            self._rows(ensemble.architecture.inputs),
            partial(window_rows, length=self.length),
        )
        return partial(ensemble.read, rows, windows, ends, most=most)

    @property
    def architecture(self) -> Architecture:
        return self.recipe.architecture(self.inputs, self.outputs)

    def ensemble(self) -> Ensemble:
        return Ensemble.create(self.architecture, self.recipe.members, 0)

    def flops(self, training: bool) -> float:
        """Of the LSTM's products in one step. The first layer's input needs no gradient."""
        a, total = self.architecture, 0.0
        inputs, directions = a.inputs, 1 + a.bidirectional
        for number, hidden in enumerate(a.layers):
            width = 3 * (hidden + inputs) - inputs * (number == 0) if training else hidden + inputs
            total += 2 * width * 4 * hidden * directions
            inputs = hidden * directions
        return total * self.recipe.batch * self.length * self.recipe.members

    def steps(self, seconds: float = 1) -> int:
        """Enough to take about so long, and to hide the cost of a call as an epoch does."""
        kind = "cpu" if jax.default_backend() == "cpu" else "accelerator"
        loop = SECONDS_A_TIME_STEP[kind] * self.length * len(self.architecture.layers)
        return int(
            np.clip(seconds / (self.flops(True) / FLOP_RATE[kind] + loop), 2, STEPS_PER_CALL)
        )

    def _rows(self, inputs: int) -> np.ndarray:
        return np.random.default_rng(0).standard_normal(
            (EXAMPLES + self.length, inputs), np.float32
        )


@dataclass(frozen=True)
class History(Workload):
    """With its own features, noise, masks and loss, from a simulated fleet."""

    every_step = True

    def task(self, examples: int) -> Task:
        task = _own_task(self.recipe, _fleet)

        def draw(rng: np.random.Generator, member: int) -> np.ndarray:
            return np.resize(task.draw(rng, member), (examples, self.length))

        return replace(task, draw=draw, validation=None)

    def reader(self, sequences: int, ensemble: Ensemble, most: int) -> Callable[[], object]:
        lengths = np.full(sequences, self.length)
        x = np.resize(
            self._rows(ensemble.architecture.inputs),
            (1, lengths.sum(), ensemble.architecture.inputs),
        )
        return partial(read_histories, ensemble, x, lengths)

    @property
    def architecture(self) -> Architecture:
        return _own_task(self.recipe, _fleet).architecture


@dataclass(frozen=True)
class Spectrum(Workload):
    """With its own changes to each spectrum, from simulated recordings. A step is a band."""

    def task(self, examples: int) -> Task:
        task = _own_task(self.recipe.override({"bands": self.length}), _recordings)

        def draw(rng: np.random.Generator, member: int) -> np.ndarray:
            drawn = task.draw(rng, member)
            return np.resize(drawn, (examples, *drawn.shape[1:]))

        return replace(task, draw=draw, validation=None)

    @property
    def architecture(self) -> Architecture:
        return self.task(1).architecture


WORKLOADS = {
    "pca-blstm": Workload(rul.RECIPES["pca-blstm"], 50, inputs=12),
    "blstm-time": Workload(gearbox.RECIPES["blstm-time"], 1000, outputs=2),
    "blstm-freq": Workload(gearbox.RECIPES["blstm-freq"], 50, outputs=2),
    "history": History(rul.RECIPES["history"].override({"layers": 64}), 320),  # as on C-MAPSS
    "spectrum": Spectrum(gearbox.RECIPES["spectrum"], 7),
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


def _fleet() -> Options:
    return {"source": simulate.fleet()}


def _recordings() -> Options:
    rate, cases = 2**15, [(fault, speed) for fault in simulate.FAULTS for speed in (20, 24, 28)]
    recordings = [simulate.gearbox(*case, rate=rate) for case in cases]
    return {"source": recordings, "labels": [fault for fault, _ in cases], "rate": rate}


@cache
def _own_task(recipe: NetworkRecipe, simulated: Callable[[], Options]) -> Task:
    """What train.py would give the loop."""
    method, rng = METHODS[recipe.method], np.random.default_rng(0)
    data = method.read_training(recipe=recipe, **simulated())
    fold = method.split(data, recipe, rng)
    task = method.fit_features(data, fold, recipe).task(data, fold, rng)
    assert task
    return task
