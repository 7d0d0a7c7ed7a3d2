"""WAV and FLAC files, read in blocks by libsndfile."""

import io
import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ....errors import DataError

UNKNOWN_SIZE = 2**31 - 2**12  # and above: what a recorder writes while it streams

Samples = Float[np.ndarray, "samples channels"]


class Sound(NamedTuple):
    read: Callable[[int, int], Samples]
    length: int
    channels: int
    rate: float
    notes: tuple[str, ...]


def open_sound(path: Path) -> Sound:
    import soundfile

    info, notes = soundfile.info(path), []
    source: Path | mmap.mmap = path
    if info.frames == 0 and (finished := _with_sizes(path)):
        source, info = finished, soundfile.info(finished)
        notes.append("its recorder did not finish the header; the samples are read to the end")
    # libsndfile reads what is left of a cut file, and says so only in its log.
    elif cut := re.search(r"^data *: (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE):
        stated, there = map(int, cut.groups())
        if there < stated and not (UNKNOWN_SIZE <= stated <= 2**31 or stated >= 2**32 - 2**12):
            notes.append(f"the file is cut short, to {there / stated:.0%} of its samples")

    def read(start: int, stop: int) -> Samples:
        if not isinstance(source, Path):
            source.seek(0)
        try:  # Integer samples are scaled to ±1, so every encoding of a signal reads alike.
            x, _ = soundfile.read(source, start=start, stop=stop, dtype="float32", always_2d=True)
            return x
        except soundfile.SoundFileError as error:
            raise DataError(f"Cannot read {path}: {error}") from error

    return Sound(read, info.frames, info.channels, float(info.samplerate), tuple(notes))


def _with_sizes(path: Path) -> mmap.mmap | None:
    """A view of a WAV file whose sizes are still 0, with them filled in. The file is unchanged."""
    with path.open("rb") as file:
        view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    at = view.find(b"data\0\0\0\0", 0, io.DEFAULT_BUFFER_SIZE) + 8
    if view[:4] != b"RIFF" or at < 8 or not at < len(view) < 2**32:
        return None
    view[4:8] = (len(view) - 8).to_bytes(4, "little")
    view[at - 4 : at] = (len(view) - at).to_bytes(4, "little")
    return view
