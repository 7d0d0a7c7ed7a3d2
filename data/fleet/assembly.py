"""Putting a sheet whose columns have their roles together as a fleet."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ...errors import DataError
from ..files.sheet import Sheet
from .clocks import read_time
from .columns import is_date, is_index
from .fleet import EMPTY, TEXT, Aside, Clock, Fleet, Origin
from .lives import left_from_rul, order_rows, read_flags, read_units
from .roles import Roles

ROW_ORDER = "{} has no time column, so the order of each unit's rows is the cycle; or pass --time."


def assemble(
    sheet: Sheet, found: dict[str, str], ignored: set[str], roles: Roles
) -> tuple[Fleet, Int[np.ndarray, " rows"]]:
    """The fleet, and where each of its rows stands in the sheet."""
    unit, names = read_units(sheet, found["unit"])
    if "time" in found:
        time, clock = read_time(sheet, found["time"])
    else:
        time, clock = pd.Series(unit).groupby(unit).cumcount().to_numpy(float) + 1, Clock("rows")
    rul = sheet.numbers(found["rul"]) if "rul" in found else np.full(len(unit), np.nan)
    flags = read_flags(sheet, found["failed"], unit) if "failed" in found else None

    # A row that is given twice may differ in its index, or in what is ignored.
    compared = [name for name in sheet.cells if name not in ignored and not is_index(sheet, name)]
    ended = rul == 0 if flags is None else flags
    order, starts, born = order_rows(
        replace(sheet, cells=sheet.cells[compared]), unit, time, ended, roles.restarts
    )
    life, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
    lengths = np.diff(first, append=len(order))
    time, last = time[order], order[first + lengths - 1]

    left, known = np.zeros(len(first)), np.zeros(len(first), bool)
    if "rul" in found:
        left, known = left_from_rul(sheet, found["rul"], rul[order], time, life)
    if flags is not None:
        if (twice := np.flatnonzero((lengths == 1) & (born != 0) & flags[last])).size:
            raise DataError(
                f"{sheet.place(last[twice[0]], found['failed'])}: failures on two rows in "
                "succession. Flag only the row of failure, or pass the column to --ignore."
            )
        # The flag decides: a unit that was taken out early may have a RUL that ends at 0 too.
        known = flags[last] | (known & (left > 0))
        left = np.where(flags[last] & ~flags[order[first]], 0, left)
    if roles.all_failed:
        one_step = np.diff(time)[~starts[1:]].max(initial=0)  # some count the last row as 1
        if left.max() > one_step or not (flags is None or known.all()):
            raise DataError(
                f"{sheet.source} shows units that had not failed at their last row: leave out "
                "--all-failed."
            )
        known = np.ones(len(first), bool)

    columns = [name for name in sheet.cells if name not in ignored and name not in found.values()]
    if clock.kind == "counter" and not roles.time:
        _check_against_dates(sheet, found["time"], columns, order, starts)
    readings, aside, faults = _read_columns(sheet, columns, order)
    origin = Origin(
        source=sheet.source,
        named=sheet.named,
        clock=clock,
        roles=found,
        aside=aside,
        faults=faults,
        missing=sheet.format.missing,
        has_outcomes=roles.all_failed or "rul" in found or "failed" in found,
        notes=() if "time" in found else (ROW_ORDER.format(sheet.source),),
    )
    age = time - (time[first] if clock.kind == "dates" else born)[life]
    units = names[unit[last]]
    return Fleet(units, lengths, left, known, time, age, readings, tuple(columns), origin), order


def _check_against_dates(
    sheet: Sheet, time: str, columns: list[str], order: np.ndarray, starts: np.ndarray
) -> None:
    """A column named "hours" may be each day's hours, and no clock at all."""
    for name in filter(is_date, columns):
        steps = np.empty(0)
        with suppress(DataError):  # these dates are not used, so they need not be readable
            steps = np.diff(read_time(sheet, name)[0][order])[~starts[1:]]
        if np.count_nonzero(steps < 0) > 0.1 * len(steps):
            raise DataError(
                f"{sheet.source}: {time!r} and {name!r} put the rows in different orders. "
                "Name the time column with --time."
            )


def _read_columns(
    sheet: Sheet, columns: list[str], order: np.ndarray
) -> tuple[Float[np.ndarray, "rows columns"], dict[str, Aside], dict[str, str]]:
    """The readings, the columns that hold none, and the errors of those that hold some text."""
    readings = np.full((len(order), len(columns)), np.nan, order="F")
    aside, faults = {}, {}
    for j, name in enumerate(columns):
        try:
            readings[:, j] = sheet.numbers(name, "; --ignore leaves the column out")[order]
            if np.isnan(readings[:, j]).all():
                aside[name] = EMPTY
        except DataError as error:
            faults[name] = str(error)
            with suppress(DataError):  # an unclear decimal mark stays a fault
                if np.isnan(sheet.parse(name)[0]).all():
                    aside[name] = TEXT
    return readings, aside, faults
