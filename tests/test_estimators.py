"""Both estimators under scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils.validation import check_is_fitted

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.errors import SettingError, WearcastError
from wearcast.gearbox import FaultClassifier
from wearcast.rul import RULModel

TINY = {"layers": 6, "window": 5, "epochs": 4, "learning_rate": 0.02, "cap": 40, "validation": 0}


@pytest.mark.parametrize("name", ["history", "classifier"])
def test_clone_check_is_fitted_and_set_params(request, name, running, gears):
    model, data = request.getfixturevalue(name), gears if name == "classifier" else running
    check_is_fitted(model)
    fresh = clone(model)
    assert fresh.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    with pytest.raises(WearcastError, match="not fitted"):
        fresh.predict(data)
    assert fresh.set_params(epochs=3).resolve().epochs == 3 and "epochs=3" in repr(fresh)

    copy = pickle.loads(pickle.dumps(model))
    with pytest.raises(SettingError, match="epoks"):
        copy.set_params(epoks=3)
    assert copy.get_params() == model.get_params()
    pd.testing.assert_frame_equal(copy.predict(data), model.predict(data))


def test_the_score_is_minus_the_rmse_of_all_rows(windowed, running):
    errors = windowed.predict(running, every_cycle=True)["rul"] - running["rul"].clip(
        upper=windowed.fitted_.cap
    )
    wanted = pytest.approx(-np.sqrt(np.mean(errors**2)))
    assert windowed.score(running) == wanted
    assert windowed.score(running.drop(columns="rul"), running["rul"]) == wanted


def test_cross_validation_and_a_grid_search_over_units(failed):
    model, folds, units = RULModel("lstm", **TINY), GroupKFold(2), failed["unit"]
    X, y = failed.drop(columns="rul"), failed["rul"]
    scores = cross_val_score(model, failed, groups=units, cv=folds)
    assert (-scores < 0.8 * y.clip(upper=40).std()).all()
    told = cross_val_score(model, X, groups=units, cv=folds, params={"all_failed": True})
    assert told == pytest.approx(scores)

    grid = {"learning_rate": np.array([1e-6, 0.02])}
    search = GridSearchCV(model, grid, cv=folds).fit(X, y, groups=units)
    assert search.best_params_ == {"learning_rate": 0.02}
    assert search.best_score_ == pytest.approx(scores.mean())
    assert len(search.predict(X)) == 40


def test_cross_validation_and_a_grid_search_over_speeds():
    cases = [(fault, speed) for fault in simulate.FAULTS for speed in (20, 22, 24, 26, 28, 30)]
    X, (y, speeds) = (
        [simulate.gearbox(*case, seed=case[1]) for case in cases],
        zip(*cases, strict=True),
    )
    model, groups = FaultClassifier(layers=16, members=4, epochs=3), np.array(speeds) % 4
    scores = cross_val_score(model, X, y, groups=groups, cv=GroupKFold(2), params={"rate": 8000})
    assert scores.mean() > 0.7
    search = GridSearchCV(model, {"learning_rate": [1e-7, 3e-3]}, cv=GroupKFold(2), refit=False)
    assert search.fit(X, y, groups=groups, rate=8000).best_params_ == {"learning_rate": 3e-3}


def test_options_for_a_fleet_that_is_already_read_are_refused(failed):
    with pytest.raises(SettingError, match="ignore"):
        RULModel().fit(read_fleet(failed), ignore="speed")
