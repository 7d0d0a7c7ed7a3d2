"""A folder's small files are parsed together, and must read as they do one by one."""

import pandas as pd
import pytest

from wearcast.data.files import folders, sources
from wearcast.data.options import Format
from wearcast.errors import DataError

HEAD = "Plant 7\nhours;state;level\n"
USUAL = HEAD + "1;on;0,5\n2;off;1,25\n"
ODD = {
    "the usual": USUAL,
    "no last line end": USUAL.rstrip(),
    "CR LF": USUAL.replace("\n", "\r\n"),
    "CR": USUAL.replace("\n", "\r"),
    "empty rows": HEAD + "\n1;on;0,5\n;;\n2;off;1,25\n\n\n",
    "no rows": HEAD,
    "decimal points": HEAD + "1;on;0.5\n2;off;1.250\n",
    "a row of units": HEAD + "h;-;mm\n1;on;0,5\n2;off;1,25\n",
    "a cell of two lines": HEAD + '1;"on\nagain";0,5\n2;off;1,25\n',
    "a short row": USUAL + "3;0,5\n4;on;0,5\n5;on;0,5\n",
    "another column": "hours;state;level;more\n1;on;0,5;3\n2;off;1,25;4\n",
}


def read(folder):
    try:
        sheet = sources.read_sheet(folder, Format())
    except DataError as error:
        return str(error)
    places = [sheet.where(row) for row in range(len(sheet.cells))]
    return places, sheet.notes, sheet.numbers("level").tolist(), sheet.text("state").tolist()


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("odd", ODD)
def test_one_odd_file_among_others(tmp_path, monkeypatch, odd, place):
    for k in range(5):
        (tmp_path / f"{k}.csv").write_bytes((ODD[odd] if k == place else USUAL).encode())
    together = read(tmp_path)
    monkeypatch.setattr(folders, "MOST_FILES", 1)
    assert together == read(tmp_path)


def test_a_partitions_files_take_two_parses(tmp_path, monkeypatch):
    for k in range(40):
        (folder := tmp_path / f"unit={k // 20}").mkdir(exist_ok=True)
        (folder / f"{k}.csv").write_text(USUAL)
    parses, parse = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: parses.append(a) or parse(*a, **k))
    sheet = sources.read_sheet(tmp_path, Format())
    assert sheet.cells["unit"].tolist() == ["0"] * 40 + ["1"] * 40 and len(parses) == 4
    assert sheet.where(43).endswith("unit=1/21.csv, row 4")


def test_a_clean_csv_is_parsed_once(wearcast, monkeypatch, failed):
    failed.to_csv("fleet.csv", index=False)
    parses, parse = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: parses.append(a) or parse(*a, **k))
    assert wearcast("inspect", "fleet.csv", "--json").json["rows"] == len(failed)
    assert len(parses) == 1


def test_a_point_that_may_mark_thousands_is_still_refused(tmp_path):
    (tmp_path / "1.csv").write_text("hours;level\n10;3\n20;4\n30;5\n")
    (tmp_path / "2.csv").write_text("hours;level\n1.000;3\n1.010;4\n1.020;5\n")
    assert "2.csv: the point in '1.000' may mark" in read(tmp_path)
