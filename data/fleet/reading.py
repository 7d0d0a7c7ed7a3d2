"""From a user's table to a fleet, by one path for files, folders and frames."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...errors import DataError, SettingError
from ..files.format import Format, given_options
from ..files.names import match
from ..files.reading import Source, read_sheet
from ..files.sheet import Sheet
from ..named import cmapss
from . import tags
from .assembly import Plan, assemble
from .casting import find_roles, guess_outcomes
from .clocks import read_moment
from .columns import find_settings, has_role, is_index, lookup, resolve
from .events import read_side_table
from .fleet import IGNORED, ROW_COUNTER, Fleet
from .leaks import find_leaks
from .limits import Limit, end_at_limit
from .roles import Roles, side_files, split_options
from .schema import Schema
from .truth import with_truth
from .units import with_dates_of_files

__all__ = ["read_fleet", "with_truth"]


def read_fleet(
    data: Source | Fleet, split: str = "train", schema: Schema | None = None, **options: object
) -> Fleet:
    """Read a name such as FD001 (its `split`), a file, a folder, a frame or an array.

    `options` are the fields of `Roles` and `Format`. With a model's `schema`, the table is read as
    that model's was, and the fleet has the model's columns in its order.
    """
    format, roles = split_options(options)
    if isinstance(data, Fleet):
        if others := given_options(options).keys() - {"as_of"}:
            raise SettingError(
                f"{data.origin.source} is already read, so {', '.join(sorted(others))} "
                "would change nothing. Give such options where the table is read."
            )
        fleet = _until(data, roles)
    elif cmapss.is_name(data):
        fleet = _read_named(str(data).upper(), split, schema.recall(roles) if schema else roles)
    else:
        fleet = _read(data, format, schema.recall(roles) if schema else roles, schema)
        if cmapss.is_copy(data):
            fleet = replace(fleet, origin=replace(fleet.origin, cap=cmapss.CAP))
    return schema.match(fleet) if schema else fleet


def _until(fleet: Fleet, roles: Roles) -> Fleet:
    if roles.as_of is None:
        return fleet
    return fleet.until(read_moment(roles.as_of, fleet.origin.clock, fleet.origin.source))


def _read_named(name: str, split: str, roles: Roles) -> Fleet:
    with cmapss.ARCHIVE.files(f"{split}_{name}.txt", f"RUL_{name}.txt") as (table, truth):
        if split == "train":
            fleet = _read(table, Format(), replace(roles, all_failed=True), None)
        else:
            fleet = _read(table, Format(), replace(roles, all_failed=False, as_of=None), None)
            notes = fleet.origin.notes
            fleet = _until(with_truth(fleet, truth, Format()), roles)
            fleet = replace(fleet, origin=replace(fleet.origin, notes=notes))
    return replace(fleet, origin=replace(fleet.origin, source=name, cap=cmapss.CAP))


def _read(data: Source, format: Format, roles: Roles, schema: Schema | None) -> Fleet:
    hints = schema.roles if schema and schema.named else {}
    told = [name for name in (roles.unit, hints.get("unit")) if name]

    def may_name_units(name: str, position: int) -> bool:
        by_position = position == 0 or str(position + 1) in told
        return by_position or has_role(name, "unit") or bool(match(name, told))

    format = replace(format, missing=format.missing + (schema.missing if schema else ()))
    sheet = read_sheet(data, format, may_name_units, skipped=side_files(vars(roles)))
    return from_sheet(sheet, roles, schema)


def from_sheet(sheet: Sheet, roles: Roles, schema: Schema | None) -> Fleet:
    """The stages of reading: plan the columns, assemble the lives, and set columns aside."""
    limit = Limit.of(roles.fails_at) if roles.fails_at else None
    sheet, plan = _plan(sheet, roles, schema, limit)
    fleet, file_row = assemble(sheet, plan, roles, schema)
    everything = [*sheet.cells, *fleet.columns]
    ignored, kept, settings = (
        {resolve(sheet.source, everything, name, option): None for name in names or ()}
        for option, names in (
            ("ignore", roles.ignore),
            ("keep", roles.keep),
            ("settings", roles.settings),
        )
    )
    ignored |= dict.fromkeys(_present(schema.ignored if schema else (), everything))
    if limit and (schema is None or lookup(limit.column, fleet.columns)):
        limit = replace(
            limit, column=resolve(sheet.source, fleet.columns, limit.column, "fails-at")
        )
        fleet, rows = end_at_limit(fleet, limit, strict=schema is None)
        origin = replace(fleet.origin, limit=str(limit), has_outcomes=True)
        fleet, file_row, kept = (
            replace(fleet, origin=origin),
            file_row[rows],
            kept | {limit.column: None},
        )

    aside = dict(fleet.origin.aside)
    if not (schema and schema.named and sheet.named):  # else only the model's columns were read
        indices = {n: ROW_COUNTER for n in fleet.columns if n in sheet.cells and is_index(sheet, n)}
        leaks = find_leaks(fleet, file_row) | indices
        aside = {n: why for n, why in leaks.items() if n not in kept and n not in settings} | aside
    aside |= dict.fromkeys(sorted(ignored), IGNORED)
    usable = [name for name in fleet.columns if name not in aside]
    if unusable := [name for name in settings if name not in usable]:
        raise DataError(
            f"{sheet.source}: the setting {unusable[0]!r} must be a column of numbers or of a few "
            "words, with no other role."
        )
    if roles.settings is None:
        numeric = [name for name in usable if name not in fleet.categories]
        own = [name for name in numeric if name not in fleet.origin.attributes]
        settings = dict.fromkeys(find_settings(own, sheet.named))
    origin = replace(fleet.origin, aside=aside, settings=tuple(settings))
    fleet = replace(fleet, origin=origin)
    if roles.as_of is None:
        return fleet
    # Later rows and events are gone by now, but not the failures that a RUL column foretells.
    cut = replace(fleet, origin=replace(origin, lag=0.0)).until(float(np.float64(origin.as_of)))
    return replace(cut, origin=origin)


def _plan(
    sheet: Sheet, roles: Roles, schema: Schema | None, limit: Limit | None
) -> tuple[Sheet, Plan]:
    """The sheet, with any column that its tags or its files' names add, and each one's use."""
    by_name = schema is not None and schema.named and sheet.named
    ignored = _present(roles.ignore, sheet.cells)
    wanted = [*roles.keep, *(roles.settings or ()), *([limit.column] if limit else [])]
    if schema and schema.named == sheet.named:  # what was said in training still holds
        ignored |= _present(schema.ignored, sheet.cells)
        wanted += schema.columns if by_name else ()
    kept = _present(wanted, sheet.cells)
    taken = ignored | kept

    outcomes = {role: getattr(roles, role) for role in ("failed", "rul", "replaced")}
    as_tags = [role for role, name in outcomes.items() if name and not lookup(name, sheet.cells)]
    found = find_roles(sheet, Roles(**vars(roles) | dict.fromkeys(as_tags)), schema, taken)
    if "time" not in found and (dated := with_dates_of_files(sheet, "date of file")):
        sheet, found = dated, found | {"time": "date of file"}
    if "tag" in found:
        named = [*filter(None, outcomes.values()), *(schema.roles.values() if schema else ())]
        sheet = tags.with_outcome_tags(sheet, found, named, spared=[*wanted, *roles.ignore])
    if as_tags or "tag" in found:
        found = find_roles(sheet, roles, schema, taken, found)

    guessed = guess_outcomes(sheet, found, taken) if schema else {}
    roled = {*found.values(), *guessed.values()}
    limited = _present([limit.column] if limit else [], sheet.cells)
    readings = [
        name
        for name in sheet.cells
        if name not in roled and (name in kept if by_name else name not in ignored - limited)
    ]
    attributes = None
    if roles.attributes is not None:
        attributes = read_side_table(
            roles.attributes, "attributes", sheet.format, found.get("unit")
        )
        table, unit = attributes
        names = [name for name in table.cells if name != unit and not is_index(table, name)]
        if twice := [name for name in names if match(name, [*readings, *found.values()])]:
            raise DataError(
                f"{table.source} and {sheet.source} both have a column {twice[0]!r}: rename one."
            )
        kept |= _present(wanted, table.cells)
    return sheet, Plan(found, guessed, readings, kept | set(wanted), attributes)


def _present(names: Iterable[str], columns: Iterable[str]) -> set[str]:
    return {found for name in names if (found := lookup(name, columns))}
