"""Writing files so that a crash loses nothing, and sealed safetensors files."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import ModelFileError, OutputError


def write_atomically(path: str | Path, content: bytes | str) -> None:
    """Afterwards the file holds either all of the new content or all of the old."""
    target = Path(path).resolve()  # write through a link
    content = content.encode() if isinstance(content, str) else content
    draft = _draft(target)
    try:
        if target.is_char_device() or target.is_fifo():  # /dev/null must not be replaced
            target.write_bytes(content)
            return
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # a private file stays private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from error
    finally:
        if draft.exists():
            draft.unlink()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    """Before any long work: can each output be written, and is it no input or other output?"""
    sources = [Path(path) for path in inputs if path and Path(path).exists()]
    seen = set()
    for path in filter(None, outputs):
        target = path.resolve()
        if target in seen or (target.exists() and any(map(target.samefile, sources))):
            raise OutputError(f"{path} is also an input or another output: choose another name.")
        seen.add(target)
        if target.is_dir():
            raise OutputError(f"{path} is a folder: give the name of a file.")
        if target.is_char_device() or target.is_fifo():
            continue
        try:
            draft = _draft(target)
            draft.touch(exist_ok=False)
            draft.unlink()
        except OSError as error:
            raise OutputError(
                f"Cannot write {path}: {error.strerror}. Choose another place."
            ) from error


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def _draft(target: Path) -> Path:
    return target.with_name(f".wearcast-{secrets.token_hex(6)}.part")


def digest(description: Any, arrays: Iterable[np.ndarray]) -> str:
    sha = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        sha.update(f"{array.dtype}{array.shape}".encode())
        sha.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def save_sealed(path: str | Path, header: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    """Write tensors and a JSON header, with a checksum over both."""
    tensors = {name: np.array(tensors[name], order="C") for name in sorted(tensors)}
    sealed = json.dumps(header | {"sha256": digest(header, tensors.values())})
    write_atomically(path, safetensors.numpy.save(tensors, {"wearcast": sealed}))


def load_sealed(path: str | Path, what: str, version: int) -> tuple[dict, dict[str, np.ndarray]]:
    """Read back a file of the format `what`, up to `version`."""
    if not Path(path).is_file():
        raise ModelFileError(f"There is no {what} file at {path}.")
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
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path} is not a whole wearcast {what}: it is cut short, or another program wrote "
            "it. Copy it again, or train again."
        ) from error
    if header.pop("sha256", None) != digest(header, tensors.values()):
        raise ModelFileError(
            f"{path} is damaged: its checksum fails. Copy it again, or train again."
        )
    return header, tensors
