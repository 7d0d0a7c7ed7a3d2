"""Scoring a model on units whose failure is known, under each protocol."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..models.method import Figures
from . import metrics
from .baselines import Survival
from .forecast import Question

PULL_LIMITS = (0.02, 0.04, 0.08, 0.16, 0.24, 0.4)  # in caps
ALPHA = 0.2
LAMBDAS = (0.5, 0.75, 0.9)
P_FAIL_BINS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)


class Protocol(NamedTuple):
    fleet: Fleet  # the lives that are scored
    cap: float  # on predictions and truth
    question: Question
    window: int  # the rows that the model wants


def scorable(fleet: Fleet, cap: float) -> Fleet:
    # A life that is sure to outlast the cap has a known capped truth, though no exact one.
    scored = fleet.known | (fleet.left >= cap)
    if not scored.any():
        raise DataError(
            f"{fleet.origin.source} does not say how long any unit had left. Pass --truth "
            "FILE, add a RUL column or a failure flag, or pass --all-failed if each last row "
            "is a failure."
        )
    return fleet.lives(scored)


def with_outcomes(rows: pd.DataFrame, protocol: Protocol, by_age: Survival) -> pd.DataFrame:
    """The forecast at every row, capped, with the truth and the answer of age alone."""
    fleet, cap, question, window = protocol
    rows[["rul", "lower", "upper"]] = rows[["rul", "lower", "upper"]].clip(upper=cap)
    return rows.assign(
        life=fleet.life,
        remaining=fleet.remaining,
        true=metrics.piecewise_linear(fleet.remaining, cap),
        known=fleet.known[fleet.life],
        last=fleet.position == fleet.lengths[fleet.life] - 1,
        fills_window=fleet.position >= window - 1,
        age_p_fail=by_age.p_fail(fleet.age, question.within),
    )


def summarise(
    rows: pd.DataFrame, protocol: Protocol, by_age: Survival, constant: float, unscored: int
) -> Figures:
    fleet, cap, question, window = protocol
    last = rows[rows["last"]]
    to_failure = bool((last["true"] == 0).all())
    # On units run to failure every last row has truth 0, which shows nothing of the rest.
    detail = rows if to_failure else last
    return {
        "protocol": f"last cycle of each unit; predictions and truth capped at {cap:g}",
        "units": len(last),
        "unscored_units": unscored,
        "cap": cap,
        **metrics.errors(last["rul"].to_numpy(), last["true"].to_numpy()),
        "rmse_interval": metrics.rmse_interval(last["rul"].to_numpy(), last["true"].to_numpy()),
        "age_rmse": metrics.rmse(
            by_age.remaining(fleet.age[fleet.last], cap), last["true"].to_numpy()
        ),
        **coverage(last),
        "level": question.level,
        "within": question.within,
        "protocols": protocols(rows, min(constant, cap), window),
        "detail_rows": "all rows" if to_failure else "last cycles",
        "bands": bands(detail, cap),
        **reliability(detail, question.within),
        "alpha_lambda": alpha_lambda(rows, fleet),
        "pull_rules": pull_rules(rows, cap),
    }


def protocols(rows: pd.DataFrame, constant: float, window: int) -> list[Figures]:
    chosen = {"last cycle": rows["last"]}
    if not rows["fills_window"][rows["last"]].all():
        chosen[f"last cycle, {window} rows or more"] = rows["last"] & rows["fills_window"]
    chosen["all windows"] = rows["fills_window"]
    found = []
    for name, mask in chosen.items():
        for truth, column, part in (
            ("capped", "true", rows[mask]),
            ("uncapped", "remaining", rows[mask & rows["known"]]),
        ):
            if len(part):
                true = part[column].to_numpy()
                plain = metrics.errors(np.full(len(true), constant), true)
                found.append(
                    {"rows": name, "truth": truth, "count": len(true)}
                    | metrics.errors(part["rul"].to_numpy(), true)
                    | {f"constant_{key}": plain[key] for key in ("rmse", "score_mean")}
                )
    return found


def coverage(rows: pd.DataFrame) -> dict[str, float | None]:
    if rows["lower"].isna().all():
        return {"coverage": None, "width": None}
    inside = (rows["lower"] <= rows["true"]) & (rows["true"] <= rows["upper"])
    return {
        "coverage": float(inside.mean()),
        "width": float((rows["upper"] - rows["lower"]).mean()),
    }


def bands(rows: pd.DataFrame, cap: float) -> list[Figures]:
    """Error, coverage and width by fifths of the cap, and at the cap."""
    found = []
    for low, high in pairwise([*np.linspace(0, cap, 6), np.inf]):
        part = rows[(rows["true"] >= low) & (rows["true"] < high)]
        if len(part):
            name = f"{low:g}–{high:g}" if high <= cap else f"{cap:g}+"
            error = metrics.rmse(part["rul"].to_numpy(), part["true"].to_numpy())
            found.append({"remaining": name, "count": len(part), "rmse": error, **coverage(part)})
    return found


def reliability(rows: pd.DataFrame, within: float) -> Figures:
    """Do units given a chance p of failing within the horizon fail that often?"""
    if rows["p_fail"].isna().all():
        return {"brier": None, "age_brier": None, "reliability": []}
    rows = rows.assign(failed=rows["remaining"] <= within)
    bins = np.digitize(rows["p_fail"], P_FAIL_BINS[1:-1])
    return {
        "brier": metrics.brier(rows["p_fail"].to_numpy(), rows["failed"].to_numpy()),
        "age_brier": metrics.brier(rows["age_p_fail"].to_numpy(), rows["failed"].to_numpy()),
        "reliability": [
            {
                "p_fail": f"{P_FAIL_BINS[k]:g}–{P_FAIL_BINS[k + 1]:g}",
                "count": len(part),
                "predicted": float(part["p_fail"].mean()),
                "observed": float(part["failed"].mean()),
            }
            for k, part in rows.groupby(bins)
        ],
    }


def alpha_lambda(rows: pd.DataFrame, fleet: Fleet) -> list[Figures]:
    """At a share λ of each life, among the lives that were observed there."""
    found = []
    for share in LAMBDAS:
        past = fleet.age >= share * fleet.lifetimes[fleet.life]
        part = rows[past & ~np.roll(past, 1) & (fleet.position > 0) & rows["known"]]
        if len(part):
            accuracy = metrics.within_alpha(part["rul"].to_numpy(), part["true"].to_numpy(), ALPHA)
            found.append(
                {"lambda": share, "alpha": ALPHA, "count": len(part), "accuracy": accuracy}
            )
    return found


def pull_rules(rows: pd.DataFrame, cap: float) -> list[Figures]:
    """What "pull when the lower bound falls under N" (without one, the estimate) would have cost.

    A failure is missed if the rule had not fired before it. A life whose record ends before
    either is undecided.
    """
    rows = rows[rows["known"]]
    bound = rows["lower"].fillna(rows["rul"])
    ends = rows[rows["last"]].set_index("life")["remaining"]
    found = []
    for threshold in cap * np.array(PULL_LIMITS):
        wasted = (
            rows[(bound < threshold) & (rows["remaining"] > 0)].groupby("life")["remaining"].first()
        )
        rest = ends.drop(wasted.index)
        found.append(
            {
                "pull_under": float(threshold),
                "pulled": len(wasted),
                "missed_failures": int((rest == 0).sum()),
                "undecided": int((rest > 0).sum()),
                "mean_life_lost": float(wasted.mean()) if len(wasted) else None,
            }
        )
    return found
