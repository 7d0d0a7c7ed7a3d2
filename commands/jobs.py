"""The jobs that the commands know: each one's recipes, the data that it reads, and its view."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .. import gearbox, rul
from ..data.named import cmapss
from ..errors import DataError, SettingError
from ..models import model_file
from ..models.method import Method
from ..models.recipe import Recipe, Settings, choose_recipe
from ..report import lives, recordings, tables
from ..report.view import View
from . import printing
from .reading import Reading
from .sources import is_recordings

TABLE, RECORDINGS = "a table", "recordings"


class Job(NamedTuple):
    recipes: Mapping[str, Recipe]
    reads: tuple[str, ...]
    view: View


# By TASK. The first that reads a kind of data gives its default recipe.
JOBS = {
    "rul": Job(rul.RECIPES, (TABLE,), lives.VIEW),
    "gearbox": Job(gearbox.RECIPES, (RECORDINGS,), recordings.VIEW),
}


def kind_of(data: str, reading: Reading) -> str:
    return RECORDINGS if is_recordings(data, reading) else TABLE


def recipe_for(data: str, reading: Reading, name: str | None, settings: Settings) -> Recipe:
    kind = kind_of(data, reading)
    recipes = {
        key: r for job in JOBS.values() if kind in job.reads for key, r in job.recipes.items()
    }
    if name and name not in recipes:
        raise SettingError(
            f"{data} is read as {kind}, for which the recipes are {', '.join(recipes)}; "
            f"not {name!r}."
        )
    return choose_recipe(recipes, name, settings)


def load(path: Path) -> Method:
    """A model of any job: importing this module has made their methods known."""
    return model_file.load(path)


def load_for(path: Path, data: str, reading: Reading) -> tuple[Method, View]:
    """A model that can read the data, and the view of its results."""
    model = load(path)
    job = JOBS[model.TASK]
    # One recording in a text file looks like any table, so only a named set is sure to be one.
    sure = TABLE in job.reads or cmapss.is_name(data)
    if sure and (kind := kind_of(data, reading)) not in job.reads:
        raise DataError(f"{data} is read as {kind}, but the model takes {job.reads[0]}.")
    return model, job.view


def show_model(model: Method, as_json: bool, skipped: tuple[str, ...] = ()) -> None:
    facts = model.describe()
    if as_json:
        printing.as_json(facts)
    else:
        printing.sections(tables.model(facts, *skipped))
    printing.note(*model.notes)
