"""Columns that hold one fact about a whole life which is known only at its end.

A query that joins the readings to a register puts each unit's final life, its date of failure or
its final status on every row. A model would rest almost wholly on it, so a column is set aside
when it alone sorts the lives by their outcome. A make or a load that merely matters does not.
"""

import math
import re

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from ...files.dates import digits_format
from ...files.names import plain
from ..fleet import ExcludedColumn, Fleet

FINAL_LIFE = ExcludedColumn(
    "gives each life's final length, or its end, on every row", leaks=True, sure=False
)
FINAL_STATUS = ExcludedColumn(
    "says on every row whether the life will end in failure", leaks=True, sure=False
)
UNIT_NAME = ExcludedColumn("is another name for the unit", leaks=True, sure=False)
MOST_LIVES = 1000  # all pairs of them are compared
OUT_OF_ORDER = 0.1  # of those pairs; a rank correlation of about 0.95
CORRELATION = 0.95
TIME_UNITS = (1, 7, 12, 24, 30.4, 60, 365.25, 1000, 3600)  # of one in another
FEW_LEVELS = 8
MIN_PIECE = 6  # lives with one value, to see where they begin and end
CHANCE = 1 / 2000  # at most, that an unrelated column sorts the lives so well
WEAK_CHANCE = 1 / 25  # where it must also be in proportion, or split the lives at the right count
STATUS_SLIPS = 0.2  # of the rarer outcome
_OF_FAILURE = re.compile("fail|dead|died|broke|scrap|censor|surviv|outcome")

PerLife = Float[np.ndarray, " lives"]


def find_hindsight(fleet: Fleet) -> dict[str, ExcludedColumn]:
    found = {}
    rows = slice(None, None, 1 + len(fleet.time) // 20_000)
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        own = typical(fleet, values)
        if not _is_constant(values[rows], own[fleet.life[rows]]):
            continue
        words = fleet.categories.get(name)
        if words and 2 < len(fleet.current) == len(words) == len(np.unique(own)):
            found[name] = UNIT_NAME
        elif _tells_status(own, fleet.known, " ".join([plain(name), *map(plain, words or ())])):
            found[name] = FINAL_STATUS
        elif _tells_length(fleet, own, words is not None):
            found[name] = FINAL_LIFE
    return found


def typical(fleet: Fleet, values: Float[np.ndarray, " rows"]) -> PerLife:
    """The median of each life's first, middle and last value, which one slip cannot move."""
    middle = fleet.first + fleet.lengths // 2
    return np.median([values[at] for at in (fleet.first, middle, fleet.last)], axis=0)


def _is_constant(values: np.ndarray, own: np.ndarray) -> bool:
    """Within each life, but for a few rows or a noise that is small beside the lives' spread."""
    same = (values == own) | (np.isnan(values) & np.isnan(own))
    # A rare counter is constant too, but only where it stands at its usual 0.
    usual = pd.Series(own).mode(dropna=False)[0]
    unusual = ~(same & ((own == usual) | (np.isnan(own) & np.isnan(usual))))
    if not unusual.any() or same[unusual].mean() > 0.8:
        return bool(unusual.any())
    both = ~np.isnan(values - own)
    return bool(both.any() and np.std((values - own)[both]) < 0.05 * np.std(own[both]))


def _tells_status(own: PerLife, failed: Bool[np.ndarray, " lives"], words: str) -> bool:
    level = np.unique(own, return_inverse=True)[1]  # being empty is a value too
    if level.max() == 0:
        return False
    if level.max() >= len(own) / 4:  # such as a date of failure: only having one is the status
        level = np.isnan(own) | (own == pd.Series(own).mode()[0])
    counts = np.column_stack([np.bincount(level, failed), np.bincount(level, ~failed)])
    rarer, slips = int(counts.sum(axis=0).min()), counts.min(axis=1).sum()
    if _OF_FAILURE.search(words) and (counts[:, 0] == 0).any() and failed.any():
        return True  # with --as-of, units that bear the status have yet to fail
    ways = _log_choose(len(own), rarer) - _log_choose(len(own), int(slips))
    unlikely = ways - np.log(2) * (len(counts) - 1) * (1 + slips) > -np.log(WEAK_CHANCE)
    return bool(rarer > 0 and slips <= STATUS_SLIPS * rarer and unlikely)


def _tells_length(fleet: Fleet, own: PerLife, is_text: bool) -> bool:
    if format := None if is_text else digits_format(own):
        texts = pd.Series(own).map("{:.0f}".format)
        own = (pd.to_datetime(texts, format=format, errors="coerce") - pd.Timestamp(0)).dt.days
        own = np.asarray(own, float)
    latest = np.isin(np.arange(len(own)), fleet.current)
    for chosen in (fleet.known, np.ones(len(own), bool), latest):
        lives = np.flatnonzero(chosen & ~np.isnan(own))
        lives = lives[:: 1 + len(lives) // MOST_LIVES]
        values, end, start = own[lives], fleet.end_time[lives], fleet.time[fleet.first[lives]]
        if len(np.unique(values)) < 2 or len(lives) < 3:
            continue
        if not is_text and _gives_end(values, start, end):
            return True
        births = end - fleet.lifetimes[lives]
        for length in (end - births, end - start):
            if is_text:
                values = pd.Series(length).groupby(own[lives]).transform("median").to_numpy()
            # A running unit's age follows from its year of make, which is no hindsight.
            early = max(abs(_agreement(values, known).sum()) for known in (start, births))
            if abs(_agreement(values, length).sum()) > early and (
                _sorts(values, length, is_text)
                or (not is_text and _lies_just_beyond(values, length))
            ):
                return True
    return False


def _gives_end(values: PerLife, start: PerLife, end: PerLife) -> bool:
    """Given when each life began, is its end a straight line of the column?"""
    if len(np.unique(values)) <= np.clip(len(values) / 3, 2, FEW_LEVELS):
        return False
    known = np.column_stack([np.ones(len(start)), start - start.mean()])
    ours, theirs = (x - known @ np.linalg.lstsq(known, x)[0] for x in (values, end))
    if ours.std() < 1e-6 * values.std() or theirs.std() <= 1e-6 * end.std():
        return False
    r = np.corrcoef(ours, theirs)[0, 1]
    free = len(values) - 2 - (np.ptp(start) > 0)
    return bool(r > CORRELATION and free > 0 and max(1 - r * r, 0) ** (free / 2) < CHANCE)


def _lies_just_beyond(values: PerLife, length: PerLife) -> bool:
    """Between rare visits a life ends some while after its last row, but never before it."""
    if len(np.unique(values)) <= FEW_LEVELS or np.mean(_agreement(values, length)) < 0.5:
        return False
    beyond = values / np.array([*TIME_UNITS, *(1 / k for k in TIME_UNITS)])[:, None] - length
    low, usual = np.quantile(beyond, [0.03, 0.5], axis=1) / np.median(length)
    return bool(((low >= 0) & (low < 0.05) & (usual < 0.5)).any())


def _sorts(values: PerLife, length: PerLife, is_text: bool) -> bool:
    """Is the column the length of life, on whatever scale and however rounded?"""
    levels, counts = np.unique(values, return_counts=True)
    agree = _agreement(values, length)
    wrong, right = int((agree < 0).sum()) // 2, int((agree > 0).sum()) // 2
    # Life falls smoothly as a stress rises. Only an exact order shows something like 1 / life.
    if wrong > OUT_OF_ORDER * (wrong + right) and right > 0:
        return False
    orders = math.lgamma(len(values) + 1) - sum(math.lgamma(n + 1) for n in counts)
    orders -= math.lgamma(len(counts) + 1) if is_text else 0  # its values were put in order
    evidence = orders - _log_choose(min(wrong, right) + len(values) - 1, len(values) - 1)
    pieces = pd.Series(length).groupby(values).agg(["min", "max", "size"])
    if not is_text and evidence > -np.log(WEAK_CHANCE) and _is_rounded(pieces):
        return True
    if evidence < -np.log(CHANCE) or len(levels) > min(FEW_LEVELS, len(values) / 3):
        return bool(evidence >= -np.log(CHANCE))
    # A few values may be makes or loads. Their lives form clusters, where the pieces of one
    # range adjoin.
    low, high, size = pieces.sort_values("min").to_numpy().T
    full = np.minimum(size[1:], size[:-1]) >= MIN_PIECE
    adjoin = (low[1:] - high[:-1] < 0.1 * (high[1:] - low[:-1]))[full]
    return bool(full.any() and adjoin.all() and min(wrong, right) <= 0.01 * (wrong + right))


def _is_rounded(pieces: pd.DataFrame) -> bool:
    """Given the shortest and longest life of each value: does one scale round each to its own?"""
    levels, low, high = pieces.index.to_numpy(), pieces["min"], pieces["max"]
    if len(levels) < 3 or low.min() <= 0:
        return False
    grid = np.diff(levels).min()
    return any(
        0 < ((levels - grid * k) / low).max() <= ((levels + grid * (1 - k)) / high).min()
        for k in (0, 0.5, 1)  # down, to the nearest, or up
    )


def _agreement(a: PerLife, b: PerLife) -> np.ndarray:
    """For each pair of lives: 1 if both put it in the same order, -1 if not, 0 for a tie."""
    return _signs(a) * _signs(b)


def _signs(values: PerLife) -> np.ndarray:
    """Of the difference within each pair."""
    return (values[:, None] > values).astype(np.int8) - (values[:, None] < values)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
