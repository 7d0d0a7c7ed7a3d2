"""Which column is the unit, the time, the failure flag, the remaining life or a setting."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...errors import DataError
from ..files.sheet import Sheet
from .roles import Roles

_THING = "unit|engine|machine|asset|equipment|device|serial|motor|pump|turbine|bearing|vehicle|tail"
_NUMBER = "id|no|nr|num|number|name|tag|code"
_COUNT = "cycles?|hours?|hrs|days|weeks|minutes|seconds|flights|km|miles"
# For each role, patterns in order of preference, for names without case, blanks or punctuation.
PATTERNS = {
    "unit": (f"({_THING})({_NUMBER})?|esn|sn", "id|name"),
    "time": (
        f"(time|age)?(in)?(op|operating|run|running|flight|engine|total)?({_COUNT})({_NUMBER}|count)?",
        f"age|runtime|time(steps?|h|s|min)?|steps?|{_COUNT.replace('s|', '|')}",
        "(reading|log|sample)?(date|datetime|timestamp|dateandtime)(utc)?",
    ),
    "failed": ("(is|has)?(fail|failed|failure|broken|event|censored)(flag|event|observed)?",),
    "rul": (
        f"(true|actual)?(rul|ttf|remaining(useful)?life|timetofailure|remaining)(in)?({_COUNT})?",
    ),
}
SETTING = re.compile(
    r".*setting.*|(op|os|opset|opcond|condition)\d+|regime|(op(erating)?)?mode|altitude|alt|mach(number)?|tra|load"
)
NASA_COLUMNS = 24  # after unit and cycle: 3 settings and 21 sensors


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def has_role(name: str, role: str) -> bool:
    return any(re.fullmatch(pattern, plain(name)) for pattern in PATTERNS[role])


def is_date(name: str) -> bool:
    return re.fullmatch(PATTERNS["time"][-1], plain(name)) is not None


def is_index(sheet: Sheet, name: str) -> bool:
    """pandas and R write a row index without a name."""
    if not (sheet.named and re.fullmatch(r"column 1|unnamed: ?\d+|index|level_0", name.lower())):
        return False
    values = sheet.parse(name)[0]
    return bool((values == values.round()).all())


def match(wanted: str, columns: Iterable[str]) -> str | None:
    """The column of that name, whatever its letter case."""
    wanted = " ".join(str(wanted).split()).casefold()
    return next((name for name in columns if name.casefold() == wanted), None)


def resolve(sheet: Sheet, wanted: str, option: str) -> str:
    """The column that an option names. Without a header, 3 means the third."""
    found = match(wanted, sheet.cells.columns) or match(f"column {wanted}", sheet.cells.columns)
    if found is None:
        columns = ", ".join(sheet.cells.columns[:40])
        raise DataError(
            f"{sheet.source} has no column {wanted!r} for --{option}. It has: {columns}."
        )
    return found


def find_roles(
    sheet: Sheet, roles: Roles, hints: dict[str, str], taken: set[str]
) -> dict[str, str]:
    """From options, else from `hints` (a model's names), else from names, else from position."""
    found = {
        role: resolve(sheet, name, role) for role in PATTERNS if (name := getattr(roles, role))
    }
    if len(set(found.values())) < len(found):
        raise DataError(f"{sheet.source}: one column is given two roles in {found}.")
    for role in PATTERNS:
        free = [name for name in sheet.cells if name not in taken and name not in found.values()]
        if role not in found and sheet.named:
            name = match(hints.get(role, ""), free) or _by_name(sheet, role, free)
            found |= {role: name} if name else {}
    free = [name for name in sheet.cells if name not in taken and name not in found.values()]
    if "unit" not in found:
        found |= _by_position(sheet, free, "time" in found)
    elif "time" not in found:
        after = [name for name in sheet.cells.loc[:, found["unit"] :] if name in free][:1]
        counts = _is_counter if sheet.named else _counts
        if after and counts(sheet, found["unit"], after[0]):
            found["time"] = after[0]
    return found


def find_settings(sheet: Sheet, roles: Roles, readings: list[str]) -> tuple[str, ...]:
    if roles.settings is not None:
        return tuple(resolve(sheet, name, "settings") for name in roles.settings)
    if not sheet.named and len(readings) == NASA_COLUMNS:
        return tuple(readings[:3])
    return tuple(name for name in readings if SETTING.fullmatch(plain(name)))


def _by_name(sheet: Sheet, role: str, free: list[str]) -> str | None:
    for pattern in PATTERNS[role]:
        names = [name for name in free if re.fullmatch(pattern, plain(name))]
        names = [name for name in names if sheet.cells[name].notna().any()]
        if role == "time":  # "14:05" is the other half of a date, not a time of its own
            names = [name for name in names if not is_time_of_day(sheet, name)]
        if len(names) > 1:
            raise DataError(
                f"{sheet.source}: {names[0]!r} and {names[1]!r} could both be the {role} column. "
                f"Name one with --{role}, and pass the other to --ignore if it is no reading."
            )
        if names:
            return names[0]
    return None


def is_time_of_day(sheet: Sheet, name: str) -> bool:
    cells = sheet.cells[name].dropna()
    return len(cells) > 0 and bool(
        re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", str(cells.iloc[0]).strip())
    )


def _by_position(sheet: Sheet, free: list[str], has_time: bool) -> dict[str, str]:
    """NASA's order: the unit, then a counter. A row index may stand before them."""
    for k, unit in enumerate(free[:2]):
        values = sheet.parse(unit)[0]
        if not (np.isnan(values) | (values == values.round())).all():
            break
        repeats = sheet.cells[unit].duplicated().any()
        if has_time and repeats and not sheet.named:
            return {"unit": unit}
        if has_time or k + 1 == len(free):
            break
        if (repeats or not sheet.named) and _counts(sheet, unit, free[k + 1]):
            if repeats or k + 2 >= len(free) or not _counts(sheet, free[k + 1], free[k + 2], 2):
                return {"unit": unit, "time": free[k + 1]}
        elif repeats:
            break
    raise DataError(
        f"{sheet.source}: cannot tell which columns name the unit and the time. Pass --unit and "
        "--time; or, if it is a recording, --channels. "
        f"The columns are: {', '.join(sheet.cells.columns[:40])}."
    )


def _counts(sheet: Sheet, unit: str, name: str, least: int = 1) -> bool:
    """Does the column hold whole numbers that seldom repeat within a unit?"""
    values = sheet.parse(name)[0]
    pairs = pd.DataFrame({"unit": sheet.cells[unit].to_numpy(), "value": values})
    whole = np.mean((values >= 0) & (values == values.round())) > 0.9
    return (
        whole and pairs.duplicated().mean() < 0.6 and len(pairs) >= least * pairs["unit"].nunique()
    )


def _is_counter(sheet: Sheet, unit: str, name: str) -> bool:
    """Does the column count each unit's rows in ones, and not the whole table's?"""
    pairs = pd.DataFrame({"unit": sheet.cells[unit].to_numpy(), "value": sheet.parse(name)[0]})
    steps = pairs.sort_values("value").groupby("unit")["value"].diff().dropna()
    restarts = pairs["value"].duplicated().any() or pairs["unit"].nunique() == 1
    return len(steps) > 0 and (steps == 1).mean() > 0.9 and restarts and not is_index(sheet, name)
