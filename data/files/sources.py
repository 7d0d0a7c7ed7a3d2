"""Any source of a table, read into one kind of sheet."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from ...errors import DataError
from ..options import Format, Options
from . import layout
from .folders import PARQUET, TABLES, files_in, join, join_template, stem_and_suffix
from .sheet import Sheet, check_bytes, check_cells, check_shape, tidy
from .templates import Template
from .text import COMPRESSED, Verbatim, read_text
from .workbooks import EXCEL, read_workbook

LOOK = 256  # rows; also about the shortest recording that has a spectrum
FOREIGN = r"\.(jsonl?|xml|h5|hdf5|tdms|uff|unv|mf4|pkl|feather|db|sqlite|pdf|tar|tgz|7z|rar)"


class Frame(Protocol):
    """Of Polars, Arrow or another library that narwhals knows."""

    @property
    def schema(self) -> object: ...


type Source = (
    str | Path | Sheet | pd.DataFrame | pd.Series | np.ndarray | Frame | Mapping | Sequence
)


def read_sheet(
    source: Source,
    format: Format,
    verbatim: Verbatim = None,
    most: int | None = None,
    skipped: Iterable[Path] = (),
) -> Sheet:
    """Read a file, a folder, a template, a frame or an array. Titles and empty rows are left out.

    `most` is for a look at a file's first rows. `skipped` are files of a folder to leave out.
    """
    if isinstance(source, Sheet):
        return source
    if not isinstance(source, str | Path):
        return from_frame("the table", source, format)
    path, sheet = path_and_sheet(source)
    format = replace(format, sheet=sheet or format.sheet)
    if most and path.is_file():
        status = path.stat()
        return _look(path, format, path.resolve(), status.st_size, status.st_mtime_ns)
    read = partial(_read_file, format=format, verbatim=verbatim, most=most)
    if template := Template.of(path):
        return join_template(template, skipped, read)
    return join(path, files_in(path, TABLES, skipped), read) if path.is_dir() else read(path)


@lru_cache(maxsize=4)
def _look(path: Path, format: Format, *stamp: object) -> Sheet:
    """A command looks at a file several times, and a workbook must be opened whole for each."""
    return _read_file(path, format, None, LOOK)


def path_and_sheet(source: str | Path) -> tuple[Path, str | None]:
    """book.xlsx#Failures names one sheet of a workbook."""
    book, mark, sheet = str(source).rpartition("#")
    if mark and Path(book).suffix.lower() in EXCEL and not Path(source).exists():
        return Path(book), sheet
    return Path(source), None


def _read_file(path: Path, format: Format, verbatim: Verbatim, most: int | None) -> Sheet:
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    check_bytes(path, path.stat().st_size)
    suffix = stem_and_suffix(path)[1]
    if re.fullmatch(FOREIGN, suffix):
        raise DataError(
            f"{path}: wearcast reads no table from {suffix} files. Give what it holds as "
            "CSV, Parquet or Excel, or a recording as WAV."
        )
    try:
        if suffix in EXCEL:
            return read_workbook(path, format, most)
        if suffix in PARQUET:
            return read_parquet(path, format, most)
        return read_text(path, format, verbatim, most)
    except DataError:
        raise
    except Exception as error:  # each library has errors of its own
        raise DataError(_why_unreadable(path, format, error)) from error


def _why_unreadable(path: Path, format: Format, error: Exception) -> str:
    suffix = stem_and_suffix(path)[1]
    reason = str(error).split("C error: ")[-1].strip().rstrip(".")
    if isinstance(error, PermissionError):
        return f"Cannot read {path}: {error.strerror}."
    if isinstance(error, ImportError):
        extra = "excel" if suffix in EXCEL else "parquet"
        return f'Reading {path} needs an extra: pip install ".[{extra}]".'
    if suffix in (*EXCEL, *PARQUET):
        return f"Cannot read {path}: {reason}. Save it again, uncompressed."
    if isinstance(error, UnicodeError) or type(error) is LookupError:  # an unknown encoding
        return (
            f"{path} is not text in the encoding {format.encoding or 'utf-8'}. Name its encoding "
            "with `--encoding`, such as cp1252, utf-16 or gbk; if it is no text at all, export it "
            "as CSV."
        )
    remedy = "Unpack it first" if path.suffix.lower() in COMPRESSED else "Correct the file"
    if suffix == ".lvm":
        remedy = "Have LabVIEW write one header only, or export it as CSV"
    return f"Cannot read {path} as a table: {reason}. {remedy}."


def side_files(options: Options) -> list[Path]:
    """The lists and the table of units, which may lie in the folder of readings."""
    given = [options.get(name) for name in ("failures", "replacements", "attributes")]
    return [path_and_sheet(source)[0] for source in given if isinstance(source, str | Path)]


def read_parquet(path: Path, format: Format, most: int | None) -> Sheet:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(path)
    remedy = "Remove rows or columns that are not needed."
    check_cells(path, about.num_rows, about.num_columns, path.stat().st_size, remedy)
    # A text that every row repeats is stored once, and should stay so in memory.
    texts = [c.path for c in about.schema if c.physical_type == "BYTE_ARRAY" and c.path == c.name]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        table = next(file.iter_batches(most)) if most and about.num_rows else file.read()
    return from_frame(str(path), table.to_pandas(), format)


def from_frame(source: str, table: object, format: Format) -> Sheet:
    frame = _to_pandas(table)
    check_shape(source, *frame.shape)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = layout.column_names(source, [str(name) for name in frame.columns], frame.shape[1], [])
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).set_axis(range(frame.shape[1]), axis=1)
    for j, cells in frame.items():
        if _holds_more_than_text(cells):
            frame[j] = cells.astype(object).map(_as_text, na_action="ignore")
    return tidy(source, frame, names, format, format.decimal)


def _to_pandas(table: object) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    try:
        if not isinstance(table, pd.Series) and not type(table).__module__.startswith("numpy"):
            import narwhals

            table = narwhals.from_native(table, pass_through=True, allow_series=True)
            table = table.collect() if isinstance(table, narwhals.LazyFrame) else table
            if isinstance(table, narwhals.DataFrame | narwhals.Series):
                table = table.to_pandas()
        return pd.DataFrame(table)
    except ImportError as error:
        raise DataError('Reading this frame needs an extra: pip install ".[parquet]".') from error
    except (ValueError, TypeError) as error:
        raise DataError(f"Expected a path, a DataFrame or a 2-D array: {error}") from error


def _holds_more_than_text(cells: pd.Series) -> bool:
    """Bytes, lists and the like; or categories of numbers or dates, which should be those."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return pd.api.types.infer_dtype(cells.cat.categories) != "string"
    kinds = ("bytes", "mixed", "mixed-integer", "unknown-array")
    return cells.dtype.kind in "OSV" and pd.api.types.infer_dtype(cells) in kinds


def _as_text(cell: object) -> object:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell if pd.api.types.is_scalar(cell) else str(cell)
