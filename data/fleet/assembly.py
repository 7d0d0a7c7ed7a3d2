"""Putting a fleet together: order the rows, find the lives, read the columns, apply a limit."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ...errors import DataError
from ..files.columns import has_role, is_index
from ..files.names import match, plain
from ..files.sheet import Sheet
from ..options import FleetOptions
from .checks.times import check_against_dates, refuse_strays
from .fleet import Fleet, Origin
from .order.clocks import DATES, read_moment
from .order.ordering import order_rows
from .order.timeline import Timeline
from .outcomes.lives import SettledLives, find_outcomes
from .outcomes.marks import Marks
from .roles.plan import Plan
from .schema import Schema
from .sensors import Readings, attribute_readings, table_readings

ROW_ORDER = (
    "{} has no time column, so the order of each unit's rows is the cycle; or pass `--time`."
)


def assemble(plan: Plan, options: FleetOptions, schema: Schema | None) -> Fleet:
    sheet = plan.sheet
    line = order_rows(
        sheet,
        plan.roles,
        options,
        schema.clock if schema else None,
        lambda unit: Marks.read(sheet, plan.roles, unit, options.part).ends,
    )
    as_of = (
        np.inf if options.as_of is None else read_moment(options.as_of, line.clock, sheet.source)
    )
    (line, lives, latest, notes), roles = _outcomes(line, plan, options, as_of, schema)
    if "time" in roles:
        refuse_strays(line, roles["time"])
    if line.clock.kind == "counter" and not options.time and schema is None:
        check_against_dates(line, roles["time"], plan.readings, lives.starts)

    # With --every, the rows of one life and period become one.
    leads = line.new_time | lives.starts
    group, life = np.cumsum(leads) - 1, (np.cumsum(lives.starts) - 1)[leads]
    time, unit = line.time[leads], line.unit[leads]
    columns = dict(table_readings(line, group, plan.readings, roles, plan.kept, schema))
    of_units: dict[str, Readings] = {}
    if plan.attributes:
        present, index = np.unique(unit, return_inverse=True)
        of_units, lacking = attribute_readings(
            *plan.attributes, line.names[present], plan.kept, schema
        )
        columns |= {name: c._replace(values=c.values[index]) for name, c in of_units.items()}
        notes += lacking

    lists = tuple(
        name for name in ("failures", "replacements") if getattr(options, name) is not None
    )
    told = options.all_failed or "failures" in lists
    origin = Origin(
        source=sheet.source,
        named=sheet.named,
        clock=line.clock,
        roles=roles,
        excluded={name: c.excluded for name, c in columns.items() if c.excluded},
        faults={name: c.fault for name, c in columns.items() if c.fault},
        missing=sheet.format.missing,
        has_outcomes=told or bool(roles.keys() & {"failed", "rul", "mode"}),
        notes=(*sheet.notes, *_notes(sheet, roles, plan, schema), *notes),
        as_of=as_of if np.isfinite(as_of) else latest if line.clock == DATES else None,
        part=options.part,
        every=line.period.text if line.period else None,
        lag=float(np.max(line.written - line.time, initial=0)),
        lists=lists,
        attributes=tuple(of_units),
    )
    categories = {name: c.categories for name, c in columns.items() if c.categories is not None}
    return Fleet(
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


def _outcomes(
    line: Timeline, plan: Plan, options: FleetOptions, as_of: float, schema: Schema | None
) -> tuple[SettledLives, dict[str, str]]:
    """A column that is new to the model may give the truth to score, but may not shape a life."""
    sheet, roles = line.sheet, plan.roles
    # A row that is given twice may differ in its index, or in what is not read.
    compared = [name for name in (*roles.values(), *plan.readings) if not is_index(sheet, name)]
    outcomes = find_outcomes(line, roles, options, as_of, compared, schema is None)
    for role, name in plan.guessed.items():
        more, tried = roles | {role: name}, None
        with suppress(DataError):
            tried = find_outcomes(line, more, options, as_of, compared, False)
        if tried is None or not np.array_equal(tried.lives.starts, outcomes.lives.starts):
            outcomes.notes.append(
                f"Column {name!r} had no role in training, so it starts no new life here. If it "
                f"tells of failures, pass `--{role} {name!r}`."
            )
            continue
        if not any(word in plain(name) for word in ("fail", "broken")) or role == "rul":
            tried = tried._replace(lives=tried.lives._replace(reported=outcomes.lives.reported))
        outcomes, roles = tried._replace(notes=outcomes.notes), more
    return outcomes, roles


def _side_by_side(columns: dict[str, Readings], rows: int) -> np.ndarray:
    """Each column is let go as it is copied, so that the readings are held only once."""
    readings = np.empty((rows, len(columns)), order="F")
    for j, name in enumerate(list(columns)):
        readings[:, j] = columns.pop(name).values
    return readings


def _notes(sheet: Sheet, roles: dict[str, str], plan: Plan, schema: Schema | None) -> Iterable[str]:
    if "time" not in roles:
        yield ROW_ORDER.format(sheet.source)
    if "unit" not in roles and sheet.files is None:
        yield f"{sheet.source} has no unit column, so it is one unit for each run of its time."
    for name in plan.readings if schema is None and "replaced" not in roles else ():
        if has_role(name, "replaced") and not match(name, plan.kept):
            yield f"If column {name!r} marks planned replacements, pass `--replaced {name!r}`."
