"""Simulated gearboxes: single recordings, and one a day while a fault grows."""

import io

import numpy as np
import pandas as pd
from jaxtyping import Float

FAULTS = ("healthy", "chipped", "worn")
RATE = 8000
SPEED = 25.0  # of the shaft, in Hz
SECONDS = 0.6  # of each day's recording, which so holds two windows
FIRST_DAY = "2024-03-01"


def gearbox(
    fault: str = "healthy",
    speed: float = 25.0,
    seconds: float = 2.0,
    seed: int = 0,
    rate: int = RATE,
) -> Float[np.ndarray, " samples"]:
    """Vibration of a gear with 24 teeth on a shaft at `speed` Hz.

    Wear raises the mesh's harmonics and their sidebands; a chipped tooth strikes once a turn.
    """
    from scipy.signal import fftconvolve

    rng = np.random.default_rng([seed, FAULTS.index(fault)])
    t = np.arange(int(seconds * rate)) / rate
    turn = 2 * np.pi * speed * t + rng.uniform(0, 2 * np.pi)
    worn = fault == "worn"
    sidebands = 1 + (0.6 if worn else 0.05) * np.cos(turn)
    levels = (1, 0.8, 0.7, 0.5) if worn else (1, 0.3, 0.08, 0.02)
    mesh = sum(a * np.sin(24 * k * turn + rng.uniform(0, 7)) for k, a in enumerate(levels, 1))

    def ring(force: np.ndarray, hertz: float) -> np.ndarray:
        response = np.exp(-600 * t[: rate // 50]) * np.sin(2 * np.pi * hertz * t[: rate // 50])
        return fftconvolve(force, response)[: len(t)]

    strikes = np.diff(turn // (2 * np.pi), prepend=turn[0] // (2 * np.pi)) * (fault == "chipped")
    housing = ring(rng.normal(size=len(t)), 1100) * (RATE / rate) ** 0.5
    floor = rng.normal(size=len(t)) * (rate / RATE) ** 0.5
    signal = sidebands * mesh + 6 * ring(strikes, 2900) + 0.3 * housing + 0.05 * floor
    return 0.05 * rng.uniform(0.7, 1.4) * signal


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
