"""Following one unit row by row, at a cost that does not grow with its history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..data.fleet.fleet import Fleet
from ..data.fleet.rows import ParsedRow, Row, RowReader, extend
from ..errors import DataError, ModelFileError
from ..training.sealed import Tensors, load_sealed, save_sealed
from .method import Figures

FORMAT, VERSION = "tracker", 1  # of the file that holds a tracker's state


@dataclass
class Tracker:
    """Follows one unit. It keeps the life's first and latest rows, and the model's memory."""

    reader: RowReader
    kept: tuple[int, int]  # how many of a life's first rows, and of its latest, the model needs
    # Gives the answer at the last of those rows. It may keep arrays, such as an LSTM's state, in
    # the dictionary that it is passed, which is empty at the start of a life.
    answer: Callable[[Fleet, Tensors], Figures]
    identity: str  # a digest that tells the model from any other
    measure: Callable[[Any], Row] | None = None  # turns a recording into a row of readings

    _last: ParsedRow | None = None
    _rows: np.ndarray = field(default_factory=lambda: np.empty(0))
    _memory: Tensors = field(default_factory=dict)

    def update(self, row: Row | str | Path, time: object = None) -> Figures:
        """Read one row, and answer as `predict` would for the table up to it.

        Args:
            row: A row of the table, by name; or the readings in the order of the model's columns.
                For a model of recordings: a file, its samples, or a row of a manifest.
            time: Instead of the row's own. Without either, it is one step after the last.
        """
        if self.measure:
            row = self.measure(row)
        elif isinstance(row, str | Path):
            raise DataError("The model was trained on a table: give a row, and not a file.")
        new, schema = self.reader.read(row, time, self._last), self.reader.schema
        earlier = self._rows.reshape(-1, 2 + len(schema.columns))  # time, age and the readings
        rows, life = extend(schema, earlier, new, *self.kept)
        memory = {} if new.starts_life else dict(self._memory)
        answer = self.answer(life, memory)
        # Only now, so that a row which is refused changes nothing.
        self._last, self._rows, self._memory = new, rows, memory
        return answer

    def save(self, path: str | Path) -> None:
        """Write the state, from which `model.track(resume=path)` goes on."""
        save_states(path, {"": self})

    def resume(self, path: str | Path | None) -> "Tracker":
        """Go on from a saved state, if a file is given."""
        load_states(path, {"": self})
        return self


def save_states(path: str | Path, trackers: dict[str, Tracker]) -> None:
    """One file for several trackers. Each one's key stands before the names of what it holds."""
    header = {"format": FORMAT, "version": VERSION}
    tensors: Tensors = {}
    for key, tracker in trackers.items():
        last = msgspec.json.encode(tracker._last, enc_hook=_plain).decode()
        header |= {f"{key}model": tracker.identity, f"{key}last": last}
        tensors |= {
            key + name: a for name, a in (tracker._memory | {"rows": tracker._rows}).items()
        }
    save_sealed(path, header, tensors)


def load_states(path: str | Path | None, trackers: dict[str, Tracker]) -> None:
    if path is None:
        return
    header, tensors = load_sealed(path, FORMAT, VERSION)
    for key, tracker in trackers.items():
        if header.get(f"{key}model") != tracker.identity:
            raise ModelFileError(
                f"{path} is the state of another model. Start a new tracker, and give it the "
                "unit's rows again."
            )
        tracker._last = msgspec.json.decode(header[f"{key}last"], type=ParsedRow | None)
        tracker._rows = tensors.pop(f"{key}rows")
        tracker._memory = {
            name.removeprefix(key): a for name, a in tensors.items() if name.startswith(key)
        }


def _plain(cell: object) -> object:
    """NumPy's numbers as Python's, and a date or pandas' NA as the text that a table would hold."""
    return cell.item() if isinstance(cell, np.number | np.bool_) else str(cell)
