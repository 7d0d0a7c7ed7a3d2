"""What each column of a table is for, before any of them is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...errors import DataError
from ..files.names import match
from ..files.sheet import Sheet
from . import tags
from .casting import find_roles, guess_outcomes
from .columns import is_index, lookup
from .outcomes.events import read_side_table
from .outcomes.limits import Limit
from .roles import Roles
from .schema import Schema
from .units import with_dates_of_files

FILE_DATE = "date of file"


@dataclass(frozen=True)
class Plan:
    sheet: Sheet  # with any column that its tags or its files' names add
    found: dict[str, str]  # role to column
    guessed: dict[str, str]  # named like an outcome, but new to the model
    readings: list[str]
    kept: set[str]  # readings, whatever they hold
    attributes: tuple[Sheet, str] | None  # and its unit column


def make_plan(sheet: Sheet, roles: Roles, schema: Schema | None) -> Plan:
    """With a model that knows its columns by name, no other is read."""
    by_name = schema is not None and schema.named and sheet.named
    limited = [Limit.of(roles.fails_at).column] if roles.fails_at else []
    wanted = [*roles.keep, *(roles.settings or ()), *limited]
    ignored = present(roles.ignore, sheet.cells)
    if schema and schema.named == sheet.named:  # what was said in training still holds
        ignored |= present(schema.ignored, sheet.cells)
        wanted += schema.columns if by_name else ()
    kept = present(wanted, sheet.cells)
    taken = ignored | kept

    # An outcome that is no column may yet be one of a historian's tags.
    failed, rul, replaced = (
        name and lookup(name, sheet.cells) for name in (roles.failed, roles.rul, roles.replaced)
    )
    in_columns = replace(roles, failed=failed, rul=rul, replaced=replaced)
    found = find_roles(sheet, in_columns, schema, taken)
    if "time" not in found and (dated := with_dates_of_files(sheet, FILE_DATE)):
        sheet, found = dated, found | {"time": FILE_DATE}
    told = [name for name in (roles.failed, roles.rul, roles.replaced) if name]
    if "tag" in found:
        told += schema.roles.values() if schema else ()
        sheet = tags.with_outcome_tags(sheet, found, told, spared=[*wanted, *roles.ignore])
    if "tag" in found or len(present(told, found.values())) < len(told):
        found = find_roles(sheet, roles, schema, taken, found)

    guessed = guess_outcomes(sheet, found, taken) if schema else {}
    unread = {*found.values(), *guessed.values(), *(ignored - present(limited, sheet.cells))}
    if sheet.files is not None:  # partitions by date only repeat the time column
        unread |= {part for part in ("year", "month", "day") if f"{part}=" in sheet.files[0]} - kept
    readings = [
        name for name in sheet.cells if name not in unread and (name in kept or not by_name)
    ]
    attributes = _attributes(sheet, roles, found, readings)
    kept |= present(wanted, attributes[0].cells if attributes else ())
    return Plan(sheet, found, guessed, readings, kept | set(wanted), attributes)


def present(names: Iterable[str], columns: Iterable[str]) -> set[str]:
    return {found for name in names if (found := lookup(name, columns))}


def _attributes(
    sheet: Sheet, roles: Roles, found: dict[str, str], readings: list[str]
) -> tuple[Sheet, str] | None:
    if roles.attributes is None:
        return None
    table, unit = read_side_table(roles.attributes, "attributes", sheet.format, found.get("unit"))
    names = [name for name in table.cells if name != unit and not is_index(table, name)]
    if twice := [name for name in names if match(name, [*readings, *found.values()])]:
        raise DataError(
            f"{table.source} and {sheet.source} both have a column {twice[0]!r}: rename one."
        )
    return table, unit
