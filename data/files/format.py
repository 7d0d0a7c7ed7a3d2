"""What a user may say about how a file is written, where it does not speak for itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ...errors import SettingError

Options = Mapping[str, Any]  # keywords as a user gave them, before they are checked


@dataclass(frozen=True)
class Format:
    """How cells are written."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    missing: tuple[str, ...] = ()  # tokens for a missing value, besides the usual ones
    date_format: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, options: Options) -> Self:
        """From keyword arguments. One that is no field is refused."""
        given = given_options(options)
        if unknown := given.keys() - {f.name for f in fields(cls)}:
            raise SettingError(
                f"The option `--{min(unknown).replace('_', '-')}` does not apply to this kind of "
                "data."
            )
        if given.get("decimal", ".") not in (".", ","):
            raise SettingError(f"`--decimal` is {given['decimal']!r}: give '.' or ','.")
        given["missing"] = split_list(given.get("missing"))
        return cls(**given)


def given_options(options: Options) -> dict[str, Any]:
    """Without those that are None or False, which mean "not given"."""
    return {
        key: value for key, value in options.items() if value is not None and value is not False
    }


def split_list(value: str | float | Iterable[object] | None) -> tuple[str, ...]:
    """A list, given as such, as one item or as comma-separated text."""
    if isinstance(value, str | int | float):
        value = str(value).split(",")
    return tuple(filter(None, (str(part).strip() for part in (() if value is None else value))))
