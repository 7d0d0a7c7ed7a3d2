"""A sheet of cells, and what they hold as text or as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...errors import DataError
from . import layout
from .format import Format


@dataclass(frozen=True)
class Sheet:
    source: str
    cells: pd.DataFrame  # indexed by the row numbers that the user sees
    named: bool
    format: Format
    decimal: str | None = None

    def place(self, row: int, column: str) -> str:
        return f"{self.source}, row {self.cells.index[row]}, column {column!r}"

    def text(self, column: str) -> pd.Series:
        """A column as stripped text, with "" where it is empty."""
        return self.cells[column].astype("str").fillna("").str.strip()

    def parse(self, column: str) -> tuple[Float[np.ndarray, " rows"], np.ndarray]:
        """A column as numbers, NaN where missing or not a number, and which cells are neither."""
        cells = self.cells[column]
        if cells.dtype.kind in "biuf":
            values, bad = cells.to_numpy(float, na_value=np.nan), np.zeros(len(cells), bool)
        else:
            codes, distinct = pd.factorize(self.text(column))
            values, bad = (a[codes] for a in self._parse_text(pd.Series(distinct), column))
        tokens = pd.to_numeric(pd.Series(self.format.missing, dtype=object), errors="coerce")
        return np.where(np.isin(values, tokens), np.nan, values) if len(tokens) else values, bad

    def numbers(self, column: str, remedy: str = "") -> Float[np.ndarray, " rows"]:
        """A column as numbers, NaN where missing. Text and infinities are refused."""
        values, bad = self.parse(column)
        if (wrong := np.flatnonzero(bad | np.isinf(values))).size:
            cell = str(self.cells[column].iloc[wrong[0]]).strip()[:40]
            raise DataError(
                f"{self.place(wrong[0], column)}: {cell!r} is not a finite number. Correct it, "
                f"or pass --missing={cell!r} if it marks a missing value{remedy}."
            )
        return values

    def _parse_text(self, text: pd.Series, column: str) -> tuple[np.ndarray, np.ndarray]:
        absent = text.str.lower().isin([*layout.MISSING, *map(str.lower, self.format.missing)])
        text = text.str.replace("−", "-").str.replace("[ '\xa0\u202f](\\d{3})", r"\1", regex=True)
        decimal = self.decimal or layout.find_decimal(text[:1000])
        if decimal is None and (unsure := text[text.str.fullmatch(layout.GROUPED[","])]).size:
            raise DataError(
                f"{self.source}, column {column!r}: the comma in {unsure.iloc[0]!r} may mark "
                "decimals or thousands. Pass --decimal , or --decimal . to name the decimal mark."
            )
        mark = "." if decimal == "," else ","
        text = text.mask(text.str.fullmatch(layout.GROUPED[mark]), text.str.replace(mark, ""))
        values = pd.to_numeric(text.str.replace(decimal or ".", "."), errors="coerce")
        values = values.mask(absent).to_numpy(float, na_value=np.nan)
        return values, np.isnan(values) & ~absent.to_numpy()
