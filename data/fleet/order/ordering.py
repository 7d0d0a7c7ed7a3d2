"""Putting the rows in order, and asking where a unit's time does not simply rise."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ....errors import DataError
from ...files.dates import holds_dates
from ...files.sheet import Sheet
from ...options import AmbiguousData, FleetOptions, Options
from ..fleet import Clock
from .clocks import DATES, Period, period_text, read_time, suggest_period
from .timeline import Timeline, count_restarts
from .units import read_units, tag_codes, units_of_files

FEW_FALLS = 0.25  # of the rows; a table in no order falls back at every other one
FEW_ROWS = 20  # so few may be nearly in order by chance
CLOCKS_GO_BACK = "03|04|09|10|11"  # the months, in the south, and in the north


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
    unit, names = (
        read_units(sheet, roles["unit"])
        if "unit" in roles
        else units_of_files(sheet, clock == DATES)
    )
    if time is None:
        time = pd.Series(unit).groupby(unit).cumcount().to_numpy(float) + 1
    period = None if options.every is None else Period.of(options.every, clock, sheet.source)
    tag = tag_codes(sheet, roles)[0] if "tag" in roles else np.zeros(len(unit), int)
    series = unit * (tag.max() + 1) + tag
    if options.rollover and clock.kind == "counter":
        time = (
            pd.Series(time).groupby(series).transform(np.unwrap, period=options.rollover).to_numpy()
        )

    def timeline(run: np.ndarray) -> Timeline:
        order = np.lexsort((time, run, unit))
        new_run = np.append(True, (np.diff(unit[order]) != 0) | (np.diff(run[order]) != 0))
        return Timeline(
            sheet, roles, names, clock, period, order, unit[order], new_run, time[order]
        )

    line = timeline(np.zeros(len(unit), int))
    if "tag" in roles and period is None:
        raise _ask_about_tags(line, tag)
    if (line.new_run[1:] | (np.diff(line.order) > 0)).all():
        return line

    # Some unit's time falls. Its rows are only out of order, or its counter has started again.
    run, falls = count_restarts(series, line.in_sheet(line.time))
    rows = pd.DataFrame(
        {"series": series, "time": line.in_sheet(line.time), "run": run}
    ).drop_duplicates()
    repeated = rows.duplicated(["series", "time"]).mean()
    steps = rows["series"].isin(series[falls]).sum() - len(np.unique(series[falls]))
    is_sorted = 0 < len(falls) <= max(1, FEW_FALLS * steps)
    is_counter = clock != DATES or "unit" not in roles
    clashes = repeated or (
        is_sorted and is_counter and steps > FEW_ROWS and not _pieces_adjoin(line, run)
    )
    if options.restarts or options.restarts_failed:
        if _is_daylight_saving(replace(line, period=None)):
            raise DataError(
                f"{_repeated_hour(line)} Leave out `--restarts`, and average it with `--every`."
            )
        if not (is_sorted or repeated):
            return line
    elif not clashes:
        return line
    # A counter that falls only ever right after a life has ended needs no option.
    elif (ends := ends_life(unit)).all() or not ends[falls].all():
        # Rows that stand twice are compared later, since they may be the same.
        if is_sorted and is_counter and options.rollover != 0 and (period or not repeated):
            if period and 0 < repeated < FEW_FALLS**2:
                return line
            raise AmbiguousData(
                f"{sheet.place(falls[0], roles['time'])}: after {clock.text(time[falls[0]])}, the "
                "unit's time falls back. If that is a slip, correct it.",
                other_orders(line, options)
                | {"if the rows are only out of order": {"rollover": 0}},
            )
        return line
    line = timeline(run)
    if (
        "unit" in roles
        or sheet.files is not None
        or options.restarts_failed
        or len(line.first) == 1
    ):
        return line
    # Nothing says that these lives are of one machine, so each is a unit.
    return replace(
        line, unit=line.run, names=np.arange(1, len(line.first) + 1).astype(str).astype(object)
    )


def _pieces_adjoin(line: Timeline, run: Int[np.ndarray, " rows"]) -> bool:
    """Do the sorted pieces of each unit continue each other, neither far apart nor interleaved?"""
    steps, within = np.diff(line.time), ~line.new_run[1:]
    seam = within & (np.diff(run[line.order]) != 0)
    seams = np.bincount(line.run[1:], seam)
    interleaved = (seams > 2) & (seams > FEW_FALLS / 2 * np.bincount(line.run))
    return not interleaved.any() and steps[seam].max(initial=0) <= 2 * steps[within & ~seam].max(
        initial=0
    )


def without_repeats(
    line: Timeline, options: FleetOptions, compared: list[str]
) -> Bool[np.ndarray, " rows"]:
    """The rows to keep: one given twice counts once. Two that differ are a question."""
    again = np.flatnonzero(~line.new_time)
    differ = np.zeros(len(again), bool)
    for name in compared:
        codes = line.sheet.codes(name)[line.order]
        differ |= codes[again] != codes[again - 1]
    if not differ.any():
        return line.new_time
    smallest = np.diff(line.time)[(line.new_time & ~line.new_run)[1:]].min(initial=line.step)
    averaged = {"to average the rows of one time": {"every": period_text(smallest, line.clock)}}
    if _is_daylight_saving(line):
        raise AmbiguousData(f"{_repeated_hour(line)} Times in UTC do not repeat.", averaged)
    row = again[differ.argmax()]
    raise AmbiguousData(
        f"{line.sheet.where(line.order[row - 1], line.order[row])}: two different rows for one "
        f"unit and time, and {differ.sum() - 1:,} more like them. If that is a slip, remove one.",
        other_orders(line, options) | averaged,
    )


def other_orders(line: Timeline, options: FleetOptions) -> dict[str, Options]:
    """The options that may give each unit one row at a time. Each is tried before it is offered."""
    sheet, time = line.sheet, line.in_sheet(line.time)
    falls = count_restarts(line.in_sheet(line.unit), time)[1]
    choices: dict[str, Options] = {}
    if 0 < len(falls) <= FEW_FALLS * len(time) and (
        line.clock != DATES or "unit" not in line.roles
    ):
        # A counter wraps at a power of 2 or of 10, within a few steps of each of its highs.
        for base in (2, 10):
            top = base ** math.ceil(math.log(max(time[falls].max(), 1) + 1, base))
            if line.clock != DATES and top - time[falls].min() < base * line.step:
                choices[f"if the counter wraps at {top}"] = {"rollover": top}
        choices["if the counter starts again after a repair"] = {"restarts": True}
        if not (line.roles.keys() & {"failed", "rul"} or options.failures is not None):
            choices["if it starts again after each failure"] = {"restarts_failed": True}
    for name in (name for name in sheet.cells if name not in line.roles.values()):
        codes = sheet.codes(name)
        is_label = 0 < 2 * codes.max() < len(codes) and not np.nansum(sheet.values(name) % 1)
        if holds_dates(sheet, name):
            choices[f"if {name!r} is the time"] = {"time": name}
        elif (
            is_label
            and not options.unit
            and pd.Index(codes + 1j * time).duplicated().sum() < FEW_FALLS * (~line.new_time).sum()
        ):
            choices[f"if {name!r} names the unit"] = {"unit": name}
    if (unit := line.roles.get("unit")) and not (options.unit or sheet.is_text(unit)):
        choices[f"if {unit!r} is a reading"] = {"keep": unit}
    return choices


def _ask_about_tags(line: Timeline, tag: Int[np.ndarray, " rows"]) -> AmbiguousData:
    steps = pd.Series(line.written).groupby([line.run, tag[line.order]]).diff()
    step = steps[steps > 0].median() if (steps > 0).any() else 1
    return AmbiguousData(
        f"{line.sheet.source} has a row for each tag in column {line.roles['tag']!r}, with its "
        f"reading in {line.roles['value']!r}.",
        {
            "or another period, for a column a tag": {"every": suggest_period(step, line.clock)},
            "if these are not different sensors": {"keep": line.roles["tag"]},
        },
    )


def _is_daylight_saving(line: Timeline) -> bool:
    """Do all repeats lie within one hour of the night, on a day or two a year, in local time?"""
    if line.clock != DATES or line.step > 1.001 / 24 or line.new_time.all():
        return False
    if re.search(
        r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)$", str(line.sheet.cells[line.roles["time"]].iloc[0])
    ):
        return False
    hours = pd.DatetimeIndex(line.clock.show(line.time[~line.new_time])).floor("h").unique()
    at_night = hours.strftime("%m %H").str.fullmatch(f"({CLOCKS_GO_BACK}) (23|0[0-3])")
    return bool(at_night.all()) and len(hours) <= 2 * hours.year.nunique()


def _repeated_hour(line: Timeline) -> str:
    row = np.argmin(line.new_time)
    return (
        f"{line.sheet.where(line.order[row - 1], line.order[row])}: "
        f"{line.clock.text(line.time[row])} stands twice, as when daylight saving ends."
    )
