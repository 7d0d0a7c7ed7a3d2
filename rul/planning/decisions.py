"""When to replace a unit, by the rule that minimises the fleet's cost per unit of running time.

A planned replacement costs 1, and a failure R. Let g be the cost per unit of time that the fleet
reaches with the best fixed age: that is what a unit's running time is worth. For a unit with the
survival curve S, waiting for a time τ then adds the cost

    J(τ) = (R − 1) (1 − S(τ)) − g ∫₀^τ S(t) dt

and the unit is due at the τ where J is least. This is one step of policy iteration on a renewal
process, so with true curves it is never dearer than the best fixed age. To put a replacement off
until the next review costs the least J from then on, less the least J of all.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from ...data.files.names import listing, loose
from ...data.fleet.fleet import SAME_TIME, Fleet
from ...errors import SettingError
from ...models.method import Figures
from ..curves import Curve, Grid
from ..forecast import Forecast
from ..metrics import Times, Values

MAX_RATIO = 1e9
AGES = 2000  # at which the fixed ages are priced
LONGEST_LIFE = 1000  # times the oldest age in training; a fleet that hardly fails lives that long
EXTINCT = 1e-6  # a share of survivors that is too small to divide by
AT_RISK = 0.05  # a chance of failure that is worth a planner's notice
BARELY_RUN = 0.1  # an age below this share of the cap
ROWS_AT_ONCE = 2**14  # whose costs are worked out together, which bounds memory
FIXED_AGES = 500  # tried at most, in the search for the best in hindsight

Pulls = Float[np.ndarray, " lives"]  # the time at which each life is replaced; infinite for never


type CostRatio = float | str | Mapping[str, float]


def read_cost_ratio(
    given: CostRatio, part: str | None = None, parts: Collection[str] = ()
) -> float:
    """One part's ratio, from a number, a mapping by part, or text such as "10,seal=5".

    `parts` are all that the model has. A number without a name serves those that are not named.
    """
    if isinstance(given, Mapping):
        by_part: dict[str, Any] = dict(given)
    else:
        by_part = dict(item.rpartition("=")[::2] for item in str(given).split(","))
    by_part = {loose(name): ratio for name, ratio in by_part.items()}
    names = list(parts or filter(None, [part]))
    if unknown := by_part.keys() - {"", *map(loose, names)}:
        remedy = f"Its parts are {listing(names)}." if names else "Give one number, such as 10."
        raise SettingError(
            f"`--cost-ratio` names {min(unknown)!r}, which is no part of the model. {remedy}"
        )
    ratio = by_part.get(loose(part or ""), by_part.get(""))
    if ratio is None:
        raise SettingError(
            f"`--cost-ratio` gives none for {part!r}. Name each part, or add a number for the rest."
        )
    with suppress(ValueError):
        if 1 <= float(ratio) <= MAX_RATIO:
            return float(ratio)
    raise SettingError(
        f"`--cost-ratio` is {ratio}: give what a failure costs in planned replacements, such as "
        "10. It must be 1 or more."
    )


@dataclass(frozen=True)
class Rule:
    ratio: float  # R
    rate: float  # g
    ages: Float[np.ndarray, " ages"]
    alive: Float[np.ndarray, " ages"]  # the share of new units that outlive each
    prospects: Float[np.ndarray, " ages"]  # the least J of a unit of each age, from age alone

    @classmethod
    def fit(cls, ratio: float, from_new: Callable[[Values], Values], oldest: float) -> Self:
        """`from_new` gives the share of new units that outlive each age."""
        beyond = oldest * np.geomspace(1, LONGEST_LIFE, AGES // 2)
        ages = np.append(np.linspace(0, oldest, AGES, endpoint=False), beyond)
        alive = from_new(ages)
        risk, running = (ratio - 1) * (1 - alive), _running_time(ages, alive)
        rate = float(np.min((1 + risk[1:]) / running[1:]))
        cost = risk - rate * running
        least_from_then = np.minimum.accumulate(cost[::-1])[::-1]
        return cls(ratio, rate, ages, alive, (least_from_then - cost) / np.maximum(alive, EXTINCT))

    @classmethod
    def for_forecast(cls, forecast: Forecast, ratio: float) -> Self:
        by_age = forecast.by_age
        return cls.fit(ratio, lambda ages: by_age.curve(np.zeros(1), ages).alive[0], by_age.oldest)

    def decide(self, curve: Curve, age: Values, within: float) -> tuple[Values, Values]:
        """The time until each unit is due, and what it costs to put that off to `within` or later.

        The time is infinite if it lies past the cap, or if the unit's curve is NaN.
        """
        parts = (slice(first, first + ROWS_AT_ONCE) for first in range(0, len(age), ROWS_AT_ONCE))
        decided = [
            self._decide(curve.times, curve.alive[p].astype(float), age[p], within) for p in parts
        ]
        delay, extra_cost = np.concatenate(decided, axis=1)
        return delay, extra_cost

    def _decide(
        self, times: Times, alive: Float[np.ndarray, "n times"], age: Values, within: float
    ) -> tuple[Values, Values]:
        cost = (self.ratio - 1) * (1 - alive) - self.rate * _running_time(times, alive)
        cost[:, 0] = 0  # replacing at once risks nothing
        # The curve ends at the cap. From there on, age alone says what waiting is worth.
        cost[:, -1] += alive[:, -1] * np.interp(age + times[-1], self.ages, self.prospects)
        best, at_review = cost.argmin(axis=1), Grid(times).interpolation(np.array([within]))[:, 0]
        never = (best == len(times) - 1) | np.isnan(alive[:, 0]) | (self.ratio == 1)

        # To replace a unit that has barely run gains nothing, since the next one is just as young.
        # Only its readings can make it due: the risk that they add must be worth a replacement.
        now, then = np.interp([age, age + within], self.ages, self.alive)
        added_risk = then / np.maximum(now, EXTINCT) - alive @ at_review
        is_defective = (added_risk >= AT_RISK) & (added_risk * (self.ratio - 1) >= 1)
        barely_run = age < BARELY_RUN * min(times[-1], self.ages[AGES])
        never |= barely_run & ~is_defective & (times[best] <= within)

        put_off = np.minimum(cost @ at_review, cost[:, times > within].min(axis=1))
        return np.where(never, np.inf, times[best]), put_off - cost.min(axis=1)


def _running_time(
    times: Values, alive: Float[np.ndarray, "*units n"]
) -> Float[np.ndarray, "*units n"]:
    """∫S from 0 to each time."""
    areas = np.diff(times) * (alive[..., 1:] + alive[..., :-1]) / 2
    return np.concatenate([0 * areas[..., :1], areas.cumsum(axis=-1)], axis=-1)


def price(fleet: Fleet, pulls: Pulls, start: float, ratio: float) -> Figures:
    """The cost per unit of running time after `start`, in planned replacements.

    A life runs until it is pulled, fails, or leaves the record. Leaving the record costs nothing,
    so a replacement that was really made counts for no policy.
    """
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


def compare_policies(
    fleet: Fleet, pulls: Pulls, start: float, ratio: float, within: float
) -> Figures:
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
        "saving": saving(rule["cost"], fixed[best]["cost"]),
        "policies": [
            {"policy": "the model's rule"} | rule,
            {"policy": "best fixed age"} | fixed[best],
            {"policy": "run to failure"} | to_failure,
        ],
    }


def saving(cost: float, other: float) -> float | None:
    return 1 - cost / other if 0 < other < np.inf else None
