"""A sheet of cells, and what they hold as text or as numbers, and how large it may be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...errors import DataError
from ..options import Format
from . import layout
from .names import clean, has_word

MAX_BYTES = 2 * 10**9
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
# Readings take a byte each or more, and seldom under a tenth of one when compressed. A file that
# claims far more cells is mostly blanks, and each of those would take eight bytes of memory.
CELLS_PER_BYTE = 20
FREE_CELLS = 20_000_000  # 160 MB, which any file may take

Numbers = tuple[Float[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]


@dataclass(frozen=True)
class Sheet:
    source: str
    cells: pd.DataFrame  # indexed by the row numbers that the user sees
    named: bool
    format: Format
    decimal: str | None = None
    files: pd.Categorical | None = None  # for a folder: each row's file, relative to it
    notes: tuple[str, ...] = ()

    def where(self, *rows: int | np.integer) -> str:
        """Rows, given by position, as the user finds them."""
        numbers = [str(self.cells.index[row]) for row in rows]
        if self.files is None:
            return f"{self.source}, row{'s' * (len(rows) > 1)} {' and '.join(numbers)}"
        places = zip(rows, numbers, strict=True)
        return " and ".join(f"{self.source}/{self.files[row]}, row {n}" for row, n in places)

    def place(self, row: int | np.integer, column: str) -> str:
        return f"{self.where(row)}, column {column!r}"

    def refuse(self, wrong: np.ndarray, column: str, cause: str) -> None:
        """If any row is `wrong`, name the first one. Its cell stands for {} in the `cause`."""
        if wrong.any():
            row = wrong.argmax()
            cell = str(self.cells[column].iloc[row]).strip()[:40]
            raise DataError(f"{self.place(row, column)}: {cause.replace('{}', repr(cell))}")

    def assign(self, columns: dict[str, Any]) -> Self:
        return replace(self, cells=self.cells.assign(**columns))

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows, by position or mask."""
        files = None if self.files is None else self.files[rows]
        return replace(self, cells=self.cells.iloc[rows], files=files)

    def distinct(self, column: str) -> tuple[Int[np.ndarray, " rows"], pd.Series]:
        """Each row's index into the column's distinct texts: stripped, and "" where empty."""
        codes, values = pd.factorize(self.cells[column], use_na_sentinel=False)
        return codes, pd.Series(values.astype("str").fillna("").str.strip())

    def codes(self, column: str) -> Int[np.ndarray, " rows"]:
        """A number for each row, the same wherever the cell is."""
        return pd.factorize(self.cells[column], use_na_sentinel=False)[0]

    def text(self, column: str) -> pd.Series:
        """A column as stripped text, with "" where it is empty."""
        codes, texts = self.distinct(column)
        return texts.take(codes).set_axis(self.cells.index)

    def parse(self, column: str) -> Numbers:
        """A column as numbers, NaN where missing or not a number, and which cells are neither."""
        cells = self.cells[column]
        if cells.dtype.kind in "biuf":
            values, bad = cells.to_numpy(float, na_value=np.nan), np.zeros(len(cells), bool)
        elif cells.dtype.kind in "mM":
            values, bad = np.full(len(cells), np.nan), cells.notna().to_numpy()
        else:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            values, bad = (a[codes] for a in self._parse_mixed(pd.Series(distinct), column))
        return values, bad

    def values(self, column: str) -> Float[np.ndarray, " rows"]:
        """A column as numbers, NaN wherever it holds none."""
        return self.parse(column)[0]

    def numbers(
        self, column: str, remedy: str = "", gaps: Sequence[float] = ()
    ) -> Float[np.ndarray, " rows"]:
        """A column as numbers, NaN where missing or one of the `gaps`. Other text is refused."""
        values, bad = self.parse(column)
        if gaps or self.format.missing:
            infinite = np.isinf(values) & any(has_word(t, "inf") for t in self.format.missing)
            values = np.where(np.isin(values, gaps) | infinite, np.nan, values)
        self.refuse(
            bad | np.isinf(values),
            column,
            "{} is not a finite number. Correct it, or pass `--missing={}` if it marks a missing "
            f"value{remedy}.",
        )
        return values

    def some(self, column: str, count: int) -> np.ndarray:
        """About `count` of the cells that are filled, from all over the column."""
        cells = self.cells[column].array
        filled = np.flatnonzero(~pd.isna(cells))
        return np.asarray(cells[filled[:: 1 + len(filled) // count]])

    def is_text(self, column: str) -> bool:
        """Do most cells that are filled hold no number?"""
        if self.cells[column].dtype.kind in "biuf":
            return False
        texts = [clean(cell).lower() for cell in self.some(column, 500)]
        absent = {*layout.MISSING, *layout.BOOLEANS, *map(str.lower, self.format.missing_words)}
        texts = [text for text in texts if text not in absent]
        return 2 * sum(map(layout.is_number, texts)) < len(texts)

    def _parse_mixed(self, cells: pd.Series, column: str) -> Numbers:
        """A cell that is a number already must not be read again, with another decimal mark."""
        ready = np.zeros(len(cells), bool)
        if cells.dtype == object:
            ready = cells.map(lambda cell: isinstance(cell, float)).to_numpy(bool)
        text = cells.mask(ready).astype("str").fillna("").str.strip()
        values, bad = self._parse_text(text, column)
        return np.where(ready, cells.where(ready).astype(float), values), bad

    def _parse_text(self, text: pd.Series, column: str) -> Numbers:
        lower = text.str.lower()
        absent = lower.isin([*layout.MISSING, *map(str.lower, self.format.missing_words)])
        text = text.mask(lower.isin(list(layout.BOOLEANS)), lower.map(layout.BOOLEANS))
        text = text.str.replace("−", "-").str.replace(r"^([+-]) +", r"\1", regex=True)
        text = text.str.replace("[ '’\xa0\u2009\u202f](\\d{3})", r"\1", regex=True)
        decimal = self.decimal or layout.find_decimal(text[:1000])
        if decimal is None and (unsure := layout.unsure_mark(text)):
            raise DataError(f"{self.source}, column {column!r}: {layout.two_marks(unsure)}")
        mark = "." if decimal == "," else ","
        text = text.mask(text.str.fullmatch(layout.GROUPED[mark]), text.str.replace(mark, ""))
        values = pd.to_numeric(text.str.replace(decimal or ".", "."), errors="coerce")
        values = values.mask(absent).to_numpy(float, na_value=np.nan)
        return values, np.isnan(values) & ~absent.to_numpy()


class NoRows(DataError):
    """A table is empty, which one of a folder's may be."""

    def __init__(self, source: object):
        super().__init__(f"{source} has no rows of data.")


def tidy(
    source: str, cells: pd.DataFrame, names: list[str] | None, format: Format, decimal: str | None
) -> Sheet:
    """Name the columns, and drop empty rows, repeated headers and empty unnamed columns."""
    check_shape(source, *cells.shape)
    given = names or [""] * cells.shape[1]
    cells = cells.set_axis([name or f"column {j + 1}" for j, name in enumerate(given)], axis=1)
    if cells.columns.has_duplicates:
        raise DataError(f"{source} has a column without a name: name it.")
    empty = cells.isna().to_numpy(bool)
    drop = empty.all(axis=1)
    kinds = {name: dtype.kind for name, dtype in zip(given, cells.dtypes, strict=True) if name}
    titled = [name for name, kind in kinds.items() if kind not in "biuf"]
    if len(cells) and len(titled) > 1 and not {"m", "M"} & set(kinds.values()):
        repeats = pd.concat([cells[name] == name for name in titled], axis=1).all(axis=1)
        drop |= repeats.to_numpy(bool)
    kept = np.array(list(map(bool, given)), bool) | ~empty.all(axis=0)
    if drop.any() or not kept.all():
        cells = cells.loc[~drop, kept]
    if cells.empty:
        raise NoRows(source)
    return Sheet(source, cells, names is not None, format, decimal)


def check_shape(source: object, rows: int, columns: int, remedy: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. "
            + (remedy or "Remove some.")
        )
    if rows > MAX_ROWS:
        raise DataError(
            f"{source} has more than {MAX_ROWS:,} rows, the limit. {remedy or 'Remove some.'}"
        )


def check_cells(source: object, rows: int, columns: int, stored: int, remedy: str) -> None:
    """Refuse a table that is past a limit, or out of all proportion to its `stored` bytes."""
    check_shape(source, rows, columns, remedy)
    if rows * columns > most_cells(stored):
        raise DataError(
            f"{source} would grow from {stored:,} bytes to {rows:,} rows of {columns:,} cells; "
            f"the limit is {CELLS_PER_BYTE} cells a byte. {remedy}"
        )


def check_bytes(source: object, count: int) -> None:
    if count > MAX_BYTES:
        raise DataError(
            f"{source} has over {MAX_BYTES:,} bytes, the limit. Keep fewer rows or columns."
        )


def check_unpacked(source: object, count: int, stored: int) -> None:
    """For a file of `stored` bytes, of which `count` have been unpacked so far."""
    check_bytes(source, count)
    if count > 8 * most_cells(stored):
        raise DataError(
            f"{source} unpacks from {stored:,} bytes to over {count:,}, past the limit for so "
            "small a file. Save it as plain CSV."
        )


def most_cells(stored: int) -> int:
    return max(FREE_CELLS, CELLS_PER_BYTE * stored)
