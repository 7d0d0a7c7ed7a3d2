"""The pages, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest

from wearcast.report import figures, fleet_page, gates, life_scores, sparklines

SCRIPT = "<script>document.title='run'</script>$\\x$"


def work_list(model, table, **question):
    ranking = model.fitted_.predict(model.read(table), **question)
    return fleet_page.page(model.fitted_, ranking, "fleet.csv"), ranking.table


def test_three_units_with_hostile_names(show, history, failed):
    names = {"SIM-001": SCRIPT, "SIM-002": "=1+1", "SIM-003": "机组"}
    rows = failed[failed["rul"] > 6].assign(unit=failed["unit"].map(names)).dropna()
    html, table = work_list(history, rows, cost_ratio=10)
    page = show(html)
    assert page.locator("#act td.unit").all_inner_texts() == list(table["unit"])
    assert page.locator("#act td.do").all_inner_texts() == ["replace"] * 3
    assert page.title() != "run" and (
        page.locator("script").count(),
        page.locator("figure").count(),
    ) == (1, 3)
    bar, interval = (page.locator(part).first.bounding_box() for part in (".bar", ".bar i"))
    assert interval["width"] / bar["width"] == pytest.approx(
        (table["upper"][0] - table["lower"][0]) / history.fitted_.cap, abs=0.01
    )
    assert "40 units that it did not train on" in page.inner_text("#record")
    assert not re.search(r"p_fail|\bcap\b|\brul\b", page.inner_text("body"), re.IGNORECASE)
    page.locator("#act a").last.click()
    assert page.locator("svg").last.is_visible() and page.pdf().startswith(b"%PDF")


def test_silent_and_failed_units_are_folded_away_last(show, history, failed):
    rows = failed.query("unit == 'SIM-001' or (unit == 'SIM-002' and cycle < 30)")
    rows = pd.concat(
        [rows, failed.query("unit == 'SIM-003'").head(1).assign(cycle=rows["cycle"].max())]
    )
    rows["rul"] = rows["rul"].where(rows["rul"] == 0)
    page = show(work_list(history, history.read(rows, as_of=rows["cycle"].max()))[0])
    assert page.locator(".group td.unit").all_text_contents() == ["SIM-003", "SIM-002", "SIM-001"]
    assert [text.split()[0] for text in page.locator(".group summary").all_inner_texts()] == [
        "Running",
        "Silent",
        "Failed",
    ]
    assert page.inner_text(".outlook").startswith(f"As of {rows['cycle'].max()}.")


def test_five_thousand_units_open_on_one_screen_and_can_be_searched_and_sorted(
    show, history, running
):
    rows = running.groupby("unit").tail(3).head(150)
    html, table = work_list(
        history,
        pd.concat(rows.assign(unit=rows["unit"] + f"/{k}") for k in range(100)),
        cost_ratio=10,
    )
    page, units = (
        show(html),
        "rows => rows.filter(row => !row.hidden).map(row => row.cells[0].textContent)",
    )
    assert len(html) < 5e6 and page.evaluate("document.body.scrollHeight") < 1800
    assert page.locator("#act td.unit").count() == fleet_page.FEW
    assert len(page.eval_on_selector_all(".group tbody tr", units)) == 5000

    page.fill("#search", "/42")
    page.locator(".group th", has_text="Life left").click()
    shown = page.eval_on_selector_all(".group tbody tr", units)
    wanted = table[table["unit"].str.endswith("/42")].set_index("unit")["rul"]
    assert sorted(shown) == sorted(wanted.index) and wanted[shown].is_monotonic_increasing
    page.locator(".group th", has_text="Life left").click()
    assert wanted[page.eval_on_selector_all(".group tbody tr", units)].is_monotonic_decreasing


def test_a_sensor_is_plotted_in_its_own_unit(history, failed):
    life = history.read(failed.query("unit == 'SIM-001'"))
    effects = np.array([name == "speed" for name in life.columns], float)
    speed = fleet_page._sensors(history.fitted_, life, effects).iloc[:, 0]
    usual = failed.query("unit == 'SIM-001' and load == 70")["speed"]
    assert speed.name.startswith("speed") and speed[usual.index].to_numpy() == pytest.approx(usual)
    assert np.ptp(speed) < 100  # the load alone moves it by 1,600
    ticks = sparklines.sensor("speed", life.time, speed.to_numpy()).ticks
    assert (float(ticks[0]), float(ticks[2])) == pytest.approx((speed.max(), speed.min()), abs=0.5)


def test_one_alarm_in_a_long_history_is_drawn():
    alarm = (np.arange(50_000) == 31_234).astype(float)
    points = sparklines.sensor("alarm", np.arange(50_000.0), alarm).band.split()
    assert len(points) < 500 and [point for point in points if point.endswith(",0.0")] == [
        "125.0,0.0"
    ]


def test_a_recipe_without_chances_has_a_page_too(show, windowed, running):
    text = show(work_list(windowed, running)[0]).inner_text("body")
    assert "Life left in cycles" in text and "Chance" not in text


@pytest.mark.parametrize("name", ["history", "windowed"])
def test_the_evaluation_page(show, request, name, running):
    model = request.getfixturevalue(name)
    result = model.evaluate(running)
    text = show(life_scores.evaluation_page(model.fitted_, result, "fleet.csv")).inner_text("body")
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
