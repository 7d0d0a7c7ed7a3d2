"""One model for several parts of a machine, which `--part all` or `--part a,b` trains.

All parts share the machine's readings, but each has lives of its own, which only its own failures
and replacements end. So each part has its own model, and this one joins their answers.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..data.files.names import listing, match
from ..data.fleet.fleet import Fleet
from ..data.fleet.outcomes.events import NOT_COUNTED
from ..data.fleet.reading import read_fleet, read_table
from ..data.options import split_list
from ..errors import DataError, SettingError
from ..features.graph import Graph
from ..models.method import Figures, Method
from ..train import ALL_PARTS, train
from ..training import Run
from ..training.sealed import digest
from .forecast import LEVEL
from .history.method import History
from .history.recipe import HistoryRecipe
from .method import RECIPES, LifeMethod, LifeRecipe
from .planning.decisions import CostRatio, read_cost_ratio
from .planning.worklist import PartsList, join_parts

FEWEST_EPOCHS = 15  # for one of many parts

Fleets = dict[str, Fleet]  # the same readings, cut into the lives of each part


@dataclass(frozen=True, kw_only=True)
class Parts(Method[HistoryRecipe, Fleets, Fleets, Figures]):
    NAME, TASK = "parts", "rul"

    recipe: HistoryRecipe
    parts: dict[str, History]

    # Each part goes through the stages of training by itself.
    read_training = split = fit_features = None  # type: ignore[assignment]

    @classmethod
    def fit(cls, recipe: Any, source: object, seed: int, run: Run, **options: Any) -> Self:
        fleets = read_parts(source, recipe, **options)
        files = {
            name: run.checkpoint and Path(f"{run.checkpoint}{k or ''}")
            for k, name in enumerate(fleets)
        }
        models: dict[str, Any] = {
            name: train(
                for_each_part(recipe, len(fleets)),
                fleet,
                seed,
                replace(run, checkpoint=files[name]),
            )
            for name, fleet in fleets.items()
        }
        for file in filter(None, files.values()):
            file.unlink(missing_ok=True)
        return cls(
            recipe=recipe,
            seed=seed,
            data_hash=digest([model.data_hash for model in models.values()], []),
            held_out={"protocol": "Each part has held-out figures of its own"},
            notes=join_notes({name: model.notes for name, model in models.items()}),
            parts=models,
        )

    def chosen(self, part: Any) -> dict[str, LifeMethod]:
        """Those that `--part` names; by default all."""
        return {name: self.parts[name] for name in _among(part, self.parts, "The model")}

    def one_part(self, part: Any) -> LifeMethod:
        model, *others = self.chosen(part).values()
        if others:
            raise SettingError(
                f"Each part has its own networks. Give `--part` one of {listing(self.parts)}."
            )
        return model

    def read(self, source: Any, **options: Any) -> Fleets:
        return self._read_each("read", source, **options)

    def read_outcomes(self, source: Any, **options: Any) -> Fleets:
        return self._read_each("read_outcomes", source, **options)

    def _read_each(self, how: str, source: Any, part: Any = None, **options: Any) -> Fleets:
        names = list(self.chosen(part))
        if not isinstance(source, dict) or source.keys() - self.parts.keys():
            source = dict.fromkeys(
                names, read_table(source, self.parts[names[0]].schema, **options)
            )
        return {name: getattr(self.parts[name], how)(source[name], **options) for name in names}

    def reading_notes(self, data: Fleets) -> tuple[str, ...]:
        return join_notes({name: fleet.origin.notes for name, fleet in data.items()})

    def within(self, asked: float | None) -> float:
        """All parts have one horizon; by default the shortest of their own."""
        return min(model.ask(asked).within for model in self.parts.values())

    def predict(
        self,
        data: Fleets,
        within: float | None = None,
        level: float = LEVEL,
        every_cycle: bool = False,
        cost_ratio: CostRatio | None = None,
    ) -> PartsList:
        """A row for each unit and part, the most urgent first."""
        lists = {}
        for name, fleet in data.items():
            ratio = None if cost_ratio is None else read_cost_ratio(cost_ratio, name, self.parts)
            lists[name] = self.parts[name].predict(
                fleet, self.within(within), level, every_cycle, ratio
            )
        return join_parts(lists)

    def protocol(
        self,
        data: Fleets,
        cap: float | None = None,
        within: float | None = None,
        level: float = LEVEL,
    ) -> Figures:
        within = self.within(within) if cap is None else within
        return {name: self.parts[name].protocol(data[name], cap, within, level) for name in data}

    def compare(self, data: Fleets, protocol: Figures) -> pd.DataFrame:
        return pd.concat(
            self.parts[name].compare(data[name], protocol[name]).assign(part=name) for name in data
        )

    def summarise(self, rows: pd.DataFrame, data: Fleets, protocol: Figures) -> Figures:
        figures = [
            {"part": name}
            | self.parts[name].summarise(rows[rows["part"] == name], data[name], protocol[name])
            for name in data
        ]
        return {"protocol": "each part by its own lives", "parts": figures}

    def to_onnx(self, graph: Graph, level: float) -> None:
        """The parts' graphs side by side, each with its part's name after all of its own names."""
        metadata = {"parts": json.dumps(list(self.parts))}
        for name, model in self.parts.items():
            graph.suffix = f"_{name}"
            model.to_onnx(graph, level)
            metadata |= {key + graph.suffix: value for key, value in graph.metadata.items()}
        graph.metadata = metadata

    def describe(self) -> Figures:
        parts = [
            {"part": name, "cap": model.cap} | model.held_out for name, model in self.parts.items()
        ]
        return super().describe() | {"parts": parts}

    def check(self) -> None:
        self.within(None)  # there must be a part
        for model in self.parts.values():
            model.check()


def read_parts(source: Any, recipe: LifeRecipe, part: Any, **options: Any) -> Fleets:
    """For training. The table is parsed once."""
    if recipe.method != History.NAME:
        raise SettingError(
            f"The recipe {recipe.name} takes one `--part`. For several, use history."
        )
    table = read_table(source, None, **options)
    origin = read_fleet(table, **options).origin
    if not origin.parts:
        raise DataError(
            f"Neither {origin.source} nor its lists name a part. Give `--failures` a table with a "
            "column of parts, or leave out `--part`."
        )
    names = _among(part, origin.parts, "The data")
    fleets = {name: read_fleet(table, part=name, **options) for name in names}
    return {name: fleet.select(fleet.features) for name, fleet in fleets.items()}


def for_each_part[R: LifeRecipe](recipe: R, parts: int) -> R:
    """The parts share the default epochs of two, which keeps training from growing with them."""
    if parts <= 2 or recipe.epochs != RECIPES[History.NAME].epochs:
        return recipe
    return replace(recipe, epochs=max(2 * recipe.epochs // parts, FEWEST_EPOCHS))


def join_notes(notes: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Each note once. One that does not hold for all parts starts with their names."""
    joined = []
    for note in dict.fromkeys(note for each in notes.values() for note in each):
        if len(notes) > 1 and note.endswith(NOT_COUNTED):  # they do, each for its own part
            continue
        names = [name for name in notes if note in notes[name]]
        joined.append(note if len(names) == len(notes) else f"{listing(names)}: {note}")
    return tuple(joined)


def _among(asked: Any, parts: Any, where: str) -> list[str]:
    if asked in (None, ALL_PARTS):
        return sorted(parts)
    names = {name: match(name, parts) for name in split_list(asked)}
    for name, known in names.items():
        if known is None:
            raise SettingError(
                f"{where} has no part {name!r}. Give `--part` any of {listing(parts)}."
            )
    return sorted(set(filter(None, names.values())))
