"""One model for several parts of a machine, on a simulated fleet whose hazards are known."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wearcast.errors import SettingError
from wearcast.models.export import to_onnx
from wearcast.report.page import render
from wearcast.report.rul import predictions
from wearcast.report.text import chance
from wearcast.rul import RULModel

START, DAYS, WITHIN = pd.Timestamp("2024-01-01"), 300, 10
PARTS = ["bearing", "belt", "seal"]
NUMBERS = ["rul", "lower", "upper", "p_fail"]


def hazard(part, age, load):
    """The chance of failing on the next day. Seals wear out, and belts suffer from a high load."""
    if part == "seal":
        return 1 - np.exp((age / 80) ** 3 - ((age + 1) / 80) ** 3)
    if part == "belt":
        return np.where(load > 1.5, 0.03, 0.004) + 0 * age
    return 1 - np.exp((age / 150) ** 1.5 - ((age + 1) / 150) ** 1.5)


def machines(count, seed):
    """Readings, the lists, and each part's true chance of failing within the horizon."""
    rng = np.random.default_rng(seed)
    load = rng.choice([1.0, 2.0], count)
    names, dates = np.array([f"M{k:03}" for k in range(count)]), pd.date_range(START, periods=DAYS)
    readings = pd.DataFrame({"unit": names.repeat(DAYS), "date": np.tile(dates, count)})
    readings["current"] = load.repeat(DAYS) + rng.normal(0, 0.1, count * DAYS)
    readings["noise"] = rng.normal(size=count * DAYS)
    lists, truth = {"failures": [], "replacements": []}, []
    for part in PARTS:
        age = np.zeros(count)
        for date in dates:
            alive = np.prod([1 - hazard(part, age + k, load) for k in range(WITHIN)], axis=0)
            truth.append(
                pd.DataFrame({"unit": names, "part": part, "time": date, "true": 1 - alive})
            )
            fails = rng.random(count) < hazard(part, age, load)
            planned = ~fails & (rng.random(count) < 0.002)
            for name, ends in (("failures", fails), ("replacements", planned)):
                lists[name] += [(unit, date + pd.Timedelta(hours=20), part) for unit in names[ends]]
            age = np.where(fails | planned, 0, age + 1)
    lists = {
        name: pd.DataFrame(rows, columns=["unit", "date", "part"]) for name, rows in lists.items()
    }
    return readings, lists, pd.concat(truth)


@pytest.fixture(scope="module")
def model(small):
    readings, lists, _ = machines(80, 0)
    rare = pd.DataFrame(
        [("M001", START + pd.Timedelta(days=99), "shaft")], columns=["unit", "date", "part"]
    )
    lists["failures"] = pd.concat([lists["failures"], rare])
    lists["replacements"] = pd.concat([lists["replacements"], rare.assign(part="housing")])
    return RULModel(**small | {"epochs": 4, "within": WITHIN}).fit(readings, part="all", **lists)


@pytest.fixture(scope="module")
def new():
    return machines(30, 1)


def test_each_parts_chances_are_those_of_its_known_hazard(model, new):
    readings, lists, truth = new
    table = model.predict(readings, every_cycle=True, within=WITHIN, **lists)
    table = table.astype({"time": truth["time"].dtype}).merge(truth, on=["unit", "part", "time"])
    assert len(table) == len(truth)
    for part, rows in table.groupby("part"):
        assert rows["p_fail"].sum() == pytest.approx(rows["true"].sum(), rel=0.2), part
        for _, half in rows.groupby(rows["true"] > rows["true"].mean()):
            assert half["p_fail"].mean() == pytest.approx(
                half["true"].mean(), rel=0.2, abs=0.015
            ), part
        assert np.corrcoef(rows["p_fail"], rows["true"])[0, 1] > (
            0.5 if part == "bearing" else 0.85
        )


def test_one_list_for_all_parts(model, new):
    readings, lists, _ = new
    table = model.predict(readings, within=WITHIN, cost_ratio="5,seal=40", **lists)
    assert len(table) == 30 * 5 and list(table.columns[:2]) == ["unit", "part"]
    assert table["cost_of_waiting"].dropna().is_monotonic_decreasing
    assert table.attrs["expected"] == pytest.approx(table["p_fail"].sum())
    by_part = {part["part"]: part["expected"] for part in table.attrs["parts"]}
    assert by_part == pytest.approx(table.groupby("part")["p_fail"].sum().to_dict())
    machine = table[table["unit"] == "M007"]
    assert_allclose(machine["p_any"], 1 - (1 - machine["p_fail"]).prod())

    alone = model.predict(readings, within=WITHIN, cost_ratio=40, part="seal", **lists)
    seals = table[table["part"] == "seal"].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.drop(columns="p_any"), seals.drop(columns="p_any"))
    with pytest.raises(SettingError, match="no part 'sael'"):
        model.predict(readings, part="sael", **lists)


def test_a_part_with_too_few_failures_is_answered_from_age_and_says_so(model, new):
    table = model.predict(new[0], within=WITHIN, **new[1]).set_index("part")
    for part in ("shaft", "housing"):
        assert table["note"][part].str.contains("age alone").all()
        assert table["p_fail"][part].between(1e-6, 0.01).all()
        assert any(note.startswith(part) and "age alone" in note for note in model.fitted_.notes)


def test_it_is_saved_and_scored_by_part(model, new, tmp_path):
    readings, lists, _ = new
    model.save(tmp_path / "model")
    loaded = RULModel.load(tmp_path / "model")
    pd.testing.assert_frame_equal(
        loaded.predict(readings, **lists), model.predict(readings, **lists)
    )
    figures = loaded.evaluate(readings, within=WITHIN, **lists).figures
    happened = {part["part"]: part["happened"] for part in figures["parts"] if part["happened"]}
    assert happened == lists["failures"]["part"].value_counts().to_dict()
    curves = loaded.survival(readings, times=[WITHIN], **lists)
    table = (
        loaded.predict(readings, within=WITHIN, **lists)
        .set_index(["unit", "part"])["p_fail"]
        .dropna()
    )
    assert_allclose(1 - curves[WITHIN][table.index], table, atol=1e-6)


def test_the_tracker_and_the_export_follow_each_parts_own_life(model, new, tmp_path):
    readings, lists, _ = new
    first = lists["failures"].query("part == 'belt' and date > '2024-01-06'").iloc[0]
    rows = readings[readings["unit"] == first["unit"]]
    rows = rows[rows["date"] < first["date"] + pd.Timedelta(days=4)]
    lists = lists | {"part": "belt,shaft"}
    wanted = model.predict(rows, every_cycle=True, **lists).groupby("part").last()

    tracker = model.track(**lists)
    for row in rows[:-1].to_dict("records"):
        tracker.update(row)
    tracker.save(tmp_path / "state")
    answers = model.track(resume=tmp_path / "state", **lists).update(rows.iloc[-1])
    assert_allclose(pd.DataFrame(answers).T[NUMBERS].astype(float), wanted[NUMBERS], atol=1e-3)

    lives = {
        part: fleet.life_of(first["unit"]) for part, fleet in model.read(rows, **lists).items()
    }
    assert len(lives["belt"].time) == 4 < len(lives["shaft"].time)
    inputs = {f"rows_{part}": np.c_[life.age, life.readings][None] for part, life in lives.items()}
    inputs = {f"rows_{part}": inputs["rows_belt"] for part in model.fitted_.parts} | inputs
    exported = onnxruntime.InferenceSession(to_onnx(model.fitted_)).run(
        [f"rul_{part}" for part in lives], inputs
    )
    assert_allclose(np.ravel(exported), wanted["rul"], rtol=1e-3)


def test_trace_takes_one_of_the_parts(wearcast, model, new):
    readings, lists, _ = new
    model.save("m")
    for name, table in {"readings": readings, **lists}.items():
        table.to_csv(f"{name}.csv", index=False)
    data = "readings.csv", "--failures", "failures.csv", "--replacements", "replacements.csv"
    assert "Give --part one of" in wearcast("trace", "m", *data, "--report", "t.html", code=2).err
    assert "Tracing" in wearcast("trace", "m", *data, "--report", "t.html", "--part", "seal").err


def test_the_commands_take_several_parts(wearcast, small):
    readings, lists, _ = machines(20, 2)
    lists["failures"] = lists["failures"].drop(lists["failures"].query("part == 'belt'").index[2:])
    for name, table in {"readings": readings, **lists}.items():
        table.to_csv(f"{name}.csv", index=False)
    data = "readings.csv", "--failures", "failures.csv", "--replacements", "replacements.csv"
    settings = [f"--set={key}={value}" for key, value in (small | {"epochs": 2}).items()]
    figures = wearcast(
        "backtest", *data, *settings, "--part", "seal,belt", "--models", 1, "--within", WITHIN,
        "--cost-ratio", "seal=10,belt=3", "--json", "--report", "page.html",
    ).json  # fmt: skip
    belt, seal = figures["parts"]
    assert (belt["part"], belt["cost_ratio"], seal["cost_ratio"]) == ("belt", 3, 10)
    assert figures["happened"] == belt["happened"] + seal["happened"]
    start = figures["protocol"].split()[2].rstrip(",")
    later = lists["failures"].query(f"part == 'seal' and '{start}' < date < '2024-10-26'")
    assert seal["failures"] == len(later)


def test_the_page_has_the_jobs_the_spares_and_a_row_for_each_machine(show, model, new):
    readings, lists, _ = new
    result = model.fitted_.predict(model.read(readings, **lists), WITHIN, cost_ratio="5,seal=40")
    shown, table = show(render(predictions(model.fitted_, result), "a.csv"), 360), result.table

    def column(title, name):
        section = shown.locator("section", has=shown.locator("h2", has_text=title))
        return section.locator(f"td.{name}").all_text_contents()

    jobs = table[table["action"] == "replace"]
    assert (column("To act on", "unit"), column("To act on", "part")) == (
        list(jobs["unit"]),
        list(jobs["part"]),
    )
    spares = sum(map(float, column("Spares", "expected")))
    assert spares == pytest.approx(table["p_fail"].sum(), rel=1e-3)
    machines = table.drop_duplicates("unit")
    assert column("By machine", "unit") == list(machines["unit"])
    assert column("By machine", "p_any") == list(map(chance, machines["p_any"]))
