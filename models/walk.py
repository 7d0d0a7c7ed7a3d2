"""A walk along one life or recording: what a network reads there, and what the model says."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

MOST_PASSES = 16  # more would be too narrow to read in a plot


@dataclass(frozen=True)
class Walk:
    """Its steps are those of the first pass, then the second's, and so on.

    A pass is one sequence, which the network reads from a zero state: a whole life, or a window.
    """

    name: str
    x: Float[np.ndarray, "time passes inputs"]
    places: list[str]  # where each step lies, such as "time 112"
    estimates: pd.DataFrame  # a row for each step, and a column for each curve
    measure: str  # what they measure


def passes_within(steps: int, length: int) -> int:
    """How many passes of that length to show in so many steps; at least one."""
    return int(np.clip(steps // length, 1, MOST_PASSES))
