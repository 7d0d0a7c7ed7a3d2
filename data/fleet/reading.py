"""From a user's table to a fleet, by one path for files, folders and frames."""

from dataclasses import replace

import numpy as np

from ...errors import DataError, SettingError
from ..files.format import Format, Options, given_options
from ..files.names import match, plain
from ..files.reading import Source, read_sheet
from ..files.sheet import Sheet
from ..kinds import kind_of
from ..named import cmapss
from ..vibration import indicators
from ..vibration.reading.recordings import Manifest, find_manifest
from .assembly import assemble
from .clocks import read_moment
from .columns import find_settings, has_role, is_index, lookup, resolve
from .fleet import IGNORED, ROW_COUNTER, Aside, Fleet, Origin
from .leaks.labels import find_leaks
from .outcomes.limits import Limit, end_at_limit
from .outcomes.truth import with_truth
from .plan import make_plan, present
from .roles import Roles, side_files, split_options
from .schema import Schema

__all__ = ["read_fleet", "with_truth"]


def read_fleet(
    data: Source | Fleet, split: str = "train", schema: Schema | None = None, **options: object
) -> Fleet:
    """Read a name such as FD001 (its `split`), a file, a folder, a frame or an array.

    `options` are the fields of `Roles` and `Format`. With a model's `schema`, the table is read as
    that model's was, and the fleet has the model's columns in its order.
    """
    kind = kind_of(data, options, "fleet")
    if kind.name != "fleet":
        raise DataError(f"{kind.told(data)}. A fleet's table is needed here.")
    measuring = {name: options.pop(name) for name in indicators.OPTIONS if name in options}
    format, roles = split_options(options)
    roles = schema.recall(roles) if schema else roles
    format = replace(format, missing=format.missing + (schema.missing if schema else ()))
    if kind.measured and (manifest := find_manifest(data, format)):
        fleet = _measure(manifest, roles, schema, measuring)
    elif isinstance(data, Fleet):
        if others := given_options(options).keys() - {"as_of"}:
            raise SettingError(
                f"{data.origin.source} is already read, so {', '.join(sorted(others))} "
                "would change nothing. Give such options where the table is read."
            )
        fleet = _until(data, roles)
    elif cmapss.is_name(data):
        fleet = _read_named(str(data).upper(), split, roles)
    else:
        fleet = _read(data, format, roles, schema)
        if cmapss.is_copy(data):
            fleet = replace(fleet, origin=replace(fleet.origin, cap=cmapss.CAP))
    return schema.match(fleet) if schema else fleet


def _until(fleet: Fleet, roles: Roles) -> Fleet:
    if roles.as_of is None:
        return fleet
    return fleet.until(read_moment(roles.as_of, fleet.origin.clock, fleet.origin.source))


def _read_named(name: str, split: str, roles: Roles) -> Fleet:
    with cmapss.ARCHIVE.files(f"{split}_{name}.txt", f"RUL_{name}.txt") as (table, truth):
        if split == "train":
            fleet = _read(table, Format(), replace(roles, all_failed=True), None)
        else:
            fleet = _read(table, Format(), replace(roles, all_failed=False, as_of=None), None)
            notes = fleet.origin.notes
            fleet = _until(with_truth(fleet, truth, Format()), roles)
            fleet = replace(fleet, origin=replace(fleet.origin, notes=notes))
    return replace(fleet, origin=replace(fleet.origin, source=name, cap=cmapss.CAP))


def _read(data: Source, format: Format, roles: Roles, schema: Schema | None) -> Fleet:
    hints = schema.roles if schema and schema.named else {}
    told = [name for name in (roles.unit, hints.get("unit")) if name]

    def may_name_units(name: str, position: int) -> bool:
        by_position = position == 0 or str(position + 1) in told
        return by_position or has_role(name, "unit") or bool(match(name, told))

    sheet = read_sheet(data, format, may_name_units, skipped=side_files(vars(roles)))
    return from_sheet(sheet, roles, schema)


def _measure(manifest: Manifest, roles: Roles, schema: Schema | None, options: Options) -> Fleet:
    """Recordings over time. Their indicators are readings, whatever they hold or are called."""
    sheet, gauge = indicators.indicator_sheet(manifest, schema.gauge if schema else None, **options)
    speeds = [
        name for name in sheet.cells if plain(name) == "rpm" and not match(name, roles.ignore)
    ]
    speeds = [name for name in speeds if not np.isnan(sheet.parse(name)[0]).all()]
    fleet = from_sheet(sheet, replace(roles, keep=(*roles.keep, *gauge.columns, *speeds)), schema)
    settings = fleet.origin.settings + (tuple(speeds) if roles.settings is None else ())
    return replace(fleet, origin=replace(fleet.origin, gauge=gauge, settings=settings))


def from_sheet(sheet: Sheet, roles: Roles, schema: Schema | None) -> Fleet:
    """The stages of reading."""
    plan = make_plan(sheet, roles, schema)
    fleet, file_row = assemble(plan, roles, schema)
    kept = set(plan.kept)
    if roles.fails_at:
        limit = Limit.of(roles.fails_at)
        if schema is None or lookup(limit.column, fleet.columns):
            column = resolve(sheet.source, fleet.columns, limit.column, "fails-at")
            fleet, rows = end_at_limit(fleet, replace(limit, column=column), schema is None)
            file_row = file_row[rows]
    # A model that knows its columns by name has read no others.
    leaks = {} if schema and schema.named and sheet.named else find_leaks(fleet, file_row)
    leaks |= {name: ROW_COUNTER for name in plan.readings if is_index(plan.sheet, name)}
    leaks = {name: why for name, why in leaks.items() if not match(name, kept)}
    origin = _sort_columns(fleet, [*plan.sheet.cells, *fleet.columns], leaks, roles, schema)
    if roles.as_of is not None and origin.as_of is not None:
        # Later rows and events are gone by now, but not the failures that a RUL column foretells.
        fleet = replace(fleet, origin=replace(origin, lag=0.0)).until(origin.as_of)
    return replace(fleet, origin=origin)


def _sort_columns(
    fleet: Fleet, names: list[str], leaks: dict[str, Aside], roles: Roles, schema: Schema | None
) -> Origin:
    """The origin with the columns that are set aside, and the settings."""
    origin = fleet.origin
    ignored, _, settings = (
        [resolve(origin.source, names, name, option) for name in getattr(roles, option) or ()]
        for option in ("ignore", "keep", "settings")
    )
    ignored += present(schema.ignored if schema else (), names)
    aside = leaks | origin.aside | dict.fromkeys(sorted(ignored), IGNORED)
    usable = [name for name in fleet.columns if name not in aside]
    if unusable := [name for name in settings if name not in usable]:
        raise DataError(
            f"{origin.source}: the setting {unusable[0]!r} must be a column of numbers or of a few "
            "words, with no other role."
        )
    if roles.settings is None:
        own = [name for name in usable if name not in (*fleet.categories, *origin.attributes)]
        settings = find_settings(own, origin.named)
    return replace(origin, aside=aside, settings=tuple(settings))
