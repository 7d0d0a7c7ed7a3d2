"""The options that say how to read the data. Each is a flag of the commands, and a keyword.

The text under each field is its line in `--help`, so this module imports nothing heavy.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ..errors import DataError, SettingError

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
ANY_PART = "any"

Options = Mapping[str, Any]  # keywords as a user gave them, before they are checked
Names = tuple[str, ...]  # also given as one text, with commas
Table = Any  # a path or, in Python, a frame


@dataclass(frozen=True)
class OptionGroup:
    @classmethod
    def names(cls) -> set[str]:
        return {field.name for field in fields(cls)}

    @classmethod
    def among(cls, options: Options) -> Self:
        """From those of the options that belong to this group."""
        given = given_options(options)
        for field in fields(cls):
            if field.name in given and field.type in (Names, Names | None):
                given[field.name] = split_list(given[field.name])
            elif field.name in given and field.type == str | None:  # as in time=["date", "hour"]
                value = given[field.name]
                is_list = isinstance(value, list | tuple)
                given[field.name] = ",".join(split_list(value)) if is_list else str(value)
        return cls(**{name: given[name] for name in cls.names() & given.keys()})


@dataclass(frozen=True, kw_only=True)
class TableOptions(OptionGroup):
    unit: str | None = None
    """The column that names the unit."""
    time: str | None = None
    """The column of cycles, hours or dates."""
    rollover: float | None = None
    """The time's counter wraps to 0 at this number, such as 65536. With 0, it never does."""
    attributes: Table = None
    """A table with one row for each unit, such as its make."""
    every: Any = None
    """One row for each period, such as 1D, 10min or 1 (cycle)."""
    as_of: Any = None
    """A date, or a number on a counter. Nothing later is known."""
    settings: Names | None = None
    """Columns of operating settings, with commas."""
    ignore: Names = ()
    """Columns to leave out."""
    keep: Names = ()
    """Columns to take as sensors whatever they hold."""


@dataclass(frozen=True, kw_only=True)
class OutcomeOptions(OptionGroup):
    failed: str | None = None
    """The column that is 1, or names the part, on the row of failure."""
    rul: str | None = None
    """The column of true remaining life."""
    all_failed: bool = False
    """Each unit's last row is its failure."""
    failures: Table = None
    """A table of failures: unit, time and perhaps part."""
    fails_at: str | None = None
    """A life ends where a column crosses a limit, such as 'crack>=25'."""
    event_time: str | None = None
    """The lists' column of time, if they have several."""
    min_life: float | None = None
    """An event that follows another within this time is the same one, logged twice."""
    replacements: Table = None
    """A table of planned replacements. Each ends a life without a failure."""
    replaced: str | None = None
    """The column that marks them instead."""
    part: str | None = None
    """Only the failures and replacements of this part or failure mode; any takes them all."""
    restarts: bool = False
    """A time that falls starts a new life."""
    restarts_failed: bool = False
    """As --restarts, and each restart marks a failure."""
    starts: str | None = None
    """The column that is 1, or counts from the start again, on the first row of a new life."""


@dataclass(frozen=True, kw_only=True)
class FleetOptions(TableOptions, OutcomeOptions):
    """All that applies to a fleet alone."""


@dataclass(frozen=True, kw_only=True)
class RecordingOptions(OptionGroup):
    channels: Names = ()
    """Channels by name, pattern or number from 1."""
    rate: float | None = None
    """Samples a second, if the files do not say."""
    rpm: float | None = None
    """The shaft's speed in turns a minute, where the manifest has no rpm."""
    orders: Any = None
    """Named multiples of the shaft's speed, such as mesh=32,outer=3.585."""
    bearing: Any = None
    """Gives a bearing's orders from its geometry: balls=9,ball=7.94,pitch=39.04,angle=0."""
    tacho: str | None = None
    """The channel of a tachometer's pulses. It gives the speed, which may then vary."""
    pulses: int | None = None
    """The tachometer's pulses in a turn. Default: 1."""
    sensitivity: float | None = None
    """So many g for each unit of the file. Adds the velocity in mm/s."""


@dataclass(frozen=True, kw_only=True)
class Format(OptionGroup):
    """How a file is written, where it does not speak for itself."""

    missing: Names = ()
    """Tokens for a missing value, with commas."""
    decimal: str | None = None
    """The decimal mark, where it is ambiguous."""
    date_format: str | None = None
    """Such as %d.%m.%Y."""
    encoding: str | None = None
    """If not UTF-8: cp1252, utf-16, gbk, …"""
    sheet: str | None = None
    """The sheet of a workbook, by name or by a pattern such as 'Channel*'."""
    skip: int = 0
    """Lines to skip above a table."""

    @property
    def missing_numbers(self) -> list[float]:
        """They mark a gap among readings alone, since 0 is also a time and a remaining life."""
        return [float(token) for token in self.missing if token not in self.missing_words]

    @property
    def missing_words(self) -> list[str]:
        return [token for token in self.missing if not re.fullmatch(NUMBER, token)]

    @classmethod
    def of(cls, options: Options, *others: type[OptionGroup]) -> Self:
        """As `among`, but an option that none of the `others` has either is refused."""
        unknown = set(given_options(options)).difference(cls.names(), *(g.names() for g in others))
        if unknown:
            raise SettingError(f"`{flag(min(unknown))}` does not apply to this kind of data.")
        format = cls.among(options)
        if format.decimal not in (None, ".", ","):
            raise SettingError(f"`--decimal` is {format.decimal!r}: give '.' or ','.")
        if not isinstance(format.skip, int) or format.skip < 0:
            raise SettingError(f"`--skip` is {format.skip!r}: give a number of lines, 0 or more.")
        return format


class AmbiguousData(DataError):
    """The data can be read in several ways, and the user must choose.

    Args:
        doubt: The place, and what is unclear there.
        choices: The options for each reading, under a phrase that says when it is the right one.
            The option `data` stands for another path.
        is_guess: If only one of the readings passes the checks, it may be taken without asking.
    """

    def __init__(self, doubt: str, choices: Mapping[str, Options], is_guess: bool = False):
        remedies = "; or ".join(f"{flags(options)} {when}" for when, options in choices.items())
        super().__init__(f"{doubt} Pass {remedies}.")
        self.doubt, self.choices, self.is_guess = doubt, choices, is_guess


def flags(options: Options) -> str:
    """As the user would type them."""
    return " ".join(
        repr(value) if name == "data" else f"`{flag(name)}{'' if value is True else f' {value!r}'}`"
        for name, value in options.items()
    )


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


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
