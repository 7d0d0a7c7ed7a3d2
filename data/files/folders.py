"""A folder of tables as one: a file for each unit or each day, or the partitions of a data set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from ...errors import DataError
from . import size
from .batches import TEXT, Read, read_batches
from .frames import PARQUET
from .names import fold, listing, match, natural, plain
from .sheet import NoRows, Sheet
from .text import COMPRESSED
from .workbooks import EXCEL

TABLES = (*TEXT, *PARQUET, *EXCEL)
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """T1 and .csv, for T1.CSV.gz too."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSED else path
    return inner.stem, inner.suffix.lower()


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """At any depth and in natural order, without hidden files and notes."""
    return sorted(
        (
            path
            for path in folder.rglob("*")
            if stem_and_suffix(path)[1] in suffixes
            and not any(p.startswith((".", "__", "~$")) for p in path.relative_to(folder).parts)
            and plain(path.stem) not in ("readme", "license")
            and path.is_file()
        ),
        key=lambda path: natural(path.as_posix()),
    )


def tables_in(folder: Path, skipped: Iterable[Path] = ()) -> list[Path]:
    apart = {path.resolve() for path in skipped}
    return [path for path in files_in(folder, TABLES) if not apart or path.resolve() not in apart]


def join(folder: Path, paths: list[Path], read: Read) -> Sheet:
    """The tables below each other, with their columns matched by name."""
    sheets, notes = {}, []
    stored = sum(path.stat().st_size for path in paths)
    size.check_bytes(folder, stored)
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
        size.check_cells(folder, rows, len(spellings), stored, "Move unneeded files out of it.")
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
