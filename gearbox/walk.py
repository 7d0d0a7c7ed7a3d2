"""A walk along one recording, for `wearcast trace`."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from ..data.vibration.reading.recordings import Recording
from ..data.vibration.reading.selection import Selection
from ..data.vibration.survey import Block, survey
from ..errors import DataError, SettingError
from ..models.method import Walk, passes_within
from .labelled import blank
from .method import DiagnosisMethod


def walk(
    model: DiagnosisMethod,
    data: Selection,
    most: int,
    member: int,
    name: str | None = None,
    window: int = 0,
) -> Walk:
    """From `window` on, the windows that fit into `most` steps."""
    recording, framing = _named(data.items, name), model.framing
    steps = model.inputs(blank(framing, len(model.channels))).shape[1]
    wanted, seen = range(window, window + passes_within(most, steps)), 0
    x, logits = [], []

    def keep(block: Block) -> np.ndarray:
        nonlocal seen
        chosen = [seen + k in wanted for k in range(len(block.log))]
        seen += len(chosen)
        if any(chosen):
            x.append(model.inputs(block)[chosen])
            logits.append(model.logits(block)[chosen])
        return np.empty((len(chosen), 0))

    found = survey(model.open(recording, data.channels), framing, consume=keep)
    if not len(found.starts):
        raise DataError(f"{recording.path} is {found.problem}.")
    if window not in range(seen):
        raise SettingError(f"There is no window {window}: give 0 to {seen - 1}.")
    probabilities = model.window_temperature.probabilities(np.concatenate(logits))
    return Walk(
        name="/".join(PurePath(recording.path).parts[-2:]),
        x=np.concatenate(x).swapaxes(0, 1),
        places=[
            f"window {k}, {framing.between(first, first + framing.window)}"
            for k, first in zip(wanted, found.starts[window:].tolist(), strict=False)
            for _ in range(steps)
        ],
        estimates=pd.DataFrame(probabilities.repeat(steps, axis=0), columns=list(model.classes)),
        measure="the window's probabilities, which are no verdict",
    )


def _named(recordings: list[Recording], name: str | None) -> Recording:
    """The first, or the one whose path ends in `name`."""
    if name is None:
        return recordings[0]
    parts = PurePath(name).parts
    found = [each for each in recordings if PurePath(each.path).parts[-len(parts) :] == parts]
    if len(found) != 1:
        raise DataError(
            f"The paths of {len(found)} recordings end in {name!r}. Give `--name` the end of one, "
            f"such as {(found or recordings)[0].path}."
        )
    return found[0]
