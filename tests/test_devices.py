"""What needs other platforms, or processes of its own."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest

from wearcast.bench.workloads import WORKLOADS
from wearcast.errors import SettingError
from wearcast.rnn import layouts
from wearcast.training import devices, mesh, step
from wearcast.training.cluster import cluster

ROOT = Path(__file__).parents[1]
WEARCAST = [sys.executable, "-m", "wearcast.cli"]
TINY = shlex.split("--recipe lstm --set layers=6 --set window=10 --set batch=32 --set patience=0")


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(("platform", "name"), [("cuda", "pca-blstm"), ("tpu", "blstm-time")])
def test_the_training_step_lowers_for_accelerators(monkeypatch, platform, name):
    monkeypatch.setattr(mesh, "_on_cpu", lambda _: False)
    monkeypatch.setattr(
        layouts, "choose", lambda *_: replace(layouts.LAYOUTS["accelerator"], unroll=2)
    )
    workload = WORKLOADS[name]
    trainer = replace(workload, recipe=workload.recipe.override({"members": 2})).trainer(1)
    exported = jax.export.export(trainer.train, platforms=[platform])(
        trainer.state, *next(trainer.calls(0))
    )
    step.compiled.cache_clear()
    assert exported.platforms == (platform,)
    assert "stablehlo.while" in exported.mlir_module()


def test_help_imports_no_jax():
    code = (
        "import sys, wearcast.cli as c\ntry: c.main(['train', '--help'])\nfinally: "
        "print({'jax', 'pandas'} & {*sys.modules})"
    )
    assert python(code).endswith("set()\n")


def test_only_fit_changes_a_setting_and_it_uses_every_core(tmp_path, history):
    history.save(tmp_path / "m")
    code = f"""
import os, jax, joblib
before = dict(jax.config.values), dict(os.environ).get("XLA_FLAGS")
from wearcast.data import simulate
from wearcast.gearbox import FaultClassifier
from wearcast.rul import RULModel
FaultClassifier(), RULModel.load({str(tmp_path / "m")!r})
print(all(jax.config.values[k] == v for k, v in before[0].items()))
print(before[1] == os.environ.get("XLA_FLAGS"))
RULModel("pca-blstm", layers=2, window=3, epochs=1).fit(simulate.fleet(3, life=20))
print(len(jax.devices("cpu")) == min(joblib.cpu_count(), 16))"""
    assert python(code).split() == ["True"] * 3


def test_a_fit_after_jax_has_started_uses_every_core_and_leaves_jax_alone():
    code = """
import jax, joblib
from wearcast.data import simulate
from wearcast.rul import RULModel
from wearcast.training.devices import all_devices
before = jax.numpy.ones(3)
fleet = simulate.fleet(6, life=40)
model = RULModel("pca-blstm", layers=4, window=5, epochs=2).fit(fleet)
print(len(jax.devices("cpu")) == 1, len(all_devices()) == min(joblib.cpu_count(), 16))
print(model.predict(fleet)["rul"].notna().all(), (before + 1).sum() == 6)"""
    assert python(code).split() == ["True"] * 4


def test_a_repeated_predict_compiles_nothing_and_a_damaged_cache_starts_anew(
    tmp_path, history, running
):
    history.save(tmp_path / "model")
    compiled = []
    for units in (25, 45, 45, 45):
        for path in (tmp_path / "wearcast/compiled").glob("*") if len(compiled) == 2 else ():
            path.write_bytes(path.read_bytes()[:50])  # as a full disk would leave it
        running.head(60 * units).to_csv(tmp_path / "fleet.csv", index=False)
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(
            [*WEARCAST, "predict", "model", "fleet.csv"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            check=True,
        )
        assert len(done.stderr.splitlines()) == 1
        compiled.append({path.name for path in (tmp_path / "wearcast/compiled").glob("*-cache")})
    assert compiled[0] == compiled[1] == compiled[3] != compiled[2] == set()
    assert min(path.stat().st_size for path in (tmp_path / "wearcast/compiled").iterdir()) > 50
    assert (tmp_path / "wearcast/compiled").stat().st_mode & 0o777 == 0o700


def test_after_a_kill_the_old_model_is_intact_and_resume_ends_alike(tmp_path, failed):
    failed.to_csv(tmp_path / "fleet.csv", index=False)
    (tmp_path / "broken").write_bytes(b"the earlier model")
    arguments = ["fleet.csv", *TINY, "--epochs", "40", "--out"]
    eager = "import wearcast.training.monitor as m, wearcast.cli as c\n"
    eager += "m.CHECKPOINT_SECONDS = 0; c.main()"
    with subprocess.Popen(
        [sys.executable, "-c", eager, "train", *arguments, "broken"], cwd=tmp_path
    ) as process:
        while not (tmp_path / "broken.checkpoint").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (tmp_path / "broken").read_bytes() == b"the earlier model"
    for rest in (["broken", "--resume"], ["whole"]):
        subprocess.run(
            [sys.executable, ROOT / "train.py", *arguments, *rest], cwd=tmp_path, check=True
        )
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()
    assert not (tmp_path / "broken.checkpoint").exists()
    scored = subprocess.run(
        [sys.executable, ROOT / "eval.py", "whole", "fleet.csv"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "Protocol: every row" in scored.stdout


def test_a_cache_that_has_grown_too_large_is_emptied(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "MAX_CACHE_BYTES", 25)
    for name, left in (("a", 1), ("b", 2), ("c", 0)):
        (tmp_path / name).write_bytes(bytes(10))
        devices._tidy_cache(tmp_path, set(), Counter())
        assert len(list(tmp_path.iterdir())) == left


def test_a_private_name_of_jax_may_move(monkeypatch, capsys):
    monkeypatch.delattr("jaxlib.xla_client.make_cpu_client")
    assert devices._second_runtime.__wrapped__() == jax.devices()
    monkeypatch.delattr("jaxlib._jax.make_gloo_tcp_collectives")
    with cluster("localhost:9876", 2, 0):
        assert "trains alone" in capsys.readouterr().err


def test_a_gpu_that_cannot_start_is_refused_with_the_reason(monkeypatch):
    def old_driver():
        raise RuntimeError("Unable to initialize backend 'cuda': driver version is insufficient")

    monkeypatch.setattr(jax, "devices", old_driver)
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    with pytest.raises(SettingError, match=r"driver version is insufficient.*580.*cuda12"):
        devices.use_devices("gpu")


@pytest.mark.parametrize(
    ("platform", "capability", "lacks", "has"),
    [
        ("gpu", "7.5", "bfloat16", "float32, float16"),
        ("gpu", "7.5", "tensorfloat32", "float32, float16"),
        ("gpu", "10.0", "float8", "float32, tensorfloat32, bfloat16, float16"),
        ("tpu", None, "tensorfloat32", "float32, bfloat16"),
        ("cpu", None, "tensorfloat32", "float32, bfloat16, float16"),
    ],
)
def test_a_precision_that_a_device_lacks_is_refused(monkeypatch, platform, capability, lacks, has):
    device = SimpleNamespace(platform=platform, compute_capability=capability, device_kind="X")
    monkeypatch.setattr(devices, "all_devices", lambda: [device])
    with pytest.raises(SettingError, match=f"{lacks}'?: choose {has}\\."):
        devices.use_devices(precision=lacks)
