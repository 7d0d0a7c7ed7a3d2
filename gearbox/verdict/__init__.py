"""What a model says about each recording.

`calibration` learns the limits from held-out recordings, and `judge` applies them to a new one.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...data.vibration.reading import Selection
from ...data.vibration.reading.recordings import Recording
from ...data.vibration.window_stats import Levels, WindowStats
from ...models.method import Prediction

Status = Literal["fault", "abnormal", "unsure", "healthy"]  # the worst first
UNFAMILIAR = "unfamiliar"  # starts the note of a recording that fits no class of training
ANOTHER_MACHINE = (
    "most of these recordings are unlike training's, so they look like another machine or sensor: "
    "trust no label until the model is trained on it"
)
LEAST_BATCH, MOST = 3, 0.8  # recordings, and the share of them, that make it look so


class Diagnosis(NamedTuple):
    recording: Recording
    stats: WindowStats  # its values are the logits of each window
    label: str | None  # None if there is no verdict
    probabilities: Float[np.ndarray, " classes"]
    note: str
    status: Status = "unsure"
    part: slice = slice(None)  # the windows that the verdict is about
    since: float = np.nan  # when a fault starts
    channel: int = 0  # that is furthest from healthy
    channel_name: str = ""
    departure: float = 0.0  # from healthy; 1 is the limit
    orders: str = ""  # that are named
    p_order: float = np.nan
    velocity: float = np.nan  # of that channel, in mm/s

    @property
    def levels(self) -> np.ndarray:
        """RMS, peak and kurtosis of that channel in that part."""
        return np.array(self.stats.levels.over(self.part))[:, self.channel]

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first. A fault is no worse for having a name."""
        return max(get_args(Status).index(self.status), 1), -self.departure


@dataclass(frozen=True)
class Verdicts(Prediction):
    diagnoses: list[Diagnosis]
    selection: Selection


def with_batch_note(diagnoses: list[Diagnosis], far: list[bool]) -> list[Diagnosis]:
    """`far` says, of each recording that has windows, if its spectrum is unlike training's."""
    if len(far) < LEAST_BATCH or np.mean(far) < MOST:
        return diagnoses
    return [
        each._replace(note="; ".join(filter(None, [each.note, ANOTHER_MACHINE])))
        for each in diagnoses
    ]


def table(diagnoses: list[Diagnosis], healthy: int | None, with_orders: bool) -> pd.DataFrame:
    """A row for each, in their order. `healthy` is that class's number."""
    rows = []
    for each in diagnoses:
        row: dict[str, object] = {
            "path": each.recording.path,
            "status": each.status,
            "label": each.label,
        }
        row |= {"probability": each.probabilities.max(), "note": each.note}
        if healthy is not None:
            row |= {"p_fault": 1 - each.probabilities[healthy], "since": each.since}
        row |= {"channel": each.channel_name, **dict(zip(Levels._fields, each.levels, strict=True))}
        if each.recording.sensitivity:
            row["velocity"] = each.velocity
        rows.append(row | {"orders": each.orders, "p_order": each.p_order} if with_orders else row)
    # As objects, so that a missing label stays None.
    return pd.DataFrame(rows).assign(label=pd.Series([row["label"] for row in rows], dtype=object))
