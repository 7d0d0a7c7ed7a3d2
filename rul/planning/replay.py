"""One model's part of a backtest: what it says at each review, and which units it pulls."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from ...data.fleet.fleet import SAME_TIME, Fleet
from ...data.windows import ranges
from ..curves import Curve
from ..forecast import Question
from ..method import LifeMethod
from .decisions import Rule, chance_from_now
from .worklist import answers, longest_silence

NEAR = 1e-6  # of the time between reviews: a row this near to one is at it


class Round(NamedTuple):
    """What one model is trained on, and what it replays."""

    name: str
    known: Fleet
    lives: Bool[np.ndarray, " lives"]
    start: float = -np.inf
    stop: float = np.inf


def replay(
    model: LifeMethod, rule: Rule, fleet: Fleet, played: Round, question: Question, spacing: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each unit at each review, and when the rule would have pulled each life."""
    # A row is the latest word on its unit from `begins` until `ends`.
    time, life, end = fleet.time, fleet.life, fleet.end_time[fleet.life]
    arrives = time + fleet.origin.lag
    following = np.where(np.diff(life, append=-1) == 0, np.roll(arrives, -1), np.inf)
    stale = time + longest_silence(model, fleet)
    begins = np.maximum(arrives, played.start)
    ends = np.minimum.reduce([following, end, stale, np.full(len(time), played.stop)])
    asked = played.lives[life] & (begins < ends - SAME_TIME)
    needed = np.isin(life, life[asked]) & (arrives < played.stop)
    pulls, parts = np.full(len(fleet.units), np.inf), []
    if not asked.any():
        return pd.DataFrame(
            columns=["life", "time", "p_fail", "age_p_fail", "left", "known"]
        ), pulls

    rows, history = np.flatnonzero(asked), model.read(fleet.rows(needed))
    origin = time[fleet.first][life] if np.isinf(played.start) else np.full(len(time), played.start)
    for part, columns, curve in answers(model, history, np.flatnonzero(asked[needed]), question):
        assert curve
        at = rows[part]
        due = time[at] + rule.delay(curve, fleet.age[at], begins[at] - time[at])
        pulled = (due < ends[at] - SAME_TIME) & ~columns["check"]
        np.minimum.at(pulls, life[at[pulled]], due[pulled])

        first, stop = (
            np.ceil((edge[at] - origin[at]) / spacing - NEAR).astype(int) for edge in (begins, ends)
        )
        index, review = np.repeat(np.arange(len(at)), stop - first), ranges(first, stop - first)
        at = at[index]
        now, known = origin[at] + spacing * review, fleet.known[life[at]]
        waited, left = np.maximum(now - time[at], 0), end[at] - now
        by_age = model.age_curve(fleet.age[at], curve.times)
        # A unit without an estimate is scored by age alone, so that keeping quiet wins nothing.
        alive = np.where(np.isnan(curve.alive[index]), by_age.alive, curve.alive[index])
        table = {"life": life[at], "time": now, "left": left, "known": known}
        # One that leaves the record sooner can only be seen to fail until then.
        watched = np.where(known, question.within, np.minimum(left, question.within))
        for prefix, each in (("", Curve(curve.times, alive)), ("age_", by_age)):
            table[f"{prefix}p_fail"] = chance_from_now(each, waited, question.within)
            table[f"{prefix}expected"] = chance_from_now(each, waited, watched)
        parts.append(pd.DataFrame(table))
    return pd.concat(parts, ignore_index=True), pulls
