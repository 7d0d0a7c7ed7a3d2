"""What the table's own columns say of the end of a life: flags, failure modes, remaining life."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ....errors import DataError
from ...files.names import clean, has_word, listing, loose, natural
from ...files.sheet import Sheet
from ...options import ANY_PART, AmbiguousData
from ..order.timeline import Timeline

# The words of a flag. Yes and no answer the column's name, and the others speak for themselves.
YES = "1|true|t|yes|y|x"
NO = "0|false|f|no|n"
FAILED = "fail(ed|ure)?|broken|dead|replaced"
BLANK = "|na|n/a|nan|null|none|-"
_BETWEEN_PARTS = re.compile(r"[;,+&|]| (?:and|/) ", re.IGNORECASE)
RUNNING = (
    "ok|pass(ed)?|running|normal|healthy|good|active|alive|working|operating"
    "|operational|in service|censored|suspended|suspension|survived"
    f"|(not?|non|un)[ _-]?({FAILED})"
)


class Flags(NamedTuple):
    any: Bool[np.ndarray, " rows"]  # of whatever part
    chosen: Bool[np.ndarray, " rows"]  # of the part that is asked for
    parts: tuple[str, ...]  # the names in the column


def read_flags(
    sheet: Sheet, column: str, unit: Int[np.ndarray, " rows"], part: str | None
) -> Flags:
    """In the sheet's order. A word that is not known is a question, unless a `part` is given."""
    codes, texts = sheet.distinct(column)
    words = texts.map(loose)
    rows = np.bincount(codes)
    # Life data has F for failed, and S, C or R for suspended. Beside T, or throughout, F is false.
    letters = set(words[~words.str.fullmatch(f"{RUNNING}|{BLANK}")])
    if letters <= set("fscr") and (
        set(words) - {"f", ""} or 2 * rows[words == ""].sum() >= len(codes)
    ):
        words = words.replace(
            {"f": "failed"} | dict.fromkeys("scr" if "f" in set(words) else "s", "running")
        )
    yes, no, failed, running = (
        words.str.fullmatch(kind).to_numpy(bool) for kind in (YES, NO, FAILED, f"{RUNNING}|{BLANK}")
    )
    running = running | (
        words.isin([*map(loose, sheet.format.missing)]).to_numpy() & ~yes & ~failed
    )
    other = ~(yes | no | failed | running)
    if other.any() and not part:
        names = [*texts[failed | yes][:1], *texts[other].iloc[np.argsort(rows[other])][:3]]
        raise AmbiguousData(
            f"{sheet.place(other[codes].argmax(), column)}: {listing(map(repr, texts[other]), 8)} "
            "may or may not mean a failure, as 1, yes and failed do.",
            {f"if only {name!r} does": {"part": name} for name in names}
            | {
                "if all of them do": {"part": ANY_PART},
                "if the column is no flag": {"ignore": column},
            },
        )
    # The part may also be a plain value, such as 2 where 1 stands for "still running".
    if part and part != ANY_PART and (other.any() or re.fullmatch(rf"\d+|{YES}|{NO}", loose(part))):
        chosen = names_part(texts, part)
        named = chosen | (~no & ~running & (2 * rows < len(codes)))
        return Flags(named[codes], chosen[codes], parts_in(texts[named]))
    flags = (yes | failed | other)[codes]
    if has_word(column, RUNNING) and not failed.any():
        # "alive" is 0 on the row of failure, and "censored" is 1 somewhere in a unit that has none.
        share = pd.Series(flags).groupby(unit).transform("mean").to_numpy()
        flags = ~flags & ((share == 0) | (2 * flags[share > 0].sum() > (share > 0).sum()))
    return Flags(flags, flags, parts_in(texts[other]))


def parts_in(texts: Iterable[str]) -> tuple[str, ...]:
    """The parts that cells name. One cell may name several, as "seal and bearing" does."""
    pieces = (clean(piece) for text in texts for piece in _BETWEEN_PARTS.split(text))
    return tuple(sorted({loose(p): p for p in pieces if p}.values(), key=natural))


def names_part(texts: pd.Series, part: str | None) -> Bool[np.ndarray, " texts"]:
    """Which of the texts name the part? All do, if no part is asked for."""
    if part in (None, ANY_PART):
        return np.ones(len(texts), bool)
    return np.array([loose(part) in map(loose, (text, *parts_in([text]))) for text in texts], bool)


def narrow(flags: Flags | None, sheet: Sheet, column: str, part: str | None) -> Flags:
    """By a column of failure modes, beside a flag or in its place."""
    codes, texts = sheet.distinct(column)
    named = ~texts.map(loose).str.fullmatch(f"{RUNNING}|{NO}|{BLANK}").to_numpy(bool)[codes]
    failed = named if flags is None else flags.any
    return Flags(
        failed,
        failed & names_part(texts, part)[codes],
        parts_in(texts[np.unique(codes[failed & named])]),
    )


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
        rul = (
            sheet.numbers(roles["rul"], gaps=[*filter(None, sheet.format.missing_numbers)])
            if "rul" in roles
            else np.full(len(unit), np.nan)
        )
        return cls(failed, replaced, rul)

    @property
    def ends(self) -> Bool[np.ndarray, " rows"]:
        """The rows after which a counter may start again."""
        failed = self.rul <= 0 if self.failed is None else self.failed.any
        return failed if self.replaced is None else failed | self.replaced.any
