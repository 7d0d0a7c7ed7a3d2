"""The time of each row: cycles, hours or dates, in one column or in several; and --every."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ....errors import DataError, SettingError
from ...files import dates
from ...files.columns import TIME_PREFIX
from ...files.dates import DAY
from ...files.names import has_word
from ...files.sheet import Sheet
from ..fleet import Clock

DATES = Clock("dates", "days")
UNITS = {  # by a whole word of the column's name
    "cycles?": "cycles", "hours?|hrs|h": "hours", "flights?": "cycles", "days?": "days",
    "weeks?": "weeks", "min(ute)?s?": "minutes", "s|sec(ond)?s?": "seconds", "km": "km",
    "miles?|mileage": "miles",
}  # fmt: skip
UNNAMED = "time units"
DATE_WORDS = "(reading|log|sample)?(date(time)?|timestamp)(utc)?|epoch|unix(time)?|ts|at"
RECENT_DAYS = (36_526, 54_789)  # 2000 to 2049 as Excel counts; under any name for a time
SECONDS = {"W": 7 * DAY, "D": DAY, "h": 3600, "min": 60, "s": 1}
_SPELLINGS = {"W": "w|weeks?", "D": "d|days?|", "h": "h|hours?", "min": "min(ute)?s?", "s": "s|sec"}
ROUND_PERIODS = "1s 10s 1min 5min 10min 15min 30min 1h 2h 4h 6h 8h 12h 1D 7D"
_PERIOD = re.compile(r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)? ?([a-z]*)")
LARGEST_TIME = 1e15  # beyond it, a float cannot count in ones

_MICROSECONDS = 1e6 * DAY

Times = Float[np.ndarray, " rows"]


def read_time(sheet: Sheet, roles: dict[str, str], expected: Clock | None) -> tuple[Times, Clock]:
    """From the columns whose roles are `time` and, beside it, `year`, `month`, `hour`, `minute`."""
    column = roles["time"]
    if "year" in roles:
        parts = {part: sheet.numbers(roles[part]) for part in ("year", "month")}
        frame = pd.DataFrame(parts | {"day": sheet.numbers(column)})
        time, clock = dates.to_days(pd.to_datetime(frame, errors="coerce")), DATES
    else:
        time, clock = read_clock(sheet, column, expected)
    for part, per_day in (("hour", DAY / SECONDS["h"]), ("minute", DAY / SECONDS["min"])):
        if part in roles and sheet.is_text(roles[part]):
            time = add_days(time, dates.read_time_of_day(sheet, roles[part]))
        elif part in roles:
            share = sheet.numbers(roles[part]) / per_day
            time = add_days(time, np.where((share >= 0) & (share <= 1), share, np.nan))
    sheet.refuse(
        np.isnan(time), column, "the time is missing or impossible. Fill it in, or remove the row."
    )
    if np.abs(time).max() > LARGEST_TIME:
        raise DataError(
            f"{sheet.source}, column {column!r}: times past 1e15 are too large. Use a coarser unit."
        )
    return time, clock


def add_days(time: Times, more: Times) -> Times:
    """Rounded to microseconds, so that the sum is the very number that one column would give."""
    return (np.round(time * _MICROSECONDS) + np.round(more * _MICROSECONDS)) / _MICROSECONDS


def read_clock(sheet: Sheet, column: str, expected: Clock | None) -> tuple[Times, Clock]:
    """NaN where a cell is empty. The `expected` clock decides what bare numbers mean."""
    cells, given = sheet.cells[column], sheet.format.date_format
    if cells.dtype.kind == "m":
        return (cells / pd.Timedelta(hours=1)).to_numpy(float), Clock("counter", "hours")
    if given or cells.dtype.kind == "M" or sheet.is_text(column):
        return dates.read_dates(sheet, column, given), DATES
    time = sheet.numbers(column)
    fits = (u for word, u in UNITS.items() if has_word(column, f"{TIME_PREFIX}({word})(no|count)?"))
    unit, dated = next(fits, None), has_word(column, DATE_WORDS) or expected == DATES
    if (dated or not unit) and expected in (None, DATES) and not np.isnan(time).all():
        days = _dates_from_numbers(sheet, column, time, dated)
        if days is not None:
            return days, DATES
    return time, Clock("counter", unit or (UNNAMED if sheet.named else "cycles"))


def _dates_from_numbers(sheet: Sheet, column: str, time: Times, dated: bool) -> Times | None:
    """Digits such as 20230101, epoch time, or Excel's count of days. None for a counter."""
    if format := dates.digits_format(time):
        return dates.read_dates(sheet, column, format)
    usual, is_time = np.nanmedian(time), has_word(column, "time")
    # A counter that has run up to a billion began near 0, and epoch time does not.
    epoch = dates.from_epoch(time) if dated or np.nanmin(time) > usual / 2 else None
    short_years = dates.digits_format(time, {6: "%y%m%d", 10: "%y%m%d%H%M", 12: "%y%m%d%H%M%S"})
    if epoch is not None and not short_years and (dated or is_time):
        return epoch
    # A timestamp may also count seconds, which would not keep within ten years' worth of days.
    as_days = not has_word(column, "(time)?stamp") or (
        (time % 1 > 0).any() and np.nanmax(time) - np.nanmin(time) < 3650
    )
    is_recent = is_time and RECENT_DAYS[0] < np.nanmin(time) and np.nanmax(time) < RECENT_DAYS[1]
    if (dated or is_recent) and as_days and dates.EXCEL_RANGE[0] < usual < dates.EXCEL_RANGE[1]:
        return time - dates.EXCEL_RANGE[0]
    if (
        (dated and short_years)
        or (has_word(column, DATE_WORDS) and usual > 1e8)
        or (has_word(column, "date") and usual > dates.EXCEL_RANGE[1])
    ):
        raise DataError(
            f"{sheet.place(0, column)}: cannot tell what date {time[0]:.0f} is. Give its spelling "
            f"with `--date-format`, such as {short_years or '%Y%m'}, or {dates.EPOCH} for epoch "
            "time."
        )
    return None


def read_moment(given: object, clock: Clock, source: str, option: str = "`--as-of`") -> float:
    """An option's time on the fleet's clock. A date without a time of day is its midnight."""
    text = str(given).strip()
    try:
        if clock.kind != "dates" and np.isfinite(value := float(text)):
            return value
        # 01/02/2024 could be either month, so only the year may stand first.
        exact = isinstance(given, date | np.datetime64) or re.match(r"\d{4}(-\d\d-|\d{4})", text)
        if clock.kind == "dates" and exact:
            return float(dates.to_days(pd.DatetimeIndex([pd.Timestamp(text)]))[0])
    except ValueError:
        pass
    wanted = "a date such as 2024-05-01" if clock.kind == "dates" else f"a number of {clock.unit}"
    raise SettingError(f"{option} is {text!r}: for {source}, give {wanted}.")


@dataclass(frozen=True)
class Period:
    """--every: one row for each, with the mean of its numbers and the last of its texts."""

    text: str  # such as "1D" or "10"
    length: float  # in seconds for dates, else on the counter
    per_time: int  # seconds a day for dates, else 1

    @classmethod
    def of(cls, given: object, clock: Clock, source: str) -> Self:
        dated = clock.kind == "dates"
        text = f"{given.total_seconds():g}s" if isinstance(given, timedelta) else str(given)
        if (found := _PERIOD.fullmatch(text.strip().lower())) and any(found.groups()):
            number = float(found[1] or 1)
            units = [u for u, pattern in _SPELLINGS.items() if re.fullmatch(pattern, found[2])]
            if number > 0 and dated and units:
                length = number * SECONDS[units[0]]
                return cls(period_text(length / DAY, clock), length, DAY)
            if number > 0 and not dated and not found[2]:
                return cls(f"{number:.10g}", number, 1)
        wanted = "a period such as 10min, 1h or 1D" if dated else f"a number of {clock.unit}"
        raise SettingError(f"`--every` is {text!r}: for {source}, give {wanted}, above 0.")

    def floor(self, time: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """The start of each time's period. 0.3 is in the fourth of 0.1, whatever floats say."""
        return np.floor(time * self.per_time / self.length + 1e-6) * self.length / self.per_time


def period_text(length: float, clock: Clock) -> str:
    """A length of time as --every takes it."""
    if clock.kind != "dates":
        return f"{length:.6g}"
    seconds = round(length * DAY, 3)
    unit = next((u for u, s in SECONDS.items() if u != "W" and seconds % s == 0), "s")
    return f"{seconds / SECONDS[unit]:g}{unit}"


def suggest_period(step: float, clock: Clock) -> str:
    """A round period near the usual `step` between readings."""
    if clock.kind != "dates":
        return period_text(float(f"{step:.2g}"), clock)
    periods = pd.to_timedelta(ROUND_PERIODS.split()) / pd.Timedelta(days=1)
    return period_text(min(periods, key=lambda days: abs(np.log(days / step))), clock)


def period_means(
    values: Float[np.ndarray, " rows"], group: Int[np.ndarray, " rows"], count: int, is_text: bool
) -> Float[np.ndarray, " count"]:
    """One value for each of `count` groups, or NaN. The rows are in order of group and time."""
    present = ~np.isnan(values)
    values, group = values[present], group[present]
    latest, last = np.full(count, np.nan), np.diff(group, append=count) > 0
    latest[group[last]] = values[last]
    if is_text:
        return latest
    # Measured from one of its values, the mean of a constant is that constant to the last bit.
    offsets = np.bincount(group, values - latest[group], count)
    return latest + offsets / np.maximum(np.bincount(group, minlength=count), 1)
