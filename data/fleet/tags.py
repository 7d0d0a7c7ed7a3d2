"""A historian's export: a row for each reading, with the sensor's tag in one column."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from ...errors import DataError
from ..files import size
from ..files.names import clean, loose, match, natural
from ..files.sheet import Sheet
from .columns import has_role, is_index, named

MIN_ROWS = 2  # for each tag, on average


def find(sheet: Sheet, found: dict[str, str], free: list[str], forced: bool) -> dict[str, str]:
    """The roles `tag` and `value`, or nothing for a table that has a column for each sensor."""
    free = [name for name in free if not is_index(sheet, name)]
    tags, values = named(sheet, "tag", free), named(sheet, "value", free)
    for tag, value in ((t, v) for t in tags for v in values if t != v):
        if _moves_within_units(sheet, found, tag):
            return {"tag": tag, "value": value}
    numeric = [name for name in free if not sheet.is_text(name) and name not in tags]
    if len(numeric) != 1 or "time" not in found:
        return {}
    for tag in sorted(free, key=lambda name: name not in tags):
        if tag != numeric[0] and _moves_within_units(sheet, found, tag):
            by_name = tag in tags or (forced and numeric[0] in values)
            if by_name or _stand_side_by_side(sheet, found, tag, numeric[0]):
                return {"tag": tag, "value": numeric[0]}
    return {}


def _keys(sheet: Sheet, found: dict[str, str], tag: str) -> pd.DataFrame:
    files = 0 if sheet.files is None else sheet.files.codes
    unit = sheet.distinct(found["unit"])[0] if "unit" in found else files
    return pd.DataFrame({"unit": unit, "tag": sheet.distinct(tag)[0]})


def _moves_within_units(sheet: Sheet, found: dict[str, str], tag: str) -> bool:
    keys = _keys(sheet, found, tag)
    pairs = len(keys.drop_duplicates())
    few = keys["tag"].max() < size.MAX_COLUMNS and MIN_ROWS * pairs <= len(keys)
    return bool(few and pairs > keys["unit"].nunique())


def _stand_side_by_side(sheet: Sheet, found: dict[str, str], tag: str, value: str) -> bool:
    """Are these several sensors, and not the states of a machine with one?

    Sensors share their times or, with a jitter, are all read equally often and differ in level.
    """
    keys = _keys(sheet, found, tag).assign(time=sheet.cells[found["time"]].to_numpy())
    if keys.duplicated(["unit", "time"]).mean() > 0.25:
        return bool(keys.duplicated().mean() < 0.05)
    counts = keys.groupby(["unit", "tag"]).size().groupby("unit")
    values = pd.Series(sheet.parse(value)[0])
    within = (values - values.groupby(keys["tag"]).transform("mean")).std()
    alternates = (keys["tag"].diff() != 0).mean() > 0.5
    evenly = (counts.min() >= 0.95 * counts.max()).all()
    return bool(evenly and alternates and within < 0.5 * values.std())


def read(sheet: Sheet, found: dict[str, str]) -> tuple[Int[np.ndarray, " rows"], list[str]]:
    """Each row's tag, and the names in natural order. P7.temp on unit P7 is the tag temp."""
    codes, texts = sheet.distinct(found["tag"])
    if (gaps := np.flatnonzero((texts == "").to_numpy()[codes])).size:
        raise DataError(
            f"{sheet.place(gaps[0], found['tag'])}: the tag is missing. Fill it in, or remove the "
            "row."
        )
    names = [clean(text) for text in texts]
    if "unit" in found:
        unit, units = sheet.distinct(found["unit"])
        owners = pd.DataFrame({"tag": codes, "unit": unit}).drop_duplicates()
        if len(units) > 1 and not owners["tag"].duplicated().any():
            for tag, owner in owners.to_numpy():
                own = rf"^{re.escape(units[owner])}[\W_]+|[\W_]+{re.escape(units[owner])}$"
                names[tag] = re.sub(own, "", names[tag], count=1, flags=re.IGNORECASE)
            if len(set(names)) == len(names):
                raise DataError(
                    f"{sheet.source}: no two units in column {found['unit']!r} share a tag. Name "
                    "the column of machines with `--unit`, or pass this one to `--ignore` if it "
                    "holds units of measure."
                )
    spellings = {loose(name): name for name in sorted(names, reverse=True)}
    keys = sorted(spellings, key=natural)
    index = pd.Index(keys).get_indexer([loose(name) for name in names])
    return index[codes], [spellings[key] for key in keys]


def with_outcome_tags(
    sheet: Sheet, found: dict[str, str], told: list[str], spared: list[str]
) -> Sheet:
    """A tag such as `failed` becomes a column of its own, which can then have that role."""
    codes, names = read(sheet, found)
    values = sheet.cells[found["value"]]
    added = {
        name: values.where(codes == k)
        for k, name in enumerate(names)
        if (has_role(name, "failed") or has_role(name, "rul") or match(name, told))
        and not match(name, [*spared, *sheet.cells])
    }
    return replace(sheet, cells=sheet.cells.assign(**added))
