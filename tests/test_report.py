"""The pages, in a real browser."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from wearcast.report import figures, gates, lives, pages

SCRIPT = "<script>document.title='run'</script>$\\x$"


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
    def show(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page, fetched = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    return show


def fleet_page(model, fleet):
    return lives.prediction_page(model.fitted_, model.fitted_.predict(fleet), "fleet.csv")


def test_three_units_with_hostile_names(show, history, running):
    names = {"SIM-001": SCRIPT, "SIM-002": "=1+1", "SIM-003": "机组"}
    fleet = history.read(running.assign(unit=running["unit"].map(names)).dropna())
    page, table = show(fleet_page(history, fleet)), history.predict(fleet)
    assert page.locator("td.unit").all_inner_texts() == list(table["unit"])
    assert page.locator("script").count() == 0 and page.locator("img").count() == 3
    bar, interval = (page.locator(part).first.bounding_box() for part in (".bar", ".bar i"))
    assert interval["width"] / bar["width"] == pytest.approx(
        (table["upper"][0] - table["lower"][0]) / history.fitted_.cap, abs=0.01
    )
    assert page.pdf().startswith(b"%PDF")


def test_units_that_have_failed_come_last(show, history, failed):
    table = failed.query("unit == 'SIM-001' or (unit == 'SIM-002' and rul > 5)")
    page = show(fleet_page(history, history.read(table)))
    assert page.locator("td.unit").all_inner_texts() == ["SIM-002", "SIM-001"]
    assert page.locator("tr.high").count() == 1


def test_five_thousand_units(show, history, running):
    rows = running[running["cycle"] <= 3].head(150)
    fleet = history.read(pd.concat(rows.assign(unit=rows["unit"] + f"/{k}") for k in range(100)))
    html = fleet_page(history, fleet)
    page = show(html)
    assert (page.locator("td.unit").count(), page.locator("img").count()) == (5000, pages.DETAILED)
    assert len(html) < 5e6


@pytest.mark.parametrize("name", ["history", "windowed"])
def test_the_evaluation_page(show, request, name, running):
    model = request.getfixturevalue(name)
    result = model.evaluate(running)
    text = show(lives.evaluation_page(model.fitted_, result, "fleet.csv")).inner_text("body")
    assert f"{result.figures['rmse']:.4g}" in text and "missed_failures" in text


def test_the_gates_along_a_life(history, windowed, running, tmp_path):
    trace = history.trace(running, "SIM-002")[1, "forward"]
    assert trace["c"].shape == ((running["unit"] == "SIM-002").sum(), 24)
    assert trace["c"][1:] == pytest.approx(
        (trace["f"][1:] * trace["c"][:-1] + (trace["i"] * trace["g"])[1:]), abs=1e-5
    )
    figure = gates.plot_trace(windowed.trace(running, "SIM-002"))
    assert sum(len(axes.images) for axes in figure.axes) == 6 * 4
    figures.save(figure, tmp_path / "gates.svg")
    assert "layer 2, backward" in (tmp_path / "gates.svg").read_text()
