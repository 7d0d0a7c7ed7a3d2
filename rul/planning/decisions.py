"""When to replace a unit, by the rule that minimises the fleet's cost per unit of running time.

A planned replacement costs 1, and a failure R. Let g be the cost per unit of time that the fleet
reaches with the best fixed age: that is what a unit's running time is worth. For a unit with the
survival curve S, waiting for a time τ then adds the cost

    J(τ) = (R − 1) (1 − S(τ)) − g ∫₀^τ S(t) dt

and the unit is due at the τ where J is least. This is one step of policy iteration on a renewal
process, so with true curves it is never dearer than the best fixed age.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ...data.fleet.fleet import SAME_TIME, Fleet
from ...errors import SettingError
from ...models.method import Figures
from ..curves import Curve
from ..forecast import Forecast
from ..metrics import Times, Values

MAX_RATIO = 1e9
AGES = 2000  # at which the fixed ages are priced
LONGEST_LIFE = 1000  # times the oldest age in training; a fleet that hardly fails lives that long
EXTINCT = 1e-6  # a share of survivors that is too small to divide by
ROWS_AT_ONCE = 2**14  # whose costs are worked out together, which bounds memory
FIXED_AGES = 500  # tried at most, in the search for the best in hindsight

Pulls = Float[np.ndarray, " lives"]  # the time at which each life is replaced; infinite for never


@dataclass(frozen=True)
class Rule:
    ratio: float  # R
    rate: float  # g
    ages: Float[np.ndarray, " ages"]
    prospects: Float[np.ndarray, " ages"]  # the least J of a unit of each age, from age alone

    @staticmethod
    def check(ratio: float) -> None:
        if not 1 <= ratio <= MAX_RATIO:
            raise SettingError(
                f"`--cost-ratio` is {ratio:g}: give what a failure costs in planned replacements, "
                "such as 10. It must be 1 or more."
            )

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
        return cls(ratio, rate, ages, (least_from_then - cost) / np.maximum(alive, EXTINCT))

    @classmethod
    def for_forecast(cls, forecast: Forecast, ratio: float) -> Self:
        by_age = forecast.by_age
        return cls.fit(ratio, lambda ages: by_age.curve(np.zeros(1), ages).alive[0], by_age.oldest)

    def delay(self, curve: Curve, age: Values, waited: Values) -> Values:
        """The time from each row until its unit is due; infinite if that is past the cap.

        Args:
            curve: The survival curves at the rows. One that is NaN is never due.
            age: The units' ages there.
            waited: The time since each row, which can no longer be chosen.
        """
        parts = (slice(first, first + ROWS_AT_ONCE) for first in range(0, len(age), ROWS_AT_ONCE))
        return np.concatenate(
            [
                self._delay(curve.times, curve.alive[p].astype(float), age[p], waited[p])
                for p in parts
            ]
        )

    def _delay(
        self, times: Times, alive: Float[np.ndarray, "n times"], age: Values, waited: Values
    ) -> Values:
        cost = (self.ratio - 1) * (1 - alive) - self.rate * _running_time(times, alive)
        cost[:, 0] = 0  # replacing at once risks nothing
        # The curve ends at the cap. From there on, age alone says what waiting is worth.
        cost[:, -1] += alive[:, -1] * np.interp(age + times[-1], self.ages, self.prospects)
        cost[:, :-1][times[1:] <= waited[:, None]] = np.inf
        best = cost.argmin(axis=1)
        never = (best == len(times) - 1) | np.isnan(alive[:, 0]) | (self.ratio == 1)
        return np.where(never, np.inf, np.maximum(times[best], waited))


def chance_from_now(curve: Curve, waited: Values, within: Values | float) -> Values:
    """P(failure within a horizon), for units that are still running `waited` after their row."""

    def alive_at(time: Values) -> Values:
        position = np.interp(time, curve.times, np.arange(len(curve.times)))
        before, rows = np.minimum(position.astype(int), len(curve.times) - 2), np.arange(len(time))
        first, second = curve.alive[rows, before], curve.alive[rows, before + 1]
        return first + (second - first) * (position - before)

    return (1 - alive_at(waited + within) / np.maximum(alive_at(waited), EXTINCT)).clip(0, 1)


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
        "saving": 1 - rule["cost"] / fixed[best]["cost"]
        if 0 < fixed[best]["cost"] < np.inf
        else None,
        "policies": [
            {"policy": "the model's rule"} | rule,
            {"policy": "best fixed age"} | fixed[best],
            {"policy": "run to failure"} | to_failure,
        ],
    }
