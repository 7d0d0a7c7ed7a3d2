"""A tracker answers at each row as `predict` does for the table up to it."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wearcast.errors import DataError, ModelFileError, SettingError
from wearcast.rul import RULModel

KEPT = Path(__file__).parent / "models"
NUMBERS = ["time", "rul", "lower", "upper", "p_fail"]


def follow(tracker, rows):
    return pd.DataFrame([tracker.update(row) for _, row in rows.iterrows()])


def assert_agrees(model, rows):
    updates, wanted = follow(model.track(), rows), model.predict(rows, every_cycle=True)
    assert_allclose(updates[NUMBERS], wanted[NUMBERS], atol=1e-3)
    assert updates["note"].iloc[-1] == wanted["note"].iloc[-1]


@pytest.fixture
def rows(failed):
    return failed.query("unit == 'SIM-002'")


def test_with_gaps_and_at_a_size_that_stops_growing(history, rows):
    rows = rows.query("cycle not in (9, 60)").drop(columns="rul")
    rows.loc[rows["cycle"] % 7 == 0, "speed"] = np.nan
    assert_agrees(history, rows)
    follow(tracker := history.track(), rows[:-5])
    size = tracker._rows.size
    follow(tracker, rows[-5:])
    assert tracker._rows.size == size < rows.size


@pytest.mark.parametrize(("back", "noted"), [(5, True), (35, False)])
def test_a_spike_is_noted_for_as_long_as_in_predict(history, rows, back, noted):
    rows = rows.assign(speed=rows["speed"].mask(rows["rul"] == back, 950_000))
    assert_agrees(history, rows)
    assert ("speed" in history.predict(rows)["note"][0]) == noted


@pytest.mark.parametrize("counter", ["runs on", "restarts"])
def test_after_a_repair(history, failed, rows, counter):
    second = failed.query("unit == 'SIM-003'").head(12).assign(unit="SIM-002")
    second["cycle"] += len(rows) * (counter == "runs on")
    assert_agrees(history, pd.concat([rows, second]))


@pytest.mark.parametrize(
    "names",
    [{"cycle": "Time in Cycles", "speed": "SPEED"}, {"unit": "Motor Nr", "cycle": "Zyklus"}],
)
def test_under_other_column_names(history, rows, names):
    assert_agrees(history, rows[40:60].rename(columns=names))


def test_readings_as_a_list(history, rows):
    tracker, readings = history.track(), rows[list(history.describe()["columns"])].to_numpy()
    updates = pd.DataFrame([tracker.update(row) for row in readings[:5]])
    updates.loc[5] = tracker.update(list(readings[8]), time=9)
    wanted = history.predict(rows.iloc[[0, 1, 2, 3, 4, 8]], every_cycle=True)
    assert_allclose(updates[NUMBERS], wanted[NUMBERS], atol=1e-3)


def test_a_bad_row_is_refused_and_changes_nothing(history, rows):
    follow(tracker := history.track(), rows[:3])
    row = rows.iloc[3].to_dict()
    refusals = {
        "not after": rows.iloc[2],
        "tracker for each unit": row | {"unit": "SIM-009"},
        "lacks the model's column 'speed'": rows.iloc[3].drop("speed"),
        "'ERR' is not a finite number": row | {"speed": "ERR"},
        "needs 8 readings": [1, 2],
    }
    for message, bad in refusals.items():
        with pytest.raises(DataError, match=message):
            tracker.update(bad)
    assert tracker.update(row)["rul"] == pytest.approx(
        history.predict(rows[:4])["rul"][0], abs=1e-3
    )


def test_its_state_can_be_saved(history, rows, tmp_path):
    follow(tracker := history.track(), rows[:50])
    tracker.save(tmp_path / "state")
    history.save(tmp_path / "model")
    resumed = RULModel.load(tmp_path / "model").track(resume=tmp_path / "state")
    copy, wanted = pickle.loads(pickle.dumps(tracker)), follow(tracker, rows[50:55])
    for other in (resumed, copy):
        pd.testing.assert_frame_equal(follow(other, rows[50:55]), wanted)
    with pytest.raises(ModelFileError, match="another model"):
        RULModel.load(KEPT / "v1-history.safetensors").track(resume=tmp_path / "state")


def test_a_windowed_model_has_no_tracker(windowed):
    with pytest.raises(SettingError, match="cannot be tracked"):
        windowed.track()
