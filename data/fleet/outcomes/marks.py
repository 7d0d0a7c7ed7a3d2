"""What the table's own columns say of the end of a life: flags, failure modes, remaining life."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ....errors import DataError
from ...files.names import clean, loose, natural, plain
from ...files.sheet import Sheet
from ..order.timeline import Timeline

FAILED = ("failed", "fail", "failure", "broken", "dead")
YES = ("1", "true", "t", "yes", "y", "x", "failed", "fail", "failure", "broken", "dead", "replaced")
NO = (
    *("0", "false", "f", "no", "n", "", "na", "n/a", "nan", "null", "none", "-", "no failure"),
    *("ok", "running", "normal", "healthy", "good", "active", "alive", "working", "operating"),
    *("operational", "in service", "censored", "suspended"),
)


class Flags(NamedTuple):
    any: Bool[np.ndarray, " rows"]  # of whatever part
    chosen: Bool[np.ndarray, " rows"]  # of the part that is asked for
    parts: tuple[str, ...]  # the names in the column


def read_flags(
    sheet: Sheet, column: str, unit: Int[np.ndarray, " rows"], part: str | None
) -> Flags:
    """In the sheet's order."""
    codes, texts = sheet.distinct(column)
    words = texts.map(loose)
    no = words.isin([*NO, *map(loose, sheet.format.missing)]).to_numpy()
    other = ~no & ~words.isin(YES).to_numpy()
    # Among the words of a column such as `event` or `status` may be "inspection" or "idle".
    of_parts = re.search("fail|fault|replac|part|comp|mode|cause", plain(column)) and no.any()
    numbered = words[other].str.fullmatch(r"[-+\d.,e]+").any()
    if other.any() and part is None and (numbered or not of_parts):
        row = int(np.flatnonzero(other[codes])[0])
        raise DataError(
            f"{sheet.place(row, column)}: {texts[codes[row]][:40]!r} is no failure flag. Write 1 "
            "or 0, true or false, yes or no; name the one value that counts with `--part`; or pass "
            "the column to `--ignore` or `--keep`."
        )
    flags = ~no[codes]
    if plain(column).endswith("censored"):
        flags = ~pd.Series(flags).groupby(unit).transform("any").to_numpy()
    if not other.any():
        return Flags(flags, flags, ())
    parts = tuple(sorted({loose(t): clean(t) for t in texts[~no]}.values(), key=natural))
    return Flags(flags, flags & ((words == loose(part)).to_numpy()[codes] if part else True), parts)


def narrow(flags: Flags | None, sheet: Sheet, column: str, part: str | None) -> Flags:
    """By a column of failure modes, beside a flag or in its place."""
    codes, texts = sheet.distinct(column)
    words = texts.map(loose)
    named = ~words.isin(NO).to_numpy()
    failed = named[codes] if flags is None else flags.any
    chosen = failed & ((words == loose(part)).to_numpy()[codes] if part else True)
    seen = np.unique(codes[failed & named[codes]])
    return Flags(failed, chosen, tuple(sorted({clean(t) for t in texts[seen]}, key=natural)))


def after_failure(line: Timeline, rul: Float[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """The rows that follow a RUL of 0 while it stays there or goes below: the unit is down."""
    spent = rul <= 0
    begins = spent & ~(np.roll(spent, 1) & ~line.new_run)
    start = np.maximum.accumulate(np.where(begins, np.arange(len(rul)), 0))
    return spent & (rul[start] == 0) & ~line.new_run[start] & (line.time > line.time[start])


def left_from_rul(
    line: Timeline, column: str, rul: Float[np.ndarray, " rows"], life: Int[np.ndarray, " rows"]
) -> tuple[Float[np.ndarray, " lives"], Bool[np.ndarray, " lives"]]:
    """The time left after each life's last row, and whether it is exact."""
    ends = np.flatnonzero(np.diff(life, append=-1))
    left, exact = np.zeros(len(ends)), np.zeros(len(ends), bool)
    if not (rows := np.flatnonzero(~np.isnan(rul))).size:
        return left, exact
    rul, time, life = rul[rows], line.written[rows], life[rows]
    follows, fall, span = np.diff(life) == 0, -np.diff(rul), np.diff(time)
    at_top = rul == rul.max()
    capped = (follows & (fall == 0) & (at_top & line.new_time[rows])[1:]).any()
    below = ~(at_top & capped)
    counting = follows & below[1:] & below[:-1]
    # The column may count in another unit than the time does, such as hours beside dates.
    fall, span = fall[counting], span[counting]
    pace = fall.sum() / span.sum() if span.sum() > 0 else 1.0
    rounding = 1.01 if (rul % 1 == 0).all() else 0.02 * abs(fall.sum()) / max(len(fall), 1)
    if (rul < 0).any() or pace <= 0 or (np.abs(fall - pace * span) > rounding).any():
        raise DataError(
            f"{line.sheet.source}, column {column!r}: it does not count down to 0 with the time, "
            "as remaining life does. Pass it to `--ignore`, and say what failed with `--failed` or "
            "`--all-failed`."
        )
    pace = 1.0 if abs(pace - 1) < 0.01 else pace
    latest = np.append(~follows, True)  # of each life's rows that have a RUL
    lives = life[latest]
    left[lives] = (rul[latest] / pace - (line.written[ends[lives]] - time[latest])).clip(0)
    exact[lives] = below[latest]
    return left, exact


@dataclass(frozen=True)
class Marks:
    """What the table's own columns say of each row, in the sheet's order."""

    failed: Flags | None
    replaced: Flags | None
    rul: Float[np.ndarray, " rows"]

    @classmethod
    def read(cls, sheet: Sheet, roles: dict[str, str], unit: np.ndarray, part: str | None) -> Self:
        failed, replaced = (
            read_flags(sheet, roles[role], unit, part) if role in roles else None
            for role in ("failed", "replaced")
        )
        if "mode" in roles:
            failed = narrow(failed, sheet, roles["mode"], part)
        rul = sheet.numbers(roles["rul"]) if "rul" in roles else np.full(len(unit), np.nan)
        return cls(failed, replaced, rul)

    @property
    def ends(self) -> Bool[np.ndarray, " rows"]:
        """The rows after which a counter may start again."""
        failed = self.rul <= 0 if self.failed is None else self.failed.any
        return failed if self.replaced is None else failed | self.replaced.any
