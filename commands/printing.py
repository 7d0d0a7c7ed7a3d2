"""Results go to standard output, notes to standard error. Users' text stays text in both."""

import json
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from ..errors import OutputError, for_command
from ..report.text import Section, as_cells, visible

_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(\.\d+)?$)")


def note(*lines: str) -> None:
    for line in lines:
        print(visible(for_command(line)), file=sys.stderr)


def say(text: str) -> None:
    """A line of a result. A letter that the stream's encoding lacks is escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python would try to write the rest again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # the reader has seen enough, as `head` does
            sys.exit(1)
        raise OutputError(f"Cannot write to standard output: {error.strerror}.") from error


def sections(parts: Iterable[Section]) -> None:
    for number, (title, rows) in enumerate(parts):
        say(("\n" if number else "") + visible(title))
        table(rows)


def table(rows: list[dict[str, Any]]) -> None:
    """Aligned columns that are never cut or wrapped, so the output can be piped."""
    header, cells, is_text = as_cells(rows)
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    aligns = [str.ljust if left else str.rjust for left in is_text]
    lines = (
        "  ".join(align(c, w) for c, w, align in zip(row, widths, aligns, strict=True)).rstrip()
        for row in [header, *cells]
    )
    if rows:
        say("\n".join(lines))


def as_json(result: dict[str, Any]) -> None:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        return None if value != value else value  # JSON has no NaN

    say(json.dumps(plain(result), default=str))


def as_csv(frame: Any) -> str:
    """A spreadsheet would run a cell such as =1+1; a leading apostrophe keeps it text."""
    guarded = {
        name: column.map(
            {text: _FORMULA.sub("'", visible(text)) for text in column.dropna().unique()}
        )
        for name, column in frame.items()
        if column.dtype.kind == "O"
    }
    return frame.assign(**guarded).to_csv(index=False, lineterminator="\n", float_format="%.12g")
