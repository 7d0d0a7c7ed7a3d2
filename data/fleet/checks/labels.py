"""Columns that give the answer away, found by what they hold and not by their names.

Correlation cannot decide this: an honest sensor may follow remaining life more closely than a
label derived from it. What shows a label is that different units agree on it, row for row.
`hindsight.py` finds the columns that hold one fact about a whole life.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from ..fleet import COUNTDOWN, ROW_COUNTER, ExcludedColumn, Fleet
from .hindsight import find_hindsight, typical

MIN_ROWS = 20  # fewer rows can agree by chance
MIN_LIVES = 3
MANY_LIVES = 8  # fewer may step together by chance; only slips elsewhere then show a label
MIN_LABEL_ROWS = 50
FEW_LEVELS = 20
SLIPS = 0.08  # of all rows
SLIPS_AT_STEP = 0.13  # of the rows beside a step
IN_ORDER = 0.8  # of three neighbours; noise gives a third
SAMPLE_ROWS = 30_000

Values = Float[np.ndarray, " rows"]


def find_leaks(fleet: Fleet, file_row: Int[np.ndarray, " rows"]) -> dict[str, ExcludedColumn]:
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


def _functions(fleet: Fleet) -> dict[str, ExcludedColumn]:
    found: dict[str, ExcludedColumn] = {}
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
                    found[name] = ExcludedColumn(f"is a function of {why}", leaks=True)
                elif part.known.all() and any(
                    is_label(key, v[order], life, name in part.categories)
                    for v in (values, *filled)
                ):
                    found[name] = ExcludedColumn(
                        f"is all but a function of {why}", leaks=True, sure=False
                    )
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


def is_label(
    key: Float[np.ndarray, " rows"],
    values: Float[np.ndarray, " rows"],
    life: Int[np.ndarray, " rows"],
    is_text: bool,
) -> bool:
    """The rows are sorted by `key`."""
    if not (present := ~np.isnan(values)).all():
        key, values, life = key[present], values[present], life[present]
    lives = int(np.count_nonzero(np.bincount(life)))
    if lives < MIN_LIVES or len(key) < MIN_LABEL_ROWS:
        return False
    if len(np.unique(values[:: 1 + len(values) // 500])) > FEW_LEVELS:
        return _moves_one_way(values, life)
    levels, counts = np.unique(values, return_counts=True)
    common = levels[counts >= 0.7 * lives]  # a label's level is found in nearly every life
    if is_text:
        return any(_step(key, values == level, life)[0] for level in common)
    if len(common) < 2 or len(levels) > 2 * FEW_LEVELS:
        return False
    # Counts of an alarm also start at a step, but are then anything. A label has few odd values.
    if counts[counts < 0.7 * lives].sum() > 0.3 * (len(values) - counts.max()):
        return False
    sharp, astray = zip(*(_step(key, values >= level, life) for level in common[1:]), strict=True)
    return bool(np.mean(sharp) > 0.6 and np.any(astray, axis=0).mean() <= SLIPS)


def _step(
    key: Float[np.ndarray, " rows"], on: Bool[np.ndarray, " rows"], life: Int[np.ndarray, " rows"]
) -> tuple[bool, Bool[np.ndarray, " rows"]]:
    """Is `on` true right up to some key and false beyond it, or the reverse? And where not?"""
    cuts = np.flatnonzero(np.diff(key)) + 1
    if not cuts.size:
        return False, on
    # The rows that are wrong if it is on before the cut; the others are wrong if it is off there.
    before = np.cumsum(on)[cuts - 1]
    wrong = (cuts - before) + (on.sum() - before)
    if wrong.min() > len(on) - wrong.max():
        on, wrong = ~on, len(on) - wrong
    cut, slips = cuts[wrong.argmin()], wrong.min()
    astray = on != (np.arange(len(on)) < cut)
    if slips > SLIPS * len(on) or slips > 0.6 * min(on.sum(), (~on).sum()):
        return False, astray
    lives = len(np.intersect1d(life[:cut], life[cut:]))  # that pass the step
    reach = max(lives, MANY_LIVES)

    def around(rows: int) -> np.ndarray:
        """So many on either side of the cut, and all that share a key with those."""
        ends = key[max(cut - rows, 0)], key[min(cut + rows, len(key)) - 1]
        return astray[np.searchsorted(key, ends[0]) : np.searchsorted(key, ends[1], "right")]

    # Slips fall anywhere, while a sensor's rows are out of order near its step above all.
    beside, near = around(reach), around(3 * reach)
    elsewhere = (slips - near.sum()) / max(len(on) - len(near), 1)
    sharp = (
        lives >= MIN_LIVES
        and beside.mean() <= SLIPS_AT_STEP
        and near.sum() <= 2 + 3 * elsewhere * len(near)
        and (slips > beside.sum() == 0 or lives >= MANY_LIVES)
    )
    return bool(sharp), astray


def _moves_one_way(values: Float[np.ndarray, " rows"], life: Int[np.ndarray, " rows"]) -> bool:
    """Of three neighbours from three lives, does the middle one lie between the others?"""
    a, b, c = values[:-2], values[1:-1], values[2:]
    rising, falling = (a <= b) & (b <= c), (a >= b) & (b >= c)
    if max(rising.mean(), falling.mean()) < IN_ORDER / 2:
        return False
    levels, counts = np.unique(values, return_counts=True)
    # The rows at a label's cap, or at a counter's 0, say nothing.
    usual = levels[counts.argmax()]
    telling = (life[:-2] != life[1:-1]) & (life[1:-1] != life[2:]) & (life[:-2] != life[2:])
    telling &= (a != usual) * 1 + (b != usual) + (c != usual) > 1
    if telling.sum() < 2 * MIN_LABEL_ROWS:
        return False
    return bool(max(rising[telling].mean(), falling[telling].mean()) >= IN_ORDER)
