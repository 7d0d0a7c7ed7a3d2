"""From a sheet whose columns have their roles to a timeline of its rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...files.sheet import Sheet
from .. import tags
from ..clocks import DATES, read_time
from ..fleet import Clock
from ..outcomes.gathering import Marks
from ..roles import Roles
from ..units import read_units, units_of_files
from . import repeats
from .periods import Period
from .timeline import Timeline, count_restarts, has_repeats


def order_rows(
    sheet: Sheet, found: dict[str, str], roles: Roles, expected: Clock | None
) -> tuple[Timeline, Marks]:
    """`expected` is a model's clock."""
    time, clock = read_time(sheet, found, expected) if "time" in found else (None, Clock("rows"))
    if "unit" in found:
        unit, names = read_units(sheet, found["unit"])
    else:
        unit, names = units_of_files(sheet, clock == DATES)
    if time is None:
        time = pd.Series(unit).groupby(unit).cumcount().to_numpy(float) + 1
    period = None if roles.every is None else Period.of(roles.every, clock, sheet.source)
    marks = Marks.read(sheet, found, unit, roles.part)
    tag = tags.read(sheet, found)[0] if "tag" in found else np.zeros(len(unit), int)
    series = unit * (tag.max() + 1) + tag

    def timeline(run: np.ndarray) -> Timeline:
        order = np.lexsort((time, run, unit))
        new_run = np.append(True, (np.diff(unit[order]) != 0) | (np.diff(run[order]) != 0))
        return Timeline(sheet, names, clock, period, order, unit[order], new_run, time[order])

    line = timeline(np.zeros(len(unit), int))
    if "tag" in found and period is None:
        raise repeats.refuse_tags(line, found, tag)
    if not roles.restarts and line.new_time.all():
        return line, marks

    floored = period.floor(time) if period else time
    run, falls = count_restarts(series, floored)
    if roles.restarts:
        repeats.refuse_repeated_hour(replace(line, period=None))
    # A counter that falls only ever right after a life has ended needs no option.
    elif marks.ends.all() or not marks.ends[falls].all() or not _overlap(series, run, floored):
        if period and (clock != DATES or "unit" not in found):
            repeats.refuse_restarts(line, series)
        return line, marks
    line = timeline(run)
    if "unit" in found or sheet.files is not None or len(line.first) == 1:
        return line, marks
    # Nothing says that these lives are of one machine, so each is a unit.
    numbers = np.array([str(k + 1) for k in range(len(line.first))], object)
    return replace(line, unit=line.run, names=numbers), marks


def _overlap(series: np.ndarray, run: np.ndarray, time: np.ndarray) -> bool:
    """Does a series have one time in two runs? If not, its rows were only out of order."""
    once = pd.DataFrame({"series": series, "run": run, "time": time}).drop_duplicates()
    return has_repeats(once["series"].to_numpy(), once["time"].to_numpy())
