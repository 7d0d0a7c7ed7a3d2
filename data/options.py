"""What a user may say about a file, where it does not speak for itself."""

from dataclasses import dataclass, fields
from typing import Any

from ..errors import SettingError


@dataclass(frozen=True)
class Format:
    """How cells are written."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    missing: tuple[str, ...] = ()  # tokens for a missing value, besides the usual ones
    date_format: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Roles:
    """What the columns of a fleet's table mean."""

    unit: str | None = None
    time: str | None = None
    failed: str | None = None
    rul: str | None = None
    settings: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    all_failed: bool = False
    restarts: bool = False


def split_options(options: dict[str, Any]) -> tuple[Format, Roles]:
    """Sort keyword arguments. A list may be given as comma-separated text."""
    given = {key: value for key, value in options.items() if value is not None}
    for key in {"missing", "settings", "ignore", "keep"} & given.keys():
        parts = given[key].split(",") if isinstance(given[key], str) else given[key]
        given[key] = tuple(filter(None, (str(part).strip() for part in parts)))
    format_, roles = (
        {f.name: given.pop(f.name) for f in fields(kind) if f.name in given}
        for kind in (Format, Roles)
    )
    if given:
        known = ", ".join(f.name for f in (*fields(Roles), *fields(Format)))
        raise SettingError(f"Unknown option {next(iter(given))!r} for a table. There are: {known}.")
    if format_.get("decimal", ".") not in (".", ","):
        raise SettingError(f"--decimal is {format_['decimal']!r}: give '.' or ','.")
    return Format(**format_), Roles(**roles)
