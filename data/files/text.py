"""Tables of text, plain or compressed. pandas parses them."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ..options import AmbiguousData, Format
from . import layout
from .columns import has_role
from .names import match
from .sheet import NoRows, Sheet, check_cells, check_shape, check_unpacked, tidy

COMPRESSED = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd",
    ".zip": "zipfile",
}
UTF_8 = "utf-8-sig"  # with or without the mark that Windows puts first
ABSENT = ("", "NA", "N/A", "NaN", "nan", "null", "NULL")  # `Sheet.parse` knows the rarer ones
LONGEST_LINE = 10**6

# In a table of units, 007 must not become 7. So these columns are read as text, and with them the
# first and any that is named like a unit. None is for a table of numbers alone.
Verbatim = Collection[str] | None


def read_text(path: Path, format: Format, verbatim: Verbatim, most: int | None) -> Sheet:
    with _open_text(path, format) as file:
        each = iter(lambda: file.readline(LONGEST_LINE), "")
        lines = list(islice(each, format.skip, format.skip + layout.SAMPLE_LINES + (most or 0)))
    if any("\0" in line for line in lines):
        raise UnicodeError
    lines = layout.without_comments(lines)
    separator = layout.find_separator(lines) or "\t"
    if separator == "," and _is_one_column(path, lines, format):
        separator = "\t"
    rows = list(layout.split(lines, separator))
    if not (width := layout.usual_width(rows)):
        raise NoRows(path)
    check_shape(path, 0, width)
    header, first = layout.find_header(rows, format.missing_words)
    _refuse_preamble(path, rows, first, width, format.skip)
    names = layout.column_names(path, None if header is None else rows[header], width, rows[first:])
    decimal = format.decimal or layout.find_decimal(c for row in rows[first:] for c in row)
    if most:  # a look needs no more than these lines
        cells = pd.DataFrame(
            [(row + [""] * width)[:width] for row in rows[first:][:most]], columns=range(width)
        )
        cells.index += format.skip + first + 1
        return tidy(str(path), cells.mask(cells == ""), names, format, decimal)
    _check_size(path, width)
    as_text = {
        j
        for j, name in enumerate(names or [""] * width)
        if verbatim is not None
        and (j == 0 or has_role(name, "unit") or match(name or j + 1, verbatim))
    }
    absent = [*ABSENT, *format.missing_words]
    parse = partial(
        _parse,
        path,
        sep=separator,
        names=range(width),
        index_col=False,
        skiprows=format.skip + first,
        encoding=format.encoding or UTF_8,
        decimal=decimal if decimal and decimal != separator else ".",
        na_values={j: [""] if j in as_text else absent for j in range(width)},
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `Sheet.parse` sorts them out
        warnings.simplefilter("error", pd.errors.ParserWarning)  # warns of cells cut off
        cells = parse(dtype=dict.fromkeys(as_text, "str"))
        if decimal in (None, separator) and (unsure := _may_hold_thousands(cells, decimal)):
            cells[unsure] = parse(dtype="str", usecols=unsure)  # `Sheet.parse` sees the points
    if separator == ";" and decimal is None:
        _refuse_grouped_counter(path, rows[first:], width)
    cells.index += format.skip + first + 1
    sheet = tidy(str(path), cells, names, format, decimal)
    _refuse_short_rows(sheet, path, separator, width)
    return sheet


def _unpacked(path: Path) -> IO[bytes]:
    module = COMPRESSED.get(path.suffix.lower(), "io")
    if module != "zipfile":
        return import_module(module).open(path, "rb")
    with zipfile.ZipFile(path) as archive:
        if len(members := archive.namelist()) != 1:
            raise ValueError(f"it holds {len(members)} files, and not one")
        return archive.open(members[0])


def _open_text(path: Path, format: Format) -> IO[str]:
    return io.TextIOWrapper(_unpacked(path), format.encoding or UTF_8, newline="")


def _parse(path: Path, **options: Any) -> pd.DataFrame:
    with _unpacked(path) as file:
        return pd.read_csv(file, **options)


def _refuse_preamble(path: Path, rows: layout.Rows, first: int, width: int, skip: int) -> None:
    """An instrument's settings may hold a line that looks like a header, and is none."""
    titles = [
        skip + k + 1
        for k, row in enumerate(rows[: layout.SAMPLE_LINES // 2])
        if k >= first and 2 * len(row) < width and any(row) and not any(map(layout.is_number, row))
    ]
    if titles:
        raise AmbiguousData(
            f"{path}, row {titles[-1]}: this is no row of the table around it. It may be a slip "
            "to remove.",
            {"if the table begins below it": {"skip": titles[-1]}},
        )


def _check_size(path: Path, width: int) -> None:
    """Count the lines without holding them: each would become a whole row, however short."""
    stored, count, feeds, returns = path.stat().st_size, 0, 0, 0
    packed = path.suffix.lower() in COMPRESSED
    remedy = "Remove its empty or unneeded rows" + (", or unpack it." if packed else ".")
    with _unpacked(path) as file:
        while block := file.read(2**22):
            count += len(block)
            feeds += block.count(b"\n")
            returns += block.count(b"\r") if b"\r" in block else 0
            check_unpacked(path, count, stored)
            check_cells(path, max(feeds, returns) - 1, width, stored, remedy)


def _may_hold_thousands(cells: pd.DataFrame, decimal: str | None) -> list[int]:
    """Columns such as 950, 1.000, 1.050, which pandas reads as 950, 1 and 1.05."""
    found = []
    for j, column in cells.select_dtypes(float).items():
        values = np.abs(column.dropna().to_numpy())
        if values.size and values.max() < 1000 and not ((values > 0) & (values < 1)).any():
            thousands = np.allclose(values * 1000, np.round(values * 1000), rtol=1e-12)
            # Unless the comma is known to mark decimals, only a number near 1,000 gives doubt.
            whole = values[values % 1 == 0]
            found += [j] if thousands and (decimal or whole.max(initial=0) >= 100) else []
    return found


def _refuse_grouped_counter(path: Path, rows: layout.Rows, width: int) -> None:
    """Where semicolons part the cells, hours that rise as 1.000, 1.050 may well be thousands."""
    for cells in zip(*(row for row in rows if len(row) == width and any(row)), strict=True):
        if all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in cells):
            steps = np.diff(np.array(cells, float))
            if steps.size > 1 and (steps > 0).mean() > 0.8:
                raise DataError(f"{path}: {layout.two_marks(cells[0])}")


def _is_one_column(path: Path, lines: list[str], format: Format) -> bool:
    """Is "0,25" on every line one number or two?"""
    sample = [line.strip() for line in lines[len(lines) // 2 :] if line.strip()]
    if not all(re.fullmatch(r"-?\d+(,\d+([eE][+-]?\d+)?)?", line) for line in sample):
        return False
    if any(re.fullmatch(r"[^,]*[^\W\d][^,]*,[^\W\d][^,]*", line.strip()) for line in lines):
        return False  # a header names both
    if format.decimal or any(re.search(r"^-0,|,0\d", line) for line in sample):
        return format.decimal != "."
    if any("," in line and not layout.is_number(line.strip()) for line in lines):
        return False
    raise DataError(
        f"{path}: {sample[0]!r} may be one number or two. Pass `--decimal ,` for one, "
        "or `--decimal .` for two."
    )


def _refuse_short_rows(sheet: Sheet, path: Path, separator: str, width: int) -> None:
    """pandas fills a short row up at its end, which would move readings to other columns."""
    last = sheet.cells.iloc[:, -1]
    suspects = set(last.index[last.isna()]) if width > 1 else set()
    if not suspects:
        return
    needed = sheet.cells.shape[1]
    with _open_text(path, sheet.format) as file:
        for number, line in enumerate(islice(file, max(suspects)), 1):
            if number not in suspects or ('"' not in line and line.count(separator) >= needed - 1):
                continue
            row = next(iter(layout.split([line], separator)), [])
            if any(row) and len(row) < needed and line.count('"') % 2 == 0:
                raise DataError(
                    f"{path}, row {number}: it has {len(row)} cells, and the others {width}. "
                    "Complete it or remove it."
                )
