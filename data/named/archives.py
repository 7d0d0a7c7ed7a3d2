"""Named data sets: found as an archive or unpacked, downloaded when missing, always checked."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ...errors import DataError

HEADERS = {"User-Agent": "wearcast"}  # Zenodo has refused the default one of requests


def data_folder() -> Path:
    return Path(
        os.environ.get("WEARCAST_DATA") or platformdirs.user_cache_path("wearcast") / "data"
    )


def read_checksums(name: str) -> dict[str, str]:
    """By member, from a list beside this module in the format of sha256sum."""
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return {member: digest for digest, member in (line.split("  ") for line in lines)}


@dataclass(frozen=True)
class Archive:
    name: str
    urls: tuple[str, ...]
    checksums: dict[str, str]  # by member: mirrors repack the archive, so its own sum varies

    @contextmanager
    def files(self, *members: str) -> Iterator[list[Path]]:
        """Paths of the members, valid within the block."""
        folder = data_folder()
        for root in (folder, folder / Path(self.name).stem):
            if all((root / member).is_file() for member in members):
                for member in members:
                    with _reading(root / member):
                        self._check(member, (root / member).read_bytes(), root / member)
                yield [root / member for member in members]
                return
        if not (folder / self.name).exists():
            self._download(folder)
        with tempfile.TemporaryDirectory() as scratch:
            paths = [Path(scratch, Path(member).name) for member in members]
            for path, content in zip(paths, self._unpack(folder / self.name, members), strict=True):
                path.write_bytes(content)
            yield paths

    def at_hand(self, member: str) -> bool:
        """Can it be had without a download?"""
        places = (self.name, member, f"{Path(self.name).stem}/{member}")
        return any((data_folder() / place).is_file() for place in places)

    def _unpack(self, path: Path, members: tuple[str, ...]) -> Iterator[bytes]:
        try:
            with _reading(path), zipfile.ZipFile(path) as archive:
                for member in members:
                    inside = [n for n in archive.namelist() if f"/{n}".endswith(f"/{member}")]
                    yield self._check(member, archive.read(inside[0]), path)
        except (zipfile.BadZipFile, zlib.error, IndexError, OSError, EOFError) as error:
            raise DataError(
                f"{path} is not a whole copy of {self.name}. Delete it, and run again."
            ) from error

    def _check(self, member: str, content: bytes, path: Path) -> bytes:
        if hashlib.sha256(content).hexdigest() != self.checksums[member]:
            raise DataError(
                f"{path}: the checksum of {member} is not the original's. Delete it, and run again."
            )
        return content

    def _download(self, folder: Path) -> None:
        import pooch

        reason = ""
        for url in self.urls:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    draft = Path(scratch, self.name)
                    pooch.HTTPDownloader(timeout=30, headers=HEADERS)(url, draft, None)
                    for _ in self._unpack(draft, tuple(self.checksums)):
                        pass  # each member is checked as it is read
                    draft.replace(folder / self.name)
                    return
            except DataError:
                reason = "what arrived was damaged"
            except OSError as error:  # also covers the errors of requests
                answer = getattr(error, "response", None)
                reason = error.strerror or type(error).__name__
                reason = reason if answer is None else f"HTTP {answer.status_code} {answer.reason}"
        raise DataError(
            f"Cannot download {self.name} ({reason}). Get it from {self.urls[0]} and put it, "
            f"or its unpacked files, in {folder}; or set WEARCAST_DATA to the folder that holds it."
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror}. Allow it, or set WEARCAST_DATA to another "
            "folder."
        ) from error
