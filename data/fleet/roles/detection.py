"""Giving the columns of a table their roles: from options, from a model, by name, by content."""

import numpy as np
import pandas as pd

from ....errors import DataError
from ...files.columns import data_columns, has_role, is_index, lookup, named, resolve
from ...files.dates import from_epoch, holds_dates, holds_time_of_day
from ...files.names import has_word, listing, match, plain
from ...files.sheet import Sheet
from ...files.templates import UNIT_OF_FILE
from ...options import AmbiguousData, FleetOptions
from ..order.clocks import DATE_WORDS
from ..order.ordering import FEW_ROWS
from ..schema import Schema
from .tags import find_tags

OUTCOMES = ("failed", "rul")
MISFIT = 0.25  # of the rows; units that lose more are none
TIME_PARTS = ("year", "month", "hour", "minute", "start")


class RoleDetector:
    """`roles` maps each role to its column. A column has one role at most, and `taken` none."""

    def __init__(self, sheet: Sheet, taken: set[str]):
        self.sheet, self.taken = sheet, taken
        self.roles: dict[str, str] = {}

    @property
    def free(self) -> list[str]:
        used = {*self.taken, *self.roles.values()}
        return [name for name in self.sheet.cells if name not in used]

    def assign(self, role: str, column: str | None) -> None:
        if column and role not in self.roles:
            self.roles[role] = column

    def named(self, role: str) -> list[str]:
        return [] if role in self.roles else named(self.sheet, role, self.free)

    def by_name(self, role: str) -> None:
        self.choose(role, self.named(role))

    def choose(self, role: str, names: list[str]) -> None:
        """The only one of the columns, or the only one that passes the checks."""
        if len(names) > 1:
            raise AmbiguousData(
                f"{self.sheet.source}: {listing(map(repr, names))} could each be the {role} "
                "column.",
                {f"if that is {name!r}": {role: name} for name in names},
                is_guess=True,
            )
        self.assign(role, names[0] if names else None)

    def repeats(self, *columns: str | None) -> pd.Series:
        """Which rows are like an earlier one of their unit in these columns?"""
        keys = filter(None, (self.roles.get("unit"), self.roles.get("tag"), *columns))
        table = self.sheet.cells[list(dict.fromkeys(keys))].reset_index(drop=True)
        if "unit" not in self.roles and self.sheet.files is not None:
            table[len(table.columns)] = self.sheet.files
        return table.duplicated()


def find_roles(
    sheet: Sheet,
    options: FleetOptions,
    schema: Schema | None,
    taken: set[str],
    settled: dict[str, str] | None = None,
) -> dict[str, str]:
    """A model's table gets no outcome by name: see `guess_outcomes`."""
    detector = RoleDetector(sheet, taken)
    detector.roles |= settled or {}
    _from_options(detector, options)
    detector.assign("unit", match(UNIT_OF_FILE, sheet.cells))
    hints = schema.roles if schema and schema.named and sheet.named else {}
    other_time = options.time and not match(options.time, hints.values())
    for role, name in hints.items():
        if not (other_time and role in TIME_PARTS):
            detector.assign(role, match(name, detector.free))
    _find_unit(detector)
    by_rows = schema is not None and schema.clock.kind == "rows" and schema.named
    if "time" not in detector.roles and not by_rows:
        _find_time(detector)
    if "unit" not in detector.roles:
        _by_position(detector)
    if schema is None:
        for role in OUTCOMES:
            detector.by_name(role)
        detector.assign("mode", next(iter(detector.named("mode")), None))
    if "tag" not in detector.roles and (schema is None or not _has_columns(sheet, schema)):
        detector.roles |= find_tags(
            sheet, detector.roles, detector.free, forced=bool(options.every)
        )
    if "time" in detector.roles:
        _find_time_of_day(detector, schema)
    if "unit" not in detector.roles:
        _check_no_unit(detector, options, schema)
    return detector.roles


def guess_outcomes(sheet: Sheet, roles: dict[str, str], taken: set[str]) -> dict[str, str]:
    """Columns that are named like an outcome, but had no such role in the model's training."""
    free = [name for name in sheet.cells if name not in taken and name not in roles.values()]
    guesses = {role: named(sheet, role, free) for role in OUTCOMES if role not in roles}
    return {role: names[0] for role, names in guesses.items() if names}


def _has_columns(sheet: Sheet, schema: Schema) -> bool:
    own = [name for name in schema.columns if name not in schema.attributes]
    return not schema.named or all(match(name, sheet.cells) for name in own)


def _from_options(detector: RoleDetector, options: FleetOptions) -> None:
    sheet = detector.sheet
    told = {
        role: getattr(options, role) for role in ("unit", "time", "replaced", "starts", *OUTCOMES)
    }
    if options.starts and options.failed and match(options.starts, [options.failed]):
        del told["failed"]  # the answer to a question about that column
    if options.time and not lookup(options.time, sheet.cells) and "," in options.time:
        parts = options.time.split(",")
        order = ["time", "hour", "minute"]
        if len(parts) > 2 and has_role(parts[0], "year"):
            order = ["year", "month", *order]
        told |= dict(zip(order, parts, strict=False))
    for role, name in told.items():
        option = "time" if role in TIME_PARTS else role
        detector.assign(role, name and resolve(sheet.source, sheet.cells, name, option))
    if len(set(detector.roles.values())) < len(detector.roles):
        raise DataError(f"{sheet.source}: one column is given two roles in {detector.roles}.")


def _find_unit(detector: RoleDetector) -> None:
    """By name. But a sensor may be called "bearing" or "motor", so the cells must bear it out."""
    if "unit" not in detector.roles:
        names = [name for name in detector.free if has_role(name, "unit")]
        names = [name for name in names if not _is_reading(detector, name, names)]
        detector.choose("unit", named(detector.sheet, "unit", names))


def _is_reading(detector: RoleDetector, name: str, named_alike: list[str]) -> bool:
    """Do its numbers change from row to row, and fit worse as units than something else does?"""
    sheet, free = detector.sheet, detector.free
    rows = len(sheet.cells)

    def in_blocks(name: str) -> bool:
        return bool(0 < 2 * np.count_nonzero(np.diff(sheet.codes(name))) < rows)

    def misfit(unit: str) -> float:
        """The share of rows that would repeat a unit's time, or begin a unit."""
        return sheet.cells.duplicated([unit, time]).mean() + sheet.codes(unit).max() / rows

    if sheet.is_text(name) or in_blocks(name) or rows < FEW_ROWS:
        return False
    # The time is not settled yet. Without a name or dates, it may be a counter near the front.
    dated = (n for n in free if holds_dates(sheet, n))
    time = [*detector.named("time"), *dated, *(n for n in free if n not in named_alike), name][0]
    own, rivals = misfit(name), {*named_alike, free[0]} - {name}
    if sheet.cells.duplicated([name, time]).any() and not detector.repeats(time).any():
        return True  # the files tell the rows apart, and it does not
    if own > MISFIT and (np.nansum(sheet.values(name) % 1) or any(map(in_blocks, rivals))):
        return True
    return any(0 < misfit(rival) < (own if in_blocks(rival) else own / 2) for rival in rivals)


def _find_time(detector: RoleDetector) -> None:
    sheet = detector.sheet
    dated = [name for name in detector.free if _is_dated(sheet, name)]
    parts = [detector.named(part) for part in ("year", "month", "day")]
    starts, stops = detector.named("start"), detector.named("stop")
    # 14:05, or an hour up to 24, is the other half of a date and no time of its own.
    whole = [
        name
        for name in detector.free
        if not holds_time_of_day(sheet, name)
        and not ((dated or all(parts)) and _is_hour(sheet, name))
    ]
    names = [name for name in named(sheet, "time", whole) if [name] not in parts or not all(parts)]
    if names and not (all(parts) and has_role(names[0], "minute")):
        detector.choose("time", names)
    elif starts and stops and detector.repeats(stops[0]).mean() < 0.5:
        detector.roles |= {"time": stops[0], "start": starts[0]}
    elif counter := _counter_after_unit(detector):
        detector.assign("time", counter)
    elif dated:  # such as the day of installation stands on all of a unit's rows, and is no time
        counts = {name: (~detector.repeats(name)).sum() for name in dated}
        units = (~detector.repeats()).sum() if "unit" in detector.roles else 1
        moving = [name for name in dated if counts[name] > max(units, max(counts.values()) / 2)]
        detector.choose("time", moving)
    elif all(parts):
        detector.roles |= {"year": parts[0][0], "month": parts[1][0], "time": parts[2][0]}


def _is_dated(sheet: Sheet, name: str) -> bool:
    if holds_dates(sheet, name):
        return True
    cells = sheet.cells[name].dropna()[:1000]
    numbers = len(cells) > 0 and cells.dtype.kind in "iuf"
    return bool(numbers and has_word(name, DATE_WORDS)) and (
        from_epoch(cells.to_numpy(float)) is not None
    )


def _is_hour(sheet: Sheet, name: str) -> bool:
    if not has_role(name, "hour") or sheet.is_text(name):
        return False
    values = sheet.values(name)
    return not has_word(name, "time") and bool(((values >= 0) & (values <= 24)).all())


def _find_time_of_day(detector: RoleDetector, schema: Schema | None) -> None:
    """Beside a column of whole dates, another may hold the time of day."""
    sheet, time = detector.sheet, detector.roles["time"]
    if "start" not in detector.roles and has_role(time, "stop") and schema is None:
        detector.assign("start", next(iter(detector.named("start")), None))
    if "hour" in detector.roles or not ("year" in detector.roles or holds_dates(sheet, time)):
        return
    hours = [n for n in detector.free if holds_time_of_day(sheet, n) or _is_hour(sheet, n)]
    some = sheet.cells[time].iloc[:: 1 + len(sheet.cells) // 20].astype("str")
    if not hours or some.str.contains(r":[0-5][1-9]|:[1-5]0|(?:[1-9]0?|0[1-9]):").any():
        return
    needed = detector.repeats(time, detector.roles.get("year"), detector.roles.get("month")).any()
    by_name = [name for name in hours if has_role(name, "hour")]
    if needed or (by_name and (schema is None or schema.step % 1)):
        detector.assign("hour", (by_name or hours)[0])
        if not sheet.is_text(detector.roles["hour"]):
            detector.assign("minute", next(iter(detector.named("minute")), None))


def _counter_after_unit(detector: RoleDetector) -> str | None:
    """The next column, if it counts each unit's rows and not the whole table's."""
    sheet, unit = detector.sheet, detector.roles.get("unit")
    name = next((name for name in sheet.cells.loc[:, unit:] if name in detector.free), None)
    if not (unit and name) or sheet.is_text(name):
        return None
    if not sheet.named:
        return name if _counts(sheet, unit, name) else None
    units = sheet.codes(unit)
    restarts = not sheet.cells[name].is_unique or units.max() == 0
    return name if restarts and _is_counter(sheet, units, name) else None


def _by_position(detector: RoleDetector) -> None:
    """NASA's order: the unit, then a counter. A row index may stand before them."""
    sheet, free, has_time = detector.sheet, detector.free, "time" in detector.roles
    if sheet.files is not None and free and not detector.repeats(free[0]).any():
        if not has_time and _is_counter(sheet, sheet.files.codes, free[0]):
            detector.assign("time", free[0])
        return
    for k, unit in enumerate(free[:2]):
        values = sheet.values(unit)
        if not (np.isnan(values) | (values == values.round())).all():
            return
        repeats = sheet.cells[unit].duplicated().any()
        if has_time and repeats and not sheet.named:
            detector.assign("unit", unit)
        if has_time or k + 1 == len(free):
            return
        if (repeats or not sheet.named) and _counts(sheet, unit, free[k + 1]):
            if repeats or k + 2 >= len(free) or not _counts(sheet, free[k + 1], free[k + 2], 2):
                detector.roles |= {"unit": unit, "time": free[k + 1]}
                return
        elif repeats:
            return


def _check_no_unit(detector: RoleDetector, options: FleetOptions, schema: Schema | None) -> None:
    """Without a unit column a file is one unit, unless a column seems to tell several apart."""
    sheet, time = detector.sheet, detector.roles.get("time")
    when = [detector.roles.get(role) for role in ("time", *TIME_PARTS)]
    repeated = bool(time and detector.repeats(*when).any())
    rivals = [
        name for name in detector.free if _may_be_unit(detector, name, when if repeated else None)
    ]
    first = next(iter(data_columns(sheet)), None)
    if repeated and first in rivals:
        detector.assign("unit", first)
        return
    if schema is not None and schema.named and "unit" not in schema.roles and not repeated:
        return
    told = (
        options.all_failed
        or options.fails_at
        or options.every
        or options.time
        or schema is not None
    )
    # A recording, too, is a table with a time and no unit.
    samples = not time or (plain(time) in ("time", "times", "seconds") and not sheet.is_text(time))
    outcomes = detector.roles.keys() & OUTCOMES
    clear = sheet.files is not None or (time and (told or outcomes or not samples))
    if rivals:
        raise AmbiguousData(
            f"{sheet.source} has no column that is named like a unit.",
            {f"if {name!r} names the units": {"unit": name} for name in rivals}
            | {"if all rows are of one unit": {"keep": ",".join(rivals)}},
        )
    if not clear:
        raise DataError(
            f"{sheet.source}: cannot tell which columns name the unit and the time. Pass `--unit` "
            f"and `--time`; or, if it is a recording, `--channels`. The columns are: "
            f"{listing(sheet.cells)}."
        )


def _may_be_unit(detector: RoleDetector, name: str, when: list[str | None] | None) -> bool:
    """Does it tell apart the rows of one time (`when`), or name blocks of rows?"""
    sheet = detector.sheet
    is_text = sheet.is_text(name)
    if not is_text and (when is None or (sheet.values(name) % 1 != 0).any()):
        return False
    codes = sheet.codes(name)
    changes = np.diff(codes) != 0
    if sheet.files is not None:
        changes &= np.diff(sheet.files.codes) == 0
    if not changes.any() or 2 * (codes.max() + 1) > len(codes) or holds_dates(sheet, name):
        return False
    in_blocks = changes.sum() <= codes.max()
    return bool(in_blocks or (when is not None and detector.repeats(name, *when).mean() < 0.01))


def _counts(sheet: Sheet, unit: str, name: str, least: int = 1) -> bool:
    """Does the column hold whole numbers that seldom repeat within a unit?"""
    values = sheet.values(name)
    pairs = pd.DataFrame({"unit": sheet.cells[unit].to_numpy(), "value": values})
    whole = np.mean((values >= 0) & (values == values.round())) > 0.9
    return bool(
        whole and pairs.duplicated().mean() < 0.6 and len(pairs) >= least * pairs["unit"].nunique()
    )


def _is_counter(sheet: Sheet, unit: np.ndarray, name: str) -> bool:
    """Does the column count each unit's rows in ones? A row index has no such name."""
    steps = pd.Series(sheet.values(name)).sort_values().groupby(pd.Series(unit)).diff().dropna()
    return (steps == 1).sum() > 0.9 * len(steps) and not is_index(sheet, name)
