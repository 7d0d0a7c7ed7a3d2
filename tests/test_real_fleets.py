"""What `history` must get right where most units survive, and where readings are odd."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from test_export import assert_agrees
from test_tracker import assert_agrees as assert_tracks

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.errors import DataError
from wearcast.released.format_1 import had_running_units
from wearcast.rul import RECIPES, RULModel
from wearcast.rul.history.method import History

OLD = Path(__file__).parent / "models"


@pytest.fixture(scope="module")
def survivors(small):
    return RULModel(cap=40, **small).fit(simulate.survivors(600))


def test_chances_are_those_of_the_known_hazard(survivors):
    new = simulate.survivors(600, seed=1)
    said, true = survivors.predict(new, every_cycle=True), simulate.chance_of_failing(new, 10)
    assert said["p_fail"].sum() == pytest.approx(true.sum(), rel=0.25)
    for _, part in said.assign(true=true).groupby([new["errors"] > 0, new["make"]]):
        assert part["p_fail"].mean() == pytest.approx(part["true"].mean(), abs=0.01, rel=0.3)
    figures = survivors.evaluate(new).figures
    assert figures["units"] == 600 and figures["running_units"] > 450
    assert figures["brier"] < 0.8 * figures["age_brier"] and figures["coverage"] > 0.88
    assert figures["expected"] == pytest.approx(figures["happened"], rel=0.3)
    assert figures["score_sum"] is None and figures["concordance"] > 0.6


def test_a_fleet_that_was_watched_for_less_than_a_cap_expects_the_known_failures(small):
    def export(seed):
        """Twenty cycles of each unit, from a random age on."""
        table = simulate.survivors(900, seed, cycles=160)
        entry = table.groupby("unit")["temperature"].transform("first") * 1000 % 60
        return table[(table["cycle"] > entry) & (table["cycle"] <= entry + 20)]

    model, new = RULModel(cap=60, **small | {"epochs": 6, "trees": 8}).fit(export(0)), export(1)
    new = new[new.groupby("unit")["failed"].transform("max") == 0]
    for within in (10, 50):
        true = simulate.chance_of_failing(new.groupby("unit").tail(1), within).sum()
        assert model.predict(new, within=within)["p_fail"].sum() == pytest.approx(true, rel=0.4)


def test_a_warning_two_days_ahead_counts_when_that_horizon_is_named(small):
    """An error ends an old part's life in two cycles. In a young part it means nothing."""
    rng, tables = np.random.default_rng(0), []
    for unit in range(120):
        error = rng.random(200) < 0.02
        life = np.flatnonzero(np.append(error[40:-3], True))[0] + 43
        table = {"unit": unit, "cycle": np.arange(life), "error": 1 * error[:life]}
        tables.append(pd.DataFrame(table | {"noise": rng.normal(size=life)}))
    model = RULModel(within=2, **small | {"epochs": 2, "trees": 6}).fit(
        pd.concat(tables), all_failed=True
    )
    calm = pd.DataFrame({"unit": 0, "cycle": range(70), "error": 0, "noise": rng.normal(size=70)})
    warned = calm.assign(error=1 * calm["cycle"].isin([20, 69]))
    said = model.predict(warned, every_cycle=True)
    assert (said["within"] == 2).all() and said["p_fail"][20] < 0.1 < 0.8 < said["p_fail"][69]
    assert model.predict(calm)["p_fail"][0] < 0.03


def test_the_simulators_truth_is_what_happens():
    table = simulate.survivors(2000, seed=2)
    rows = table[table["cycle"] == 30]
    failed = table[(table["failed"] == 1) & table["cycle"].between(30, 50)]
    wanted = simulate.chance_of_failing(rows, 20).sum()
    assert len(failed) == pytest.approx(wanted, abs=3 * wanted**0.5)


def test_one_curve_gives_every_answer(survivors):
    new = simulate.survivors(80, seed=1)
    table = survivors.predict(new, within=10).set_index("unit").sort_index()
    curves = survivors.survival(new)
    assert (np.diff(curves) <= 1e-6).all() and (curves.columns[[0, -1]] == [0, 40]).all()
    assert_allclose(1 - survivors.survival(new, [10])[10], table["p_fail"], atol=1e-6)
    mean = survivors.survival(new, range(40)).sum(axis=1)
    assert_allclose(mean[~table["at_cap"]], table["rul"][~table["at_cap"]], atol=0.05)


def test_a_huge_count_is_never_safe(survivors):
    unit = simulate.survivors(1, seed=5).assign(failed=0)
    calm, huge = (
        survivors.predict(unit.assign(errors=[0] * (len(unit) - 1) + [n])) for n in (0, 10**9)
    )
    assert huge["p_fail"][0] > 5 * calm["p_fail"][0] and "unlike any in training" in huge["note"][0]


def test_file_tracker_and_export_agree_with_text_counters_and_a_forest(survivors, tmp_path):
    assert survivors.describe()["blend"]["forest"] > 0
    survivors.save(tmp_path / "model")
    model, new = RULModel.load(tmp_path / "model"), simulate.survivors(12, seed=3, cycles=140)
    new.loc[::9, ["errors", "temperature"]] = np.nan
    pd.testing.assert_frame_equal(model.predict(new), survivors.predict(new))
    assert_agrees(model, model.read(new))
    assert_tracks(model, new[new["unit"] == new["unit"][new["errors"].idxmax()]][-45:])


@pytest.mark.parametrize("sign", ["count", "word", "jump"])
def test_a_rare_sign_counts_at_any_age(sign, small):
    rng, tables = np.random.default_rng(0), []
    for unit, life in enumerate(rng.integers(100, 150, 15)):
        on = np.arange(life) >= life - rng.integers(1, 5)
        alarm = {"count": 3 * on, "word": np.where(on, "on", "off"), "jump": rng.normal(90 * on)}
        table = {"unit": unit, "cycle": np.arange(life), "x": rng.normal(size=life), "fixed": 5}
        tables.append(pd.DataFrame(table | {"s": alarm[sign]}))
    model = RULModel(**small | {"epochs": 2, "trees": 4}).fit(pd.concat(tables), all_failed=True)
    young = tables[0][:30].copy()
    assert model.predict(young)["p_fail"][0] < 0.05
    young.loc[29, "s"] = tables[0]["s"].iloc[-1]
    assert model.predict(young)["p_fail"][0] > 0.9
    assert any("Left out" in note and "'fixed'" in note for note in model.fitted_.notes)
    assert_agrees(model, model.read(tables[1], all_failed=True))


@pytest.mark.parametrize("failures", [2, 3])
def test_few_failures_give_a_wide_interval(failures, failed, running, small, history):
    few = failed[failed["unit"] <= f"SIM-00{failures}"]
    figures = RULModel(cap=history.fitted_.cap, **small).fit(few).evaluate(running).figures
    assert figures["coverage"] > 0.8
    assert figures["width"] > 1.5 * history.evaluate(running).figures["width"]


def test_with_two_failures_and_no_wearing_reading_the_answer_is_from_age():
    table = simulate.survivors(30, seed=4)
    kept = table["unit"].isin(table["unit"][table["failed"] == 1][2:])
    model = RULModel().fit(table[~kept].drop(columns="errors"))
    assert model.fitted_.networks is None and model.describe()["blend"]["age"] == 1
    assert "from age alone: the readings need 3 failures, not 2" in model.predict(table)["note"][0]


def test_a_member_learns_nothing_from_the_units_that_it_holds_out(failed):
    recipe, fleet = RECIPES["history"].override({"cap": 40}), read_fleet(failed)
    fold = History.split(fleet, recipe, np.random.default_rng(0))
    model = History.fit_features(fleet, fold, recipe)
    marked = replace(fleet, left=1000.0 * (fold == 0))
    task = model.task(marked, fold, np.random.default_rng(0))
    for member, sees in ((0, False), (1, True)):
        drawn = task.draw(np.random.default_rng(0), member)
        assert (task.data[0].y[drawn[drawn >= 0]] > 20).any() == sees
    assert (task.data[0].y[task.validation[0][task.validation[0] >= 0]] > 20).all()


@pytest.fixture(params=["history", "windowed", "format 1"])
def asked(request, running):
    """A model, and a table that it can read."""
    if request.param == "format 1":
        return RULModel.load(OLD / "v1-history.safetensors"), pd.read_csv(OLD / "fleet.csv")
    return request.getfixturevalue(request.param), running.drop(columns="rul")


@pytest.mark.parametrize(
    ("column", "change", "note"),
    [
        ("load", lambda load: load / 100, "readings cannot be used"),
        ("cycle", lambda cycle: cycle + 5000, "age is far outside"),
        ("cycle", lambda cycle: cycle / 24, "time steps are unlike"),
    ],
)
def test_a_unit_that_cannot_be_judged_comes_first(asked, column, change, note):
    model, table = asked
    odd = table["unit"] == model.predict(table)["unit"].iloc[-1]
    table = table.assign(**{column: table[column].mask(odd, change(table[column]))})
    said = model.predict(table)
    assert said["unit"][0] == table["unit"][odd].iloc[0] and note in said["note"][0]
    assert said["check"].tolist() == [True] + [False] * (len(said) - 1)
    assert np.isnan(said["rul"][0]) != ("from age alone" in said["note"][0])


def test_a_table_in_another_unit_of_time_is_refused(asked):
    model, table = asked
    with pytest.raises(DataError, match=r"steps .* are unlike training's"):
        model.predict(table.assign(cycle=table["cycle"] / 24))


def test_an_old_model_that_had_running_units_says_so(failed):
    old, fleet = RULModel.load(OLD / "v1-history.safetensors"), read_fleet(failed)
    shortest = np.argsort(fleet.lifetimes)
    for running, told in (([], False), (shortest[-1:], True), (shortest[5:9], True)):
        known = ~np.isin(np.arange(40), running)
        curve = stats.ecdf(stats.CensoredData.right_censored(fleet.lifetimes, ~known)).sf
        ages = np.append(np.unique(fleet.lifetimes[known]), fleet.lifetimes.max())
        alive = np.append(curve.evaluate(ages[:-1]), 0)
        model = replace(old.fitted_, overrates=had_running_units(ages, alive, known.sum()))
        note = model.predict(model.read(OLD / "fleet.csv")).table["note"][0]
        assert ("train it again" in note) == told


def test_eval_says_when_it_is_given_training_units(history, failed, running):
    renamed = failed.assign(unit="new " + failed["unit"])
    cut = failed[failed["cycle"] < 30]
    for table, count in ((failed, 40), (renamed, 40), (cut, 40), (running, 0)):
        result = history.evaluate(table)
        assert result.figures["training_units"] == count
        assert any("in training" in note for note in result.notes) == bool(count)
