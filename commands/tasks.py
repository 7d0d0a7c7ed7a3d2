"""Telling remaining life from diagnosis, by the recipe, the data or the model file."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from ..data.files.format import Format
from ..data.named import cmapss, spectraquest
from ..data.named.archives import data_folder
from ..data.vibration.recordings import find_recordings, holds_recordings
from ..errors import DataError, SettingError
from . import printing
from .options import Reading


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


def estimator_for(data: str, recipe: str | None, reading: Reading) -> Any:
    from ..gearbox import FaultClassifier
    from ..rul import RULModel

    chosen: Any = FaultClassifier if is_recordings(data, reading) else RULModel
    if recipe and recipe not in chosen.RECIPES:
        kind = "a table" if chosen is RULModel else "recordings"
        raise SettingError(
            f"{data} is read as {kind}, for which the recipes are {', '.join(chosen.RECIPES)}; "
            f"not {recipe!r}."
        )
    return chosen


def load_model(path: Path) -> Any:
    from ..models.model_file import task_of

    if task_of(path) == "gearbox":
        from ..gearbox import FaultClassifier

        return FaultClassifier.load(path)
    from ..rul import RULModel

    return RULModel.load(path)


def read_for(model: Any, data: str, reading: Reading) -> Any:
    """A fleet is read here, to show its notes; recordings are read as they come."""
    if model.TASK == "gearbox":
        if cmapss.is_name(data):
            raise DataError(f"{data} is a fleet's table, but the model diagnoses recordings.")
        return data
    if is_recordings(data, reading):
        raise DataError(
            f"{data} is read as recordings, but the model predicts remaining life from a table."
        )
    fleet = model.read(data, **reading.given())
    printing.note(*fleet.origin.notes)
    return fleet


def input_files(data: str, reading: Reading) -> list[Any]:
    """Every file that reading `data` may open, so that no output replaces one."""
    if cmapss.is_name(data) or spectraquest.is_name(data):
        return [*data_folder().glob("*.zip"), *data_folder().rglob("*.txt")]
    if not is_recordings(data, reading):
        return [data]
    listed = [recording.source for recording in find_recordings(data, format=format_of(reading))]
    return [data, *Path(data).glob("[mM]anifest.*"), *listed]
