import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from wearcast.data.fleet.reading import read_fleet
from wearcast.data.named.archives import Archive
from wearcast.data.vibration.reading.recordings import find_recordings
from wearcast.errors import DataError

SUMS = {"part/a.txt": hashlib.sha256(b"right").hexdigest()}


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("deeper/part/a.txt", content)
    return buffer.getvalue()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WEARCAST_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return tmp_path / "data"


class Choosy(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "python-requests" in self.headers["User-Agent"]:
            self.send_error(403)
        else:
            super().do_GET()


@pytest.fixture
def served(tmp_path):
    for name, content in {
        "good": zipped(b"right"),
        "wrong": zipped(b"wrong"),
        "cut": zipped(b"right")[:50],
    }.items():
        (tmp_path / name).write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(Choosy, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda *names: Archive(
            "set.zip",
            tuple(f"http://127.0.0.1:{server.server_port}/{name}" for name in names),
            SUMS,
        )
        server.shutdown()


def content(archive):
    with archive.files("part/a.txt") as (path,):
        return path.read_bytes()


def test_a_download_moves_on_to_a_mirror_and_is_kept(folder, served):
    assert content(served("absent", "wrong", "good")) == b"right"
    assert content(served("absent")) == b"right"


@pytest.mark.parametrize("name", ["wrong", "cut", "absent"])
def test_a_broken_download_says_where_to_put_the_file_and_leaves_nothing(folder, served, name):
    with pytest.raises(DataError, match=f"Cannot download set.zip.*in {folder}"):
        content(served(name))
    assert not list(folder.iterdir())


def test_a_refused_download_gives_the_status(folder, served):
    with pytest.raises(DataError, match="HTTP 404"):
        content(served("absent"))


def test_unpacked_files_serve_and_are_checked(folder, served):
    (folder / "part").mkdir(parents=True)
    (folder / "part/a.txt").write_bytes(b"right")
    assert content(served("absent")) == b"right"
    (folder / "part/a.txt").write_bytes(b"wrong")
    with pytest.raises(DataError, match="checksum"):
        content(served("absent"))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("FD001", (100, 20_631, 100, 13_096)), ("fd004", (249, 61_249, 248, 41_214))],
)
def test_cmapss_by_name(real_data, name, sizes):
    train, test = read_fleet(name), read_fleet(name, "test")
    assert (len(train.units), len(train.time), len(test.units), len(test.time)) == sizes
    assert len(train.features) == 24 and not train.left.any() and test.left.min() > 0


def test_spectraquest_by_name(real_data):
    test = find_recordings("spectraquest", "test")
    assert {r.group for r in test} == {"load 60", "load 70", "load 80", "load 90"}
    assert [len(r.open().names) for r in test] == [4] * 8
