"""Columns of text with few values, such as a make or Yes and No, as numbered categories."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from ..files.layout import MISSING
from ..files.names import clean, loose, natural
from ..files.sheet import Sheet

MAX_VALUES = 20  # each becomes an input; with more, most are seen too seldom to be learnt
MAX_KEPT_VALUES = 200  # for a column that the user insists on
UNSEEN = -1

Codes = Float[np.ndarray, " rows"]


def key(value: object) -> str:
    """What two spellings of one value share. Excel writes 300 as 300.0 in a column with gaps."""
    return loose(value).replace(" ", "")


def encode(sheet: Sheet, column: str, most: int) -> tuple[Codes, tuple[str, ...]] | None:
    """Each row's code, NaN where missing, and the values. None if there are over `most`."""
    codes, texts = sheet.distinct(column)
    if len(texts) > 10 * most:  # more than spellings could explain
        return None
    absent = {*map(key, MISSING), *map(key, sheet.format.missing)} - {"none"}  # "no alarm"
    spellings: dict[str, str] = {}
    for text in sorted(texts):
        spellings.setdefault(key(text), clean(text))
    keys = sorted(spellings.keys() - absent, key=natural)
    if len(keys) > most:
        return None
    index = pd.Index(keys, dtype=object).get_indexer([key(text) for text in texts])
    return np.where(index < 0, np.nan, index)[codes], tuple(spellings[k] for k in keys)


def with_blank(codes: Codes, values: tuple[str, ...]) -> tuple[Codes, tuple[str, ...]]:
    """Where one word, such as ALARM, stands in some cells, the empty ones mean "no"."""
    if len(values) != 1 or not np.isnan(codes).any():
        return codes, values
    return np.nan_to_num(codes + 1), ("", *values)


def recode(codes: Codes, theirs: tuple[str, ...] | None, ours: tuple[str, ...]) -> Codes:
    """Codes for `theirs` as codes for `ours`. Without `theirs`, the codes are the values."""
    present = ~np.isnan(codes)
    index = codes[present].astype(int)
    if theirs is None:
        numbers, index = np.unique(codes[present], return_inverse=True)
        theirs = tuple(map(str, numbers))
    known = {key(value): float(k) for k, value in enumerate(ours)}
    blank = known.get("", np.nan)
    table = [known.get(key(value), UNSEEN) if value else blank for value in theirs]
    result = np.full(len(codes), blank)
    result[present] = np.array([*table, UNSEEN])[index]
    return result
