"""Putting a fleet together: order the rows, find the lives, read the columns, apply a limit."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from jaxtyping import Int

from ...errors import DataError
from ..files.dates import holds_dates
from ..files.names import match, plain
from ..files.sheet import Sheet
from . import sensors
from .clocks import DATES, read_column, read_moment
from .columns import has_role, is_index
from .fleet import Fleet, Origin
from .order.ordering import order_rows
from .order.strays import refuse_strays
from .order.timeline import Timeline
from .outcomes.gathering import Marks, Outcomes, find_outcomes
from .plan import Plan
from .roles import Roles
from .schema import Schema

ROW_ORDER = (
    "{} has no time column, so the order of each unit's rows is the cycle; or pass `--time`."
)


def assemble(
    plan: Plan, roles: Roles, schema: Schema | None
) -> tuple[Fleet, Int[np.ndarray, " rows"]]:
    """The fleet, and the place of each of its rows in the order of the file."""
    sheet = plan.sheet
    line, marks = order_rows(sheet, plan.found, roles, schema.clock if schema else None)
    as_of = np.inf if roles.as_of is None else read_moment(roles.as_of, line.clock, sheet.source)
    (line, lives, latest, notes), found = _outcomes(line, marks, plan, roles, as_of, schema)
    if "time" in found:
        refuse_strays(line, found["time"])
    if line.clock.kind == "counter" and not roles.time and schema is None:
        _check_against_dates(line, found["time"], plan.readings, lives.starts)

    # With --every, the rows of one life and period become one.
    leads = line.new_time | lives.starts
    group, life = np.cumsum(leads) - 1, (np.cumsum(lives.starts) - 1)[leads]
    time, unit = line.time[leads], line.unit[leads]
    columns = dict(sensors.of_table(line, group, plan.readings, found, plan.kept, schema))
    of_units: dict[str, sensors.Column] = {}
    if plan.attributes:
        present, index = np.unique(unit, return_inverse=True)
        of_units, lacking = sensors.of_units(
            *plan.attributes, line.names[present], plan.kept, schema
        )
        columns |= {name: c._replace(values=c.values[index]) for name, c in of_units.items()}
        notes += lacking

    lists = tuple(name for name in ("failures", "replacements") if getattr(roles, name) is not None)
    told = roles.all_failed or "failures" in lists
    origin = Origin(
        source=sheet.source,
        named=sheet.named,
        clock=line.clock,
        roles=found,
        aside={name: c.aside for name, c in columns.items() if c.aside},
        faults={name: c.fault for name, c in columns.items() if c.fault},
        missing=sheet.format.missing,
        has_outcomes=told or bool(found.keys() & {"failed", "rul", "mode"}),
        notes=(*sheet.notes, *_notes(sheet, found, plan, schema), *notes),
        as_of=as_of if np.isfinite(as_of) else latest if line.clock == DATES else None,
        part=roles.part,
        every=line.period.text if line.period else None,
        lag=float(np.max(line.written - line.time, initial=0)),
        lists=lists,
        attributes=tuple(of_units),
    )
    categories = {name: c.categories for name, c in columns.items() if c.categories is not None}
    fleet = Fleet(
        units=line.names[line.unit[lives.starts]],
        lengths=np.bincount(life),
        left=lives.left,
        known=lives.known,
        time=time,
        age=time - lives.born[life],
        columns=tuple(columns),
        readings=_side_by_side(columns, len(time)),
        origin=origin,
        categories=categories,
        reported=lives.reported,
    )
    return fleet, line.order[leads]


def _outcomes(
    line: Timeline, marks: Marks, plan: Plan, roles: Roles, as_of: float, schema: Schema | None
) -> tuple[Outcomes, dict[str, str]]:
    """A column that is new to the model may give the truth to score, but may not shape a life."""
    sheet, found = line.sheet, plan.found
    # A row that is given twice may differ in its index, or in what is not read.
    compared = [name for name in (*found.values(), *plan.readings) if not is_index(sheet, name)]
    outcomes = find_outcomes(line, marks, found, roles, as_of, compared, schema is None)
    unit = np.empty(len(line.order), int)
    unit[line.order] = line.unit
    for role, name in plan.guessed.items():
        more, tried = found | {role: name}, None
        with suppress(DataError):
            marks = Marks.read(sheet, more, unit, roles.part)
            tried = find_outcomes(line, marks, more, roles, as_of, compared, False)
        if tried is None or not np.array_equal(tried.lives.starts, outcomes.lives.starts):
            outcomes.notes.append(
                f"Column {name!r} had no role in training, so it starts no new life here. If it "
                f"tells of failures, pass `--{role} {name!r}`."
            )
            continue
        if not any(word in plain(name) for word in ("fail", "broken")) or role == "rul":
            tried = tried._replace(lives=tried.lives._replace(reported=outcomes.lives.reported))
        outcomes, found = tried._replace(notes=outcomes.notes), more
    return outcomes, found


def _side_by_side(columns: dict[str, sensors.Column], rows: int) -> np.ndarray:
    """Each column is let go as it is copied, so that the readings are held only once."""
    readings = np.empty((rows, len(columns)), order="F")
    for j, name in enumerate(list(columns)):
        readings[:, j] = columns.pop(name).values
    return readings


def _notes(sheet: Sheet, found: dict[str, str], plan: Plan, schema: Schema | None) -> Iterable[str]:
    if "time" not in found:
        yield ROW_ORDER.format(sheet.source)
    if "unit" not in found and sheet.files is None:
        yield f"{sheet.source} has no unit column, so it is one unit for each run of its time."
    for name in plan.readings if schema is None and "replaced" not in found else ():
        if has_role(name, "replaced") and not match(name, plan.kept):
            yield f"If column {name!r} marks planned replacements, pass `--replaced {name!r}`."


def _check_against_dates(line: Timeline, time: str, columns: list[str], starts: np.ndarray) -> None:
    """A column named "hours" may be each day's hours, and no clock at all."""
    sheet = line.sheet
    for name in columns:
        steps = np.empty(0)
        if holds_dates(sheet, name) or (has_role(name, "time") and "date" in plain(name)):
            with suppress(DataError):  # these dates are not used, so they need not be readable
                days = read_column(sheet, name, DATES)[0][line.order]
                steps = np.diff(days)[(line.new_time & ~starts)[1:]]
        if np.count_nonzero(steps < 0) > 0.1 * len(steps):
            raise DataError(
                f"{sheet.source}: {time!r} and {name!r} put the rows in different orders. "
                "Name the time column with `--time`."
            )
