"""The inspect command."""

from contextlib import suppress
from pathlib import Path

from ..report import tables
from . import printing
from .options import Json, Report
from .reading import Reading


def inspect(
    target: str,
    /,
    *,
    report: Report = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Show how a file is understood, or what a model holds.

    Args:
        target: Anything that train reads or writes.
        report: For recordings: write a page with their waveforms, spectra and envelopes.
    """
    from ..data.fleet.reading import read_fleet
    from ..data.kinds import kind_of
    from ..errors import SettingError
    from ..outputs import check_outputs, write_atomically
    from ..report import inspection, recording_facts

    is_model, options = _is_safetensors(Path(target)), reading.given()
    if report and (is_model or kind_of(target, options, "recordings").name != "recordings"):
        raise SettingError("Here --report is for recordings. For a fleet, use it with predict.")
    if report:
        check_outputs([report], reading.files(target))
        write_atomically(report, recording_facts.page(target, **options))
        printing.note(f"Saved {report}")
    if is_model:
        from .jobs import load, show_model

        show_model(load(Path(target)), as_json)
        return
    if kind_of(target, options).name == "recordings":
        facts = recording_facts.of_recordings(target, **options)
    else:
        facts = inspection.of_fleet(read_fleet(target, **options))
    if as_json:
        printing.as_json(facts)
    else:
        printing.sections(tables.data(facts))
    printing.note(*facts["notes"])


def _is_safetensors(path: Path) -> bool:
    """It begins with its header's length in eight bytes, and then the header."""
    if path.suffix == ".safetensors" or not path.is_file():
        return path.is_file()
    with suppress(OSError), path.open("rb") as file:  # its reader says why it cannot be read
        return file.read(9)[4:] == b"\0\0\0\0{"
    return False
