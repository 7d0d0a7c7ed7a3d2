"""Any source of a table, read into one kind of sheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from ...errors import DataError
from . import folders, size
from .format import Format
from .frames import PARQUET, from_frame, read_parquet
from .sheet import Sheet
from .text import Verbatim, read_text
from .workbooks import EXCEL, read_workbook

LOOK = 256  # rows; also about the shortest recording that has a spectrum
FOREIGN = {
    ".json": "JSON", ".jsonl": "JSON", ".xml": "XML", ".h5": "HDF5", ".hdf5": "HDF5",
    ".tdms": "LabVIEW TDMS", ".uff": "Universal File Format", ".mf4": "MDF", ".pkl": "a pickle",
    ".feather": "Feather", ".db": "a database", ".sqlite": "a database", ".pdf": "PDF",
    ".tar": "an archive", ".tgz": "an archive", ".7z": "an archive", ".rar": "an archive",
}  # fmt: skip


class Frame(Protocol):
    """Of Polars, Arrow or another library that narwhals knows."""

    @property
    def schema(self) -> object: ...


type Source = str | Path | pd.DataFrame | pd.Series | np.ndarray | Frame | Mapping | Sequence


def read_sheet(
    source: Source,
    format: Format,
    verbatim: Verbatim = lambda *_: False,
    most: int | None = None,
    skipped: Iterable[Path] = (),
) -> Sheet:
    """Read a file, a folder, a frame or an array. Titles and empty rows are left out.

    `most` is for a look at a file's first rows. `skipped` are files of a folder to leave out.
    """
    if not isinstance(source, str | Path):
        return from_frame("the table", source, format)
    path, sheet = path_and_sheet(source)
    format = replace(format, sheet=sheet or format.sheet)
    if most and path.is_file():
        return _look(
            path,
            format,
            max(most, LOOK),
            path.resolve(),
            path.stat().st_size,
            path.stat().st_mtime_ns,
        )
    if not path.is_dir():
        return _read_file(path, format, verbatim, most)
    paths = folders.tables_in(path, skipped)
    return folders.join(path, paths, lambda file: _read_file(file, format, verbatim, most))


@lru_cache(maxsize=4)
def _look(path: Path, format: Format, most: int, *stamp: object) -> Sheet:
    """A command looks at a file several times, and a workbook must be opened whole for each."""
    return _read_file(path, format, lambda *_: False, most)


def path_and_sheet(source: str | Path) -> tuple[Path, str | None]:
    """book.xlsx#Failures names one sheet of a workbook."""
    book, mark, sheet = str(source).rpartition("#")
    if mark and Path(book).suffix.lower() in EXCEL and not Path(source).exists():
        return Path(book), sheet
    return Path(source), None


def _read_file(path: Path, format: Format, verbatim: Verbatim, most: int | None) -> Sheet:
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    size.check_bytes(path, path.stat().st_size)
    suffix = folders.stem_and_suffix(path)[1]
    if suffix in FOREIGN:
        raise DataError(
            f"{path} is {FOREIGN[suffix]}, which wearcast does not read. Give what it holds as "
            "CSV, Parquet or Excel, or a recording as WAV."
        )
    if suffix not in (*EXCEL, *PARQUET):
        return read_text(path, format, verbatim, most)
    try:
        return (read_workbook if suffix in EXCEL else read_parquet)(path, format, most)
    except ImportError as error:
        extra = "excel" if suffix in EXCEL else "parquet"
        raise DataError(f'Reading {path} needs an extra: pip install ".[{extra}]".') from error
    except DataError:
        raise
    except PermissionError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # each engine has errors of its own
        raise DataError(f"Cannot read {path}: {error}. Save it again, uncompressed.") from error
