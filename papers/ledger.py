"""Finished rows of a long experiment, kept so that it can be resumed."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..models.method import Figures
from ..outputs import make_folder, write_atomically
from ..training import Run
from ..training.sealed import digest


class Ledger:
    """A folder with one JSON file a row, named after all that the row depends on."""

    def __init__(self, folder: Path, announce: Callable[[str], None] | None = None):
        self.folder, self.announce = make_folder(folder), announce

    def row(self, name: str, settings: object, compute: Callable[[Run], Figures]) -> Figures:
        path = self.folder / f"{name}-{digest(settings, [])[:8]}.json"
        if not path.exists():
            if self.announce:
                self.announce(f"Running {name}")
            checkpoint = path.with_suffix(".checkpoint")
            result = compute(Run(checkpoint, resume=True, progress=bool(self.announce)))
            write_atomically(path, json.dumps(result))
            checkpoint.unlink(missing_ok=True)
        return json.loads(path.read_text())


def mean_and_deviation(name: str, values: list[float]) -> dict[str, float | None]:
    """Over seeds: the mean, and the standard deviation if there are several."""
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {name: float(np.mean(values)), f"{name}_sd": deviation}
