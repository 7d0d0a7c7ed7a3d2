"""MOVED to tracker.py."""

from pathlib import Path

import msgspec
import numpy as np

from ..data.fleet.rows import Reading
from ..errors import ModelFileError
from ..training.sealed import Tensors, load_sealed, save_sealed

FORMAT, VERSION = "tracker", 1


def save_state(path: str | Path, model: str, last: Reading | None, tensors: Tensors) -> None:
    """`model` is a digest that tells it from any other."""
    row = msgspec.json.encode(last, enc_hook=_plain).decode()
    save_sealed(path, {"format": FORMAT, "version": VERSION, "model": model, "last": row}, tensors)


def load_state(path: str | Path, model: str) -> tuple[Reading | None, Tensors]:
    header, tensors = load_sealed(path, FORMAT, VERSION)
    if header.get("model") != model:
        raise ModelFileError(
            f"{path} is the state of another model. Start a new tracker, and give it the unit's "
            "rows again."
        )
    return msgspec.json.decode(header["last"], type=Reading | None), tensors


def _plain(cell: object) -> object:
    """NumPy's numbers as Python's, and a date or pandas' NA as the text that a table would hold."""
    return cell.item() if isinstance(cell, np.number | np.bool_) else str(cell)
