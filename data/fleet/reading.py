"""From a user's table to a fleet, by one path for files, folders and frames."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...errors import DataError, SettingError
from ..files.columns import has_role, is_index
from ..files.names import listing, match, plain
from ..files.sheet import Sheet
from ..files.sources import Source, read_sheet, side_files
from ..kinds import kind_of
from ..named import cmapss
from ..options import FleetOptions, Format, Options, RecordingOptions, given_options
from ..vibration.indicators import indicator_sheet
from ..vibration.reading.recordings import Manifest, find_manifest, template_manifest
from .assembly import assemble
from .checks.questions import ask_about_columns, ask_about_files, settle
from .fleet import Fleet
from .order.clocks import DATES, read_moment
from .order.units import find_units
from .present import at_present
from .schema import Schema


def read_fleet(
    data: Source | Fleet, split: str = "train", schema: Schema | None = None, **options: object
) -> Fleet:
    """Read a name such as FD001 (its `split`), a file, a folder, a template or a frame.

    `options` are those of `data/options.py`. With a model's `schema`, the table is read as
    that model's was, and the fleet has the model's columns in its order.
    """
    kind = kind_of(data, options, "fleet")
    if kind.name != "fleet":
        raise DataError(f"{kind.explain(data)}. A fleet's table is needed here.")
    format = _format(options, schema)
    given = FleetOptions.among(options)
    given = schema.recall(given) if schema else given
    measuring = {name: options[name] for name in RecordingOptions.names() & options.keys()}
    if kind.measured and (
        manifest := find_manifest(data, format) or template_manifest(data, format)
    ):
        fleet = _measure(manifest, given, schema, measuring)
    elif isinstance(data, Fleet):
        if others := given_options(options).keys() - {"as_of"}:
            raise SettingError(
                f"{data.origin.source} is already read, so {', '.join(sorted(others))} "
                "would change nothing. Give such options where the table is read."
            )
        fleet = _until(data, given)
    elif cmapss.is_name(data):
        fleet = _read_named(str(data).upper(), split, given)
    else:
        fleet = _from_sheet(_cells(data, format, given, schema), given, schema)
        if cmapss.is_copy(data):
            fleet = replace(fleet, origin=replace(fleet.origin, cap=cmapss.CAP))
    return schema.match(fleet) if schema else fleet


def _until(fleet: Fleet, options: FleetOptions) -> Fleet:
    if options.as_of is None:
        return fleet
    origin = fleet.origin
    cut = fleet.until(read_moment(options.as_of, origin.clock, origin.source))
    return cut if origin.clock == DATES else replace(cut, origin=origin)


def _read_named(name: str, split: str, options: FleetOptions) -> Fleet:
    with cmapss.ARCHIVE.files(f"{split}_{name}.txt", f"RUL_{name}.txt") as (table, truth):
        sheet = read_sheet(table, Format(), ())
        if split == "train":
            fleet = assemble(sheet, replace(options, all_failed=True), None)
        else:
            fleet = assemble(sheet, replace(options, all_failed=False, as_of=None), None)
            notes = fleet.origin.notes
            fleet = _until(with_truth(fleet, truth, Format()), options)
            fleet = replace(fleet, origin=replace(fleet.origin, notes=notes))
    return replace(fleet, origin=replace(fleet.origin, source=name, cap=cmapss.CAP))


def read_table(data: Source, schema: Schema | None = None, **options: object) -> Source:
    """The cells of a file or a folder, which `read_fleet` can then read in several ways."""
    if not isinstance(data, str | Path) or cmapss.is_name(data):
        return data
    kind = kind_of(data, options, "fleet")
    return (
        data
        if kind.measured or kind.name != "fleet"
        else _cells(data, _format(options, schema), FleetOptions.among(options), schema)
    )


def _format(options: Options, schema: Schema | None) -> Format:
    format = Format.of(options, FleetOptions, RecordingOptions)
    return replace(format, missing=format.missing + (schema.missing if schema else ()))


def _cells(data: Source, format: Format, options: FleetOptions, schema: Schema | None) -> Sheet:
    units = [options.unit, schema.roles.get("unit") if schema and schema.named else None]
    return read_sheet(data, format, [*filter(None, units)], skipped=side_files(vars(options)))


def _measure(
    manifest: Manifest, options: FleetOptions, schema: Schema | None, measuring: Options
) -> Fleet:
    """Recordings over time. Their indicators are readings, whatever they hold or are called."""
    sheet, gauge = indicator_sheet(manifest, schema.gauge if schema else None, **measuring)
    speeds = [
        name for name in sheet.cells if plain(name) == "rpm" and not match(name, options.ignore)
    ]
    speeds = [name for name in speeds if not np.isnan(sheet.values(name)).all()]
    fleet = _from_sheet(
        sheet, replace(options, keep=(*options.keep, *gauge.columns, *speeds)), schema
    )
    settings = fleet.origin.settings + (tuple(speeds) if options.settings is None else ())
    return replace(fleet, origin=replace(fleet.origin, gauge=gauge, settings=settings))


def _from_sheet(sheet: Sheet, options: FleetOptions, schema: Schema | None) -> Fleet:
    fleet = settle(lambda tried: assemble(sheet, tried, schema), options)
    if sheet.files is not None and "unit" not in fleet.origin.roles:
        ask_about_files(Path(sheet.source), sheet, fleet)
    if schema is None:
        ask_about_columns(fleet)
    return at_present(fleet) if fleet.origin.clock == DATES and options.as_of is None else fleet


def with_truth(fleet: Fleet, truth: Source, format: Format) -> Fleet:
    """`truth` has the columns unit and rul, or is one column in the units' natural order."""
    units, notes = fleet.units[fleet.current], fleet.origin.notes
    sheet = read_sheet(_labelled(truth, units), replace(format, sheet=None, skip=0), ())
    columns = list(sheet.cells)
    values = sheet.numbers(next((c for c in columns if has_role(c, "rul")), columns[-1]))
    unit = next((c for c in columns if has_role(c, "unit")), columns[0])
    index = find_units(list(sheet.text(unit)), units)
    if len(columns) > 1 and not (is_index(sheet, unit) and (index < 0).any()):
        if (np.bincount(index[index >= 0]) > 1).any():
            raise DataError(f"{sheet.source} names a unit twice: give one row for each.")
        values = pd.Series(values, index)[index >= 0].reindex(range(len(units))).to_numpy()
    elif len(values) != len(units):
        raise DataError(
            f"{sheet.source} has {len(values)} values for {len(units)} units. Give one for each, "
            "or two columns, unit and rul."
        )
    else:
        notes += (f"The truth names no units, so it is read in their order: {listing(units, 5)}.",)
    if (bad := np.flatnonzero(~(values >= 0))).size:
        raise DataError(
            f"{sheet.source} gives unit {units[bad[0]]!r} no remaining life of 0 or more."
        )
    left, known, reported = fleet.left.copy(), fleet.known.copy(), fleet.reported_at.copy()
    left[fleet.current], known[fleet.current], reported[fleet.current] = values, True, np.nan
    origin = replace(fleet.origin, has_outcomes=True, notes=notes)
    return replace(fleet, left=left, known=known, reported=reported, origin=origin)


def _labelled(truth: Source, units: np.ndarray) -> Source:
    """The index of a Series names the units even if it has no name itself."""
    if isinstance(truth, Mapping) and all(map(np.isscalar, truth.values())):
        truth = pd.Series(truth)
    if isinstance(truth, pd.DataFrame) and truth.shape[1] == 1:
        truth = truth.iloc[:, 0]
    if not isinstance(truth, pd.Series) or truth.index.nlevels > 1:
        return truth
    names_all = len(set(find_units([str(name) for name in truth.index], units)) - {-1}) == len(
        units
    )
    # Other numbers are row numbers, such as those that groupby(...).tail(1) leaves.
    if names_all or truth.index.name is not None or truth.index.dtype.kind not in "iuf":
        return pd.DataFrame({"unit": truth.index, "rul": truth.to_numpy()})
    return truth
