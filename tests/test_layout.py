"""The code is as the docs say: imports run one way, and the reference pages are current."""

import ast
import re
import runpy
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile
from operator import eq
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported_places(path):
    """The top-level files and folders of the project that a module imports."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            if node.level or module[0] == "wearcast":
                start = package[: len(package) + 1 - node.level] if node.level else ()
                inside = [*start, *module[not node.level :]]
                yield from inside[:1] or [alias.name for alias in node.names]


def test_each_place_imports_only_from_those_below_it():
    table = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("## ")[0]
    lines = [re.findall(r"`(\w+)", line) for line in re.findall(r"^\| (`.*?) \|", table, re.M)]
    depth = {place: number for number, places in enumerate(lines) for place in places}
    assert len(depth) > 15
    for place in depth:
        for path in [*ROOT.glob(f"{place}.py"), *ROOT.glob(f"{place}/**/*.py")]:
            upward = {other for other in imported_places(path) if depth[other] < depth[place]}
            # Run as scripts, train.py and eval.py hand over to their command.
            # The model file calls on released/ when it meets a file of an earlier format.
            allowed = {"train": {"cli"}, "eval": {"cli"}, "models": {"released"}}
            assert upward <= allowed.get(place, set()), path
            if place in ("rnn", "pca", "data"):
                assert set(imported_places(path)) <= {place, "errors"}, path


def imported_modules(path):
    """The project's files and folders that a module names, in any import, as tuples of names."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = (*package[: len(package) + 1 - node.level], *filter(None, [node.module]))
            module = tuple(".".join(module).split(".")) if module else ()
            for alias in node.names:
                inner = ROOT.joinpath(*module, alias.name)
                is_module = inner.is_dir() or inner.with_suffix(".py").exists()
                yield (*module, alias.name) if is_module else module


def test_no_folder_holds_a_circle_of_imports():
    """Among its files and subfolders. Imports in a function or for type checking count too."""
    graphs = defaultdict(lambda: defaultdict(set))
    for package in ROOT.glob("*/__init__.py"):
        for path in package.parent.rglob("*.py"):
            own = path.relative_to(ROOT).with_suffix("").parts
            for other in imported_modules(path):
                other = (*other, "__init__")  # which is what a folder's own name imports
                depth = sum(takewhile(bool, map(eq, own, other, strict=False)))
                if 0 < depth < len(own):
                    graphs[own[:depth]][own[depth]].add(other[depth])
    assert {("rul",), ("rul", "history"), ("data",), ("data", "fleet")} <= set(graphs)
    circles = {}
    for folder, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            circles["/".join(folder)] = error.args[1]
    assert circles == {}


def test_the_reference_pages_are_those_of_the_source():
    """If not, run `python docs/generate.py`."""
    for name, page in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page()
