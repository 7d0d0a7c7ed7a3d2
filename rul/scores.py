"""The figures that `eval` and training both give, from a table of forecasts beside outcomes.

The table has rul, lower, upper and p_fail, and age_rul and age_p_fail from age alone.
"""

import numpy as np
import pandas as pd

from ..models.method import Figures
from .censoring import Outcomes
from .forecast import Question
from .metrics import Values, piecewise_linear


def rmse(predicted: pd.Series | Values | float, outcomes: Outcomes, cap: float) -> float | None:
    errors = np.asarray(predicted) - piecewise_linear(outcomes.left, cap)
    mean = outcomes.mean(errors**2, cap)
    return None if mean is None else mean**0.5


def coverage(table: pd.DataFrame, outcomes: Outcomes, cap: float) -> dict[str, float | None]:
    if table["lower"].isna().all():
        return {"coverage": None, "width": None}
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    true = piecewise_linear(outcomes.left, cap)
    return {
        "coverage": outcomes.mean((lower <= true) & (true <= upper), cap),
        "width": outcomes.mean(np.nan_to_num(upper - lower), cap),
    }


def chances(table: pd.DataFrame, outcomes: Outcomes, within: float, rows_within: float) -> Figures:
    """The Brier score of p_fail, and the failures that it promised beside those that happened.

    A failure shows at several rows, so both counts are scaled until each counts once. If none
    happened, it would have shown at `rows_within`.
    """
    if table["p_fail"].isna().all():
        return dict.fromkeys(("brier", "age_brier", "expected", "happened"))
    p_fail, happened = table["p_fail"].to_numpy(), outcomes.happened(within)
    weights, failures = outcomes.weights(within), len(np.unique(outcomes.life[happened]))
    rows_of_one = weights @ happened / failures if failures else rows_within
    return {
        "brier": outcomes.brier(p_fail, within),
        "age_brier": outcomes.brier(table["age_p_fail"].to_numpy(), within),
        "expected": float(weights @ p_fail / rows_of_one),
        "happened": failures,
    }


def figures(
    table: pd.DataFrame, outcomes: Outcomes, cap: float, question: Question, rows_within: float
) -> Figures:
    # Most units of a young fleet are at the cap, and only p_fail tells them apart.
    risk = table["p_fail"].fillna(0).to_numpy() * 1e-6 - table["rul"].to_numpy() / cap
    return {
        "rmse": rmse(table["rul"], outcomes, cap),
        "age_rmse": rmse(table["age_rul"], outcomes, cap),
        **coverage(table, outcomes, cap),
        **chances(table, outcomes, question.within, rows_within),
        "concordance": outcomes.concordance(risk, cap),
    }
