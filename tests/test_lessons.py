"""Each lesson runs with its own assertions, and each exercise tells right answers from wrong."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "lessons"
NOTEBOOKS = runpy.run_path(str(FOLDER / "notebooks.py"))
each_lesson = pytest.mark.parametrize("script", NOTEBOOKS["SCRIPTS"], ids=lambda path: path.stem)

# Runs a lesson, and then grades three answers to each exercise: the blank, the solution, and the
# solution with every number of its result changed.
GRADER = """
import json, runpy, sys
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[2])

import course, jax, solutions
grades = {}
for blank, check in course.EXERCISES:
    solution = getattr(solutions, blank.__name__)
    wrong = lambda *arguments: jax.tree.map(lambda x: x / 2 + 1, solution(*arguments))
    grades[blank.__name__] = [course.grade(answer, check) for answer in (blank, solution, wrong)]
print(json.dumps(grades))
"""


@pytest.mark.examples
@each_lesson
def test_a_lesson_and_its_exercises(script, tmp_path):
    command = [sys.executable, "-c", GRADER, FOLDER, script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    grades = json.loads(done.stdout.splitlines()[-1])
    assert len(grades) in (2, 3)
    for name, (blank, solution, wrong) in grades.items():
        assert (blank, solution, wrong[:13]) == ("not done yet", "right", "off. It gives"), name
    drawn = {path.name for path in tmp_path.iterdir()}
    pictures = (FOLDER.parent / "docs/lessons").glob(f"lesson-{script.name[0]}*")
    assert drawn and drawn == {path.name for path in pictures}


@each_lesson
def test_a_notebook_is_its_script(script):
    """If not, run `python lessons/notebooks.py`."""
    written = script.with_suffix(".ipynb").read_text(encoding="utf-8")
    assert json.loads(written)["cells"] == json.loads(NOTEBOOKS["notebook"](script))["cells"]
