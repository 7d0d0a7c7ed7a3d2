"""Labels that were derived from remaining life, but are wrong in a few rows.

The rows of all lives are sorted by how near they are to their end. A label then moves one way,
and steps at the same place for every life. A sensor or an alarm steps early in one life and late
in another, so around the step about half of its rows are out of order.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

MIN_LIVES = 3
MANY_LIVES = 8  # fewer may step together by chance; only slips elsewhere then show a label
MIN_ROWS = 50
FEW_LEVELS = 20
SLIPS = 0.08  # of all rows
SLIPS_AT_STEP = 0.13  # of the rows beside a step
IN_ORDER = 0.8  # of three neighbours; noise gives a third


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
    if lives < MIN_LIVES or len(key) < MIN_ROWS:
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
    if telling.sum() < 2 * MIN_ROWS:
        return False
    return bool(max(rising[telling].mean(), falling[telling].mean()) >= IN_ORDER)
