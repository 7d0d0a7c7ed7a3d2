"""The options that say how to read the data. Each is also a keyword in Python."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from ..data.files.format import Options, given_options

TABLES, OUTCOMES, RECORDINGS, FORMAT = map(
    Group.create_ordered, ("Tables", "Failures and replacements", "Recordings", "File format")
)

Role = Annotated[str | None, Parameter(group=TABLES, allow_leading_hyphen=True)]
Outcome = Annotated[str | None, Parameter(group=OUTCOMES, allow_leading_hyphen=True)]
Spelling = Annotated[str | None, Parameter(group=FORMAT, allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    unit: Role = None
    """The column that names the unit."""
    time: Role = None
    """The column of cycles, hours or dates."""
    failed: Outcome = None
    """The column that is 1, or names the part, on the row of failure."""
    rul: Outcome = None
    """The column of true remaining life."""
    all_failed: Annotated[bool, Parameter(group=OUTCOMES)] = False
    """Each unit's last row is its failure."""
    failures: Outcome = None
    """A table of failures: unit, time and perhaps part."""
    fails_at: Outcome = None
    """A life ends where a column crosses a limit, such as 'crack>=25'."""
    replacements: Outcome = None
    """A table of planned replacements. Each ends a life without a failure."""
    replaced: Outcome = None
    """The column that marks them instead."""
    part: Outcome = None
    """Only the failures and replacements of this part or failure mode."""
    restarts: Annotated[bool, Parameter(group=OUTCOMES)] = False
    """A time that falls starts a new life."""
    attributes: Role = None
    """A table with one row for each unit, such as its make."""
    every: Role = None
    """One row for each period, such as 1D, 10min or 1 (cycle)."""
    as_of: Role = None
    """A date, or a number on a counter. Nothing later is known."""
    settings: Role = None
    """Columns of operating settings, with commas."""
    ignore: Role = None
    """Columns to leave out."""
    keep: Role = None
    """Columns to take as sensors whatever they hold."""
    channels: Annotated[str | None, Parameter(group=RECORDINGS)] = None
    """Channels by name, pattern or number from 1."""
    rate: Annotated[float | None, Parameter(group=RECORDINGS)] = None
    """Samples a second, if the files do not say."""
    rpm: Annotated[float | None, Parameter(group=RECORDINGS)] = None
    """The shaft's speed in turns a minute, where the manifest has no rpm."""
    orders: Annotated[str | None, Parameter(group=RECORDINGS)] = None
    """Named multiples of the shaft's speed, such as mesh=32,outer=3.585."""
    missing: Spelling = None
    """Tokens for a missing value, with commas."""
    decimal: Spelling = None
    """The decimal mark, where it is ambiguous."""
    date_format: Spelling = None
    """Such as %d.%m.%Y."""
    encoding: Spelling = None
    """If not UTF-8: cp1252, utf-16, gbk, …"""
    sheet: Spelling = None
    """The sheet of a workbook."""

    def given(self) -> Options:
        return given_options(asdict(self))

    def files(self, data: str) -> list[Path]:
        """Every file that reading `data` may open, so that no output replaces one."""
        from ..data.kinds import input_files

        return input_files(data, self.given())
