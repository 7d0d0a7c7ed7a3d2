"""What a user may say about a fleet's table: its columns, its outcomes and its time."""

from dataclasses import dataclass, fields
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from ..files.format import Format, Options, given_options, split_list
from ..files.reading import Source, path_and_sheet

SIDE_TABLES = ("failures", "replacements", "attributes")
_LISTS = ("settings", "ignore", "keep")
_TEXTS = ("unit", "time", "failed", "rul", "replaced", "part", "fails_at")


@dataclass(frozen=True)
class Roles:
    """What the columns of a fleet's table mean, and what else is known of its units."""

    unit: str | None = None
    time: str | None = None
    failed: str | None = None
    rul: str | None = None
    replaced: str | None = None
    settings: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    all_failed: bool = False
    restarts: bool = False
    failures: Source | None = None
    replacements: Source | None = None
    attributes: Source | None = None
    part: str | None = None
    fails_at: str | None = None
    every: str | float | timedelta | None = None
    as_of: str | float | date | np.datetime64 | None = None


def split_options(options: Options) -> tuple[Format, Roles]:
    """Sort keyword arguments into those for the file and those for its columns."""
    given = given_options(options)
    roles = {field.name: given.pop(field.name) for field in fields(Roles) if field.name in given}
    roles |= {key: split_list(roles[key]) for key in roles.keys() & _LISTS}
    if isinstance(roles.get("time"), list | tuple):  # a date and an hour
        roles["time"] = ",".join(split_list(roles["time"]))
    roles |= {key: str(roles[key]) for key in roles.keys() & _TEXTS}
    return Format.of(given), Roles(**roles)


def side_files(options: Options) -> list[Path]:
    """The lists and the table of units, which may lie in the folder of readings."""
    given = [options.get(name) for name in SIDE_TABLES]
    return [path_and_sheet(source)[0] for source in given if isinstance(source, str | Path)]
