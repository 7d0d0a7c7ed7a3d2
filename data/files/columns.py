"""The names by which a column's role is recognised, and columns that options name."""

import re
from collections.abc import Iterable

from ...errors import DataError
from ..files.names import listing, match, plain
from ..files.sheet import Sheet
from .names import has_word

_THING = "unit|engine|machine|asset|equipment|device|serial|motor|pump|turbine|bearing|vehicle|tail"
_NUMBER = "id|no|nr|num|number|name|tag|code"
_COUNT = "cycles?|hours?|hrs|days|weeks|minutes|seconds|flights|km|miles"
TIME_PREFIX = "(time|age)?(in)?(op|operating|run|running|flight|engine|total)?"
_WHEN = f"(time|date|age|{_COUNT})?"
# For each role, patterns in order of preference, for names without case, blanks or punctuation.
PATTERNS = {
    "unit": (f"({_THING})({_NUMBER})?|esn|sn", "id|name"),
    "time": (
        f"{TIME_PREFIX}({_COUNT})({_NUMBER}|count)?",
        f"age|runtime|time(steps?|h|s|min)?|steps?|{_COUNT.replace('s|', '|')}",
        "(reading|log|sample)?(date|datetime|timestamp|dateandtime)(utc)?",
    ),
    "failed": ("(is|has)?(fail|failed|failure|broken|event|censored)(flag|event|observed)?",),
    "rul": (
        f"(true|actual)?(rul|ttf|remaining(useful)?life|timetofailure|remaining)(in)?({_COUNT})?",
    ),
    "mode": ("fail(ed|ure)?(mode|type|cause|code|part|comp|component)",),
    "replaced": ("(is|was)?(replaced|replacement|overhaul|overhauled)(flag)?",),
    "start": (f"{_WHEN}t?(start|begin|from){_WHEN}",),
    "stop": (f"{_WHEN}t?(stop|end|to){_WHEN}",),
    "hour": ("hour|hr|hh|hourofday|time|timeofday|clock|(uhr)?zeit|heure|hora",),
    "minute": ("minute|min|mm",),
    "year": ("year|yyyy",),
    "month": ("month",),
    "day": ("day|dayofmonth",),
    "tag": (
        "(tag|sensor|signal|variable|parameter|param|metric|channel|point|key|field|quantity"
        f"|measure(ment)?)({_NUMBER}|type)?",
    ),
    "setting": (
        r"(op|os|opset|opcond|condition|(op(erational)?)?setting)\d+|regime|(op(erating)?)?mode"
        "|altitude|alt|mach(number)?|tra|load",
    ),
    "value": ("(tag|sensor|numeric|raw)?(value|val|reading|result|measurement|wert|valeur|valor)",),
}
FLEET_ROLES = ("unit", "time", "failed", "rul")
NASA_COLUMNS = 24  # after unit and cycle: 3 settings and 21 sensors


def has_role(name: str, *roles: str) -> bool:
    """Does the name fit any of the roles?"""
    return any(re.fullmatch(pattern, plain(name)) for role in roles for pattern in PATTERNS[role])


def named(sheet: Sheet, role: str, free: Iterable[str]) -> list[str]:
    """The filled columns that fit the role's first pattern that any fits."""
    for pattern in PATTERNS[role] if sheet.named else ():
        names = [name for name in free if re.fullmatch(pattern, plain(name))]
        if names := [name for name in names if sheet.cells[name].notna().any()]:
            return names
    return []


def is_index(sheet: Sheet, name: str) -> bool:
    """pandas and R write a row index without a name."""
    if not (sheet.named and re.fullmatch(r"column 1|unnamed: ?\d+|index|level_0", name.lower())):
        return False
    values = sheet.values(name)
    return bool((values == values.round()).all())


def data_columns(sheet: Sheet) -> list[str]:
    """All but a row index."""
    return [name for name in sheet.cells if not is_index(sheet, name)]


def lookup(wanted: str, columns: Iterable[str]) -> str | None:
    """Without a header, 3 means the third."""
    return match(wanted, columns) or match(f"column {wanted}", columns)


def resolve(source: str, columns: Iterable[str], wanted: str, option: str) -> str:
    """The column that an option names."""
    if (found := lookup(wanted, columns)) is None:
        raise DataError(
            f"{source} has no column {wanted!r} for `--{option}`. It has: {listing(columns)}."
        )
    return found


def find_settings(readings: list[str], named: bool) -> list[str]:
    if not named and len(readings) == NASA_COLUMNS:
        return readings[:3]
    return [
        name for name in readings if has_role(name, "setting") or has_word(name, "(op)?settings?")
    ]
