"""How a job's results are shown. Matplotlib is imported only when a page is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ..eval import Evaluation
from ..models.method import Figures, Method, Prediction, Walk
from .text import Section


@dataclass(frozen=True)
class View[M: Method, P: Prediction]:
    predictions: Callable[[M, P, int | None], list[Section]]  # with so many rows, or all
    prediction_page: Callable[[M, P, str], str]  # the text is the data's name
    evaluation: Callable[[Figures], list[Section]]
    evaluation_page: Callable[[M, Evaluation, str], str]
    rounded: Callable[[M, pd.DataFrame], pd.DataFrame] = lambda _, table: table  # for CSV and JSON
    walk: Callable[..., Walk] | None = None  # for `trace`, if the job has networks
