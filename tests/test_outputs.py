"""Results reach odd destinations, or fail with one of our errors."""

import errno
import io
import os
import pickle
import sys
from pathlib import Path

import pytest

from wearcast.commands import printing
from wearcast.errors import DataError, OutputError
from wearcast.outputs import check_outputs, write_atomically

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /dev")


def test_a_letter_that_the_output_lacks_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    printing.say("é σ")
    assert stream.buffer.getvalue().strip() == b"\xe9 \\u03c3"


@needs_linux
def test_a_full_standard_output(monkeypatch):
    with Path("/dev/full").open("w") as full, pytest.raises(OutputError, match="No space"):
        monkeypatch.setattr(sys, "stdout", full)
        printing.say("result")


@needs_linux
def test_a_pipe_is_written_through_its_name():
    reader, writer = os.pipe()
    check_outputs([path := Path(f"/dev/fd/{writer}")])
    write_atomically(path, "result")
    assert os.read(reader, 99) == b"result"
    os.close(reader)
    os.close(writer)


def test_a_loop_of_links(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    for write in (lambda: check_outputs([loop]), lambda: write_atomically(loop, "result")):
        with pytest.raises(OutputError, match="symbolic links"):
            write()


def test_a_file_that_is_mounted_by_itself_is_written_in_place(tmp_path, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    (tmp_path / "out").write_text("earlier")
    monkeypatch.setattr(Path, "replace", busy)
    write_atomically(tmp_path / "out", "result")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["result"]


@pytest.mark.parametrize(
    ("option", "keyword"),
    [
        ("--all-failed", "`all_failed`"),
        ("--time 'hours'", "`time='hours'`"),
        ("--every 7D", "`every='7D'`"),
        ("--decimal ,", "`decimal=','`"),
        ("--missing='-999'", "`missing='-999'`"),
        ("--set normal=0.6", "`normal=0.6`"),
        ("--from DATE", "`start=DATE`"),
    ],
)
def test_a_message_names_keywords_in_python_and_leaves_the_users_text(option, keyword):
    error = DataError(f"pump --unit 3.csv is odd. Pass `{option}`.")
    assert error.args[0] == f"pump --unit 3.csv is odd. Pass {option}."
    assert str(error) == f"pump --unit 3.csv is odd. Pass {keyword}."
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
