"""Folders, historians' exports, other libraries' frames and text columns give the plain fleet."""

import gzip
import re
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet, with_truth
from wearcast.data.fleet.schema import Schema
from wearcast.data.kinds import input_files, kind_of
from wearcast.data.options import AmbiguousData, Format
from wearcast.errors import DataError, SettingError, WearcastError

COUNTED = simulate.fleet(3, life=20)[["unit", "cycle", "pressure", "speed", "rul"]]
COUNTED = COUNTED.assign(failed=(COUNTED.pop("rul") == 0) * 1)
DAY = pd.Timestamp("2024-03-01") + pd.to_timedelta(COUNTED["cycle"], "D")
TABLE = COUNTED.assign(cycle=DAY).rename(columns={"cycle": "date"})
CLEAN = read_fleet(TABLE)
JITTER = pd.to_timedelta(np.random.default_rng(0).integers(0, 3000, 3 * len(TABLE)), "s")
LONG = TABLE.melt(["unit", "date"], var_name="tag")


def assert_clean(fleet, clean=CLEAN):
    fleet = fleet.select(fleet.features)
    assert fleet.columns == clean.columns
    for name in ("units", "lengths", "time", "age", "left", "known"):
        assert_array_equal(getattr(fleet, name), getattr(clean, name), name)
    assert_allclose(fleet.readings, clean.readings, rtol=1e-12)


def follow(data, cause, **options):
    """The fleet that comes of doing what the refusal first says."""
    with pytest.raises(DataError, match=cause) as refusal:
        read_fleet(data, **options)
    said = re.search(r"Pass --([a-z-]+)(?: '?(\d\w*|[,.]))?", refusal.value.args[0])
    return read_fleet(data, **options | {said[1].replace("-", "_"): said[2] or True})


def save(folder, key, name, drop=(), header="{}"):
    for value, part in TABLE.groupby(key):
        path = folder / name(value)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = header.format(part.drop(columns=list(drop)).to_csv(index=False)).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


FOLDERS = {
    "a file a unit": lambda f: save(f, "unit", "{}.csv".format, ["unit"]),
    "compressed": lambda f: save(f, "unit", "{}.CSV.gz".format, ["unit"]),
    "commented": lambda f: save(f, "unit", "{}.txt".format, ["unit"], "# Farm 2, north\n#\n# {}"),
    "a folder a unit": lambda f: save(f, "unit", "{}/log.csv".format, ["unit"]),
    "a file a day": lambda f: save(f, "date", "{:%Y/%m/%d}.csv".format),
    "dated by name": lambda f: save(f, "date", "log_{:%Y%m%d}.csv".format, ["date"]),
    "by unit and day": lambda f: save(
        f, ["unit", "date"], lambda k: f"{k[0]}/{k[1]:%Y-%m-%d}.csv", ["unit"]
    ),
    "both in the name": lambda f: save(
        f, ["unit", "date"], lambda k: f"{k[0]}_{k[1]:%Y-%m-%d}.csv", ["unit", "date"]
    ),
    "partitioned": lambda f: TABLE.to_parquet(f, partition_cols=["unit"]),
    "by month": lambda f: TABLE.assign(year=2024, month=DAY.dt.month).to_parquet(
        f, partition_cols=["year", "month"]
    ),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_gives_the_same_fleet(tmp_path, name):
    FOLDERS[name](tmp_path)
    (tmp_path / "README.txt").write_text("Exported on Monday.")
    assert kind_of(tmp_path, {}).name == "fleet"
    assert_clean(read_fleet(tmp_path))


TEMPLATES = {
    "{unit}_*.csv": lambda f: save(
        f, ["unit", DAY.dt.day // 10], "{0[0]}_{0[1]}.csv".format, ["unit"]
    ),
    "*/{unit}.csv": lambda f: save(
        f, ["unit", DAY.dt.day // 10], "t{0[1]}/{0[0]}.csv".format, ["unit"]
    ),
    "{unit}/*.csv": lambda f: save(
        f, ["unit", DAY.dt.day // 10], "{0[0]}/{0[0]}{0[1]}.csv".format, ["unit"]
    ),
}


@pytest.mark.parametrize("template", TEMPLATES)
def test_an_ambiguous_folder_is_refused_with_the_template_that_fits(tmp_path, template):
    TEMPLATES[template](tmp_path)
    with pytest.raises(AmbiguousData, match="for 3 units") as question:
        read_fleet(tmp_path)
    joined, apart = (choice["data"] for choice in question.value.choices.values())
    assert joined == f"{tmp_path}/{template}"
    assert_clean(read_fleet(joined))
    files = set(tmp_path.rglob("*.csv"))
    assert len(read_fleet(apart).units) == len(files) and set(input_files(joined, {})) == files


def test_a_template_gives_the_time_and_other_columns(tmp_path):
    name = "{0[0]}_7_{0[1]:%Y.%m.%d.%H.%M.%S}".format
    save(tmp_path / "hall [2]", ["unit", "date"], name, ["unit", "date"])
    assert_clean(read_fleet(f"{tmp_path}/**/{{unit}}_?_{{time}}"))
    assert read_fleet(f"{tmp_path}/*/{{unit}}_{{load}}_{{time}}").origin.settings == ("load",)
    with pytest.raises(DataError, match="No file fits"):
        read_fleet(f"{tmp_path}/{{unit}}.csv")


@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_recordings_over_time_by_a_template(tmp_path, wearcast, suffix):
    for unit, count in (("35Hz/B1", 11), ("40Hz/B2", 3)):
        (folder := tmp_path / "rig" / unit).mkdir(parents=True)
        for k in range(1, count + 1):
            save_as = {"csv": np.savetxt, "npy": np.save}[suffix]
            save_as(folder / f"{k}.{suffix}", k * np.sin(np.arange(600)))
    options = ("--all-failed", "--rate", "25600")
    template = re.search(r"Pass '(.*)'", wearcast("inspect", "rig", *options, code=2).err)[1]
    assert template == "rig/*/{unit}/{time}." + suffix
    fleet = read_fleet(template, all_failed=True, rate=25_600)
    assert (fleet.units.tolist(), fleet.lengths.tolist()) == (["B1", "B2"], [11, 3])
    assert_allclose(fleet.readings[:, 0], fleet.time / 2**0.5, rtol=0.01)  # the RMS


def test_sheets_by_a_pattern(tmp_path):
    for k, (unit, part) in enumerate(TABLE.groupby("unit")):
        with pd.ExcelWriter(tmp_path / f"{unit}.xlsx") as book:
            pd.DataFrame({"Tester": ["A7"]}).to_excel(book, sheet_name="Info", index=False)
            for rows, name in (
                ((part[:9], f"Channel_{k}"), (part[9:], f"Channel_{k}_2"))
                if k
                else [(part, "Channel_0")]
            ):
                rows.drop(columns="unit").to_excel(book, sheet_name=name, index=False)
    with pytest.raises(AmbiguousData, match=r"`sheet='Channel_\*'`"):
        read_fleet(tmp_path)
    assert_clean(read_fleet(tmp_path, sheet="channel_*"))


def test_a_folders_lists_are_no_readings_and_errors_name_the_file(tmp_path):
    save(tmp_path, "unit", "{}.csv".format, ["failed"])
    (tmp_path / "SIM-004.csv").write_text("unit,date,pressure,speed\n")
    failures = tmp_path / "failures.csv"
    TABLE.query("failed == 1")[["unit", "date"]].to_csv(failures, index=False)
    with pytest.raises(DataError, match=r"failures.csv has the columns.*`failures`"):
        read_fleet(tmp_path)
    assert_clean(read_fleet(tmp_path, failures=failures))
    assert set(tmp_path.iterdir()) == set(input_files(tmp_path, {"failures": failures}))
    with (tmp_path / "SIM-004.csv").open("a") as file:
        file.write("SIM-004,soon,1,2\n")
    with pytest.raises(DataError, match=r"SIM-004.csv, row 2, column 'date'"):
        read_fleet(tmp_path, failures=failures)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_tables(tmp_path, suffix):
    path = tmp_path / f"t.csv.{suffix}"
    TABLE.to_csv(path, index=False, sep=";", decimal=",")
    assert_clean(read_fleet(path))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DataError, match="Cannot read"):
        read_fleet(path)


FRAMES = {
    "polars": lambda: polars.from_pandas(TABLE),
    "lazy": lambda: polars.from_pandas(TABLE).lazy(),
    "arrow": lambda: pyarrow.Table.from_pandas(TABLE),
    "a level that is also a column": lambda: TABLE.set_index("unit", drop=False).set_index(
        "date", append=True
    ),
    "bytes and lists": lambda: TABLE.assign(
        raw=[bytes([255, k]) for k in TABLE.index], more=[[k] for k in TABLE.index]
    ),
    "categories": lambda: TABLE.astype("category"),
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames_keep_their_names(name):
    assert_clean(read_fleet(FRAMES[name]()))


DATES = {
    "under any name": {"measured_at": DAY.dt.strftime("%d.%m.%Y")},
    "with UTC": {"when": DAY.dt.strftime("%Y-%m-%d %H:%M:%S UTC")},
    "beside a fixed one": {"built": "2020-01-01", "seen": DAY},
    "ten digits": {"timestamp": DAY.dt.strftime("%Y%m%d%H").astype(int)},
    "twelve digits": {"time": DAY.dt.strftime("%Y%m%d%H%M").astype(int)},
    "fourteen digits": {"stamp": DAY.dt.strftime("%Y%m%d%H%M%S").astype(int)},
    "epoch seconds": {"time": (DAY - pd.Timestamp(0)).dt.total_seconds()},
    "epoch milliseconds": {"created_at": (DAY - pd.Timestamp(0)).dt.total_seconds() * 1000},
    "Excel's days": {"date": (DAY - pd.Timestamp("1899-12-30")).dt.days},
    "Excel's days, called time": {"time": (DAY - pd.Timestamp("1899-12-30")).dt.days},
    "in three columns": {"year": DAY.dt.year, "month": DAY.dt.month, "day": DAY.dt.day},
    "from and to": {"start_date": DAY - pd.Timedelta(days=1), "end_date": DAY},
}


@pytest.mark.parametrize("name", DATES)
def test_dates_are_known_by_what_they_hold(name):
    assert_clean(read_fleet(TABLE.drop(columns="date").assign(**DATES[name])[::-1]))


@pytest.mark.parametrize(
    ("name", "spelling"), [("hour", "%H"), ("Uhr", "%H:%M"), ("time", "%I:%M %p")]
)
def test_a_date_and_a_time_of_day_make_one_time(name, spelling):
    when = DAY.iloc[0] + pd.to_timedelta(8 * COUNTED["cycle"], "h")
    table = TABLE.assign(date=when.dt.strftime("%Y-%m-%d"), **{name: when.dt.strftime(spelling)})
    whole = read_fleet(TABLE.assign(date=when))
    assert_clean(read_fleet(table), whole)
    assert_clean(read_fleet(table, time=f"date,{name}"), whole)
    assert_clean(read_fleet(table, schema=Schema.of(read_fleet(table))), whole)


def test_a_timestamp_in_excels_days():
    late = DAY + pd.Timedelta(hours=6)
    days = (late - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    fleet = read_fleet(TABLE.drop(columns="date").assign(timestamp=days))
    assert_clean(fleet, read_fleet(TABLE.assign(date=late)))


def test_digits_that_may_be_epoch_time_are_refused():
    table = TABLE.assign(date=DAY.dt.strftime("%y%m%d%H%M").astype(int))
    with pytest.raises(DataError, match="`date_format`, such as %y%m%d%H%M"):
        read_fleet(table)
    assert_clean(read_fleet(table, date_format="%y%m%d%H%M"))


@pytest.mark.parametrize(
    ("table", "row", "stray"),
    [
        (TABLE, 0, pd.Timestamp(0)),
        (TABLE, 30, pd.Timestamp("2042-03-10")),
        (TABLE, 5, pd.Timestamp("2024-09-07")),
        (COUNTED, len(TABLE) - 1, 99_999),
    ],
)
def test_a_stray_time_is_refused_by_its_row(table, row, stray):
    table = table.copy()
    table.iloc[row, 1] = stray
    with pytest.raises(DataError, match=f"row {row + 1}, .* is far from the other times"):
        read_fleet(table)
    assert len(read_fleet(table.drop(row)).time) == len(table) - 1


def test_a_pause_is_no_stray():
    read_fleet(TABLE.assign(date=DAY + pd.to_timedelta(TABLE["failed"] * 200, "D")))


TAGGED = {
    "at one time": LONG,
    "with a jitter": LONG.assign(date=LONG["date"] + JITTER).query("tag != 'failed' or value"),
    "other names": LONG.rename(columns={"tag": "Messstelle", "value": "x"}),
    "with a unit of measure": LONG.assign(uom=LONG["tag"].str[0], quality="Good"),
    "the unit in the tag": LONG.assign(tag=LONG["unit"] + "." + LONG["tag"]),
}


@pytest.mark.parametrize("name", TAGGED)
def test_rows_of_tag_and_value_need_a_period(name):
    fleet = follow(TAGGED[name], "a row for each tag")
    assert_clean(fleet)
    schema = Schema.of(fleet.select(fleet.features))
    assert_clean(read_fleet(TAGGED[name], schema=schema))
    assert_clean(read_fleet(TABLE, schema=schema))


def test_the_states_of_a_machine_are_no_tags():
    state = np.random.default_rng(0).choice(["idle", "full"], len(TABLE))
    table = TABLE.drop(columns="pressure").assign(state=state, speed=(state == "full") * 900.0)
    assert read_fleet(table).features == ("speed", "state")


def test_several_rows_a_cycle_are_averaged():
    twice = pd.concat([COUNTED.assign(speed=COUNTED["speed"] + k) for k in (-3, 3)])
    assert_clean(follow(twice.sort_index(), "two different rows"), read_fleet(COUNTED))
    lives = COUNTED.assign(unit="A").drop(columns="failed")
    assert len(follow(lives, "falls back", every=1).units) == 3


def test_the_hour_that_daylight_saving_repeats():
    when = pd.date_range("2023-10-28 22:00", periods=12, freq="30min", tz="UTC")
    local = when.tz_convert("Europe/Berlin").tz_localize(None)
    table = pd.DataFrame({"unit": "T", "at": local, "a": np.arange(12.0) ** 2})
    assert follow(table, "daylight saving").readings[4:6, 0].tolist() == [26, 37]
    with pytest.raises(DataError, match=r"daylight saving.*Leave out `restarts`"):
        read_fleet(table, restarts=True)
    # With offsets, the cause is another.
    stamps = table["at"].dt.strftime("%Y-%m-%dT%H:%M+01:00")
    assert len(follow(table.assign(at=stamps), r"two different rows[^:]*'30min'").time) == 10


def test_a_period_does_not_mix_two_lives_nor_look_ahead():
    table = pd.DataFrame({"unit": "A", "hours": range(30), "a": [1] * 15 + [5] * 15})
    fleet = read_fleet(table, every=10, failures=pd.DataFrame({"unit": ["A"], "hours": [14.5]}))
    assert (fleet.readings[:, 0].tolist(), fleet.lengths.tolist()) == ([1, 1, 5, 5], [2, 2])
    assert (fleet.left[0], fleet.age.tolist()) == (4.5, [0, 10, 0, 10])
    assert fleet.until(25).time.max() == 10
    for wrong in ("1D", 0, "-1"):
        with pytest.raises(SettingError, match="a number of hours"):
            read_fleet(table, every=wrong)


def test_without_a_unit_column_each_run_is_a_unit():
    assert read_fleet(COUNTED.drop(columns="unit")).lengths.tolist() == CLEAN.lengths.tolist()
    assert len(follow(COUNTED.drop(columns=["unit", "failed"]), "`restarts`").units) == 3
    assert_clean(read_fleet(TABLE.rename(columns={"unit": "battery"})))


def test_names_that_look_alike_are_one():
    blanks = np.resize([" ", "\xa0", "\u202f", " \u200b", "  "], len(TABLE))
    fleet = read_fleet(TABLE.assign(unit="Pump" + blanks + TABLE["unit"].str[-1]))
    assert fleet.units.tolist() == ["Pump 1", "Pump 2", "Pump 3"]


@pytest.mark.parametrize("hours", [range(998, 1002), range(600, 1002), range(1000, 1400, 50)])
def test_points_that_may_mark_thousands(tmp_path, hours):
    lines = [f"A;{h:,};{h % 7}".replace(",", ".") for h in hours]
    (tmp_path / "t.csv").write_text("\n".join(["unit;hours;s", *lines]))
    assert_array_equal(follow(tmp_path / "t.csv", "decimals or thousands").time, hours)


def test_text_with_few_values_is_an_input_that_a_model_recodes():
    make = TABLE["unit"].map({"SIM-001": "Bolt 2", "SIM-002": "acme", "SIM-003": "acme"})
    make[[0, 1, 2]] = "BOLT2", None, " Bolt\xa02 "
    fleet = read_fleet(TABLE.assign(make=make, remark=[f"visit {k}" for k in TABLE.index]))
    assert fleet.categories == {"make": ("acme", "BOLT2")}
    assert_array_equal(fleet.readings[:4, 2], [1, np.nan, 1, 1])
    assert "'remark'" in fleet.origin.left_out[0]
    assert fleet.numeric().columns == CLEAN.columns
    schema = Schema.of(fleet.select(fleet.features))
    for value, code in (("bolt 2", 1), ("Crux", -1), (300, -1), (None, np.nan)):
        for data in (table := TABLE.assign(make=value), read_fleet(table)):
            assert_array_equal(read_fleet(data, schema=schema).readings[:, 2], code)


def test_attributes_join_by_unit():
    units = pd.DataFrame({"Unit": ["sim-003", "SIM-001", "SIM-009"], "age": [4, 7, 1]})
    fleet = read_fleet(TABLE, attributes=units)
    assert_array_equal(fleet.readings[fleet.first, 2], [7, np.nan, 4])
    assert "SIM-002" in fleet.origin.notes[0]
    with pytest.raises(DataError, match=r"lacks the model's column 'age'.*`attributes"):
        read_fleet(TABLE, schema=Schema.of(fleet))
    with pytest.raises(DataError, match=r"rows 1 and 3.*twice"):
        read_fleet(TABLE, attributes=units.replace("SIM-009", "SIM-003"))


@pytest.mark.parametrize(
    "name",
    [
        "event",
        "failure",
        "remaining",
        "rul",
        "hours",
        "cycle",
        "time",
        "hour",
        "id",
        "machine",
        "tag",
        "value",
        "stop",
    ],
)
def test_an_extra_column_changes_nothing_whatever_its_name(name):
    plain = TABLE.drop(columns="failed")
    schema, running = Schema.of(read_fleet(plain, all_failed=True)), read_fleet(plain)
    for values in ((TABLE.index == 9) * 1, TABLE.index % 24, "14:05", np.resize([*"ab"], len(DAY))):
        assert_clean(read_fleet(plain.assign(**{name: values}), schema=schema), running)


def test_an_outcome_that_is_new_to_the_model_still_gives_the_truth():
    table = simulate.fleet(3, life=20, running=True)
    schema = Schema.of(read_fleet(table.drop(columns="rul"), all_failed=True))
    fleet = read_fleet(table, schema=schema)
    assert_array_equal(fleet.remaining, table["rul"])
    assert not fleet.ended.any()
    assert read_fleet(table.assign(failed=table.pop("rul") * 0 + 1), schema=schema).ended.all()


def test_a_truth_without_units_is_in_natural_order_and_says_so():
    fleet = read_fleet(TABLE.replace({"SIM-001": "E10", "SIM-002": "E2", "SIM-003": "E1"}))
    ordered = with_truth(fleet, [1, 2, 10], Format())
    assert "E1, E2, E10" in ordered.origin.notes[0]
    by_name = {"E10": 10, "E1": 1, "E2": 2}
    for truth in (by_name, pd.Series(by_name), pd.Series([1, 2, 10], [19, 40, 57])):
        assert with_truth(fleet, truth, Format()).left.tolist() == [1, 2, 10]


def test_a_workbook_with_errors_and_a_list_on_another_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        TABLE.drop(columns="failed").to_excel(book, sheet_name="Log", index=False)
        TABLE.query("failed == 1").iloc[:, :2].to_excel(book, sheet_name="Failures", index=False)
        book.sheets["Log"]["C3"] = "#DIV/0!"
        book.sheets["Log"]["XFD9"].number_format = "0.0"  # a cell with a style alone
    fleet = read_fleet(path, sheet="log", failures=f"{path}#Failures")
    with pytest.raises(DataError, match=r"A list on a sheet is '.*t.xlsx#Log'.$"):
        read_fleet(path, sheet="log", failures=path)
    assert fleet.known.all() and np.isnan(fleet.readings[1, 0])
    assert "first in C3" in fleet.origin.notes[0]


def stray_cell(path, cell):
    book = openpyxl.Workbook()
    book.active.append(["unit", "cycle", "a"])
    book.active[cell] = "x"
    book.save(path)


SMALL_BUT_HUGE = {
    "wide.xlsx": lambda path: stray_cell(path, "XFD3000"),
    "long.xlsx": lambda path: stray_cell(path, "ZZ1000000"),
    "wide.parquet": lambda path: pd.DataFrame(np.zeros((2, 2001))).add_prefix("s").to_parquet(path),
    "blank.csv": lambda path: path.write_text(("1," * 999 + "1\n") * 4 + "\n" * 10**5),
    "long.csv.gz": lambda path: path.write_bytes(gzip.compress(b"1,1,1,1\n" * 6 * 10**6)),
}


@pytest.mark.parametrize("name", SMALL_BUT_HUGE)
def test_a_small_file_cannot_take_much_memory(tmp_path, name):
    SMALL_BUT_HUGE[name](tmp_path / name)
    tracemalloc.start()
    with pytest.raises(DataError, match="limit"):
        read_fleet(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


def test_what_an_input_is_taken_for(tmp_path):
    TABLE.assign(filename=[f"{k}.csv" for k in TABLE.index]).to_csv(tmp_path / "fleet.csv")
    with pytest.raises(SettingError, match=r"read as a fleet's table, since.*`rate` does not"):
        kind_of(tmp_path / "fleet.csv", {"rate": 100})
    (folder := tmp_path / "gears" / "worn").mkdir(parents=True)
    samples = pd.DataFrame({"time": np.arange(900) / 8000, "x": simulate.gearbox()[:900]})
    for table in (samples, samples[["x"]], samples.assign(time=range(900))):
        table.to_csv(folder / "a.csv", index=False)
        assert kind_of(folder.parent, {}).name == "recordings"
    (folder / "b.wav").touch()
    with pytest.raises(SettingError, match=r"read as recordings, since b.wav.*`all_failed`"):
        kind_of(folder.parent, {"all_failed": True})
    manifest = pd.DataFrame({"path": ["a.wav", "b.wav"], "unit": 1, "time": [0, 10]})
    assert kind_of(manifest, {"rate": 100, "restarts": True}).measured
    assert kind_of(manifest.assign(label="worn"), {}).name == "recordings"


CELLS = ["", "0", "1", "2", "-1", "2.5", "x", "seal", "2024-01-01", "2024-01-02 06:00", "14:05"]
NAMES = [
    *COUNTED,
    "date",
    "hour",
    "rul",
    "replaced",
    "tag",
    "value",
    "start",
    "stop",
    "failure_mode",
]


def tables(names):
    def rows(header):
        cell = st.sampled_from(CELLS[1:4]) | st.sampled_from(CELLS)
        columns = {name: st.lists(cell, min_size=1, max_size=3) for name in header}
        return st.fixed_dictionaries(columns).map(
            lambda cells: pd.DataFrame({name: np.resize(v, 6) for name, v in cells.items()})
        )

    return st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True).flatmap(rows)


def test_any_table_and_options_give_a_fleet_or_one_of_our_errors():
    fleets = []

    @settings(max_examples=100)
    @given(
        table=tables(NAMES),
        clock=st.sampled_from([{}, {"cycle": [1, 2, 3, 1, 2, 3]}, {"date": list(DAY[:6])}]),
        options=st.fixed_dictionaries(
            {},
            optional={
                "failures": tables(["unit", "cycle", "date", "part"]),
                "attributes": tables(["unit", "make"]),
                "every": st.sampled_from([1, 2, "1D"]),
                "as_of": st.sampled_from([2, "2024-03-04"]),
                "fails_at": st.just("b>=2"),
                "restarts": st.booleans(),
                "all_failed": st.booleans(),
            },
        ),
    )
    def attempt(table, clock, options):
        try:
            fleet = read_fleet(table.assign(b=[0, 1, 3, 0, np.nan, 2], **clock), **options)
        except WearcastError:
            return
        assert fleet.lengths.min() > 0 and fleet.lengths.sum() == len(fleet.readings) <= 6
        assert (fleet.elapsed[fleet.position > 0] > 0).all()
        assert np.isfinite(fleet.age).all() and (fleet.left >= 0).all()
        fleets.append(fleet)

    attempt()
    assert len(fleets) >= 5  # refusing every table would not do
