"""One unit's rows as they arrive, one at a time, read as its whole table would be."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...errors import DataError
from ..files.columns import FLEET_ROLES, has_role
from ..files.dates import DAY
from ..files.names import match
from ..options import Options
from .fleet import Fleet, Origin
from .order.clocks import DATES
from .outcomes.limits import Limit
from .reading import read_fleet
from .schema import Schema

UNIT, TIME = "the row's unit", "the row's time"  # what those cells are called here

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+Z?)?")
LEVELS = 50  # readings that are kept, to tell a repair from noise when a limit is crossed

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
    levels: tuple[float, ...] = ()  # the life's first and latest readings of a limit's column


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
        limit = schema.limit or self.options.pop("fails_at", None)
        self._limit = limit and Limit.of(limit)
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    def read(self, row: Row, time: object, last: ParsedRow | None) -> ParsedRow:
        """The row that follows `last`. Its time is `time`, else its own, else one step on."""
        cells = self._cells(row)
        if time is not None:
            cells[TIME] = time
        elif TIME not in cells:
            after = np.array([self.schema.step + (last.time if last else 0)])
            cells[TIME] = self.schema.clock.show(after)[0]
        if last and (top := self.schema.options.get("rollover")):
            cells[TIME] = float(cells[TIME]) + top * round((last.time - float(cells[TIME])) / top)
        cells.setdefault(UNIT, last.cells[UNIT] if last else "1")
        new = (last and self._continued(cells, last)) or self._as_table(cells, last)
        return self._at_limit(self._limit, new, last) if self._limit else new

    def _at_limit(self, limit: Limit, new: ParsedRow, last: ParsedRow | None) -> ParsedRow:
        """Whether a crossing is a failure depends on more rows than the last one."""
        values = new.cells | dict(zip(self.schema.columns, new.values, strict=True))
        value = float(pd.to_numeric(values.get(match(limit.column, values) or ""), errors="coerce"))
        levels = last.levels if last and not new.starts_life else ()
        was_past = len(levels) > 1 and limit.crossed(np.array(levels[-2:])).all()
        if not (np.isnan(value) or (was_past and limit.crossed(np.array([value]))[0])):
            levels = (*levels[:3], *levels[3:][-LEVELS:], value)
        after = max(limit.failures(np.array(levels))[1], default=-1)  # the row of the next life
        if after == len(levels):
            return replace(new, ended=True, failed=True, levels=levels)
        if last and after == len(levels) - 1 > 0 and not np.isnan(value):
            age = 0.0 if self.schema.clock == DATES else new.time - last.time
            return replace(new, age=age, starts_life=True, levels=(value,))
        return replace(new, levels=levels)

    def _as_table(self, cells: Cells, last: ParsedRow | None) -> ParsedRow:
        """The table's reader decides on units, dates, gaps and the end of a life."""
        table = pd.DataFrame([last.cells, cells] if last else [cells])
        time = self.schema.roles.get("time") if self.schema.named else None
        table = table.rename(columns={TIME: time or TIME})  # its name tells its unit
        options = self.options | {"unit": UNIT, "time": time or TIME, "restarts": True}
        fleet = read_fleet(
            table,
            "test",
            replace(self.schema, named=True, every=None, limit=None, lists=()),
            **options,
        )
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

    def _continued(self, cells: Cells, last: ParsedRow) -> ParsedRow | None:
        """The usual row, in which only the time and numbers differ from the last; else None.

        It needs no parsing, which would take a hundred times as long.
        """
        schema, time = self.schema, cells[TIME]
        if schema.missing or self.options or last.ended or cells.keys() != last.cells.keys():
            return None
        if schema.clock == DATES:
            is_plain = isinstance(time, date | np.datetime64) or _ISO_DATE.fullmatch(str(time))
            if not is_plain or schema.roles.keys() & {"year", "hour"}:
                return None
            try:
                time = pd.Timestamp(time).value / (1e9 * DAY)
            except ValueError:
                return None
        if not (isinstance(time, Real) and last.time < float(time) < np.inf):
            return None
        values = dict(zip(schema.columns, last.values, strict=True))
        for name, value in cells.items():
            before = last.cells[name]
            is_number = isinstance(value, Real) and isinstance(before, Real) and name != UNIT
            if is_number and name in values and name not in schema.categories:
                if abs(value) == np.inf:
                    return None
                values[name] = value
            elif is_number and name not in values and name != schema.roles.get("failed"):
                # Remaining life ends at 0, a marker is raised from 0, and a counter falls.
                restarts = value < before and name == schema.roles.get("starts")
                if restarts or (name != TIME and value != before and not min(value, before) > 0):
                    return None
            elif name != TIME and not (isinstance(value, str | Real) and value == before):
                return None
        return ParsedRow(
            cells, float(time), last.age + float(time) - last.time, tuple(values.values())
        )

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
