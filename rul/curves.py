"""Survival curves on a grid of times, and the estimate and interval that follow from one."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..features.graph import Either, where
from .censoring import ROUNDING
from .metrics import Times, Values

STEPS = 64  # a finer grid moves no estimate by a thousandth of the cap
OFFSET = 0.2  # caps: even steps in log(time + this) are six times as fine at 0 as at the cap
WHOLE_SHARE = 0.9  # of the times to failure that must be whole steps, for all to count as such
PEAK = 27 / 4  # makes x² (1 − x) reach 1
# A curve's far tail is too uncertain to divide by. A unit that has outlived this share of its curve
# is therefore taken to be about to fail.
FAR_TAIL = 0.01
AT_CAP = 0.98  # an estimate of this share of the cap counts as the cap
TINY = 1e-12  # keeps 0 / 0 away

Curves = Float[np.ndarray, "n times"]  # P(failed by then)


class Curve(NamedTuple):
    """The survival curves of some rows. One is NaN where there is no estimate."""

    times: Float[np.ndarray, " times"]  # from the row on
    alive: Float[np.ndarray, "n times"]  # P(still running after then)

    def at(self, times: Float[np.ndarray, "n some"]) -> Float[np.ndarray, "n some"]:
        """Each curve at times of its own. Past its end, the hazard of its last stretch goes on."""
        position = np.interp(times, self.times, np.arange(len(self.times)))
        before = np.minimum(position.astype(int), len(self.times) - 2)
        start, stop = (np.take_along_axis(self.alive, before + k, axis=1) for k in (0, 1))
        stretches_past = np.maximum(times - self.times[-1], 0) / (self.times[-1] - self.times[-2])
        share_kept = np.minimum(stop / np.maximum(start, TINY), 1) ** stretches_past
        return (start + (stop - start) * (position - before)) * share_kept

    def chance(self, waited: Values, within: Values | float) -> Values:
        """P(failure within a horizon), for units that are still running `waited` after the row."""
        now, then = self.at(np.column_stack([waited, waited + within])).T
        return (1 - then / np.maximum(now, FAR_TAIL)).clip(0, 1)

    def after(self, waited: Values) -> "Curve":
        """The curves of those units, counted from then: S(waited + t) / S(waited)."""
        moved, alive = waited > 0, self.alive.copy()
        later = Curve(self.times, alive[moved]).at(waited[moved, None] + self.times)
        alive[moved] = np.minimum(later / np.maximum(later[:, :1], FAR_TAIL), 1)
        return Curve(self.times, alive)


@dataclass(frozen=True)
class Grid:
    """Between two of its times, a curve is a straight line."""

    times: Float[np.ndarray, " times"]  # from 0 to the cap
    # The step, if failures fall on whole steps, as with cycles. One at step k is then spread
    # over the time from k − 1 to k. 0 if they fall anywhere.
    resolution: Annotated[float, Meta(ge=0)] = 0.0

    @classmethod
    def of(cls, cap: float, resolution: float = 0.0, within: float | None = None) -> Self:
        times = cap * (np.geomspace(OFFSET, 1 + OFFSET, STEPS + 1)[1:-1] - OFFSET)
        times = np.append(times, within or 0)
        if resolution:
            times = resolution * np.round(times / resolution)
        return cls(np.unique([0, *times[times < cap], cap]).astype(float), resolution)

    @classmethod
    def fit(cls, fleet: Fleet, cap: float, within: float | None = None) -> Self:
        """`within` is a horizon that must be one of the times."""
        steps = fleet.remaining[fleet.known[fleet.life]] / fleet.step
        whole = (
            steps.size
            and np.isclose(steps, np.round(steps), rtol=0, atol=1e-3).mean() > WHOLE_SHARE
        )
        return cls.of(cap, fleet.step * bool(whole), within)

    @property
    def cap(self) -> float:
        return float(self.times[-1])

    def floor(self, times: np.ndarray) -> np.ndarray:
        """The last moment at which a failure can fall, at or before each time."""
        if not self.resolution:
            return times
        return self.resolution * np.floor(times / self.resolution * (1 + ROUNDING))

    def interpolation(self, times: Times) -> Float[np.ndarray, "grid times"]:
        """The matrix that takes curves from the grid to other times."""
        position = np.interp(times, self.times, np.arange(len(self.times)))
        return np.maximum(1 - np.abs(np.arange(len(self.times))[:, None] - position), 0)

    def mean(self, curves: Either) -> Either:
        """The expected capped life, (…, 1): the area under the survival curve."""
        width = np.diff(self.times)
        weights = (np.append(width, 0) + np.append(0, width)) / 2
        weights[[0, -1]] += self.resolution / 2, -self.resolution / 2
        return (1.0 - curves) @ weights[:, None]

    def quantile(self, curves: Either, share: Either | float) -> Either:
        """The time by which `share` have failed, or the cap; (…, 1)."""
        before, rise = curves[..., :-1], curves[..., 1:] - curves[..., :-1]
        passed = ((share - before) / np.maximum(rise, TINY)).clip(0.0, 1.0)
        return self.cap - (1.0 - passed) @ np.diff(self.times)[:, None]

    def summary(self, curves: Either, level: float, at_cap: float = AT_CAP) -> dict[str, Either]:
        """rul, and an interval that holds at least `level` of the curve.

        An estimate of `at_cap` caps or more becomes the cap. On a `Value`, this is its ONNX form.
        """
        mean = self.mean(curves).clip(0.0, self.cap)
        rul = where(mean < at_cap * self.cap, mean, self.cap)
        tail = (1 - level) / 2
        # Nothing exceeds an upper end at the cap, so up to all of its tail passes to the lower end.
        # Little does if failure before the cap is unlikely: that far tail is the least reliable.
        early = curves[..., -1:]
        passed = early * early * (1.0 - tail - early).clip(0.0, 1.0) * (PEAK / (1 - tail) ** 3)
        lower = self.quantile(curves, (passed + 1.0) * tail).clip(0.0, rul)
        upper = self.quantile(curves, 1 - tail) + self.resolution / 2
        return {
            "rul": rul,
            "lower": where(lower > ROUNDING * self.cap, lower, 0.0),
            "upper": upper.clip(rul, self.cap),
        }
