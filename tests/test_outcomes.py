"""Failures and replacements from flags, lists and limits, and what is known as of a time."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wearcast.data import simulate
from wearcast.data.fleet.fleet import Fleet
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.fleet.schema import Schema
from wearcast.errors import DataError, SettingError

START = pd.Timestamp("2024-01-01")


def assert_same(a, b):
    for field in fields(Fleet):
        if field.name != "origin":
            np.testing.assert_equal(getattr(a, field.name), getattr(b, field.name), field.name)
    assert a.origin.excluded == b.origin.excluded


def plant(seed=0, units=5, dated=True):
    """Units with several lives. Wear is exactly 10 on a row of failure, and below it otherwise."""
    rng, tables = np.random.default_rng(seed), []
    for unit in range(units):
        lives = []
        for end in [*rng.choice(["failed", "replaced"], rng.integers(1, 4)), "running"]:
            rows = rng.integers(4, 15)
            wear = np.sort(rng.uniform(0, 9, rows)) * (np.arange(rows) > 0)
            last = np.arange(rows) == rows - 1
            flags = {name: (last & (end == name)) * 1 for name in ("failed", "replaced")}
            lives.append(pd.DataFrame({"wear": np.where(flags["failed"], 10, wear)} | flags))
        table = pd.concat(lives, ignore_index=True)
        step = table.index + 1 + 3 * unit * dated
        time = START + pd.to_timedelta(step, "D") if dated else step
        tables.append(table.assign(unit=f"P{unit}", time=time, make=rng.choice(["Acme", "Bolt"])))
    return pd.concat(tables, ignore_index=True)[["unit", "time", "wear", "make", *flags]]


def listed(table, column):
    return table.loc[table[column] == 1, ["time", "unit"]]


def by_list(table, **options):
    lists = {"failures": listed(table, "failed"), "replacements": listed(table, "replaced")}
    return read_fleet(table.drop(columns=["failed", "replaced"]), **lists, **options)


@settings(max_examples=25)
@given(seed=st.integers(0, 999), dated=st.booleans())
def test_a_flag_a_list_and_a_limit_give_the_same_lives(seed, dated):
    table = plant(seed, dated=dated)
    flagged = read_fleet(table, replaced="replaced")
    ends = table["failed"] | table["replaced"] | (table["unit"] != table["unit"].shift(-1))
    assert_array_equal(flagged.last, np.flatnonzero(ends))
    assert_array_equal(flagged.known, table["failed"][ends == 1])
    assert_same(by_list(table), flagged)
    limited = table.drop(columns="failed")
    assert_same(read_fleet(limited, replaced="replaced", fails_at="Wear >= 10"), flagged)


def one_unit(**options):
    table = pd.DataFrame({"unit": "007", "hours": [10, 20, 30, 40, 50], "a": [3, 1, 4, 1, 5]})
    lists = {
        name: pd.DataFrame(options.pop(name), columns=["hours", "part"]).assign(unit=7)
        for name in options.keys() & {"failures", "replacements"}
    }
    return read_fleet(table, **lists, **options)


def test_listed_events_fall_before_between_and_after_the_readings():
    fleet = one_unit(failures=[(24, "a"), (58, "a")], replacements=[(4, "a"), (45, "b")])
    assert fleet.lengths.tolist() == [2, 2, 1]
    assert fleet.age.tolist() == [6, 16, 6, 16, 5]
    assert fleet.left.tolist() == [4, 5, 8]
    assert (fleet.known.tolist(), fleet.ended.tolist()) == ([True, False, True], [True] * 3)


@pytest.mark.parametrize("repair", [18, 20, 23])
def test_a_replacement_that_matches_a_failure_is_that_failure(repair):
    fleet = one_unit(failures=[(20, "a")], replacements=[(repair, "a")])
    assert (fleet.lengths.tolist(), fleet.known.tolist()) == ([2, 3], [True, False])


def test_a_part_picks_its_own_events_and_the_model_remembers_it():
    events = {
        "failures": [(24, "Seal"), (58, "gear")],
        "replacements": [(45, "seal"), (35, "gear")],
    }
    fleet = one_unit(part="SEAL", **events)
    assert (fleet.lengths.tolist(), fleet.known.tolist()) == ([2, 2, 1], [True, False, False])
    schema = Schema.of(fleet)
    assert_same(one_unit(schema=schema, **events), fleet)
    with pytest.raises(DataError, match=r"trained with a list of failures.*`failures='none'`"):
        one_unit(schema=schema)
    assert not one_unit(schema=schema, failures=[], replacements=[]).ended.any()
    with pytest.raises(SettingError, match="trained with `part='SEAL'`"):
        one_unit(schema=schema, part="gear", **events)
    with pytest.raises(DataError, match="one of: gear, seal"):
        one_unit(part="belt", **events)


@pytest.mark.parametrize("beside_a_flag", [False, True])
def test_failure_modes_in_a_column(beside_a_flag):
    table = pd.DataFrame({"unit": [*"AABBCC"], "cycle": [1, 2] * 3, "a": [3, 1, 4, 1, 5, 9]})
    modes = [None, "bearing", "none", "Seal", "", ""]
    table = table.assign(failure=modes)
    if beside_a_flag:
        table = table.assign(failure=[0, 1, 0, 1, 0, 0], failure_mode=modes)
    any_part = {} if beside_a_flag else {"part": "any"}  # alone, "Seal" might be no failure
    assert read_fleet(table, **any_part).known.tolist() == [True, True, False]
    assert read_fleet(table, part="seal").known.tolist() == [False, True, False]
    assert read_fleet(table, **any_part).features == ("a",)


def test_words_in_an_event_column_are_not_taken_for_failures():
    table = pd.DataFrame(
        {"unit": "A", "cycle": [1, 2, 3], "a": 1, "event": ["", "oiled", "seized"]}
    )
    with pytest.raises(DataError, match=r"'oiled', 'seized' may or may not.*`part"):
        read_fleet(table)
    assert read_fleet(table, part="seized").remaining.tolist() == [2, 1, 0]


def test_a_list_without_a_time_of_day_counts_at_the_days_last_reading():
    table = pd.DataFrame({"unit": "A", "at": pd.date_range(START, periods=9, freq="6h"), "a": 1})
    fleet = read_fleet(table, failures=pd.DataFrame({"unit": ["A"], "day": ["2024-01-02"]}))
    assert (fleet.lengths.tolist(), fleet.left.tolist()) == ([8, 1], [0, 0])


def test_a_register_lists_only_the_units_that_failed():
    table = plant().query("unit < 'P3'").drop(columns=["failed", "replaced"])
    ends = table.groupby("unit", as_index=False)["time"].max()
    for register in (
        ends.assign(failed=[1, 0, 1]),
        ends.mask(ends == ends.iloc[1]).fillna({"unit": "P1"}),
    ):
        assert read_fleet(table, failures=register).known.tolist() == [True, False, True]


def test_a_list_and_a_counter_that_starts_again():
    table = pd.DataFrame({"unit": "A", "cycle": [1, 2, 3, 1, 2, 3, 1, 2], "a": range(8)})
    failures = pd.DataFrame({"unit": "A", "cycle": [3, 3]})
    assert read_fleet(table, failures=failures, restarts=True).known.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"unit": ["Q1"], "time": [START]}, "none of its units"),
        ({"unit": ["P1"], "cycle": [5]}, "needs one column of dates"),
        ({"unit": ["P1"], "time": ["1970-01-01"]}, "row 1.*far from all readings"),
        ({"unit": ["P1"], "time": ["2021-01-09"]}, "no failure.*is near the readings"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(events, message):
    with pytest.raises(DataError, match=message):
        read_fleet(plant().drop(columns="failed"), failures=pd.DataFrame(events))


def test_a_limit_is_crossed_between_rows_and_noise_starts_no_life():
    capacity = [2.0, 1.8, np.nan, 1.2, 1.45, 1.1, 1.95, 1.9]
    table = pd.DataFrame({"unit": "B", "cycle": np.arange(8) * 10, "capacity": capacity})
    fleet = read_fleet(table, fails_at="capacity<=1.4")
    assert (fleet.lengths.tolist(), fleet.known.tolist()) == ([3, 2], [True, False])
    assert_allclose(fleet.lifetimes, [10 + 20 * 0.4 / 0.6, 20])
    again = read_fleet(table[:6], schema=Schema.of(fleet))
    assert again.ended.tolist() == [True]
    assert not fleet.until(25).known.any()  # it had failed by then, but no row showed it yet


def test_a_wrong_limit_is_refused():
    with pytest.raises(DataError, match="`fails_at='wear>=10'`"):
        read_fleet(plant(), fails_at="wear<=10")
    with pytest.raises(SettingError, match="such as 'crack>=25'"):
        read_fleet(plant(), fails_at="wear")
    with pytest.raises(DataError, match="no column 'crack' for `fails_at`"):
        read_fleet(plant(), fails_at="crack>1")


@pytest.mark.parametrize("after", [[0, 0], [-1, -2]])
def test_rows_after_a_rul_of_zero_are_no_lives(after):
    rul = [2, 1, 0, *after, 1, 0, *after]
    fleet = read_fleet(pd.DataFrame({"unit": "A", "cycle": range(9), "a": 1, "rul": rul}))
    assert (fleet.time.tolist(), fleet.known.tolist()) == ([0, 1, 2, 5, 6], [True, True])


@settings(max_examples=20)
@given(
    seed=st.integers(0, 999),
    day=st.integers(2, 40),
    source=st.sampled_from(["flag", "list", "limit"]),
)
def test_as_of_gives_the_fleet_of_the_file_cut_there(seed, day, source):
    as_of, table = START + pd.Timedelta(days=day), plant(seed)
    late = table["time"] > as_of
    table = table.assign(later=np.where(late, 1.0, np.nan), make=table["make"].mask(late, "New"))

    def read(table, **options):
        if source == "list":
            return by_list(table, **options)
        if source == "limit":
            table, options = table.drop(columns="failed"), options | {"fails_at": "wear>=9.5"}
        return read_fleet(table, replaced="replaced", **options)

    cut = read(table[~late])
    assert_same(read(table, as_of=f"{as_of:%Y-%m-%d}"), cut)
    replayed = read(table).until((as_of - pd.Timestamp(0)).days)
    for name in ("lengths", "left", "known", "age", "reported"):
        assert_array_equal(getattr(replayed, name), getattr(cut, name))


@pytest.mark.parametrize("source", ["rul", "on every row", "all_failed"])
def test_as_of_forgets_a_failure_that_a_whole_units_rows_foretell(source):
    table = simulate.fleet(12, life=40)
    flagged = table.assign(failed=(table["rul"] == 0) * 1).drop(columns="rul")
    cut = read_fleet(flagged.query("cycle <= 40"))
    whole = table if source == "rul" else flagged.drop(columns="failed")
    whole = whole.assign(failed=1) if source == "on every row" else whole
    assert 0 < cut.known.sum() < 12
    assert_same(read_fleet(whole, as_of=40, all_failed=source == "all_failed"), cut)
    assert_same(read_fleet(read_fleet(whole, all_failed=True), as_of=40), cut)


def test_as_of_is_on_the_fleets_own_clock():
    table = plant()
    assert read_fleet(table).origin.as_of == (table["time"].max() - pd.Timestamp(0)).days
    assert read_fleet(plant(dated=False)).origin.as_of is None
    for wrong in (20, "01/02/2024", "soon"):
        with pytest.raises(SettingError, match="a date such as"):
            read_fleet(table, as_of=wrong)
    with pytest.raises(DataError, match="its first is at 2024-01-02"):
        read_fleet(table, as_of="2023-01-01")


def test_a_list_without_a_header_keeps_its_first_event(tmp_path):
    table = plant()
    listed(table, "failed").to_csv(tmp_path / "f.csv", header=False, index=False)
    assert_same(
        read_fleet(table.drop(columns="failed"), failures=tmp_path / "f.csv"), read_fleet(table)
    )


def test_a_flag_that_stays_on_is_a_limit():
    table = pd.DataFrame({"unit": "A", "cycle": range(6), "a": 1, "failed": [0, 0, 1, 1, 0, 0]})
    with pytest.raises(DataError, match=r"`ignore.*`fails_at='failed>=1'`"):
        read_fleet(table)
    fleet = read_fleet(table, ignore="failed", fails_at="failed>=1")
    assert (fleet.time.tolist(), fleet.features) == ([0, 1, 2, 4, 5], ("a",))
    assert read_fleet(table, schema=Schema.of(fleet.select(("a",)))).lengths.tolist() == [3, 2]


def test_the_command_takes_the_lists_and_no_output_replaces_one(wearcast):
    table = plant()
    table.drop(columns=["failed", "replaced"]).to_csv("r.csv", index=False)
    listed(table, "failed").to_csv("f.csv", index=False)
    listed(table, "replaced").to_csv("p.csv", index=False)
    lists = ("--failures", "f.csv", "--replacements", "p.csv")
    facts = wearcast("inspect", "r.csv", *lists, "--json").json
    assert [facts["failures"], facts["replacements"]] == list(table[["failed", "replaced"]].sum())
    assert "also an input" in wearcast("train", "r.csv", *lists, "--out", "f.csv", code=2).err


def capacities(*readings):
    table = pd.DataFrame({"unit": "B", "cycle": range(1, len(readings) + 1), "c": readings})
    return pd.concat([table, table.assign(unit=lambda t: "C" + t["cycle"].astype(str), c=2.0)])


@pytest.mark.parametrize(
    ("readings", "rows", "failed"),
    [
        ([2, 1.9, 0, 1.8, 1.7], [5], [False]),  # a bad reading
        ([2, 1.9, 0, 0, 0, 1.8, 1.7], [7], [False]),  # several
        ([2, 1.9, 1.8, 0], [3], [True]),  # on the last row, nothing has undone it
        ([2, 1.6, 1.39, 1.45, 1.42, 1.3, 1.2], [5], [True]),  # it recovers for a while
        ([2, 1.6, 1.3, 1.2, 2.4, 1.1, 1.0], [2], [True]),  # one good reading is no repair
        ([2, 1.6, 1.39, 1.43, 1.42, 2, 1.9], [2, 2], [True, False]),  # a repair, some rows later
        ([0.5, 2, 1.9, 1.8], [3], [False]),
        ([1.2, 1.1, 1.0], [1], [False]),
    ],
)
def test_a_limit_is_crossed_unless_later_readings_undo_it(readings, rows, failed):
    fleet = read_fleet(capacities(*readings), fails_at="c<=1.4", unit="unit")
    own = fleet.units == "B"
    assert (fleet.lengths[own].tolist(), fleet.known[own].tolist()) == (rows, failed)
    assert any("past the limit c<=1.4 in B" in n for n in fleet.origin.notes) == (readings[0] < 1.4)


def test_noise_and_spikes_start_no_lives():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unit": np.repeat(range(40), 100), "cycle": np.tile(range(100), 40)})
    table["wear"] = table["cycle"] / 80 + rng.normal(0, 0.05, len(table))
    table.loc[(rng.random(len(table)) < 0.02) & table["cycle"].between(1, 70), "wear"] = 5
    fleet = read_fleet(table, fails_at="wear>=1")
    assert len(fleet.units) == fleet.known.sum() == 40
    assert np.abs(fleet.lifetimes - 80).max() < 12


def test_each_tooth_of_a_sawtooth_is_a_life():
    table = pd.DataFrame({"unit": "A", "cycle": range(20_000), "wear": np.arange(20_000) % 20})
    fleet = read_fleet(table, fails_at="wear>=19")
    assert fleet.lengths.tolist() == [20] * 1000 and fleet.known.all()


def test_as_of_does_not_know_a_failure_that_falls_later_on_its_day():
    table = pd.DataFrame({"unit": "A", "at": pd.date_range(START, periods=72, freq="h"), "a": 1})
    failures = pd.DataFrame({"unit": ["A"], "day": ["2024-01-02"]})
    for as_of, known in (("2024-01-02", 0), ("2024-01-02 22:00", 0), ("2024-01-02 23:00", 1)):
        assert read_fleet(table, failures=failures, as_of=as_of).known.sum() == known


def test_a_cell_may_name_several_parts_and_those_left_out_are_named():
    failures = [(14, "seal and bearing"), (24, "Bearing; SEAL"), (34, "sealant"), (44, "seal")]
    fleet = one_unit(failures=failures, part="seal", min_life=0)
    assert fleet.end_time[fleet.known].tolist() == [14, 24, 44]
    assert "Those of Bearing, sealant do not count" in fleet.origin.notes[0]


def test_a_list_of_other_names_is_refused_for_a_model_too():
    table = plant(units=6).drop(columns="replaced")
    failures = listed(table, "failed")
    schema = Schema.of(read_fleet(readings := table.drop(columns="failed"), failures=failures))
    with pytest.raises(DataError, match=r"none of its units \(Pump 0"):
        read_fleet(readings, schema=schema, failures=failures.replace("P", "Pump ", regex=True))
    new = readings.query("unit == 'P0'").assign(unit="P77")  # the plant's list serves a new unit
    assert len(read_fleet(new, schema=schema, failures=failures).units) == 1


@pytest.mark.parametrize("per_day", [1, 24])
def test_a_column_that_counts_up_with_the_dates_gives_the_age(per_day):
    table = plant().drop(columns="replaced")
    before = table["unit"].map({f"P{k}": 100 * k + 7 for k in range(5)})
    in_service = before + table.groupby("unit").cumcount()
    fleet = read_fleet(table.assign(x=per_day * in_service))
    plain, is_first = read_fleet(table), np.append(True, fleet.units[1:] != fleet.units[:-1])
    assert_allclose(fleet.age, np.where(is_first[fleet.life], in_service, plain.age), atol=1e-6)
    assert fleet.features == plain.features
    schema = Schema.of(fleet)
    assert read_fleet(table.assign(x=per_day * in_service)[:1], schema=schema).age == [7]
    with pytest.raises(DataError, match="lacks the column 'x'"):
        read_fleet(table, schema=schema)
    assert "x" in read_fleet(table.assign(x=in_service % 9)).columns  # it falls at no event
    calendar = read_fleet(table.assign(x=table["time"].dt.day_of_year))
    assert_array_equal(calendar.age, plain.age)


def test_missing_applies_to_readings_alone():
    table = pd.DataFrame({"unit": "A", "cycle": [0, 1, 2], "a": [3, 0, 4], "rul": [2, 1, 0]})
    fleet = read_fleet(table, missing=0)
    assert (fleet.time.tolist(), fleet.known.tolist(), fleet.left.tolist()) == (
        [0, 1, 2],
        [True],
        [0],
    )
    assert_array_equal(fleet.readings[:, 0], [3, np.nan, 4])
