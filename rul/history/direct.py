"""Columns that bypass PCA: counters, alarms, what is fixed for a unit, and text.

They have no row-to-row noise to be weighed by, and their rare values are the signal.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from ...features.graph import Either, join
from ...features.regimes import Regimes
from ...features.scaling import ROUNDING, Table

MOSTLY = 0.5  # share of the rows at one value, from which a column is a counter or an alarm
SELDOM = 0.8, 0.97  # and from which leaving it is an event: for a number, and for a word
STILL = 0.98  # share of the rows equal to the one before, from which it describes the unit
LASTING = 0.5  # correlation with the row before, from which a setting may set the pace of wear
SMALL_COUNT = 0.1  # the quantile of a counter's distances from rest that counts as 1
SIZE = 0.7  # of a usual value; larger ones let a network tell few units apart and recall them
ALARM_SIZE = 2.0  # of one that a unit seldom shows, and that must count when it does


@dataclass(frozen=True)
class Direct:
    """x′ = gain · asinh((x − rest) / unit) for numbers, and one flag for each value of a text."""

    numbers: Int[np.ndarray, " numbers"]  # positions among the columns
    rest: Float[np.ndarray, " numbers"]
    unit: Float[np.ndarray, " numbers"]
    low: Float[np.ndarray, " numbers"]  # a value past training's counts as the furthest seen
    high: Float[np.ndarray, " numbers"]
    texts: Int[np.ndarray, " flags"]  # the column of each flag
    codes: Float[np.ndarray, " flags"]  # and the value that raises it
    gain: Float[np.ndarray, " outputs"]  # for the numbers, then the flags
    alarms: Bool[np.ndarray, " outputs"]  # mostly at rest, and not fixed for a unit

    @classmethod
    def fit(
        cls,
        x: Table,
        later: Int[np.ndarray, " n"],
        regimes: Regimes,
        text: Bool[np.ndarray, " columns"],
    ) -> Self:
        """`later` are the rows of x that follow another of the same life."""
        regime, numbers, scales = regimes.assign(x)[0], [], []
        for j, column in enumerate(x.T):
            seen = column[~np.isnan(column)]
            if text[j] or not seen.size or np.ptp(seen) <= ROUNDING * np.abs(seen).max():
                continue
            rest = np.quantile(seen, 0.5, method="lower")
            distance = np.abs(seen[seen != rest] - rest)
            mostly = len(distance) <= (1 - MOSTLY) * len(seen)
            if _bypasses(
                column, later, regime, mostly, j in regimes.settings, j in regimes.sensors
            ):
                unit = np.quantile(distance, SMALL_COUNT if mostly else 0.5)
                gain = 1 / np.median(np.arcsinh(distance / unit))
                numbers.append(j)
                scales.append([rest, unit, seen.min(), seen.max(), gain])
        flags = [
            (j, code)
            for j in np.flatnonzero(text)
            if len(codes := np.unique(x[x[:, j] >= 0, j])) > 1
            for code in codes
        ]
        texts, codes = np.reshape(flags, (-1, 2)).T
        rest, unit, low, high, gain = np.reshape(scales, (-1, 5)).T.copy()
        gain, positions = np.append(gain, np.ones(len(codes))), np.array(numbers, int)
        plain = cls(
            positions, rest, unit, low, high, texts.astype(int), codes * 1.0, gain, gain < 0
        )
        y = np.nan_to_num(plain.transform(x))
        alarms = (np.mean(y == 0, axis=0) > np.repeat(SELDOM, [len(numbers), len(codes)])) & (
            y[later] != y[later - 1]
        ).any(axis=0)
        return replace(plain, gain=gain * np.where(alarms, ALARM_SIZE, SIZE), alarms=alarms)

    @property
    def columns(self) -> Int[np.ndarray, " outputs"]:
        """The column behind each output."""
        return np.concatenate([self.numbers, self.texts])

    def transform(self, readings: Either) -> Either:
        """NaN where a reading is missing. A text that training never saw raises no flag."""
        x = readings[..., self.numbers].clip(self.low, self.high)
        flags = 1.0 - np.abs(readings[..., self.texts] - self.codes).clip(0.0, 1.0)
        return join([np.arcsinh((x - self.rest) / self.unit), flags]) * self.gain


def _bypasses(
    column: Float[np.ndarray, " rows"],
    later: Int[np.ndarray, " n"],
    regime: Int[np.ndarray, " rows"],
    mostly: bool,
    is_setting: bool,
    is_sensor: bool,
) -> bool:
    change = column[later] - column[later - 1]
    change = change[~np.isnan(change)]
    if is_setting:
        return bool(change.size and np.mean(change**2) < 2 * (1 - LASTING) * np.nanvar(column))
    if change.size and np.mean(change == 0) > STILL:
        return True
    if is_sensor and not mostly:
        return False
    seen = ~np.isnan(column)
    parts = [column[seen & (regime == k)] for k in np.unique(regime[seen])]
    if is_sensor:  # a coarse sensor that rests at another value in each regime is no counter
        return len({np.median(part) for part in parts}) == 1
    return any(np.ptp(part) > 0 for part in parts)  # it moves too seldom for `Regimes` to scale
