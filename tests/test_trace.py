"""The page that steps through the cell, in a real browser."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from wearcast.gearbox import FaultClassifier
from wearcast.report import trace as trace_page

HOSTILE = "</script><script>document.title='run'</script>"


@pytest.fixture
def page_of(wearcast, show):
    def page_of(model, data, *options):
        model.save("model")
        if not isinstance(data, Path):
            data.to_csv("fleet.csv", index=False)
            data = "fleet.csv"
        wearcast("trace", "model", data, "--report", "trace.html", *options)
        return show(Path("trace.html").read_text(encoding="utf-8"))

    return page_of


def shown(page, step, output_gate=expit):
    """The numbers on the screen at a step, once they have been seen to satisfy equations 4 to 9."""
    page.fill("#step", str(step))
    texts = page.eval_on_selector_all(".number", "all => all.map(e => [e.id, e.innerText])")
    n = {name: float(re.sub("[ ()]", "", text).replace("−", "-")) for name, text in texts}
    for gate, function in zip("figo", (expit, expit, np.tanh, output_gate), strict=True):
        z = n[f"{gate}-from-h"] + n[f"{gate}-from-x"] + n[f"{gate}-bias"]
        assert n[gate] == pytest.approx(function(z), abs=3e-4)
    assert [n[key] for key in ("c-f", "c-i", "c-g", "h-o", "h-c")] == [n[key] for key in "figoc"]
    rounding = 2e-4 * (1 + abs(n["c-before"]))
    assert n["c"] == pytest.approx(n["f"] * n["c-before"] + n["i"] * n["g"], abs=rounding)
    assert n["h"] == pytest.approx(n["o"] * np.tanh(n["c"]), abs=2e-4)
    return n


def estimate(page, name):
    return float(page.locator("#estimate-key output span", has_text=name).inner_text().split()[-1])


def test_a_life_shows_the_members_own_numbers_and_the_models_estimate(page_of, history, running):
    table = running.replace({"unit": {"SIM-002": HOSTILE}})
    page = page_of(history, table, "--name", HOSTILE, "--member", 2)
    assert page.title() != "run" and HOSTILE in page.inner_text("#verdict")
    trace = history.trace(table, HOSTILE, member=2)[1, "forward"]
    said = history.predict(table[table["unit"] == HOSTILE], every_cycle=True)
    for unit, step in (0, 0), (7, 1), (23, len(said) - 1):
        page.fill("#unit", str(unit))
        numbers = shown(page, step)
        assert [numbers[key] for key in trace] == pytest.approx(
            [values[step, unit] for values in trace.values()], abs=1e-4
        )
        assert estimate(page, "estimate") == pytest.approx(said["rul"][step], abs=0.06)
        assert page.inner_text("#place").endswith(f"time {said['time'][step]}")

    page.locator("#units").click(position={"x": 1, "y": 1})
    assert (page.input_value("#unit"), page.input_value("#step")) == ("0", "0")


def test_each_layer_and_direction_across_the_windows_of_a_life(page_of, windowed, failed):
    page = page_of(windowed, failed.query("unit == 'SIM-001' and cycle <= 50"))
    assert page.get_attribute("#step", "max") == "59"  # three windows of 20; the first is filled up
    last_window = windowed.trace(failed.query("cycle <= 50"), "SIM-001")
    assert re.search("3 windows of 20 steps.*padded", page.inner_text("#lead"))
    assert page.locator(".axis").first.locator("span").all_inner_texts()[::2] == [
        "time 1",
        "time 50",
    ]
    page.fill("#unit", "3")  # it stays chosen in every layer and direction
    for (layer, direction), trace in last_window.items():
        page.select_option("#layer", str(layer))
        page.select_option("#direction", direction)
        numbers = {step: shown(page, step) for step in (0, 19, 20, 39, 45, 59)}
        starts = [step for step, n in numbers.items() if n["c-before"] == n["f-from-h"] == 0]
        assert starts == ([0, 20] if direction == "forward" else [19, 39, 59])
        assert numbers[45]["h"] == pytest.approx(trace["h"][5, 3], abs=1e-4)
    below = np.r_[last_window[1, "forward"]["h"][-1], last_window[1, "backward"]["h"][-1]]
    x = json.loads(page.inner_text("#x").replace("−", "-"))
    assert x == pytest.approx(below, abs=0.006)


def test_of_a_long_life_the_end_is_shown(page_of, history, failed, monkeypatch):
    monkeypatch.setattr(trace_page, "MOST_STEPS", 10)
    table = failed.query("unit == 'SIM-001' and cycle <= 50")
    page = page_of(history, table)
    assert "The first 40 steps" in page.inner_text("#lead")
    page.fill("#unit", "5")
    before = history.trace(table, "SIM-001")[1, "forward"]["c"][39, 5]
    assert shown(page, 1)["c-before"] == pytest.approx(before, abs=1e-4)
    assert page.inner_text("#place") == "Step 41 of 50: time 41"


def test_the_page_says_if_the_cell_plays_no_part(page_of, history, failed, monkeypatch):
    table, method = failed.query("unit == 'SIM-001' and cycle <= 5"), type(history.fitted_)
    facts = history.describe()
    for weight in 0, 0.5:
        monkeypatch.setattr(
            method, "describe", lambda _, w=weight: facts | {"blend": {"networks": w}}
        )
        assert ("plays no part" in page_of(history, table).inner_text("body")) == (weight == 0)


def test_a_recording_with_the_printed_output_gate(page_of, gears):
    model = FaultClassifier("lstm-freq", layers=4, dense=(), epochs=1, tanh_gate=True).fit(gears)
    page = page_of(model, gears, "--name", "worn/23.wav", "--window", 2)
    page.fill("#unit", "1")
    trace = model.trace(gears / "worn/23.wav", window=3)[1, "forward"]
    assert shown(page, 57, np.tanh)["o"] == pytest.approx(trace["o"][7, 1], abs=1e-4)
    assert "Step 8 of 50: window 3," in page.inner_text("#place")
    windows = model.evaluate([gears / "worn/23.wav"], ["worn"]).rows
    assert [estimate(page, name) for name in model.classes_] == pytest.approx(
        windows.iloc[3, : len(model.classes_)].tolist(), abs=1e-3
    )


def test_what_cannot_be_traced_is_named(wearcast, history, classifier, failed, gears):
    history.save("fleet"), classifier.save("gears"), failed.to_csv("fleet.csv", index=False)
    health = Path(__file__).parent / "models/v2-health.safetensors"
    for arguments, message in [
        (("fleet", "fleet.csv", "--name", "x"), "no unit 'x'"),
        (("fleet", "fleet.csv", "--member", 4), "no member 4"),
        (("fleet", "fleet.csv", "--window", 1), "--window does not apply"),
        (("gears", gears, "--name", "23.wav"), "The paths of 3 recordings"),
        (("gears", gears, "--window", 999), "no window 999"),
        ((health, "fleet.csv"), "has no network"),
    ]:
        assert message in wearcast("trace", *arguments, "--report", "trace.html", code=2).err
    assert not Path("trace.html").exists()
