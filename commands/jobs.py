"""The jobs that the commands know: each one's recipes, the data that it reads, and its view."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..data.kinds import Kind, Name, kind_of
from ..errors import DataError, SettingError
from ..models import model_file
from ..models.method import Method
from ..models.recipe import Recipe, Settings, choose_recipe
from ..report.page import View
from ..report.text import model_tables
from . import printing
from .options import Reading

TABLE: Name = "fleet"
RECORDINGS: Name = "recordings"

# The kinds of data that each job reads, by its TASK. That is also the name of the job's folder, and
# of its module in report/. The first job that reads a kind gives that kind's default recipe.
JOBS = {"rul": (TABLE,), "gearbox": (RECORDINGS,), "health": (TABLE, RECORDINGS)}


def _job(task: str) -> ModuleType:
    """It is imported only now, so that a prediction waits for its own job alone."""
    return import_module(f"wearcast.{task}")


def recipe_for(data: str, reading: Reading, name: str | None, settings: Settings) -> Recipe:
    asked = next((task for task in JOBS if name in _job(task).RECIPES), None)
    kind = _kind(data, reading, asked)
    recipes = {
        key: recipe
        for task, kinds in JOBS.items()
        if kind.name in kinds
        for key, recipe in _job(task).RECIPES.items()
    }
    if name and name not in recipes:
        raise SettingError(
            f"{kind.explain(data)}. The recipes for that are {', '.join(recipes)}; not {name!r}."
        )
    return choose_recipe(recipes, name, settings)


def load(path: Path) -> Method:
    """A model of any job: importing that job makes its methods known."""
    return model_file.load(path, prepare=lambda task: _job(task) if task in JOBS else None)


def load_for(path: Path, data: str, reading: Reading) -> tuple[Method, View]:
    """A model that can read the data, and the view of its results."""
    model = load(path)
    if (kind := _kind(data, reading, model.TASK)).name not in JOBS[model.TASK]:
        takes = "recordings" if kind.name == TABLE else "a fleet's table"
        raise DataError(f"{kind.explain(data)}. But the model takes {takes}.")
    return model, _job(f"report.{model.TASK}").VIEW


def _kind(data: str, reading: Reading, task: str | None) -> Kind:
    """One recording in a text file looks like any table, so a job that reads one kind decides."""
    kinds = JOBS.get(task or "", ())
    return kind_of(data, reading.given(), kinds[0] if len(kinds) == 1 else None)


def show_model(model: Method, as_json: bool, skipped: tuple[str, ...] = ()) -> None:
    facts = model.describe()
    printing.result(facts, model_tables(facts, *skipped), as_json)
    printing.note(*model.notes)
