"""The pages, in a real browser."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from wearcast.data import simulate
from wearcast.report import charts, figures, gates, page, rul
from wearcast.report.rul.backtest import backtest_page
from wearcast.report.rul.evaluation import against_age
from wearcast.rul import RULModel
from wearcast.rul.backtest import Backtest

SCRIPT = "<script>document.title='run'</script>$\\x$"
PHONE = 360
NAMES = "rows => rows.filter(row => row.checkVisibility()).map(row => row.cells[0].textContent)"


def work_list(model, table, **question):
    result = model.fitted_.predict(model.read(table), **question)
    content = rul.predictions(model.fitted_, result)
    return page.render(content, "fleet.csv", facts=model.describe()), result.table


def names(shown, rows=".list tbody tr:not(.plots)"):
    return shown.eval_on_selector_all(rows, NAMES)


def drawn(shown, within="body"):
    """The charts on the screen by title, each with its lines by name."""
    figures = shown.locator(f"{within} figure")
    figures.first.wait_for()
    found = figures.evaluate_all("figures => figures.map(figure => figure.chart)")
    return {each["title"]: {line["name"]: line for line in each["lines"]} for each in found}


def is_readable(shown):
    """No plot is shrunk, and no heading is a name from the JSON."""
    scales = "plots => plots.map(plot => plot.clientWidth / plot.viewBox.baseVal.width)"
    headings = set(shown.locator("th").all_text_contents()) - {""}
    assert [heading for heading in headings if re.fullmatch(r"[a-z_]+", heading)] == []
    return shown.eval_on_selector_all("figure > svg", scales) == pytest.approx(
        [1] * shown.locator("figure").count(), abs=0.02
    )


def test_three_units_with_hostile_names(show, history, failed):
    renamed = {"SIM-001": SCRIPT, "SIM-002": "=1+1", "SIM-003": "机组"}
    rows = failed[failed["rul"] > 6].assign(unit=failed["unit"].map(renamed)).dropna()
    html, table = work_list(history, rows, cost_ratio=10)
    shown = show(html)
    assert names(shown) == list(table["unit"])
    assert shown.locator("td.action").all_inner_texts() == ["replace"] * 3
    assert shown.title() != "run" and shown.locator("script").count() == 1
    assert shown.inner_text("#verdict").endswith("Replace 3 units.")
    costs = list(map(float, shown.locator("td.cost_of_waiting").all_inner_texts()))
    assert costs == pytest.approx(sorted(table["cost_of_waiting"], reverse=True), abs=0.006)
    assert re.search("^Beats age alone.* 40 units that it did not", shown.inner_text("#remarks"))
    assert not re.search(r"p_fail|\bcap\b|\brul\b", shown.inner_text("body"), re.IGNORECASE)
    width = "bar => parseFloat(getComputedStyle(bar, '::before').width) / bar.clientWidth"
    assert shown.locator(".bar").first.evaluate(width) == pytest.approx(
        (table["upper"][0] - table["lower"][0]) / history.fitted_.cap, abs=0.02
    )
    assert is_readable(show(html, PHONE))


def test_each_row_leads_to_its_own_estimates_and_readings(show, history, failed):
    rows = failed.query("unit <= 'SIM-003' and rul > 6")
    html, table = work_list(history, rows)
    shown, last = show(html), table.iloc[-1]
    shown.locator("td button").first.click()  # it starts open
    shown.locator("td button").last.click()
    plots = drawn(shown)
    life = plots.pop("Life left")
    assert life["estimate"]["x"][-1] == last["time"]
    ends = life["estimate"]["y"], life["90% range"]["y"], life["90% range"]["top"]
    assert [y[-1] for y in ends] == pytest.approx(list(last[["rul", "lower", "upper"]]), abs=0.02)
    # The sensors are those under "Why", as they read at one load. The load moves them far more.
    assert list(plots) == re.findall(r"(\w+) \(", last["drivers"])
    usual = rows[(rows["unit"] == last["unit"]) & (rows["load"] == 70)]
    for name, lines in plots.items():
        line = lines["reading, at the usual settings"]
        readings = pd.Series(line["y"], line["x"])
        assert readings[usual["cycle"]].to_numpy() == pytest.approx(usual[name], rel=1e-3)
        assert np.ptp(readings) < 0.6 * np.ptp(rows[name])


def test_a_reading_is_drawn_with_its_limit_and_its_crossing(show):
    filters = simulate.filters().drop(columns="rul")
    model = RULModel().fit(filters, fails_at="drop>=500")
    html, table = work_list(model, filters)
    shown, first = show(html, PHONE), table.iloc[0]
    lines = drawn(shown)["drop"]
    last = filters[filters["unit"] == first["unit"]]["drop"].iloc[-1]
    assert lines["reading"]["y"][-1] == pytest.approx(last, abs=0.1) and lines["limit"]["y"] == [
        500
    ]
    crossing = first["time"] + first[["lower", "upper"]].to_numpy(float)
    assert lines["crossing, 90% range"]["x"] == pytest.approx(crossing, abs=0.1)
    assert is_readable(shown)


def test_the_verdict_names_what_it_cannot_judge(history, failed):
    rows = failed.query("unit <= 'SIM-002' and cycle < 20").drop(columns="rul")
    rows.loc[rows["unit"] == "SIM-002", list(simulate.fleets.SENSORS)] = np.nan
    result = history.fitted_.predict(history.read(rows), within=1)
    verdict = rul.predictions(history.fitted_, result).verdict[0]
    assert verdict.endswith("(90% sure of exactly 0). Check the readings of 1 unit.")


def test_silent_and_failed_units_come_last(show, dated, small):
    """Only a fleet with dates has a present, at which a unit can be silent."""
    ended, silent, new = (dated.query(f"unit == 'SIM-00{k}'") for k in (1, 2, 3))
    today = ended["date"].max()
    rows = pd.concat([ended, silent.head(10), new.head(1).assign(date=today)])
    model = RULModel(**small | {"epochs": 1}).fit(dated)
    shown = show(work_list(model, model.read(rows, as_of=today))[0])
    assert names(shown) == ["SIM-003", "SIM-002", "SIM-001"]
    assert shown.locator(".counts div").all_inner_texts()[1:] == ["1 silent", "1 failed"]
    assert shown.inner_text("#verdict").startswith(f"As of {today:%Y-%m-%d},")


def test_five_thousand_units_can_be_searched_and_sorted(show, history, running):
    rows = running.groupby("unit").tail(3).head(150)
    number = pd.factorize(rows["unit"])[0]
    fleet = pd.concat(rows.assign(unit=50 * k + number) for k in range(100))
    html, table = work_list(history, fleet, cost_ratio=10)
    shown, table = show(html), table.set_index("unit")
    assert len(html) < 8e6 and html.count("<button data-plots") == 5000
    assert len(names(shown)) <= 400  # laying all of them out would take seconds
    assert (
        sum(int(n.replace(",", "")) for n in shown.locator(".counts b").all_inner_texts()) == 5000
    )

    first = shown.locator(".list").first
    first.locator("tr").nth(60).scroll_into_view_if_needed()
    assert first.locator("thead").bounding_box()["y"] == pytest.approx(0, abs=1)

    shown.fill("#search", "12")
    assert names(shown) == ["12"]
    shown.fill("#search", "00")
    assert set(names(shown)) == {unit for unit in table.index if "00" in unit}
    shown.fill("#search", "")

    for sign in 1, -1:
        first.locator("th span", has_text="Life left").press("Enter")
        lives = table["rul"][first.locator("tbody tr:not(.plots)").evaluate_all(NAMES)]
        assert len(lives) == 100 and (np.diff(sign * lives) > -0.1).all()  # as it is shown


def sheets(shown):
    return [sheet.extract_text() for sheet in PdfReader(io.BytesIO(shown.pdf())).pages]


def test_every_row_is_printed_with_headings_on_every_sheet(show, history, failed):
    rows = failed.query("rul >= 3")
    fleet = pd.concat(rows.assign(unit=rows["unit"] + suffix) for suffix in "abc")
    html, table = work_list(history, fleet)
    shown = show(html)
    assert len(names(shown)) < len(table)
    printed = [sheet for sheet in sheets(shown) if "SIM-" in sheet]
    assert len(printed) > 2 and all("Life left" in sheet and "Unit" in sheet for sheet in printed)
    assert re.findall(r"SIM-\d+[abc]", " ".join(printed)) == list(table["unit"])


def test_a_filter_shows_in_print_and_holds_after_back(show, history, running):
    shown = show(work_list(history, running)[0], PHONE)
    shown.fill("#search", "sim-01")
    shown.goto("about:blank")
    shown.go_back()
    assert len(names(shown)) == (10 if shown.input_value("#search") else 60)
    shown.fill("#search", "sim-01")
    assert "only the 10 of 60 rows" in sheets(shown)[0]


def test_a_page_says_when_it_leaves_plots_out(history, running, monkeypatch):
    monkeypatch.setattr(page, "MAX_PLOT_BYTES", 1)
    html, _ = work_list(history, running)
    assert html.count("<button data-plots") == 1 and "only the first 1 rows have plots" in html


def test_a_note_that_limits_trust_is_never_folded_away(show):
    notes = ["seal: The answers come from age alone.", "Warning: in training.", "Left out: 'x'."]
    text = show(page.render(page.Page("Work list", ["Verdict."], []), "a.csv", notes)).inner_text(
        "body"
    )
    assert [note in text for note in notes] == [True, True, False]


def test_the_counts_of_a_backtest_add_up(show):
    scores = {"cases": 900, "expected": 46.0, "happened": 49, "age_expected": 40.0}
    scores |= {"brier": 0.031, "age_brier": 0.05}
    policies = [{"policy": name, "cost": 0.1, "planned": 68} for name in ("rule", "age", "failure")]
    f = scores | {"failures": 53, "caught": 34, "false_pulls": 27, "lead_time": 9.0}
    f |= {"saving": -0.07, "best_age": None, "cost_ratio": 10, "policies": policies, "periods": []}
    f |= {"protocol": "By date", "replay": "dates", "time_unit": "days", "within": 30}
    reviews = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=3), "left": [5.0, 40, 9]})
    reviews = reviews.assign(known=[True, True, False], expected=0.5, age_expected=0.1)
    shown = show(page.render(backtest_page(Backtest(f, reviews, ())), "a.csv"), PHONE)
    assert re.match(
        "Beats age alone: 38% less.* 49 failures.* 7% dearer", shown.inner_text("#verdict")
    )
    numbers = "49 happened. Another 4 .* 53 in all.* 34 of 53 .* missed 19.* 68 .* 34; 27 .* and 7 "
    assert re.search(numbers, shown.inner_text("#remarks"), re.DOTALL) and is_readable(shown)
    sums = drawn(shown)["Failures, added up over the reviews"]
    assert sums["happened"]["y"] == [1, 1, 1] and sums["expected by the model"]["y"] == [
        0.5,
        1,
        1.5,
    ]


def test_one_alarm_in_a_long_history_is_drawn():
    time = np.arange(50_001.0)
    alarm = np.where(time % 7 == 3, np.nan, time == 31_234)
    line = charts.curve("alarm", time, alarm)
    assert len(line.x) < 1000 and list(line.x[line.y == 1]) == [31_234]
    assert (line.x[0], line.x[-1]) == (0, 50_000)


def test_a_recipe_without_chances_promises_none(show, windowed, running):
    text = show(work_list(windowed, running)[0]).inner_text("body")
    assert "Life left (cycles)" in text and "gives no chance of failure" in text
    assert not re.search("Chance|at risk", text)


@pytest.mark.parametrize(
    ("rmse", "brier", "verdict"),
    [
        (6.2, 0.05, "Beats age alone: 38% less error in the life left (RMSE) and 50% less"),
        (9.9, 0.1, "Does not beat age alone: 1% less"),
        (10, 0.1, "Does not beat age alone: the same error"),
        (12, 0.2, "Does not beat age alone: 20% more"),
        (6.2, 0.2, "Only partly beats"),
    ],
)
def test_the_verdict_on_age(rmse, brier, verdict):
    scores = {"rmse": rmse, "age_rmse": 10, "brier": brier, "age_brier": 0.1}
    assert against_age(scores).startswith(verdict)


@pytest.mark.parametrize("name", ["history", "windowed"])
def test_the_evaluation_page(show, request, name, failed, monkeypatch):
    monkeypatch.setattr("wearcast.report.rul.evaluation.MOST_DOTS", 1000)
    model = request.getfixturevalue(name)
    result = model.evaluate(failed)
    f, content = result.figures, rul.scores(model.fitted_, result)
    shown = show(page.render(content, "fleet.csv", facts=model.describe()), PHONE)
    verdict = shown.inner_text("#verdict")
    assert f"{abs(1 - f['rmse'] / f['age_rmse']):.0%}" in verdict and "on 40 failures" in verdict
    assert f"{f['rmse']:.4g}" in shown.inner_text("body") and is_readable(shown)

    (title, scatter), (_, errors), *_ = drawn(shown).items()
    urgent = (result.rows["rul"] <= f["within"]).sum()
    assert f"{urgent + 1000:,} of {len(failed):,}" in title
    assert np.sum(np.array(scatter["model"]["y"]) <= f["within"]) == pytest.approx(urgent, abs=2)
    soonest = result.rows[result.rows["true"] < f["cap"] / 5]
    by_age = np.sqrt(np.mean((soonest["age_rul"] - soonest["true"]) ** 2))
    assert errors["age alone"]["y"][0] == pytest.approx(by_age, rel=1e-3)


def test_the_pages_of_recordings(show, wearcast, classifier, gears):
    classifier.save("model")
    speed = ("--rpm", 1200, "--orders", "slow=1")
    for command in ("predict", "model", gears, *speed), ("inspect", gears, *speed):
        wearcast(*command, "--report", "page.html")
        shown = show(Path("page.html").read_text(encoding="utf-8"), PHONE)
        assert shown.inner_text("#verdict").startswith("12 recordings: ") and is_readable(shown)
        assert shown.locator("td button").count() == 12
        plots = drawn(shown)
        assert min(min(line["x"]) for line in plots["Sidebands"].values()) > 0
        assert "1200 rpm" in shown.inner_text(".plots")

    wearcast("eval", "model", gears, "--report", "page.html")
    shown = show(Path("page.html").read_text(encoding="utf-8"), PHONE)
    assert re.match("Beats guessing: .* 12 of 12 .* gets 4", shown.inner_text("#verdict"))
    assert list(drawn(shown)["ROC curves"]) == [*classifier.classes_, "guessing"]
    assert is_readable(shown)


def test_the_pages_of_health(show, wearcast, dated):
    dated.to_csv("fleet.csv", index=False)
    wearcast("train", "fleet.csv", "--recipe", "health", "--out", "model")
    rows = wearcast("predict", "model", "fleet.csv", "--report", "page.html", "--json").json
    shown, worst = show(Path("page.html").read_text(encoding="utf-8")), rows["predictions"][0]
    assert names(shown)[0] == worst["unit"] and is_readable(shown)
    score = drawn(shown)["Distance from normal"]["score"]
    assert 10 ** score["y"][-1] == pytest.approx(worst["score"], rel=0.01)
    assert re.search(r"2024-\d\d-\d\d", shown.locator("figure").first.text_content())

    scores = wearcast("eval", "model", "fleet.csv", "--report", "page.html", "--json").json
    shown = show(Path("page.html").read_text(encoding="utf-8"), PHONE)
    assert shown.inner_text("#verdict").startswith(f"Catches {scores['caught']:.0%} of 40 failures")
    assert "the largest deviation" in drawn(shown)["ROC curves"] and is_readable(shown)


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
