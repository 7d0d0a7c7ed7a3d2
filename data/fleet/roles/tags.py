"""A historian's export: a row for each reading, with the sensor's tag in one column."""

import pandas as pd

from ...files.columns import has_role, is_index, named
from ...files.names import match
from ...files.sheet import MAX_COLUMNS, Sheet
from ..order.units import tag_codes

MIN_ROWS = 2  # for each tag, on average


def find_tags(sheet: Sheet, roles: dict[str, str], free: list[str], forced: bool) -> dict[str, str]:
    """The roles `tag` and `value`, or nothing for a table that has a column for each sensor."""
    free = [name for name in free if not is_index(sheet, name)]
    tags, values = named(sheet, "tag", free), named(sheet, "value", free)
    for tag, value in ((t, v) for t in tags for v in values if t != v):
        if _moves_within_units(sheet, roles, tag):
            return {"tag": tag, "value": value}
    numeric = [name for name in free if not sheet.is_text(name) and name not in tags]
    if len(numeric) != 1 or "time" not in roles:
        return {}
    for tag in sorted(free, key=lambda name: name not in tags):
        if tag != numeric[0] and _moves_within_units(sheet, roles, tag):
            by_name = tag in tags or (forced and numeric[0] in values)
            if by_name or _stand_side_by_side(sheet, roles, tag, numeric[0]):
                return {"tag": tag, "value": numeric[0]}
    return {}


def _keys(sheet: Sheet, roles: dict[str, str], tag: str) -> pd.DataFrame:
    files = 0 if sheet.files is None else sheet.files.codes
    unit = sheet.codes(roles["unit"]) if "unit" in roles else files
    return pd.DataFrame({"unit": unit, "tag": sheet.codes(tag)})


def _moves_within_units(sheet: Sheet, roles: dict[str, str], tag: str) -> bool:
    keys = _keys(sheet, roles, tag)
    pairs = len(keys.drop_duplicates())
    few = keys["tag"].max() < MAX_COLUMNS and MIN_ROWS * pairs <= len(keys)
    return bool(few and pairs > keys["unit"].nunique())


def _stand_side_by_side(sheet: Sheet, roles: dict[str, str], tag: str, value: str) -> bool:
    """Are these several sensors, and not the states of a machine with one?

    Sensors share their times or, with a jitter, are all read equally often and differ in level.
    """
    keys = _keys(sheet, roles, tag).assign(time=sheet.cells[roles["time"]].to_numpy())
    if keys.duplicated(["unit", "time"]).mean() > 0.25:
        return bool(keys.duplicated().mean() < 0.05)
    counts = keys.groupby(["unit", "tag"]).size().groupby("unit")
    values = pd.Series(sheet.values(value))
    within = (values - values.groupby(keys["tag"]).transform("mean")).std()
    alternates = (keys["tag"].diff() != 0).mean() > 0.5
    evenly = (counts.min() >= 0.95 * counts.max()).all()
    return bool(evenly and alternates and within < 0.5 * values.std())


def with_outcome_tags(
    sheet: Sheet, roles: dict[str, str], told: list[str], spared: list[str]
) -> Sheet:
    """A tag such as `failed` becomes a column of its own, which can then have that role."""
    codes, names = tag_codes(sheet, roles)
    values = sheet.cells[roles["value"]]
    added = {
        name: values.where(codes == k)
        for k, name in enumerate(names)
        if (has_role(name, "failed") or has_role(name, "rul") or match(name, told))
        and not match(name, [*spared, *sheet.cells])
    }
    return sheet.assign(added)
