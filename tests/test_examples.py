"""Every `sh` and `python` block of the docs runs as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples
ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert "SIM-0" in run(["sh", "-c", "wearcast demo"], folder)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_of_a_page(request, page, demo, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    if re.search("FD00|spectraquest", str(blocks)):
        request.getfixturevalue("real_data")
    shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    for language, shell in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        run([*shell, "\n".join(code for kind, code in blocks if kind == language)], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"]\(.*?\)|[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ]
