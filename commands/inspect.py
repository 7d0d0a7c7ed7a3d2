"""The inspect command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..report import tables
from . import printing, summaries
from .options import Json, Reading


def inspect(
    target: Annotated[
        str, Argument(metavar="DATA|MODEL", help="Anything that train reads or writes.")
    ],
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Show how a file is understood, or what a model holds."""
    from ..data.fleet.reading import read_fleet
    from ..report import inspection
    from .tasks import is_recordings, load_model

    if _is_safetensors(Path(target)):
        summaries.show_model(load_model(Path(target)), as_json)
        return
    if is_recordings(target, reading):
        facts = inspection.of_recordings(target, **reading.given())
    else:
        facts = inspection.of_fleet(read_fleet(target, **reading.given()))
    if as_json:
        printing.as_json(facts)
    else:
        printing.sections(tables.data(facts))
    printing.note(*facts["notes"])


def _is_safetensors(path: Path) -> bool:
    """It begins with its header's length in eight bytes, and then the header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".safetensors" or file.read(9)[4:] == b"\0\0\0\0{"
