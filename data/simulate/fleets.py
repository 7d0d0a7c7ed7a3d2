"""Simulated fleets."""

import numpy as np
import pandas as pd
from jaxtyping import Float

SENSORS = {  # level when new, noise, and change by failure in units of that noise, for two faults
    "temperature": (640.0, 0.5, (6, 2)),
    "pressure": (21.6, 0.03, (-5, -1)),
    "speed": (9050.0, 4.0, (1, 6)),
    "fuel_flow": (522.0, 0.4, (4, 4)),
    "vibration": (0.82, 0.02, (2, 7)),
    "oil_level": (38.9, 0.1, (-3, 0)),
    "voltage": (28.0, 0.05, (0, 0)),
}
LOADS = (40.0, 70.0, 100.0)
# For `survivors`, by cycle: the chance that errors begin, and of failing before and after that.
ONSET, SOUND_HAZARD, FAULTY_HAZARD = 0.002, 0.0003, 0.04
MAKES = {"Alder": 1.0, "Birch": 3.0}  # on both hazards


def fleet(units: int = 60, seed: int = 0, running: bool = False, life: int = 200) -> pd.DataFrame:
    """Engines at three loads whose wear grows exponentially, with the true `rul` of each row.

    Each runs to failure or, if `running`, is seen up to a random point of its life.
    """
    rng = np.random.default_rng(seed)
    tables = []
    for number in range(1, units + 1):
        lifetime = int(life * rng.lognormal(0, 0.2))
        cycle = np.arange(1, 1 + (int(lifetime * rng.uniform(0.2, 0.98)) if running else lifetime))
        wear = np.exp((cycle - lifetime) / (life * rng.uniform(0.2, 0.28))) * rng.normal(1, 0.05)
        load, fault = rng.choice(LOADS, len(cycle)), rng.integers(2)
        table = {"unit": f"SIM-{number:03}", "cycle": cycle, "load": load}
        for name, (level, noise, changes) in SENSORS.items():
            deviation = (
                rng.normal(0, 0.7) + 1.5 * changes[fault] * wear + rng.normal(size=len(cycle))
            )
            table[name] = np.round(level * (0.7 + 0.003 * load) + noise * deviation, 4)
        tables.append(pd.DataFrame(table | {"rul": lifetime - cycle}))
    return pd.concat(tables, ignore_index=True)


def filters(units: int = 12, seed: int = 0) -> pd.DataFrame:
    """Air filters whose pressure drop grows as they clog, with the true `rul` to 500 Pa."""
    rng = np.random.default_rng(seed)
    tables = []
    for number in range(1, units + 1):
        life, day = rng.lognormal(5.3, 0.25), np.arange(600)
        drop = 100 + 400 * (day / life) ** rng.uniform(1.6, 2) + rng.normal(0, 4, len(day))
        table = {"unit": f"SIM-{number:03}", "day": day, "drop": drop.round(), "rul": life - day}
        tables.append(pd.DataFrame(table)[day < life * rng.uniform(0.3, 0.95)])
    return pd.concat(tables, ignore_index=True)


def survivors(units: int = 400, seed: int = 0, cycles: int = 100) -> pd.DataFrame:
    """A fleet that mostly survives, with the flag `failed`. `chance_of_failing` is its truth.

    Units do not age. A few begin to count `errors`, and are then likely to fail. Each is watched
    for a random half to all of `cycles`. The temperature says nothing.
    """
    rng = np.random.default_rng(seed)
    tables = []
    for number in range(1, units + 1):
        cycle, make = np.arange(1, 1 + rng.integers(cycles // 2, cycles + 1)), rng.choice([*MAKES])
        onset = rng.geometric(ONSET)
        errors = np.cumsum((cycle == onset) + (cycle > onset) * rng.poisson(0.3, len(cycle)))
        hazard = MAKES[make] * np.where(errors > 0, FAULTY_HAZARD, SOUND_HAZARD)
        failed = rng.random(len(cycle)) < hazard
        table = {"unit": f"SIM-{number:03}", "cycle": cycle, "make": make, "errors": errors}
        table |= {"temperature": rng.normal(40, 2, len(cycle)).round(2), "failed": failed * 1}
        tables.append(pd.DataFrame(table)[: 1 + failed.argmax() if failed.any() else None])
    return pd.concat(tables, ignore_index=True)


def chance_of_failing(table: pd.DataFrame, within: int) -> Float[np.ndarray, " rows"]:
    """The true chance that each row of `survivors` is the failure, or one of the next `within`."""
    factor, faulty = table["make"].map(MAKES).to_numpy(float), (table["errors"] > 0).to_numpy(float)
    sound = 1 - faulty
    for _ in range(within + 1):
        sound, faulty = sound * (1 - factor * SOUND_HAZARD), faulty * (1 - factor * FAULTY_HAZARD)
        sound, faulty = sound * (1 - ONSET), faulty + sound * ONSET
    return 1 - sound - faulty
