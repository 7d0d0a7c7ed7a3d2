"""The model file, and that nothing is lost."""

import errno
import os
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from wearcast import gearbox, health, outputs, rul
from wearcast.commands.jobs import load
from wearcast.errors import ModelFileError, OutputError
from wearcast.gearbox import FaultClassifier
from wearcast.models import model_file
from wearcast.models.method import FORMAT_VERSION
from wearcast.rul import RULModel
from wearcast.training.sealed import load_sealed, save_sealed

KEPT = Path(__file__).parent / "models"


@pytest.mark.parametrize("name", ["history", "windowed", "classifier"])
def test_a_saved_model_predicts_and_saves_the_same(request, tmp_path, name, running, gears):
    model, data = request.getfixturevalue(name), gears if name == "classifier" else running
    model.save(tmp_path / "a")
    loaded = type(model).load(tmp_path / "a")
    pd.testing.assert_frame_equal(loaded.predict(data), model.predict(data), check_exact=True)
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("path", sorted(KEPT.glob("v*.safetensors")), ids=lambda path: path.stem)
def test_models_of_every_format_version_predict_as_they_did(path, tmp_path):
    model = load(path)
    model_file.save(tmp_path / "again", model)
    model = model_file.load(tmp_path / "again")
    got = model.predict(
        model.read(KEPT / ("gear.wav" if model.TASK == "gearbox" else "fleet.csv"))
    ).table
    wanted = pd.read_csv(path.with_suffix(".csv"))
    assert len(wanted)
    pd.testing.assert_frame_equal(got[wanted.columns], wanted, check_dtype=False, atol=1e-3)


def test_every_method_that_is_trained_has_a_kept_model():
    kept = map(load, KEPT.glob("v*.safetensors"))
    trained = {recipe.method for job in (rul, gearbox, health) for recipe in job.RECIPES.values()}
    assert {model.NAME for model in kept} >= trained


def test_weights_are_stored_by_gate(tmp_path, windowed):
    windowed.save(tmp_path / "m")
    stored = safetensors.numpy.load_file(tmp_path / "m")["lstm.1.backward.W_i"]
    np.testing.assert_array_equal(
        stored[0], windowed.fitted_.ensemble.network().lstm[1].backward.W[:, 6:12]
    )


def test_bad_model_files_are_refused(tmp_path, history):
    path = tmp_path / "m"
    history.save(path)
    with pytest.raises(ModelFileError, match="holds a rul model"):
        FaultClassifier.load(path)
    whole = path.read_bytes()
    cases = [
        (whole[:-100], "cut short"),
        (b"", "cut short"),
        (safetensors.numpy.save({"a": np.zeros(2)}), "another program"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (whole.replace(b'version\\": 3', b'version\\": 9'), "Upgrade wearcast"),
    ]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=message):
            RULModel.load(path)


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("v1-history", "model.steps", []),
        ("v1-history", "model.cap", "x"),
        ("v1-history", "model.cap", float("nan")),
        ("v1-history", "architecture.layers", [4] * 300),
        ("v1-history", "model.notes", nested(400)),
        ("v1-history", "model.held_out", {}),
        ("v1-history", "dense.0.bias", np.nan),
        ("v1-spectrum", "model.classes", ["a", "b"]),
        ("v2-pca-blstm", "model.scaler.gain", 3),
        ("v2-pca-blstm", "model.projection", None),
        ("v2-pca-blstm", "model.projection.mean", slice(2)),
        ("v2-pca-blstm", "model.schema.columns", ["a"]),
        ("v2-pca-blstm", "model.recipe.window", 0),
        ("v2-pca-blstm", "model.networks", None),
        ("v2-pca-blstm", "model.networks.layers", [5000]),
        ("v2-pca-blstm", "model.colour", "red"),
        ("v2-pca-blstm", "method", "other"),
        ("v2-spectrum", "model.framing.window", 10**12),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doctored_model_with_a_sound_checksum_is_refused(tmp_path, name, field, value):
    header, tensors = load_sealed(KEPT / f"{name}.safetensors", "model", FORMAT_VERSION)
    if isinstance(value, slice):
        tensors[field] = tensors[field][value]
    elif field.startswith("dense"):
        tensors[field] = tensors[field] * value
    else:
        *parents, key = field.split(".")
        reduce(dict.get, parents, header)[key] = value
    save_sealed(tmp_path / "m", header, tensors)
    with pytest.raises(ModelFileError, match=r"sound model|needs the method"):
        model_file.load(tmp_path / "m")


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch, history):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "m").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OutputError, match="No space"):
        history.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_outputs_are_checked_before_the_work(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x")
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for names in (["in.csv"], ["link"], ["hard"], ["a", "a"], ["absent/a"], ["in.csv/a"], ["."]):
        with pytest.raises(OutputError):
            outputs.check_outputs([tmp_path / name for name in names], [source])
    outputs.check_outputs([tmp_path / "new"], [source])
    assert len(list(tmp_path.iterdir())) == 3
