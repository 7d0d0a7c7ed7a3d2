"""What a command's DATA is, and which files it stands for."""

from dataclasses import fields
from pathlib import Path

from ..data.files.format import Format
from ..data.named import cmapss, spectraquest
from ..data.named.archives import data_folder
from ..data.vibration.recordings import find_recordings, holds_recordings
from ..errors import DataError
from .reading import Reading


def format_of(reading: Reading) -> Format:
    return Format.of({field.name: getattr(reading, field.name) for field in fields(Format)})


def is_recordings(data: str, reading: Reading) -> bool:
    if cmapss.is_name(data):
        return False
    if not spectraquest.is_name(data) and not Path(data).exists():
        raise DataError(
            f"There is no file or folder {data}. The named data sets are "
            f"{', '.join(cmapss.NAMES)} and {spectraquest.NAME}."
        )
    return bool(reading.channels or reading.rate) or holds_recordings(data, format_of(reading))


def input_files(data: str, reading: Reading) -> list[str | Path]:
    """Every file that reading `data` may open, so that no output replaces one."""
    if cmapss.is_name(data) or spectraquest.is_name(data):
        return [*data_folder().glob("*.zip"), *data_folder().rglob("*.txt")]
    if not is_recordings(data, reading):
        return [data]
    listed = [recording.source for recording in find_recordings(data, format=format_of(reading))]
    return [data, *Path(data).glob("[mM]anifest.*"), *listed]
