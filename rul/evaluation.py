"""Scoring a model under each protocol. Running units count, weighted for censoring."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..errors import DataError
from ..models.method import Figures
from . import censoring, metrics
from .censoring import Outcomes
from .forecast import Question

PULL_LIMITS = (0.02, 0.04, 0.08, 0.16, 0.24, 0.4)  # in caps
FALSE_PULL = 0.5  # a pull is false if the unit ran on for this share of the cap
BOOTSTRAPS = 1000
ALPHA = 0.2
LAMBDAS = (0.5, 0.75, 0.9)
P_FAIL_BINS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
NASA_CAPS = (25, 250)  # in cycles; equation 16 is scaled for lives of about this length


class Protocol(NamedTuple):
    fleet: Fleet
    cap: float  # on predictions and truth
    question: Question
    window: int  # the rows that the model wants

    @property
    def last_cycles(self) -> bool:
        """Is the life after each unit's last row given, as in C-MAPSS? Else all rows count."""
        foretold = (self.fleet.left > 0) & ~self.fleet.ended
        return bool(foretold.any())

    @property
    def has_nasa_score(self) -> bool:
        in_cycles = self.fleet.origin.clock.kind != "dates" and self.fleet.step == 1
        return (
            in_cycles and bool(self.fleet.known.all()) and NASA_CAPS[0] <= self.cap <= NASA_CAPS[1]
        )


def check_scorable(fleet: Fleet) -> None:
    if not (fleet.origin.has_outcomes or fleet.known.any() or fleet.left.any()):
        raise DataError(
            f"{fleet.origin.source} does not say how long any unit had left. Pass `--truth` "
            "FILE, add a RUL column or a failure flag, or pass `--all-failed` if each last row "
            "is a failure."
        )


def with_outcomes(rows: pd.DataFrame, protocol: Protocol) -> pd.DataFrame:
    """The forecast at every row, capped, with its truth. That is NaN where censoring hides it."""
    fleet, cap, _, window = protocol
    lives, weight = ["rul", "lower", "upper", "age_rul"], Outcomes.of(fleet).weights(cap)
    rows[lives] = rows[lives].clip(upper=cap)
    return rows.assign(
        life=fleet.life,
        remaining=fleet.remaining,
        true=np.where(weight > 0, metrics.piecewise_linear(fleet.remaining, cap), np.nan),
        weight=weight,
        known=fleet.known[fleet.life],
        ended=fleet.ended[fleet.life],
        last=fleet.position == fleet.lengths[fleet.life] - 1,
        fills_window=fleet.position >= window - 1,
    )


def outcomes_of(rows: pd.DataFrame) -> Outcomes:
    left, known, life = (rows[key].to_numpy() for key in ("remaining", "known", "life"))
    return Outcomes(left, known, life, life, np.ones(len(rows)))


def answered(rows: pd.DataFrame) -> pd.DataFrame:
    """Where there is no estimate, age alone is scored, and the interval counts as a miss."""
    stand_in = {"rul": rows["age_rul"]}
    return rows.fillna(
        stand_in | ({"p_fail": rows["age_p_fail"]} if rows["p_fail"].notna().any() else {})
    )


def summarise(rows: pd.DataFrame, protocol: Protocol, constant: float) -> Figures:
    fleet, cap, question, _ = protocol
    pulls, rows, unanswered = pull_rules(rows, cap), answered(rows), rows["rul"].isna()
    scored = rows[rows["last"]] if protocol.last_cycles else rows
    name = "last cycle of each unit" if protocol.last_cycles else "every row of each unit"
    name += "" if fleet.known.all() else ", weighted for censoring"
    outcomes = outcomes_of(scored)
    rows_within = 1 if protocol.last_cycles else 1 + question.within / fleet.step
    return {
        "protocol": f"{name}; predictions and truth capped at {cap:g}",
        "units": len(fleet.units),
        "running_units": int((~fleet.known).sum()),
        "no_estimate": int(unanswered[scored.index].sum()),
        "cap": cap,
        **censoring.figures(scored, outcomes, cap, question.within, rows_within),
        **errors(scored["rul"], outcomes, cap, protocol.has_nasa_score and protocol.last_cycles),
        "rmse_interval": rmse_interval(scored, outcomes, cap),
        "level": question.level,
        "within": question.within,
        "protocols": protocols(rows, min(constant, cap), protocol),
        "detail_rows": "last cycles" if protocol.last_cycles else "all rows",
        "bands": bands(scored, cap),
        "predicted_bands": bands(scored, cap, "rul"),
        "reliability": reliability(scored, question.within),
        "alpha_lambda": alpha_lambda(rows, fleet),
        "pull_rules": pulls,
    }


def errors(predicted: pd.Series | float, outcomes: Outcomes, cap: float, nasa: bool) -> Figures:
    """The RMSE, and NASA's score if that is meaningful."""
    true = metrics.piecewise_linear(outcomes.left, cap)
    mean = metrics.score(np.full(len(true), predicted), true) if nasa else None
    rmse = censoring.rmse(predicted, outcomes, cap)
    return {"rmse": rmse, "score_sum": mean and mean * len(true), "score_mean": mean}


def rmse_interval(rows: pd.DataFrame, outcomes: Outcomes, cap: float) -> tuple[float, float] | None:
    """At 95 %, by a bootstrap over the lives, since the rows of one life err together."""
    weights = outcomes.weights(cap)
    squares = weights * (rows["rul"].to_numpy() - np.minimum(outcomes.left, cap)) ** 2
    sums, totals = (np.bincount(outcomes.life, values) for values in (squares, weights))
    if not weights.any():
        return None
    # Importing SciPy's bootstrap would take longer than all of `eval`'s arithmetic.
    rng, lives = np.random.default_rng(0), np.flatnonzero(totals)
    draws = (rng.choice(lives, len(lives)) for _ in range(BOOTSTRAPS))
    errors = [np.sqrt(sums[drawn].sum() / totals[drawn].sum()) for drawn in draws]
    return tuple(np.quantile(errors, [0.025, 0.975]).tolist())


def protocols(rows: pd.DataFrame, constant: float, protocol: Protocol) -> list[Figures]:
    last, full, all_known = rows["last"], rows["fills_window"], rows["known"].all()
    chosen = {}
    # Without a truth after it, a last row is a failure or unknown, and tells nothing by itself.
    if protocol.last_cycles or all_known:
        chosen["last cycle"] = rows[last]
        if not full[last].all():
            chosen[f"last cycle, {protocol.window} rows or more"] = rows[last & full]
    chosen["all windows"] = rows[full]
    caps = {"capped": protocol.cap, "uncapped": np.inf} if all_known else {"capped": protocol.cap}
    table = []
    for (name, part), (truth, cap) in product(chosen.items(), caps.items()):
        if len(part):
            model, plain = (
                errors(predicted, outcomes_of(part), cap, protocol.has_nasa_score)
                for predicted in (part["rul"], constant)
            )
            table.append(
                {"rows": name, "truth": truth, "count": len(part), **model}
                | {"constant_rmse": plain["rmse"], "constant_score_mean": plain["score_mean"]}
            )
    return table


def bands(rows: pd.DataFrame, cap: float, by: str = "true") -> list[Figures]:
    """Error, coverage and width by fifths of the cap, and at the cap; `by` "true" or "rul"."""
    outcomes, table = outcomes_of(rows).settled(cap), []
    for low, high in pairwise([*np.linspace(0, cap, 6), np.inf]):
        inside = rows[by].between(low, high, "left").to_numpy() & (outcomes.weight > 0)
        if len(part := rows[inside]):
            name = f"{low:g}–{high:g}" if high <= cap else f"{cap:g}+"
            band = {"remaining" if by == "true" else "predicted": name, "count": len(part)}
            band["rmse"] = censoring.rmse(part["rul"], outcomes[inside], cap)
            table.append(band | censoring.coverage(part, outcomes[inside], cap))
    return table


def reliability(rows: pd.DataFrame, within: float) -> list[Figures]:
    """Do units given a chance p of failing within the horizon fail that often?"""
    outcomes = outcomes_of(rows)
    shares = pd.DataFrame({"predicted": rows["p_fail"], "observed": outcomes.happened(within)})
    shares = shares.assign(weight=outcomes.weights(within)).dropna().query("weight > 0")
    return [
        {"p_fail": "{:g}–{:g}".format(*P_FAIL_BINS[k : k + 2]), "count": len(part)}
        | {
            name: float(np.average(part[name], weights=part["weight"]))
            for name in ("predicted", "observed")
        }
        for k, part in shares.groupby(np.digitize(shares["predicted"], P_FAIL_BINS[1:-1]))
    ]


def alpha_lambda(rows: pd.DataFrame, fleet: Fleet) -> list[Figures]:
    """α-λ accuracy: the share of estimates within ±α of the truth, at a share λ of the life.

    It counts the failed lives that were observed there.
    """
    table = []
    for share in LAMBDAS:
        past = fleet.age >= share * fleet.lifetimes[fleet.life]
        part = rows[past & ~np.roll(past, 1) & (fleet.position > 0) & rows["known"]]
        if len(part):
            accuracy = float(np.mean((part["rul"] - part["true"]).abs() <= ALPHA * part["true"]))
            table.append(
                {"lambda": share, "alpha": ALPHA, "count": len(part), "accuracy": accuracy}
            )
    return table


def pull_rules(rows: pd.DataFrame, cap: float) -> list[Figures]:
    """What "pull when the lower bound falls under N" (without one, the estimate) would have cost.

    A failure is missed if the rule had not fired before it. A pull is false if the unit then ran
    on for FALSE_PULL caps. A life whose record ends before any of that shows is undecided.
    """
    bound, ends = rows["lower"].fillna(rows["rul"]), rows[rows["last"]].set_index("life")
    table = []
    for threshold in cap * np.array(PULL_LIMITS):
        fired = (bound < threshold) & ((rows["remaining"] > 0) | ~rows["known"])
        pulls = rows[fired].groupby("life")[["remaining", "known"]].first()
        rest, false = ends.drop(pulls.index), pulls["remaining"] >= FALSE_PULL * cap
        missed = int((rest["known"] & rest["ended"]).sum())
        lost = pulls["remaining"][pulls["known"]]
        table.append(
            {
                "pull_under": float(threshold),
                "pulled": len(pulls),
                "false_pulls": int(false.sum()),
                "missed_failures": missed,
                "undecided": len(rest) - missed + int((~false & ~pulls["known"]).sum()),
                "mean_life_lost": float(lost.mean()) if len(lost) else None,
            }
        )
    return table
