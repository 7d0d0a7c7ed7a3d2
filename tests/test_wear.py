"""Remaining life from few failures or none, and readings that cannot be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_export import assert_agrees
from test_tracker import assert_agrees as assert_tracks

from wearcast.data import simulate
from wearcast.rul import RULModel
from wearcast.rul.history import pretraining
from wearcast.rul.history.wear import pretrained
from wearcast.rul.history.wear_inputs import POWERS, Lines, Watched, line_terms

KEPT = Path(__file__).parent / "models"
LIMIT = "drop>=500"


@pytest.fixture(scope="module")
def young():
    """No filter has reached its limit."""
    return RULModel(cap=400).fit(simulate.filters().drop(columns="rul"), fails_at=LIMIT)


@pytest.fixture(scope="module")
def pumps():
    """Pumps that fail where `vib` is near 5. Nothing tells the model so."""
    rng, tables = np.random.default_rng(0), []
    for unit, life in enumerate(rng.integers(40, 100, 15)):
        wear = (np.arange(1, life + 1) / life) ** 3
        readings = {"flow": rng.normal(30, 1, life), "vib": rng.normal(2 + 3 * wear, 0.08)}
        tables.append(pd.DataFrame({"unit": unit, "cycle": np.arange(life)} | readings))
    return RULModel().fit(pd.concat(tables[1:]), all_failed=True), tables[0][:-4]


def test_the_lines_are_those_of_weighted_least_squares():
    time = np.arange(1.0, 301)[:, None]
    distance = 1 - (time / 400) ** 2 + np.random.default_rng(0).normal(0, 0.01, time.shape)
    sums = line_terms(time, distance, np.ones_like(time)).sum(axis=0, keepdims=True)
    lines = Lines.of(Watched(time[-1:], time[-1:], distance[-1:], time[:1], sums, time[:1]))
    for k, power in enumerate(POWERS):
        share = time[:, 0] / 300
        slope, level = np.polyfit(share - 1, distance[:, 0], 1, w=share ** (power / 2))
        found = np.array([lines.distance[0, k], lines.pace[0, k]]) * lines.start.item()
        assert_allclose(found, [level, -slope], rtol=1e-5)


def test_the_shipped_weights_fit_the_simulator_and_the_inputs_as_they_are_now():
    """If not, run `python -m wearcast.rul.history.pretraining`."""
    data = pretraining._join([pretraining.examples(10**6 + k) for k in range(60)])
    losses, _ = pretraining.loss(pretrained().network(), data, np.arange(len(data.y)), None)
    assert losses.mean() < 0.85  # a logistic fitted to all rows alike has 2.1


def test_with_no_failure_it_beats_a_line_and_its_interval_covers(young):
    new = simulate.filters(40, seed=1)
    true = new.groupby("unit")["rul"].last()
    said = young.predict(new.drop(columns="rul"), cost_ratio=10).set_index("unit").loc[true.index]

    def by_line(rows):
        slope, level = np.polyfit(rows["day"][-20:] - rows["day"].max(), rows["drop"][-20:], 1)
        return (500 - level) / slope

    line = new.groupby("unit")[["day", "drop"]].apply(by_line)
    ours, theirs = (np.abs(np.log(rul / true)).mean() for rul in (said["rul"], line))
    assert ours < 0.2 and ours < 0.6 * theirs
    assert true.between(said["lower"], said["upper"]).mean() > 0.85
    assert said["p_fail"].sum() == pytest.approx((true <= 100).sum(), rel=0.2)
    assert set(said["action"][true < 40]) == {"replace"} and not said["check"].any()


def test_it_checks_itself_on_a_lower_limit_and_trains_no_network(young):
    facts = young.describe()
    assert facts["wear"] == {"column": "drop", "limit": 500, "given": True}
    assert facts["epochs_run"] is None and "'drop' would pass" in facts["held_out"]["protocol"]
    assert facts["held_out"]["coverage"] > 0.7 and facts["held_out"]["usual_error"] < 0.6


def test_one_unit_is_enough():
    table = pd.DataFrame({"unit": "A", "hours": 100 * np.arange(21), "pad": 12 - np.arange(21) / 4})
    table["pad"] += np.random.default_rng(0).normal(0, 0.02, 21)
    (row,) = RULModel().fit(table, fails_at="pad<=5").predict(table).to_dict("records")
    assert row["lower"] < 800 < row["upper"] and row["rul"] == pytest.approx(800, rel=0.25)


def test_the_nearer_the_limit_the_shorter_the_life(young):
    unit = simulate.filters(1, seed=2).drop(columns="rul")[:80]
    for rows in (1, 5, 80):
        ramp = np.clip((unit["day"] - 79 + rows) / rows, 0, 1) * (499 - unit["drop"].iloc[-1])
        moved = [unit.assign(unit=k, drop=unit["drop"] + ramp * k / 10) for k in range(11)]
        rul = young.predict(pd.concat(moved)).sort_values("unit", key=pd.to_numeric)["rul"]
        assert (np.diff(rul) < 0).all()
    assert rul.iloc[-1] < 3


def test_file_tracker_export_and_trace_agree_without_failures(young, tmp_path):
    young.save(tmp_path / "model")
    model, new = RULModel.load(tmp_path / "model"), simulate.filters(2, seed=3).drop(columns="rul")
    new.loc[::7, "drop"] = np.nan
    pd.testing.assert_frame_equal(model.predict(new), young.predict(new))
    assert_agrees(model, model.read(new))
    assert_tracks(model, new[new["unit"] == "SIM-001"][:60])
    assert model.trace(new, "SIM-001")[1, "forward"]["h"].shape == (len(POWERS), 64)


def test_a_setting_tells_a_new_units_life_and_one_never_seen_is_flagged():
    rng, tables = np.random.default_rng(0), []
    for unit, celsius in enumerate([20, 60] * 5):
        wear = np.arange(200) / (rng.normal(1, 0.1) * {20: 150, 60: 30}[celsius])
        table = {"unit": unit, "cycle": np.arange(200), "celsius": celsius}
        tables.append(pd.DataFrame(table | {"wear": rng.normal(wear, 0.005)})[:100])
    model = RULModel(cap=200).fit(pd.concat(tables), fails_at="wear>=1", keep="celsius")
    new = pd.DataFrame({"unit": [*"ABCDD"], "cycle": [0, 0, 0, 0, 1], "wear": [0, 0, 0, 0, 0.01]})
    said = model.predict(new.assign(celsius=[20, 60, 100, 20, 60])).set_index("unit").sort_index()
    assert said["rul"]["A"] > 100 and 20 < said["rul"]["B"] < 45
    assert said["check"].tolist() == [False, False, True, True]
    assert "setting unlike any in training: celsius" in said["note"]["D"]


def test_the_wearing_reading_is_found_and_named(pumps):
    model, worn = pumps
    wear = model.describe()["wear"]
    assert wear == {"column": "vib", "limit": pytest.approx(5, abs=0.1), "given": False}
    assert "'vib' is near" in model.fitted_.notes[0]
    assert model.predict(worn)["rul"][0] == pytest.approx(4, abs=1.5)
    assert_agrees(model, model.read(worn))


FAULTS = {
    "dead": lambda x: x.mask(np.arange(len(x)) >= len(x) - 2, 0),
    "in inches": lambda x: x / 25.4,
    "in a smaller unit": lambda x: x * 14.5,
    "frozen": lambda x: x.mask(np.arange(len(x)) >= len(x) - 17).ffill(),
    "blank": lambda x: x.mask(np.arange(len(x)) >= len(x) - 9),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_sensor_sets_check_and_the_answer_does_not_rest_on_it(pumps, fault):
    model, worn = pumps
    broken = worn.assign(vib=FAULTS[fault](worn["vib"]))
    said = model.predict(broken, every_cycle=True)
    blanked = model.predict(broken.assign(vib=broken["vib"].mask(said["check"].to_numpy())))
    assert said["rul"].iloc[-1] == pytest.approx(blanked["rul"][0], rel=1e-5)
    assert model.predict(broken, cost_ratio=10)["action"][0] == "check data"
    assert_agrees(model, model.read(broken))
    assert_tracks(model, broken)


@pytest.mark.parametrize("name", ["v1-history", "v2-history", "v2-pca-blstm"])
@pytest.mark.parametrize("fault", ["dead", "in inches", "frozen"])
def test_a_saved_model_of_an_earlier_release_notices_it_too(name, fault):
    model, table = RULModel.load(KEPT / f"{name}.safetensors"), pd.read_csv(KEPT / "fleet.csv")
    unit = table[table["unit"] == table["unit"].mode()[0]]
    assert not model.predict(unit)["check"][0]
    assert model.predict(unit.assign(pressure=FAULTS[fault](unit["pressure"])))["check"][0]
