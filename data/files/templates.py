"""Path templates, such as 'rig/*/{unit}/{time}.csv': which files fit, and what they say."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import parse

from ...errors import DataError
from .names import natural, plain

UNIT_OF_FILE, TIME_OF_FILE = "unit of file", "time of file"  # the columns that paths give
# 2024-05-01, 20240501T1030 or 2004.02.12.10.32.39
PATH_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])"
    r"(?:[-_. T]?([01]\d|2[0-3])[-_.:]?([0-5]\d)(?:[-_.:]?([0-5]\d))?)?(?!\d)"
)
_WILD = re.compile(r"\*\*/|[*?]|\{\w+\}")
_STANDS_FOR = {"**/": "{:folders}", "*": "{:any}", "?": "{:one}"}
_PATTERNS = {"folders": "(?:.*/)?", "any": "[^/]*?", "one": "[^/]", "name": "[^/]+?"}
# A time that is plainly one lets '{unit}_{time}' find the unit P_1 in P_1_0003.
_TIMES = (re.sub(r"\((?!\?)", "(?:", PATH_DATE.pattern) + r"|\d+(?:\.\d+)?", _PATTERNS["name"])


class Template(NamedTuple):
    folder: Path  # up to the first part that is not fixed
    pattern: str  # below it

    @classmethod
    def of(cls, data: object) -> Self | None:
        """None for anything else, such as a file that really has a star in its name."""
        if not isinstance(data, str | Path) or Path(data).exists():
            return None
        parts = Path(data).parts
        wild = next((k for k, part in enumerate(parts) if re.search(r"[*?{]", part)), None)
        return None if wild is None else cls(Path(*parts[:wild]), "/".join(parts[wild:]))

    def __str__(self) -> str:
        return (self.folder / self.pattern).as_posix()

    def files(self, skipped: Iterable[Path] = ()) -> pd.DataFrame:
        """A row for each file that fits, under its path from the folder, and a column a field."""
        wild = re.sub(r"\*?(\{\w+\}\*?)+", "*", self.pattern.replace("[", "[[]"))
        paths = self.folder.glob(wild, recurse_symlinks=True)
        names = [
            path.relative_to(self.folder).as_posix()
            for path in visible_files(self.folder, paths, skipped)
        ]
        if not len(found := self.fields(names)):
            raise DataError(
                f"No file fits {self}. A template is like 'rig/*/{{unit}}/{{time}}.csv'."
            )
        return found

    def fields(self, names: list[str]) -> pd.DataFrame:
        """Of those names that fit. {unit} and {unit2} name a unit together."""
        text = _WILD.sub(
            lambda wild: (
                _STANDS_FOR.get(wild[0])
                or wild[0][:-1] + (":time}" if wild[0] == "{time}" else ":name}")
            ),
            self.pattern,
        )
        for time in _TIMES:
            kinds = {
                k: parse.with_pattern(p)(partial(str))
                for k, p in (_PATTERNS | {"time": time}).items()
            }
            parser = parse.compile(text, kinds, case_sensitive=True)
            found = {name: fit.named for name in names if (fit := parser.parse(name))}
            if len(found) == len(names):
                break
        fields = pd.DataFrame(list(found.values()), list(found))
        if "unit2" in fields:
            fields["unit"] = fields.get("unit", "") + "/" + fields.pop("unit2")
        if "time" in fields:
            fields["time"] = fields["time"].map(lambda time: iso_date(time, whole=True) or time)
        return fields


def iso_date(name: str, whole: bool = False) -> str | None:
    """The date that a name holds, or wholly is, as a table would spell it."""
    found = (PATH_DATE.fullmatch if whole else PATH_DATE.search)(name)
    return found and "{}-{}-{} {}:{}:{}".format(*found.groups("00"))


def visible_files(folder: Path, paths: Iterable[Path], skipped: Iterable[Path] = ()) -> list[Path]:
    """In natural order, without hidden files, notes, and those that are `skipped`."""
    apart = {path.resolve() for path in skipped}
    return sorted(
        (
            path
            for path in paths
            if not any(p.startswith((".", "__", "~$")) for p in path.relative_to(folder).parts)
            and plain(path.stem) not in ("readme", "license")
            and path.is_file()
            and not (apart and path.resolve() in apart)
        ),
        key=lambda path: natural(path.as_posix()),
    )
