"""Where a table stands in a file: its separator, decimal mark, header and first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, takewhile

import pandas as pd

from ...errors import DataError
from .names import clean, fold

SAMPLE_LINES = 200  # that a layout is found from
ENOUGH_VOTES = 50  # for a decimal mark
SPACES = r"\s+"
BOOLEANS = {"true": "1", "false": "0"}
MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none")
GROUPED = {
    ",": r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?",  # 1,234.5
    ".": r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?",  # 1.234,5
}
_NUMBER = re.compile(
    r"(?:[+\-−] *)?(?:(?:\d+|\d{1,3}(?:[.,'\s]\d{3})+)(?:\.|[.,]\d+)?|[.,]\d+|inf)(?:e[+-]?\d+)?",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}\b")

Rows = list[list[str]]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    if separator == SPACES:
        lines, separator = (" ".join(line.split()) for line in lines), " "
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (list(map(str.strip, row)) for row in rows)


def body(rows: Rows) -> Rows:
    """The later half of a sample, which holds no title."""
    filled = list(filter(any, rows))
    return filled[len(filled) // 2 :]


def usual_width(rows: Rows) -> int:
    widths = Counter(map(len, body(rows)))
    return max(widths, key=widths.__getitem__, default=0)


def find_separator(lines: list[str]) -> str | None:
    """The one that cuts most lines into the same number of cells; None for a single column.

    Among equals the comma comes last, since it may mark decimals.
    """
    text, has_spaces = "".join(lines), any(len(line.split()) > 1 for line in lines)
    best, most = None, 0
    for separator in ("\t", ";", "|", SPACES, ","):
        if most == len(lines) or not (has_spaces if separator == SPACES else separator in text):
            continue  # a folder may hold thousands of files, so this is worth skipping
        rows = list(split(lines, separator))
        cells = (cell for row in body(rows) for cell in row)
        if separator == SPACES and (best or any("," in c and not is_number(c) for c in cells)):
            continue
        width = usual_width(rows)
        if width > 1 and (count := [*map(len, rows)].count(width)) > most:
            best, most = separator, count
    return best


def find_decimal(cells: Iterable[str]) -> str | None:
    """The mark that the cells prove to be decimal. "1,234" and "1.234" prove nothing."""
    votes: Counter[str] = Counter()
    for cell in filter(is_number, cells):
        marks = [character for character in cell if character in ".,"]
        if marks and marks.count(marks[-1]) == 1 and not re.fullmatch(GROUPED[marks[-1]], cell):
            votes[marks[-1]] += 1
            if votes[marks[-1]] == ENOUGH_VOTES:
                break
    return votes.most_common(1)[0][0] if votes else None


def unsure_mark(cells: pd.Series) -> str | None:
    """A cell whose mark may stand for thousands, in a column that proves no decimal mark."""
    commas, points = (cells[cells.str.fullmatch(GROUPED[mark])] for mark in ",.")
    # Whoever writes 1.500 for one and a half also writes 950.000, and not 950.
    if len(commas) or (len(points) and cells.str.fullmatch(r"[+-]?\d{1,3}").any()):
        return (commas if len(commas) else points).iloc[0]
    return None


def two_marks(cell: str) -> str:
    return (
        f"the {'comma' if ',' in cell else 'point'} in {cell!r} may mark decimals or thousands. "
        "Pass `--decimal ,` or `--decimal .` to name the decimal mark."
    )


def without_comments(lines: list[str]) -> list[str]:
    """Blank the comments above a table. The last one may be its header, and loses its mark."""
    ends = [k for k, line in enumerate(lines) if line.startswith("***End_of_Header")]  # LabVIEW's
    if ends:
        table = [re.sub(r"[\t,]Comment$", "", line.rstrip()) for line in lines[ends[-1] + 1 :]]
        return [""] * (ends[-1] + 1) + table
    above = list(takewhile(lambda line: re.match(r"[#%]+(?![\d,;|\t])|\s*$", line), lines))
    said = [k for k, line in enumerate(above) if re.search(r"\w", line)]
    if not said:
        return lines
    kept = [line.lstrip("#% ") if k == said[-1] else "" for k, line in enumerate(above)]
    return kept + lines[len(above) :]


def find_header(rows: Rows, missing: list[str]) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first row of data."""
    absent = {*MISSING, *(token.lower() for token in missing)}
    width = usual_width(rows)
    sample = [row for row in body(rows) if len(row) == width]
    numeric = [
        j for j, cells in enumerate(zip(*sample, strict=True)) if _mostly_numbers(cells, absent)
    ]

    def fill(k: int) -> int:
        return sum(map(bool, rows[k]))

    def numbers(k: int) -> list[str]:
        return [rows[k][j] for j in numeric if j < len(rows[k]) and is_number(rows[k][j])]

    def names_columns(k: int) -> bool:
        """Text stands where numbers belong, and any numbers could be names, such as 1 to 21."""
        if width > 2 and rows[k] == [str(j) for j in range(width)]:  # pandas' own names
            return True
        cells = [c for j, c in enumerate(rows[k]) if j in numeric and c.lower() not in absent]
        found = numbers(k)
        has_text = len(cells) > len(found) or not numeric
        return has_text and all(map(str.isdigit, found)) and len(set(found)) == len(found)

    # A title fills fewer cells than a row does; a header may leave an index unnamed.
    least = min((sum(map(bool, row)) for row in sample), default=0) - (width > 2)
    filled = [k for k in range(len(rows)) if fill(k)]
    above_data = takewhile(names_columns, (k for k in filled if fill(k) >= least))
    candidates = [k for k in above_data if fill(k) <= width + (not numeric)]
    if not candidates:
        return None, next((k for k in filled if numbers(k) and not names_columns(k)), 0)
    header = max(candidates, key=fill)
    if not numeric and any(map(_DATE.match, rows[header])):  # a list of events has no numbers
        return None, header
    below = next((k for k in filled if k > header), header)
    # A row of units, such as °C or 1/min, may stand below the names. It has no data of its own.
    has_data = any(
        re.match(r"[+-]?\d(?!/[a-z])" if j in numeric else r"[^-\[(]", cell)
        for j, cell in enumerate(rows[below])
    )
    return header, 1 + (below if numeric and names_columns(below) and not has_data else header)


def _mostly_numbers(cells: tuple[str, ...], absent: set[str]) -> bool:
    """Are over half of the cells that are filled numbers? It stops once that is sure."""
    needed = sum(cell.lower() not in absent for cell in cells) // 2
    return any(islice(filter(None, map(_NUMBER.fullmatch, cells)), needed, None))


def column_names(
    source: object, header: list[str] | None, width: int, rows: Rows
) -> list[str] | None:
    """A name for each column, "" where it has none; None for a table without names."""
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
    names = [clean(name) for name in [*header, *[""] * width][:width]]
    if twice := [name for name, n in Counter(map(fold, names)).items() if name and n > 1]:
        raise DataError(f"{source} has two columns named {twice[0]!r}: rename one.")
    return names
