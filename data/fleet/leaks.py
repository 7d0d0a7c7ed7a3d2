"""Columns that give the answer away, found by what they hold and not by their names.

Correlation cannot decide this: an honest sensor may follow remaining life more closely than a
label derived from it. So a column leaks only if it is an exact function, across units.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from .fleet import COUNTDOWN, ROW_COUNTER, Aside, Fleet

MIN_ROWS = 20  # fewer rows can agree by chance
SAMPLE_ROWS = 200_000


def find_leaks(fleet: Fleet, file_row: Int[np.ndarray, " rows"]) -> dict[str, Aside]:
    """The leaking columns, each with its reason."""
    within = fleet.position[1:] > 0
    if within.sum() < MIN_ROWS:
        return {}
    found = _functions(fleet, file_row)
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        # Remaining life under another name. It also shows the labels derived from it.
        if values.min() >= 0 and np.abs(np.diff(values + fleet.time)[within]).max() < 1e-6:
            told = replace(fleet, left=values[fleet.last], known=np.ones(len(fleet.left), bool))
            found |= _functions(told, file_row) | {name: COUNTDOWN}
    return found


def _functions(fleet: Fleet, file_row: Int[np.ndarray, " rows"]) -> dict[str, Aside]:
    in_file = np.argsort(file_row)
    # Labels may have been derived from each unit's last row even if it had not failed.
    views = []
    for part in (fleet.known[fleet.life], np.ones(len(fleet.time), bool)):
        rows = np.flatnonzero(part)[:SAMPLE_ROWS]
        if len(np.unique(fleet.life[rows])) > 1 and len(rows) >= MIN_ROWS:
            views += [
                (rows[np.argsort(key[rows], kind="stable")], key, why) for key, why in _keys(fleet)
            ]
        if part.all():
            break
    found = {}
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        values = np.ascontiguousarray(values)
        if _counts_rows(fleet, values, in_file):
            found[name] = ROW_COUNTER
            continue
        for rows, key, why in views:
            if _is_function(key[rows], values[rows]):
                found[name] = Aside(f"is a function of {why}", leaks=True)
                break
    return found


def _keys(fleet: Fleet) -> list[tuple[Float[np.ndarray, " rows"], str]]:
    remaining, age = fleet.remaining, fleet.age
    since_first = age - age[fleet.first][fleet.life]
    rows_left = fleet.lengths[fleet.life] - 1 - fleet.position
    shares = [
        used / np.maximum(used + remaining + extra, 1e-12)
        for used, extra in ((age, 0), (since_first, 0), (since_first, fleet.step))
    ]
    return [(np.round(key, 6), "remaining life") for key in (remaining, rows_left)] + [
        (np.round(share, 12), "the share of life used") for share in shares
    ]


def _counts_rows(fleet: Fleet, values: np.ndarray, in_file: np.ndarray) -> bool:
    if not (values % 1 == 0).all():
        return False
    within = np.diff(values)[fleet.position[1:] > 0]
    if within.size >= MIN_ROWS // 2 and (within == 1).all():
        return True
    # An index survives shuffling and dropped rows: it has no repeats, and few holes.
    distinct = len(np.unique(values)) == len(values)
    rising = len(fleet.lengths) > 1 and (np.diff(values[in_file]) > 0).all()
    return distinct and (rising or np.ptp(values) < 2 * len(values))


def _is_function(key: np.ndarray, values: np.ndarray) -> bool:
    """With rows sorted by the key: do equal keys give equal values, and is that no accident?"""
    present = ~np.isnan(values)
    key, values = key[present], values[present]
    change, tied = np.diff(values), np.diff(key) == 0
    if len(key) < MIN_ROWS or (np.abs(change[tied]) > 1e-6 * np.ptp(values)).any():
        return False
    confirmed = len(np.unique(values[1:][tied]))  # values that two units share at one key
    if (change >= 0).all() or (change <= 0).all():
        return bool(confirmed >= 2 or np.count_nonzero(change) >= MIN_ROWS)
    return confirmed >= 2 and tied.mean() > 0.3
