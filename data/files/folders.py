"""A folder of tables as one: a file for each unit or each day, or the partitions of a data set."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from ...errors import DataError
from .columns import named
from .names import fold, listing, match
from .sheet import NoRows, Sheet, check_bytes, check_cells
from .templates import TIME_OF_FILE, UNIT_OF_FILE, Template, visible_files
from .text import COMPRESSED
from .workbooks import EXCEL

TEXT = (".csv", ".tsv", ".txt", ".dat")
PARQUET = (".parquet", ".pq")
SMALL_FILE, MOST_FILES = 2**17, 256  # bytes, and files in a batch: 32 MB at most
TABLES = (*TEXT, *PARQUET, *EXCEL)
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Read = Callable[[Path], Sheet]


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """T1 and .csv, for T1.CSV.gz too."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSED else path
    return inner.stem, inner.suffix.lower()


def files_in(path: Path, suffixes: Collection[str], skipped: Iterable[Path] = ()) -> list[Path]:
    """Those of a folder, at any depth; those that fit a template; or the one file."""
    if template := Template.of(path):
        return [template.folder / name for name in template.files(skipped).index]
    if not path.is_dir():
        return [path]
    return visible_files(
        path, (p for p in path.rglob("*") if stem_and_suffix(p)[1] in suffixes), skipped
    )


def join(folder: Path, paths: list[Path], read: Read) -> Sheet:
    """The tables below each other, with their columns matched by name."""
    sheets, notes = {}, []
    stored = sum(path.stat().st_size for path in paths)
    check_bytes(folder, stored)
    rows = 0
    spellings: dict[str, str] = {}
    lengths: dict[str, int] = {}
    for batch in read_batches(paths, read):
        if isinstance(batch, NoRows):
            notes.append(batch.message)
            continue
        inside = [path.relative_to(folder) for path in batch.paths]
        lengths |= zip((path.as_posix() for path in inside), batch.lengths, strict=True)
        sheet = with_partitions(batch.sheet, inside[0])
        titles = [spellings.setdefault(fold(name), name) for name in sheet.cells]
        sheets[inside[0].as_posix()] = replace(sheet, cells=sheet.cells.set_axis(titles, axis=1))
        rows += len(sheet.cells)
        check_cells(folder, rows, len(spellings), stored, "Move unneeded files out of it.")
    if not sheets:
        raise DataError(f"{folder} holds no table with rows. These end in {', '.join(TABLES)}.")
    notes += _compare_columns(folder, sheets)
    parts = list(sheets.values())
    marks = Counter(sheet.decimal for sheet in parts if sheet.decimal)
    file = np.repeat(np.arange(len(lengths)), list(lengths.values()))
    return replace(
        parts[0],
        source=str(folder),
        cells=pd.concat([sheet.cells for sheet in parts]),
        decimal=next(iter(marks)) if len(marks) == 1 else None,
        files=pd.Categorical.from_codes(file, pd.Index(list(lengths))),
        notes=(*notes, *(note for sheet in parts for note in sheet.notes)),
    )


def join_template(template: Template, skipped: Iterable[Path], read: Read) -> Sheet:
    """As `join`, with a column for each field of the template."""
    fields = template.files(skipped)
    sheet = join(template.folder, [template.folder / name for name in fields.index], read)
    if "time" in fields and "unit" not in fields and not named(sheet, "unit", sheet.cells):
        fields["unit"] = template.folder.resolve().name  # the files are moments of one unit
    fields = fields.rename(columns={"unit": UNIT_OF_FILE, "time": TIME_OF_FILE})
    assert sheet.files is not None
    rows = fields.index.get_indexer(sheet.files.categories)[sheet.files.codes]
    return sheet.assign({name: values.array[rows] for name, values in fields.items()})


def with_partitions(sheet: Sheet, path: Path) -> Sheet:
    """A folder named unit=7 stands for a column that its files leave out."""
    pairs = [unquote(part).split("=", 1) for part in path.parent.parts if "=" in part]
    added = {
        key: None if value == NO_PARTITION else value
        for key, value in pairs
        if not match(key, sheet.cells)
    }
    if not added:
        return sheet
    return replace(sheet, cells=sheet.cells.assign(**added)[[*added, *sheet.cells]])


def _compare_columns(folder: Path, sheets: dict[str, Sheet]) -> list[str]:
    """A sensor may come or go. A table of something else, such as failures, is refused."""
    largest = max(sheets, key=lambda name: sheets[name].cells.size)
    usual = set(sheets[largest].cells)
    odd = {name: sheet for name, sheet in sheets.items() if set(sheet.cells) != usual}
    for name, sheet in odd.items():
        own = set(sheet.cells)
        # Two shared columns may be only the unit and the time.
        if not sheet.named or len(own & usual) <= max(2, len(own | usual) // 2):
            raise DataError(
                f"{folder}: {name} has the columns {listing(sheet.cells, 8)}, and {largest} has "
                f"{listing(sheets[largest].cells, 8)}. Pass a list of events or a table of units "
                "to `--failures`, `--replacements` or `--attributes`; move anything else out."
            )
    if not odd:
        return []
    partial = sorted({name for sheet in odd.values() for name in set(sheet.cells) ^ usual})
    return [f"Only some files of {folder} have {listing(partial, 8)}; in the others it is missing."]


class Batch(NamedTuple):
    paths: list[Path]
    lengths: list[int]  # the rows of each
    sheet: Sheet  # its rows keep the numbers that they have in their own files


def read_batches(paths: list[Path], read: Read) -> Iterator[Batch | NoRows]:
    """The files in order, with small files of text that share a header parsed as one.

    Finding a file's layout takes far longer than a few hundred rows do. Where reading some
    together leaves any doubt, each is read alone.
    """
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
