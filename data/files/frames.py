"""Tables whose columns have types: pandas, Polars and Arrow frames, arrays and Parquet files."""

from pathlib import Path

import pandas as pd

from ...errors import DataError
from . import layout, size
from .format import Format
from .sheet import Sheet, tidy

PARQUET = (".parquet", ".pq")


def read_parquet(path: Path, format: Format, most: int | None) -> Sheet:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(path)
    remedy = "Remove rows or columns that are not needed."
    size.check_cells(path, about.num_rows, about.num_columns, path.stat().st_size, remedy)
    # A text that every row repeats is stored once, and should stay so in memory.
    texts = [c.path for c in about.schema if c.physical_type == "BYTE_ARRAY" and c.path == c.name]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        table = next(file.iter_batches(most)) if most and about.num_rows else file.read()
    return from_frame(str(path), table.to_pandas(), format)


def from_frame(source: str, table: object, format: Format) -> Sheet:
    frame = _to_pandas(table)
    size.check_shape(source, *frame.shape)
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
