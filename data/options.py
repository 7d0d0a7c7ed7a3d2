"""What a user may say about a file, where it does not speak for itself."""

from dataclasses import dataclass, fields
from typing import Any, Self

from ..errors import SettingError


@dataclass(frozen=True)
class Format:
    """How cells are written."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    missing: tuple[str, ...] = ()  # tokens for a missing value, besides the usual ones
    date_format: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """From keyword arguments, of which None and False mean "not given"."""
        given = _given(options)
        if unknown := given.keys() - {f.name for f in fields(cls)}:
            raise SettingError(
                f"The option --{min(unknown).replace('_', '-')} does not apply to this kind of "
                "data."
            )
        if given.get("decimal", ".") not in (".", ","):
            raise SettingError(f"--decimal is {given['decimal']!r}: give '.' or ','.")
        return cls(**given)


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
    given = _given(options)
    roles = Roles(**{f.name: given.pop(f.name) for f in fields(Roles) if f.name in given})
    return Format.of(given), roles


def split_list(value: Any) -> tuple[str, ...]:
    """A list, given as such, as one item or as comma-separated text."""
    parts = (
        value.split(",")
        if isinstance(value, str)
        else [value]
        if isinstance(value, int | float)
        else value
    )
    return tuple(filter(None, (str(part).strip() for part in (() if parts is None else parts))))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    lists = given.keys() & {"missing", "settings", "ignore", "keep"}
    names = given.keys() & {"unit", "time", "failed", "rul"}
    return (
        given
        | {key: split_list(given[key]) for key in lists}
        | {key: str(given[key]) for key in names}
    )
