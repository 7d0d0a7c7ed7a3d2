import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import jax
import pandas as pd
import pytest
import soundfile
from hypothesis import HealthCheck, settings
from jaxtyping import install_import_hook
from playwright.sync_api import sync_playwright

# The hook must come before the imports that it checks. jaxtyping 0.3.11's fails on Python 3.15.
if sys.version_info < (3, 15):
    install_import_hook("wearcast", "shapes.checked")

from wearcast import cli
from wearcast.data import simulate
from wearcast.gearbox import FaultClassifier
from wearcast.rul import RULModel

CACHE = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = CACHE.name
jax.config.update("jax_platforms", os.environ.get("WEARCAST_TEST_PLATFORMS", "cpu"))
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_unconfigure():
    CACHE.cleanup()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("WEARCAST_DATA")
    if not folder:
        pytest.skip("set WEARCAST_DATA to the folder with the real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def failed():
    return simulate.fleet(40, life=80)


@pytest.fixture(scope="session")
def running():
    return simulate.fleet(60, seed=1, running=True, life=80)


@pytest.fixture(scope="session")
def dated(failed):
    """Units that enter service a week apart, with a flag in place of the remaining life."""
    entry = 7 * failed["unit"].str[-3:].astype(int)
    date = pd.Timestamp("2024-01-01") + pd.to_timedelta(entry + failed["cycle"], "D")
    return failed.assign(cycle=date, rul=failed["rul"] == 0).rename(
        columns={"cycle": "date", "rul": "failed"}
    )


@pytest.fixture(scope="session")
def small():
    """Settings with which `history` trains in seconds, and always by the same program."""
    return {"layers": 24, "dense": 16, "members": 4, "epochs": 20, "baseline": 15}


@pytest.fixture(scope="session")
def history(failed, small):
    return RULModel(**small).fit(failed)


@pytest.fixture(scope="session")
def windowed(failed):
    settings = {"layers": (8, 6), "dense": 8, "window": 20, "components": 6, "learning_rate": 0.01}
    return RULModel("pca-blstm", epochs=15, validation=0.2, **settings).fit(failed)


@pytest.fixture(scope="session")
def gears(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gears")
    for fault in simulate.FAULTS:
        (folder / fault).mkdir()
        for speed in (20, 23, 26, 29):
            soundfile.write(
                folder / fault / f"{speed}.wav",
                simulate.gearbox(fault, speed, seed=speed),
                simulate.RATE,
            )
    return folder


@pytest.fixture(scope="session")
def classifier(gears):
    return FaultClassifier(layers=16, members=4, epochs=6).fit(gears)


@pytest.fixture
def wearcast(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            cli.main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(
            out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None
        )

    return run


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page offline. It must fetch nothing, fit the screen, and raise no error."""
    errors = []

    def show(html, width=1200):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page, fetched = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((tmp_path / "page.html").as_uri())
        if "data-plots=" in html:
            page.wait_for_selector("figure > svg path", state="attached")
        assert fetched == [page.url]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert errors == []
