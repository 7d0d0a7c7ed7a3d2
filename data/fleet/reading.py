"""From a user's table to a fleet, by one path for files and DataFrames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, SettingError
from ..files.format import Format, given_options
from ..files.reading import Source, read_sheet
from ..files.sheet import Sheet
from ..named import cmapss
from .assembly import assemble
from .columns import find_roles, find_settings, has_role, is_index, match, resolve
from .fleet import IGNORED, ROW_COUNTER, Fleet
from .leaks import find_leaks
from .lives import read_units
from .roles import Roles, split_options
from .schema import Schema


def read_fleet(
    data: Source | Fleet, part: str = "train", schema: Schema | None = None, **options: Any
) -> Fleet:
    """Read a name such as FD001 (its `part`), a file, a DataFrame or an array.

    `options` are the fields of `Roles` and `Format`. With a model's `schema`, the fleet has the
    model's columns, in its order.
    """
    format, roles = split_options(options)
    if isinstance(data, Fleet):
        if (format, roles) != (Format(), Roles()):
            raise SettingError(
                f"{data.origin.source} is already read, so {', '.join(given_options(options))} "
                "would change nothing. Give such options where the table is read."
            )
        fleet = data
    elif cmapss.is_name(data):
        fleet = _read_named(str(data).upper(), part, roles)
    else:
        fleet = _read(data, format, roles, schema)
        if cmapss.is_copy(data):
            fleet = replace(fleet, origin=replace(fleet.origin, cap=cmapss.CAP))
    return schema.match(fleet) if schema else fleet


def with_truth(fleet: Fleet, truth: Source | Sequence[float], format: Format) -> Fleet:
    """Set each unit's time left after its last row: a column in unit order, or `unit` and `rul`."""
    sheet = read_sheet(truth, format, lambda name, k: k == 0 or has_role(name, "unit"))
    columns, units = list(sheet.cells), fleet.units[fleet.current]
    values = sheet.numbers(next((c for c in columns if has_role(c, "rul")), columns[-1]))
    if len(columns) > 1:
        codes, names = read_units(
            sheet, next((c for c in columns if has_role(c, "unit")), columns[0])
        )
        if len(names) < len(codes):
            raise DataError(f"{sheet.source} names a unit twice: give one row for each.")
        values = pd.Series(values, names[codes]).reindex(units).to_numpy()
    if len(values) != len(units):
        raise DataError(
            f"{sheet.source} has {len(values)} values for {len(units)} units. Give one for each, "
            "or two columns, unit and rul."
        )
    if (bad := np.flatnonzero(~(values >= 0))).size:
        raise DataError(
            f"{sheet.source} gives unit {units[bad[0]]!r} no remaining life of 0 or more."
        )
    left, known = fleet.left.copy(), fleet.known.copy()
    left[fleet.current], known[fleet.current] = values, True
    return replace(fleet, left=left, known=known, origin=replace(fleet.origin, has_outcomes=True))


def _read_named(name: str, part: str, roles: Roles) -> Fleet:
    with cmapss.ARCHIVE.files(f"{part}_{name}.txt", f"RUL_{name}.txt") as (table, truth):
        fleet = _read(table, Format(), replace(roles, all_failed=part == "train"), None)
        fleet = with_truth(fleet, truth, Format()) if part == "test" else fleet
    return replace(fleet, origin=replace(fleet.origin, source=name, cap=cmapss.CAP))


def _read(data: Source, format: Format, roles: Roles, schema: Schema | None) -> Fleet:
    hints = schema.roles if schema and schema.named else {}
    told = [name for name in (roles.unit, hints.get("unit")) if name]

    def may_name_units(name: str, position: int) -> bool:
        by_position = position == 0 or str(position + 1) in told
        return by_position or has_role(name, "unit") or bool(match(name, told))

    format = replace(format, missing=format.missing + (schema.missing if schema else ()))
    sheet = read_sheet(data, format, may_name_units)
    ignored = {resolve(sheet, name, "ignore") for name in roles.ignore}
    kept = {resolve(sheet, name, "keep") for name in (*roles.keep, *(roles.settings or ()))}
    if schema and schema.named == sheet.named:  # what was said in training still holds
        ignored |= _present(schema.ignored, sheet)
        kept |= _present(schema.columns, sheet) if sheet.named else set()
    found = find_roles(sheet, roles, hints, ignored | kept)
    fleet, order = assemble(sheet, found, ignored, roles)

    leaks = find_leaks(fleet, order) | {n: ROW_COUNTER for n in fleet.columns if is_index(sheet, n)}
    aside = {name: why for name, why in leaks.items() if name not in kept}
    aside |= fleet.origin.aside | dict.fromkeys(sorted(ignored), IGNORED)
    usable = [name for name in fleet.columns if name not in aside]
    settings = find_settings(sheet, roles, usable)
    if unusable := [name for name in settings if name not in usable]:
        raise DataError(
            f"{sheet.source}: the setting {unusable[0]!r} must be a column of numbers, with no "
            "other role."
        )
    return replace(fleet, origin=replace(fleet.origin, aside=aside, settings=settings))


def _present(names: tuple[str, ...], sheet: Sheet) -> set[str]:
    return {found for name in names if (found := match(name, sheet.cells))}
