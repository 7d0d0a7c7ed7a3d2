"""Dates in their many spellings, as days since 1970. pandas parses them."""

import re
import warnings

import numpy as np
import pandas as pd
from jaxtyping import Float
from pandas.tseries.api import guess_datetime_format

from ...errors import DataError
from .sheet import Sheet

DAY = 86_400  # seconds; dates are held as days since 1970
EPOCH = "%s"  # as a --date-format: seconds since 1970, or their thousandths and so on
EPOCH_RANGE = (6e8, 4.1e9)  # 1989 to 2099
EXCEL_RANGE = (25_569, 73_050)  # 1970 to 2099; Excel counts days from the end of 1899
DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_LIKE_A_DATE = re.compile(
    r"\d{1,4}[./ -]+(\d\d?|[^\W\d]{3,9})[./ ,-]+\d{2,4}|\w{3,9} \d\d?,? \d{4}|(19|20)\d\d-\d\d$"
)
_UTC = r"\s*\b(UTC|GMT)$"
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[AP]M)?", re.IGNORECASE)

Days = Float[np.ndarray, " rows"]


def holds_dates(sheet: Sheet, column: str) -> bool:
    """By a few cells, and whatever the column's name. Epoch time cannot be told so."""
    cells = sheet.cells[column]
    if cells.dtype.kind in "iuf":
        return digits_format(cells.to_numpy(float, na_value=np.nan)) is not None
    some = sheet.some(column, 20)
    if cells.dtype.kind == "M" or not len(some):
        return len(some) > 0
    if not sheet.is_text(column):
        return digits_format(pd.to_numeric(some, errors="coerce").astype(float)) is not None
    texts = [text for cell in some if _LIKE_A_DATE.match(text := _without_utc(str(cell)))]
    return 2 * len(texts) > len(some) and any(
        not np.isnan(_parse(pd.Series(texts[:1]), format)[0]) for format in _formats(texts[0])
    )


def holds_time_of_day(sheet: Sheet, column: str) -> bool:
    some = () if sheet.cells[column].dtype.kind in "biufmM" else sheet.some(column, 3)
    return len(some) > 0 and all(_TIME_OF_DAY.fullmatch(str(cell).strip()) for cell in some)


def digits_format(numbers: np.ndarray, formats: dict[int, str] = DIGITS) -> str | None:
    """The spelling by which nearly all of the numbers are dates, as 202301010000 is."""
    numbers = numbers[:: 1 + len(numbers) // 1000]
    numbers = np.unique(numbers[np.isfinite(numbers)])
    if not numbers.size or (numbers % 1).any() or numbers[-1] < 1e5:
        return None
    texts = pd.Series([f"{number:.0f}" for number in numbers])
    if (format := formats.get(len(texts[len(texts) // 2]))) is None:
        return None
    # pandas would also take a month or an hour of one digit.
    dates = pd.to_datetime(texts, format=format, errors="coerce")
    valid = (dates.dt.strftime(format) == texts) & dates.dt.year.between(1950, 2099)
    return format if valid.mean() > 0.9 else None


def from_epoch(numbers: np.ndarray) -> Days | None:
    """None unless the usual number is a plausible date in seconds, or in some thousandth."""
    usual = np.nanmedian(numbers)
    for per_second in (1, 1e3, 1e6, 1e9):
        if EPOCH_RANGE[0] < usual / per_second < EPOCH_RANGE[1]:
            return numbers / per_second / DAY
    return None


def read_dates(sheet: Sheet, column: str, given: str | None) -> Days:
    """NaN where a cell is empty."""
    if sheet.cells[column].dtype.kind == "M":
        return to_days(sheet.cells[column])
    if given == EPOCH:
        seconds = sheet.numbers(column)
        return seconds / DAY if (days := from_epoch(seconds)) is None else days
    codes, texts = sheet.distinct(column)
    texts = texts.str.replace(_UTC, "", regex=True)
    texts = texts.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    texts = texts.mask(texts.str.lower().isin(["nat", "na", "n/a", "nan", "null", "none"]), "")
    filled = texts[texts != ""]
    if filled.empty:
        return np.full(len(codes), np.nan)
    formats = _formats(filled.iloc[0]) if given is None else [_fitting(given, filled)]
    tried = sorted((_parse(texts, format) for format in formats), key=lambda d: np.isnan(d).sum())
    best = tried[0]
    sheet.refuse(
        (np.isnan(best) & (texts != "").to_numpy())[codes],
        column,
        "{} is no number, nor a date like the others. Correct it, or give the spelling with "
        "`--date-format`, such as %d.%m.%Y.",
    )
    for other in tried[1:]:
        if (np.isnan(other) == np.isnan(best)).all():
            sheet.refuse(
                (np.abs(other - best) > 0)[codes],
                column,
                f"{{}} may put the day or the month first. Pass `--date-format {formats[0]!r}` or "
                f"`--date-format {formats[1]!r}`.",
            )
    return best[codes]


def read_time_of_day(sheet: Sheet, column: str) -> Days:
    """A cell such as 14:05 or 2:05 PM, as a share of the day."""
    codes, texts = sheet.distinct(column)
    days = _parse("1970-01-01 " + texts.str.replace(r"^24(?=:00)", "00", regex=True), "mixed")
    days = days + texts.str.startswith("24:00").to_numpy()
    sheet.refuse(
        (np.isnan(days) | (texts == "").to_numpy())[codes],
        column,
        "{} is no time of day. Correct it, or pass the column to `--ignore`.",
    )
    return days[codes]


def to_days(dates: pd.Series | pd.DatetimeIndex) -> Days:
    since = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return np.asarray(since / pd.Timedelta(days=1), float)


def _without_utc(text: str) -> str:
    return re.sub(_UTC, "", text.strip())


def _parse(texts: pd.Series, format: str) -> Days:
    try:
        return to_days(pd.to_datetime(texts, format=format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise DataError(f"`--date-format {format!r}` is not valid: {error}") from error


def _fitting(given: str, texts: pd.Series) -> str:
    """One --date-format serves the readings and the lists, of which some may lack a time of day."""
    day = re.split(r"[ T]*%[HI]", given)[0]
    formats = [given, day, f"{day} %H:%M", f"{day} %H:%M:%S", "ISO8601"]
    return next((f for f in formats if not np.isnan(_parse(texts[:20], f)).all()), given)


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
