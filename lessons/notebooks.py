"""Writes each lesson's notebook from its script. A test holds the notebooks to what this writes."""

from pathlib import Path

import jupytext

SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]_*.py"))


def notebook(script):
    content = jupytext.read(script)
    content.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    for number, cell in enumerate(content.cells):
        cell.id, cell.metadata = str(number), {}  # the default is a random id
    return jupytext.writes(content, "ipynb") + "\n"


if __name__ == "__main__":
    for script in SCRIPTS:
        script.with_suffix(".ipynb").write_text(notebook(script), encoding="utf-8")
