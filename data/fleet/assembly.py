"""The stages of reading, in order: roles, order, outcomes, the readings, and the checks."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...errors import DataError
from ..files.columns import find_settings, has_role, is_index, lookup, resolve
from ..files.dates import holds_dates
from ..files.names import has_word, match, plain
from ..files.sheet import Sheet
from ..options import FleetOptions
from .checks.consistency import (
    MANY_STEPS,
    MIN_TIMES,
    check_clocks,
    check_events,
    check_restarts,
    check_units,
    refuse_strays,
)
from .checks.leaks import find_leaks
from .fleet import IGNORED, ROW_COUNTER, ExcludedColumn, Fleet, Origin
from .order.clocks import DATES, read_moment
from .order.ordering import order_rows
from .order.timeline import Timeline
from .outcomes.limits import Limit, end_at_limit
from .outcomes.lives import LISTS, Lives, SettledLives, find_outcomes
from .outcomes.marks import FAILED, Marks
from .roles.plan import Plan, make_plan, present
from .schema import Schema
from .sensors import Readings, attribute_readings, table_readings

REMEMBERED = ("restarts", "restarts_failed", "rollover", "min_life", "event_time")  # by a model
AGE_PER_DAY = "age_per_day"  # among those: how fast the column of age counts


def assemble(sheet: Sheet, options: FleetOptions, schema: Schema | None) -> Fleet:
    """One reading of the sheet. It raises `AmbiguousData` where another may be the right one."""
    plan, training = make_plan(sheet, options, schema), schema is None
    sheet, roles = plan.sheet, plan.roles
    line = order_rows(
        sheet,
        roles,
        options,
        schema and schema.clock,
        lambda unit: Marks.read(sheet, roles, unit, options.part).ends,
    )
    if training:
        _check_guesses(line, plan, options)
    as_of = (
        np.inf if options.as_of is None else read_moment(options.as_of, line.clock, sheet.source)
    )
    line, lives, ends, parts, notes = _outcomes(line, plan, options, as_of, training)
    if "time" in roles:
        refuse_strays(line)
    if options.min_life is None:
        check_events(line, ends, 1 if training else MIN_TIMES)
    remembered = {
        name: value
        for name in REMEMBERED
        if (value := getattr(options, name)) is not getattr(FleetOptions, name)
    }
    roles, born = dict(line.roles), lives.born
    if age := _age_column(line, lives, plan, schema):
        roles["age"], remembered[AGE_PER_DAY], born = age

    # With --every, the rows of one life and period become one.
    leads = line.new_time | lives.starts
    group, life = np.cumsum(leads) - 1, (np.cumsum(lives.starts) - 1)[leads]
    time, unit = line.time[leads], line.unit[leads]
    names = [name for name in plan.readings if name != roles.get("age") or name in plan.kept]
    columns = dict(table_readings(line, group, names, plan.kept, schema))
    of_units: dict[str, Readings] = {}
    if plan.attributes:
        present, index = np.unique(unit, return_inverse=True)
        of_units, lacking = attribute_readings(
            *plan.attributes, line.names[present], plan.kept, schema
        )
        columns |= {name: c._replace(values=c.values[index]) for name, c in of_units.items()}
        notes += lacking

    lists = tuple(name for name in LISTS if getattr(options, name) is not None)
    told = options.all_failed or options.restarts_failed or "failures" in lists
    present_time = line.written.max() if np.isinf(as_of) else as_of
    origin = Origin(
        source=sheet.source,
        named=sheet.named,
        clock=line.clock,
        roles=roles,
        excluded={name: c.excluded for name, c in columns.items() if c.excluded},
        faults={name: c.fault for name, c in columns.items() if c.fault},
        missing=sheet.format.missing,
        has_outcomes=told or bool(roles.keys() & {"failed", "rul", "mode"}),
        notes=(*sheet.notes, *_notes(line, plan, training), *notes),
        as_of=float(present_time) if line.clock == DATES else None,
        part=options.part,
        every=line.period.text if line.period else None,
        lag=float(np.max(line.written - line.time, initial=0)),
        parts=parts,
        options=remembered,
        lists=lists,
        attributes=tuple(of_units),
    )
    latest = (
        {
            name: c._replace(values=c.latest) if c.latest is not None else c
            for name, c in columns.items()
        }
        if line.period
        else {}
    )
    fleet = Fleet(
        units=line.names[line.unit[lives.starts]],
        lengths=np.bincount(life),
        left=lives.left,
        known=lives.known,
        time=time,
        age=time - born[life],
        columns=tuple(columns),
        categories={name: c.categories for name, c in columns.items() if c.categories is not None},
        readings=_side_by_side(columns, len(time)),
        origin=origin,
        reported=lives.reported,
    )
    rows = np.arange(len(time))
    if options.fails_at:
        limit = Limit.of(options.fails_at)
        if training or lookup(limit.column, fleet.columns):
            column = resolve(sheet.source, fleet.columns, limit.column, "fails-at")
            fleet, rows = end_at_limit(fleet, replace(limit, column=column), training)
    if np.isfinite(as_of):
        # Later rows and events are gone by now, but not the failures that a RUL column foretells.
        known = replace(fleet, origin=replace(origin, lag=0.0)).until(as_of)
        fleet = replace(known, origin=fleet.origin)

    leaks = {}
    if not (schema and schema.named and sheet.named):  # else the model has read its own alone
        judged = fleet
        if latest:  # a mean would blur a label, so each period's last reading is judged
            later = line.written[np.append(leads[1:], True)][rows] - fleet.time
            judged = replace(
                fleet,
                readings=_side_by_side(latest, len(time))[rows],
                time=fleet.time + later,
                age=fleet.age + later,
                left=fleet.left - later[fleet.last],
            )
        leaks = find_leaks(judged)
    leaks |= {name: ROW_COUNTER for name in names if _numbers_rows(line, name)}
    leaks = {name: why for name, why in leaks.items() if not match(name, plan.kept)}
    return replace(
        fleet, origin=_sort_columns(fleet, [*sheet.cells, *fleet.columns], leaks, options, schema)
    )


def _check_guesses(line: Timeline, plan: Plan, options: FleetOptions) -> None:
    """In training. A model's table has the roles of training."""
    if not options.unit:
        check_units(line)
    if line.clock.kind == "counter" and not options.time:
        check_clocks(line, options)
    restarts = options.restarts or options.restarts_failed
    if (
        restarts
        and not options.starts
        and len(line.first) == len(line.names)
        and "unit" in line.roles
    ):
        check_restarts(line, plan.readings)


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


def _age_column(
    line: Timeline, lives: Lives, plan: Plan, schema: Schema | None
) -> tuple[str, float, np.ndarray] | None:
    """A column that counts up with the dates, how much a day, and when it says each life began."""
    if line.clock != DATES or (schema and AGE_PER_DAY not in schema.options):
        return None
    sheet, first = line.sheet, np.flatnonzero(lives.starts)
    if schema and "age" not in line.roles and "starts" not in line.roles:
        raise DataError(
            f"{sheet.source} lacks the column {schema.roles['age']!r}, which gave the model each "
            "unit's age."
        )
    later = np.flatnonzero(line.new_time & ~lives.starts)
    later = later[:: 1 + len(later) // 1000]
    told = [line.roles[role] for role in ("age", "starts") if role in line.roles]
    for name in told if schema else [*told, *plan.readings] if len(later) > MANY_STEPS else []:
        if sheet.is_text(name) or is_index(sheet, name):
            continue
        values = sheet.values(name)[line.order]
        paces = (values[later] - values[later - 1]) / (
            line.written[later] - line.written[later - 1]
        )
        pace = schema.options[AGE_PER_DAY] if schema else float(np.median(paces))
        if not schema and not (pace > 0 and np.isclose(paces, pace, 0.02).mean() > 0.95):
            continue
        began = (line.written - values / pace)[first]
        # A day's number is the same in all units, and a row's number runs on from one to the next.
        is_row_number = len(line.first) > 1 and (np.diff(sheet.values(name)) == 1).all()
        is_calendar = np.ptp(began) < line.step and not has_word(name, "age|service|life|since")
        if not schema and (
            is_calendar or is_row_number or not (began <= line.written[first]).all()
        ):
            continue
        # A life that began after a known event is no older, whatever a counter kept on counting.
        is_new = line.new_run[first] & (lives.born == line.time[first])
        holds = (is_new | (began >= line.written[first - 1])) & ~np.isnan(began)
        return name, pace, np.where(holds, np.minimum(began, line.time[first]), lives.born)
    return None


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


def _side_by_side(columns: dict[str, Readings], rows: int) -> np.ndarray:
    """Each column is let go as it is copied, so that the readings are held only once."""
    readings = np.empty((rows, len(columns)), order="F")
    for j, name in enumerate(list(columns)):
        readings[:, j] = columns.pop(name).values
    return readings


def _numbers_rows(line: Timeline, name: str) -> bool:
    """An index rises through the whole file, from one unit to the next, whatever rows are gone."""
    cells = line.sheet.cells[name]
    rises = cells.dtype.kind == "i" and cells.is_monotonic_increasing and cells.is_unique
    return is_index(line.sheet, name) or (rises and 1 < len(line.first) < len(cells))


def _sort_columns(
    fleet: Fleet,
    names: list[str],
    leaks: dict[str, ExcludedColumn],
    options: FleetOptions,
    schema: Schema | None,
) -> Origin:
    """The origin with the columns that are set aside, and the settings."""
    origin = fleet.origin
    ignored, _, settings = (
        [resolve(origin.source, names, name, option) for name in getattr(options, option) or ()]
        for option in ("ignore", "keep", "settings")
    )
    ignored += present(schema.ignored if schema else (), names)
    excluded = leaks | origin.excluded | dict.fromkeys(sorted(ignored), IGNORED)
    usable = [name for name in fleet.columns if name not in excluded]
    if unusable := [name for name in settings if name not in usable]:
        raise DataError(
            f"{origin.source}: the setting {unusable[0]!r} must be a column of numbers or of a few "
            "words, with no other role."
        )
    if options.settings is None:
        own = [name for name in usable if name not in (*fleet.categories, *origin.attributes)]
        settings = find_settings(own, origin.named)
    return replace(origin, excluded=excluded, settings=tuple(settings))
