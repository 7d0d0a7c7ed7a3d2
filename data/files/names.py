"""Names of columns, units and categories, compared as a person would read them."""

import re
import unicodedata
from collections.abc import Iterable

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_FULL_WIDTH = {0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}
_LOOK_ALIKES = _FULL_WIDTH | dict.fromkeys(map(ord, "‐‑‒–—−"), "-")


def clean(name: object) -> str:
    """With one plain space for each run of blanks, and without characters that have no width."""
    text = str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def fold(name: object) -> str:
    """Alike for names that differ only in blanks, letter case, width or the kind of dash."""
    text = clean(name)
    if not text.isascii():
        text = text.translate(_LOOK_ALIKES)
    return text.casefold()


def loose(value: object) -> str:
    """For what people type into cells: also without a full stop, and 1.0 as 1."""
    return re.sub(r"(?<=\d)[.,]0+$|\.$", "", fold(value))


def plain(name: str) -> str:
    """Letters and digits alone, in lower case."""
    return re.sub(r"[\W_]+", "", name.casefold())


def has_word(name: str, pattern: str) -> bool:
    """Does the name fit, or a whole word of it? "Run_Hours" has "hours"; "terminal" no "min"."""
    words = re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+", name)
    return any(re.fullmatch(pattern, plain(word)) for word in (name, *words))


def match(wanted: object, names: Iterable[str]) -> str | None:
    """The one of `names` that reads as `wanted` does."""
    folded = fold(wanted)
    return next((name for name in names if fold(name) == folded), None)


def natural(name: str) -> tuple[float, list[tuple[str, float]], str]:
    """A key that sorts numbers by value and before text, and E2 before E10."""
    number = float(name) if re.fullmatch(r"[+-]?\d+(\.\d+)?", name) else float("inf")
    pieces = re.findall(r"(\D*)(\d*)", name)
    return number, [(text, float(digits or -1)) for text, digits in pieces], name


def listing(names: Iterable[object], most: int = 40) -> str:
    """For a message."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def category_key(value: object) -> str:
    """What two spellings of one value share. Excel writes 300 as 300.0 in a column with gaps."""
    return loose(value).replace(" ", "")
