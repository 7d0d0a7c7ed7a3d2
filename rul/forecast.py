"""What is asked of a model of remaining life, and what it answers.

A method gives an `Estimate`. The model checks it, and makes a `Forecast` of it. The work list, the
spares, the tables and the pages are all functions of that forecast.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ..data.fleet.fleet import Fleet
from ..errors import SettingError
from ..models.notes import Note, join_notes
from .age import AgeAlone
from .curves import Curve, Curves, Grid
from .metrics import Times, Values

LEVEL = 0.9

Rows = Int[np.ndarray, " n"]  # positions among a fleet's rows, in rising order
Columns = dict[str, np.ndarray]  # of a table, by name


class Question(NamedTuple):
    within: float  # the horizon of p_fail
    level: float  # of the interval
    times: Times | None = None  # of the survival curves; None for those of the model's grid

    @classmethod
    def ask(cls, cap: float, within: float | None = None, level: float = LEVEL) -> Self:
        within = cap / 4 if within is None else within
        if not 0 <= within < cap:
            raise SettingError(
                f"`--within` is {within:g}, but the model cannot see past its cap: give a value "
                f"from 0 to below {cap:g}, or train with a larger `--cap`."
            )
        if not 0 < level < 1:
            raise SettingError(
                f"`--level` is {level:g}: give a share between 0 and 1, such as 0.9."
            )
        return cls(float(within), level)


class Estimate(NamedTuple):
    """A method's own answer at some rows. Only `rul` is needed."""

    rul: Values
    lower: Values | float = np.nan
    upper: Values | float = np.nan
    curves: Curves | None = None  # P(failed by then), at each of the question's times
    checks: Sequence[Note] = ()  # for each row: what its answer cannot rest on
    notes: Iterable[Note] = ()  # for each life: what is odd about its latest readings


@dataclass(frozen=True)
class Forecast:
    """The answers at some rows of a fleet. Each counts from its own row, until `after` moves it."""

    fleet: Fleet
    rows: Rows
    question: Question
    columns: Columns  # rul, lower, upper, at_cap, p_fail, within, note and check, at each row
    curve: Curve | None  # None if the model gives no chances
    drivers: Float[np.ndarray, "lives columns"]  # the life that each column takes away
    # What a plan needs to know of the model.
    grid: Grid
    step: float  # the usual time between two rows in training
    by_age: AgeAlone
    failures_seen: int | None  # on which the chances rest

    def after(self, waited: Values) -> Self:
        """The forecast for units that are still running `waited` after their rows, from then on."""
        moved, columns = waited > 0, self.columns
        if not moved.any():
            return self
        if self.curve is None:
            later = {"rul": np.maximum(columns["rul"] - waited * ~columns["at_cap"], 0)}
            return replace(self, columns=columns | later)
        curve, (within, level, _) = self.curve.after(waited), self.question
        summary = self.grid.summary(1.0 - curve.alive.astype(float), level)
        later = {name: values[:, 0] for name, values in summary.items()}
        later["p_fail"] = self.curve.chance(waited, within)
        columns = columns | {
            name: np.where(moved & ~np.isnan(columns[name]), values, columns[name])
            for name, values in later.items()
        }
        return replace(
            self, columns=columns | {"at_cap": columns["rul"] >= self.grid.cap}, curve=curve
        )

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.labels | self.columns)

    @property
    def labels(self) -> Columns:
        """Each row's unit and time, as the user wrote them."""
        fleet, rows = self.fleet, self.rows
        time = fleet.origin.clock.show(fleet.time[rows])
        return {"unit": fleet.units[fleet.life[rows]], "time": time}


def note_column(
    fleet: Fleet, rows: Rows, checks: list[Note], notes: list[Note], always: str
) -> np.ndarray:
    """Notes tell the present state of a life, so only its last row gets more than `always`."""
    life, ends = fleet.life[rows], np.searchsorted(rows, fleet.last).clip(max=len(rows) - 1)
    notes = [
        Note("it has failed", fleet.ended & fleet.known),
        Note("it was replaced, and has no reading since", fleet.ended & ~fleet.known),
        *(check._replace(applies=check.applies[ends]) for check in checks),
        *notes,
        Note(always, np.full(len(ends), bool(always))),
    ]
    return np.where(
        rows == fleet.last[life], np.array(join_notes(notes, len(ends)), object)[life], always
    )
