"""The columns that have no role, read as numbers or as categories, or set aside with a reason."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ...errors import DataError
from ..files.columns import data_columns, find_settings, resolve
from ..files.dates import digits_format, holds_dates, holds_time_of_day
from ..files.layout import MISSING
from ..files.names import category_key, clean, listing, match, natural
from ..files.sheet import Sheet
from ..options import FleetOptions
from .fleet import EMPTY, IGNORED, ONE_VALUE, ExcludedColumn, Fleet, Origin
from .order.timeline import Timeline
from .order.units import find_units, tag_codes
from .roles.plan import present
from .schema import Codes, Schema

MAX_VALUES = 20  # each becomes an input; with more, most are seen too seldom to be learnt
MAX_KEPT_VALUES = 200  # for a column that the user insists on
MANY_VALUES = ExcludedColumn(f"holds text with over {MAX_VALUES} values")
UNIQUE = ExcludedColumn("holds another text in every row")
HOLDS_DATES = ExcludedColumn("holds dates", sure=False)
_IGNORE = "; `--ignore` leaves the column out"
OF_TAG = ExcludedColumn("describes the tag")


Rows = Int[np.ndarray, " rows"]


class Readings(NamedTuple):
    values: Float[np.ndarray, " rows"]
    categories: tuple[str, ...] | None = None
    excluded: ExcludedColumn | None = None
    fault: str | None = None  # an error to raise if it is used


def read_values(sheet: Sheet, name: str, kept: Collection[str], schema: Schema | None) -> Readings:
    """A model says whether its column holds numbers or text. Any other is judged by its cells."""
    own = match(name, schema.columns) if schema and schema.named and sheet.named else None
    if schema and own in schema.categories:
        encoded = encode(sheet, name, len(sheet.cells))
        return Readings(*encoded) if encoded else Readings(np.full(len(sheet.cells), np.nan))
    is_text = own is None and sheet.is_text(name)
    try:
        if not is_text:
            values = sheet.numbers(name, _IGNORE, sheet.format.missing_numbers)
            if not (own or name in kept) and digits_format(values):
                return Readings(values, excluded=HOLDS_DATES)  # such as 20240501
            return Readings(values, excluded=EMPTY if np.isnan(values).all() else None)
        return _read_text(sheet, name, name in kept)
    except DataError as error:
        return Readings(np.full(len(sheet.cells), np.nan), fault=error.message)


def _read_text(sheet: Sheet, name: str, kept: bool) -> Readings:
    dated = holds_dates(sheet, name) or holds_time_of_day(sheet, name)
    most = MAX_KEPT_VALUES if kept else MAX_VALUES
    if not dated and (encoded := encode(sheet, name, most)):
        codes, values = with_blank(*encoded)
        unique = 2 < len(values) == np.count_nonzero(~np.isnan(codes)) and not kept
        return Readings(codes, values, ONE_VALUE if len(values) < 2 else UNIQUE if unique else None)
    fault = f"{sheet.source}, column {name!r}: it holds text where numbers are needed."
    with suppress(DataError):  # an unclear decimal mark is a fault like any other
        numbers = sheet.values(name)
        if len(np.unique(numbers[~np.isnan(numbers)])) <= MAX_VALUES:
            excluded = HOLDS_DATES if dated else MANY_VALUES
            return Readings(np.full(len(numbers), np.nan), excluded=excluded, fault=fault)
    return Readings(
        sheet.numbers(name, _IGNORE, sheet.format.missing_numbers)
    )  # a sensor, often down


def table_readings(
    line: Timeline, names: list[str], kept: Collection[str], schema: Schema | None
) -> Iterator[tuple[Rows, dict[str, Readings]]]:
    """The columns, and then each tag, with the rows of the timeline at which they are read."""
    sheet, roles, columns = line.sheet, line.roles, {}
    tag, tag_names = tag_codes(sheet, roles) if "tag" in roles else (None, [])
    for name in names:
        column = read_values(sheet, name, kept, schema)
        if tag is not None and column.excluded is None and name not in kept:
            codes = sheet.codes(name)
            if len(np.unique(tag * (codes.max() + 1) + codes)) == len(tag_names):
                column = column._replace(excluded=OF_TAG)
        columns[name] = column._replace(values=column.values[line.order])
    yield np.arange(len(line.order)), columns
    if tag is None:
        return
    by_tag = np.argsort(tag[line.order], kind="stable")
    value = replace(sheet, cells=sheet.cells[[roles["value"]]])
    for name, rows in zip(tag_names, np.split(by_tag, np.cumsum(np.bincount(tag))), strict=False):
        if name not in sheet.cells:
            own = value.take(line.order[rows])
            own = replace(own, cells=own.cells.set_axis([name], axis=1))
            yield rows, {name: read_values(own, name, kept, schema)}


def attribute_readings(
    sheet: Sheet,
    unit_column: str,
    units: np.ndarray,
    kept: Collection[str],
    schema: Schema | None,
) -> tuple[dict[str, Readings], list[str]]:
    """--attributes: its columns with a value for each of `units`, and a note on those it lacks."""
    codes, written = sheet.distinct(unit_column)
    unit = find_units(list(written), units)[codes]
    once = ~sheet.cells[data_columns(sheet)].duplicated().to_numpy()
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
    for name in data_columns(sheet):
        if name != unit_column:
            column = read_values(sheet, name, kept, schema)
            columns[name] = column._replace(values=np.append(column.values, np.nan)[row])
    lacking = units[row < 0]
    note = f"{sheet.source} lacks the unit {listing(lacking, 5)}, whose attributes are missing."
    return columns, [note] if lacking.size else []


def encode(sheet: Sheet, column: str, most: int) -> tuple[Codes, tuple[str, ...]] | None:
    """Each row's code, NaN where missing, and the values. None if there are over `most`."""
    codes, texts = sheet.distinct(column)
    if len(texts) > 10 * most:  # more than spellings could explain
        return None
    absent = {*map(category_key, MISSING), *map(category_key, sheet.format.missing)} - {
        "none"
    }  # "no alarm"
    spellings: dict[str, str] = {}
    for text in sorted(texts):
        spellings.setdefault(category_key(text), clean(text))
    keys = sorted(spellings.keys() - absent, key=natural)
    if len(keys) > most:
        return None
    index = pd.Index(keys, dtype=object).get_indexer([category_key(text) for text in texts])
    return np.where(index < 0, np.nan, index)[codes], tuple(spellings[k] for k in keys)


def with_blank(codes: Codes, values: tuple[str, ...]) -> tuple[Codes, tuple[str, ...]]:
    """Where one word, such as ALARM, stands in some cells, the empty ones mean "no"."""
    if len(values) != 1 or not np.isnan(codes).any():
        return codes, values
    return np.nan_to_num(codes + 1), ("", *values)


def sort_columns(
    fleet: Fleet,
    names: list[str],
    leaks: dict[str, ExcludedColumn],
    options: FleetOptions,
    schema: Schema | None,
) -> Origin:
    """The origin with the columns that are set aside, and the settings."""
    origin = fleet.origin
    ignored, _, settings = (
        [resolve(origin.source, names, name, option) for name in getattr(options, option) or ()]
        for option in ("ignore", "keep", "settings")
    )
    ignored += present(schema.ignored if schema else (), names)
    excluded = leaks | origin.excluded | dict.fromkeys(sorted(ignored), IGNORED)
    usable = [name for name in fleet.columns if name not in excluded]
    if unusable := [name for name in settings if name not in usable]:
        raise DataError(
            f"{origin.source}: the setting {unusable[0]!r} must be a column of numbers or of a few "
            "words, with no other role."
        )
    if options.settings is None:
        own = [name for name in usable if name not in (*fleet.categories, *origin.attributes)]
        settings = find_settings(own, origin.named)
    return replace(origin, excluded=excluded, settings=tuple(settings))
