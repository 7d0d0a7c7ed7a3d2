"""The survival curve from age alone: failures over exposure, both smoothed by a logistic kernel.

Unlike Kaplan–Meier's steps it has tails, so it also speaks of ages at which nothing has failed.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..features.graph import Either, interpolate
from .curves import Grid
from .metrics import Times, Values

CELLS = 2048  # of the table, up to the oldest age
SMOOTHING = 0.4  # the kernel's scale is this many deviations over the cube root of the failures
FEW = 12  # it widens by 1 + FEW / (n − 1)², so n failures give about Student's prediction interval
# Three lives may agree by luck, so their deviation counts as this share of a life at least. Each
# further one divides that by 3.
LUCK = 0.15
QUARTILES_IN_DEVIATIONS = 1.349  # of a normal variable
MIN_QUARTILES = 8  # failures; fewer give no robust deviation
TAIL = 30  # kernel scales, past which a kernel is flat, so that no exposure is exactly 0


@dataclass(frozen=True)
class AgeAlone:
    """P(failed by t) = 1 − exp(H(age − before) − H(age + t + after))."""

    cumulative: Float[np.ndarray, " cells"]  # the hazard H, at the ages start + (k − 1) · cell
    start: float  # the youngest age in training
    cell: Annotated[float, Meta(gt=0)]
    final: Annotated[float, Meta(ge=0)]  # the hazard past the table's end
    before: float  # half a step if failures show at rows, since this row may be one
    after: float  # half a step if failures fall on whole ones, so that "by t" includes t

    @classmethod
    def fit(cls, fleet: Fleet, grid: Grid, sharpness: float = 1.0) -> Self:
        """`sharpness` narrows the kernel, for failures that keep to a timetable."""
        ends, failures = fleet.lifetimes, fleet.lifetimes[fleet.known]
        start = float(fleet.age.min())
        ends, failures = ends - start, failures - start
        cell = max(ends.max(), fleet.step) / (CELLS - 1)
        scale = max(_bandwidth(failures, ends.max()) / sharpness, cell / 2)
        ages = cell * (np.arange(CELLS + 1) - 0.5)  # the middle of each cell, and one spare

        def smoothed(counts: Values) -> Values:
            z = np.minimum(np.abs(np.arange(-CELLS, CELLS + 1)) * cell / scale, TAIL)
            return np.convolve(counts, 1 / np.cosh(z / 2) ** 2, "valid")

        entries = fleet.age[fleet.first] - start - grid.resolution / 2
        exposure = _time_below(ends, ages + cell / 2) - _time_below(entries, ages + cell / 2)
        exposure = np.diff(exposure, prepend=exposure[0]).clip(0)
        counts = np.bincount(
            np.ceil(failures / cell).astype(int).clip(1, CELLS), minlength=CELLS + 1
        )
        hazard = smoothed(counts) / np.maximum(smoothed(exposure), 1e-300)
        # Where the oldest units are still running, nothing says that older ones are any safer.
        usual = len(failures) / max(exposure.sum(), cell)
        final = max(usual, hazard[-1] * fleet.known[ends.argmax()])
        cumulative = np.append(0, np.cumsum(hazard) * cell)
        at_rows = fleet.ends_in_failure.sum() / max(len(failures), 1)
        return cls(
            cumulative,
            start,
            cell,
            float(final),
            float(at_rows * fleet.step / 2),
            grid.resolution / 2,
        )

    def failed_by(self, age: Either, times: Times) -> Either:
        """From ages (…, 1) to (…, times). On a graph's `Value`, this is its own ONNX form."""
        return 1.0 - np.exp(self._at(age - self.before) - self._at(age + (times + self.after)))

    def _at(self, age: Either) -> Either:
        position, last = (age - self.start) / self.cell + 1.0, len(self.cumulative) - 1.0
        beyond = np.maximum(position - last, 0.0) * (self.cell * self.final)
        return interpolate(self.cumulative, position) + beyond


def _bandwidth(failures: Values, oldest: float) -> float:
    if len(failures) < 2:
        return oldest / 4
    deviation = failures.std(ddof=1)
    if len(failures) >= MIN_QUARTILES:
        quartiles = np.ptp(np.quantile(failures, [0.25, 0.75])) / QUARTILES_IN_DEVIATIONS
        deviation = min(deviation, max(quartiles, deviation / 4))
    deviation = max(
        deviation, LUCK * failures.mean() / 3.0 ** min(len(failures) - 3, MIN_QUARTILES)
    )
    return float(
        SMOOTHING * (1 + FEW / (len(failures) - 1) ** 2) * deviation / np.cbrt(len(failures))
    )


def _time_below(ends: Values, ages: Times) -> Times:
    """Σ min(end, age) at each age."""
    ends = np.sort(ends)
    count = np.searchsorted(ends, ages)
    return np.append(0, np.cumsum(ends))[count] + (len(ends) - count) * ages
