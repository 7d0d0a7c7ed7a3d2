"""Simulated gearboxes, recorded day by day, for the demo and the tests of `health`."""

import io

import numpy as np
import pandas as pd
from jaxtyping import Float

from ..simulate import RATE, gearbox

SPEED = 25.0  # of the shaft, in Hz
SECONDS = 0.6  # of each day's recording, which so holds two windows
FIRST_DAY = "2024-03-01"


def drifting(
    days: int, onset: int | None = None, fault: str = "chipped", seed: int = 0
) -> Float[np.ndarray, "days samples"]:
    """One gearbox's daily recordings. From the day `onset`, the fault grows to its full size."""
    rng = np.random.default_rng(seed)
    gain, recordings = rng.uniform(0.9, 1.1), []  # each is mounted a little differently
    for day in range(days):
        speed, own_seed = SPEED * rng.normal(1, 0.002), int(rng.integers(2**31))
        sound, faulty = (gearbox(kind, speed, SECONDS, own_seed) for kind in ("healthy", fault))
        size = 0 if onset is None else max(day + 1 - onset, 0) / (days - onset)
        # The simulator draws a gain for each recording, but here the sensor stays where it is.
        mixed = np.sqrt(1 - size**2) * sound / sound.std() + size * faulty / faulty.std()
        recordings.append(0.04 * gain * rng.normal(1 + size / 2, 0.03) * mixed)
    return np.array(recordings)


def drifting_files() -> dict[str, bytes]:
    """By file name: gearboxes that ran normally, and some in service, of which one is failing."""
    import soundfile

    sets = {
        "simulated-normal-gearboxes": {f"G{k}": drifting(40, seed=k) for k in range(1, 6)},
        "simulated-watched-gearboxes": {
            "G6": drifting(60, seed=6),
            "G7": drifting(60, onset=35, seed=7),
            "G8": drifting(60, seed=8),
        },
    }
    files = {}
    for folder, units in sets.items():
        rows = []
        for unit, recordings in units.items():
            dates = pd.date_range(FIRST_DAY, periods=len(recordings)).strftime("%Y-%m-%d")
            for date, samples in zip(dates, recordings, strict=True):
                soundfile.write(buffer := io.BytesIO(), samples, RATE, format="WAV")
                files[f"{folder}/{unit}/{date}.wav"] = buffer.getvalue()
                rows.append((f"{unit}/{date}.wav", unit, date, 60 * SPEED))
        manifest = pd.DataFrame(rows, columns=["path", "unit", "time", "rpm"])
        files[f"{folder}/manifest.csv"] = manifest.to_csv(index=False).encode()
    return files
