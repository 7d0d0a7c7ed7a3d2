"""Sets of recordings: a name, a file, a folder with a subfolder a class, a manifest, or arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, SettingError
from ..files.format import Format, split_list
from ..files.reading import read_sheet
from ..files.sheet import Sheet
from ..fleet.columns import plain
from ..named import spectraquest
from .signals import ARRAYS, SOUND, SUFFIXES, Signal, open_signal

MANIFEST = {
    "path": ("path", "file", "filename", "filepath"),
    "label": ("label", "class"),
    "group": ("group",),
    "rate": ("rate", "samplerate", "ratehz", "fs"),
}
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

    def open(self, channels: tuple[str, ...] = ()) -> Signal:
        signal = open_signal(self.source, self.format, self.path, channels)
        if (
            self.rate
            and signal.rate
            and signal.rate_is_stated
            and not same_rate(self.rate, signal.rate)
        ):
            raise DataError(
                f"{self.path} says that its rate is {signal.rate:g} Hz, but {self.rate:g} Hz "
                "is given. Leave out --rate, or give each file's rate in a manifest."
            )
        return replace(signal, source=self.path, rate=self.rate or signal.rate)


def same_rate(a: float, b: float) -> bool:
    return abs(a / b - 1) <= RATE_TOLERANCE


def find_recordings(
    data: Any,
    part: str = "train",
    labels: Sequence[Any] | None = None,
    groups: Sequence[Any] | None = None,
    rate: float | None = None,
    format: Format | None = None,
) -> list[Recording]:
    format = format or Format()
    if rate is not None and not 0 < rate < 1e10:
        raise SettingError(f"--rate is {rate:g}: give the samples a second, such as 48000.")
    if spectraquest.is_name(data):
        found = _spectraquest(part)
    elif isinstance(data, str | Path) and Path(data).is_dir():
        found = _folder(Path(data), format)
    elif (sheet := _manifest_sheet(data, format)) is not None:
        found = _manifest(sheet, Path() if isinstance(data, pd.DataFrame) else Path(data).parent)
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
    return [replace(r, rate=r.rate or rate, format=format) for r in found]


def find_with_channels(
    data: Any, part: str, labels: Any = None, groups: Any = None, **options: Any
) -> tuple[list[Recording], tuple[str, ...]]:
    """`options` are `channels`, `rate` and the fields of `Format`."""
    channels, rate = split_list(options.pop("channels", None)), options.pop("rate", None)
    return find_recordings(data, part, labels, groups, rate, Format.of(options)), channels


def holds_recordings(data: str, format: Format) -> bool:
    """Is this a set of recordings rather than a fleet's table?"""
    path = Path(data)
    if spectraquest.is_name(data) or path.is_dir() or path.suffix.lower() in (*SOUND, *ARRAYS):
        return True
    return _manifest_sheet(data, format) is not None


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
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith((".", "__", "~$")) for part in parts)
        if (
            hidden
            or not path.is_file()
            or path.suffix.lower() not in SUFFIXES
            or plain(path.stem) in ("readme", "license")
        ):
            continue
        if len(parts) == 1 and (sheet := _manifest_sheet(path, format)) is not None:
            if plain(path.stem) == "manifest":  # it knows the groups, which the folders do not
                return _manifest(sheet, folder)
            continue  # such as an earlier output of predict
        found.append(Recording(str(path), path, parts[0] if len(parts) > 1 else None))
    return found


def _manifest_sheet(data: Any, format: Format) -> Sheet | None:
    if not isinstance(data, pd.DataFrame):
        if not isinstance(data, str | Path) or Path(data).suffix.lower() in (*SOUND, *ARRAYS):
            return None
        if not Path(data).is_file() or Path(data).stat().st_size > 5 * 10**6:
            return None
    sheet = read_sheet(data, format, lambda name, _: _role(name) not in (None, "rate"))
    paths = [sheet.cells[name] for name in sheet.cells if _role(name) == "path"]
    # A fleet's table may say which file each row came from; there, each name stands many times.
    return sheet if paths and 2 * paths[0].nunique() >= len(sheet.cells) else None


def _role(name: str) -> str | None:
    return next((role for role, names in MANIFEST.items() if plain(name) in names), None)


def _manifest(sheet: Sheet, folder: Path) -> list[Recording]:
    columns = {_role(name): name for name in reversed(sheet.cells.columns)}
    count = len(sheet.cells)
    text = {
        role: sheet.text(columns[role]).tolist() if role in columns else [""] * count
        for role in ("path", "label", "group")
    }
    rates = sheet.numbers(columns["rate"]) if "rate" in columns else np.full(count, np.nan)
    found, seen = [], set()
    for row, (name, label, group, rate) in enumerate(zip(*text.values(), rates, strict=True)):
        path, place = folder / name.replace("\\", "/"), sheet.place(row, columns["path"])
        if not path.is_file():
            raise DataError(
                f"{place}: there is no file {path}. Paths are relative to the manifest."
            )
        if path.resolve() in seen:
            raise DataError(f"{place}: {name} is listed twice. Remove one row.")
        if rate <= 0 or (any(text["group"]) and not group):
            raise DataError(
                f"{place}: {name} needs a positive rate, and a group if the others have one."
            )
        seen.add(path.resolve())
        found.append(
            Recording(name, path, label or None, group or None, None if np.isnan(rate) else rate)
        )
    return found
