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
    orders: str = ""  # that stand out

    @property
    def levels(self) -> np.ndarray:
        """RMS, peak and kurtosis of that channel in that part."""
        return np.array(self.stats.levels.over(self.part))[:, self.channel]

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return get_args(Status).index(self.status), -self.departure


@dataclass(frozen=True)
class Verdicts(Prediction):
    diagnoses: list[Diagnosis]
    selection: Selection


def table(diagnoses: list[Diagnosis], healthy: int | None, with_orders: bool) -> pd.DataFrame:
    """A row for each, in their order. `healthy` is that class's number."""
    p = np.array([each.probabilities for each in diagnoses])
    found = pd.DataFrame(
        {
            "path": [each.recording.path for each in diagnoses],
            "label": pd.Series([each.label for each in diagnoses], dtype=object),
            "probability": p.max(axis=1),
            "note": [each.note for each in diagnoses],
        }
    )
    if healthy is not None:
        found["p_fault"] = 1 - p[:, healthy]
        found["status"] = [each.status for each in diagnoses]
        found["since"] = [each.since for each in diagnoses]
    found["channel"] = [each.channel_name for each in diagnoses]
    found[list(Levels._fields)] = [each.levels for each in diagnoses]
    return found.assign(orders=[each.orders for each in diagnoses]) if with_orders else found
