"""Results go to standard output, notes to standard error. Users' text stays text in both."""

import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import OutputError, for_command
from ..outputs import write_atomically
from ..report.text import Record, Section, columns, is_numeric, visible

_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(\.\d+)?$)")


def note(*lines: str) -> None:
    for line in lines:
        print(visible(for_command(line)), file=sys.stderr)


def save(path: Path, content: bytes | str) -> None:
    write_atomically(path, content)
    note(f"Saved {path}")


def save_page(path: Path | None, *content: Any) -> None:
    """If there is a path. `content` is what `render` takes."""
    from ..report.page import render

    if path:
        save(path, render(*content))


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
    """Each title with its table. A blank line sets a table apart from what is around it."""
    previous: list | None = None
    for title, rows in parts:
        if previous or (rows and previous is not None):
            say("")
        say(visible(title))
        if rows:
            say(_aligned(rows))
        previous = rows


def _aligned(rows: list[Record]) -> str:
    """Columns are never cut or wrapped, so the output can be piped."""
    padded = []
    for name, cells in columns(rows).items():
        width, align = max(map(len, [name, *cells])), str.rjust if is_numeric(cells) else str.ljust
        padded.append([align(text, width) for text in (name, *cells)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def result(figures: Record, parts: Iterable[Section], for_program: bool) -> None:
    """The figures for a program, or else the sections for a person."""
    if for_program:
        as_json(figures)
    else:
        sections(parts)


def as_json(figures: Record) -> None:
    say(json.dumps(_plain(figures), default=str))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if value != value else value  # JSON has no NaN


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
