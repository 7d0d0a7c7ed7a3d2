import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wearcast.models.export import to_onnx
from wearcast.rul import RULModel


def assert_agrees(model, fleet):
    session = onnxruntime.InferenceSession(to_onnx(model.fitted_))
    wanted, tolerance = model.predict(fleet, every_cycle=True), 1e-4 * model.fitted_.cap
    assert wanted["rul"].nunique() > 10
    for life in range(len(fleet.units)):
        own = fleet.lives([life])
        rows = np.column_stack([own.age, own.readings])
        outputs = session.run(None, {"rows": np.stack([rows] * (1 + life % 2))})
        for output, got in zip(session.get_outputs(), outputs, strict=True):
            by_row = wanted[output.name.removesuffix("_by_row")][fleet.life == life].to_numpy()
            assert_allclose(got[-1], by_row if got.ndim == 2 else by_row[-1], atol=tolerance)


@pytest.mark.parametrize("recipe", ["blstm", "lstm", "history"])
def test_each_recipe_without_pca_or_settings(recipe, failed, running):
    extra = {"members": 2, "baseline": 0} if recipe == "history" else {"window": 20}
    model = RULModel(
        recipe, layers=(5, 4), epochs=2, learning_rate=0.03, components=0, **extra
    ).fit(failed, settings="")
    assert_agrees(model, model.read(running).lives(np.arange(8)))


def test_pca_blstm_from_the_command(wearcast, windowed, running):
    assert_agrees(windowed, windowed.read(running))
    windowed.save("model")
    wearcast("export", "model", "--out", "model.onnx")
    nodes = onnx.load("model.onnx").graph.node
    assert [node.op_type for node in nodes].count("LSTM") == 2
    assert len({node.name for node in nodes}) == len(nodes)  # as ONNX Runtime 1.19 demands


def test_history_with_gaps_spikes_and_late_starts(history, running):
    rng = np.random.default_rng(0)
    rough = running.sample(frac=0.7, random_state=0).query("cycle > 25 or unit < 'SIM-030'")
    readings = rough.columns[2:-1]
    rough[readings] = rough[readings].mask(rng.random((len(rough), 8)) < 0.1) * np.where(
        rng.random((len(rough), 8)) < 0.01, 9, 1
    )
    one_row = running.head(1).assign(unit="new")
    assert_agrees(
        history,
        history.read(pd.concat([rough, one_row, running.assign(unit=running["unit"] + " whole")])),
    )
