"""What the methods share that read a unit's whole history forward, one row at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..features.graph import Value
from ..models.method import Figures
from ..pca import PCA
from .doubts import Doubt, Window, onnx_mean
from .history.wear import CHUNK, WearFeatures
from .method import LifeMethod, LifeRecipe, Rows
from .notes import RECENT, Note, recent_rows
from .planning.drivers import effects, with_one_first_row

FEW_ROWS = 0.05  # caps of history, in which no trend can show yet


@dataclass(frozen=True, kw_only=True)
class Streaming[R: LifeRecipe](LifeMethod[R]):
    AGE_STANDS_IN: ClassVar[bool] = False  # for readings that cannot be used

    features: WearFeatures  # fitted on all units
    at_cap: float = 0.98  # counts as the cap, which the mean of a capped life never quite reaches
    # The share of its sensors that a unit's latest rows must hold, for them to be of any use.
    least_seen: Annotated[float, Meta(ge=0, le=1)] = 0.25

    def tracked_rows(self) -> tuple[int, int]:
        return max(self.features.baseline.rows, 1), RECENT

    def doubts(self, fleet: Fleet, rows: Rows, window: Window) -> list[Doubt]:
        blind, rejected = self.unusable(fleet, window)
        instead = "estimate from age alone" if self.AGE_STANDS_IN else "no estimate"
        return [
            *super().doubts(fleet, rows, window),
            Doubt(f"{instead}: its latest readings cannot be used", blind, not self.AGE_STANDS_IN),
            Doubt("the estimate leaves out a reading of its last row", rejected & ~blind, False),
        ]

    def unusable(self, fleet: Fleet, window: Window) -> tuple[Bool[np.ndarray, " n"], ...]:
        """Do the latest rows hold too few readings? Is one of the last row's absurd?"""
        seen, rejected = np.ones(len(window.rows)), np.zeros(len(window.rows), bool)
        columns = self.features.columns
        for first in range(0, len(seen) * bool(columns.size), CHUNK):
            part = slice(first, first + CHUNK)
            readings = fleet.readings[window.rows[part]]
            lost = np.isnan(self.features.scale(readings))
            seen[part] = 1 - lost.mean(axis=1)
            rejected[part] = (lost & ~np.isnan(readings[:, columns])).any(axis=1)
        return window.mean(seen) < self.least_seen - 1e-9, rejected[window.places[0]]

    def onnx_unusable(self, readings: Value) -> tuple[Value, Value]:
        present = self.features.onnx_scale(readings)[1]
        blind = onnx_mean(present.op("ReduceMean", [2])) < self.least_seen - 1e-9
        if not self.features.columns.size:
            return blind, blind
        given = readings.take(2, self.features.columns).without_nan()[1]
        return blind, (given - present).sum() > 0.5

    def oddities(self, fleet: Fleet) -> Iterator[Note]:
        baseline, recent = self.features.baseline, recent_rows(fleet)
        strange, new_regime = self._beyond_training(recent), np.zeros(len(fleet.units), bool)
        for first, scaled in self.features.scaled(fleet):
            rows, sensors = np.nonzero(scaled.strange)
            strange[fleet.life[first + rows], self.features.regimes.sensors[sensors]] = True
            new_regime[fleet.life[first + np.flatnonzero(scaled.new_regime)]] = True
        yield Note(
            "operating regime unlike any in training; those rows count as missing", new_regime
        )
        yield Note("readings unlike any in training", strange, fleet.columns)
        yield Note("history starts mid-life", baseline.late(fleet))
        few = fleet.lengths <= np.clip(FEW_ROWS * self.cap / baseline.step, 1, RECENT)
        yield Note("few rows so far", few & ~baseline.late(fleet))
        skips = np.logical_or.reduceat(recent.elapsed > baseline.long_step, recent.first)
        yield Note("rows are skipped", skips)
        missing = np.logical_or.reduceat(np.isnan(recent.readings), recent.first)
        yield Note("missing readings", missing, fleet.columns)

    def _beyond_training(self, fleet: Fleet) -> Bool[np.ndarray, "lives columns"]:
        """Of the columns that the regimes do not judge: counters, text and constants."""
        low, high = self._usual_range
        return np.logical_or.reduceat((fleet.readings < low) | (fleet.readings > high), fleet.first)

    @cached_property
    def _usual_range(self) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, " columns"]]:
        regimes, direct = self.features.regimes, self.features.direct
        low, high = self.schema.low.copy(), self.schema.high.copy()
        judged = low == high
        if direct:
            low[direct.numbers], high[direct.numbers] = direct.low, direct.high
            judged[direct.numbers] = True
        judged[regimes.sensors] = judged[regimes.settings] = False
        room = np.where(high > low, regimes.strange * (high - low), regimes.moved * np.abs(high))
        low, high = np.where(judged, low - room, -np.inf), np.where(judged, high + room, np.inf)
        text = np.isin(self.schema.columns, list(self.schema.categories))  # a new value is −1
        return np.where(text, np.maximum(low, 0), low), high

    def deviations(self, life: Fleet) -> pd.DataFrame:
        names = [self.schema.columns[k] for k in self.features.columns]
        shown = [name not in (*life.categories, *self.schema.settings) for name in names]
        z = self.features.scale(life.readings)
        return pd.DataFrame(z.compress(shown, axis=1), columns=list(compress(names, shown)))

    def expected(self, fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
        regimes, expected = self.features.regimes, np.zeros_like(fleet.readings)
        expected[:, regimes.sensors] = regimes.explained(fleet.readings)
        return expected

    def drivers(self, fleet: Fleet) -> Float[np.ndarray, "lives columns"]:
        return effects(self, fleet)

    def sketch(self) -> Self:
        """A copy for `drivers`, that takes a life's first row for its whole baseline."""
        return replace(self, features=with_one_first_row(self.features))

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.features.transform(fleet)

    @property
    def pca(self) -> PCA | None:
        return self.features.components.pca if self.features.components else None

    def describe(self) -> Figures:
        return super().describe() | {"regimes": len(self.features.regimes.centres)}
