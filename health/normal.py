"""What normal running looks like, and how far each row of a fleet lies from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..features.chart import UNKNOWN, Centres, Chart, Speeds
from ..features.graph import DOUBLE, Value, fill_missing, where
from ..features.past import Past
from ..features.regimes import Regimes
from ..features.scaling import Table, inverse_spread
from .limits import Distances
from .use import Standstill
from .views import Views

FAR = 1e9  # deviations: as good as no limit, and still finite
SETTLED_MARGIN = 1.5  # on the fleet view's limit for a unit with a baseline: it may just differ
CENTRES = 1000  # recordings at most, which bounds the model's size
GLITCH = 30.0  # deviations: a logger's code for "no reading" must not widen normal by more
REGIME_UNITS = 10  # from which a regime's spread is its own, and not that of a few units in it
STEADY_SHARE = 0.02  # of its level, by which a column that never moved may do so unremarked
# In the fleet's deviations. What is constant within a unit, such as its year, differs from the
# unit's own first rows only by rounding, which must not be scaled up.
MIN_SPREAD = 1e-4

RowMask = Bool[np.ndarray, " rows"]


@dataclass(frozen=True)
class Steady:
    """Columns that stood still in training, such as an error counter. They have no spread."""

    columns: Int[np.ndarray, " steady"]
    low: Float[np.ndarray, " steady"]
    high: Float[np.ndarray, " steady"]

    @classmethod
    def fit(cls, readings: Table, columns: Int[np.ndarray, " steady"]) -> Self:
        columns = columns[~np.isnan(readings[:, columns]).all(axis=0)]
        x = readings[:, columns]
        low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
        margin = high - low + STEADY_SHARE * np.maximum(np.abs(low), np.abs(high))
        return cls(columns, low - margin, high + margin)

    def moved(self, readings: Table) -> Bool[np.ndarray, "rows steady"]:
        x = readings[:, self.columns]
        return (x < self.low) | (x > self.high)

    def onnx(self, readings: Value) -> Value:
        """1 where any has moved, else 0."""
        x = readings.take(2, self.columns)
        return ((x < self.low) | (x > self.high)).to(DOUBLE).sum().op("Min", 1.0)


@dataclass(frozen=True)
class Normal:
    regimes: Regimes
    steady: Steady
    views: Views | None  # None if training had no histories, so that only the fleet view is left
    charts: Annotated[tuple[Chart, ...], Meta(min_length=1)]  # one for each view
    settled_margin: Annotated[float, Meta(ge=1)] = SETTLED_MARGIN
    standstill: Standstill | None = None

    @classmethod
    def fit(
        cls,
        fleet: Fleet,
        chosen: RowMask,
        views: Views | None,
        floor: float,
        speeds: Speeds | None = None,
    ) -> Self:
        """From the `chosen` rows. The others still serve as their units' history.

        With each row's `speeds`, the lives are recordings, and each is a centre of the chart.
        """
        standstill = Standstill.fit(fleet.readings) if speeds is None else None
        if standstill:
            chosen = chosen & ~standstill.mask(fleet.readings)[:, 0]
        readings = fleet.readings[chosen]
        settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
        regimes = Regimes.fit(readings, settings)
        if not regimes.sensors.size:
            raise DataError(
                f"No sensor varies in {fleet.origin.source}, so nothing shows what normal running "
                "looks like. Give more rows, or check `--settings` and `--ignore`."
            )
        others = np.setdiff1d(np.arange(len(fleet.columns)), [*settings, *regimes.sensors])
        blank = cls(
            _pooled(regimes, fleet, chosen),
            Steady.fit(readings, others),
            views,
            (),
            standstill=standstill,
        )
        seen = blank.seen(fleet)
        seen = [rows[chosen].clip(-GLITCH, GLITCH) for rows in seen]
        if speeds is not None:
            return replace(
                blank, charts=(_by_recording(seen[0], fleet.life[chosen], speeds[chosen], floor),)
            )
        return replace(
            blank, charts=tuple(_chart(x.mean(axis=0)[None], UNKNOWN, x, floor) for x in seen)
        )

    @cached_property
    def _scaling(self) -> Regimes:
        """The regimes without their limits: a reading far outside training's is the very sign."""
        r = self.regimes
        return replace(r, low=r.low - FAR, high=r.high + FAR, radius=r.radius + FAR, moved=FAR)

    def while_running[A: (np.ndarray, Value)](self, readings: A) -> A:
        """The readings, but missing where the machine stands still."""
        return (
            where(self.standstill.mask(readings), np.nan, readings) if self.standstill else readings
        )

    def scaled(self, fleet: Fleet) -> Table:
        """Each sensor in the deviations of its regime; NaN where missing."""
        return self._scaling.transform(self.while_running(fleet.readings)).z

    def seen(self, fleet: Fleet) -> list[Table]:
        """Each view of each row."""
        z = self.scaled(fleet)
        return self.views.transform(z, Past.of(fleet)) if self.views else [np.nan_to_num(z)]

    def distances(self, fleet: Fleet, seen: list[Table], speeds: Speeds) -> Distances:
        found = np.column_stack(
            [c.distance(x, speeds) for c, x in zip(self.charts, seen, strict=True)]
        )
        if self.views:
            found[:, 0] /= 1 + (self.settled_margin - 1) * self.views.settled(fleet.position)
        return found

    def onnx(self, readings: Value) -> tuple[list[Value], Value]:
        """`distances` on (time, batch, columns), and how many sensors each row has."""
        z, past = self._scaling.onnx(self.while_running(readings)).z, Past.in_graph(readings)
        filled, present = fill_missing(z)
        if not self.views:
            return [self.charts[0].onnx(filled)], present.sum()
        seen, settled = self.views.transform(z, past), self.views.settled(past.position)
        fleet, *own = (chart.onnx(x) for chart, x in zip(self.charts, seen, strict=True))
        return [fleet / (settled * (self.settled_margin - 1) + 1.0), *own], present.sum()


def _chart(centres: Centres, speeds: Speeds, scatter: Table, floor: float) -> Chart:
    return Chart.fit(centres, speeds, scatter, np.maximum(scatter.std(axis=0), MIN_SPREAD), floor)


def _by_recording(x: Table, life: np.ndarray, speeds: Speeds, floor: float) -> Chart:
    """What is normal here is how a row differs from the nearest other recording at its speed."""
    means = pd.DataFrame(x).groupby(life).mean()
    every = 1 + len(means) // CENTRES
    centres, lives = means.to_numpy()[::every], means.index.to_numpy()[::every]
    plain = Chart(centres, speeds[np.searchsorted(life, lives)], np.eye(x.shape[1]))
    scatter = plain.differences(x, speeds, np.equal.outer(life, lives))
    return _chart(centres, plain.speeds, np.vstack([scatter, -scatter]), floor)


def _pooled(regimes: Regimes, fleet: Fleet, chosen: RowMask) -> Regimes:
    """With one spread for all regimes, if some has too few units to tell its own from theirs."""
    regime = regimes.assign(fleet.readings[chosen])[0]
    units = pd.Series(fleet.life[chosen]).groupby(regime).nunique()
    if units.min() >= min(REGIME_UNITS, len(np.unique(fleet.life[chosen]))):
        return regimes
    spread = np.sqrt((inverse_spread(regimes.gain, 0 * regimes.gain) ** 2).mean(axis=0))
    return replace(regimes, gain=np.tile(1 / spread, (len(regimes.gain), 1)))
