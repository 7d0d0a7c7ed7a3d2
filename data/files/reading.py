"""Text, Excel and Parquet files and DataFrames, read into one kind of sheet."""

import csv
import re
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from . import layout
from .format import Format
from .sheet import Sheet

MAX_BYTES = 2 * 10**9
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
SAMPLE_LINES = 200
EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

Source = str | Path | pd.DataFrame | np.ndarray
Verbatim = Callable[[str, int], bool]  # by name and position: is this column text as written?


def read_sheet(source: Any, format: Format, verbatim: Verbatim = lambda *_: False) -> Sheet:
    """Read a file, a DataFrame or an array. Titles and empty rows are left out."""
    if not isinstance(source, str | Path):
        return _from_frame("the table", source, format)
    path = Path(source)
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise DataError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}. Split it.")
    if path.suffix.lower() in (*EXCEL, ".parquet", ".pq"):
        return _read_binary(path, format)
    try:
        return _read_text(path, format, verbatim)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not text in the encoding {format.encoding.removesuffix('-sig')}. Name its "
            "encoding with --encoding, such as cp1252, utf-16 or gbk."
        ) from error
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error, OSError) as error:
        reason = str(error).split("C error: ")[-1].strip()
        raise DataError(f"Cannot read {path} as a table: {reason}. Correct the file.") from error


def _read_text(path: Path, format: Format, verbatim: Verbatim) -> Sheet:
    with path.open(encoding=format.encoding) as file:
        lines = list(islice(iter(lambda: file.readline(10**6), ""), SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    separator = layout.find_separator(lines) or "\t"
    if separator == "," and _is_one_column(path, lines, format):
        separator = "\t"
    rows = list(layout.split(lines, separator))
    width = _check_width(path, layout.usual_width(rows))
    header, first = layout.find_header(rows, format.missing)
    names = _names(path, None if header is None else rows[header], width, rows[first:])
    decimal = format.decimal or layout.find_decimal(c for row in rows[first:] for c in row)
    as_text = {j for j, name in enumerate(names or [""] * width) if verbatim(name, j)}
    absent = ["", "NA", "N/A", "NaN", "nan", "null", "NULL", *format.missing]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `Sheet.parse` sorts them out
        warnings.simplefilter("error", pd.errors.ParserWarning)  # warns of cells cut off
        cells = pd.read_csv(
            path,
            sep=separator,
            names=range(width),
            index_col=False,
            skiprows=first,
            nrows=MAX_ROWS + 1,
            encoding=format.encoding,
            decimal=decimal if decimal and decimal != separator else ".",
            dtype=dict.fromkeys(as_text, "str"),
            na_values={j: [""] if j in as_text else absent for j in range(width)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    cells.index += first + 1
    sheet = _tidy(str(path), cells, names, format, decimal)
    _refuse_short_rows(sheet, path, separator, width)
    return sheet


def _is_one_column(path: Path, lines: list[str], format: Format) -> bool:
    """Is "0,25" on every line one number or two?"""
    sample = [line.strip() for line in lines[len(lines) // 2 :] if line.strip()]
    if not all(re.fullmatch(r"-?\d+(,\d+([eE][+-]?\d+)?)?", line) for line in sample):
        return False
    if format.decimal or any(re.search(r"^-0,|,0\d", line) for line in sample):
        return format.decimal != "."
    if any("," in line and not layout.is_number(line.strip()) for line in lines):
        return False  # a header names both
    raise DataError(
        f"{path}: {sample[0]!r} may be one number or two. Pass --decimal , for one, "
        "or --decimal . for two."
    )


def _refuse_short_rows(sheet: Sheet, path: Path, separator: str, width: int) -> None:
    """pandas fills a short row up at its end, which would move readings to other columns."""
    last = sheet.cells.iloc[:, -1]
    suspects = set(last.index[last.isna()]) if width > 1 else set()
    if not suspects:
        return
    with path.open(encoding=sheet.format.encoding) as file:
        for number, row in enumerate(islice(layout.split(file, separator), max(suspects)), 1):
            if number in suspects and any(row) and len(row) < sheet.cells.shape[1]:
                raise DataError(
                    f"{path}, row {number}: it has {len(row)} cells, and the others {width}. "
                    "Complete it or remove it."
                )


def _read_binary(path: Path, format: Format) -> Sheet:
    excel = path.suffix.lower() in EXCEL
    try:
        if not excel:
            import pyarrow.parquet

            _check_length(path, pyarrow.parquet.read_metadata(path).num_rows)
            return _from_frame(str(path), pd.read_parquet(path), format)
        books = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except ImportError as error:
        extra = "excel" if excel else "parquet"
        raise DataError(f'Reading {path} needs an extra: pip install ".[{extra}]".') from error
    except DataError:
        raise
    except Exception as error:  # each engine has errors of its own
        raise DataError(f"Cannot read {path}: {error}. Save it again.") from error
    chosen = [name for name, grid in books.items() if grid.size and format.sheet in (None, name)]
    if len(chosen) != 1:
        raise DataError(
            f"{path} has the sheets {list(books)}: name one that has rows with --sheet."
        )
    grid = books[chosen[0]]
    rows = [[str(cell).strip() for cell in row] for row in grid.head(SAMPLE_LINES).to_numpy()]
    header, first = layout.find_header(rows, format.missing)
    names = _names(path, None if header is None else rows[header], grid.shape[1], [])
    grid.index += 1
    cells = grid.iloc[first:]
    return _tidy(str(path), cells.mask(cells == "").infer_objects(), names, format, format.decimal)


def _from_frame(source: str, table: Any, format: Format) -> Sheet:
    try:
        frame = pd.DataFrame(table)
    except (ValueError, TypeError) as error:
        raise DataError(f"Expected a path, a DataFrame or a 2-D array: {error}") from error
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = _names(source, [str(name) for name in frame.columns], frame.shape[1], [])
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return _tidy(source, frame, names, format, format.decimal)


def _names(
    source: Any, header: list[str] | None, width: int, rows: layout.Rows
) -> list[str] | None:
    if header is None or header == [str(j) for j in range(width)]:
        return None
    firsts = [row[0] for row in rows if len(row) == width and row[-1]]
    if len(header) == width - 1 and 0 < len(set(firsts)) == len(firsts):
        header = ["", *header]  # R leaves its row names without a heading
    elif any(any(row[len(header) :]) for row in rows if len(row) == width):
        raise DataError(
            f"{source}: the header names {len(header)} columns, and the rows have {width}. If "
            "commas mark decimals too, save it with semicolons."
        )
    names = [" ".join(name.split()) for name in [*header, *[""] * width][:width]]
    folded = [name.casefold() for name in names if name]
    if len(set(folded)) < len(folded):
        twice = next(name for name in folded if folded.count(name) > 1)
        raise DataError(f"{source} has two columns named {twice!r}: rename one.")
    return names


def _tidy(
    source: str, cells: pd.DataFrame, names: list[str] | None, format: Format, decimal: str | None
) -> Sheet:
    """Name the columns, and drop empty rows, repeated headers and empty unnamed columns."""
    _check_length(source, len(cells))
    given = names or [""] * _check_width(source, cells.shape[1])
    cells = cells.set_axis([name or f"column {j + 1}" for j, name in enumerate(given)], axis=1)
    if cells.columns.has_duplicates:
        raise DataError(f"{source} has a column without a name: name it.")
    empty = cells.isna()
    drop = empty.all(axis=1)
    if names and len(cells) and all(cells[n].dtype.kind not in "mM" for n in names if n):
        titled = [name for name in names if name and cells[name].dtype.kind not in "biuf"]
        if len(titled) > 1:
            drop |= pd.concat([cells[name] == name for name in titled], axis=1).all(axis=1)
    kept = [c for c, name in zip(cells.columns, given, strict=True) if name or not empty[c].all()]
    cells = cells.loc[~drop, kept] if drop.any() else cells[kept]
    if cells.empty:
        raise DataError(f"{source} has no rows of data.")
    return Sheet(source, cells, names is not None, format, decimal)


def _check_width(source: Any, width: int) -> int:
    if width > MAX_COLUMNS:
        raise DataError(f"{source} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if width == 0:
        raise DataError(f"{source} has no rows of data.")
    return width


def _check_length(source: Any, rows: int) -> None:
    if rows > MAX_ROWS:
        raise DataError(f"{source} has more than {MAX_ROWS:,} rows, the limit. Split it.")
