"""Writes settings.md and api.md from the source. A test holds the pages to what this writes."""

import ast
import inspect
import textwrap
from itertools import pairwise
from pathlib import Path
from pydoc import locate
from typing import get_type_hints

import msgspec

from wearcast import gearbox, health, rul
from wearcast.models.recipe import wanted

FOLDER = Path(__file__).parent
SETTINGS = """# Settings

Give a setting as `--set KEY=VALUE`, or as a keyword of an estimator. Sizes take commas, as in
`layers=64,32`. `wearcast inspect MODEL` lists those of a trained model. An empty cell means that
the recipe has no such setting. `python docs/generate.py` writes this page from the source.
"""
TABLES = {"Remaining life": rul.RECIPES, "Diagnosis": gearbox.RECIPES, "Health": health.RECIPES}

API = """# API reference

These are the public names; each links to its source, which has the types, shapes and arguments.
[python.md](python.md) shows them in use. `options` are those [for reading](tables.md), as keywords.
`python docs/generate.py` writes this page from the source.
"""
# Under each heading: classes and functions by the module that users import them from, and after a
# colon the members of a class to show.
NAMES = {
    "Every estimator": ["models.estimator.Estimator: save load describe"],
    "Remaining life": [
        "rul.RULModel: fit predict survival evaluate score backtest track trace read",
        "rul.tracker.Tracker: update save",
    ],
    "Diagnosis": [
        "gearbox.FaultClassifier: fit predict predict_proba evaluate score transform trace"
    ],
    "Health": [
        "health.HealthMonitor: fit predict evaluate score track",
        "health.tracker.Tracker: update save",
    ],
    "The LSTM": [
        "rnn.step",
        "rnn.plain_scan",
        "rnn.tuned_scan",
        "rnn.trace",
        "rnn.LSTM: __call__ read trace",
        "rnn.BLSTM: __call__ read",
        "rnn.Architecture",
        "rnn.Network: __call__ represent every_step trace",
        "report.gates.plot_trace",
    ],
    "PCA": [
        "pca.PCA: fit transform inverse_transform eigenvalues contribution cumulative_contribution"
    ],
    "Data": [
        "data.fleet.reading.read_fleet",
        "data.simulate.fleet",
        "data.simulate.survivors",
        "data.simulate.gearbox",
    ],
    "Training": ["training.use_devices", "training.Run"],
    "Errors": [
        f"errors.{kind}Error"
        for kind in ("Wearcast", "Data", "Setting", "ModelFile", "Output", "Training")
    ],
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def meanings(recipe):
    """The docstring under each field, from the first class that declares it."""
    found = {}
    for base in type(recipe).__mro__[:-1]:
        body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
        for field, text in pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[field.target.id] = f"{text.value.value} {found.get(field.target.id, '')}"
    return found


def takes(recipe, key):
    kind = msgspec.inspect.type_info(get_type_hints(type(recipe), include_extras=True)[key])
    optional = isinstance(kind, msgspec.inspect.UnionType)
    return f"{wanted(kind.types[0])}; or none" if optional else wanted(kind)


def default(recipe, key):
    if key not in recipe.settings:
        return ""
    value = recipe.settings[key]
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "empty"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def settings():
    page, told = SETTINGS, set()
    for title, recipes in TABLES.items():
        owners = {key: r for r in reversed(recipes.values()) for key in r.settings}
        keys = list({key: 0 for r in recipes.values() for key in r.settings})
        rows = [[f"`{key}`", *(default(r, key) for r in recipes.values())] for key in keys]
        for key, row in zip(keys, rows, strict=True):
            about = meanings(owners[key])[key].strip(), takes(owners[key], key)
            row += ["As above", ""] if (key, about) in told else about
            told.add((key, about))
        header = ["Setting", *(f"`{name}`" for name in recipes), "Meaning", "Takes"]
        page += f"\n## {title}\n\n{table(header, rows)}"
    return page


def entry(name, thing):
    """The name with its arguments, linked to its file; and its docstring's first paragraph."""
    if isinstance(thing, property):
        thing, arguments = thing.fget, ""
    elif inspect.isclass(thing) and name.endswith(("Error", "Tracker", "PCA")):
        arguments = ""  # users do not call these themselves
    else:
        signature = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        arguments = str(inspect.Signature([p for p in bare if p.name != "self"]))
    path = thing.__module__.removeprefix("wearcast.").replace(".", "/")
    summary = " ".join(inspect.getdoc(thing).split("\n\n")[0].split())
    return [f"[`{name}`](../{path}.py)" + f"`{arguments}`" * bool(arguments), summary]


def api():
    page = API
    for title, lines in NAMES.items():
        rows = []
        for line in lines:
            name, _, members = line.partition(":")
            owner = locate(f"wearcast.{name}")
            rows.append(entry(f"wearcast.{name}", owner))
            rows += [entry(f".{member}", getattr(owner, member)) for member in members.split()]
        page += f"\n## {title}\n\n{table(['Name', 'What it is, or returns'], rows)}"
    return page


PAGES = {"settings.md": settings, "api.md": api}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page(), encoding="utf-8")
