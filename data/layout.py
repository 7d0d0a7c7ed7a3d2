"""Where a table stands in a file: its separator, decimal mark, header and first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable

SPACES = r"\s+"
MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none")
GROUPED = {
    ",": r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?",  # 1,234.5
    ".": r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?",  # 1.234,5
}
_NUMBER = re.compile(r"[+\-−]?(?:\d[\d.,'\s]*|[.,]\d+|inf)(?:e[+-]?\d+)?", re.IGNORECASE)

Rows = list[list[str]]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    if separator == SPACES:
        lines, separator = (" ".join(line.split()) for line in lines), " "
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def body(rows: Rows) -> Rows:
    """The later half of a sample, which holds no title."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def usual_width(rows: Rows) -> int:
    return Counter(map(len, body(rows))).most_common(1)[0][0] if body(rows) else 0


def find_separator(lines: list[str]) -> str | None:
    """The first separator that cuts the rows into columns; None for a single column."""
    for separator in ("\t", ";", "|", SPACES, ","):
        rows = list(split(lines, separator))
        cells = [cell for row in body(rows) for cell in row]
        cuts_commas = separator == SPACES and any("," in c and not is_number(c) for c in cells)
        if usual_width(rows) > 1 and not cuts_commas:
            return separator
    return None


def find_decimal(cells: Iterable[str]) -> str | None:
    """The mark that the cells prove to be decimal. "1,234" and "1.234" prove nothing."""
    votes: Counter[str] = Counter()
    for cell in filter(is_number, cells):
        marks = [character for character in cell if character in ".,"]
        if marks and marks.count(marks[-1]) == 1 and not re.fullmatch(GROUPED[marks[-1]], cell):
            votes[marks[-1]] += 1
    return votes.most_common(1)[0][0] if votes else None


def find_header(rows: Rows, missing: tuple[str, ...]) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first row of data."""
    absent = {*MISSING, *(token.lower() for token in missing)}
    width = usual_width(rows)
    sample = [row for row in body(rows) if len(row) == width]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(is_number(r[j]) for r in sample)
        > sum(r[j].lower() not in absent for r in sample)
    ]
    usual_fill = min((sum(map(bool, row)) for row in sample), default=0)

    def numbers(row: list[str]) -> list[str]:
        return [row[j] for j in numeric if j < len(row) and is_number(row[j])]

    def names_columns(row: list[str]) -> bool:
        """Text stands where numbers belong, and any numbers could be names, such as 1 to 21."""
        words = [c for j, c in enumerate(row) if j in numeric and c.lower() not in absent]
        found = numbers(row)
        counts = row == [str(j) for j in range(width)] and width > 2  # pandas' own names
        named = len(words) > len(found) or not numeric
        return counts or (named and all(map(str.isdigit, found)) and len(set(found)) == len(found))

    filled = [k for k, row in enumerate(rows) if any(row)]
    full = [k for k in filled if sum(map(bool, rows[k])) >= usual_fill - (width > 2)]
    first_full = next((k for k in full if not names_columns(rows[k])), len(rows))
    candidates = [
        k
        for k in full
        if k < first_full and len(list(filter(None, rows[k]))) <= width + (not numeric)
    ]
    if not candidates:
        wide = (k for k in filled if numbers(rows[k]) and not names_columns(rows[k]))
        return None, next(wide, 0)
    header = max(candidates, key=lambda k: sum(map(bool, rows[k])))
    # A row of units, such as "°C", may stand below the names.
    below = next((k for k in filled if k > header), header + 1)
    has_units = numeric and below in candidates and not numbers(rows[below])
    return header, below + 1 if has_units else header + 1
