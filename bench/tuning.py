"""`bench --tune`: time each layout on this device, and keep the fastest for training."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import jax
import numpy as np

from ..models.method import Figures
from ..rnn.layouts import LAYOUTS, Layout
from ..training import tuning
from .timing import Training, layouts_in, milliseconds, steps_in_a_call
from .workloads import Workload

UNROLLS = {"cpu": (1, 2), "accelerator": (1, 5, 25)}
SAME_LOSS = 0.01  # two layouts' losses differ by rounding only, which 16 bits make this large


def candidates(workload: Workload) -> Iterator[Layout]:
    platform = jax.default_backend()
    if platform == "cpu":
        for unroll in UNROLLS["cpu"]:
            yield from (Layout(hoisted, unroll=unroll) for hoisted in (False, True))
        yield LAYOUTS["cpu, long"]
        return
    for unroll in UNROLLS["accelerator"]:
        yield replace(LAYOUTS["accelerator"], unroll=unroll)


def tune(workload: Workload) -> list[Figures]:
    """A row for the built-in choice, and one for each other layout that runs here."""
    trainer = workload.trainer(steps_in_a_call(workload))
    trainer.use_layout(None)
    usual = Training(workload, trainer)
    times: dict[Layout | None, list[float]] = {None: milliseconds(usual)}
    names: dict[Layout | None, str] = {None: layouts_in(usual.lowered)}
    for layout in candidates(workload):
        if str(layout) == names[None]:
            continue
        trainer.use_layout(layout)
        with suppress(RuntimeError, ValueError):  # a layout may need more memory than there is
            training = Training(workload, trainer)
            if np.allclose(training.take(2), usual.take(2), rtol=SAME_LOSS):
                times[layout], names[layout] = milliseconds(training), str(layout)

    # A gain within the spread of the repeats is noise, and would only change the rounding.
    winner = min(times, key=lambda layout: np.median(times[layout]))
    if max(times[winner]) >= min(times[None]):
        winner = None
    tuning.keep_winner(tuning.case_of(trainer.task, trainer.mesh), winner)
    return [
        {
            "recipe": workload.recipe.name,
            "batch": workload.recipe.batch,
            "length": workload.length,
            "layout": names[layout],
            "built_in": layout is None,
            "kept": layout == winner,
            "train_ms": float(np.median(own)),
            "train_ms_min": min(own),
            "train_ms_max": max(own),
        }
        for layout, own in times.items()
    ]
