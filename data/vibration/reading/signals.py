"""One recording: its samples, channels and sample rate, from WAV, text, MAT, TDMS, UFF or NumPy."""

import io
import mmap
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from ....errors import DataError
from ...files.dates import EPOCH_RANGE
from ...files.folders import TABLES
from ...files.names import fold, has_word, listing, plain
from ...files.sheet import Sheet
from ...files.sources import Source, read_sheet
from ...options import Format
from . import variables
from .variables import Rate

SOUND, ARRAYS = (".wav", ".flac"), (".mat", ".npy", ".npz", ".tdms", ".uff", ".unv")
ONLY_RECORDINGS = (*SOUND, *ARRAYS, ".lvm")
SUFFIXES = (*ONLY_RECORDINGS, *TABLES)
MAX_CHANNELS = 64
MAX_SAMPLES = 10**10
SECONDS = {  # in a time column's unit, by a word of its name
    "(time)?(ms|msecs?|millis|millisec(ond)?s?)": 1e-3,
    "(time)?([uμ]s|[uμ]secs?|micros|microsec(ond)?s?)": 1e-6,
    "(time)?(ns|nsecs?|nanos|nanosec(ond)?s?)": 1e-9,
    "(t|time|timestamp)?(s|secs?|seconds?)|xvalue": 1.0,
}
LEAST_RATE = 100  # Hz; a time without a unit that gives less is more likely in milliseconds
_TIME = re.compile(
    r"(t|time|timestamp|datetime)(in)?([muμn]?s(ec)?|seconds)?|seconds|sec|samples?|index|n"
)

# A WAV file's sizes have 32 bits. While it streams, a recorder writes about the largest, or half.
LARGEST_WAV, ABOUT = 2**32, 2**12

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
    columns: tuple[int, ...] = ()  # of each channel in the file, from 1; by default 1, 2, …
    notes: tuple[str, ...] = ()  # what is wrong with the file, each as a phrase
    by_angle: bool = False  # it is resampled to a steady speed, by a tachometer

    @property
    def numbers(self) -> tuple[int, ...]:
        """By which --channels knows them."""
        return self.columns or tuple(range(1, len(self.names) + 1))

    def pick(self, wanted: tuple[str, ...]) -> Self:
        """Channels by name, by a pattern such as *_DE_time, or by their column's number from 1."""
        index = []
        for item in wanted:
            if not (found := _find(item, self.names, self.numbers)):
                there = listing(filter(None, self.names))
                raise DataError(
                    f"{self.source} has no channel {item!r}. Give `--channels` from the columns "
                    f"{listing(self.numbers)}{f', or from: {there}' if there else ''}."
                )
            index += found
        return replace(
            self,
            read=lambda start, stop: self.read(start, stop)[:, index],
            names=tuple(self.names[k] for k in index),
            columns=tuple(self.numbers[k] for k in index),
        )


def among_channels(wanted: tuple[str, ...]) -> tuple[str, ...]:
    """The --channels of a model of format 1, whose numbers did not count columns of time."""
    return tuple(f"#{item}" if item.isdecimal() else item for item in wanted)


def _find(item: str, names: tuple[str, ...], numbers: tuple[int, ...]) -> list[int]:
    """ "#2" is the second channel, in whichever column it stands."""
    folded, position = [fold(name) for name in names], range(len(names))
    by_place = re.fullmatch(r"#\d+", item)
    text = item[1:] if by_place else fold(item)
    counted = range(1, len(names) + 1) if by_place else numbers
    return (
        [k for k in position if folded[k] == text]
        or [k for k in position if fnmatchcase(folded[k], text)]
        or [k for k in position if text.isdecimal() and counted[k] == int(text)]
    )


class Channel(NamedTuple):
    name: str
    number: int
    values: np.ndarray


def open_signal(source: Source, format: Format, name: str, wanted: tuple[str, ...] = ()) -> Signal:
    """Open a file, an array or a frame, and pick the `wanted` channels."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() in (*SOUND, *ARRAYS):
        if not Path(source).is_file():
            raise DataError(f"There is no file {source}.")
        try:
            signal = _open_binary(Path(source), wanted)
        except DataError:
            raise
        except Exception as error:  # each reader has errors of its own
            raise DataError(f"Cannot read {source}: {error}") from error
    elif isinstance(source, str | Path) or hasattr(source, "columns"):
        signal = _from_sheet(read_sheet(source, format))
    else:
        signal = _from_columns(name, _columns_of(name, {"": np.asarray(source)}), Rate())
    signal = signal.pick(wanted) if wanted else signal
    if not 0 < len(signal.names) <= MAX_CHANNELS or signal.length > MAX_SAMPLES:
        raise DataError(
            f"{signal.source} has {len(signal.names)} channels of {signal.length:,} samples. A "
            f"recording has 1 to {MAX_CHANNELS}, a column each, of up to {MAX_SAMPLES:,}; pick "
            "some with `--channels`."
        )
    return signal


def _open_binary(path: Path, wanted: tuple[str, ...]) -> Signal:
    source = str(path)
    if path.suffix.lower() in SOUND:
        return _open_sound(path)
    if path.suffix.lower() == ".npy":
        return _from_columns(
            source, _columns_of(source, {"": np.load(path, mmap_mode="r")}), Rate()
        )
    found = variables.load(path)
    names = variables.channel_names(found)
    columns = _columns_of(source, {name: found[key] for key, name in names.items()})
    all_names, numbers = tuple(c.name for c in columns), tuple(c.number for c in columns)
    chosen = [columns[k] for item in wanted for k in _find(item, all_names, numbers)]
    if len({len(column.values) for column in columns}) > 1:
        if len({len(column.values) for column in chosen}) != 1:
            sizes = listing(f"{column.name} ({len(column.values)})" for column in columns)
            raise DataError(
                f"{source} has variables of different lengths: {sizes}. Name some with "
                "`--channels`."
            )
        clocks = [c for c in columns if len(c.values) == len(chosen[0].values) and _rises(c.values)]
        timed = [c for c in clocks if _TIME.fullmatch(plain(c.name.split(".")[-1]))]
        columns = list({column.number: column for column in chosen + timed}.values())
    used = {re.sub(r":\d+$", "", column.name) for column in chosen or columns}
    rate = variables.find_rate(found, [key for key, name in names.items() if name in used])
    return _from_columns(source, columns, rate)


def _columns_of(source: str, arrays: dict[str, np.ndarray]) -> list[Channel]:
    columns: list[Channel] = []
    for name, array in arrays.items():
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            continue
        table = np.atleast_2d(array)
        table = table.T if table.shape[0] > table.shape[1] else table  # time is the longer axis
        if len(table) > 10 * MAX_CHANNELS:
            raise DataError(
                f"{source} holds an array of shape {table.shape}, too wide for one recording."
            )
        for k, row in enumerate(table, 1):
            own = f"{name}:{k}" if name and len(table) > 1 else name
            columns.append(Channel(own, len(columns) + 1, row))
    return columns


def _from_sheet(sheet: Sheet) -> Signal:
    columns = []
    for k, name in enumerate(sheet.cells, 1):
        number = k if sheet.named else int(name.removeprefix("column "))
        if sheet.cells[name].dtype.kind in "mM":
            seconds = (sheet.cells[name] - sheet.cells[name].iloc[0]).dt.total_seconds()
            columns.append(Channel("seconds", number, seconds.to_numpy()))
        elif not np.isnan(sheet.values(name)).all():  # labels and empty columns are no channels
            values = sheet.numbers(name)
            sheet.refuse(
                np.isnan(values),
                name,
                "a sample is missing. Fill it in, or cut the recording there.",
            )
            columns.append(Channel(name if sheet.named else "", number, values))
    return _from_columns(sheet.source, columns, Rate())


def _from_columns(source: str, columns: list[Channel], stated: Rate) -> Signal:
    rate, channels, rows = stated.hertz, [], None
    for column in columns:
        if not (
            _rises(column.values) and (len(columns) > 1 or _TIME.fullmatch(plain(column.name)))
        ):
            channels.append(column)
        elif not rate:
            rate, rows = _rate_of(source, column.name, column.values)
    if not channels:
        raise DataError(f"{source} holds no column or variable of samples.")
    names, numbers, values = zip(*channels, strict=True)
    notes: tuple[str, ...] = ()
    if rate and rows is not None:
        notes = (f"{len(values[0]) - len(rows):,} rows lie between the samples, and are left out",)
        values = tuple(channel[rows] for channel in values)

    def read(start: int, stop: int) -> Samples:
        return np.column_stack([channel[start:stop] for channel in values])

    return Signal(source, read, len(values[0]), names, rate, stated.is_stated, numbers, notes)


def _rises(values: np.ndarray) -> bool:
    """Is it a clock? One of microseconds falls back once a second."""
    head = values[:1000].astype(float)
    steps = np.diff(head)
    wraps = (steps[steps < 0] <= -0.9 * np.ptp(head)).all()
    rises = (steps >= 0).all() or (wraps and (steps > 0).mean() > 0.9 and len(head) > 100)
    return bool(len(head) > 16 and rises and len(np.unique(head)) > len(head) / 20)


def _rate_of(source: str, name: str, time: np.ndarray) -> tuple[float | None, np.ndarray | None]:
    """From a time column. One that counts the samples, or whose unit is unknown, gives none.

    Also gives the rows that are samples, unless all are: an export of several channels has a row
    for each time of any of them.
    """
    given = next((unit for word, unit in SECONDS.items() if has_word(name, word)), None)
    epoch = [u for u in SECONDS.values() if u < 1 and EPOCH_RANGE[0] < time[0] * u < EPOCH_RANGE[1]]
    unit = epoch[0] if epoch else given or 1.0
    time = (time - time[0]).astype(float)
    if given and given < 1:  # it may count within each second
        time = np.unwrap(time, period=1 / given)
    steps, rows = np.diff(time), None
    mean = steps[steps >= 0].mean()
    counts = unit == 1 and mean >= 1
    if counts and not _TIME.fullmatch(plain(name)):
        return None, None
    # Times that are printed with few digits move in steps of their last digit.
    least = steps[steps > 0].min()
    if (
        jumps := np.flatnonzero((steps < 0) | (steps > 1.6 * max(mean, np.median(steps), least)))
    ).size:
        raise DataError(
            f"{source}: the time jumps after sample {jumps[0] + 1}. Cut the recording there."
        )
    if (steps > 0).all() and least < 0.6 * steps.max():
        longest = np.median(steps[steps > 0.9 * steps.max()])
        ticks = (time - time[:2, None]) / longest  # the first row may be another channel's
        on_grid = max(map(np.flatnonzero, np.abs(ticks - ticks.round()) < 0.01), key=len)
        if len(on_grid) >= int(time[-1] / longest):
            mean, rows = longest, on_grid
        elif np.ptp(steps) > 1.6 * least and steps.std() > mean / 4:
            raise DataError(
                f"{source}: the steps of its time are uneven, from {least:g} to {steps.max():g}, "
                "which would make false lines in the spectrum. Export one channel at its own rate."
            )
    rate = float(f"{1 / (mean * unit):.6g}")
    return None if counts or (rate < LEAST_RATE and not (given or epoch)) else rate, rows


def _open_sound(path: Path) -> Signal:
    """A WAV or FLAC file, which libsndfile reads in blocks."""
    import soundfile

    info, notes = soundfile.info(path), []
    source: Path | mmap.mmap = path
    if info.frames == 0 and (finished := _with_sizes(path)):
        source, info = finished, soundfile.info(finished)
        notes.append("its recorder did not finish the header; the samples are read to the end")
    # libsndfile reads what is left of a cut file, and says so only in its log.
    elif cut := re.search(r"^data *: (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE):
        stated, there = map(int, cut.groups())
        if there < stated and -stated % (LARGEST_WAV // 2) > ABOUT:
            notes.append(f"the file is cut short, to {there / stated:.0%} of its samples")

    def read(start: int, stop: int) -> Samples:
        if not isinstance(source, Path):
            source.seek(0)
        try:  # Integer samples are scaled to ±1, so every encoding of a signal reads alike.
            x, _ = soundfile.read(source, start=start, stop=stop, dtype="float32", always_2d=True)
            return x
        except soundfile.SoundFileError as error:
            raise DataError(f"Cannot read {path}: {error}") from error

    return Signal(
        str(path),
        read,
        info.frames,
        ("",) * info.channels,
        float(info.samplerate),
        notes=tuple(notes),
    )


def _with_sizes(path: Path) -> mmap.mmap | None:
    """A view of a WAV file whose sizes are still 0, with them filled in. The file is unchanged."""
    with path.open("rb") as file:
        view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    at = view.find(b"data\0\0\0\0", 0, io.DEFAULT_BUFFER_SIZE) + 8
    if view[:4] != b"RIFF" or at < 8 or not at < len(view) < LARGEST_WAV:
        return None
    view[4:8] = (len(view) - 8).to_bytes(4, "little")
    view[at - 4 : at] = (len(view) - at).to_bytes(4, "little")
    return view
