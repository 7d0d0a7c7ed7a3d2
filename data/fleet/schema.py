"""What a model remembers of its training table, and how another table is matched to it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from ...errors import DataError
from ..named import cmapss
from .clocks import UNNAMED
from .columns import match
from .fleet import EMPTY, IGNORED, Clock, Fleet

FAR_SHARE = 0.35  # of a column's values; one odd unit gets a note instead


@dataclass(frozen=True)
class Schema:
    columns: tuple[str, ...]
    settings: tuple[str, ...]
    named: bool
    roles: dict[str, str]
    ignored: tuple[str, ...]
    missing: tuple[str, ...]
    clock: Clock
    step: float
    low: Float[np.ndarray, " columns"]
    high: Float[np.ndarray, " columns"]

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        low, high = np.nanquantile(fleet.readings, [0.001, 0.999], axis=0)
        o = fleet.origin
        ignored = tuple(name for name, why in o.aside.items() if why == IGNORED)
        told = o.settings, o.named, o.roles, ignored, o.missing
        return cls(fleet.columns, *told, o.clock, fleet.step, low, high)

    def match(self, fleet: Fleet) -> Fleet:
        """The fleet with the model's columns, by name where both sides have names."""
        self._check_clock(fleet)
        by_name = self.named and fleet.origin.named
        if not by_name and fleet.columns == self.columns and fleet.origin.matched:
            return fleet
        fleet = self._by_name(fleet) if by_name else self._by_position(fleet)
        origin = replace(fleet.origin, settings=self.settings, aside={}, faults={}, matched=True)
        return replace(fleet, columns=self.columns, origin=origin)

    def _check_clock(self, fleet: Fleet) -> None:
        ours, theirs = self.clock, fleet.origin.clock
        vague = UNNAMED in (ours.unit, theirs.unit) or not (self.named and fleet.origin.named)
        counts_rows = theirs.kind == "rows" and self.step != 1
        if (
            (ours.kind == "dates") != (theirs.kind == "dates")
            or counts_rows
            or not (vague or ours.unit == theirs.unit)
        ):
            had, has = (
                {"dates": "dates", "rows": "row order"}.get(c.kind, c.unit) for c in (ours, theirs)
            )
            raise DataError(
                f"The model measures time in {had}, and {fleet.origin.source} in {has}. "
                f"Pass --time with a column of {had}."
            )

    def _by_name(self, fleet: Fleet) -> Fleet:
        found = {name: match(name, fleet.columns) for name in self.columns}
        if absent := [name for name, column in found.items() if column is None]:
            raise DataError(
                f"{fleet.origin.source} lacks the model's column "
                f"{', '.join(map(repr, absent[:8]))}. Add or rename it, or train again with "
                "--ignore for it."
            )
        return fleet.select(tuple(filter(None, found.values())))

    def _by_position(self, fleet: Fleet) -> Fleet:
        source, count = fleet.origin.source, len(self.columns)
        side = source if self.named else "the model"
        # A sensor with no reading at all still holds its place.
        with_empty = tuple(c for c in fleet.columns if fleet.origin.aside.get(c, EMPTY) == EMPTY)
        columns = next((c for c in (fleet.features, with_empty) if len(c) == count), None)
        if columns is None:
            raise DataError(
                f"{source} has {len(fleet.features)} columns of readings, and the model {count}. "
                f"They are matched by position, since {side} has no column names. Add what is "
                "missing, or pass extra columns to --ignore."
            )
        fleet = fleet.select(columns)
        margin = self.high - self.low + 1e-5 * np.abs(self.high)
        margin = np.where(self.high > self.low, margin, 0.02 * np.abs(self.high))
        far = ((fleet.readings < self.low - margin) | (fleet.readings > self.high + margin)).mean(
            axis=0
        )
        if far.max() > FAR_SHARE:
            j = far.argmax()
            raise DataError(
                f"{source}, column {columns[j]!r}: its values are near "
                f"{np.nanmedian(fleet.readings[:, j]):g}, where training saw {self.low[j]:g} "
                f"to {self.high[j]:g}. Columns are matched by position, since {side} has no "
                "column names: check their order."
            )
        notes = fleet.origin.notes
        if not cmapss.is_name(source):  # a named data set's order is known
            notes += (f"Columns are matched by position, since {side} has no column names.",)
        return replace(fleet, origin=replace(fleet.origin, notes=notes))
