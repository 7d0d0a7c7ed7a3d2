"""What says how a machine is used, and not how sound it is: meters, and standing still."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ..data.files.names import plain
from ..data.fleet.fleet import ExcludedColumn, Fleet
from ..features.graph import Value, where
from ..features.scaling import Table

# Wear and errors may rise as steadily as a meter does, so a column's name has the first say.
WEAR = re.compile("wear|crack|error|fault|fail|alarm|trip|retr|bad|loss|leak|debris|damage|degrad")
METER = re.compile(
    "energy|[kmg]wh|hours|hrs|runtime|uptime|odo|mile|km$|distance|cycles|starts|strokes|total|cumul"
    "|consum|throughput|produc"
)
STEADY_PACE = 1.25  # the most by which a meter's pace differs between the halves of a history
IS_METER = ExcludedColumn("only counts up, like a meter of use", leaks=True)

STOPPED, LOWER = 0.2, 0.8  # of a column's usual level
SELDOM = 0.01  # share of the rows


def without_meters(fleet: Fleet, keep: tuple[str, ...]) -> Fleet:
    """A meter, such as one of energy or hours, leaves its old range on every sound machine.

    Without a telling name, a column is one if it rises at a steady pace. But in a fleet with
    failures, such a rise may be what kills.
    """
    steps = pd.DataFrame(fleet.readings, columns=fleet.columns).groupby(fleet.life).diff()
    is_late = 2 * fleet.position > fleet.lengths[fleet.life]
    pace = (steps[is_late].mean() / steps[~is_late].mean()).between(1 / STEADY_PACE, STEADY_PACE)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    is_steady = pace & (2 * rises > steps.count()) & (not fleet.known.any())
    meters = [
        name
        for name in fleet.columns
        if falls[name] < SELDOM * rises[name]
        and (METER.search(plain(name)) or is_steady[name])
        and not (WEAR.search(plain(name)) or name in (*keep, *fleet.origin.settings))
    ]
    if len(meters) == len(fleet.columns):  # then nothing else could raise an alarm
        return fleet
    excluded = fleet.origin.excluded | dict.fromkeys(meters, IS_METER)
    return replace(fleet, origin=replace(fleet.origin, excluded=excluded))


@dataclass(frozen=True)
class Standstill:
    """A machine stands still if many readings are near zero, most are low, and none is high.

    Wear that only lowers readings, as in a battery, seldom takes so many of them to zero.
    """

    columns: Int[np.ndarray, " levels"]  # whose readings keep well away from zero while it runs
    usual: Float[np.ndarray, " levels"]

    @classmethod
    def fit(cls, readings: Table) -> Self | None:
        """None if too few columns have such a level: one at zero is as likely a dead sensor."""
        # The upper quartile, since the machine may have stood still in training too.
        table = pd.DataFrame(readings)
        usual = table.quantile(3 / 4).to_numpy()
        near_zero = np.abs(readings) < STOPPED * usual
        between = (np.abs(readings) < 2 * STOPPED * usual) & ~near_zero
        # A temperature may fall into that gap, but only where another reading says it has stopped.
        stopped = near_zero[:, between.mean(axis=0) < SELDOM].any(axis=1, keepdims=True)
        is_level = (usual > 0) & ((between & ~stopped).mean(axis=0) < SELDOM)
        columns = np.flatnonzero(is_level & (table.nunique() > 2))  # a flag is no level
        return cls(columns, usual[columns]) if len(columns) > 1 else None

    def mask[A: (np.ndarray, Value)](self, readings: A) -> A:
        """True for a row in which it stands still, with a last axis of 1."""
        level, ones = readings[..., self.columns] / self.usual, np.ones((len(self.columns), 1))

        def count(flags: A) -> A:
            return where(flags, 1.0, 0.0) @ ones

        many_are_zero = count((level < STOPPED) & (level > -STOPPED)) > len(self.columns) / 4
        most_are_low = count(level < LOWER) > count(level > LOWER)
        return many_are_zero & most_are_low & (count(level > 1 / LOWER) < 1.0)
