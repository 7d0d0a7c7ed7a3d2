"""--fails-at: a life ends where a reading crosses a limit."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ....errors import DataError, SettingError
from ...windows import ranges
from ..fleet import Fleet

COMPARISONS = {">=": np.greater_equal, "<=": np.less_equal, ">": np.greater, "<": np.less}
_LIMIT = re.compile(r"(.*\S)\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


@dataclass(frozen=True)
class Limit:
    column: str
    comparison: str
    value: float

    @classmethod
    def of(cls, text: str) -> Self:
        if not (found := _LIMIT.fullmatch(text.strip().replace("≥", ">=").replace("≤", "<="))):
            raise SettingError(
                f"`--fails-at` is {text!r}: give a column, one of >=, >, <= and <, and a number, "
                "in quotes, such as 'crack>=25'."
            )
        return cls(found[1], found[2], float(found[3]))

    def __str__(self) -> str:
        return f"{self.column}{self.comparison}{self.value:.15g}"

    def crossed(self, values: Float[np.ndarray, " rows"]) -> np.ndarray:
        return COMPARISONS[self.comparison](values, self.value)


def end_at_limit(
    fleet: Fleet, limit: Limit, strict: bool
) -> tuple[Fleet, Int[np.ndarray, " rows"]]:
    """The fleet with each life ended at its first crossing, and the rows that are kept.

    Rows beyond the limit are no part of a life. A noisy reading may dip back, so a new life starts
    only when it is again nearer to where the last one began than to the limit.
    """
    values = fleet.select((limit.column,)).readings[:, 0]
    crossed = limit.crossed(values)
    if strict and crossed[fleet.first].mean() > 0.5:
        other = replace(limit, comparison="<=" if ">" in limit.comparison else ">=")
        raise DataError(
            f"{fleet.origin.source}: most lives are past the limit {limit} at their first row. "
            f"If the reading moves the other way, pass `--fails-at '{other}'`."
        )
    dated = fleet.origin.clock.kind == "dates"
    age = fleet.age.copy()
    pieces = []  # of each life: its old number, first row, last row, end and when that was seen
    for life in np.unique(fleet.life[crossed]):
        start, stop = fleet.first[life], fleet.last[life] + 1
        while (beyond := np.flatnonzero(crossed[start:stop])).size:
            row = start + beyond[0]
            before = start + np.flatnonzero(~np.isnan(values[start:row]))
            end = fleet.time[row]
            if before.size:
                end = _crossing(fleet.time, values, before[-1], row, limit)
            last = start + np.searchsorted(fleet.time[start : row + 1], end, "right") - 1
            pieces.append((life, start, last, end, fleet.time[row] + fleet.origin.lag))
            halfway = (limit.value + values[before[0]]) / 2 if before.size else limit.value
            later = values[row + 1 : stop]
            back = np.flatnonzero(~np.isnan(later) & ~replace(limit, value=halfway).crossed(later))
            start = row + 1 + back[0] if back.size else stop
            if start < stop:
                age[start:stop] = fleet.time[start:stop] - fleet.time[start - (not dated)]
        if start < stop:
            pieces.append((life, start, stop - 1, np.nan, np.nan))
    whole = np.setdiff1d(np.arange(len(fleet.lengths)), fleet.life[crossed])
    pieces += [(life, fleet.first[life], fleet.last[life], np.nan, np.nan) for life in whole]
    origin = replace(fleet.origin, limit=str(limit), has_outcomes=True)
    return _rebuilt(
        replace(fleet, age=age, origin=origin), np.array(sorted(pieces, key=lambda piece: piece[1]))
    )


def _crossing(time: np.ndarray, values: np.ndarray, before: int, row: int, limit: Limit) -> float:
    """Linear between the last reading short of the limit and the first one beyond it."""
    share = (values[row] - limit.value) / (values[row] - values[before])
    return max(time[before], time[row] - share * (time[row] - time[before]))


def _rebuilt(fleet: Fleet, pieces: np.ndarray) -> tuple[Fleet, np.ndarray]:
    (life, first, last), (end, seen) = pieces[:, :3].T.astype(int), pieces[:, 3:].T
    failed, lengths = ~np.isnan(end), last - first + 1
    rows = ranges(first, lengths)
    return replace(
        fleet,
        units=fleet.units[life],
        lengths=lengths,
        left=np.where(failed, end - fleet.time[last], fleet.left[life]),
        known=failed | fleet.known[life],
        reported=np.where(failed, seen, fleet.reported_at[life]),
        time=fleet.time[rows],
        age=fleet.age[rows],
        readings=fleet.readings if len(rows) == len(fleet.time) else fleet.readings[rows],
    ), rows
