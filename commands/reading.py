"""The options that say how to read the data, as groups of flags. `data/options.py` has each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from ..data.options import Format, Options, OutcomeOptions, RecordingOptions, TableOptions


def _flags(title: str) -> Parameter:
    group = Group.create_ordered(title)
    return Parameter(name="*", group=group, allow_leading_hyphen=True, show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    table: Annotated[TableOptions, _flags("Tables")] = TableOptions()
    outcomes: Annotated[OutcomeOptions, _flags("Failures and replacements")] = OutcomeOptions()
    recordings: Annotated[RecordingOptions, _flags("Recordings")] = RecordingOptions()
    format: Annotated[Format, _flags("File format")] = Format()

    def given(self) -> Options:
        """As keywords. A flag that takes a list may be repeated, and each may hold commas."""
        return {
            name: ",".join(value) if isinstance(value, tuple) else value
            for group in vars(self).values()
            for name, value in vars(group).items()
            if value is not None and value is not False and value != ()
        }

    def files(self, data: str) -> list[Path]:
        """Every file that reading `data` may open, so that no output replaces one."""
        from ..data.kinds import input_files

        return input_files(data, self.given())
