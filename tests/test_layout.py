"""The code is as the docs say: imports run one way, and the reference pages are current."""

import ast
import re
import runpy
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


def test_the_reference_pages_are_those_of_the_source():
    """If not, run `python docs/generate.py`."""
    for name, page in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page()
