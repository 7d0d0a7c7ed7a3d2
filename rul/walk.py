"""A walk along one unit's life, for `wearcast trace`."""

import numpy as np

from ..data.fleet.fleet import Fleet
from ..models.walk import Walk, passes_within
from .forecast import Question
from .method import LifeMethod


def walk(model: LifeMethod, fleet: Fleet, most: int, member: int, name: str | None = None) -> Walk:
    """The last passes that fit into `most` steps. `name` is a unit's."""
    life = fleet.life_of(fleet.units[0] if name is None else name)
    passes, clock = model.passes(life), life.origin.clock
    passes = passes[:, -passes_within(most, len(passes)) :]
    rows, repeats = np.unique(passes.T.ravel(), return_inverse=True)
    table = model.table(life, rows, Question.ask(model.cap))
    estimates = table[["rul", "lower", "upper"]].rename(columns={"rul": "estimate"})
    if life.known[0]:
        estimates["truth"] = life.remaining[rows].clip(max=model.cap)
    word = "date" if clock.kind == "dates" else "time"
    return Walk(
        name=f"unit {life.units[0]}",
        x=model.member_inputs(life, member)[passes],
        places=[f"{word} {clock.text(time)}" for time in life.time[rows[repeats]]],
        estimates=estimates.dropna(axis=1, how="all").iloc[repeats],
        measure=f"{clock.unit} left, capped",
    )
