"""From a user's table to a fleet, by one path for files and DataFrames."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from . import cmapss
from .clocks import read_time
from .columns import find_roles, find_settings, has_role, match, resolve
from .fleet import Clock, Fleet, Origin
from .leaks import find_countdown, find_leaks
from .lives import left_from_rul, order_rows, read_flags, read_units
from .options import Format, Roles, split_options
from .schema import Schema
from .sheets import Sheet, read_sheet


def read_fleet(
    data: Any, part: str = "train", schema: Schema | None = None, **options: Any
) -> Fleet:
    """Read a name such as FD001 (its `part`), a file, a DataFrame or an array.

    `options` are the fields of `Roles` and `Format`. With a model's `schema`, the fleet has the
    model's columns, in its order.
    """
    format, roles = split_options(options)
    if isinstance(data, Fleet):
        fleet = data
    elif cmapss.is_name(data):
        fleet = _read_named(data.upper(), part, roles)
    else:
        fleet = _read(data, format, roles, schema)
    return schema.match(fleet) if schema else fleet


def with_truth(fleet: Fleet, truth: Any, format: Format) -> Fleet:
    """Set each unit's time left after its last row: a column in unit order, or `unit` and `rul`."""
    sheet = read_sheet(truth, format, lambda name, _: has_role(name, "unit"))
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


def _read(data: Any, format: Format, roles: Roles, schema: Schema | None) -> Fleet:
    hints = schema.roles if schema and schema.named else {}
    told = [name for name in (roles.unit, hints.get("unit")) if name]

    def may_name_units(name: str, position: int) -> bool:
        by_position = position == 0 or str(position + 1) in told
        return by_position or has_role(name, "unit") or bool(match(name, told))

    sheet = read_sheet(data, format, may_name_units)
    ignored = {resolve(sheet, name, "ignore") for name in roles.ignore}
    kept = {resolve(sheet, name, "keep") for name in (*roles.keep, *(roles.settings or ()))}
    if schema and schema.named and sheet.named:
        kept |= set(filter(None, (match(name, sheet.cells) for name in schema.columns)))
    found = find_roles(sheet, roles, hints, ignored | kept)
    columns = [name for name in sheet.cells if name not in ignored and name not in found.values()]
    # A row given twice may differ in its index, or in what is ignored.
    compared = [name for name in sheet.cells if name not in ignored and not _is_index(sheet, name)]
    fleet, order = _assemble(sheet, compared, found, columns, roles)
    aside = fleet.origin.aside | dict.fromkeys(ignored, "is ignored")
    if not fleet.origin.has_outcomes and (name := find_countdown(fleet)) and name not in kept:
        columns.remove(name)
        found["rul"] = name
        fleet, order = _assemble(sheet, compared, found, columns, roles)
    leaks = {name: why for name, why in find_leaks(fleet, order).items() if name not in kept}
    if (name := find_countdown(fleet)) and name not in kept:
        leaks[name] = "is a function of remaining life"
    aside = leaks | aside
    settings = find_settings(sheet, roles, [name for name in columns if name not in aside])
    if unusable := [name for name in settings if name in aside or name not in columns]:
        raise DataError(
            f"{sheet.source}: the setting {unusable[0]!r} must be a column of numbers, with no "
            "other role."
        )
    return replace(fleet, origin=replace(fleet.origin, aside=aside, settings=settings))


def _is_index(sheet: Sheet, name: str) -> bool:
    """pandas and R write a row index without a name."""
    return (
        sheet.named
        and re.fullmatch(r"column 1|unnamed: ?\d+|index|level_0", name.lower()) is not None
    )


def _assemble(
    sheet: Sheet, compared: list[str], found: dict[str, str], columns: list[str], roles: Roles
) -> tuple[Fleet, np.ndarray]:
    unit, names = read_units(sheet, found["unit"])
    notes: tuple[str, ...] = ()
    if "time" in found:
        time, clock = read_time(sheet, found["time"])
    else:
        time, clock = pd.Series(unit).groupby(unit).cumcount().to_numpy(float) + 1, Clock("rows")
        notes = (
            (
                f"{sheet.source} has no time column, so the order of each unit's rows is the "
                "cycle. Pass --time if it has one."
            ),
        )
    rul = sheet.numbers(found["rul"]) if "rul" in found else np.full(len(unit), np.nan)
    flags = read_flags(sheet, found["failed"], unit) if "failed" in found else None
    ended = rul == 0 if flags is None else flags
    order, starts, born = order_rows(
        replace(sheet, cells=sheet.cells[compared]), unit, time, ended, roles.restarts
    )
    life, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
    lengths = np.diff(first, append=len(order))
    time, last = time[order], order[first + lengths - 1]
    if (
        flags is not None
        and (twice := np.flatnonzero((lengths == 1) & (born != 0) & flags[last])).size
    ):
        raise DataError(
            f"{sheet.place(last[twice[0]], found['failed'])}: failures on two rows in succession. "
            "Flag only the row of failure, or pass the column to --ignore."
        )

    left, known = np.zeros(len(first)), np.full(len(first), roles.all_failed)
    if "rul" in found:
        left, known = left_from_rul(sheet, found["rul"], rul[order], time, life)
    if flags is not None:  # units that were taken out early may have a RUL that ends at 0 too
        known = flags[last] | (known & (left > 0))
        left = np.where(flags[last] & (lengths > 1) & ~flags[order[first]], 0, left)
    if roles.all_failed:
        if left.max() > 2 * np.abs(np.diff(time)).max(initial=0) or (
            flags is not None and not known.all()
        ):
            raise DataError(
                f"{sheet.source} shows units that had not failed at their last row: leave out "
                "--all-failed."
            )
        known = np.ones(len(first), bool)

    readings, aside, faults = _read_columns(sheet, columns, order)
    outcomes = roles.all_failed or "rul" in found or "failed" in found
    origin = Origin(
        sheet.source, sheet.named, clock, found, (), aside, faults, outcomes, None, notes
    )
    age = time - (time[first] if clock.kind == "dates" else born)[life]
    units = names[unit[last]]
    return Fleet(units, lengths, left, known, time, age, readings, tuple(columns), origin), order


def _read_columns(
    sheet: Sheet, columns: list[str], order: np.ndarray
) -> tuple[np.ndarray, dict[str, str], dict[str, str]]:
    """The readings, the columns that hold none, and the errors of those that hold some text."""
    readings = np.full((len(order), len(columns)), np.nan, order="F")
    aside, faults = {}, {}
    for j, name in enumerate(columns):
        try:
            readings[:, j] = sheet.numbers(name, "; --ignore leaves the column out")[order]
        except DataError as error:
            faults[name] = str(error)
            if "--decimal" not in str(error) and np.isnan(sheet.parse(name)[0]).all():
                aside[name] = "holds text"
        if name not in faults and np.isnan(readings[:, j]).all():
            aside[name] = "is empty"
        elif _is_index(sheet, name) and name not in aside and (readings[:, j] % 1 == 0).all():
            aside[name] = "counts rows"
    return readings, aside, faults
