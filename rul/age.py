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
from .censoring import kaplan_meier
from .curves import Curve, Grid
from .metrics import Times, Values

CELLS = 2048  # of the table, up to the oldest age
SMOOTHING = 0.4  # the kernel's scale is this many deviations over the cube root of the failures
FEW = 12  # it widens by 1 + FEW / (n − 1)², so n failures give about Student's prediction interval
# Three lifetimes may agree by luck, so their coefficient of variation counts as at least this.
# Each further failure divides that floor by 3.
MIN_LIFETIME_CV = 0.15
QUARTILES_IN_DEVIATIONS = 1.349  # of a normal variable
MIN_QUARTILES = 8  # failures; fewer give no robust deviation
TAIL = 30  # kernel scales, past which a kernel is flat, so that no exposure is exactly 0
ROUND_CAPS = np.array([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
CAP_IN_LIVES = 0.58  # of the median life, which is where the usual 125 lies for C-MAPSS


@dataclass(frozen=True)
class AgeAlone:
    """P(failed by t) = 1 − exp(H(age − before) − H(age + t + after))."""

    cumulative: Float[np.ndarray, " cells"]  # the hazard H, at the ages start + (k − 1) · cell
    start: float  # the youngest age in training
    cell: Annotated[float, Meta(gt=0)]
    final: Annotated[float, Meta(ge=0)]  # the hazard past the table's end
    before: float  # half a step if failures show at rows, since this row may be one
    after: float  # half a step if failures fall on whole ones, so that "by t" includes t
    oldest: float  # the greatest age in training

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
        if not failures.size:  # half a failure, since none so far is no promise
            counts = exposure / max(2 * exposure.sum(), cell)
        hazard = smoothed(counts) / np.maximum(smoothed(exposure), 1e-300)
        # Where the oldest units are still running, nothing says that older ones are any safer.
        usual = max(len(failures), 0.5) / max(exposure.sum(), cell)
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
            float(fleet.lifetimes.max()),
        )

    def failed_by(self, age: Either, times: Times) -> Either:
        """From ages (…, 1) to (…, times). On a graph's `Value`, this is its own ONNX form."""
        return 1.0 - np.exp(self._at(age - self.before) - self._at(age + (times + self.after)))

    def curve(self, age: Values, times: Times) -> Curve:
        """The survival curves of units of these ages."""
        whole_steps = Grid(times, resolution=2 * self.after).floor(times)
        return Curve(times, 1 - self.failed_by(age[:, None], whole_steps))

    def _at(self, age: Either) -> Either:
        position, last = (age - self.start) / self.cell + 1.0, len(self.cumulative) - 1.0
        beyond = np.maximum(position - last, 0.0) * (self.cell * self.final)
        return interpolate(self.cumulative, position) + beyond


def suggested_cap(fleet: Fleet) -> float:
    """A round number near CAP_IN_LIVES median lifetimes, by Kaplan and Meier."""
    # A life is not at risk before its first row, so a record of weight −1 takes it out there.
    before_entry = np.nextafter(fleet.age[fleet.first], -np.inf)
    ages, step = np.unique([fleet.lifetimes, before_entry], return_inverse=True)
    failed, weight = (
        np.append(fleet.known, np.zeros_like(fleet.known)),
        np.repeat([1.0, -1.0], len(fleet.units)),
    )
    alive = kaplan_meier(step.ravel(), failed, weight, len(ages))[0]
    rough = CAP_IN_LIVES * ages[alive <= 0.5].min(initial=ages[-1])
    options = ROUND_CAPS * 10.0 ** np.floor(np.log10(rough))
    return float(options[np.argmin(np.abs(np.log(options / rough)))])


def _bandwidth(failures: Values, oldest: float) -> float:
    if len(failures) < 2:
        return oldest / 4
    deviation = failures.std(ddof=1)
    if len(failures) >= MIN_QUARTILES:
        quartiles = np.ptp(np.quantile(failures, [0.25, 0.75])) / QUARTILES_IN_DEVIATIONS
        deviation = min(deviation, max(quartiles, deviation / 4))
    deviation = max(
        deviation, MIN_LIFETIME_CV * failures.mean() / 3.0 ** min(len(failures) - 3, MIN_QUARTILES)
    )
    return float(
        SMOOTHING * (1 + FEW / (len(failures) - 1) ** 2) * deviation / np.cbrt(len(failures))
    )


def _time_below(ends: Values, ages: Times) -> Times:
    """Σ min(end, age) at each age."""
    ends = np.sort(ends)
    count = np.searchsorted(ends, ages)
    return np.append(0, np.cumsum(ends))[count] + (len(ends) - count) * ages
