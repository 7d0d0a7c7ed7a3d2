"""Safetensors files with a JSON header and a checksum over both: models and checkpoints."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import ModelFileError
from ..outputs import write_atomically

Header = dict[str, Any]  # JSON
Tensors = dict[str, np.ndarray]


def digest(description: object, arrays: Iterable[np.ndarray]) -> str:
    """A checksum of a value that JSON can hold, and of arrays."""
    sha = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        sha.update(f"{array.dtype}{array.shape}".encode())
        sha.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def save_sealed(path: str | Path, header: Header, tensors: Tensors) -> None:
    """Write tensors and a JSON header, with a checksum over both."""
    tensors = {name: np.array(tensors[name], order="C") for name in sorted(tensors)}
    sealed = json.dumps(header | {"sha256": digest(header, tensors.values())})
    write_atomically(path, safetensors.numpy.save(tensors, {"wearcast": sealed}))


def load_sealed(path: str | Path, what: str, version: int) -> tuple[Header, Tensors]:
    """Read back a file of the format `what`, up to `version`."""
    if not Path(path).is_file():
        raise ModelFileError(f"There is no {what} file at {path}.")
    if not os.access(path, os.R_OK):
        raise ModelFileError(f"Cannot read {path}: permission denied.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["wearcast"])
            if header["format"] != what:
                raise ModelFileError(f"{path} is a {header['format']}, not a {what}.")
            if header["version"] > version:
                raise ModelFileError(
                    f"{path} has format version {header['version']}, and this wearcast reads up "
                    f"to {version}. Upgrade wearcast."
                )
            tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except (
        safetensors.SafetensorError,
        OSError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise ModelFileError(
            f"{path} is not a whole wearcast {what}: it is cut short, or another program wrote "
            "it. Copy it again, or train again."
        ) from error
    if header.pop("sha256", None) != digest(header, tensors.values()):
        raise ModelFileError(
            f"{path} is damaged: its checksum fails. Copy it again, or train again."
        )
    return header, tensors
