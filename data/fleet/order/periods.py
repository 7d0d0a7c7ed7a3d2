"""--every: one row for each period, with the mean of its numbers and the last of its texts."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from ....errors import SettingError
from ..fleet import Clock

SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "min": 60, "s": 1}
_SPELLINGS = {"W": "w|weeks?", "D": "d|days?|", "h": "h|hours?", "min": "min(ute)?s?", "s": "s|sec"}
_PERIOD = re.compile(r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)? ?([a-z]*)")


@dataclass(frozen=True)
class Period:
    text: str  # such as "1D" or "10"
    length: float  # in seconds for dates, else on the counter
    per_time: int  # seconds a day for dates, else 1

    @classmethod
    def of(cls, given: object, clock: Clock, source: str) -> Self:
        dated = clock.kind == "dates"
        text = f"{given.total_seconds():g}s" if isinstance(given, timedelta) else str(given)
        if (found := _PERIOD.fullmatch(text.strip().lower())) and any(found.groups()):
            number = float(found[1] or 1)
            units = [u for u, pattern in _SPELLINGS.items() if re.fullmatch(pattern, found[2])]
            if number > 0 and dated and units:
                length = number * SECONDS[units[0]]
                return cls(describe(length / 86_400, clock), length, 86_400)
            if number > 0 and not dated and not found[2]:
                return cls(f"{number:.10g}", number, 1)
        wanted = "a period such as 10min, 1h or 1D" if dated else f"a number of {clock.unit}"
        raise SettingError(f"`--every` is {text!r}: for {source}, give {wanted}, above 0.")

    def floor(self, time: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """The start of each time's period. 0.3 is in the fourth of 0.1, whatever floats say."""
        return np.floor(time * self.per_time / self.length + 1e-6) * self.length / self.per_time


def describe(length: float, clock: Clock) -> str:
    """A length of time as --every takes it."""
    if clock.kind != "dates":
        return f"{length:.6g}"
    seconds = round(length * 86_400, 3)
    unit = next((u for u, s in SECONDS.items() if u != "W" and seconds % s == 0), "s")
    return f"{seconds / SECONDS[unit]:g}{unit}"


def suggest(step: float, clock: Clock) -> str:
    """A round period near the usual `step` between readings."""
    if clock.kind != "dates":
        return describe(float(f"{step:.2g}"), clock)
    minutes = np.array([1 / 60, 1 / 6, 1, 5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1440, 10_080])
    return describe(minutes[np.abs(np.log(minutes / 1440 / step)).argmin()] / 1440, clock)


def combine(
    values: Float[np.ndarray, " rows"], group: Int[np.ndarray, " rows"], count: int, is_text: bool
) -> Float[np.ndarray, " count"]:
    """One value for each of `count` groups, or NaN. The rows are in order of group and time."""
    present = ~np.isnan(values)
    values, group = values[present], group[present]
    latest, last = np.full(count, np.nan), np.diff(group, append=count) > 0
    latest[group[last]] = values[last]
    if is_text:
        return latest
    # Measured from one of its values, the mean of a constant is that constant to the last bit.
    offsets = np.bincount(group, values - latest[group], count)
    return latest + offsets / np.maximum(np.bincount(group, minlength=count), 1)
