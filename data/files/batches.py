"""Many small files of text with one header, parsed as one.

Finding a file's layout and building its frame take far longer than a few hundred rows do.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ...errors import DataError
from .sheet import NoRows, Sheet

TEXT = (".csv", ".tsv", ".txt", ".dat")
SMALL_FILE, MOST_FILES = 2**17, 256  # bytes, and files in a batch: 32 MB at most

Read = Callable[[Path], Sheet]


class Batch(NamedTuple):
    paths: list[Path]
    lengths: list[int]  # the rows of each
    sheet: Sheet  # its rows keep the numbers that they have in their own files


def read_batches(paths: list[Path], read: Read) -> Iterator[Batch | NoRows]:
    """The files in order. Where reading some together leaves any doubt, each is read alone."""
    start = 0
    while start < len(paths):
        first, batch, count = _alone(paths[start], read), None, 1
        if isinstance(first, Batch) and first.sheet.named:
            head, bodies = _alike(paths[start : start + MOST_FILES], first.sheet.cells.index[0] - 1)
            if (count := max(len(bodies), 1)) > 1:
                batch = _together(paths[start : start + count], head, bodies, first.sheet, read)
        yield batch or first
        if not batch:
            yield from (_alone(path, read) for path in paths[start + 1 : start + count])
        start += count


def _alone(path: Path, read: Read) -> Batch | NoRows:
    try:
        sheet = read(path)
    except NoRows as error:
        return error
    return Batch([path], [len(sheet.cells)], sheet)


def _alike(paths: list[Path], above: int) -> tuple[bytes, list[bytes]]:
    """The lines `above` the first file's rows; and the rest of each, while they begin so too."""
    head, bodies = b"", list[bytes]()
    with suppress(OSError):  # its own reader says why it cannot be read
        for path in paths:
            if path.suffix.lower() not in TEXT or path.stat().st_size > SMALL_FILE:
                break
            text = path.read_bytes().replace(b"\r\n", b"\n")
            head = head or b"".join(text.splitlines(keepends=True)[:above])
            odd = b"\r" in text or b"\0" in text  # other line ends, or UTF-16
            if odd or not text.startswith(head) or _partition(path) != _partition(paths[0]):
                break
            bodies.append(text[len(head) :].rstrip(b"\n") + b"\n")
    return head, bodies


def _together(
    paths: list[Path], head: bytes, bodies: list[bytes], first: Sheet, read: Read
) -> Batch | None:
    """None unless each line has become a row, with columns like those of the `first` file."""
    try:
        with TemporaryDirectory() as folder:
            (joined := Path(folder, paths[0].name)).write_bytes(b"".join([head, *bodies]))
            sheet = read(joined)
    except OSError, DataError:
        return None
    above, rows = head.count(b"\n"), sheet.cells.index.to_numpy()
    edges = np.cumsum([above, *(body.count(b"\n") for body in bodies)])
    lengths = np.diff(np.searchsorted(rows, edges, "right"))
    whole = rows[0] == above + 1 and rows[-1] == edges[-1] and lengths.all()
    # Without a proven decimal mark, 1.000 may be a thousand in one file alone.
    unsure = not sheet.decimal and any(dtype.kind == "f" for dtype in sheet.cells.dtypes)
    if not whole or unsure or _columns(sheet) != _columns(first):
        return None
    cells = sheet.cells.set_axis(rows - np.repeat(edges[:-1] - above, lengths))
    return Batch(paths, lengths.tolist(), replace(sheet, cells=cells))


def _columns(sheet: Sheet) -> list[tuple[str, bool]]:
    """Another decimal mark or a row of units would turn a column of numbers into text."""
    return [(str(name), dtype.kind in "iuf") for name, dtype in sheet.cells.dtypes.items()]


def _partition(path: Path) -> list[str]:
    return [part for part in path.parts[:-1] if "=" in part]
