"""Three views of a row, each with a chart of its own. They use only that row and earlier ones.

fleet    its scaled readings, which shows a unit that was never normal
sudden   those less the mean of the unit's own first rows, which shows a jump at once
gradual  the mean of that over the latest rows, which shows a drift far below the noise
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from ..features.graph import Either, fill_missing, where
from ..features.past import Past, mean_of

SPIKE = 6.0  # deviations at which a reading is cut before it enters a mean, which it would own

Rows = Annotated[int, Meta(ge=1, le=10_000)]


@dataclass(frozen=True)
class Views:
    baseline: Rows  # a unit's first, whose mean is its own normal
    span: Rows  # of the gradual view
    spike: Annotated[float, Meta(gt=0)] = SPIKE

    def transform(self, z: Either, past: Past) -> list[Either]:
        """`z` is NaN where a reading is missing."""
        z, present = fill_missing(z)
        # Until the baseline is complete, a row is held against the rows before it.
        total, count = (
            past.first_sum(x, self.baseline) - where(past.position < self.baseline - 0.5, x, 0.0)
            for x in (z.clip(-self.spike, self.spike), present)
        )
        # A mean of n rows adds 1 / n to the variance. With none, nothing is known.
        sudden = (z - mean_of(total, count)) * np.sqrt(count / (count + 1.0)) * present
        latest = past.latest_sum(sudden.clip(-self.spike, self.spike), self.span)
        return [z, sudden, latest / float(self.span)]

    def settled(self, position: Either) -> Either:
        """The share of the baseline that is complete."""
        return (position / float(self.baseline)).clip(0.0, 1.0)
