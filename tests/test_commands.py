import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from wearcast import cli
from wearcast.commands import printing
from wearcast.papers import gearbox as paper


@pytest.fixture
def files(wearcast, history, running):
    history.save("model")
    running.to_csv("fleet.csv", index=False)


def test_train_inspect_eval_and_predict(wearcast, failed, running):
    failed.to_csv("failed.csv")
    running.drop(columns="rul").to_csv("running.csv", index=False)
    running.groupby("unit")["rul"].last().to_csv("truth.csv")
    seen = wearcast("inspect", "failed.csv", "--json").json
    assert (seen["units"], seen["rows"], seen["regimes"]) == (40, len(failed), 3)
    assert seen["features"] == list(failed.columns[2:-1])
    assert "counts rows" in wearcast("inspect", "failed.csv").out

    trained = wearcast(
        "train",
        "failed.csv",
        "--out",
        "m",
        "--epochs",
        5,
        "--cap",
        40,
        "--set",
        "layers=8",
        "--set",
        "members=2",
    )
    assert "age_rmse" in trained.out and "counts rows" in trained.err
    assert wearcast("inspect", "m", "--json").json["settings"]["layers"] == [8]

    figures = wearcast("eval", "m", "running.csv", "--truth", "truth.csv", "--json").json
    predicted = pd.DataFrame(
        wearcast("predict", "m", "running.csv", "--out", "out.csv", "--json").json["predictions"]
    )
    assert (
        list(predicted)
        == list(pd.read_csv("out.csv"))
        == [
            "unit",
            "time",
            "rul",
            "lower",
            "upper",
            "at_cap",
            "p_fail",
            "within",
            "note",
            "check",
            "status",
            "drivers",
        ]
    )
    true = running.groupby("unit")["rul"].last().clip(upper=40)
    assert figures["rmse"] == pytest.approx(
        ((predicted.set_index("unit")["rul"] - true) ** 2).mean() ** 0.5, rel=1e-4
    )
    assert (figures["units"], figures["cap"]) == (60, 40)
    assert figures["score_sum"] == pytest.approx(60 * figures["score_mean"])


@pytest.mark.parametrize("command", [each for group in cli.COMMANDS.values() for each in group])
def test_the_help_has_examples_that_the_command_takes(wearcast, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "200")
    shown = wearcast(command.__name__, "--help").out
    examples = re.findall(r"(?:^ +|`)wearcast ([^`\n]*)", shown, re.MULTILINE)
    assert examples
    for example in examples:
        assert cli.app.parse_args(example, exit_on_error=False)[0] is command


def test_the_help_keeps_a_fleets_options_apart(wearcast):
    where = {}
    for group in wearcast("train", "--help").out.split("╭─ ")[1:]:
        where |= dict.fromkeys(re.findall(r"│[ *]{1,4}(--\S+)", group), group.split(" ─")[0])
    assert all(where[flag].startswith("For a fleet") for flag in ("--cap", "--unit", "--failures"))
    assert where["--healthy"] == where["--rpm"] == "For recordings of vibration"
    assert where["--coordinator"] == "For several computers"


def test_the_cap_reads_as_or_more(wearcast, files, history, running):
    assert (
        f"{history.fitted_.cap:g}+"
        in wearcast("predict", "model", "fleet.csv").out.splitlines()[-1]
    )
    wearcast("predict", "model", "fleet.csv", "--every-cycle", "--out", "all.csv")
    assert len(pd.read_csv("all.csv")) == len(running)


def test_recordings(wearcast, gears):
    wearcast(
        "train",
        gears,
        "--out",
        "m",
        "--set",
        "layers=16",
        "--set",
        "members=4",
        "--epochs",
        6,
        "--healthy",
        "worn",
    )
    assert wearcast("inspect", gears, "--json").json["classes"] == {
        "chipped": 4,
        "healthy": 4,
        "worn": 4,
    }
    figures = wearcast("eval", "m", gears, "--json", "--report", "eval.html").json
    assert figures["accuracy"] > 0.95 and figures["recording_accuracy"] == 1
    shown = wearcast(
        "predict", "m", gears / "worn/20.wav", "--out", "out.csv", "--report", "page.html"
    ).out
    assert list(pd.read_csv("out.csv"))[:4] == ["path", "status", "label", "probability"]
    assert (
        "another machine" in shown
        and Path("page.html").read_text().count("<button data-plots") == 1
    )
    assert (
        "also an input"
        in wearcast("predict", "m", gears, "--out", gears / "worn/20.wav", code=2).err
    )
    assert "--within does not apply" in wearcast("predict", "m", gears, "--within", 3, code=2).err
    assert (
        "--truth does not apply" in wearcast("eval", "m", gears, "--truth", "out.csv", code=2).err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --out m", "no file or folder absent.csv"),
        ("train fleet.csv --out fleet.csv", "also an input"),
        ("train fleet.csv --out absent/m", "Cannot write"),
        ("train fleet.csv --out m --recipe spectrum", "history, pca-blstm"),
        ("train fleet.csv --out m --set window=3", "no setting 'window'"),
        ("train fleet.csv --out m --set noise", "KEY=VALUE"),
        ("train fleet.csv --out m --ignore rul", "--all-failed"),
        ("train fleet.csv --out m --precision half", "bfloat16"),
        ("predict fleet.csv fleet.csv", "not a whole wearcast model"),
        ("predict model fleet.csv --out model", "also an input"),
        ("predict model fleet.csv --level 90", "between 0 and 1"),
        ("predict model fleet.csv --unit who", "no column 'who'"),
        ("predict model spectraquest", "recordings"),
        ("eval model fleet.csv --ignore rul", "--truth"),
        ("bench --batch 0", "whole numbers"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(wearcast, files, arguments, message):
    result = wearcast(*arguments.split(), code=2)
    assert message in result.err.splitlines()[-1] and not result.out
    assert sorted(path.name for path in Path().iterdir()) == ["fleet.csv", "model"]


def test_names_stay_text_in_the_terminal_and_the_csv(wearcast, files, running):
    names = {"SIM-001": "=1+1", "SIM-002": "[red]\x1b[2J", "SIM-003": "@x", "SIM-004": "-5"}
    running.assign(unit=running["unit"].map(names)).dropna().to_csv("odd.csv", index=False)
    shown = wearcast("predict", "model", "odd.csv", "--out", "out.csv").out
    assert "[red]\\x1b[2J" in shown and "\x1b" not in shown
    assert set(pd.read_csv("out.csv")["unit"]) == {"'=1+1", "[red]\\x1b[2J", "'@x", "-5"}
    assert (
        printing.as_csv(pd.DataFrame({"label": pd.Series([None], dtype=object), "p": [1]}))
        == "label,p\n,1\n"
    )


def test_reproduce_rul_keeps_finished_rows(wearcast, real_data, monkeypatch):
    monkeypatch.setattr(
        "wearcast.papers.pca_blstm.linear_svr",
        lambda train, test, cap: test.remaining.clip(max=cap) + 3,
    )
    arguments = ["reproduce", "rul", "--seeds", 1, "--epochs", 1, "--json"]
    arguments += ["--set", "layers=2", "--set", "window=3", "--set", "dense="]
    first = wearcast(*arguments)
    assert first.json["table_6"][0]["rmse"] == pytest.approx(3)
    assert [row.get("count") for row in first.json["table_6"][-4:]] == [100, 97, 11_717, None]
    next(Path("wearcast-results").glob("rul-lstm*")).unlink()
    second = wearcast(*arguments)
    assert (first.err.count("Running"), second.err.count("Running")) == (7, 1)
    assert first.json == second.json and Path("wearcast-results/rul-predictions.png").exists()
    shutil.rmtree("wearcast-results")


def test_reproduce_gearbox(wearcast, real_data, monkeypatch):
    monkeypatch.setattr(paper, "SPLITS", ("80/20",))
    monkeypatch.setattr(paper, "NETWORKS", ("lstm-freq",))
    rows = wearcast("reproduce", "gearbox", "--epochs", 1, "--set", "layers=2", "--json").json[
        "rows"
    ]
    assert len(rows) == 11 and all(sum(map(sum, row["confusion"])) == 400 for row in rows)
    assert min(row["accuracy"] for row in rows[1:]) > 0.85
    assert paper.sample().is_test("70/30").sum() == 600
