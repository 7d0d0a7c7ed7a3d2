"""What goes on around the epochs and changes no weight: the progress bar and checkpoints."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
import msgspec
import numpy as np
from jaxtyping import PyTree
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..errors import ModelFileError
from ..rnn.layouts import Layout
from .devices import is_writer
from .sealed import digest, load_sealed, save_sealed
from .step import BY_MEMBER, scales_loss
from .trainer import Trainer, fetch
from .tuning import case_of

VERSION = 3  # of the checkpoint's format
CHECKPOINT_SECONDS = 2.0


@dataclass(frozen=True)
class Run:
    """How to run training. None of this changes the model."""

    checkpoint: Path | None = None
    resume: bool = False
    progress: bool = False


class Monitor:
    """Counts a trainer's epochs, and holds what they have yielded so far.

    `identity` is what a checkpoint must share with this run, besides the seed and the data.
    """

    def __init__(self, trainer: Trainer, run: Run, identity: str):
        self.trainer, self.run = trainer, run
        arrays = jax.tree.leaves((trainer.task.data, trainer.task.validation))
        self.identity = digest([identity, trainer.seed, scales_loss()], map(np.asarray, arrays))
        self._case = case_of(trainer.task, trainer.mesh)
        self.curves = np.empty((0, 2))
        self.best: PyTree = fetch(trainer.state[0])  # the weights to keep
        if run.resume and run.checkpoint and Path(run.checkpoint).exists():
            self._restore(run.checkpoint)

    def epochs(self, name: str) -> Iterator[int]:
        """The epochs that are left. The caller adds each one's losses to `curves`."""
        total, saved = self.trainer.task.schedule.epochs, time.monotonic()
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), disable=not self.run.progress) as bar:
            if self.trainer.mesh.size > 1:
                name += f" on {self.trainer.mesh.size} devices"
            line = bar.add_task(name, total=total, completed=len(self.curves))
            for epoch in range(len(self.curves), total):
                yield epoch
                bar.update(line, advance=1, description=f"{name}, loss {self.curves[-1, 0]:.4g}")
                state = fetch(self.trainer.state)  # every process must take part in this
                if self.run.checkpoint and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    self._save(self.run.checkpoint, state)
                    saved = time.monotonic()

    def _save(self, path: Path, state: PyTree) -> None:
        tensors = {str(k): leaf for k, leaf in enumerate(jax.tree.leaves((state, self.best)))}
        header: dict = {"format": "checkpoint", "version": VERSION, "identity": self.identity}
        header["layouts"] = {self._case: msgspec.to_builtins(self.trainer.stepper.layout)}
        if is_writer():
            save_sealed(path, header, tensors | {"curves": self.curves})

    def _restore(self, path: Path) -> None:
        header, tensors = load_sealed(path, "checkpoint", VERSION)
        if header.get("identity") != self.identity:
            raise ModelFileError(
                f"The checkpoint {path} comes from other data, other settings, or another "
                "seed, precision or release. Repeat the first command, or leave out `--resume` to "
                "start again."
            )
        # Tuning since then must not change the rounding. Another device has another case.
        if self._case in header["layouts"]:
            self.trainer.use_layout(msgspec.convert(header["layouts"][self._case], Layout | None))
        leaves, structure = jax.tree.flatten((self.trainer.state, self.best))
        state, self.best = jax.tree.unflatten(
            structure, [tensors[str(k)] for k in range(len(leaves))]
        )
        self.trainer.state, self.curves = self.trainer.place(state, BY_MEMBER), tensors["curves"]
