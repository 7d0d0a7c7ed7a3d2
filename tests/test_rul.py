from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.named import cmapss
from wearcast.data.windows import window_rows
from wearcast.errors import DataError, SettingError, TrainingError
from wearcast.features.regimes import Regimes
from wearcast.rul import RECIPES, RULModel, Windowed, metrics

NUMBERS = ["rul", "lower", "upper", "p_fail"]


def by_unit(table):
    return table.set_index("unit").sort_index()


def test_metrics_by_hand():
    assert metrics.rmse(np.array([0.0, 10]), np.zeros(2)) == pytest.approx(7.071, abs=1e-3)
    assert metrics.score(np.array([10.0, -13]), np.zeros(2)) == pytest.approx(np.e - 1)


def test_the_recipes_are_tables_3_to_5():
    found = [
        (r.layers, r.dense, r.bidirectional, r.batch, r.components, r.dropout, r.window, r.patience)
        for r in list(RECIPES.values())[1:]
    ]
    assert found == [
        ((100, 100), (30,), True, 100, 12, 0.2, 50, 10),
        ((100, 50), (30,), True, 100, None, 0.2, 50, 10),
        ((100, 50), (), False, 200, None, 0.2, 50, 10),
    ]


def test_a_short_window_repeats_its_first_row():
    assert window_rows(np.array([5, 11]), 3, np.array([0, 10])).T.tolist() == [
        [3, 4, 5],
        [10, 10, 11],
    ]


def test_the_papers_recipe_learns_and_answers_for_every_unit(windowed, running):
    table, figures = windowed.predict(running), windowed.evaluate(running).figures
    assert len(table) == 60 and table["rul"].notna().all() and table["p_fail"].isna().all()
    assert (table["note"].str.contains("shorter than the window") == (table["time"] < 20)).all()
    assert figures["rmse"] < 0.6 * figures["protocols"][0]["constant_rmse"]
    assert figures["rmse"] == pytest.approx(
        metrics.rmse(
            by_unit(table)["rul"], running.groupby("unit")["rul"].last().clip(upper=figures["cap"])
        ),
        rel=1e-4,
    )


def test_the_papers_recipe_refuses_gaps(windowed, running):
    for table, message in (
        (running.drop(index=5), "skipped"),
        (running.assign(speed=running["speed"].mask(running.index == 5)), "'speed' is missing"),
    ):
        with pytest.raises(DataError, match=f"SIM-001.*{message}.*history"):
            windowed.predict(table)


def test_history_is_accurate_and_covers(history):
    figures = history.evaluate(simulate.fleet(150, seed=3, life=80)).figures
    assert figures["rmse"] < 0.5 * figures["age_rmse"]
    assert 0.86 <= figures["coverage"] <= 0.97 and figures["width"] < 0.35 * figures["cap"]
    assert figures["brier"] < 0.5 * figures["age_brier"]
    assert not history.fitted_.notes


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_estimate_interval_and_chance_agree(history, running, level):
    table = history.predict(running, every_cycle=True, level=level, within=20)
    assert ((table["lower"] <= table["rul"]) & (table["rul"] <= table["upper"])).all()
    tail = (1 - level) / 2
    assert (
        table["p_fail"][table["lower"] > 20].max()
        <= tail
        < table["p_fail"][table["lower"] < 19.9].min()
    )
    assert table["p_fail"][table["upper"] < 20].min() >= 1 - tail
    assert (table["at_cap"] == (table["rul"] == history.fitted_.cap)).all()


def test_the_most_urgent_unit_comes_first(history, running):
    table = history.predict(running)
    assert table["p_fail"].is_monotonic_decreasing and table["rul"].iloc[0] == table["rul"].min()


@pytest.mark.parametrize("name", ["history", "windowed"])
def test_later_rows_and_other_units_change_no_prediction(request, name, running):
    model = request.getfixturevalue(name)
    every = model.predict(running, every_cycle=True).set_index(["unit", "time"])
    alone = model.predict(running.query("unit == 'SIM-007' and cycle <= 12"))
    assert_allclose(
        alone[NUMBERS].iloc[0], every.loc[("SIM-007", 12), NUMBERS].astype(float), atol=1e-3
    )


@pytest.mark.parametrize("damage", ["starts mid-life", "skipped", "missing"])
def test_partial_histories_get_sound_and_wider_answers(history, damage):
    fleet = history.read(simulate.fleet(60, seed=2, life=80))
    fleet = fleet.rows(fleet.remaining >= 20)
    lost = np.random.default_rng(0).random(fleet.readings.shape) < 0.45
    part = {
        "starts mid-life": fleet.rows(fleet.remaining < 30),
        "skipped": fleet.rows(fleet.remaining % 4 == 0),
        "missing": replace(
            fleet, readings=np.where(lost & (np.arange(8) > 0), np.nan, fleet.readings)
        ),
    }[damage]
    whole, partial = (history.evaluate(own).figures for own in (fleet, part))
    assert (
        partial["width"] > whole["width"]
        and partial["coverage"] >= 0.8
        and partial["rmse"] < 2 * whole["rmse"]
    )
    assert history.predict(part)["note"].str.contains(damage).mean() > 0.9


def test_one_row_is_enough(history, running):
    (row,) = history.predict(running.head(1)).to_dict("records")
    assert row["rul"] > 0.8 * history.fitted_.cap and "few rows" in row["note"]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"load": 300}, "operating regime"),
        ({"speed": 950_000}, "unlike any in training: speed"),
        ({"voltage": 25.5}, "stuck sensor: voltage"),
    ],
)
def test_odd_units_get_a_note(history, running, change, note):
    table = running.copy()
    table.loc[table.query("unit == 'SIM-003'").index[-12:], list(change)] = list(change.values())
    notes = by_unit(history.predict(table))["note"]
    assert note in notes["SIM-003"] and (notes != "").sum() <= 3


def test_regimes_are_found_and_spikes_do_not_flatten_a_signal(failed):
    readings = read_fleet(failed).readings
    spiked = readings.copy()
    spiked[::500, 3] = 950_000
    clean, robust = (Regimes.fit(x, np.array([0])) for x in (readings, spiked))
    assert len(robust.centres) == 3
    assert_allclose(robust.gain, clean.gain, rtol=0.02)
    assert robust.transform(spiked).strange.sum() == len(spiked[::500])


def test_running_units_train_as_censored(failed, running, small, history):
    cut = failed[(failed["unit"] <= "SIM-012") | (failed["cycle"] <= failed["rul"])]
    table = cut.assign(failed=cut["rul"] == 0).drop(columns="rul")
    settings = small | {"cap": history.fitted_.cap}
    flagged, wrong = (
        RULModel(**settings).fit(table),
        RULModel(**settings).fit(table, ignore="failed", all_failed=True),
    )
    assert flagged.evaluate(running).figures["rmse"] < 0.6 * wrong.evaluate(running).figures["rmse"]
    assert (flagged.fitted_.held_out["units"], flagged.fitted_.held_out["happened"]) == (40, 12)


def test_the_scale_of_time_and_readings_does_not_matter(failed, running, small, history):
    def rescaled(table):
        return table.assign(
            cycle=table["cycle"] * 100, rul=table["rul"] * 100, speed=table["speed"] * 1e-12
        ).rename(columns={"cycle": "hours"})

    other = RULModel(**small).fit(rescaled(failed))
    assert other.fitted_.cap == 100 * history.fitted_.cap
    assert_allclose(
        by_unit(other.predict(rescaled(running)))["rul"] / 100,
        by_unit(history.predict(running))["rul"],
        atol=1.5,
    )


def test_a_load_that_no_setting_names_does_not_drown_the_wear(failed, running, small, history):
    blind = RULModel(**small).fit(failed, ignore="load")
    assert blind.evaluate(running).figures["rmse"] < 1.4 * history.evaluate(running).figures["rmse"]


def test_where_sensors_say_nothing_the_answer_is_the_one_from_age(failed, running, small):
    noise = failed.copy()
    noise[list(simulate.fleets.SENSORS)] = np.random.default_rng(0).normal(size=(len(failed), 7))
    model = RULModel(**small).fit(noise)
    assert model.describe()["blend"] == {"wear": 0, "networks": 0, "forest": 0, "age": 1}
    assert "come from age" in model.fitted_.notes[0]
    table = model.predict(noise, every_cycle=True)
    assert (table.groupby("time")[NUMBERS].std().max() < 1e-6).all()


def test_a_collapsed_network_is_not_kept(failed):
    with pytest.raises(TrainingError, match="collapsed"):
        RULModel("lstm", layers=2, dense=2, window=5, learning_rate=50, epochs=3).fit(failed)


@pytest.mark.parametrize("seed", [None, -1, 2**32, 0.5, np.int64(2**40)])
def test_a_bad_seed_is_refused(failed, seed):
    with pytest.raises(SettingError, match="The seed is"):
        RULModel(seed=seed).fit(failed)


def test_a_large_numpy_seed_passes_on_to_the_data(failed):
    with pytest.raises(DataError, match="does not say which units failed"):
        RULModel(seed=np.uint32(2**32 - 1)).fit(failed.drop(columns="rul"))


def test_only_the_papers_data_gets_labels_in_plain_cycles(failed):
    fleet, recipe = read_fleet(failed), RECIPES["blstm"].override({"cap": 140})
    papers = replace(fleet, origin=replace(fleet.origin, cap=125))
    cases = (fleet, recipe), (papers, recipe), (papers, replace(recipe, plain_labels=False))
    fold = np.full(len(fleet.units), -1)
    assert [Windowed.fit_features(f, fold, r).label_scale for f, r in cases] == [140, 1, 140]


def test_notes_name_keywords_in_python_and_options_in_the_command(wearcast, failed):
    table = failed.assign(soon=failed["rul"] * 2)
    model = RULModel("lstm", layers=2, window=5, epochs=1, validation=0).fit(table)
    model.save("model")
    for notes in (model.fitted_.notes, RULModel.load("model").describe()["notes"]):
        assert "Pass `keep`" in notes[0]
    assert "Pass --keep" in wearcast("inspect", "model").err


def test_training_must_know_what_failed(failed):
    with pytest.raises(DataError, match=r"`failed=COLUMN`.*RUL column.*`all_failed`"):
        RULModel().fit(failed.drop(columns="rul"))


def test_questions_past_the_cap_are_refused(history, running):
    with pytest.raises(SettingError, match="`within`"):
        history.predict(running, within=history.fitted_.cap)


def test_history_on_fd001(real_data):
    figures = RULModel(members=2, epochs=30).fit("FD001").evaluate("FD001").figures
    assert (figures["units"], figures["cap"]) == (100, 125)
    assert figures["rmse"] < 12


def test_nasas_file_trains_the_same_model_by_name_and_by_path(real_data, tmp_path):
    with cmapss.ARCHIVE.files("train_FD001.txt") as (path,):
        (tmp_path / "engines.txt").write_bytes(path.read_bytes())
    model = RULModel("blstm", layers=2, window=3, batch=4096, epochs=1)
    by_name = model.fit("FD001").predict("FD001")
    assert by_name.equals(model.fit(tmp_path / "engines.txt", all_failed=True).predict("FD001"))
