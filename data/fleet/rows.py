"""One unit's rows as they arrive, one at a time, read as its whole table would be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...errors import DataError
from ..files.columns import FLEET_ROLES, has_role
from ..files.names import match
from ..options import Options
from .fleet import Fleet, Origin
from .reading import read_fleet
from .schema import Schema

UNIT, TIME = "the row's unit", "the row's time"  # what those cells are called here

Cells = dict[str, Any]
type Row = Mapping[Any, object] | pd.Series | Sequence[object] | np.ndarray


def one_life(
    schema: Schema,
    time: Float[np.ndarray, " rows"],
    age: Float[np.ndarray, " rows"],
    readings: Float[np.ndarray, "rows columns"],
    ended: bool = False,
    failed: bool = False,
) -> Fleet:
    """A fleet of one unnamed unit, with a model's columns."""
    origin = Origin("the row", clock=schema.clock, settings=schema.settings, matched=True)
    life = np.array([""]), np.array([len(time)]), np.zeros(1), np.array([failed])
    reported = time[-1:] if ended else None
    return Fleet(*life, time, age, readings, schema.columns, origin, schema.categories, reported)


@dataclass(frozen=True)
class ParsedRow:
    """One row, as it was given and as it was understood."""

    cells: Cells
    time: float
    age: float
    values: tuple[float | None, ...]  # in the order of the model's columns
    starts_life: bool = False
    ended: bool = False  # by a failure or a replacement
    failed: bool = False


Kept = Float[np.ndarray, "_ values"]  # of one life: the time, the age and the readings


def extend(
    schema: Schema, kept: Kept, new: ParsedRow, first: int, latest: int
) -> tuple[Kept, Fleet]:
    """Add a row, and keep only so many `first` and `latest` ones. Also returns them as a fleet."""
    earlier = kept[:0] if new.starts_life else kept
    rows = np.vstack([earlier, np.array([new.time, new.age, *new.values], float)])
    if len(rows) > first + latest:
        rows = np.delete(rows, first, axis=0)
    return rows, one_life(schema, rows[:, 0], rows[:, 1], rows[:, 2:], new.ended, new.failed)


class RowReader:
    """For a model that was trained with `every`, each row must stand for one period already."""

    def __init__(self, schema: Schema, options: Options):
        self.schema, self.options = schema, dict(options)
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    def read(self, row: Row, time: object, last: ParsedRow | None) -> ParsedRow:
        """The row that follows `last`. Its time is `time`, else its own, else one step on."""
        cells = self._cells(row)
        if time is not None:
            cells[TIME] = time
        elif TIME not in cells:
            after = np.array([self.schema.step + (last.time if last else 0)])
            cells[TIME] = self.schema.clock.show(after)[0]
        cells.setdefault(UNIT, last.cells[UNIT] if last else "1")
        if last and self._only_numbers_differ(cells, last):
            values = [cells[name] for name in self.schema.columns]
            values = [
                v if isinstance(v, Real) else u for v, u in zip(values, last.values, strict=True)
            ]
            return ParsedRow(
                cells, float(cells[TIME]), last.age + cells[TIME] - last.time, tuple(values)
            )
        return self._as_table(cells, last)

    def _as_table(self, cells: Cells, last: ParsedRow | None) -> ParsedRow:
        """The table's reader decides on units, dates, gaps and the end of a life."""
        table = pd.DataFrame([last.cells, cells] if last else [cells])
        time = self.schema.roles.get("time") if self.schema.named else None
        table = table.rename(columns={TIME: time or TIME})  # its name tells its unit
        options = self.options | {"unit": UNIT, "time": time or TIME, "restarts": True}
        fleet = read_fleet(table, "test", replace(self.schema, named=True, every=None), **options)
        if len(fleet.current) > 1:
            raise DataError(
                f"The row is of the unit {cells[UNIT]!r}, and this tracker follows "
                f"{table[UNIT][0]!r}. Keep a tracker for each unit."
            )
        starts_life = last is None or len(fleet.units) > 1
        if last and fleet.time[-1] <= last.time and not (starts_life and last.ended):
            raise DataError(
                f"The row's time, {cells[TIME]}, is not after the last. After a repair that no "
                "row marks, start a new tracker."
            )
        age = last.age + fleet.time[-1] - last.time if last and not starts_life else fleet.age[-1]
        values, ended = tuple(fleet.readings[-1].tolist()), bool(fleet.ended[-1])
        failed = ended and bool(fleet.known[-1])
        return ParsedRow(
            cells, float(fleet.time[-1]), float(age), values, starts_life, ended, failed
        )

    def _only_numbers_differ(self, cells: Cells, last: ParsedRow) -> bool:
        """Such a row goes on with the same life, and needs no parsing: the usual case, and fast."""
        schema = self.schema
        plain = not (schema.clock.kind == "dates" or schema.missing or schema.limit or self.options)
        if not plain or last.ended or cells.keys() != last.cells.keys():
            return False
        for name, value in cells.items():
            before = last.cells[name]
            if not (isinstance(value, Real) and isinstance(before, Real)) or name == UNIT:
                same = name != TIME and isinstance(value, str | Real) and value == before
            elif name in schema.columns:
                same = abs(value) != np.inf and name not in schema.categories
            elif name == TIME:
                same = last.time < float(value) < np.inf
            else:  # a flag is raised from 0, and remaining life ends at 0
                same = value == before == 0 or (float(value) > 0 and float(before) > 0)
            if not same:
                return False
        return True

    def _cells(self, row: Row) -> Cells:
        """The cells under the model's names for its columns, and under UNIT and TIME."""
        columns = self.schema.columns
        if not isinstance(row, Mapping | pd.Series):
            if np.shape(np.asarray(row, object)) != (len(columns),):
                raise DataError(f"The row needs {len(columns)} readings: {', '.join(columns)}.")
            return dict(zip(columns, row, strict=True))
        cells = {str(key): value for key, value in row.items()}
        if (keys := tuple(cells)) not in self._layouts:
            self._layouts = {keys: self._layout(keys)}
        return {self._layouts[keys].get(key, key): value for key, value in cells.items()}

    def _layout(self, keys: tuple[str, ...]) -> dict[str, str]:
        schema = self.schema
        names = {key: name for name in schema.columns if (key := match(name, keys))}
        free = [key for key in keys if key not in names]
        for place, (role, name) in enumerate((("unit", UNIT), ("time", TIME))):
            told = match(self.options.get(role) or schema.roles.get(role, ""), free)
            # A name that says nothing has the role of its place, as in NASA's files.
            placed = [
                key
                for key in keys[place : place + 1]
                if key in free and not has_role(key, *FLEET_ROLES)
            ]
            if role not in schema.roles or keys[0] in schema.columns:
                placed = []
            if found := told or next(iter([k for k in free if has_role(k, role)] + placed), None):
                names[found] = name
                free.remove(found)
        absent = [name for name in schema.columns if name not in names.values()]
        unnamed = [key for key in free if not has_role(key, *FLEET_ROLES)]
        if not schema.named and len(absent) == len(unnamed) == len(schema.columns):
            return names | dict(zip(unnamed, absent, strict=True))
        if absent:
            raise DataError(
                f"The row lacks the model's column {absent[0]!r}. Give NaN for a missing reading, "
                "or a list of all readings in the model's order."
            )
        return names
