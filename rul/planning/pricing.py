"""What a way of replacing units would have cost on lives whose end is on record.

A life runs until it is pulled, fails, or leaves the record. Leaving the record costs nothing, so a
replacement that was really made counts for no policy.
"""

import numpy as np
from jaxtyping import Float

from ...data.fleet.fleet import SAME_TIME, Fleet
from ...models.method import Figures

FIXED_AGES = 500  # tried at most

Pulls = Float[np.ndarray, " lives"]  # the time at which each life is replaced; infinite for never


def price(fleet: Fleet, pulls: Pulls, start: float, ratio: float) -> Figures:
    """The cost per unit of running time after `start`, in planned replacements."""
    entry, end = np.maximum(fleet.time[fleet.first], start), fleet.end_time
    pulls, present = np.maximum(pulls, entry), end > entry
    pulled = present & (pulls < end - SAME_TIME)
    failures = int(np.sum(present & fleet.known & ~pulled))
    running = float(np.sum((np.minimum(pulls, end) - entry)[present]))
    cost = (pulled.sum() + ratio * failures) / running if running else np.inf
    return {
        "cost": float(cost),
        "planned": int(pulled.sum()),
        "failures": failures,
        "running_time": running,
    }


def compare(fleet: Fleet, pulls: Pulls, start: float, ratio: float, within: float) -> Figures:
    """The rule that made `pulls`, beside running to failure and the best fixed age in hindsight."""
    end, never = fleet.end_time, np.full(len(pulls), np.inf)
    failed, born = fleet.known & (end > start), (fleet.time - fleet.age)[fleet.first]
    # Between two failures a later age is always cheaper, so the best is just before one.
    ages = np.unique(fleet.lifetimes[failed]) - 1e-3 * fleet.step
    ages = np.append(ages[:: 1 + len(ages) // FIXED_AGES], np.inf)
    fixed = [price(fleet, born + age, start, ratio) for age in ages]
    best = int(np.argmin([each["cost"] for each in fixed]))
    rule, to_failure = price(fleet, pulls, start, ratio), price(fleet, never, start, ratio)

    lead = end - pulls  # negative if it was not pulled in time
    caught = failed & (lead > SAME_TIME)
    return {
        "cost_ratio": ratio,
        "failures": int(failed.sum()),
        "caught": int(caught.sum()),
        "lead_time": float(np.median(lead[caught])) if caught.any() else None,
        "false_pulls": int(np.sum(~fleet.known & (lead >= within) & (lead > SAME_TIME))),
        "best_age": float(ages[best]) if np.isfinite(ages[best]) else None,
        "saving": 1 - rule["cost"] / fixed[best]["cost"]
        if 0 < fixed[best]["cost"] < np.inf
        else None,
        "policies": [
            {"policy": "the model's rule"} | rule,
            {"policy": "best fixed age"} | fixed[best],
            {"policy": "run to failure"} | to_failure,
        ],
    }
