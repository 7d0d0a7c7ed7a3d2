"""The options that say how to read the data. Each is also a keyword in Python."""

from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from ..data.files.format import Options
from .options import given

TABLES, RECORDINGS, FORMAT = map(Group.create_ordered, ("Tables", "Recordings", "File format"))

Role = Annotated[str | None, Parameter(group=TABLES, allow_leading_hyphen=True)]
Flag = Annotated[bool, Parameter(group=TABLES)]
Spelling = Annotated[str | None, Parameter(group=FORMAT, allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    unit: Role = None
    """The column that names the unit."""
    time: Role = None
    """The column of cycles, hours or dates."""
    failed: Role = None
    """The column that is 1 on the row of failure."""
    rul: Role = None
    """The column of true remaining life."""
    all_failed: Flag = False
    """Each unit's last row is its failure."""
    restarts: Flag = False
    """A time that falls starts a new life."""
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
        return given(**asdict(self))
