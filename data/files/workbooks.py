"""Excel and OpenDocument workbooks, read by calamine."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from ...errors import DataError
from ..options import Format
from . import layout
from .names import match
from .sheet import Sheet, check_cells, check_unpacked, tidy

EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_ERROR = re.compile(rb'\br="([A-Z]+\d+)"[^>]*\bt="e"')


def read_workbook(path: Path, format: Format, most: int | None) -> Sheet:
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        wanted = names if format.sheet is None else filter(None, [match(format.sheet, names)])
        found: dict[str, tuple[pd.DataFrame, tuple[str, ...]]] = {}
        for name in wanted:
            notes = _survey(path, name) if path.suffix.lower() in (".xlsx", ".xlsm") else ()
            grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=most)
            found |= {name: (grid, notes)} if grid.size else {}
            if len(found) > 1:
                break
    if len(found) != 1:
        likely = max(found, key=lambda name: found[name][0].size, default=names[0])
        raise DataError(
            f"{path} has the sheets {names}: name one that has rows, as in '{path}#{likely}'. For "
            "the readings, `--sheet` does so too."
        )
    [(grid, notes)] = found.values()
    head = grid.head(layout.SAMPLE_LINES).to_numpy()
    rows = [[str(cell).strip() for cell in row] for row in head]
    header, first = layout.find_header(rows, format.missing)
    titles = layout.column_names(path, None if header is None else rows[header], grid.shape[1], [])
    grid.index += 1
    cells = grid.iloc[first:]
    cells = cells.mask(cells == "").infer_objects()
    return replace(tidy(str(path), cells, titles, format, format.decimal), notes=notes)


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
