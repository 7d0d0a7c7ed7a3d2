"""The columns that have no role, read as numbers or as categories, or set aside with a reason."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ...errors import DataError
from ..files.dates import holds_dates, holds_time_of_day
from ..files.names import listing, match
from ..files.sheet import Sheet
from . import categories, tags
from .columns import is_index
from .fleet import EMPTY, ONE_VALUE, Aside
from .order import periods
from .order.timeline import Timeline
from .schema import Schema
from .units import find_units

MANY_VALUES = Aside(f"holds text with over {categories.MAX_VALUES} values")
UNIQUE = Aside("holds another text in every row")
OF_TAG = Aside("describes the tag")


class Column(NamedTuple):
    values: Float[np.ndarray, " rows"]
    categories: tuple[str, ...] | None = None
    aside: Aside | None = None
    fault: str | None = None  # an error to raise if it is used


def read_column(sheet: Sheet, name: str, kept: Collection[str], schema: Schema | None) -> Column:
    """A model says whether its column holds numbers or text. Any other is judged by its cells."""
    own = match(name, schema.columns) if schema and schema.named and sheet.named else None
    if schema and own in schema.categories:
        encoded = categories.encode(sheet, name, len(sheet.cells))
        return Column(*encoded) if encoded else Column(np.full(len(sheet.cells), np.nan))
    is_text = own is None and sheet.is_text(name)
    try:
        if not is_text:
            values = sheet.numbers(name, "; `--ignore` leaves the column out")
            return Column(values, aside=EMPTY if np.isnan(values).all() else None)
        return _read_text(sheet, name, name in kept)
    except DataError as error:
        return Column(np.full(len(sheet.cells), np.nan), fault=error.message)


def _read_text(sheet: Sheet, name: str, kept: bool) -> Column:
    dated = holds_dates(sheet, name) or holds_time_of_day(sheet, name)
    most = categories.MAX_KEPT_VALUES if kept else categories.MAX_VALUES
    if not dated and (encoded := categories.encode(sheet, name, most)):
        codes, values = categories.with_blank(*encoded)
        unique = 2 < len(values) == np.count_nonzero(~np.isnan(codes)) and not kept
        return Column(codes, values, ONE_VALUE if len(values) < 2 else UNIQUE if unique else None)
    fault = f"{sheet.source}, column {name!r}: it holds text where numbers are needed."
    with suppress(DataError):  # an unclear decimal mark is a fault like any other
        numbers = sheet.parse(name)[0]
        if len(np.unique(numbers[~np.isnan(numbers)])) <= categories.MAX_VALUES:
            aside = Aside("holds dates") if dated else MANY_VALUES
            return Column(np.full(len(numbers), np.nan), aside=aside, fault=fault)
    return Column(sheet.numbers(name, "; `--ignore` leaves the column out"))  # a sensor, often down


def of_table(
    line: Timeline,
    group: Int[np.ndarray, " rows"],
    names: list[str],
    found: dict[str, str],
    kept: Collection[str],
    schema: Schema | None,
) -> Iterator[tuple[str, Column]]:
    """Each column, and then each tag, with one value for each `group` of the timeline's rows."""
    sheet, count = line.sheet, group[-1] + 1

    def grouped(column: Column, rows: np.ndarray | slice, group: np.ndarray) -> Column:
        values = column.values[rows]
        if line.period:
            values = periods.combine(values, group, count, column.categories is not None)
        return column._replace(values=values)

    tag, tag_names = tags.read(sheet, found) if "tag" in found else (None, [])
    for name in names:
        column = grouped(read_column(sheet, name, kept, schema), line.order, group)
        if tag is not None and column.aside is None and name not in kept:
            codes = sheet.distinct(name)[0]
            if len(np.unique(tag * (codes.max() + 1) + codes)) == len(tag_names):
                column = column._replace(aside=OF_TAG)
        yield name, column
    if tag is None:
        return
    by_tag = np.argsort(tag[line.order], kind="stable")
    value = replace(sheet, cells=sheet.cells[[found["value"]]])
    for name, rows in zip(tag_names, np.split(by_tag, np.cumsum(np.bincount(tag))), strict=False):
        if name not in sheet.cells:
            own = value.take(line.order[rows])
            own = replace(own, cells=own.cells.set_axis([name], axis=1))
            yield name, grouped(read_column(own, name, kept, schema), slice(None), group[rows])


def of_units(
    sheet: Sheet,
    unit_column: str,
    units: np.ndarray,
    kept: Collection[str],
    schema: Schema | None,
) -> tuple[dict[str, Column], list[str]]:
    """--attributes: its columns with a value for each of `units`, and a note on those it lacks."""
    codes, written = sheet.distinct(unit_column)
    unit = find_units(list(written), units)[codes]
    once = ~sheet.cells[[n for n in sheet.cells if not is_index(sheet, n)]].duplicated().to_numpy()
    sheet, unit = sheet.take(once & (unit >= 0)), unit[once & (unit >= 0)]
    if not unit.size:
        raise DataError(
            f"{sheet.source}, column {unit_column!r}: none of its units ({listing(written, 3)}) "
            f"has readings ({listing(units, 3)}). Spell them alike, in a column of the same name."
        )
    if (twice := np.flatnonzero(np.bincount(unit) > 1)).size:
        raise DataError(
            f"{sheet.where(*np.flatnonzero(unit == twice[0])[:2])}: unit {units[twice[0]]!r} "
            "stands twice. Give one row for each unit."
        )
    row = np.full(len(units), -1)
    row[unit] = np.arange(len(unit))
    columns = {}
    for name in sheet.cells:
        if name != unit_column and not is_index(sheet, name):
            column = read_column(sheet, name, kept, schema)
            columns[name] = column._replace(values=np.append(column.values, np.nan)[row])
    lacking = units[row < 0]
    note = f"{sheet.source} lacks the unit {listing(lacking, 5)}, whose attributes are missing."
    return columns, [note] if lacking.size else []
