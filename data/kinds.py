"""Whether an input is a fleet or recordings. Nothing else decides this."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

import numpy as np
import pandas as pd

from ..errors import DataError, SettingError
from .files.columns import named
from .files.dates import DAY, holds_dates, read_dates
from .files.folders import files_in, with_partitions
from .files.names import plain
from .files.sheet import Sheet
from .files.sources import LOOK, path_and_sheet, read_sheet, side_files
from .files.templates import PATH_DATE, Template, visible_files
from .named import cmapss, spectraquest
from .named.archives import data_folder
from .options import (
    AmbiguousData,
    FleetOptions,
    Format,
    Options,
    RecordingOptions,
    flag,
    given_options,
)
from .vibration.reading.recordings import Manifest, find_manifest, is_recording, template_manifest
from .vibration.reading.signals import SUFFIXES

Name = Literal["fleet", "recordings"]

OPTIONS: dict[Name, set[str]] = {
    "fleet": FleetOptions.names(),
    "recordings": RecordingOptions.names(),
}
SAMPLE_STEP = 0.01  # a time column that moves in smaller steps is in seconds, and counts samples


@dataclass(frozen=True)
class Kind:
    name: Name
    why: str  # completes "since …"
    measured: bool = False  # a fleet whose readings are the indicators of recordings

    def explain(self, data: object) -> str:
        """For a message: what the input was taken for, and why."""
        what = "a fleet's table" if self.name == "fleet" else "recordings"
        name = data if isinstance(data, str | Path) else "The data"
        return f"{name} is read as {what}, since {self.why}"


def kind_of(data: object, options: Options, expected: Name | None = None) -> Kind:
    """By what it holds; where that leaves doubt, by what a model `expected`s, or by the options.

    A reading option that does not apply to that kind is refused.
    """
    options = given_options(options)
    kind = _decide(data, options, expected)
    other: Name = "recordings" if kind.name == "fleet" else "fleet"
    stray = set() if kind.measured else options.keys() & OPTIONS[other]
    if stray or (kind.name, expected) == ("recordings", "fleet"):
        template = _over_time(data) or ""
        if template and (kind.name == "recordings" or "{unit}/" in template):
            raise AmbiguousData(
                f"{data} seems to hold recordings, but nothing says of which unit and time each "
                "is.",
                {"in its place, for the lives of their units": {"data": template}},
            )
    if stray:
        raise SettingError(
            f"{kind.explain(data)}. So `{flag(min(stray))}` does not apply: leave it out. "
            "Recordings over time need a manifest, or a template with {unit} and {time}."
        )
    return kind


def input_files(data: str | Path, options: Options) -> list[Path]:
    """Every file that reading `data` may open, so that no output replaces one."""
    found = side_files(options)
    if cmapss.is_name(data) or spectraquest.is_name(data):
        return [*found, *data_folder().glob("*.zip"), *data_folder().rglob("*.txt")]
    if manifest := find_manifest(data, Format.among(options)):
        found += manifest.paths
    return found + files_in(path_and_sheet(data)[0], SUFFIXES)


def _decide(data: object, options: Options, expected: Name | None) -> Kind:
    if cmapss.is_name(data):
        return Kind("fleet", "it is one")
    if spectraquest.is_name(data):
        return Kind("recordings", "that data set holds them")
    format = Format.among(options)
    path = path_and_sheet(data)[0] if isinstance(data, str | Path) else None
    if path and not (path.exists() or Template.of(path)):
        raise DataError(
            f"There is no file or folder {data}. The named data sets are "
            f"{', '.join(cmapss.NAMES)} and {spectraquest.NAME}."
        )
    if manifest := find_manifest(data, format):
        return _of_manifest(manifest, options, expected)
    files = files_in(path, SUFFIXES, side_files(options)) if path else []
    sound = [file for file in files if is_recording(file)]
    many = path is not None and not path.is_file()
    sheet = (
        None if sound or (expected == "fleet" and not many) else _first_rows(data, files, format)
    )
    sure, likely = _signs(sheet) if sheet else (None, None)
    # A long table in which nothing names a unit, a cycle or a date.
    samples = (
        sheet and len(sheet.cells) == LOOK and not sure and (not likely or likely.name != "fleet")
    )
    if "{time}" in str(path) and (sound or samples or OPTIONS["recordings"] & options.keys()):
        return _of_manifest(cast(Manifest, template_manifest(data, format)), options, expected)
    if sound:
        return Kind("recordings", f"{sound[0].name} is one")
    if samples and "{unit}/" in (_over_time(data) or ""):
        return Kind("recordings", "its subfolders hold numbered tables of samples")
    if expected == "fleet":
        return Kind("fleet", "it is a table")
    given = {name: min(keys) for name, known in OPTIONS.items() if (keys := known & options.keys())}
    if sure and not ("channels" in options and "fleet" not in given):
        return sure
    if expected:
        return Kind(expected, "the model is for those")
    if given:
        return Kind(max(given), f"`{flag(given[max(given)])}` is given")
    if likely:
        return likely
    if isinstance(data, list | tuple) or many:
        return Kind("recordings", "nothing in it names a unit, a cycle or a date")
    return Kind("fleet", "it is a table, and no `--channels` are given")


def _of_manifest(manifest: Manifest, options: Options, expected: Name | None) -> Kind:
    labelled = "label" in manifest.columns and not OPTIONS["fleet"] & options.keys()
    measured = expected == "fleet" or (expected is None and not labelled)
    if measured and (manifest.is_over_time or options.keys() & {"unit", "time"}):
        return Kind("fleet", "it lists recordings by unit and time", measured=True)
    return Kind("recordings", f"column {manifest.columns['path']!r} lists their files")


def _first_rows(data: object, files: list[Path], format: Format) -> Sheet | None:
    """Of a table, or of a folder's largest. What cannot be read is left to its own reader."""
    with suppress(DataError):
        if isinstance(data, pd.DataFrame):
            return read_sheet(data.head(LOOK), format)
        if files:
            largest = max(files, key=lambda file: file.stat().st_size)
            format = replace(format, sheet=path_and_sheet(str(data))[1] or format.sheet)
            return with_partitions(read_sheet(largest, format, most=LOOK), largest)
    return None


def _over_time(data: object) -> str | None:
    """The template for a folder of recordings whose names end in a number or a date."""
    if not isinstance(data, str | Path) or not Path(data).is_dir():
        return None
    files = files_in(Path(data), SUFFIXES) or visible_files(Path(data), Path(data).rglob("*"))
    names = [path.relative_to(data) for path in files]
    ending = re.compile(rf"(.*?)(?:{PATH_DATE.pattern}|\d+)(?P<suffix>\.[a-zA-Z][\w.]*|)")
    parts = [found for name in names if (found := ending.fullmatch(name.name))]
    if not names or len(parts) < len(names):
        return None
    before, depth = parts[0][1], len(names[0].parents) - 1
    if any(found[1] != before for found in parts):
        before = ("*" if depth else "{unit}") + re.sub(r".*[^\W_]", "", before)
    folders = "*/" * (depth - 1) + "{unit}/" if depth else ""
    return str(Template(Path(data), folders + before + "{time}" + parts[0]["suffix"]))


def _signs(sheet: Sheet) -> tuple[Kind | None, Kind | None]:
    """What a table's first rows prove, and what they suggest."""
    columns = list(sheet.cells)
    times = [*named(sheet, "time", columns), *(c for c in columns if holds_dates(sheet, c))]
    if any(0 < _step(sheet, name) < SAMPLE_STEP for name in times):
        sampled = Kind("recordings", f"its {times[0]!r} moves in fractions of a second")
        return None, None if named(sheet, "unit", columns) else sampled
    units = [n for n in named(sheet, "unit", columns) if sheet.cells[n].duplicated().any()]
    # A recording's `time` may count its samples.
    clocks = [n for n in times if plain(n) not in ("time", "times", "seconds") or sheet.is_text(n)]
    outcomes = [*named(sheet, "failed", columns), *named(sheet, "rul", columns)]
    if units and (other := clocks + outcomes):
        return Kind("fleet", f"it has the columns {units[0]!r} and {other[0]!r}"), None
    if slow := [name for name in times if holds_dates(sheet, name) and _step(sheet, name) >= 1]:
        return Kind("fleet", f"the dates in {slow[0]!r} are seconds or more apart"), None
    if signs := units + clocks + outcomes + (times if len(sheet.cells) < LOOK else []):
        return None, Kind("fleet", f"it has the column {signs[0]!r}")
    if len(columns) > 2 and not sheet.named and not any(map(sheet.is_text, columns[:2])):
        first, second = (np.diff(sheet.values(name)) for name in columns[:2])
        counts = (first == 0) & (second == 1) | (first == 1) & (len(sheet.cells) < LOOK)
        if counts.size and counts.mean() > 0.8:
            return None, Kind("fleet", "it begins with a counter of cycles")
    return None, None


def _step(sheet: Sheet, column: str) -> float:
    """The usual step of a time column that may be in seconds; else NaN."""
    with suppress(DataError):
        if holds_dates(sheet, column):
            seconds = DAY * read_dates(sheet, column, sheet.format.date_format)
        elif plain(column) in ("time", "times", "seconds", "timestamp"):
            seconds = sheet.values(column)
        else:
            return np.nan
        return float(np.abs(seconds[-1] - seconds[0]) / max(len(seconds) - 1, 1))
    return np.nan
