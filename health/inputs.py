"""What `health` reads: a fleet's table, recordings over time, or recordings that stand alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from ..data.fleet.fleet import Clock, Fleet, Origin
from ..data.vibration.envelope import Orders
from ..data.vibration.indicators import IndicatorExtractor
from ..data.vibration.reading import Selection, healthy_class, speeds_of
from ..data.vibration.window_stats import WindowStats, stretches
from ..errors import DataError
from ..features.chart import UNKNOWN, Speeds
from .use import without_meters

SPEED = "rpm"


@dataclass(frozen=True)
class MonitoredData:
    """Recordings that stand alone make a fleet too: each is a unit, and its stretches the rows."""

    fleet: Fleet
    selection: Selection | None = None  # the recordings, if they stand alone
    stats: Sequence[WindowStats] = ()
    gauge: IndicatorExtractor | None = None
    healthy: str | None = None  # their class of normal running

    @property
    def group(self) -> Int[np.ndarray, " lives"]:
        """What is held out whole."""
        if not self.selection:
            return self.fleet.unit_index
        return pd.factorize(np.array([r.group or r.path for r in self.selection.items]))[0]

    @property
    def speeds(self) -> Speeds:
        """Of each row, if the recordings stand alone."""
        return speeds_of(self.selection.items)[self.fleet.life] if self.selection else UNKNOWN

    @property
    def orders(self) -> Orders:
        given = self.selection.orders if self.selection else {}
        return given or (self.gauge.orders if self.gauge else {})


def usable_columns(fleet: Fleet, keep: tuple[str, ...]) -> Fleet:
    """Without meters of use. Text has no distance either, but a setting's words name regimes."""
    fleet = without_meters(fleet, keep)
    words = {name: own for name, own in fleet.categories.items() if name in fleet.origin.settings}
    others = {name: own for name, own in fleet.categories.items() if name not in words}
    return replace(replace(fleet, categories=others).numeric(), categories=words)


def normal_rows(fleet: Fleet, share: float) -> Fleet:
    """All of a fleet without failures. With them, the first `share` of each life.

    A unit that still runs may be about to fail, so it is taken to last no longer than is usual.
    """
    if not fleet.known.any():
        return fleet
    usual = np.median(fleet.lifetimes[fleet.known])
    life = np.where(fleet.known, fleet.lifetimes, np.maximum(fleet.lifetimes, usual))
    early = fleet.age <= share * life[fleet.life]
    if not early.any():
        raise DataError(
            f"{fleet.origin.source} has no row from the first {share:.0%} of a life, so none is "
            "sure to show normal running. Add earlier rows, or pass `--set normal=0.6`."
        )
    rows = fleet.rows(early)
    note = (
        f"{fleet.origin.source} has failures, so only the first {share:.0%} of each life is taken "
        f"for normal: {early.sum():,} of {len(early):,} rows."
    )
    return replace(rows, origin=replace(rows.origin, notes=(*rows.origin.notes, note)))


def normal_recordings(selection: Selection, healthy: object, stretch: int) -> MonitoredData:
    """Those of the healthy class, or all if there is at most one class."""
    classes = sorted({r.label for r in selection.items if r.label is not None})
    normal, notes = healthy_class(classes, healthy), []
    if len(classes) > 1:
        if normal is None:
            raise DataError(
                f"The recordings have the classes {', '.join(classes[:8])}, and health learns from "
                "normal running alone. Name that class with `--healthy` or, if all are normal, "
                "give a manifest with the columns path and group."
            )
        selection = selection._replace(items=[r for r in selection.items if r.label == normal])
        notes.append(f"Only the {len(selection.items)} recordings of {normal!r} are used.")
    gauge, measuring_notes = IndicatorExtractor.choose(
        selection.items, selection.channels, selection.orders
    )
    notes += measuring_notes
    sound, stats = [], []
    for recording in selection.items:
        each = gauge.window_stats(recording)
        notes += each.faults(recording.path)
        if each.problem:
            notes.append(f"{recording.path} is left out.")
        else:
            sound.append(recording)
            stats.append(each)
    if not sound:
        raise DataError(f"No recording can be used: {recording.path} is {each.problem}.")
    by_speed = any(recording.rpm for recording in sound)
    normal = normal or next(iter(classes), None)
    return as_fleet(
        selection._replace(items=sound),
        stats,
        gauge,
        gauge.columns,
        stretch,
        normal,
        by_speed,
        notes,
    )


def as_fleet(
    selection: Selection,
    stats: Sequence[WindowStats],
    gauge: IndicatorExtractor,
    columns: tuple[str, ...],
    stretch: int | None,
    healthy: str | None,
    by_speed: bool,
    notes: Sequence[str] = (),
) -> MonitoredData:
    """Each recording as a unit, with a row for each stretch or, without a `stretch`, one row.

    Of a model's `columns`, those that are neither indicators nor the speed are missing.
    `by_speed` takes logarithms, so that one limit suits the quiet speeds and the loud ones.
    """
    rows, time, lengths = [], [], []
    for recording, each in zip(selection.items, stats, strict=True):
        count = len(each.starts)
        parts = stretches(count, stretch or max(count, 1))
        rows += [[recording.rpm or np.nan, *gauge.row(each, part)] for part in parts]
        time += [gauge.framing.time(each.starts[part.start]) if count else 0 for part in parts]
        lengths.append(len(parts))
    table = pd.DataFrame(
        np.log(np.add(rows, 1e-30)) if by_speed else rows, columns=[SPEED, *gauge.columns]
    ).reindex(columns=columns)
    clock = Clock("counter", gauge.framing.time_unit)
    settings = (SPEED,) if SPEED in columns else ()
    origin = Origin(
        "the recordings", clock=clock, settings=settings, gauge=gauge, notes=tuple(notes)
    )
    paths, none = np.array([r.path for r in selection.items], object), np.zeros(len(lengths))
    starts, readings = np.array(time, float), table.to_numpy(float)
    fleet = Fleet(
        paths, np.array(lengths), none, none > 0, starts, starts, readings, columns, origin
    )
    return MonitoredData(fleet, selection, stats, gauge, healthy)
