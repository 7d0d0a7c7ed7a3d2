"""One recording: its samples, channels and sample rate, from WAV, text, MAT or NumPy."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from ...errors import DataError
from ..files.format import Format
from ..files.reading import EXCEL, read_sheet
from ..files.sheet import Sheet
from ..fleet.columns import plain

SOUND, ARRAYS = (".wav", ".flac"), (".mat", ".npy", ".npz")
SUFFIXES = (*SOUND, *ARRAYS, ".txt", ".csv", ".tsv", ".dat", ".parquet", *EXCEL)
MAX_CHANNELS = 64
MAX_SAMPLES = 10**10
_RATE = re.compile(r"fs|sr|(sampl(e|ing))?(rate|freq|frequency)(hz)?")
_TIME = re.compile(
    r"(t|time|timestamp|datetime)(in)?(s|sec|seconds|ms|us)?|seconds|sec|samples?|index|n"
)

Samples = Float[np.ndarray, "samples channels"]


@dataclass(frozen=True)
class Signal:
    """`read(start, stop)` fetches samples, so a long WAV or NumPy file is never held whole."""

    source: str
    read: Callable[[int, int], Samples]
    length: int
    names: tuple[str, ...]  # "" for a channel without one
    rate: float | None = None
    rate_is_stated: bool = True  # False if it was worked out from a time column

    def pick(self, wanted: tuple[str, ...]) -> Self:
        """Channels by name, by a pattern such as *_DE_time, or by number from 1."""
        index = []
        for item in wanted:
            named = [k for k, name in enumerate(self.names) if name.casefold() == item.casefold()]
            named = named or [
                k
                for k, name in enumerate(self.names)
                if fnmatchcase(name.casefold(), item.casefold())
            ]
            if not named and not (item.isdecimal() and 1 <= int(item) <= len(self.names)):
                there = ", ".join(filter(None, self.names))
                raise DataError(
                    f"{self.source} has no channel {item!r}. Give --channels from 1 to "
                    f"{len(self.names)}{f', or from: {there}' if there else ''}."
                )
            index += named or [int(item) - 1]
        names = tuple(self.names[k] for k in index)
        return replace(self, read=lambda start, stop: self.read(start, stop)[:, index], names=names)


def open_signal(source: Any, format: Format, name: str, wanted: tuple[str, ...] = ()) -> Signal:
    """Open a file, an array or a DataFrame, and pick the `wanted` channels."""
    suffix = Path(source).suffix.lower() if isinstance(source, str | Path) else None
    if suffix in (*SOUND, *ARRAYS):
        if not Path(source).is_file():
            raise DataError(f"There is no file {source}.")
        try:
            signal = (
                _open_sound(Path(source)) if suffix in SOUND else _open_arrays(Path(source), wanted)
            )
        except DataError:
            raise
        except Exception as error:  # each reader has errors of its own
            raise DataError(f"Cannot read {source}: {error}") from error
    elif suffix is None and not hasattr(source, "columns"):
        signal = _from_variables(name, {"": np.asarray(source)}, ())
    else:
        signal = _from_sheet(read_sheet(source, format))
    signal = signal.pick(wanted) if wanted else signal
    if not 0 < len(signal.names) <= MAX_CHANNELS or signal.length > MAX_SAMPLES:
        raise DataError(
            f"{signal.source} has {len(signal.names)} channels of {signal.length:,} samples. A "
            f"recording has 1 to {MAX_CHANNELS}, a column each, of up to {MAX_SAMPLES:,}; pick "
            "some with --channels."
        )
    return signal


def _open_sound(path: Path) -> Signal:
    import soundfile

    def read(start: int, stop: int) -> Samples:
        # Integer samples are scaled to ±1, so every encoding of a signal reads alike.
        try:
            return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0]
        except soundfile.SoundFileError as error:
            raise DataError(f"Cannot read {path}: {error}") from error

    info = soundfile.info(path)
    return Signal(str(path), read, info.frames, ("",) * info.channels, float(info.samplerate))


def _open_arrays(path: Path, wanted: tuple[str, ...]) -> Signal:
    if path.suffix.lower() == ".npy":
        return _from_variables(str(path), {"": np.load(path, mmap_mode="r")}, ())
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            return _from_variables(str(path), dict(archive), wanted)
    from scipy.io import loadmat

    try:
        loaded = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise DataError(f"{path} is a MAT file of version 7.3. Save it with -v7.") from error
    variables: dict[str, Any] = {}
    for key, value in loaded.items():  # a struct's fields count as variables
        variables |= value if isinstance(value, dict) else {key: value}
    return _from_variables(str(path), variables, wanted)


def _from_variables(source: str, variables: dict[str, Any], wanted: tuple[str, ...]) -> Signal:
    rate, columns = None, []
    for name, value in variables.items():
        if (
            not isinstance(value, np.ndarray | int | float)
            or np.asarray(value).dtype.kind not in "iuf"
        ):
            continue
        if np.size(value) == 1 and _RATE.fullmatch(plain(name)):
            rate = float(np.ravel(value)[0])
        elif np.ndim(value) in (1, 2) and (np.size(value) > 16 or not name):
            table = np.atleast_2d(value)
            table = table.T if table.shape[0] > table.shape[1] else table  # time is the longer axis
            if len(table) > 10 * MAX_CHANNELS:
                raise DataError(
                    f"{source} holds an array of shape {table.shape}, too wide for one recording."
                )
            columns += [
                (f"{name}:{k + 1}" if name and len(table) > 1 else name, row)
                for k, row in enumerate(table)
            ]
    if len({len(row) for _, row in columns}) > 1:
        patterns = [item.casefold() for item in wanted]
        chosen = [
            (n, row) for n, row in columns if any(fnmatchcase(n.casefold(), p) for p in patterns)
        ]
        if len({len(row) for _, row in chosen}) != 1:
            sizes = ", ".join(f"{name} ({len(row)})" for name, row in columns)
            raise DataError(
                f"{source} has variables of different lengths: {sizes}. Name some with --channels."
            )
        columns = chosen
    return _from_columns(source, columns, rate)


def _from_sheet(sheet: Sheet) -> Signal:
    columns = []
    for name in sheet.cells:
        if sheet.cells[name].dtype.kind in "mM":
            seconds = (sheet.cells[name] - sheet.cells[name].iloc[0]).dt.total_seconds()
            columns.append(("time", seconds.to_numpy()))
        elif not np.isnan(sheet.parse(name)[0]).all():  # labels and empty columns are no channels
            values = sheet.numbers(name)
            if (gaps := np.flatnonzero(np.isnan(values))).size:
                raise DataError(
                    f"{sheet.place(gaps[0], name)}: a sample is missing. Fill it in, or cut "
                    "the recording there."
                )
            columns.append((name if sheet.named else "", values))
    return _from_columns(sheet.source, columns, None)


def _from_columns(source: str, columns: list[tuple[str, np.ndarray]], rate: float | None) -> Signal:
    stated, channels = rate is not None, []
    for name, values in columns:
        head = values[:1000].astype(float)
        rises = (
            len(head) > 16 and (np.diff(head) >= 0).all() and len(np.unique(head)) > len(head) / 20
        )
        if rises and (len(columns) > 1 or _TIME.fullmatch(plain(name))):
            rate = rate or _rate_of(source, name, values.astype(float))
        else:
            channels.append((name, values))
    if not channels:
        raise DataError(f"{source} holds no column or variable of samples.")

    def read(start: int, stop: int) -> Samples:
        return np.column_stack([values[start:stop] for _, values in channels])

    return Signal(
        source, read, len(channels[0][1]), tuple(name for name, _ in channels), rate, stated
    )


def _rate_of(source: str, name: str, time: np.ndarray) -> float | None:
    """From a time column. One that only counts the samples gives none."""
    steps = np.diff(time)
    mean = steps.mean()
    unit = 1e-3 if plain(name).endswith("ms") else 1e-6 if plain(name).endswith("us") else 1.0
    # Times that are printed with few digits move in steps of their last digit.
    allowed = 1.6 * max(mean, steps[steps > 0].min())
    if (jumps := np.flatnonzero((steps < 0) | (steps > allowed))).size:
        raise DataError(
            f"{source}: the time jumps after sample {jumps[0] + 1}. Cut the recording there."
        )
    return None if unit == 1 and mean >= 1 else float(f"{1 / (mean * unit):.6g}")
