"""Printing a model and its evaluation, as tables or JSON."""

from typing import Any

from ..report import tables
from . import printing


def show_model(model: Any, as_json: bool, skipped: tuple[str, ...] = ()) -> None:
    facts = model.describe()
    if as_json:
        printing.as_json(facts)
    else:
        printing.sections(tables.model(facts, *skipped))
    printing.note(*facts["notes"])


def show_evaluation(model: Any, figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        printing.as_json(figures)
    else:
        printing.sections(tables.evaluation(model.TASK, figures))
