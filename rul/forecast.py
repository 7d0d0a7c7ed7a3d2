"""What is asked of a model of remaining life, and the table that it answers with."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..data.fleet.fleet import Fleet
from ..errors import SettingError
from ..models.method import Prediction
from .metrics import Values

LEVEL = 0.9

Columns = dict[str, np.ndarray]  # rul, lower, upper, at_cap, p_fail and within, each (n,)


class Question(NamedTuple):
    within: float  # the horizon of p_fail
    level: float  # of the interval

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


@dataclass(frozen=True)
class Ranking(Prediction):
    fleet: Fleet
    question: Question
    every_cycle: bool
    cost_ratio: float | None


def without_interval(rul: Values, cap: float) -> Columns:
    empty = np.full(len(rul), np.nan)
    return {
        "rul": rul,
        "lower": empty,
        "upper": empty,
        "at_cap": rul >= cap,
        "p_fail": empty,
        "within": empty,
    }
