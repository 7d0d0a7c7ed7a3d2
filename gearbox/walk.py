"""A walk along one recording, for `wearcast trace`."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from ..data.vibration.framing import read_at
from ..data.vibration.reading import Selection
from ..data.vibration.reading.recordings import Recording
from ..data.vibration.window_stats import measure, window_stats
from ..errors import DataError, SettingError
from ..models.method import Walk, passes_within
from .method import DiagnosisMethod
from .training_set import blank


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
    signal = model.open(recording, data.channels)
    stats = window_stats(signal, framing).require(recording.path)
    if window not in range(len(stats.starts)):
        raise SettingError(f"There is no window {window}: give 0 to {len(stats.starts) - 1}.")
    steps = model.inputs(blank(framing, len(model.channels))).shape[1]
    starts = stats.starts[window:][: passes_within(most, steps)].tolist()
    windows = [read_at(signal, framing.rate, first, first + framing.window)[1] for first in starts]
    block = measure(np.array(windows), framing.segment)
    probabilities = model.window_temperature.probabilities(model.logits(block))
    return Walk(
        name="/".join(PurePath(recording.path).parts[-2:]),
        x=model.inputs(block).swapaxes(0, 1),
        places=[
            f"window {k}, {framing.between(first, first + framing.window)}"
            for k, first in enumerate(starts, window)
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
