"""How large a table may be. Each reader asks before it loads one."""

from ...errors import DataError

MAX_BYTES = 2 * 10**9
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
# Readings take a byte each or more, and seldom under a tenth of one when compressed. A file that
# claims far more cells is mostly blanks, and each of those would take eight bytes of memory.
CELLS_PER_BYTE = 20
FREE_CELLS = 20_000_000  # 160 MB, which any file may take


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
