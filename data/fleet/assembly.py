"""The stages of reading, in order: roles, order, outcomes, the readings, and the checks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import DataError
from ..files.columns import has_role, is_index, lookup, resolve
from ..files.dates import holds_dates
from ..files.layout import Rows
from ..files.names import has_word, match, plain
from ..files.sheet import Sheet
from ..options import FleetOptions
from .checks.consistency import check_guesses, check_lives
from .checks.hindsight import CLOSE
from .checks.leaks import find_leaks, numbers_rows
from .fleet import ROW_COUNTER, Fleet, Origin
from .order.clocks import DATES, period_means, read_moment
from .order.ordering import FEW_ROWS, order_rows
from .order.timeline import Timeline
from .outcomes.limits import Limit, end_at_limit
from .outcomes.lives import LISTS, Lives, SettledLives, find_outcomes
from .outcomes.marks import FAILED, Marks
from .roles.plan import Plan, make_plan
from .schema import Schema
from .sensors import Readings, attribute_readings, sort_columns, table_readings

REMEMBERED = ("restarts", "restarts_failed", "rollover", "min_life", "event_time")  # by a model
AGE_PER_DAY = "age_per_day"  # among those: how fast the column of age counts


def assemble(sheet: Sheet, options: FleetOptions, schema: Schema | None) -> Fleet:
    """One reading of the sheet. It raises `AmbiguousData` where another may be the right one."""
    plan, training = make_plan(sheet, options, schema), schema is None
    sheet = plan.sheet
    line = order_rows(
        sheet,
        plan.roles,
        options,
        schema.clock if schema else None,
        lambda unit: Marks.read(sheet, plan.roles, unit, options.part).ends,
    )
    if training:
        check_guesses(line, options, plan.readings)
    as_of = (
        np.inf if options.as_of is None else read_moment(options.as_of, line.clock, sheet.source)
    )
    settled = _outcomes(line, plan, options, as_of, training)
    check_lives(settled, options, training)

    line, fleet = settled.line, _fleet(settled, plan, options, as_of, schema)
    rows = np.arange(len(fleet.time))
    if options.fails_at:
        limit = Limit.of(options.fails_at)
        if training or lookup(limit.column, fleet.columns):
            column = resolve(sheet.source, fleet.columns, limit.column, "fails-at")
            fleet, rows = end_at_limit(fleet, replace(limit, column=column), training)
    if np.isfinite(as_of):
        # Later rows and events are gone by now, but not the failures that a RUL column foretells.
        known = replace(fleet, origin=replace(fleet.origin, lag=0.0)).until(as_of)
        fleet = replace(known, origin=fleet.origin)

    # A model that knows its columns by name has read no others.
    as_written = _as_written(fleet, rows, settled, plan, schema) if line.period else [fleet]
    leaks = {} if schema and schema.named and sheet.named else find_leaks(fleet, as_written)
    leaks |= {name: ROW_COUNTER for name in plan.readings if numbers_rows(line, name)}
    leaks = {
        name: why
        for name, why in leaks.items()
        if name in fleet.columns and not match(name, plan.kept)
    }
    return replace(
        fleet, origin=sort_columns(fleet, [*sheet.cells, *fleet.columns], leaks, options, schema)
    )


def _fleet(
    settled: SettledLives, plan: Plan, options: FleetOptions, as_of: float, schema: Schema | None
) -> Fleet:
    """The lives with their readings. With --every, the rows of one life and period become one."""
    line, lives, _, parts, notes = settled
    sheet, roles, born = line.sheet, dict(line.roles), lives.born
    remembered = {
        name: value
        for name in REMEMBERED
        if (value := getattr(options, name)) is not getattr(FleetOptions, name)
    }
    if age := _age_column(line, lives, plan, schema):
        roles["age"], remembered[AGE_PER_DAY], born = age
    leads = line.new_time | lives.starts
    group, life = np.cumsum(leads) - 1, (np.cumsum(lives.starts) - 1)[leads]
    time = line.time[leads]
    names = [name for name in plan.readings if name != roles.get("age") or name in plan.kept]
    columns: dict[str, Readings] = {}
    for rows, part in table_readings(line, names, plan.kept, schema):
        for name in list(part):
            columns[name] = column = part.pop(name)
            if line.period:
                means = period_means(column.values, group[rows], len(time), bool(column.categories))
                columns[name] = column._replace(values=means)
    of_units: dict[str, Readings] = {}
    if plan.attributes:
        present, index = np.unique(line.unit[leads], return_inverse=True)
        of_units, lacking = attribute_readings(
            *plan.attributes, line.names[present], plan.kept, schema
        )
        columns |= {name: c._replace(values=c.values[index]) for name, c in of_units.items()}
        notes += lacking

    lists = tuple(name for name in LISTS if getattr(options, name) is not None)
    told = options.all_failed or options.restarts_failed or "failures" in lists
    now = float(line.written.max() if np.isinf(as_of) else as_of)
    origin = Origin(
        source=sheet.source,
        named=sheet.named,
        clock=line.clock,
        roles=roles,
        excluded={name: c.excluded for name, c in columns.items() if c.excluded},
        faults={name: c.fault for name, c in columns.items() if c.fault},
        missing=sheet.format.missing,
        has_outcomes=told or bool(roles.keys() & {"failed", "rul", "mode"}),
        notes=(*sheet.notes, *_notes(line, plan, schema is None), *notes),
        as_of=now if line.clock == DATES else None,
        part=options.part,
        every=line.period.text if line.period else None,
        lag=float(np.max(line.written - line.time, initial=0)),
        parts=parts,
        options=remembered,
        lists=lists,
        attributes=tuple(of_units),
    )
    names, categories = (
        list(columns),
        {n: c.categories for n, c in columns.items() if c.categories is not None},
    )
    readings = np.empty((len(time), len(names)), order="F")
    for j, name in enumerate(names):  # each is let go as it is copied, so all are held only once
        readings[:, j] = columns.pop(name).values
    return Fleet(
        units=line.names[line.unit[lives.starts]],
        lengths=np.bincount(life),
        left=lives.left,
        known=lives.known,
        time=time,
        age=time - born[life],
        columns=tuple(names),
        categories=categories,
        readings=readings,
        origin=origin,
        reported=lives.reported,
    )


def _as_written(
    fleet: Fleet, kept: Rows, settled: SettledLives, plan: Plan, schema: Schema | None
) -> Iterator[Fleet]:
    """With --every: the fleet's lives with the table's own rows, for its columns and for each tag.

    `kept` are the periods that a limit has left in the fleet.
    """
    line, ends = settled.line, settled.ends[settled.ends["on_row"]]
    period = pd.Index(kept).get_indexer(np.cumsum(line.new_time | settled.lives.starts) - 1)
    # A life ends at the start of its last period, but a label counts to the event itself.
    later = np.zeros(len(kept) + 1)  # the last place takes those that a limit has dropped
    later[period[ends["after"] - 1]] = ends["exact"] - ends["time"]
    bare = replace(fleet.select(()), left=fleet.left + later[fleet.last])
    for rows, columns in table_readings(line, plan.readings, plan.kept, schema):
        inside = period[rows] >= 0
        if columns and inside.any():
            part, time = bare.rows(period[rows[inside]]), line.written[rows[inside]]
            yield replace(
                part,
                time=time,
                age=part.age + time - part.time,
                left=part.end_time - time[part.last],
                columns=tuple(columns),
                readings=np.column_stack([column.values[inside] for column in columns.values()]),
                categories=fleet.categories,
            )


def _outcomes(
    line: Timeline, plan: Plan, options: FleetOptions, as_of: float, training: bool
) -> SettledLives:
    """A column that is new to the model may give the truth to score, but may not shape a life."""
    # A row that is given twice may differ in its index, or in what is not read.
    compared = [n for n in (*line.roles.values(), *plan.readings) if not is_index(line.sheet, n)]
    settled = find_outcomes(line, options, as_of, compared, training)
    for role, name in plan.guessed.items():
        more, tried = replace(line, roles=settled.line.roles | {role: name}), None
        with suppress(DataError):
            tried = find_outcomes(more, options, as_of, compared, False)
        if tried is None or not np.array_equal(tried.lives.starts, settled.lives.starts):
            settled.notes.append(
                f"Column {name!r} had no role in training, so it starts no new life here. If it "
                f"tells of failures, pass `--{role} {name!r}`."
            )
            continue
        if role == "rul" or not has_word(name, f"(is|has)?({FAILED})"):
            tried = tried._replace(lives=tried.lives._replace(reported=settled.lives.reported))
        settled = tried._replace(notes=settled.notes)
    return settled


def _notes(line: Timeline, plan: Plan, training: bool) -> Iterable[str]:
    sheet, roles = line.sheet, line.roles
    if "time" not in roles:
        yield (
            f"{sheet.source} has no time column, so the order of each unit's rows is the cycle; or "
            "pass `--time`."
        )
    elif (
        training
        and line.clock == DATES
        and plain(roles["time"]) == "time"
        and not holds_dates(sheet, roles["time"])
    ):
        yield f"Column {roles['time']!r} is read as dates. If it counts, put its unit in its name."
    if "unit" not in roles and sheet.files is None:
        yield f"{sheet.source} has no unit column, so it is one unit for each run of its time."
    for name in plan.readings if training and "replaced" not in roles else ():
        if has_role(name, "replaced") and not match(name, plan.kept):
            yield f"If column {name!r} marks planned replacements, pass `--replaced {name!r}`."


def _age_column(
    line: Timeline, lives: Lives, plan: Plan, schema: Schema | None
) -> tuple[str, float, np.ndarray] | None:
    """A column that counts up with the dates, how much a day, and when each life then began."""
    if schema is None:
        found = _find_age(line, lives, [*filter(None, [line.roles.get("starts")]), *plan.readings])
    elif "age" in schema.roles:
        if not (name := match(schema.roles["age"], line.sheet.cells)):
            raise DataError(
                f"{line.sheet.source} lacks the column {schema.roles['age']!r}, which gave the "
                "model each unit's age."
            )
        found = name, schema.options[AGE_PER_DAY]
    else:
        return None
    if found is None or line.clock != DATES:
        return None
    (name, pace), first = found, np.flatnonzero(lives.starts)
    began = (line.written - line.sheet.values(name)[line.order] / pace)[first]
    # A life that began after a known event is no older, whatever a counter kept on counting.
    is_new = line.new_run[first] & (lives.born == line.time[first])
    holds = (is_new | (began >= line.written[first - 1])) & ~np.isnan(began)
    return name, pace, np.where(holds, np.minimum(began, line.time[first]), lives.born)


def _find_age(line: Timeline, lives: Lives, names: list[str]) -> tuple[str, float] | None:
    sheet, rows = line.sheet, np.flatnonzero(line.new_time & ~lives.starts)
    if line.clock != DATES or len(rows) < FEW_ROWS:
        return None
    rows = rows[:: 1 + len(rows) // 1000]
    for name in (name for name in names if not sheet.is_text(name)):
        values = sheet.values(name)
        now, before = values[line.order[rows]], values[line.order[rows - 1]]
        paces = (now - before) / (line.written[rows] - line.written[rows - 1])
        pace = float(np.median(paces))
        if pace > 0 and np.isclose(paces, pace, 0.02).mean() > CLOSE and now.min() >= 0:
            # A day's number is the same in all units, and a row's runs on from one to the next.
            is_day = np.ptp(line.written[rows] - now / pace) < line.step
            is_row = is_index(sheet, name) or (np.diff(values) == 1).all()
            falls = (np.diff(values[line.order]) < 0) & ~lives.starts[1:]  # at no known event
            if not falls.any() and (
                has_word(name, "age|service|life|since") or not (is_day or is_row)
            ):
                return name, pace
    return None
