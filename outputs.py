"""Writing files so that a crash loses nothing."""

import errno
import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .errors import OutputError


def write_atomically(path: str | Path, content: bytes | str) -> None:
    """Afterwards the file holds either all of the new content or all of the old."""
    content = content.encode() if isinstance(content, str) else content
    try:
        if _is_stream(Path(path)):
            with Path(path).open("ab") as file:  # what a shell has sent there stays
                file.write(content)
        else:
            _replace(_target(Path(path)), content)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from error


def _replace(target: Path, content: bytes) -> None:
    draft = _draft(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # a private file stays private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            draft.unlink(missing_ok=True)
            raise
        _overwrite(target, content, draft)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _overwrite(target: Path, content: bytes, draft: Path) -> None:
    """A file that is mounted into a container cannot be replaced. The draft guards the result."""
    try:
        target.write_bytes(content)
    except OSError as error:
        raise OutputError(
            f"Cannot write {target}: {error.strerror}. The result is in {draft}."
        ) from error
    draft.unlink()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    """Before any long work: can each output be written, and is it no input or other output?"""
    sources = [Path(path) for path in inputs if path and Path(path).exists()]
    seen = set()
    for path in filter(None, outputs):
        try:
            target = _target(path)
            if target in seen or (target.exists() and any(map(target.samefile, sources))):
                raise OutputError(
                    f"{path} is also an input or another output: choose another name."
                )
            seen.add(target)
            if target.is_dir():
                raise OutputError(f"{path} is a folder: give the name of a file.")
            if not _is_stream(path):
                _try_writing(target)
        except OSError as error:
            raise OutputError(
                f"Cannot write {path}: {error.strerror}. Choose another place."
            ) from error


def _try_writing(target: Path) -> None:
    draft = _draft(target)
    draft.touch(exist_ok=False)
    draft.unlink()
    if target.exists() and hasattr(os, "statvfs") and os.statvfs(target).f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))  # mounted by itself, read-only


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def _is_stream(path: Path) -> bool:
    """A pipe, a device such as /dev/null, or whatever standard output is: none may be replaced."""
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode
        return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or path.match("/dev/std*")
    return False


def _target(path: Path) -> Path:
    """The file behind any links. A loop of them is an OSError."""
    with suppress(FileNotFoundError):
        path.stat()
    return path.resolve()


def _draft(target: Path) -> Path:
    return target.with_name(f".wearcast-{secrets.token_hex(6)}.part")
