"""The jobs that the commands know: each one's recipes, the data that it reads, and its view."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..data.kinds import Name, kind_of
from ..errors import DataError, SettingError
from ..models import model_file
from ..models.method import Method
from ..models.recipe import Recipe, Settings, choose_recipe
from ..report import tables
from ..report.view import View
from . import printing
from .reading import Reading

TABLE: Name = "fleet"
RECORDINGS: Name = "recordings"


class Job(NamedTuple):
    recipes: Mapping[str, Recipe]
    reads: tuple[Name, ...]
    view: View


def _lives() -> Job:
    from .. import rul
    from ..report import fleet_page, life_scores, lives

    scores = life_scores.evaluation, life_scores.evaluation_page
    view = View(lives.predictions, fleet_page.page, *scores, lives.rounded, lives.walk)
    return Job(rul.RECIPES, (TABLE,), view)


def _faults() -> Job:
    from .. import gearbox
    from ..report import recordings

    return Job(gearbox.RECIPES, (RECORDINGS,), recordings.VIEW)


def _health() -> Job:
    from .. import health
    from ..report import alarms

    return Job(health.RECIPES, (TABLE, RECORDINGS), alarms.VIEW)


# By TASK. The first that reads a kind of data gives its default recipe. They are functions, so that
# a prediction waits for the imports of its own job alone.
JOBS = {"rul": _lives, "gearbox": _faults, "health": _health}


def all_jobs() -> list[Job]:
    return [job() for job in JOBS.values()]


def recipe_for(data: str, reading: Reading, name: str | None, settings: Settings) -> Recipe:
    asked = next((job for job in all_jobs() if name in job.recipes), None)
    kind = kind_of(data, reading.given(), _expected(asked))
    recipes = {
        key: r for job in all_jobs() if kind.name in job.reads for key, r in job.recipes.items()
    }
    if name and name not in recipes:
        raise SettingError(
            f"{kind.explain(data)}. The recipes for that are {', '.join(recipes)}; not {name!r}."
        )
    return choose_recipe(recipes, name, settings)


def load(path: Path) -> Method:
    """A model of any job: importing that job makes its methods known."""
    return model_file.load(path, prepare=lambda task: JOBS[task]() if task in JOBS else None)


def load_for(path: Path, data: str, reading: Reading) -> tuple[Method, View]:
    """A model that can read the data, and the view of its results."""
    model = load(path)
    job = JOBS[model.TASK]()
    if (kind := kind_of(data, reading.given(), _expected(job))).name not in job.reads:
        takes = "recordings" if kind.name == TABLE else "a fleet's table"
        raise DataError(f"{kind.explain(data)}. But the model takes {takes}.")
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
