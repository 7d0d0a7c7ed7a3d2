"""--fails-at: a life ends where a reading crosses a limit, unless later readings undo that."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ....errors import DataError, SettingError
from ...files.names import listing
from ...options import NUMBER
from ..fleet import Fleet

COMPARISONS = {">=": np.greater_equal, "<=": np.less_equal, ">": np.greater, "<": np.less}
_LIMIT = re.compile(rf"(.*\S)\s*([<>]=?)\s*({NUMBER})")
NEAR = 0.25  # of the way between a new unit's reading and the limit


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

    def failures(self, values: Float[np.ndarray, " rows"]) -> tuple[np.ndarray, np.ndarray]:
        """Of one unit's readings, without gaps: the row of each failure, and of the next life.

        Readings past the limit are a failure if they are the last, or if those that follow are
        as new again, which shows a repair. If those go on where they left off, they are none.
        Readings past the limit from the first row on are given too, as failures at row 0.
        """
        past, rows = self.crossed(values), len(values)
        is_flag = (values == values**2).all()  # of 0 and 1, which has no bad readings
        if not is_flag:  # one good reading among bad ones undoes nothing
            past[1:-1] |= past[:-2] & past[2:]
        edges = np.flatnonzero(np.diff(past, prepend=False, append=False))
        begin, end = edges[::2], edges[1::2]
        if is_flag or past.all() or not past.any():
            return begin, end
        margin = np.abs(values - self.value) * ~past
        new = margin[~past][:3].max()
        # Noise shows in the steps away from the limit, which wear does not take.
        noise = 2 * np.quantile(
            np.append(np.diff(margin)[~past[1:] & ~past[:-1]], 0).clip(0), 0.9, method="lower"
        )
        # The repair may come some rows later, while the reading hovers about the limit.
        clear = np.append(np.flatnonzero(margin > NEAR * new), rows)
        after = clear[np.searchsorted(clear, end)]
        before, (again, stays) = margin[begin - 1], margin.take([after, after + 1], mode="clip")
        renewed = (again > np.maximum(before + noise, (1 - NEAR) * new)) & (
            after < np.append(begin[1:], rows)
        )
        renewed &= (stays > NEAR * new) | (noise == 0)
        counts = renewed | (end == rows) | (begin == 0)
        return begin[counts], np.where(renewed & (begin > 0), after, end)[counts]


def end_at_limit(
    fleet: Fleet, limit: Limit, strict: bool
) -> tuple[Fleet, Int[np.ndarray, " rows"]]:
    """The fleet with each life ended where it crosses the limit, and the rows that are kept.

    Rows between a failure and the repair are no part of a life. In training (`strict`), a unit
    that is past the limit throughout is no failure, since nothing shows when it got there.
    """
    values = fleet.select((limit.column,)).readings[:, 0]
    crossed, time = limit.crossed(values), fleet.time
    if strict and crossed[fleet.first].mean() > max(0.5, crossed[fleet.last].mean() - NEAR):
        other = replace(limit, comparison="<=" if ">" in limit.comparison else ">=")
        raise DataError(
            f"{fleet.origin.source}: most lives are past the limit {limit} at their first row. "
            f"If the reading moves the other way, pass `--fails-at '{other}'`."
        )
    # Each row that begins a life, that is in one, or that is the last of one which fails.
    starts, kept = fleet.position == 0, np.ones(len(time), bool)
    born, (end, seen) = time - fleet.age, np.full((2, len(time)), np.nan)
    counts, early = kept.copy(), []
    for life in np.unique(fleet.life[crossed]):
        first, stop = fleet.first[life], fleet.last[life] + 1
        rows = np.append(first + np.flatnonzero(~np.isnan(values[first:stop])), stop)
        for begin, after in zip(*limit.failures(values[rows[:-1]]), strict=True):
            row, start = rows[begin], rows[after]
            if begin:
                before = rows[begin - 1]  # the crossing is linear between the two readings
                share = (values[row] - limit.value) / (values[row] - values[before])
                when = max(time[before], time[row] - share * (time[row] - time[before]))
                last = before + np.searchsorted(time[before : row + 1], when, "right") - 1
            else:
                early.append(life)
                counts[row] = not strict
                when, last = time[row], row if start == stop else first - 1
            kept[last + 1 : start] = False
            if last >= first:
                end[last], seen[last] = when, time[row] + fleet.origin.lag
            if start < stop:
                starts[start] = True
                born[start] = (
                    time[start - (fleet.origin.clock.kind != "dates")] if begin else born[first]
                )
    rows = np.flatnonzero(kept)
    first = rows[starts[rows]]
    lengths = np.bincount(np.cumsum(starts[rows]) - 1)
    last, life = rows[np.cumsum(lengths) - 1], fleet.life[first]
    failed = ~np.isnan(end[last])
    notes = fleet.origin.notes
    if early:
        notes += (
            f"The first reading is past the limit {limit} in {listing(fleet.units[early], 20)}. "
            "That is no failure at age 0.",
        )
    return replace(
        fleet,
        units=fleet.units[life],
        lengths=lengths,
        left=np.where(failed, end[last] - time[last], fleet.left[life]),
        known=np.where(failed, counts[last], fleet.known[life]),
        reported=np.where(failed, seen[last], fleet.reported_at[life]),
        time=time[rows],
        age=time[rows] - np.repeat(born[first], lengths),
        readings=fleet.readings if kept.all() else fleet.readings[rows],
        origin=replace(fleet.origin, limit=str(limit), has_outcomes=True, notes=notes),
    ), rows
