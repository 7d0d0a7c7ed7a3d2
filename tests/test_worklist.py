"""Statuses, decisions, spares and drivers."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.errors import SettingError
from wearcast.rul import RULModel
from wearcast.rul.curves import Curve
from wearcast.rul.planning.decisions import Rule, read_cost_ratio
from wearcast.rul.planning.worklist import failure_range

TIMES = np.linspace(0, 100, 401)


def by_age(lives, ages):
    return Curve(TIMES, lives.sf(ages[:, None] + TIMES) / lives.sf(ages[:, None]))


@pytest.mark.parametrize("ratio", [2, 10, 100])
def test_from_age_alone_the_rule_gives_the_best_fixed_age(ratio):
    lives = stats.weibull_min(4, scale=200)

    def cost(age):
        running = lives.expect(lambda t: t, ub=age) + age * lives.sf(age)
        return (1 + (ratio - 1) * lives.cdf(age)) / running

    best = optimize.minimize_scalar(cost, bounds=(10, 300))
    rule, ages = Rule.fit(ratio, lives.sf, 300), best.x + np.array([-40, -5, 20])
    assert rule.rate == pytest.approx(best.fun, rel=1e-4)
    delay, extra_cost = rule.decide(by_age(lives, ages), ages, 10)
    assert delay == pytest.approx([40, 5, 0], abs=0.3)

    def waiting(age, time):  # J, by integration
        running = integrate.quad(lives.sf, age, age + time)[0] / lives.sf(age)
        return (ratio - 1) * (1 - lives.sf(age + time) / lives.sf(age)) - best.fun * running

    wanted = [0, waiting(ages[1], 10) - waiting(ages[1], 5), waiting(ages[2], 10)]
    assert extra_cost == pytest.approx(wanted, rel=0.01)


def test_a_unit_that_has_barely_run_is_due_only_on_its_readings():
    lives, ages = stats.weibull_min(2, scale=100), np.array([1.0, 1, 1, 30])
    rule, (times, alive) = Rule.fit(100, lives.sf, 200), by_age(lives, ages)
    alive[1] *= np.exp(-times / 1000)  # the wide tails of a model that has seen few failures
    alive[2] *= np.exp(-times / 20)  # a defect
    assert list(rule.decide(Curve(times, alive), ages, 25)[0]) == [np.inf, np.inf, 0, 0]
    assert rule.decide(Curve(times, alive), ages, 5)[0][0] == pytest.approx(9, abs=0.5)


def test_the_cost_ratio_may_differ_by_part():
    parts = ["seal", "Main bearing"]
    for given in ("5, main bearing=20", "seal=5,Main bearing=20", {"seal": 5, "Main bearing": 20}):
        assert [read_cost_ratio(given, part, parts) for part in parts] == [5, 20]
    for given, message in {"seal=5": "none for 'Main", "5,sael=2": "'sael'", "ten": "1 or"}.items():
        with pytest.raises(SettingError, match=message):
            read_cost_ratio(given, "Main bearing", parts)


@pytest.mark.parametrize("shape", [1, 0.5])
def test_units_that_do_not_wear_out_are_never_due(shape):
    lives, ages = stats.weibull_min(shape, scale=500), np.array([1.0, 50, 900])
    assert np.isinf(Rule.fit(10, lives.sf, 1000).decide(by_age(lives, ages), ages, 5)[0]).all()


def test_the_chance_counts_from_now():
    lives, ages, waited = (
        stats.weibull_min(4, scale=200),
        np.array([150.0, 150]),
        np.array([0, 30.1]),
    )
    wanted = 1 - lives.sf(ages + waited + 20) / lives.sf(ages + waited)
    assert by_age(lives, ages).chance(waited, 20) == pytest.approx(wanted, abs=1e-4)
    later = by_age(lives, ages).after(waited).alive  # its last 30 lie past the curve's end
    assert later == pytest.approx(by_age(lives, ages + waited).alive, abs=0.015)


def test_a_unit_that_has_outlived_its_curve_is_not_taken_for_safe():
    flat_tail = Curve(TIMES, np.maximum(1 - TIMES / 3, 0.001)[None])
    assert flat_tail.chance(np.array([5.0]), 10) > 0.85


@pytest.mark.parametrize(
    ("units", "a", "b"), [(1, 1, 1), (12, 0.2, 0.2), (400, 0.1, 9), (300, 2, 3)]
)
def test_the_range_of_failures_agrees_with_the_exact_sum(units, a, b):
    chances = np.random.default_rng(units).beta(a, b, units)
    fewest, most = failure_range(chances, 0.9)
    exact = np.cumsum(reduce(np.convolve, [[1 - p, p] for p in chances]))
    assert [fewest, most] == list(np.searchsorted(exact, [0.05, 0.95]))
    doubtful = failure_range(chances, 0.9, evidence=4)
    assert doubtful[0] <= fewest and doubtful[1] >= most + (units > 50)


def test_sure_outcomes_have_no_range():
    assert failure_range(np.array([0.0, 1, 1]), 0.9, 5) == (2, 2)
    assert failure_range(np.zeros(3), 0.9) == (0, 0)


def test_actions_follow_the_due_time_and_a_dearer_failure_is_due_sooner(history, running):
    cheap, dear = (history.predict(running, within=10, cost_ratio=ratio) for ratio in (2, 50))
    for table in (cheap, dear):
        assert ((table["due"] - table["time"] <= 10) == (table["action"] == "replace")).all()
        assert list(dict.fromkeys(table["action"])) == ["replace", "watch", "run"]
        assert (table["action"][table["p_fail"] > 0.9] == "replace").all()
        costs = table["cost_of_waiting"][table["action"] == "replace"]
        assert costs.is_monotonic_decreasing and costs.min() >= 0
        assert table["cost_of_waiting"].count() == len(costs)
    sooner = (cheap.set_index("unit")["due"] - dear.set_index("unit")["due"]).dropna()
    assert (sooner >= 0).all() and sooner.mean() > 2
    assert "replace" not in set(history.predict(running, cost_ratio=1)["action"])
    left = running.groupby("unit")["rul"].last()
    assert dear.attrs["expected"] == pytest.approx(dear["p_fail"].sum(), rel=1e-5)
    assert dear.attrs["fewest"] <= (left <= 10).sum() <= dear.attrs["most"]


def test_decisions_need_a_curve_and_a_ratio_of_one_or_more(history, windowed, running):
    with pytest.raises(SettingError, match="train the recipe history"):
        windowed.predict(running, cost_ratio=10)
    for ratio in (0.1, np.nan, np.inf):
        with pytest.raises(SettingError, match="1 or more"):
            history.predict(running, cost_ratio=ratio)


def test_drivers_are_the_sensors_whose_wear_lowered_the_estimate(history):
    fleet = history.read(simulate.fleet(150, seed=3, running=True, life=80))
    table = history.predict(fleet).set_index("unit").loc[fleet.units]
    worn = (table["rul"] < 0.7 * history.fitted_.cap).to_numpy()
    fleet, table = fleet.lives(worn), table[worn]
    first = table["drivers"].str.extract(r"^(\w+) \((.+?)\)")
    assert len(table) > 50 and first[0].notna().all()
    assert (first[0] == "voltage").mean() <= 0.02  # it is pure noise

    # The whole model, asked about whole histories in which one sensor never moves.
    explained, effects = history.fitted_.expected(fleet), {}
    early = pd.DataFrame(fleet.readings - explained).where(pd.Series(fleet.position < 15), axis=0)
    still = explained + early.groupby(fleet.life).transform("mean").to_numpy()
    for name in simulate.fleets.SENSORS:
        readings = np.where(np.array(fleet.columns) == name, still, fleet.readings)
        effects[name] = (
            history.predict(replace(fleet, readings=readings)).set_index("unit")["rul"]
            - table["rul"]
        )
    effects = pd.DataFrame(effects).loc[table.index]
    assert (effects.idxmax(axis=1) == first[0]).mean() > 0.75
    assert np.median(-first[1].astype(float) / effects.max(axis=1)) == pytest.approx(1, abs=0.3)


@pytest.fixture(scope="module")
def september(dated, small):
    return RULModel(**small).fit(dated, as_of="2024-09-01")


def test_nothing_after_the_as_of_date_is_known(dated, small, september, tmp_path):
    cut = dated[dated["date"] <= "2024-09-01"]
    september.save(tmp_path / "whole")
    RULModel(**small).fit(cut).save(tmp_path / "cut")
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "cut").read_bytes()
    table = september.predict(dated, as_of="2024-09-01", cost_ratio=10)
    pd.testing.assert_frame_equal(table, september.predict(cut, cost_ratio=10), check_exact=True)
    assert table.attrs == september.predict(cut).attrs and table.attrs["as_of"] == "2024-09-01"
    assert table.attrs["failed"] == cut["failed"].sum() < 40


def test_silent_units_are_set_apart_and_failed_ones_come_last(wearcast, dated, september):
    cut = dated[dated["date"] <= "2024-09-01"]
    quiet, late = cut.groupby("unit")["failed"].any().loc[lambda failed: ~failed].index[:2]
    gone = cut["unit"].map({quiet: "2024-08-01", late: "2024-08-30"}).astype("datetime64[s]")
    cut[~(cut["date"] > gone)].to_csv("fleet.csv", index=False)
    september.save("model")
    shown = wearcast("predict", "model", "fleet.csv", "--cost-ratio", 10).out
    result = wearcast(
        "predict", "model", "fleet.csv", "--cost-ratio", 10, "--out", "out.csv", "--json"
    ).json
    table = pd.read_csv("out.csv", index_col="unit", parse_dates=["due"])
    assert list(dict.fromkeys(table["status"])) == ["running", "silent", "failed"]
    assert [row["unit"] for row in result["predictions"]] == list(table.index)
    assert sorted(table.index, key=shown.index) == list(table.index)
    assert shown.startswith("As of 2024-09-01,") and shown.index("Silent") < shown.index(quiet)
    assert list(table.loc[quiet, ["status", "action"]]) == ["silent", "check data"]
    assert "no reading for 31 days" in table["note"][quiet] and table["status"][late] == "running"
    assert table["due"].min() >= pd.Timestamp("2024-09-01")
    assert table[table["status"] == "failed"][["action", "due", "drivers"]].isna().all().all()
    assert result["expected"] == pytest.approx(table["p_fail"].sum(), abs=1e-4)
    assert result["silent"] == 1 and table["rul"].count() == result["running"]


def test_every_figure_counts_from_the_as_of_date(dated, september):
    cut = dated[dated["date"] <= "2024-09-01"]
    table = september.predict(cut, as_of="2024-09-05", within=10, cost_ratio=10)
    table = table.query("status == 'running'").set_index("unit")
    times = np.arange(4, september.fitted_.cap + 0.1)
    alive = september.survival(cut, times=times).loc[table.index].loc[lambda s: s[4] > 0.01]
    table, alive = table.loc[alive.index], alive.div(alive[4], axis=0)
    assert len(table) > 5 and table["p_fail"].max() > 0.5
    assert table["p_fail"].to_numpy() == pytest.approx(1 - alive[14], abs=0.01)
    worn = alive.iloc[:, -1] < 0.01
    assert table["rul"][worn].to_numpy() == pytest.approx(alive[worn].sum(axis=1), abs=0.3)
    assert (
        (table["due"] - pd.Timestamp("2024-09-05")).dt.days.dropna() == table["due_in"].dropna()
    ).all()

    by_row = september.predict(cut, as_of="2024-09-05", within=10, every_cycle=True)
    from_row = 1 - september.survival(cut, times=[10])[10]
    assert by_row.groupby("unit")["p_fail"].last().to_numpy() == pytest.approx(from_row, abs=1e-6)


def test_a_unit_whose_readings_cannot_be_used_leads_the_list(history, running):
    table = running.assign(load=running["load"].mask(running["unit"] == "SIM-007", 0.7))
    top = history.predict(table, cost_ratio=10).iloc[0]
    assert (top["unit"], top["action"], top["drivers"]) == ("SIM-007", "check data", "")


def weekly(last_dates):
    """Units that were read every week, each until its own date."""
    dates = {
        f"U{k}": pd.date_range(end=last, periods=9, freq="7D") for k, last in enumerate(last_dates)
    }
    table = pd.concat(pd.DataFrame({"unit": unit, "date": each}) for unit, each in dates.items())
    return table.assign(x=np.random.default_rng(0).random(len(table)))


@pytest.mark.parametrize(
    ("last_dates", "present"),
    [
        (["2024-06-01"] * 20 + ["2024-09-01"], "2024-06-01"),
        (["2024-06-01"] * 20 + ["2024-09-01", "2024-09-01", "2025-06-01"], "2024-06-01"),
        (["2024-06-01"] * 2 + ["2024-09-01"], "2024-06-01"),
        (["2024-06-01"] * 20 + ["2024-06-05"], "2024-06-05"),  # they are read on different days
        (["2024-06-01"] * 14 + ["2024-09-01"] * 6, "2024-09-01"),  # many have fallen silent
        (["2024-06-01", "2024-09-01"], "2024-09-01"),
        ([*pd.date_range("2022-01-01", periods=25, freq="MS"), *["2024-09-01"] * 3], "2024-09-01"),
    ],
)
def test_the_default_as_of_date_is_that_of_the_bulk_of_the_fleet(last_dates, present):
    fleet = read_fleet(weekly(last_dates))
    assert fleet.origin.clock.text(fleet.origin.as_of) == present
    assert len(fleet.units) == len(last_dates)


def test_an_event_after_the_readings_is_not_the_present():
    def event(unit, date):
        return pd.DataFrame({"unit": [unit], "date": [date]})

    table = weekly(["2024-06-01"] * 4)
    lists = {
        "failures": pd.concat([event("U0", "2024-06-03"), event("U1", "2024-08-01")]),
        "replacements": pd.concat([event("U2", "2024-06-01"), event("U3", "2024-06-04")]),
    }
    fleet = read_fleet(table, **lists)
    assert fleet.origin.clock.text(fleet.origin.as_of) == "2024-06-01"
    assert list(fleet.ended) == [True, False, True, False] and "left out" in fleet.origin.notes[-1]
    assert read_fleet(table, as_of="2024-08-01", **lists).ended.all()
