"""What a command's DATA is, and which files it stands for. data/kinds.py decides."""

from pathlib import Path

from ..data import kinds
from .reading import Reading


def input_files(data: str, reading: Reading) -> list[Path]:
    """Every file that reading `data` may open, so that no output replaces one."""
    return kinds.input_files(data, reading.given())
