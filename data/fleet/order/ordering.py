"""Putting the rows in order. Where a unit has several for one time, each cause has its remedy."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ....errors import DataError
from ...files.dates import holds_dates
from ...files.sheet import Sheet
from ...options import FleetOptions
from ..fleet import Clock
from .clocks import DATES, Period, period_text, read_time, suggest_period
from .timeline import Timeline, count_restarts, has_repeats
from .units import read_units, tag_codes, units_of_files


def order_rows(
    sheet: Sheet,
    roles: dict[str, str],
    options: FleetOptions,
    expected: Clock | None,
    ends_life: Callable[[np.ndarray], np.ndarray],
) -> Timeline:
    """`expected` is a model's clock.

    Given each row's unit, `ends_life` says which rows the table marks as the end of a life.
    """
    time, clock = read_time(sheet, roles, expected) if "time" in roles else (None, Clock("rows"))
    if "unit" in roles:
        unit, names = read_units(sheet, roles["unit"])
    else:
        unit, names = units_of_files(sheet, clock == DATES)
    if time is None:
        time = pd.Series(unit).groupby(unit).cumcount().to_numpy(float) + 1
    period = None if options.every is None else Period.of(options.every, clock, sheet.source)
    tag = tag_codes(sheet, roles)[0] if "tag" in roles else np.zeros(len(unit), int)
    series = unit * (tag.max() + 1) + tag

    def timeline(run: np.ndarray) -> Timeline:
        order = np.lexsort((time, run, unit))
        new_run = np.append(True, (np.diff(unit[order]) != 0) | (np.diff(run[order]) != 0))
        return Timeline(sheet, names, clock, period, order, unit[order], new_run, time[order])

    line = timeline(np.zeros(len(unit), int))
    if "tag" in roles and period is None:
        raise refuse_tags(line, roles, tag)
    if not options.restarts and line.new_time.all():
        return line

    floored = period.floor(time) if period else time
    run, falls = count_restarts(series, floored)
    if options.restarts:
        refuse_repeated_hour(replace(line, period=None))
    # A counter that falls only ever right after a life has ended needs no option.
    elif (
        (ends := ends_life(unit)).all()
        or not ends[falls].all()
        or not _overlap(series, run, floored)
    ):
        if period and (clock != DATES or "unit" not in roles):
            refuse_restarts(line, series)
        return line
    line = timeline(run)
    if "unit" in roles or sheet.files is not None or len(line.first) == 1:
        return line
    # Nothing says that these lives are of one machine, so each is a unit.
    numbers = np.array([str(k + 1) for k in range(len(line.first))], object)
    return replace(line, unit=line.run, names=numbers)


def _overlap(series: np.ndarray, run: np.ndarray, time: np.ndarray) -> bool:
    """Does a series have one time in two runs? If not, its rows were only out of order."""
    once = pd.DataFrame({"series": series, "run": run, "time": time}).drop_duplicates()
    return has_repeats(once["series"].to_numpy(), once["time"].to_numpy())


MANY = 0.25  # of the rows; more repeats than this are the table's layout, and no slips
CLOCKS_GO_BACK = (3, 4, 9, 10, 11)  # the months, in the south and in the north


def without_repeats(line: Timeline, compared: list[str]) -> Bool[np.ndarray, " rows"]:
    """The rows to keep: one given twice counts once. Two that differ are refused."""
    again = np.flatnonzero(~line.new_time)
    differ = np.zeros(len(again), bool)
    for name in compared if again.size else ():
        codes = pd.factorize(line.sheet.cells[name])[0][line.order]
        differ |= codes[again] != codes[again - 1]
    if differ.any():
        raise _explain(line, again[differ])
    return line.new_time


def refuse_tags(line: Timeline, roles: dict[str, str], tag: Int[np.ndarray, " rows"]) -> DataError:
    steps = pd.Series(line.written).groupby([line.run, tag[line.order]]).diff()
    step = steps[steps > 0].median() if (steps > 0).any() else 1
    return DataError(
        f"{line.sheet.source} has a row for each tag in column {roles['tag']!r}, with its reading "
        f"in {roles['value']!r}. Pass `--every {suggest_period(step, line.clock)}`, or another "
        f"period, for a column a tag; or `--keep {roles['tag']!r}` if these are not different "
        "sensors."
    )


def refuse_repeated_hour(line: Timeline) -> None:
    """For --restarts, which would take the hour that daylight saving repeats for a repair."""
    again = np.flatnonzero(~line.new_time)
    if again.size and _is_daylight_saving(line, again):
        raise DataError(f"{_explain(line, again).message} Leave out `--restarts`.")


def refuse_restarts(line: Timeline, series: Int[np.ndarray, " rows"]) -> None:
    """For --every, which would average the lives of a counter that starts again."""
    time = line.in_sheet(line.time)
    count, falls = count_restarts(series, time)
    # A table in no order falls back at every other row.
    in_order = 0 < len(falls) < 0.2 * len(np.unique(np.column_stack([series, count, time]), axis=0))
    once = pd.DataFrame({"series": series, "count": count, "time": time}).drop_duplicates()
    if in_order and once.duplicated(["series", "time"]).mean() > 0.05:
        raise DataError(
            f"{line.sheet.where(falls[0])}: after it, the unit's time starts again. Pass "
            "`--restarts` if that is a new life; if not, sort the rows by time."
        )


def _explain(line: Timeline, clashes: np.ndarray) -> DataError:
    row, sheet = clashes[0], line.sheet
    place = sheet.where(line.order[row - 1], line.order[row])
    smallest = np.diff(line.time)[(line.new_time & ~line.new_run)[1:]].min(initial=line.step)
    every = f"`--every {period_text(smallest, line.clock)}`"
    if _is_daylight_saving(line, clashes):
        return DataError(
            f"{place}: {line.clock.text(line.time[row])} stands twice, as when daylight saving "
            f"ends. Pass `--every {period_text(line.step, line.clock)}` to average that hour, or "
            "export the times in UTC."
        )
    dated = [name for name in sheet.cells if line.clock != DATES and holds_dates(sheet, name)]
    if dated and not has_repeats(line.unit, line.time, sheet.codes(dated[0])[line.order]):
        return DataError(
            f"{place}: two rows have one unit and time, but differ in {dated[0]!r}. Pass `--time` "
            f"{dated[0]!r} if that is the time, or `--restarts` if the counter starts again after "
            "a repair."
        )
    unit, time = line.in_sheet(line.unit), line.in_sheet(line.time)
    count, falls = count_restarts(unit, time)
    restarts = 0 < len(falls) <= 0.25 * len(time) and not has_repeats(unit, count, time)
    if len(clashes) > MANY * len(time) and not restarts:
        what = "date" if line.clock.kind == "dates" else line.clock.unit.removesuffix("s")
        also = ""
        if 0 < len(falls) < 0.02 * len(time) and line.clock.kind != "dates":
            also = " If the counter also starts again after a repair, add `--restarts`."
        return DataError(
            f"{place}: a unit has several rows a {what}. Pass {every} to average them; if they "
            "are of different units or times, name those columns with `--unit` and `--time`." + also
        )
    remedy = "`--restarts` if the counter starts again after a repair" if restarts else every
    return DataError(
        f"{place}: two different rows for one unit and time. Pass {remedy}. Or remove one, or "
        "check `--unit` and `--time`."
    )


def _is_daylight_saving(line: Timeline, clashes: np.ndarray) -> bool:
    """Do all repeats lie within one hour of the night, on a day or two a year?"""
    if line.clock.kind != "dates" or line.step > 1.001 / 24:
        return False
    when = pd.DatetimeIndex(line.clock.show(np.unique(line.time[clashes])))
    hours = when.floor("h").unique()
    at_night = ((when.hour < 4) | (when.hour == 23)) & when.month.isin(CLOCKS_GO_BACK)
    return bool(at_night.all()) and len(hours) <= 2 * hours.year.nunique()
