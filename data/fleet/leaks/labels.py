"""Columns that give the answer away, found by what they hold and not by their names.

Correlation cannot decide this: an honest sensor may follow remaining life more closely than a
label derived from it. What shows a label is that different units agree on it, row for row.
`hindsight.py` finds the columns that hold one fact about a whole life.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from ..fleet import COUNTDOWN, ROW_COUNTER, Aside, Fleet
from .hindsight import find_hindsight, typical
from .slips import SLIPS, is_label

MIN_ROWS = 20  # fewer rows can agree by chance
SAMPLE_ROWS = 30_000

Values = Float[np.ndarray, " rows"]


def find_leaks(fleet: Fleet, file_row: Int[np.ndarray, " rows"]) -> dict[str, Aside]:
    """The leaking columns, each with its reason."""
    if len(fleet.time) - len(fleet.lengths) < MIN_ROWS:
        return {}
    found = find_hindsight(fleet) | _functions(fleet)
    in_file = np.argsort(file_row)
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        if name in fleet.categories:
            continue
        if _counts_rows(fleet, values, in_file):
            found[name] = ROW_COUNTER
        # Remaining life under another name. It also shows the labels derived from it.
        elif (left := _counts_down(fleet, values)) is not None:
            told = replace(fleet, left=left, known=np.ones(len(left), bool))
            found = _functions(told) | found | {name: COUNTDOWN}
    return found


def _functions(fleet: Fleet) -> dict[str, Aside]:
    found: dict[str, Aside] = {}
    # Labels may have been derived from each unit's last row even if it had not failed.
    for lives in (fleet.known, np.ones(len(fleet.known), bool))[: 2 - fleet.known.all()]:
        chosen = np.flatnonzero(lives)
        part = _sample(fleet, chosen) if len(chosen) > 1 else None
        if part is None or len(part.time) < MIN_ROWS:
            continue
        orders = [(np.argsort(key, kind="stable"), key, why) for key, why in _keys(part)]
        views = [(order, key[order], part.life[order], why) for order, key, why in orders]
        clocks = [(np.argsort(clock, kind="stable"), clock) for clock in (part.time, part.age)]
        for name, values in zip(part.columns, part.readings.T, strict=True):
            # Where lives end together, the weather too is a function of the time left.
            if name in found or any(_is_shared(clock[by], values[by]) for by, clock in clocks):
                continue
            # An entry that is made only at a failure gives it away, whatever it says.
            filled = [np.isfinite(values) * 1.0] if np.isnan(values).mean() > 0.5 else []
            for order, key, life, why in views:
                if _is_function(key, values[order]):
                    found[name] = Aside(f"is a function of {why}", leaks=True)
                elif part.known.all() and any(
                    is_label(key, v[order], life, name in part.categories)
                    for v in (values, *filled)
                ):
                    found[name] = Aside(f"is all but a function of {why}", leaks=True, sure=False)
                if name in found:
                    break
    return found


def _sample(fleet: Fleet, lives: np.ndarray) -> Fleet:
    """Whole lives from all over the fleet; or of a few long ones, rows counted from the end."""
    stride = int(np.ceil(fleet.lengths[lives].sum() / SAMPLE_ROWS))
    skip = min(stride, max(1, len(lives) // 20))
    part = fleet.lives(lives[::skip])
    rows_left = part.lengths[part.life] - 1 - part.position
    thin = stride // skip
    return part if thin == 1 else part.rows((rows_left % thin == 0) | (part.position == 0))


def _keys(fleet: Fleet) -> list[tuple[Values, str]]:
    """Each falls towards a life's end."""
    remaining, age, step = fleet.remaining, fleet.age, fleet.step
    since_first = age - age[fleet.first][fleet.life]
    rows_left = fleet.lengths[fleet.life] - 1 - fleet.position
    shares = [
        1 - used / np.maximum(used + remaining + extra, 1e-12)
        for used, extra in (
            (age, 0),
            (since_first, 0),
            (since_first, step),
            (since_first + step, 0),
        )
    ]
    keys = [(np.round(key, 6), "remaining life") for key in (remaining, rows_left * 1.0)]
    keys += [(np.round(share, 12), "the share of life used") for share in shares]
    return list({key.tobytes(): (key, why) for key, why in keys}.values())


def _counts_rows(fleet: Fleet, values: Values, in_file: np.ndarray) -> bool:
    if not (values == np.round(values)).all():
        return False
    within = np.diff(values)[fleet.position[1:] > 0]
    if within.size >= MIN_ROWS // 2 and (within == 1).all():
        return True
    # An index survives shuffling and dropped rows: it has no repeats, and few holes.
    rising = len(fleet.lengths) > 1 and (np.diff(values[in_file]) > 0).all()
    dense = len(values) - 1 <= np.ptp(values) < 2 * len(values)
    return bool(rising or (dense and len(np.unique(values)) == len(values)))


def _counts_down(fleet: Fleet, values: Values) -> Float[np.ndarray, " lives"] | None:
    """What is left at each life's last row, if nearly all of its rows point to one end."""
    end = typical(fleet, values + fleet.time)
    rows = slice(None, None, 1 + len(values) // SAMPLE_ROWS)
    same = np.abs((values + fleet.time)[rows] - end[fleet.life[rows]]) < 1e-6
    left, later = end - fleet.time[fleet.last], fleet.lengths[fleet.life[rows]] > 3
    counts = later.any() and same[later].mean() > 1 - SLIPS and np.median(left) >= 0
    return np.nan_to_num(left).clip(min=0) if counts or (same.all() and left.min() >= 0) else None


def _is_shared(time: Values, values: Values) -> bool:
    """With rows sorted by time: do all units have the same value at the same time?"""
    tied = np.diff(time) == 0
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    return bool(tied.mean() > 0.3 and same[tied].all())


def _is_function(key: Values, values: Values) -> bool:
    """With rows sorted by the key: do equal keys give equal values, and is that no accident?"""
    if not (present := ~np.isnan(values)).all():
        key, values = key[present], values[present]
    change, tied = np.diff(values), np.diff(key) == 0
    if len(key) < MIN_ROWS or (np.abs(change[tied]) > 1e-6 * np.ptp(values)).any():
        return False
    confirmed = len(np.unique(values[1:][tied]))  # values that two units share at one key
    if (change >= 0).all() or (change <= 0).all():
        return bool(confirmed >= 2 or np.count_nonzero(change) >= MIN_ROWS)
    return bool(confirmed >= 2 and tied.mean() > 0.3)
