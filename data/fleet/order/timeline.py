"""A sheet's rows in their true order: by unit, by run of its counter, and by time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...files.sheet import Sheet
from ..fleet import Clock
from .clocks import Period


@dataclass(frozen=True)
class Timeline:
    """A run is a stretch of a unit's rows in which the time does not start again."""

    sheet: Sheet
    roles: dict[str, str]  # role to column
    names: np.ndarray  # of the units
    clock: Clock
    period: Period | None
    order: Int[np.ndarray, " rows"]  # where each row stands in the sheet
    unit: Int[np.ndarray, " rows"]
    new_run: Bool[np.ndarray, " rows"]
    written: Float[np.ndarray, " rows"]  # the time in the sheet

    @cached_property
    def time(self) -> Float[np.ndarray, " rows"]:
        """As written or, with --every, the start of the row's period."""
        return self.period.floor(self.written) if self.period else self.written

    @cached_property
    def run(self) -> Int[np.ndarray, " rows"]:
        return np.cumsum(self.new_run) - 1

    @cached_property
    def first(self) -> Int[np.ndarray, " runs"]:
        return np.flatnonzero(self.new_run)

    @cached_property
    def last(self) -> Int[np.ndarray, " runs"]:
        return np.append(self.first[1:], len(self.order)) - 1

    @cached_property
    def new_time(self) -> Bool[np.ndarray, " rows"]:
        return self.new_run | (np.diff(self.time, prepend=0) != 0)

    @cached_property
    def last_of_time(self) -> Int[np.ndarray, " rows"]:
        """For each row, the last one of its run that has the same `time`."""
        ends = np.flatnonzero(np.append(self.new_time[1:], True))
        return ends[np.cumsum(self.new_time) - 1]

    @cached_property
    def step(self) -> float:
        steps = np.diff(self.time)[(self.new_time & ~self.new_run)[1:]]
        return float(np.median(steps)) if steps.size else 1.0

    def in_sheet(self, values: np.ndarray) -> np.ndarray:
        """The values of the rows, put back in the sheet's order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def keep(self, chosen: Bool[np.ndarray, " rows"]) -> Self:
        """Some of the rows. The sheet loses the others too, so they cannot shape a column."""
        if chosen.all():
            return self
        in_sheet = self.in_sheet(chosen)
        return replace(
            self,
            sheet=self.sheet.take(in_sheet),
            order=(np.cumsum(in_sheet) - 1)[self.order[chosen]],
            unit=self.unit[chosen],
            new_run=np.diff(self.run[chosen], prepend=-1) > 0,
            written=self.written[chosen],
        )


def count_restarts(
    series: Int[np.ndarray, " rows"], time: Float[np.ndarray, " rows"]
) -> tuple[Int[np.ndarray, " rows"], Int[np.ndarray, " falls"]]:
    """How often each row's series has gone back in time, and the rows after which one does.

    A series is a unit, or one tag of a unit, in the order of the file.
    """
    order = np.argsort(series, kind="stable")
    falls = np.append(False, (np.diff(time[order]) < 0) & (np.diff(series[order]) == 0))
    count = np.empty(len(time), int)
    count[order] = pd.Series(falls).groupby(series[order]).cumsum()
    return count, order[np.flatnonzero(falls) - 1]
