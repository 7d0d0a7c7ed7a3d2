"""Tables as people save them give the same fleet, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wearcast.data import simulate
from wearcast.data.files import sheet as sheets
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.fleet.schema import Schema
from wearcast.errors import DataError, WearcastError

TABLE = (
    simulate.fleet(3, life=60)
    .drop(columns="rul")
    .assign(unit=lambda t: t["unit"].str[-1].astype(int))
)
CLEAN = read_fleet(TABLE)
CSV = TABLE.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        fleet = read_fleet(tmp_path / "t.csv", **options)
        return fleet.select(fleet.features)

    return read


def assert_clean(fleet):
    assert list(fleet.units) == ["1", "2", "3"]
    assert_array_equal(fleet.age, CLEAN.age)
    assert_allclose(fleet.readings, CLEAN.readings, rtol=1e-12)


VARIANTS = {
    "crlf and a mark": "\ufeff" + CSV.replace("\n", "\r\n"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "blanks after commas": CSV.replace(",", ", "),
    "aligned": TABLE.to_string(index=False),
    "as NASA": TABLE.to_csv(index=False, header=False, sep=" ").replace("\n", "  \n"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "no header": TABLE.to_csv(index=False, header=False, sep=";"),
    "numbered header": TABLE.set_axis(range(TABLE.shape[1]), axis=1).to_csv(index=False),
    "upper case": CSV.upper(),
    "title": "Fleet export, plant 2\nRows,180\n\n" + CSV,
    "padded title": "Fleet export" + "," * 9 + "\n" + "," * 9 + "\n" + CSV,
    "units": CSV.replace("\n", "\n,,%,K,bar,rpm,kg,g,l,V\n", 1),
    "empty rows": CSV.replace("\n2,", "\n\n,,,,,,,,,\n2,", 1) + "\n\n",
    "empty columns": CSV.replace("\n", ",,\n"),
    "header again": CSV.replace("\n2,", "\n" + CSV.split("\n")[0] + "\n2,", 1),
    "index": TABLE.to_csv(),
    "index without a heading": TABLE.to_csv(index_label=False),
    "shuffled": TABLE.sample(frac=1, random_state=0).to_csv(),
    "a row twice": CSV + CSV.split("\n")[5],
    "float ids": TABLE.astype(float).to_csv(index=False),
    "thousands": TABLE.assign(speed=TABLE["speed"].map("{:,.4f}".format)).to_csv(index=False),
    "semicolons in a cell": TABLE.assign(site="north; hall 2").to_csv(index=False),
    "blanks after signs": TABLE.assign(speed=TABLE["speed"].map("+ {}".format)).to_csv(index=False),
    "unknown name for the time": CSV.replace("cycle", "Zyklus"),
    "unknown names": CSV.replace("unit,cycle", "机组,循环"),
    "numbers as names": TABLE.set_axis(
        ["Engine_ID", "Time in cycles", "TRA ", *range(1, 8)], axis=1
    ).to_csv(index=False),
    "a text column": TABLE.assign(site="north, hall 2").to_csv(index=False),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_fleet(read, name):
    assert_clean(read(VARIANTS[name]))


def test_excel_parquet_and_frames(tmp_path):
    TABLE.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    TABLE.to_parquet(tmp_path / "t.parquet")
    for source in (
        tmp_path / "t.xlsx",
        tmp_path / "t.parquet",
        TABLE.to_numpy(),
        TABLE.set_index(["unit", "cycle"]),
    ):
        assert_clean(read_fleet(source))


def with_cell(text):
    table = TABLE.astype({"speed": object})
    table.loc[6, "speed"] = text
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (with_cell("ERR"), r"row 8, column 'speed': 'ERR'.*--missing", {"missing": "ERR"}),
        (with_cell("inf"), r"row 8, column 'speed': 'inf'.*--missing", {"missing": "inf"}),
        (CSV.replace("speed", "转速").encode("gbk"), "--encoding", {"encoding": "gbk"}),
        (CSV.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (
            TABLE.assign(hours=TABLE["cycle"] * 2).to_csv(index=False),
            "--time",
            {"time": "cycle", "ignore": "hours"},
        ),
        (
            TABLE.rename(columns={"unit": "who"}).iloc[:, ::-1].to_csv(index=False),
            "--unit",
            {"unit": "WHO"},
        ),
        ("unit;cycle;a\n1;1;1,234\n1;2;2,345\n", "--decimal", {"decimal": ","}),
        (
            "unit,date,a\n1,01/02/2024,1\n1,02/02/2024,2\n",
            "--date-format",
            {"date_format": "%d/%m/%Y"},
        ),
        (CSV + "1,3" + ",1" * 8, r"rows 4 and \d+: two different.*--restarts", {"restarts": True}),
        (CSV.replace(",voltage", ""), "header names 9 columns", None),
        (CSV + "3,99,1,1\n", "has 4 cells", None),
        (CSV + "3,99" + ",1" * 12, "Expected 10 fields", None),
        (CSV + ",99" + ",1" * 8, "the unit is missing", None),
        (CSV.replace("speed", "Load"), "two columns named", None),
        ("unit,cycle,a\nA,1,1\na,2,2\n", "one unit or two", None),
        (
            TABLE.drop(columns="cycle").to_csv(index=False, header=False),
            "--unit and --time",
            {"unit": 1},
        ),
        ("", "no rows", None),
        ("unit,cycle,a\n", "no rows", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_the_place_and_the_option_that_resolves_it(read, content, message, remedy):
    with pytest.raises(DataError) as refusal:
        read(content)
    assert re.search(message, refusal.value.args[0])  # as the command prints it
    if remedy:
        assert read(content, **remedy).units[0] == "1"


def test_an_empty_cell_between_tabs_keeps_its_place(read):
    assert np.argwhere(np.isnan(read(with_cell("").replace(",", "\t")).readings)).tolist() == [
        [6, 3]
    ]


def test_units_keep_their_names(read):
    assert list(read("unit,cycle,a\n007,1,1\n7,1,2\nNA,1,3\n10,1,4\n").units) == [
        "007",
        "7",
        "10",
        "NA",
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%d %b %Y",
        "%Y%m%d",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_become_days(read, spelling):
    dates = pd.Timestamp("2024-02-01") + pd.to_timedelta(2 * TABLE["cycle"], "D")
    fleet = read(
        TABLE.drop(columns="cycle").assign(date=dates.dt.strftime(spelling)).to_csv(index=False)
    )
    assert_array_equal(fleet.origin.clock.show(fleet.time), dates)
    assert_array_equal(fleet.age, 2 * (CLEAN.age - 1))


def test_without_a_time_column_the_row_order_serves_and_is_named(read):
    fleet = read(TABLE.drop(columns="cycle").to_csv(index=False))
    assert_clean(fleet)
    assert "order of each unit's rows" in fleet.origin.notes[0]


def test_hours_that_are_no_clock_are_not_taken_for_one():
    dates = pd.Timestamp("2024-02-01") + pd.to_timedelta(TABLE["cycle"], "D")
    hours = np.random.default_rng(0).uniform(0, 24, len(TABLE))
    table = TABLE.drop(columns="cycle").assign(date=dates, hours=hours)
    fleet = read_fleet(table)
    assert "hours" in fleet.features and "different orders" in fleet.origin.notes[0]
    assert_array_equal(fleet.age, CLEAN.age - 1)


def test_a_model_remembers_what_was_ignored_and_what_marks_a_gap():
    table = TABLE.assign(failure="unknown", speed=TABLE["speed"].mask(TABLE.index == 3, -999))
    trained = read_fleet(table, ignore="failure", missing=-999)
    again = read_fleet(table, schema=Schema.of(trained))
    assert np.argwhere(np.isnan(again.readings)).tolist() == [[3, 3]]


def test_limits(read, monkeypatch):
    for limit in ("MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS"):
        with monkeypatch.context() as patch, pytest.raises(DataError, match="limit"):
            patch.setattr(sheets, limit, 5)
            read(CSV)


def test_columns_match_by_name_or_else_by_position():
    schema = Schema.of(CLEAN)
    other = (
        TABLE.iloc[:, ::-1]
        .rename(columns=str.upper)
        .assign(hours=7, extra=["ERR"] + [1] * (len(TABLE) - 1))
    )
    assert_clean(read_fleet(other, schema=schema))
    assert "by position" in read_fleet(TABLE.to_numpy(), schema=schema).origin.notes[0]
    swapped = TABLE.to_numpy()[:, [0, 1, 2, 4, 3, 5, 6, 7, 8, 9]]
    refusals = {
        "lacks the model's column 'speed'": TABLE.drop(columns="speed"),
        "check their order": swapped,
        "has 7 columns of readings": TABLE.to_numpy()[:, :-1],
        "time in cycles": TABLE.rename(columns={"cycle": "hours"}),
    }
    for message, table in refusals.items():
        with pytest.raises(DataError, match=message):
            read_fleet(table, schema=schema)


@given(
    lengths=st.lists(st.integers(2, 12), min_size=1, max_size=4),
    seed=st.integers(0, 10**6),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    title=st.sampled_from(["", "Export\n", "Export of 2024\n\n"]),
    prefix=st.sampled_from(["", "0", "é-", "a b"]),
)
def test_any_saved_table_reads_back(read, lengths, seed, dialect, title, prefix):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"unit": np.repeat([f"{prefix}{k}" for k in range(len(lengths))], lengths)}
    )
    table["hours"] = table.groupby("unit").cumcount() * 2.5
    table[["a", "b"]] = rng.normal(size=(len(table), 2)) * 10.0 ** rng.integers(-9, 9, 2)
    fleet = read(
        title
        + table.sample(frac=1, random_state=seed).to_csv(
            index=False, sep=dialect[0], decimal=dialect[1]
        ),
        keep="a,b",
    )
    assert list(fleet.units[fleet.life]) == list(table["unit"])
    assert_allclose(np.column_stack([fleet.time, fleet.readings]), table.iloc[:, 1:], rtol=1e-7)


CELLS = [
    "",
    "1",
    "2",
    "0",
    "-1",
    "1.5",
    "1,5",
    "1e999",
    "nan",
    "x",
    '"',
    " ",
    "2024-01-01",
    "01/02/03",
    "true",
    "\0",
    "unit",
]


def test_any_text_gives_a_fleet_or_one_of_our_errors(read):
    fleets = []

    @settings(max_examples=200)
    @given(
        header=st.lists(
            st.sampled_from(["unit", "cycle", "date", "rul", "failed", "load", "a", ""]),
            max_size=5,
            unique=True,
        ),
        rows=st.lists(
            st.lists(st.sampled_from(CELLS[1:4]) | st.sampled_from(CELLS), min_size=4, max_size=5),
            max_size=6,
        ),
        separator=st.sampled_from(",; \t"),
        tidy=st.booleans(),
    )
    def attempt(header, rows, separator, tidy):
        header = ["unit", *header][:4] if tidy else header
        try:
            fleet = read(
                "\n".join(
                    separator.join(row[: len(header)] if tidy else row) for row in [header, *rows]
                )
            )
        except WearcastError as error:
            assert re.search(r"t\.csv", str(error))
        else:
            assert fleet.lengths.sum() == len(fleet.readings) <= len(rows) + 1
            assert (fleet.elapsed[fleet.position > 0] > 0).all()
            assert not np.isinf(fleet.readings).any() and np.isfinite(fleet.remaining).all()
            fleets.append(fleet)

    attempt()
    assert len(fleets) >= 5  # refusing every text would not do


def test_public_copies_of_fd001_read_as_nasas(real_data):
    files = sorted(
        path for path in (real_data.parent / "inputs").glob("*.*") if path.suffix != ".md"
    )
    if not files:
        pytest.skip("there is no folder `inputs` beside WEARCAST_DATA")
    nasa = read_fleet("FD001")
    for path in files:
        fleet = read_fleet(
            path, schema=Schema.of(nasa), encoding="gbk" if "gbk" in path.name else None
        )
        assert (list(fleet.units), list(fleet.lengths)) == (["1", "2", "3"], [192, 287, 179]), path
        assert_allclose(fleet.readings, nasa.readings[:658], rtol=1e-12)
