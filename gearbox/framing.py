"""How a recording is cut into windows."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ..errors import SettingError

MIN_WINDOW, MAX_WINDOW = 64, 2**22  # samples
SECONDS = 0.25  # of a window: several turns of a shaft at usual speeds
LEAST_USUAL = 1024  # samples, however slow the rate: fewer give too coarse a spectrum
UNRATED = 1000  # samples, where the rate is unknown: the paper's window
SEGMENTS = 4  # of Welch's in a window at least, so that its spectrum is an average

Features = Float[np.ndarray, "windows steps channels"]  # a step is a sample or a bin
Length = Annotated[int, Meta(ge=MIN_WINDOW, le=MAX_WINDOW)]


@dataclass(frozen=True)
class Framing:
    rate: Annotated[float, Meta(gt=0)] | None
    window: Length
    segment: Length  # Welch's

    @classmethod
    def choose(cls, rate: float | None, shortest: int, window: int | None, segment: int) -> Self:
        """Without a `window`, take a usual one that the `shortest` recording fills."""
        usual = 2 ** round(np.log2(max(rate * SECONDS, LEAST_USUAL))) if rate else UNRATED
        window = window or max(MIN_WINDOW, min(usual, shortest, MAX_WINDOW))
        if window < MIN_WINDOW:
            raise SettingError(
                f"The setting window is {window}: give {MIN_WINDOW} samples or more."
            )
        longest_segment = 2 ** round(np.log2(max(window / SEGMENTS, MIN_WINDOW)))
        return cls(rate, window, min(segment, longest_segment))
