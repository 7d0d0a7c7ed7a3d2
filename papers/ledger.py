"""Finished rows of a long experiment, kept so that it can be resumed."""

import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np

from ..models.method import Figures
from ..outputs import make_folder, write_atomically
from ..rnn.layouts import activations
from ..training import Run
from ..training.devices import all_devices
from ..training.sealed import digest

COMPUTING = (
    "data",
    "features",
    "gearbox",
    "health",
    "models",
    "papers",
    "pca",
    "rnn",
    "rul",
    "training",
)
LIBRARIES = "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn"


class Ledger:
    """A folder with one JSON file a row, named after all that the row depends on."""

    def __init__(self, folder: Path, announce: Callable[[str], None] | None = None):
        self.folder, self.announce = make_folder(folder), announce

    def row(self, name: str, settings: object, compute: Callable[[Run], Figures]) -> Figures:
        path = self.folder / f"{name}-{digest([settings, _conditions()], [])[:8]}.json"
        if path.exists() and self.announce:
            self.announce(f"Reusing {name}, from the same code, precision and device")
        if not path.exists():
            if self.announce:
                self.announce(f"Running {name}")
            checkpoint = path.with_suffix(".checkpoint")
            result = compute(Run(checkpoint, resume=True, progress=bool(self.announce)))
            write_atomically(path, json.dumps(result))
            checkpoint.unlink(missing_ok=True)
        return json.loads(path.read_text())


def _conditions() -> list[object]:
    """What else shapes a result. Even the count of devices changes the rounding."""
    devices = [device.device_kind for device in all_devices()]
    return [_code(), devices, jax.config.values["jax_default_matmul_precision"], activations.value]


@cache
def _code() -> str:
    """A checksum of the source that computes, and of the versions of the libraries under it."""
    root = Path(__file__).parents[1]
    files = [root / "train.py", root / "eval.py"]
    files += sorted(path for folder in COMPUTING for path in (root / folder).rglob("*.py"))
    sources = [np.frombuffer(path.read_bytes(), np.uint8) for path in files]
    return digest([version(name) for name in LIBRARIES], sources)


def mean_and_deviation(name: str, values: list[float]) -> dict[str, float | None]:
    """Over seeds: the mean, and the standard deviation if there are several."""
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {name: float(np.mean(values)), f"{name}_sd": deviation}
