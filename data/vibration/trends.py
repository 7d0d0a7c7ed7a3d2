"""Recordings over time as a fleet's table: a manifest's rows, each with its indicators."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import DataError, SettingError
from ..files.format import split_list
from ..files.sheet import Sheet
from .envelope import OrdersGiven, read_orders
from .indicators import Gauge
from .reading.recordings import Manifest, with_defaults

OPTIONS = ("channels", "rate", "rpm", "orders")
LISTED = 3  # recordings that a note names


def indicator_sheet(
    manifest: Manifest,
    gauge: Gauge | None,
    channels: str | list[str] | None = None,
    rate: float | None = None,
    rpm: float | None = None,
    orders: OrdersGiven = None,
) -> tuple[Sheet, Gauge]:
    """The manifest with indicators in place of its paths, and how they were measured.

    A recording that is too short or silent has missing readings. A clipped one is kept, since a
    machine that drives its sensor to the limit is the one to hear about.

    Args:
        gauge: A model's; without it, one is chosen to suit these recordings.
    """
    sheet, picked = manifest.sheet, split_list(channels)
    recordings = with_defaults(manifest.recordings(), rate, rpm, sheet.format)
    notes: list[str] = []
    if gauge is None:
        gauge, notes = Gauge.choose(recordings, picked, read_orders(orders))
    elif orders and read_orders(orders) != gauge.orders:
        raise SettingError("The orders are among the model's columns: give `--orders` to train.")
    rows, unsound = [], []
    for recording in recordings:
        surveyed = gauge.survey(recording, picked)
        rows.append(gauge.row(surveyed))
        unsound += [f"{recording.path} is {surveyed.problem}."] * bool(surveyed.problem)
        unsound += [f"{recording.path}: {note}." for note in surveyed.notes]
    if np.isnan(np.array(rows)).all():
        raise DataError(f"{sheet.source}: no recording can be measured. {unsound[0]}")
    notes += unsound[:LISTED]
    if more := unsound[LISTED:]:
        notes.append(f"There are {len(more):,} more such faults; inspect lists them.")
    about_files = [name for role, name in manifest.columns.items() if role != "rpm"]
    cells = sheet.cells.drop(columns=[*about_files, *gauge.columns], errors="ignore")
    if rpm and "rpm" not in manifest.columns:
        cells = cells.assign(rpm=rpm)
    indicators = pd.DataFrame(rows, index=cells.index, columns=gauge.columns)
    cells = pd.concat([cells, indicators], axis=1)
    return replace(sheet, cells=cells, notes=(*sheet.notes, *notes)), gauge
