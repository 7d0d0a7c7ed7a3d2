"""What each column of a table is for, before any of them is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ....errors import DataError
from ...files.columns import data_columns, lookup, named
from ...files.names import match
from ...files.sheet import Sheet
from ...files.templates import TIME_OF_FILE, UNIT_OF_FILE
from ...options import FleetOptions
from ..order.units import with_times_of_files
from ..outcomes.events import read_side_table
from ..outcomes.limits import Limit
from ..schema import Schema
from .detection import find_roles, guess_outcomes
from .tags import with_outcome_tags


@dataclass(frozen=True)
class Plan:
    sheet: Sheet  # with any column that its tags or its files' names add
    roles: dict[str, str]  # role to column
    guessed: dict[str, str]  # named like an outcome, but new to the model
    readings: list[str]
    kept: set[str]  # readings, whatever they hold
    attributes: tuple[Sheet, str] | None  # and its unit column


def make_plan(sheet: Sheet, options: FleetOptions, schema: Schema | None) -> Plan:
    """With a model that knows its columns by name, no other is read."""
    by_name = schema is not None and schema.named and sheet.named
    limited = [Limit.of(options.fails_at).column] if options.fails_at else []
    wanted = [*options.keep, *(options.settings or ()), *limited]
    ignored = present(options.ignore, sheet.cells)
    if schema and schema.named == sheet.named:  # what was said in training still holds
        ignored |= present(schema.ignored, sheet.cells)
        wanted += schema.columns if by_name else ()
    kept = present(wanted, sheet.cells)
    sheet = with_times_of_files(sheet)
    taken = ignored | kept | {TIME_OF_FILE}

    # An outcome that is no column may yet be one of a historian's tags.
    failed, rul, replaced = (
        name and lookup(name, sheet.cells)
        for name in (options.failed, options.rul, options.replaced)
    )
    in_columns = replace(options, failed=failed, rul=rul, replaced=replaced)
    roles = find_roles(sheet, in_columns, schema, taken)
    if "time" not in roles and TIME_OF_FILE in sheet.cells:  # the table may add a time of day
        roles = find_roles(sheet, in_columns, schema, taken, roles | {"time": TIME_OF_FILE})
    told = [name for name in (options.failed, options.rul, options.replaced) if name]
    if "tag" in roles:
        told += schema.roles.values() if schema else ()
        sheet = with_outcome_tags(sheet, roles, told, spared=[*wanted, *options.ignore])
    if "tag" in roles or len(present(told, roles.values())) < len(set(told)):
        roles = find_roles(sheet, options, schema, taken, roles)

    guessed = guess_outcomes(sheet, roles, taken) if schema else {}
    unread = {*roles.values(), *guessed.values(), *(ignored - present(limited, sheet.cells))}
    if sheet.files is not None:  # what only repeats the time or the unit
        unread.add(TIME_OF_FILE)
        if roles.get("unit") == UNIT_OF_FILE:
            files = sheet.files.codes
            unread |= {
                n
                for n in named(sheet, "unit", sheet.cells)
                if sheet.cells[n].groupby(files).nunique().max() == 1
            } - kept
        unread |= {part for part in ("year", "month", "day") if f"{part}=" in sheet.files[0]} - kept
    readings = [
        name for name in sheet.cells if name not in unread and (name in kept or not by_name)
    ]
    attributes = _attributes(sheet, options, roles, readings)
    kept |= present(wanted, attributes[0].cells if attributes else ())
    return Plan(sheet, roles, guessed, readings, kept | set(wanted), attributes)


def present(names: Iterable[str], columns: Iterable[str]) -> set[str]:
    return {column for name in names if (column := lookup(name, columns))}


def _attributes(
    sheet: Sheet, options: FleetOptions, roles: dict[str, str], readings: list[str]
) -> tuple[Sheet, str] | None:
    if options.attributes is None:
        return None
    table, unit = read_side_table(options.attributes, "attributes", sheet.format, roles.get("unit"))
    names = [name for name in data_columns(table) if name != unit]
    if twice := [name for name in names if match(name, [*readings, *roles.values()])]:
        raise DataError(
            f"{table.source} and {sheet.source} both have a column {twice[0]!r}: rename one."
        )
    return table, unit
