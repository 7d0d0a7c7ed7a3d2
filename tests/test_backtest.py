from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.errors import WearcastError
from wearcast.rul import RULModel, backtest
from wearcast.rul.planning.decisions import compare_policies, price


def test_prices_by_hand():
    ends = {"A": (10, 1), "B": (20, 1), "C": (30, 0), "D": (12, 0)}
    rows = [
        (unit, t, 0.5, failed * (t == end))
        for unit, (end, failed) in ends.items()
        for t in (0, 5, end)
    ]
    fleet = read_fleet(pd.DataFrame(rows, columns=["unit", "hours", "a", "failed"]))
    found = compare_policies(fleet, np.array([10, 17, 22, 11]), -np.inf, ratio=4, within=5)
    rule, fixed, to_failure = (
        [p[key] for key in ("planned", "failures", "cost")] for p in found["policies"]
    )
    assert rule == [3, 1, 7 / 60] and to_failure == [0, 2, 8 / 72]  # A's pull comes too late
    assert fixed == pytest.approx([2, 1, 6 / 62], rel=1e-3) and found["best_age"] == pytest.approx(
        20, rel=1e-3
    )
    assert [found[key] for key in ("failures", "caught", "lead_time", "false_pulls")] == [
        2,
        1,
        3,
        1,
    ]
    assert price(fleet, np.full(4, np.inf), 11, 4)["cost"] == 4 / (9 + 19 + 1)


def test_a_dated_fleet_is_replayed_from_what_was_known(dated, small, monkeypatch):
    trained, train = [], backtest.train

    def spy(recipe, fleet, **rest):
        trained.append((fleet, train(recipe, fleet, **rest)))
        return trained[-1][1]

    monkeypatch.setattr(backtest, "train", spy)
    figures, reviews, _ = RULModel(**small).backtest(dated, start="2024-08-01", within=10, models=2)
    failures = dated[dated["failed"]].set_index("unit")["date"]
    for (fleet, _), period in zip(trained, figures["periods"], strict=True):
        assert fleet.origin.clock.text(fleet.end_time.max()) == period["model"]
        assert period["trained_on_failures"] == (failures <= period["model"]).sum()
    assert figures["happened"] == figures["failures"] == (failures > "2024-08-01").sum()
    assert figures["expected"] == pytest.approx(figures["happened"], rel=0.25)
    assert figures["brier"] < 0.6 * figures["age_brier"]
    failed = (reviews["unit"].map(failures) - reviews["time"]).dt.days <= 10
    assert figures["brier"] == pytest.approx(np.mean((reviews["p_fail"] - failed) ** 2))

    # A review says what predict would have said on that day.
    model, review = trained[0][1], reviews[reviews["time"] == "2024-08-21"].set_index("unit")
    table = model.predict(model.read(dated, as_of="2024-08-21"), within=10).table
    said = table[table["status"] == "running"].set_index("unit")["p_fail"]
    assert review["p_fail"].to_dict() == pytest.approx(said.to_dict(), abs=0.02)


def test_without_a_calendar_units_are_held_out(wearcast, small):
    failed = simulate.fleet(120, life=80)
    failed.to_csv("fleet.csv", index=False)
    settings = [f"--set={key}={value}" for key, value in small.items()]
    figures = wearcast(
        "backtest", "fleet.csv", *settings, "--models", 2, "--json", "--report", "page.html"
    ).json
    assert "no calendar" in figures["protocol"] and figures["happened"] == 120
    assert [period["trained_on_failures"] for period in figures["periods"]] == [60, 60]
    rule, fixed, to_failure = (policy["cost"] for policy in figures["policies"])
    assert figures["caught"] == 120
    assert rule < 0.85 * fixed and fixed < to_failure == pytest.approx(1200 / (len(failed) - 120))
    assert f"{figures['saving']:.0%} cheaper" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("name", "asked", "message"),
    [
        ("failed", {"start": 50}, "has no dates"),
        ("dated", {"start": "2024-01-15"}, "when 3 failures were known"),
        ("dated", {"start": "2030-01-01"}, "when the data ends"),
        ("dated", {"start": "01/02/2024"}, "such as 2024-05-01"),
        ("dated", {"as_of": "2024-04-01"}, "needs 3 to learn from"),
        ("dated", {"cost_ratio": 0}, "1 or more"),
        ("failed", {"models": 1}, "give 2 to"),
    ],
)
def test_what_cannot_be_replayed_is_refused_before_any_training(
    request, monkeypatch, name, asked, message
):
    monkeypatch.delattr(backtest, "train")
    with pytest.raises(WearcastError, match=message):
        RULModel().backtest(request.getfixturevalue(name), **asked)
