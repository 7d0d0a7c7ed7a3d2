"""Sets of recordings: a name, a file, a folder with a subfolder a class, a manifest, or arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ....errors import DataError, SettingError
from ...files.columns import FLEET_ROLES, data_columns, has_role, named
from ...files.dates import holds_dates
from ...files.folders import files_in, stem_and_suffix
from ...files.names import plain
from ...files.sheet import Sheet
from ...files.sources import LOOK, from_frame, read_sheet
from ...files.templates import Template
from ...named import spectraquest
from ...options import Format
from .signals import ONLY_RECORDINGS, SUFFIXES, Signal, open_signal
from .tachometer import Tachometer, without_pulses

MANIFEST = {
    "path": ("path", "file", "filename", "filepath"),
    "label": ("label", "class"),
    "group": ("group",),
    "rate": ("rate", "samplerate", "ratehz", "fs"),
    "rpm": ("rpm",),
}
MANIFEST_BYTES = 5 * 10**6  # some 50,000 recordings; a larger table is one itself, or a fleet
RATE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Recording:
    """Where a recording is and what is known of it. It is opened only when needed."""

    path: str
    source: Any  # a path, an array or a DataFrame
    label: str | None = None
    group: str | None = None
    rate: float | None = None
    format: Format = Format()
    rpm: float | None = None  # the shaft's speed
    date: str | None = None  # as the manifest has it
    sensitivity: float | None = None  # g in a unit of the file
    tachometer: Tachometer | None = None

    def open(self, channels: tuple[str, ...] = ()) -> Signal:
        """Its vibration. With a tachometer, that is resampled to a steady speed."""
        signal = self.as_recorded(channels)
        return self.tachometer.steady(signal) if self.tachometer else signal

    def with_tachometer(self, channel: str, pulses: int) -> "Recording":
        """With the speed that this channel's pulses give."""
        signal = self.as_recorded((channel,))
        tachometer = Tachometer.read(signal, pulses)
        return replace(self, tachometer=tachometer, rpm=signal.rate and tachometer.rpm(signal.rate))

    def as_recorded(self, channels: tuple[str, ...] = ()) -> Signal:
        signal = open_signal(self.source, self.format, self.path, channels)
        if (
            self.rate
            and signal.rate
            and signal.rate_is_stated
            and not same_rate(self.rate, signal.rate)
        ):
            raise DataError(
                f"{self.path} says that its rate is {signal.rate:g} Hz, but {self.rate:g} Hz "
                "is given. Leave out `--rate`, or give each file's rate in a manifest."
            )
        signal = replace(signal, source=self.path, rate=self.rate or signal.rate)
        return without_pulses(signal, self.tachometer, detect=not channels)


def same_rate(a: float, b: float) -> bool:
    return abs(a / b - 1) <= RATE_TOLERANCE


def find_recordings(
    data: Any,
    part: str = "train",
    labels: Sequence[Any] | None = None,
    groups: Sequence[Any] | None = None,
    rate: float | None = None,
    format: Format | None = None,
    rpm: float | None = None,
) -> list[Recording]:
    format = format or Format()
    if spectraquest.is_name(data):
        found = _spectraquest(part)
    elif manifest := find_manifest(data, format) or template_manifest(data, format):
        found = manifest.recordings()
    elif isinstance(data, str | Path) and Path(data).is_dir():
        found = _folder(Path(data), format)
    else:
        found = [_loose(k, item) for k, item in enumerate(_items(data))]
    if not found:
        raise DataError(f"{data} holds no recordings. These end in {', '.join(SUFFIXES)}.")
    for name, values in (("labels", labels), ("groups", groups)):
        if values is not None and len(values) != len(found):
            raise DataError(f"There are {len(found)} recordings and {len(values)} {name}.")
    if labels is not None:
        found = [replace(r, label=str(label)) for r, label in zip(found, labels, strict=True)]
    if groups is not None:
        found = [replace(r, group=str(group)) for r, group in zip(found, groups, strict=True)]
    return with_defaults(found, rate, rpm, format)


def with_defaults(
    found: list[Recording], rate: float | None, rpm: float | None, format: Format
) -> list[Recording]:
    """The options stand in where a manifest says nothing."""
    if rate is not None and not 0 < rate < 1e10:
        raise SettingError(f"`--rate` is {rate:g}: give the samples a second, such as 48000.")
    if rpm is not None and not 0 < rpm < 1e7:
        raise SettingError(f"`--rpm` is {rpm:g}: give the shaft's turns a minute, such as 1800.")
    return [replace(r, rate=r.rate or rate, rpm=r.rpm or rpm, format=format) for r in found]


def _items(data: Any) -> Any:
    if isinstance(data, str | Path | pd.DataFrame | pd.Series | Recording):
        return [data]
    if isinstance(data, np.ndarray) and data.dtype.kind in "iuf":
        tall = data.ndim == 2 and data.shape[1] <= 64  # else a row is a recording
        return [data] if data.ndim == 1 or tall else data
    return data


def _loose(number: int, item: Any) -> Recording:
    if isinstance(item, Recording):
        return item
    return Recording(str(item) if isinstance(item, str | Path) else f"recording {number + 1}", item)


def _spectraquest(part: str) -> list[Recording]:
    members = [
        (label, load, name.format(load))
        for label, name in spectraquest.MEMBERS.items()
        for load in spectraquest.LOADS[part]
    ]
    with spectraquest.ARCHIVE.files(*(name for *_, name in members)) as paths:
        return [
            Recording(name, read_sheet(path, Format()).cells.to_numpy(), label, f"load {load}")
            for (label, load, name), path in zip(members, paths, strict=True)
        ]


def _folder(folder: Path, format: Format) -> list[Recording]:
    found = []
    for path in sorted(files_in(folder, SUFFIXES)):
        parts = path.relative_to(folder).parts
        # A list of recordings among them is something like an earlier output of predict.
        if len(parts) > 1 or not find_manifest(path, format):
            found.append(Recording(str(path), path, parts[0] if len(parts) > 1 else None))
    return found


@dataclass(frozen=True)
class Manifest:
    """A table with a row for each recording."""

    sheet: Sheet
    folder: Path  # that its paths start from

    @property
    def columns(self) -> dict[str, str]:
        """By role."""
        return {role: name for name in reversed(list(self.sheet.cells)) if (role := _role(name))}

    @property
    def is_over_time(self) -> bool:
        """Does it say of which unit, and from when, each recording is?"""
        names = [name for name in self.sheet.cells if not _role(name)]
        dated = any(holds_dates(self.sheet, name) for name in names)
        return bool(
            named(self.sheet, "unit", names) and (dated or named(self.sheet, "time", names))
        )

    @property
    def paths(self) -> list[Path]:
        return [
            self.folder / name.replace("\\", "/") for name in self.sheet.text(self.columns["path"])
        ]

    @property
    def only_names_sources(self) -> bool:
        """Is it a fleet's table, which says from which file each row of readings came?"""
        sheet, paths = self.sheet, self.paths
        if 2 * len(set(paths)) < len(paths):
            return True
        numbers = [n for n in data_columns(sheet) if not (_role(n) or sheet.is_text(n))]
        if is_recording(paths[0]) or all(
            has_role(name, *FLEET_ROLES, "replaced") for name in numbers
        ):
            return False
        if self.is_over_time and "label" not in self.columns:
            return True
        return any(has_role(name, *FLEET_ROLES) for name in sheet.cells) and not paths[0].is_file()

    def recordings(self) -> list[Recording]:
        sheet, columns, count = self.sheet, self.columns, len(self.sheet.cells)
        text = {
            role: sheet.text(columns[role]).tolist() if role in columns else [""] * count
            for role in ("path", "label", "group")
        }
        unknown = np.full(count, np.nan)
        rates = sheet.numbers(columns["rate"]) if "rate" in columns else unknown
        speeds = sheet.values(columns["rpm"]) if "rpm" in columns else unknown
        dated = [name for name in sheet.cells if not _role(name) and holds_dates(sheet, name)]
        dates = sheet.text(dated[0]).tolist() if dated else [None] * count
        found, seen = [], set()
        for row, (path, name, label, group) in enumerate(
            zip(self.paths, *text.values(), strict=True)
        ):
            place = sheet.place(row, columns["path"])
            if not path.is_file():
                raise DataError(
                    f"{place}: there is no file {path}. Paths are relative to the manifest."
                )
            if path.resolve() in seen:
                raise DataError(f"{place}: {name} is listed twice. Remove one row.")
            if rates[row] <= 0 or (not group and any(text["group"])):
                raise DataError(
                    f"{place}: {name} needs a positive rate, and a group if the others have one."
                )
            seen.add(path.resolve())
            rate, rpm = (float(v) if v > 0 else None for v in (rates[row], speeds[row]))
            found.append(
                Recording(name, path, label or None, group or None, rate, rpm=rpm, date=dates[row])
            )
        return found


def find_manifest(data: object, format: Format) -> Manifest | None:
    """The manifest that `data` is or, as a folder, holds under that name."""
    if isinstance(data, pd.DataFrame):
        folder, names = Path(), [*data.columns, *data.index.names]
    elif not isinstance(data, str | Path):
        return None
    elif (path := Path(data)).is_dir():  # its manifest knows the groups; its subfolders do not
        listed = (file for file in sorted(path.iterdir()) if plain(file.stem) == "manifest")
        return next(filter(None, (find_manifest(file, format) for file in listed)), None)
    elif is_recording(path) or not path.is_file() or path.stat().st_size > MANIFEST_BYTES:
        return None
    else:
        folder, names = path.parent, list(read_sheet(path, format, most=LOOK).cells)
    if not any(_role(str(name)) == "path" for name in names):
        return None
    verbatim = [name for name in names if _role(str(name)) in ("path", "label", "group")]
    manifest = Manifest(read_sheet(data, format, verbatim), folder)
    return None if manifest.only_names_sources else manifest


def template_manifest(data: object, format: Format) -> Manifest | None:
    """The manifest that a template stands for, once its files are known to be recordings."""
    if not (template := Template.of(data)):
        return None
    fields = template.files().rename_axis("path").reset_index()
    if "time" in fields and "unit" not in fields:
        fields["unit"] = template.folder.resolve().name
    return Manifest(from_frame(str(template), fields, format), template.folder)


def is_recording(path: Path) -> bool:
    """By its suffix. A table may be one too."""
    return stem_and_suffix(path)[1] in ONLY_RECORDINGS


def _role(name: str) -> str | None:
    return next((role for role, names in MANIFEST.items() if plain(name) in names), None)
