"""The method `health`: learn normal running, and raise an alarm when a unit has left it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from msgspec import Meta

from ..data.fleet.fleet import Fleet
from ..data.fleet.reading import read_fleet, with_truth
from ..data.fleet.rows import one_life
from ..data.fleet.schema import Schema
from ..data.kinds import kind_of
from ..data.options import Format, split_list
from ..data.splits import Folds
from ..data.vibration.reading import select
from ..data.vibration.window_stats import STRETCH
from ..errors import DataError, SettingError
from ..features.closeup import Reference
from ..features.graph import Graph
from ..models.export import declare_rows
from ..models.method import Figures, Method
from ..models.notes import fingerprints, seen_in_training
from ..models.recipe import Recipe
from ..training import Task
from ..training.sealed import digest
from . import evaluation, inputs
from .alarms import Alarms
from .inputs import MonitoredData
from .limits import MIN_UNITS, baseline_margin, fit_limits, is_scant, split
from .normal import Normal
from .tables import Watchlist, of_recordings, of_units, worst_rows
from .views import Rows, Views

MIN_ROWS = 6  # so that each fold has one, and leaves enough for a spread


@dataclass(frozen=True, kw_only=True)
class HealthRecipe(Recipe):
    method: str = "health"
    false_alarms: Annotated[float, Meta(gt=0, le=0.5)] = 0.01
    """The share of normal rows, or recordings, in alarm."""
    baseline: Rows | None = 30
    """The first rows whose mean is a unit's own normal. None keeps to the fleet's."""
    span: Rows = 30
    """The latest rows, whose mean shows a slow drift."""
    normal: Annotated[float, Meta(gt=0, le=1)] = 0.3
    """The share of a life that is taken for normal, if the table has failures."""
    floor: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    """Added to each component's variance, in units of one sensor's."""


RECIPES = {"health": HealthRecipe("health")}


@dataclass(frozen=True, kw_only=True)
class Health(Method[HealthRecipe, MonitoredData, MonitoredData, None]):
    NAME = TASK = "health"

    recipe: HealthRecipe
    schema: Schema
    normal: Normal
    limits: Float[np.ndarray, " views"]
    # Only from recordings that stand alone:
    stretch: Annotated[int, Meta(ge=1)] | None = None  # the windows in a row
    healthy: str | None = None
    reference: Reference | None = None
    trained_on: tuple[int, ...] = ()  # the fingerprints of training's lives

    # Training.

    @classmethod
    def read_training(
        cls, source: Any, recipe: HealthRecipe, healthy: object = None, **options: Any
    ) -> MonitoredData:
        if kind_of(source, options).name == "recordings":
            data = inputs.normal_recordings(select(source, "train", **options), healthy, STRETCH)
        elif healthy is not None or "labels" in options:
            raise SettingError(
                "Only recordings have classes, so leave out y and `--healthy`. For a table, give "
                "the rows of normal running, or mark the failures with `--failed`."
            )
        else:
            fleet = inputs.usable_columns(
                read_fleet(source, "train", None, **options), split_list(options.get("keep"))
            )
            data = MonitoredData(inputs.normal_rows(fleet, recipe.normal))
        if len(data.fleet.time) < MIN_ROWS:
            rows = "stretches of about a second" if data.selection else "rows"
            raise DataError(
                f"Normal running is seen in only {len(data.fleet.time)} {rows}. Give {MIN_ROWS} or "
                "more; the limit is sound from some hundreds."
            )
        return data

    @classmethod
    def split(cls, data: MonitoredData, recipe: HealthRecipe, rng: np.random.Generator) -> Folds:
        return split(data.fleet, data.group, rng)

    @classmethod
    def fit_features(cls, data: MonitoredData, fold: Folds, recipe: HealthRecipe) -> Self:
        fleet, reference, views = data.fleet, None, None
        if data.selection and (gauge := data.gauge):
            levels = [each.levels for each in data.stats]
            items = data.selection.items
            reference = Reference.fit(lambda k: gauge.open(items[k]), levels, gauge.framing)
        elif recipe.baseline and np.median(fleet.lengths) > 1:
            # Held-out rows cannot set a limit for a longer history than they have.
            views = Views(
                *(min(n, int(fleet.lengths.max())) for n in (recipe.baseline, recipe.span))
            )
        normal = Normal.fit(
            fleet,
            np.ones(len(fold), bool),
            views,
            recipe.floor,
            data.speeds if data.selection else None,
        )
        return cls(
            recipe=recipe,
            data_hash=digest(list(fleet.columns), [fleet.lengths, fleet.readings]),
            notes=(*fleet.origin.notes, *fleet.origin.left_out),
            schema=Schema.of(fleet),
            normal=normal,
            limits=np.ones(len(normal.charts)),
            stretch=STRETCH if data.selection else None,
            healthy=data.healthy,
            reference=reference,
            trained_on=tuple(fingerprints(fleet).ravel().tolist()),
        )

    def calibrate(self, data: MonitoredData, fold: Folds, task: Task | None) -> Self:
        """Fit again without each fold, and set the limit by that fold's distances."""
        fleet, rate = data.fleet, self.recipe.false_alarms
        distances, known = np.empty((len(fold), len(self.limits))), np.empty(len(fold), bool)
        for held in (fold == k for k in np.unique(fold)):
            normal = Normal.fit(
                fleet,
                ~held,
                self.normal.views,
                self.recipe.floor,
                data.speeds if data.selection else None,
            )
            distances[held] = normal.distances(fleet, normal.seen(fleet), data.speeds)[held]
            known[held] = ~normal.regimes.assign(fleet.readings[held])[2]
        known &= ~Alarms(fleet, self.normal, self.limits).stands
        by_time = data.group.max() + 1 < MIN_UNITS
        if data.selection and not by_time:  # a recording is scored by its worst stretch
            distances, what = np.maximum.reduceat(distances, fleet.first), "recordings"
        else:  # a regime that only the held-out units ran in is no stranger to the whole model
            distances, what = distances[known if known.mean() > 0.5 else ...], "rows"
        limits, notes = fit_limits(distances, rate), list(self.notes)
        limits[2:] *= baseline_margin(len(fleet.units))
        if is_scant(len(distances), rate):
            notes.append(
                f"{len(distances)} held-out {what} cannot show false alarms as rare as {rate:.1%}: "
                f"they may come as often as 1 in {len(distances) + 1}."
            )
        held_out = (
            "spans of time in turn, so the limit has not been tried on another unit"
            if by_time
            else f"whole {'recordings or groups' if data.selection else 'units'} in turn"
        )
        figures = {
            "protocol": f"The limit is set for {100 * rate:g}% false alarms. Held out {held_out}.",
            what: len(distances),
            "false_alarms": float(np.mean((distances >= limits).any(axis=1))),
        }
        return replace(self, limits=limits, held_out=figures, notes=tuple(notes))

    # Prediction.

    def read(self, source: Any, **options: Any) -> MonitoredData:
        schema, gauge = self.schema, self.schema.gauge
        # One recording in a text file looks like any table, so the model decides in doubt.
        kind = kind_of(source, options, None if gauge else "fleet")
        if gauge and not (kind.measured or isinstance(source, Fleet)):
            kind = kind_of(source, options, "recordings")
        if gauge and kind.name == "recordings":
            selection = select(source, "test", **options)
            stats = [gauge.window_stats(r, selection.channels) for r in selection.items]
            return inputs.as_fleet(
                selection,
                stats,
                gauge,
                schema.columns,
                self.stretch,
                self.healthy,
                bool(self.normal.charts[0].speeds.any()),
            )
        if kind.name == "recordings":
            raise DataError(f"{kind.explain(source)}, but the model was trained on a table.")
        return MonitoredData(read_fleet(source, "test", schema, **options))

    def reading_notes(self, data: MonitoredData) -> tuple[str, ...]:
        return data.fleet.origin.notes

    def predict(self, data: MonitoredData, every_cycle: bool = False) -> Watchlist:
        """A row for each unit, the worst first, or for each recording.

        With `every_cycle`, a row for each of the fleet's, or for each stretch of a recording.
        """
        fleet, alarms = data.fleet, Alarms(data.fleet, self.normal, self.limits, data.speeds)
        if every_cycle:
            rows = np.arange(len(fleet.time))
            table = alarms.table(rows).rename(columns={"unit": "path"} if data.selection else {})
        elif data.selection:
            table = of_recordings(data, alarms, rows := worst_rows(alarms))
        else:
            table, rows = of_units(alarms, self.schema.step)
        return Watchlist(table, data, alarms, rows, every_cycle)

    # Scoring.

    def read_outcomes(
        self, source: Any, truth: str | Sequence[float] | None = None, **options: Any
    ) -> MonitoredData:
        data = self.read(source, **options)
        fleet = data.fleet
        if truth is not None:
            fleet = with_truth(fleet, truth, Format.among(options))
        seen = fleet.unit_index[np.isin(fingerprints(fleet), self.trained_on).any(axis=1)]
        things = "recordings" if data.selection else "units"
        notes = fleet.origin.notes + seen_in_training(len(set(seen)), len(fleet.current), things)
        return replace(data, fleet=replace(fleet, origin=replace(fleet.origin, notes=notes)))

    def protocol(self, data: MonitoredData) -> None:
        """The recipe says which rows count as normal, so there is nothing to settle."""

    def compare(self, data: MonitoredData, protocol: None) -> pd.DataFrame:
        alarms = Alarms(data.fleet, self.normal, self.limits, data.speeds)
        return evaluation.compare(data, alarms, self.recipe.normal, self.healthy)

    def summarise(self, rows: pd.DataFrame, data: MonitoredData, protocol: None) -> Figures:
        return evaluation.summarise(rows, self.recipe.normal)

    # What the model holds.

    def describe(self) -> Figures:
        return super().describe() | {
            "time_unit": self.schema.clock.unit,
            "columns": self.schema.columns,
            "regimes": len(self.normal.regimes.centres),
        }

    def check(self) -> None:
        schema, time = self.schema, np.arange(1.0, 3)
        life = one_life(schema, time, time, np.stack([schema.low, schema.high]))
        if len(self.limits) != len(self.normal.charts) or not (self.limits > 0).all():
            raise ValueError("its limits do not fit its charts")
        Alarms(life, self.normal, self.limits).table(np.arange(2))

    def to_onnx(self, graph: Graph, level: float) -> None:
        """The input is that of a life model, so one program can feed both. The age is not used."""
        if self.schema.gauge:
            raise SettingError(
                "Only a model of a table can be exported; this one reads recordings."
            )
        readings = declare_rows(graph, self.schema).cut(2, 1)
        distances, sensors = self.normal.onnx(readings)
        scores = [distance / limit for distance, limit in zip(distances, self.limits, strict=True)]
        scores += [self.normal.steady.onnx(readings)] if self.normal.steady.columns.size else []
        score = (sensors < 0.5).where(np.nan, graph.op("Max", *scores))
        graph.output("score", score.take(2, 0).op("Transpose"), ["batch", "time"])
