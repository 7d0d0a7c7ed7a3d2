"""NASA's C-MAPSS turbofan data (A. Saxena and K. Goebel, 2008), subsets FD001 to FD004."""

import hashlib
from pathlib import Path

from .archives import Archive, read_checksums

NAMES = ("FD001", "FD002", "FD003", "FD004")
CAP = 125.0  # cycles; the published records are scored with it
MAX_BYTES = 11 * 10**6  # no file of the set is larger

ARCHIVE = Archive(
    "CMAPSSData.zip",
    (
        "https://data.nasa.gov/docs/legacy/CMAPSSData.zip",
        "https://zenodo.org/records/15346912/files/CMAPSSData.zip?download=1",
    ),
    read_checksums("cmapss.sha256"),
)


def is_name(data: object) -> bool:
    return isinstance(data, str) and data.upper() in NAMES


def is_copy(data: object) -> bool:
    """Is this the path of one of NASA's own files, under whatever name?"""
    if not isinstance(data, str | Path) or not Path(data).is_file():
        return False
    if Path(data).stat().st_size > MAX_BYTES:
        return False
    return hashlib.sha256(Path(data).read_bytes()).hexdigest() in ARCHIVE.checksums.values()
