"""The time column: cycles, hours or dates."""

import re
import warnings

import numpy as np
import pandas as pd
from jaxtyping import Float
from pandas.tseries.api import guess_datetime_format

from ...errors import DataError
from ..files.sheet import Sheet
from .columns import is_date, is_time_of_day, plain
from .fleet import Clock

DATES = Clock("dates", "days")
UNITS = {
    "cycle": "cycles", "flight(?!h)": "cycles", "hour|hrs|^timeh$": "hours", "day": "days",
    "week": "weeks", "min": "minutes", "sec|^times$": "seconds", "km": "km", "mile": "miles",
}  # fmt: skip
UNNAMED = "time units"
EXCEL_1970 = 25_569  # Excel counts days from the end of 1899


def read_time(sheet: Sheet, column: str) -> tuple[Float[np.ndarray, " rows"], Clock]:
    cells = sheet.cells[column]
    if cells.dtype.kind == "m":
        time, clock = (cells / pd.Timedelta(hours=1)).to_numpy(float), Clock("counter", "hours")
    elif cells.dtype.kind == "M":
        time, clock = _days(cells), DATES
    elif sheet.format.date_format or sheet.parse(column)[1].mean() > 0.5:
        time, clock = _read_dates(sheet, column, sheet.format.date_format), DATES
    else:
        time, clock = _read_numbers(sheet, column)
    if (gaps := np.flatnonzero(np.isnan(time))).size:
        raise DataError(
            f"{sheet.place(gaps[0], column)}: the time is missing. Fill it in, or remove the row."
        )
    if np.abs(time).max() > 1e15:
        raise DataError(
            f"{sheet.source}, column {column!r}: times past 1e15 are too large. Use a coarser unit."
        )
    return time, clock


def _read_numbers(sheet: Sheet, column: str) -> tuple[np.ndarray, Clock]:
    time = sheet.numbers(column)
    least = np.min(time, initial=np.inf, where=~np.isnan(time))
    name = plain(column)
    if (is_date(name) or name == "time") and np.isfinite(least):
        if 19_000_101 <= least <= 21_001_231 and name != "time":
            return _read_dates(sheet, column, "%Y%m%d"), DATES
        if least > 6e8:  # seconds since 1970, or their thousandths, millionths or billionths
            return time / 86_400 / 1000 ** int(np.log10(least / 6e8) // 3), DATES
        if least > EXCEL_1970 and "date" in name:
            return time - EXCEL_1970, DATES
    units = (unit for pattern, unit in UNITS.items() if re.search(pattern, name))
    return time, Clock("counter", next(units, UNNAMED if sheet.named else "cycles"))


def _read_dates(sheet: Sheet, column: str, given: str | None) -> np.ndarray:
    text = sheet.text(column)
    for other in sheet.cells:
        if (
            plain(other) in ("time", "timeofday")
            and other != column
            and is_time_of_day(sheet, other)
        ):
            text = text + " " + sheet.text(other)
    codes, distinct = pd.factorize(text)
    formats = [given] if given else _formats(distinct[0] or distinct[-1])
    try:
        tried = [
            _days(pd.to_datetime(distinct, format=f, errors="coerce", utc=True)) for f in formats
        ]
    except (ValueError, re.error) as error:
        raise DataError(f"--date-format {given!r} is not valid: {error}") from error
    best, *others = sorted(tried, key=lambda days: np.isnan(days).sum())
    if (bad := np.flatnonzero((np.isnan(best) & (distinct != ""))[codes])).size:
        raise DataError(
            f"{sheet.place(bad[0], column)}: {text.iloc[bad[0]][:40]!r} is no number, nor a "
            "date like the others. Correct it, or give the spelling with --date-format, such "
            "as %d.%m.%Y."
        )
    for other in others:
        if not np.isnan(other).any() and (differs := np.flatnonzero((other != best)[codes])).size:
            raise DataError(
                f"{sheet.place(differs[0], column)}: {text.iloc[differs[0]]!r} may put the day "
                f"or the month first. Pass --date-format {formats[0]!r} or {formats[1]!r}."
            )
    return best[codes]


def _formats(example: str) -> list[str]:
    """Each way to read a date like this one."""
    if re.match(r"\d{4}-\d\d-\d\d", example):
        return ["ISO8601"]
    # pandas guesses no two-digit year, and misses some twelve-hour times.
    short = re.match(r"(\d\d?[./ -](?:\d\d?|[A-Za-z]+)[./ -])(\d\d)\b", example)
    example = short.expand(r"\g<1>20\2") + example[short.end() :] if short else example
    example = re.sub(r"\d\d?(:[\d:]+ ?)[AP]M", r"01\1AM", example, flags=re.IGNORECASE)
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=first) for first in (False, True)]
    found = [g for g in guesses if g and not re.match("%Y.?%d", g)]
    if "May" in example:  # its short and long names are one
        found += [g.replace("%B", "%b") for g in found]
    return [g.replace("%Y", "%y") if short else g for g in dict.fromkeys(found)] or ["ISO8601"]


def _days(dates: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    since = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return np.asarray(since / pd.Timedelta(days=1), float)
