"""Columns that give the answer away, judged by what they hold on the lives that are trained on.

Correlation cannot decide this: an honest sensor may follow remaining life more closely than a
label made from it. A label shows itself by being too exact, in one of three ways:

- It falls with the clock, at one pace in every life.
- It steps at the same distance from the end in every life, where an alarm comes early or late.
- All lives agree on its value at each distance from the end.

`hindsight.py` judges the columns that hold one value for a whole life.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ...files.columns import is_index
from ..fleet import COUNTDOWN, ROW_COUNTER, SAME_TIME, ExcludedColumn, Fleet
from ..order.timeline import Timeline
from .hindsight import UNDECIDED, find_hindsight

MIN_ROWS = 20  # fewer can agree by chance
SAMPLE_ROWS = 30_000
FEW_LEVELS = 20  # up to so many values, a column is judged by its steps
SLIPS = 0.1  # the share of rows in which a label may be wrong
MOST = 0.75  # of the lives, or of their rows

LABEL = ExcludedColumn("is a function of remaining life", leaks=True, sure=False)
SHARE_LABEL = ExcludedColumn("is a function of the share of life used", leaks=True, sure=False)
LABEL_OR_WEAR = ExcludedColumn(
    "follows the life left as exactly as a label, but may be a reading of wear", **UNDECIDED
)

Values = Float[np.ndarray, " rows"]


def find_leaks(fleet: Fleet, as_written: Iterable[Fleet]) -> dict[str, ExcludedColumn]:
    """The columns that leak, or may, each with its reason.

    `as_written` has the same lives, with their readings before --every took any mean. That would
    blur a label, and make an alarm within the last period look like one.
    """
    if len(fleet.time) - len(fleet.lengths) < MIN_ROWS:
        return {}
    leaks = find_hindsight(fleet)
    for part in as_written:
        leaks = _find_labels(part) | leaks
    return leaks


def _find_labels(fleet: Fleet) -> dict[str, ExcludedColumn]:
    leaks = {}
    # Without failures, labels may still have been counted back from each unit's last row.
    sample = _sample(fleet, fleet.known if fleet.known.sum() > 1 else fleet.lengths > 0)
    left = [sample.remaining, (sample.last[sample.life] - np.arange(len(sample.time))) * 1.0]
    for name, values, sampled in zip(
        fleet.columns, fleet.readings.T, sample.readings.T, strict=True
    ):
        if name in fleet.categories:
            continue
        if _counts_rows(fleet, values):
            leaks[name] = ROW_COUNTER
        elif fall := _steady_fall(sample, sampled):
            # Remaining life ends near 0, and a pad that wears at one rate ends at its limit.
            is_far = fleet.known.any() and np.nanmin(values) > FEW_LEVELS * fall
            leaks[name] = LABEL_OR_WEAR if is_far else COUNTDOWN
            left.append(sampled)  # labels may have been made from it, whatever the lives are
        elif _warns_for_a_fixed_time(fleet, values):
            leaks[name] = LABEL_OR_WEAR

    used = sample.age - sample.age[sample.first][sample.life]
    ages = (sample.age, used, used + fleet.step)
    shares = [left[0] / np.maximum(age + left[0], SAME_TIME) for age in ages]
    by_left, by_share, by_clock = (
        _follower(sample, keys) for keys in (left, shares, (-sample.time, -sample.age))
    )
    for name, values in zip(sample.columns, sample.readings.T, strict=True):
        if leaks.get(name, LABEL_OR_WEAR) != LABEL_OR_WEAR or len(sample.lengths) < 2:
            continue
        why = LABEL if by_left(values) else _of_share(values) if by_share(values) else None
        # Where lives end together, the weather too is a function of the time left.
        if why and not by_clock(values) and not (name in leaks and _steady_fall(sample, values)):
            leaks[name] = why
    return leaks


def _sample(fleet: Fleet, chosen: Bool[np.ndarray, " lives"]) -> Fleet:
    """Whole lives from all over the fleet; or of a few long ones, rows counted from the end."""
    lives = np.flatnonzero(chosen)
    stride = 1 + fleet.lengths[lives].sum() // SAMPLE_ROWS
    skip = min(stride, 1 + len(lives) // MIN_ROWS)
    part = fleet.lives(lives[::skip])
    rows_left = part.lengths[part.life] - 1 - part.position
    return part.rows((rows_left % (stride // skip) == 0) | (part.position == 0))


def numbers_rows(line: Timeline, name: str) -> bool:
    """An index rises through the whole file, from one unit to the next, whatever rows are gone."""
    cells = line.sheet.cells[name]
    rises = cells.dtype.kind == "i" and cells.is_monotonic_increasing and cells.is_unique
    return is_index(line.sheet, name) or (rises and 1 < len(line.first) < len(cells))


def _counts_rows(fleet: Fleet, values: Values) -> bool:
    """It rises by one a row, or is an index that was shuffled: no repeats, and few holes."""
    if (values[:MIN_ROWS] % 1 != 0).any():
        return False
    dense = len(values) - 1 <= np.ptp(values) < 2 * len(values) and pd.Series(values).is_unique
    return bool(dense or (np.diff(values)[fleet.position[1:] > 0] == 1).all())


def _steady_fall(fleet: Fleet, values: Values) -> float:
    """What the column loses in a usual step, if that is the same in all lives; else 0.

    It is measured over many rows, where wear of different rates no longer rounds alike. Rises
    are left out, since a countdown starts again at failures that these lives do not count.
    """
    lag = 1 + int(SLIPS * np.median(fleet.lengths))
    fall, span = values[:-lag] - values[lag:], fleet.time[lag:] - fleet.time[:-lag]
    counted = (fleet.position[lag:] >= lag) & (values[:-lag] < np.nan_to_num(values).max())
    falling = counted & (fall > 0)
    if 2 * falling.sum() < counted.sum() or len(np.unique(values[:-lag][falling])) < FEW_LEVELS:
        return 0.0
    pace = (fall / span.clip(SAME_TIME))[counted & (fall >= 0)]
    usual = np.median(pace)
    return usual * fleet.step if np.isclose(pace, usual, 0.01, 0).mean() > MOST else 0.0


def _warns_for_a_fixed_time(fleet: Fleet, values: Values) -> bool:
    """A label such as "fails in 14 days", where the list has each failure some days off."""
    on = values == 1
    if fleet.known.sum() < MIN_ROWS / 2 or not (on | (values == 0)).all() or not on.any():
        return False
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False))
    begins, rows = edges[::2], edges[1::2] - edges[::2]
    usual, last = np.median(rows), fleet.last[fleet.known]
    lead = last - begins[np.searchsorted(begins, last, "right") - 1]
    warned = ((lead >= 0) & (lead < 2 * usual)).mean() > MOST
    is_rare = 2 * usual * len(begins) < MOST * len(on)  # else any day would follow a warning
    return bool(
        usual > 2
        and (rows == usual).sum() > MOST * max(len(rows), len(last))
        and warned
        and is_rare
    )


def _of_share(values: Values) -> ExcludedColumn | None:
    """Even wear is a function of the share of life too. Only its values tell it from a label."""
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) <= 3 or np.allclose(levels[[0, -1]], [0, 1], atol=SLIPS):
        return SHARE_LABEL
    is_percentage = np.allclose(levels[[0, -1]] / 100, [0, 1], atol=SLIPS / 2)
    return LABEL_OR_WEAR if is_percentage or (len(levels) < FEW_LEVELS and levels[0] <= 1) else None


def _follower(fleet: Fleet, keys: Iterable[Values]) -> Callable[[Values], bool]:
    """A test of whether a column is a function of any of the keys, which fall through a life."""
    distinct = {key.tobytes(): key for key in (np.round(key, 9) for key in keys)}.values()
    orders = [(key, np.argsort(key, kind="stable")) for key in distinct]

    def follows(values: Values) -> bool:
        level, levels = pd.factorize(values, use_na_sentinel=False)
        # An entry that is made only at a failure gives it away, whatever it says.
        if len(levels) > 2 and np.isnan(values).mean() > MOST and follows(np.isnan(values) * 1.0):
            return True
        is_coarse, usual = len(levels) <= FEW_LEVELS, levels[np.bincount(level).argmax()]
        # With few values, an alarm too agrees in all but a few rows. Its steps tell it apart.
        return any(
            _disagreement(values[by], usual, key[by], fleet.life[by]) <= (0 if is_coarse else SLIPS)
            or (is_coarse and _steps_together(fleet, level, key))
            for key, by in orders
        )

    return follows


def _disagreement(values: Values, usual: float, key: Values, life: np.ndarray) -> float:
    """With rows sorted by the key: the share of neighbours that no function of it explains.

    Equal keys must give one value. Where keys are seldom equal, the values must move one way.
    """
    change = np.diff(values)
    # Rows at a label's cap, or at a counter's 0, say nothing.
    telling = (np.diff(life) != 0) & ~np.isnan(change) & ((change != 0) | (values[1:] != usual))
    change, tied = change[telling], np.diff(key)[telling] == 0
    if len(change) < MIN_ROWS:
        return 1.0
    if 2 * tied.sum() > len(tied):
        return np.mean(np.abs(change[tied]) > SAME_TIME * np.nanmax(np.abs(values)))
    return min(np.mean(change > 0), np.mean(change < 0))


def _steps_together(fleet: Fleet, level: Int[np.ndarray, " rows"], key: Values) -> bool:
    """Do most lives pass through the same levels, and enter each at the same key?"""
    steps = 1 + np.flatnonzero(
        (np.diff(level) != 0) & (np.diff(key) < 0) & (fleet.position[1:] > 0)
    )
    if not 0 < 2 * len(steps) < len(level):
        return False

    def lives_with(rows: np.ndarray | slice) -> np.ndarray:
        seen = np.zeros((level.max() + 1, len(fleet.lengths)), bool)
        seen[level[rows], fleet.life[rows]] = True
        return seen.sum(axis=1)

    common = lives_with(slice(None)) >= MOST * len(fleet.lengths)
    # Each step happened between two keys. Count how many of these spans share a point.
    entered, sign = np.tile(level[steps], 2), np.repeat([1, -1], len(steps))
    order = np.lexsort((sign, np.append(key[steps], key[steps - 1]), entered))
    together = np.zeros(len(common))
    np.maximum.at(together, entered[order], np.cumsum(sign[order]))
    entries = np.bincount(level[steps], minlength=len(common))
    # An alarm that flickers has many steps where the lives end, so some fall together.
    zone = np.where(entries > together, np.sum(key <= np.quantile(key[steps], 1 - SLIPS)), len(key))
    by_chance = entries * (2 * entries / zone).clip(max=1) ** (together - 1).clip(0)
    needed = np.maximum(MOST * lives_with(steps), (1 - MOST) * len(fleet.lengths))
    # An error code may come a fixed day before each failure. It also comes on other days, briefly.
    if len(level) - np.bincount(level).max() < len(steps):
        needed = np.maximum(needed, (1 - SLIPS) * entries)
    aligned = common & (together >= needed) & (by_chance < SLIPS)
    # An alarm too goes back to the first level at each repair, so that step says nothing.
    aligned[np.bincount(level[fleet.first]).argmax()] = False
    # A gauge's last level is entered at the same key, but no other is.
    is_label = common[level].mean() > MOST and 2 * aligned.sum() > max(common.sum() - 1, 1)
    return bool(is_label and len(steps) - 2 * together[aligned].sum() < 2 * SLIPS * len(level))
