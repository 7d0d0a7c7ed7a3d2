"""The recipes' training and inference on made-up data, at sizes that a benchmark may vary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import jax
import numpy as np
from jaxtyping import Array, Float

from .. import gearbox, rul
from ..data import simulate
from ..data.options import Options
from ..data.windows import window_rows
from ..gearbox.waveform import window_loss
from ..models.method import METHODS
from ..models.recipe import NetworkRecipe, Settings
from ..rnn import Architecture, Network
from ..rnn.plain import Sequences
from ..rul.windowed import WindowLoss
from ..training import Ensemble, Task
from ..training.trainer import Trainer

EXAMPLES = 2048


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

    def trainer(self, steps: int, devices: list[jax.Device] | None = None) -> Trainer:
        """With so many steps in an epoch."""
        return Trainer(self.task(steps * self.recipe.batch), 0, devices)

    def changed(self, **settings: object) -> Self:
        return replace(self, recipe=self.recipe.override(settings))

    @staticmethod
    def forward(network: Network, x: Sequences) -> Float[Array, "batch ..."]:
        return network(x)

    @property
    def architecture(self) -> Architecture:
        return self.recipe.architecture(self.inputs, self.outputs)

    def ensemble(self) -> Ensemble:
        return Ensemble.create(self.architecture, self.recipe.members, 0)

    def flops(self, training: bool) -> float:
        """Of the LSTM's products for one sequence. The first layer's input needs no gradient."""
        a, total = self.architecture, 0.0
        inputs, directions = a.inputs, 1 + a.bidirectional
        for number, hidden in enumerate(a.layers):
            width = hidden + inputs
            if training:  # forward, and back to the weights and to the inputs
                width = 3 * width - (inputs if number == 0 else 0)
            total += 2 * width * 4 * hidden * directions
            inputs = hidden * directions
        return total * self.length * self.recipe.members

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

    @staticmethod
    def forward(network: Network, x: Sequences) -> Float[Array, "batch ..."]:
        return network.every_step(x)[0].swapaxes(0, 1)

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


def scalings(
    workload: Workload, counts: list[int]
) -> Iterator[tuple[Workload, int | None, str | None]]:
    """What to time on each count of devices, and the name of that kind of scaling."""
    if not counts:
        yield workload, None, None
    for count in counts:
        yield workload, count, "strong"
    for count in counts:
        yield workload.changed(batch=count * workload.recipe.batch), count, "weak"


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
