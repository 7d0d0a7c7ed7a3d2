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
from ..features.graph import DOUBLE, Value, fill_missing
from ..features.past import Past
from ..features.regimes import Regimes
from ..features.scaling import Table, inverse_spread
from .chart import Chart, Distances
from .views import Views

FAR = 1e9  # deviations: as good as no limit, and still finite
SETTLED_MARGIN = 1.5  # on the fleet view's limit for a unit with a baseline: it may just differ
GLITCH = 30.0  # deviations: a logger's code for "no reading" must not widen normal by more
REGIME_UNITS = 10  # from which a regime's spread is its own, and not that of a few units in it
STEADY_SHARE = 0.02  # of its level, by which a column that never moved may do so unremarked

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

    @classmethod
    def fit(cls, fleet: Fleet, chosen: RowMask, views: Views | None, floor: float) -> Self:
        """From the `chosen` rows. The others still serve as their units' history."""
        readings = fleet.readings[chosen]
        settings = np.flatnonzero(np.isin(fleet.columns, fleet.origin.settings))
        regimes = Regimes.fit(readings, settings)
        if not regimes.sensors.size:
            raise DataError(
                f"No sensor varies in {fleet.origin.source}, so nothing shows what normal running "
                "looks like. Give more rows, or check `--settings` and `--ignore`."
            )
        others = np.setdiff1d(np.arange(len(fleet.columns)), [*settings, *regimes.sensors])
        blank = cls(_pooled(regimes, fleet, chosen), Steady.fit(readings, others), views, ())
        seen = blank.seen(fleet)
        charts = [Chart.fit(rows[chosen].clip(-GLITCH, GLITCH), floor) for rows in seen]
        return replace(blank, charts=tuple(charts))

    @cached_property
    def _scaling(self) -> Regimes:
        """The regimes without their limits: a reading far outside training's is the very sign."""
        r = self.regimes
        return replace(r, low=r.low - FAR, high=r.high + FAR, radius=r.radius + FAR, moved=FAR)

    def scaled(self, fleet: Fleet) -> Table:
        """Each sensor in the deviations of its regime; NaN where missing."""
        return self._scaling.transform(fleet.readings).z

    def seen(self, fleet: Fleet) -> list[Table]:
        """Each view of each row."""
        z = self.scaled(fleet)
        return self.views.transform(z, Past.of(fleet)) if self.views else [np.nan_to_num(z)]

    def distances(self, fleet: Fleet, seen: list[Table]) -> Distances:
        found = np.column_stack([c.distance(x) for c, x in zip(self.charts, seen, strict=True)])
        if self.views:
            found[:, 0] /= 1 + (self.settled_margin - 1) * self.views.settled(fleet.position)
        return found

    def onnx(self, readings: Value) -> tuple[list[Value], Value]:
        """`distances` on (time, batch, columns), and how many sensors each row has."""
        z, past = self._scaling.onnx(readings), Past.in_graph(readings)
        filled, present = fill_missing(z)
        if not self.views:
            return [self.charts[0].onnx(filled)], present.sum()
        seen, settled = self.views.transform(z, past), self.views.settled(past.position)
        fleet, *own = (chart.onnx(x) for chart, x in zip(self.charts, seen, strict=True))
        return [fleet / (settled * (self.settled_margin - 1) + 1.0), *own], present.sum()


def _pooled(regimes: Regimes, fleet: Fleet, chosen: RowMask) -> Regimes:
    """With one spread for all regimes, if some has too few units to tell its own from theirs."""
    regime = regimes.assign(fleet.readings[chosen])[0]
    units = pd.Series(fleet.life[chosen]).groupby(regime).nunique()
    if units.min() >= min(REGIME_UNITS, len(np.unique(fleet.life[chosen]))):
        return regimes
    spread = np.sqrt((inverse_spread(regimes.gain, 0 * regimes.gain) ** 2).mean(axis=0))
    return replace(regimes, gain=np.tile(1 / spread, (len(regimes.gain), 1)))
