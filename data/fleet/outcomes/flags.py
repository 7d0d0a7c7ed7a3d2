"""A column that marks the rows of failure or of replacement, by 1 or by the name of a part."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ....errors import DataError
from ...files.names import clean, loose, natural, plain
from ...files.sheet import Sheet

YES = ("1", "true", "t", "yes", "y", "x", "failed", "fail", "failure", "broken", "dead", "replaced")
NO = (
    *("0", "false", "f", "no", "n", "", "na", "n/a", "nan", "null", "none", "-", "no failure"),
    *("ok", "running", "normal", "healthy", "good", "active", "alive", "working", "operating"),
    *("operational", "in service", "censored", "suspended"),
)


class Flags(NamedTuple):
    any: Bool[np.ndarray, " rows"]  # of whatever part
    chosen: Bool[np.ndarray, " rows"]  # of the part that is asked for
    parts: tuple[str, ...]  # the names in the column


def read_flags(
    sheet: Sheet, column: str, unit: Int[np.ndarray, " rows"], part: str | None
) -> Flags:
    """In the sheet's order."""
    codes, texts = sheet.distinct(column)
    words = texts.map(loose)
    no = words.isin([*NO, *map(loose, sheet.format.missing)]).to_numpy()
    other = ~no & ~words.isin(YES).to_numpy()
    # Among the words of a column such as `event` or `status` may be "inspection" or "idle".
    of_parts = re.search("fail|fault|replac|part|comp|mode|cause", plain(column)) and no.any()
    numbered = words[other].str.fullmatch(r"[-+\d.,e]+").any()
    if other.any() and part is None and (numbered or not of_parts):
        row = int(np.flatnonzero(other[codes])[0])
        raise DataError(
            f"{sheet.place(row, column)}: {texts[codes[row]][:40]!r} is no failure flag. Write 1 "
            "or 0, true or false, yes or no; name the one value that counts with `--part`; or pass "
            "the column to `--ignore` or `--keep`."
        )
    flags = ~no[codes]
    if plain(column).endswith("censored"):
        flags = ~pd.Series(flags).groupby(unit).transform("any").to_numpy()
    if not other.any():
        return Flags(flags, flags, ())
    parts = tuple(sorted({loose(t): clean(t) for t in texts[~no]}.values(), key=natural))
    return Flags(flags, flags & ((words == loose(part)).to_numpy()[codes] if part else True), parts)


def narrow(flags: Flags | None, sheet: Sheet, column: str, part: str | None) -> Flags:
    """By a column of failure modes, beside a flag or in its place."""
    codes, texts = sheet.distinct(column)
    words = texts.map(loose)
    named = ~words.isin(NO).to_numpy()
    failed = named[codes] if flags is None else flags.any
    chosen = failed & ((words == loose(part)).to_numpy()[codes] if part else True)
    seen = np.unique(codes[failed & named[codes]])
    return Flags(failed, chosen, tuple(sorted({clean(t) for t in texts[seen]}, key=natural)))
