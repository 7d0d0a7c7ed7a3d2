"""What `bench` says of a run must be what ran. Nothing here asserts a speed."""

import gzip
import json
import shlex
from pathlib import Path

import jax
import pytest

from wearcast.bench import timing, tuning
from wearcast.rnn import layouts
from wearcast.rnn.layouts import Layout
from wearcast.training.tuning import winners

TINY = shlex.split("--length 5 --set layers=8 --set dense= --json")


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr(timing, "SECONDS", 0)
    monkeypatch.setattr(timing, "product_rate", lambda dtype="float32": 4e9)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield
    layouts.activations.set_global(None)


def test_rows_state_what_ran_and_results_are_set_side_by_side(wearcast):
    result = wearcast("bench", "--batch", 100, *TINY, "--plot", "sweep.png").json
    plain, tuned = result["rows"]
    assert (plain["scan"], plain["train_layout"], tuned["scan"]) == ("plain", "plain", "tuned")
    assert tuned["train_layout"] == tuned["infer_layout"] == str(layouts.choose((5, 100, 12), 8))
    for row in plain, tuned:
        assert (row["train_batch"], row["infer_batch"], row["precision"]) == (100, 100, "float32")
        # Two directions; three products, less the input's gradient.
        flops = 2 * 2 * 100 * 5 * 32 * (3 * 20 - 12)
        assert row["train_gflops"] * row["train_ms"] * 1e6 == pytest.approx(flops)
        assert row["infer_ms_min"] <= row["infer_ms"] <= row["infer_ms_max"]
        assert row["train_step_us"] == pytest.approx(1e3 * row["train_ms"] / 5)
    assert Path("sweep.png").read_bytes().startswith(b"\x89PNG")

    assert (result["precision"], result["versions"]["jax"]) == ("float32", jax.__version__)
    Path("a.json").write_text(json.dumps(result))
    earlier = [
        {key: row[key] for key in row if not key.endswith(("min", "max"))} for row in result["rows"]
    ]
    Path("b.json").write_text(json.dumps(result | {"device": "1 × Other", "rows": earlier}))
    assert "1 × Other" in wearcast("bench", "a.json", "b.json", "--plot", "both.svg").out
    assert Path("both.svg").read_text().count("tuned scan") == 2
    assert "no result of" in wearcast("bench", "sweep.png", code=2).err


@pytest.mark.skipif(jax.device_count() < 4, reason="needs several devices")
def test_strong_and_weak_scaling_take_their_share_of_the_devices_used(wearcast):
    arguments = "bench", "--batch", 4, "--scan", "tuned", "--set", "bidirectional=false", *TINY
    rows = wearcast(*arguments, "--devices", 2, "--plot", "scaling.png").json["rows"]
    assert [(row["scaling"], row["train_batch"], row["infer_devices"]) for row in rows] == [
        ("strong", 4, 2),
        ("weak", 8, 2),
    ]
    for row in rows:  # two of the four devices, which have 4 GFLOP/s together
        assert row["train_share"] == pytest.approx(row["train_gflops"] / 2)
    assert "JAX has 4" in wearcast(*arguments, "--devices", 5, code=2).err


def test_mixed_precision_says_if_it_is_emulated_and_a_profile_opens(wearcast):
    options = shlex.split("--batch 2 --scan tuned --precision float16 --profile traces")
    result = wearcast("bench", *options, *TINY).json
    assert result["emulated"] and result["rows"][0]["precision"] == "float16"
    (trace,) = Path("traces").rglob("perfetto_trace.json.gz")
    assert json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


@pytest.mark.parametrize(
    ("times", "kept"), [([8.0, 9.0], Layout(unroll=2)), ([8.0, 8.0, 10.5], None)]
)
def test_tuning_keeps_a_layout_only_if_it_wins_beyond_the_spread(
    wearcast, monkeypatch, times, kept
):
    measured = iter([[10.0, 11.0], times])
    monkeypatch.setattr(tuning, "milliseconds", lambda _: next(measured))
    monkeypatch.setattr(tuning, "candidates", lambda _: [Layout(unroll=2)])
    rows = wearcast("bench", "--tune", "--batch", 2, *TINY).json["layouts"]
    assert [row["kept"] for row in rows] == [kept is None, kept is not None]
    assert list(winners().values()) == [kept]


def test_the_roof_counts_the_products_of_every_device(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(timing, "seconds", lambda _: 1.0)
    largest = 1024 if jax.default_backend() == "cpu" else 8192
    assert timing.product_rate() >= 2 * largest**3 * 8 * jax.device_count()
