"""From rows in any order to lives: which rows belong together, and how each life ended."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...errors import DataError
from ..files.sheet import Sheet
from .columns import plain

YES = ("1", "true", "t", "yes", "y", "x", "failed", "fail", "failure", "broken")
NO = ("0", "false", "f", "no", "n", "ok", "running", "normal", "healthy", "", "na", "nan")


class Lives(NamedTuple):
    order: Int[np.ndarray, " rows"]  # the sheet's rows, by unit and time, without repeats
    starts: Bool[np.ndarray, " rows"]  # in that order: does a life start here?
    born: Float[np.ndarray, " lives"]  # the failure before, where the counter ran on; else 0


def read_units(sheet: Sheet, column: str) -> tuple[Int[np.ndarray, " rows"], np.ndarray]:
    """Each row's unit, and the names in natural order. 007 stays 007, and 1.0 becomes 1."""
    codes, written = pd.factorize(sheet.text(column))
    names = pd.Series(written).str.replace(
        r"^(\d+)[.,]0{1,2}$|^(\d)\.0+(?:e\+00)?$", r"\1\2", regex=True
    )
    if (gaps := np.flatnonzero((names == "").to_numpy()[codes])).size:
        raise DataError(
            f"{sheet.place(gaps[0], column)}: the unit is missing. Fill it in, or remove the row."
        )
    distinct = pd.DataFrame({"name": names.unique()})
    folded = distinct["name"].str.casefold()
    if folded.duplicated().any():
        twins = distinct["name"][folded == folded[folded.duplicated()].iloc[0]].tolist()
        raise DataError(
            f"{sheet.source}, column {column!r}: {twins[0]!r} and {twins[1]!r} may be one unit or "
            "two. Spell them alike, or rename one."
        )
    distinct["number"] = pd.to_numeric(distinct["name"], errors="coerce")
    ordered = pd.Index(distinct.sort_values(["number", "name"])["name"])
    return ordered.get_indexer(names)[codes], ordered.to_numpy(object)


def read_flags(sheet: Sheet, column: str, unit: np.ndarray) -> Bool[np.ndarray, " rows"]:
    text = sheet.text(column).str.lower().str.replace(r"[.,]0+$", "", regex=True)
    if (bad := np.flatnonzero(~text.isin(YES + NO))).size:
        raise DataError(
            f"{sheet.place(bad[0], column)}: {text.iloc[bad[0]][:40]!r} is no failure flag. "
            "Write 1 or 0, true or false, yes or no; or pass the column to --ignore or --keep."
        )
    flags = text.isin(YES).to_numpy()
    if plain(column).endswith("censored"):
        return ~pd.Series(flags).groupby(unit).transform("any").to_numpy()
    return flags


def order_rows(
    sheet: Sheet, unit: np.ndarray, time: np.ndarray, ended: np.ndarray, restarts: bool
) -> Lives:
    """Sort the rows, and start a new life after each row that `ended` one."""
    by_unit = np.argsort(unit, kind="stable")
    falls = np.append(False, (np.diff(time[by_unit]) < 0) & (np.diff(unit[by_unit]) == 0))
    repeats = pd.DataFrame({"unit": unit, "time": time}).duplicated().any()
    # A counter that falls only ever right after a failure needs no option.
    after_failures = repeats and not ended.all() and ended[by_unit][np.flatnonzero(falls) - 1].all()
    run = np.zeros(len(unit), int)
    if restarts or after_failures:
        run[by_unit] = np.cumsum(falls)
    order = np.lexsort((time, run, unit))
    order = _drop_repeats(sheet, order, np.column_stack([unit, run, time])[order])

    new_run = np.append(True, (np.diff(unit[order]) != 0) | (np.diff(run[order]) != 0))
    # A flag on every row describes the unit, not the row.
    everywhere = pd.Series(ended[order]).groupby(np.cumsum(new_run)).transform("all").to_numpy()
    repaired = np.append(False, (ended[order] & ~everywhere)[:-1]) & ~new_run
    starts = new_run | repaired
    return Lives(order, starts, np.where(repaired, np.roll(time[order], 1), 0)[starts])


def _drop_repeats(sheet: Sheet, order: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A row given twice counts once; two different rows for one unit and time are refused."""
    again = np.flatnonzero((keys[1:] == keys[:-1]).all(axis=1)) + 1
    this, before = (
        sheet.cells.iloc[order[k]].astype(object).fillna("") for k in (again, again - 1)
    )
    if (clash := np.flatnonzero((this.to_numpy() != before.to_numpy()).any(axis=1))).size:
        raise DataError(
            f"{sheet.source}, rows {before.index[clash[0]]} and {this.index[clash[0]]}: two "
            "different rows for one unit and time. Remove one, check --unit and --time, or "
            "pass --restarts if the counter starts again after a repair."
        )
    return np.delete(order, again)


def left_from_rul(
    sheet: Sheet, column: str, rul: np.ndarray, time: np.ndarray, life: np.ndarray
) -> tuple[Float[np.ndarray, " lives"], Bool[np.ndarray, " lives"]]:
    """The time left after each life's last row, and whether it is exact, from a RUL column."""
    table = pd.DataFrame({"life": life, "rul": rul, "time": time})
    end = table.groupby("life")["time"].last()
    table = table.dropna()
    change = table.groupby("life")[["rul", "time"]].diff()
    capped = ((change["rul"] == 0) & (table["rul"] == table["rul"].max())).any()
    below = table["rul"] < table["rul"].max() if capped else table["rul"].notna()
    counting = below & below.shift(fill_value=False) & change["time"].notna()
    # The column may count in another unit than the time does, such as hours beside dates.
    fall, span = -change["rul"][counting], change["time"][counting]
    pace = fall.sum() / span.sum() if counting.any() else 1.0
    rounding = 1.01 if (table["rul"] % 1 == 0).all() else 0.02 * abs(fall.mean())
    off = (fall - pace * span).abs() > rounding
    if (table["rul"] < 0).any() or pace <= 0 or off.any():
        raise DataError(
            f"{sheet.source}, column {column!r}: it does not count down to 0 with the time, as "
            "remaining life does. Pass it to --ignore, and say what failed with --failed or "
            "--all-failed."
        )
    pace = 1.0 if abs(pace - 1) < 0.01 else pace
    latest = table.assign(exact=below).groupby("life").last().reindex(end.index)
    left = (latest["rul"] / pace - (end - latest["time"])).fillna(0).clip(lower=0)
    return left.to_numpy(), latest["exact"].eq(True).to_numpy()
