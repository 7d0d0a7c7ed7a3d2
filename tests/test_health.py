import numpy as np
import onnxruntime
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.spatial.distance import mahalanobis

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.simulate import RATE
from wearcast.data.simulate.gears import drifting
from wearcast.data.vibration.reading import select
from wearcast.errors import DataError, ModelFileError, SettingError
from wearcast.features.chart import Chart
from wearcast.features.past import Past
from wearcast.gearbox import FaultClassifier
from wearcast.health import HealthMonitor
from wearcast.health.views import Views
from wearcast.models.export import to_onnx


def steady(units, rows=100, seed=0):
    """Normal running at two loads. Units differ a little, and `a` and `b` move together."""
    rng, count = np.random.default_rng(seed), units * rows
    load, shared = rng.choice([50.0, 100.0], count), rng.normal(size=count)
    table = {"unit": np.repeat(range(units), rows), "cycle": np.tile(range(1, rows + 1), units)}
    for name in "abc":
        own = np.repeat(rng.normal(0, 0.3, units), rows) + rng.normal(size=count)
        table[name] = load + own + 2 * shared * (name != "c")
    return pd.DataFrame(table | {"load": load, "errors": 0.0})


@pytest.fixture(scope="module")
def monitor():
    return HealthMonitor().fit(steady(40))


def test_the_chart_is_the_mahalanobis_distance():
    x = np.random.default_rng(0).normal(size=(500, 4)) @ np.triu(np.ones((4, 4))) * [[1, 9, 1e4, 2]]
    inverse = np.linalg.inv(np.cov(x.T))
    expected = [mahalanobis(row, x.mean(axis=0), inverse) for row in x[:9]]
    assert_allclose(
        Chart.fit(x.mean(axis=0)[None], np.zeros(1), x, x.std(axis=0), 1e-12).distance(x[:9]),
        expected,
        rtol=1e-6,
    )


def test_the_views_by_pandas():
    z = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)))
    past = Past(np.tile(np.arange(30), 2)[:, None])
    _, sudden, gradual = Views(5, 4).transform(np.vstack([z + 3, z]), past)
    n = np.minimum(np.arange(30), 5)
    own = z - z[:5].expanding().mean().shift().reindex(z.index).ffill().fillna(z[:5].mean())
    own[5:] = z[5:] - z[:5].mean()
    own = own.mul(np.sqrt(n / (n + 1)), axis=0)
    assert_allclose(sudden[30:], own, atol=1e-12)
    assert_allclose(gradual[30:], own.rolling(4, min_periods=1).sum() / 4, atol=1e-12)


def test_false_alarms_come_at_the_stated_rate(monitor):
    new = steady(150, seed=1)
    assert 0.004 < monitor.predict(new, every_cycle=True)["alarm"].mean() < 0.02
    loose = HealthMonitor(false_alarms=0.1).fit(steady(40))
    assert 0.07 < loose.predict(new, every_cycle=True)["alarm"].mean() < 0.14


@pytest.mark.parametrize(
    ("column", "change", "since", "driver"),
    [
        ("c", 12.0, (61, 61), "c high"),  # a jump shows at once
        ("c", -1e6, (61, 61), "c low"),  # and is not taken for a missing reading
        ("c", 1.5, (64, 90), "c high"),  # a shift that no single row shows
        ("errors", 3.0, (61, 61), "errors has moved"),
    ],
)
def test_an_alarm_says_since_when_and_why(monitor, column, change, since, driver):
    table = steady(3, seed=2)
    table.loc[(table["unit"] == 1) & (table["cycle"] > 60), column] += change
    found = monitor.predict(table)
    assert list(found) == ["unit", "status", "time", "score", "alarm", "since", "drivers", "note"]
    assert list(found["alarm"]) == [True, False, False] and found["unit"][0] == "1"
    assert since[0] <= found["since"][0] <= since[1] and found["drivers"][0].startswith(driver)
    assert found["since"][1:].isna().all()


def test_a_setting_in_words_names_regimes():
    table = steady(12).assign(load=lambda t: t["load"].map({50: "low", 100: "high"}), make="x")
    model = HealthMonitor().fit(table, settings="load")
    assert model.describe()["regimes"] == 2
    assert model.predict(table[:100].eval("c = c + 12 * (cycle > 99)"))["alarm"][0]


def test_a_column_that_is_constant_within_units_raises_no_alarms():
    table = steady(40, 8).assign(
        load=50.0, built=lambda t: np.sqrt(t["unit"] % 20 + t["unit"] / 99)
    )
    found = HealthMonitor().fit(table[:160]).predict(table[160:], every_cycle=True)
    assert not found["drivers"].str.contains("built").any()


def test_a_unit_that_was_never_normal_is_held_against_the_fleet(monitor):
    table = steady(1, seed=2).eval("c = c + 15")
    assert monitor.predict(table, every_cycle=True)["alarm"].all()
    assert "never have been sound" in monitor.predict(table)["note"][0]


def test_a_row_without_readings_is_never_taken_for_safe(monitor):
    table = steady(3, seed=2)
    table.loc[199, ["a", "b", "c"]] = table.loc[299, "c"] = np.nan
    found = monitor.predict(table).set_index("unit")
    assert found.index[0] == "1" and np.isnan(found["score"]["1"])
    assert found["note"]["2"] == "missing: c"


def test_one_machine_is_enough_and_says_what_was_not_tried():
    table = steady(1, 900)
    model = HealthMonitor().fit(table[:600])
    assert "not been tried on another unit" in model.describe()["held_out"]["protocol"]
    table.loc[800:, "a"] += 4
    alarm = model.predict(table, every_cycle=True)["alarm"]
    assert alarm[600:800].mean() < 0.1 and alarm[830:].all()


def test_lives_that_failed_teach_only_their_start_and_score_the_alarms():
    model = HealthMonitor().fit(simulate.fleet(30))
    assert any("first 30%" in note for note in model.describe()["notes"])
    figures = model.evaluate(simulate.fleet(20, seed=3)).figures
    assert figures["caught"] == 1 and figures["least_lead"] > 20 and figures["false_alarms"] < 0.04
    with pytest.raises(DataError, match="nothing to score"):
        model.evaluate(simulate.fleet(2).drop(columns="rul"))


def test_the_file_the_tracker_and_onnx_agree_with_predict(monitor, tmp_path):
    table = steady(1, 130, seed=4)
    table.loc[90:, "a"] += 5
    table.loc[[3, 40, 115], ["a", "b", "c"]] = table.loc[[5, 70], "c"] = np.nan
    table.loc[20, "errors"] = 1
    expected = monitor.predict(table, every_cycle=True)
    monitor.save(tmp_path / "m")
    loaded = HealthMonitor.load(tmp_path / "m")
    tracker, answers = loaded.track(), []
    for k, row in enumerate(table.to_dict("records")):
        answers.append(tracker.update(row))
        if k == 112:
            tracker.save(tmp_path / "state")
            tracker = loaded.track(resume=tmp_path / "state")
    found = pd.DataFrame(answers).astype({"since": float})
    pd.testing.assert_frame_equal(found, expected.drop(columns="unit"), check_dtype=False)
    assert expected["since"].iloc[-1] < 112
    with pytest.raises(ModelFileError, match="another model"):
        HealthMonitor().fit(steady(3)).track(resume=tmp_path / "state")

    rows = table[["cycle", *loaded.describe()["columns"]]].to_numpy(float)
    session = onnxruntime.InferenceSession(to_onnx(loaded.model))
    (score,) = session.run(["score"], {"rows": np.stack([rows, rows])})
    assert_allclose(score[1], expected["score"], rtol=1e-5)
    assert_allclose(session.run(None, {"rows": rows[None, :1]})[0][0], expected["score"][:1], 1e-5)


def test_recordings_that_stand_alone(tmp_path):
    normal = [simulate.gearbox("healthy", 25, 3, seed) for seed in range(8)]
    HealthMonitor().fit(normal, rate=RATE).save(tmp_path / "m")
    model = HealthMonitor.load(tmp_path / "m")
    sound, chipped = (simulate.gearbox(fault, 25, 3, 9) for fault in ("healthy", "chipped"))
    found = model.predict([sound, np.r_[sound, sound, chipped], np.zeros(9000)], rate=RATE)
    assert list(found["alarm"]) == [False, True, False] and 5 <= found["since"][1] <= 6.5
    assert "2750-3000 Hz high" in found["drivers"][1] and found["note"][2].startswith("silent")
    assert found["rms"][0] == pytest.approx(sound.std(), rel=0.01) and np.isnan(found["score"][2])
    figures = model.evaluate([sound, chipped], labels=["ok", "chipped"], rate=RATE).figures
    assert (figures["auc"], figures["caught"], figures["false_alarms"]) == (1, 1, 0)
    with pytest.raises(SettingError, match="table"):
        to_onnx(model.model)


def test_a_recording_is_held_against_its_own_speed(tmp_path):
    def hiss(rpm, louder, seed):
        """Its noise grows with the speed."""
        x = louder * rpm * np.random.default_rng(seed).normal(size=2 * RATE)
        return select([x], "test", rate=RATE, rpm=rpm).items[0]

    normal = [hiss(rpm, 1, rpm + k) for rpm in (600, 900, 1350) for k in range(3)]
    HealthMonitor().fit(normal, groups=range(9)).save(tmp_path / "m")
    new = [hiss(600, 1, 0), hiss(1350, 1, 0), hiss(600, 1.5, 0), hiss(750, 1, 0)]
    found = HealthMonitor.load(tmp_path / "m").predict(new)
    assert list(found["status"][:3]) == ["healthy", "healthy", "abnormal"]
    assert list(found["note"].str.contains("its speed is none")) == [False, False, False, True]


def with_meter(table, name, pace):
    return table.assign(**{name: pd.Series(pace, table.index).groupby(table["unit"]).cumsum()})


@pytest.mark.parametrize(
    ("name", "keep", "is_meter"),
    [("energy_kwh", None, True), ("x7", None, True), ("x7", "x7", False), ("crack", None, False),
     ("error_total", None, False)],
)  # fmt: skip
def test_a_meter_of_use_raises_no_alarm_but_wear_and_errors_do(name, keep, is_meter):
    table = with_meter(steady(10, 200), name, np.random.default_rng(0).uniform(15, 25, 2000))
    model = HealthMonitor().fit(table[table["cycle"] <= 80], keep=keep)
    drivers = model.predict(table)["drivers"]
    assert drivers.str.contains(name).mean() == (0 if is_meter else 1)
    assert any("meter of use" in note for note in model.describe()["notes"]) == is_meter


def test_a_rise_that_speeds_up_is_no_meter():
    table = steady(10)
    table = with_meter(table, "x7", table["cycle"] * np.random.default_rng(0).uniform(1, 2, 1000))
    assert "x7" in HealthMonitor().fit(table).describe()["columns"]


def test_a_machine_that_stands_still_is_scored_as_it_last_ran():
    def stop(table, rows):
        table.loc[rows, ["a", "b", "c"]] = [0.5, 30, 100]

    normal = pd.DataFrame(np.random.default_rng(0).normal(100, 2, (600, 3)), columns=list("abc"))
    normal = normal.assign(unit=np.arange(600) // 100, cycle=np.arange(600) % 100 + 1)
    table = normal[:300].copy()
    stop(normal, normal["cycle"] % 7 == 0)  # training saw it stand still too
    model = HealthMonitor().fit(normal)
    table.loc[180:199, "c"] += 15
    table.loc[295:, "a"] = 0  # a dead sensor, beside two that say it runs
    stop(table, (table["cycle"] > 97) & (table["unit"] < 2))
    found = model.predict(table).set_index("unit").sort_index()
    assert list(found["drivers"]) == ["", "c high", "a low"] and list(found["time"]) == [
        97,
        97,
        100,
    ]
    assert list(found["note"].str.contains("stands still")) == [True, True, False]

    expected = model.predict(table[100:200], every_cycle=True)["score"]
    rows = table[100:200][["cycle", *model.describe()["columns"]]].to_numpy(float)
    (score,) = onnxruntime.InferenceSession(to_onnx(model.model)).run(None, {"rows": rows[None]})
    assert_allclose(score[0], expected, rtol=1e-4)
    assert expected[-3:].isna().all()


def test_units_that_are_not_running_have_the_work_lists_statuses():
    def dated(table):
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.pop("cycle"), "D")
        return table.assign(date=dates)

    model, table = HealthMonitor().fit(dated(steady(12))), steady(7, seed=2)
    table["c"] += 30 * ((table["unit"] < 3) & (table["cycle"] > 40))
    table = dated(table[(table["unit"] > 2) | (table["cycle"] <= 50)].copy())
    failures, replacements = (pd.DataFrame({"unit": [k], "date": "2024-02-25"}) for k in (0, 1))
    found = model.predict(table, failures=failures, replacements=replacements)
    assert list(found["status"]) == ["running"] * 4 + ["silent", "replaced", "failed"]
    assert list(found["unit"][4:]) == list("210") and "no reading for 50 days" in found["note"][4]


def test_running_in_that_goes_on_raises_few_alarms():
    rng, time = np.random.default_rng(0), np.arange(520)
    table = pd.DataFrame(rng.normal(size=(520, 3)), columns=list("abc")).assign(unit=1, cycle=time)
    table["a"] += 6 * np.exp(-time / 200)
    alarm = HealthMonitor().fit(table[:300]).predict(table, every_cycle=True)["alarm"]
    assert alarm[300:].sum() <= 5


def test_eval_says_when_it_is_given_the_training_data():
    model = HealthMonitor().fit(simulate.fleet(8))
    assert "8 of the 8 units were in training" in model.evaluate(simulate.fleet(8)).notes[-1]
    assert not any("training" in note for note in model.evaluate(simulate.fleet(8, seed=1)).notes)


def test_faults_that_y_names_are_not_learnt_as_normal():
    y = ["healthy"] * 6 + ["chipped"] * 2
    recordings = [simulate.gearbox(fault, 25, 2, seed) for seed, fault in enumerate(y)]
    model = HealthMonitor().fit(recordings, y, rate=RATE)
    assert list(model.predict(recordings, rate=RATE)["alarm"]) == [False] * 6 + [True] * 2
    assert model.score(recordings, y) == 1
    with pytest.raises(SettingError, match="Only recordings have classes"):
        HealthMonitor().fit(steady(3), np.zeros(300))


def test_training_without_faults_points_to_health(gears):
    with pytest.raises(DataError, match="health"):
        FaultClassifier().fit(gears / "healthy")
    with pytest.raises(DataError, match="health"):
        FaultClassifier().fit([np.zeros(9), np.zeros(9)], ["ok", "ok"])
    with pytest.raises(DataError, match="Name that class"):
        HealthMonitor().fit([np.zeros(9), np.zeros(9)], labels=["a", "b"])


def test_a_gearbox_drifts_into_alarm(wearcast, tmp_path):
    units = {f"N{k}": drifting(25, seed=k) for k in range(4)} | {"<b>": drifting(25, 15, seed=9)}
    rows = []
    for unit, days in units.items():
        for day, samples in enumerate(days):
            soundfile.write(tmp_path / f"{len(rows)}.wav", samples, RATE)
            rows.append({"path": f"{len(rows)}.wav", "unit": unit, "time": f"2024-05-{day + 1:02}"})
    pd.DataFrame(rows[:75]).to_csv("normal.csv", index=False)
    pd.DataFrame(rows[75:]).to_csv("new.csv", index=False)
    wearcast("train", "normal.csv", "--recipe", "health", "--out", "m")
    worn, sound = wearcast("predict", "m", "new.csv", "--report", "r.html", "--json").json[
        "predictions"
    ]
    assert worn["alarm"] and "2024-05-16" <= worn["since"][:10] <= "2024-05-18"
    assert not sound["alarm"] and sound["since"] is None
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;</button>" in page and page.count("<button data-plots") == 2

    tracker = HealthMonitor.load("m").track()
    last = [tracker.update(row) for row in rows[100:]][-1]
    assert last["score"] == pytest.approx(worn["score"]) and last["drivers"] == worn["drivers"]
    assert "ALARM" in wearcast("predict", "m", "124.wav", "--report", "one.html").out


def test_cmapss_engines_are_in_alarm_long_before_they_fail(real_data):
    fleet = read_fleet("FD001")
    odd = np.arange(100) % 2 == 0
    figures = HealthMonitor().fit(fleet.lives(odd)).evaluate(fleet.lives(~odd)).figures
    assert figures["least_lead"] >= 20 and figures["median_lead"] >= 90
    assert figures["false_alarms"] <= 0.02
