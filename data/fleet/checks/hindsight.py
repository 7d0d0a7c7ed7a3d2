"""Columns that hold one value for a whole life, which may have been known only at its end.

A query that joins the readings to a register puts each unit's final life, its date of failure or
its final status on every row. A make or a load also holds one value, and may decide the life. So
a column is left out if it repeats the outcome, and is a question if it only sorts the lives by it.
"""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...files.columns import has_role
from ...files.names import loose
from ..fleet import ExcludedColumn, Fleet
from ..outcomes.marks import FAILED

UNDECIDED: dict[str, Any] = {"leaks": True, "sure": False, "ask": True}
FINAL_LIFE = ExcludedColumn(
    "gives each life's final length, or its end, on every row", leaks=True, sure=False
)
FINAL_STATUS = ExcludedColumn(
    "says on every row whether the life will end in failure", leaks=True, sure=False
)
UNIT_NAME = ExcludedColumn("is another name for the unit", leaks=True, sure=False)
OUTCOME_OR_SETTING = ExcludedColumn(
    "alone sorts the lives by their outcome, as a setting may, or a fact that was added afterwards",
    **UNDECIDED,
)
CLOSE = 0.95  # a correlation, or a share
CHANCE = 1 / 2000  # at most, that an unrelated column follows the lives' lengths so closely
STATUS_CHANCE = 1 / 25  # that it splits them into the failed and the others
FEW_LEVELS = 8  # as a test's loads or a fleet's makes have
TIME_UNITS = np.array([7, 12, 24, 60, 365.25])  # of one in another

PerLife = Float[np.ndarray, " lives"]


def find_hindsight(fleet: Fleet) -> dict[str, ExcludedColumn]:
    leaks = {}
    rows, middle = slice(None, None, 1 + len(fleet.time) // 20_000), (fleet.first + fleet.last) // 2
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        # One slip cannot move the median of a life's first, middle and last value.
        own = np.median([values[at] for at in (fleet.first, middle, fleet.last)], axis=0)
        if not _is_constant(values[rows], own[fleet.life[rows]]):
            continue
        words = fleet.categories.get(name, ())
        why = _tells_status(fleet, own, words) or _tells_length(fleet, own, bool(words))
        if 2 < len(fleet.current) == len(words) == len(np.unique(own)):
            leaks[name] = UNIT_NAME
        elif why and not (why.ask and has_role(name, "setting")):  # else its name decides
            leaks[name] = why
    return leaks


def _is_constant(values: np.ndarray, own: np.ndarray) -> bool:
    """Within each life, but for a few rows. A rare counter is so only at its usual 0."""
    values, own = np.nan_to_num([values, own], nan=np.inf)
    same = values == own
    unusual = ~same | (own != pd.Series(own).mode()[0])
    return bool(unusual.any() and same[unusual].mean() > 0.8)


def _tells_status(fleet: Fleet, own: PerLife, words: tuple[str, ...]) -> ExcludedColumn | None:
    failed, (levels, level) = fleet.known, np.unique(own, return_inverse=True)
    if failed.all() or not failed.any() or len(levels) == 1:
        return None
    # With --as-of, some units that bear the word "failed" have yet to fail.
    if all(
        words and k >= 0 and re.fullmatch(FAILED, loose(words[int(k)])) for k in set(own[failed])
    ):
        return FINAL_STATUS
    if len(levels) > len(own) / 4:  # such as the cost of a repair: only having one is the status
        level = np.isnan(own) | (own == pd.Series(own).mode()[0])
    elif not words and levels.min() > FEW_LEVELS:  # 150, 195 and 237 are no codes of a status
        return None
    counts = np.column_stack([np.bincount(level, failed), np.bincount(level, ~failed)])
    rarer, slips = int(counts.sum(axis=0).min()), int(counts.min(axis=1).sum())
    # Of all the ways to choose which lives fail, how many would it match as well?
    matched = math.comb(len(own), slips) * 2 ** ((len(counts) - 1) * (1 + slips))
    if slips > rarer / 5 or matched / math.comb(len(own), rarer) > STATUS_CHANCE:
        return None
    # Units that a setting spared have outlasted the failures. Others are merely younger.
    outlast = np.median(fleet.lifetimes[~failed]) > np.quantile(fleet.lifetimes[failed], CLOSE)
    return OUTCOME_OR_SETTING if outlast else FINAL_STATUS


def _tells_length(fleet: Fleet, own: PerLife, is_text: bool) -> ExcludedColumn | None:
    """Among the failed lives; then among all, and the current ones, whose end is the export's."""
    latest = np.isin(np.arange(len(own)), fleet.current)
    for chosen in (fleet.known, fleet.lengths > 0, latest):
        lives = chosen & ~np.isnan(own)
        values, end, length = own[lives], fleet.end_time[lives], fleet.lifetimes[lives]
        levels = len(np.unique(values))
        is_designed = levels <= min(FEW_LEVELS, len(values) / 2)
        if levels < 2 or (is_text and not is_designed):
            continue
        if is_text:
            values = pd.Series(length).groupby(values).transform("median").to_numpy()
        # A running unit's age follows from its year of make, which is no hindsight.
        start = np.column_stack([np.ones(len(end)), end - length, fleet.time[fleet.first[lives]]])
        straight = _correlation(values, end, start)
        ranks = pd.DataFrame([values, length]).rank(axis=1).to_numpy()
        ranked = _correlation(ranks[0], ranks[1], start)
        is_cut = any(_is_cut_from(values, whole, is_designed) for whole in (length, end))
        if is_cut and straight > 0.9 and 2 * levels > FEW_LEVELS and not is_text:
            return FINAL_LIFE
        if not is_designed and (
            straight > 1 - CHANCE or (ranked > 0.5 and _ends_at(values, length))
        ):
            return FINAL_LIFE
        is_close = is_cut and ranked if is_designed else max(straight, abs(ranked)) > CLOSE
        if is_close and chosen is fleet.known and len(values) >= FEW_LEVELS:
            return OUTCOME_OR_SETTING
    return None


def _correlation(a: PerLife, b: PerLife, given: Float[np.ndarray, "lives k"]) -> float:
    """The partial correlation, or 0 if chance could have given it."""
    rest = [x - given @ np.linalg.lstsq(given, x - x.mean())[0] - x.mean() for x in (a, b)]
    free = len(a) - 1 - np.linalg.matrix_rank(given)
    if min(rest[0].std() - CHANCE * a.std(), rest[1].std() - CHANCE * b.std(), free) <= 0:
        return 0.0
    r = np.corrcoef(rest)[0, 1]
    return r if max(1 - r * r, 0) ** (free / 2) < CHANCE else 0.0


def _is_cut_from(values: PerLife, whole: PerLife, is_designed: bool) -> bool:
    """Is it `whole`, rounded or in classes? The lives of a few loads form clusters instead."""
    order = np.lexsort((values, whole))
    rises, gaps = np.diff(values[order]), np.diff(whole[order])
    if (rises < 0).any() or not rises.any():
        return False
    return bool(not is_designed or np.quantile(gaps[rises > 0], 0.25) < np.ptp(whole) / FEW_LEVELS)


def _ends_at(values: PerLife, length: PerLife) -> bool:
    """Is it the life in some unit of time? Between rare visits, a life ends after its last row."""
    beyond = values / np.array([1, *TIME_UNITS, *1 / TIME_UNITS])[:, None] - length
    low, usual = np.quantile(beyond, [1 - CLOSE, 0.5], axis=1)
    return bool(
        ((np.abs(low) < (1 - CLOSE) * np.median(length)) & (2 * usual < length.mean())).any()
    )
