"""Writing files so that a crash loses nothing."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from .errors import OutputError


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
