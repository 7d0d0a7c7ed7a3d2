"""Excel and OpenDocument workbooks, read by calamine."""

import re
import zipfile
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from ..options import AmbiguousData, Format
from . import layout
from .names import fold
from .sheet import Sheet, check_cells, check_unpacked, tidy

EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_ERROR = re.compile(rb'\br="([A-Z]+\d+)"[^>]*\bt="e"')


def read_workbook(path: Path, format: Format, most: int | None) -> Sheet:
    """The sheets that a pattern names continue each other, as when one was full."""
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        pattern = fold(format.sheet or "*")
        wanted = [n for n in names if fold(n) == pattern] or [
            n for n in names if fnmatchcase(fold(n), pattern)
        ]
        notes, grids = list[str](), {}
        for name in wanted:
            notes += _survey(path, name) if path.suffix.lower() in (".xlsx", ".xlsm") else ()
            grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=most)
            if len(grid) > format.skip:
                grids[name] = grid.iloc[format.skip :]
            if len(grids) > 1 and not format.sheet:
                break
    if not grids or (len(grids) > 1 and not format.sheet):
        likely = max(grids, key=lambda name: grids[name].size, default=names[0])
        raise AmbiguousData(
            f"{path} has the sheets {names}, and one with rows is needed. A list on a sheet is "
            f"'{path}#{likely}'.",
            {"if that holds the readings": {"sheet": _numbered(likely, names)}},
        )
    first, *others = (_table(path, grid, format) for grid in grids.values())
    cells = pd.concat([first.cells, *(other.cells for other in others)])
    return replace(first, cells=cells, notes=tuple(notes))


def _numbered(name: str, names: list[str]) -> str:
    """Channel_* for Channel_1-003, whose number may differ in the next workbook."""
    pattern = re.sub(r"\d.*", "*", name)
    return pattern if sum(fnmatchcase(other, pattern) for other in names) == 1 else name


def _table(path: Path, grid: pd.DataFrame, format: Format) -> Sheet:
    rows = [
        [str(cell).strip() for cell in row] for row in grid.head(layout.SAMPLE_LINES).to_numpy()
    ]
    header, first = layout.find_header(rows, format.missing_words)
    titles = layout.column_names(path, None if header is None else rows[header], grid.shape[1], [])
    cells = grid.set_axis(grid.index + 1).iloc[first:]
    return tidy(str(path), cells.mask(cells == "").infer_objects(), titles, format, format.decimal)


def _survey(path: Path, name: str) -> tuple[str, ...]:
    """Check a sheet's extent, and note its error cells.

    calamine holds every cell up to the farthest one, and returns an error such as #DIV/0! as an
    empty cell. So both are looked up in the sheet's XML, whose own statement of its extent also
    counts cells that are only coloured.
    """
    stored, width, height, errors, rest = path.stat().st_size, b"", 0, [], b""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(info.file_size for info in archive.infolist()), stored)
        with archive.open(_member(archive, name)) as file:
            while block := file.read(2**22):
                whole, _, rest = (rest + block).rpartition(b"row>")
                if cells := _FILLED.findall(whole):
                    width = max({width, *(c for c, _ in cells)}, key=lambda c: (len(c), c))
                    height = max(height, int(cells[-1][1]))
                errors += _ERROR.findall(whole) if b't="e"' in whole else []
    columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(width)))
    remedy = f"Its cells reach column {width.decode()} and row {height}: delete any stray one."
    check_cells(path, height, columns, stored, remedy)
    if not errors:
        return ()
    return (
        f"{path} has an error such as #DIV/0! in {len(errors):,} of its cells, first in "
        f"{errors[0].decode()}. They count as missing.",
    )


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """The archive's file for a sheet."""
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{file}"))
        for file in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = next(s for s in book.iterfind(".//{*}sheet") if s.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(str(each.get("Target")) for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
