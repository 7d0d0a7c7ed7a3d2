"""The jobs that the commands know: each one's recipes, the data that it reads, and its view."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .. import gearbox, health, rul
from ..data.kinds import Name, kind_of
from ..errors import DataError, SettingError
from ..models import model_file
from ..models.method import Method
from ..models.recipe import Recipe, Settings, choose_recipe
from ..report import alarms, fleet_page, life_scores, lives, recordings, tables
from ..report.view import View
from . import printing
from .reading import Reading

TABLE: Name = "fleet"
RECORDINGS: Name = "recordings"


class Job(NamedTuple):
    recipes: Mapping[str, Recipe]
    reads: tuple[Name, ...]
    view: View


LIVES = View(
    lives.predictions,
    fleet_page.page,
    life_scores.evaluation,
    life_scores.evaluation_page,
    lives.rounded,
)
# By TASK. The first that reads a kind of data gives its default recipe.
JOBS = {
    "rul": Job(rul.RECIPES, (TABLE,), LIVES),
    "gearbox": Job(gearbox.RECIPES, (RECORDINGS,), recordings.VIEW),
    "health": Job(health.RECIPES, (TABLE, RECORDINGS), alarms.VIEW),
}


def recipe_for(data: str, reading: Reading, name: str | None, settings: Settings) -> Recipe:
    asked = next((job for job in JOBS.values() if name in job.recipes), None)
    kind = kind_of(data, reading.given(), _expected(asked))
    recipes = {
        key: r for job in JOBS.values() if kind.name in job.reads for key, r in job.recipes.items()
    }
    if name and name not in recipes:
        raise SettingError(
            f"{kind.told(data)}. The recipes for that are {', '.join(recipes)}; not {name!r}."
        )
    return choose_recipe(recipes, name, settings)


def load(path: Path) -> Method:
    """A model of any job: importing this module has made their methods known."""
    return model_file.load(path)


def load_for(path: Path, data: str, reading: Reading) -> tuple[Method, View]:
    """A model that can read the data, and the view of its results."""
    model = load(path)
    job = JOBS[model.TASK]
    if (kind := kind_of(data, reading.given(), _expected(job))).name not in job.reads:
        takes = "recordings" if kind.name == TABLE else "a fleet's table"
        raise DataError(f"{kind.told(data)}. But the model takes {takes}.")
    return model, job.view


def _expected(job: Job | None) -> Name | None:
    """One recording in a text file looks like any table, so the job may decide."""
    return job.reads[0] if job and len(job.reads) == 1 else None


def show_model(model: Method, as_json: bool, skipped: tuple[str, ...] = ()) -> None:
    facts = model.describe()
    if as_json:
        printing.as_json(facts)
    else:
        printing.sections(tables.model(facts, *skipped))
    printing.note(*model.notes)
