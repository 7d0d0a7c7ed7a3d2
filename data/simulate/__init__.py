"""Simulated data for the demo, the lessons and the tests. None of it comes from a real machine."""

import io

import numpy as np

from .fleets import chance_of_failing, filters, fleet, survivors
from .gears import FAULTS, RATE, gearbox

__all__ = [
    "FAULTS",
    "RATE",
    "chance_of_failing",
    "files",
    "filters",
    "fleet",
    "gearbox",
    "survivors",
]


def files() -> dict[str, bytes]:
    """The demo's data, by file name."""
    import soundfile

    def wav(samples: np.ndarray) -> bytes:
        soundfile.write(buffer := io.BytesIO(), samples, RATE, format="WAV")
        return buffer.getvalue()

    tables = {"failed": fleet(), "running": fleet(40, seed=1, running=True)}
    tables["filters"] = filters().drop(columns="rul")
    found = {
        f"simulated-{name}.csv": table.to_csv(index=False).encode()
        for name, table in tables.items()
    }
    for fault in FAULTS:
        for speed in (20, 23, 26, 29):
            found[f"simulated-gears/{fault}/{speed}hz.wav"] = wav(
                gearbox(fault, speed, 4, seed=speed)
            )
        found[f"simulated-new-gears/{fault}/25hz.wav"] = wav(gearbox(fault, 25, 4))
    return found
