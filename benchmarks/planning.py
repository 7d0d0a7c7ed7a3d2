"""How true the drivers are, and what they and the actions add to the time of `predict`.

python benchmarks/planning.py
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from wearcast.bench.timing import seconds
from wearcast.commands import printing
from wearcast.data import simulate
from wearcast.rul import History, RULModel
from wearcast.rul.method import LifeMethod
from wearcast.training import use_devices

NOISE = "voltage"  # the simulated sensor that wear does not move
WORN = 0.8  # of the cap


def truthfulness(model):
    """Beside the whole ensemble's answer for whole histories in which one sensor never moves."""
    fitted, fleet = model.fitted_, model.read(simulate.fleet(1000, seed=1, running=True))
    rul = model.predict(fleet).set_index("unit")["rul"][fleet.units].to_numpy()
    fleet, rul = fleet.lives(rul < WORN * fitted.cap), rul[rul < WORN * fitted.cap]
    explained = fitted.expected(fleet)
    early = pd.DataFrame(fleet.readings - explained)[fleet.position < fitted.features.baseline.rows]
    still = explained + early.groupby(fleet.life[early.index]).mean().to_numpy()[fleet.life]
    said, exact = fitted.drivers(fleet), np.zeros((len(rul), len(fleet.columns)))
    for name in simulate.fleets.SENSORS:
        readings = np.where(np.array(fleet.columns) == name, still, fleet.readings)
        table = model.predict(replace(fleet, readings=readings)).set_index("unit")
        exact[:, fleet.columns.index(name)] = table["rul"][fleet.units] - rul
    first = said.argmax(axis=1)
    ratio = said.max(axis=1) / exact[np.arange(len(first)), first]
    return {
        "worn units": len(first),
        "noise first": np.mean(first == fleet.columns.index(NOISE)),
        "same first driver": np.mean(first == exact.argmax(axis=1)),
        "its size over the exact one: 10, 50, 90 %": np.quantile(ratio, [0.1, 0.5, 0.9]).tolist(),
    }


def cost(model, name, table):
    def best(function):
        return min(seconds(function) for _ in range(4))

    with patch.object(History, "drivers", LifeMethod.drivers):
        bare = best(partial(model.predict, table))
    full = best(partial(model.predict, table, cost_ratio=10))
    return {"fleet": name, "rows": len(table), "without": bare, "with": full, "ratio": full / bare}


if __name__ == "__main__":
    device, model = use_devices(), RULModel().fit(simulate.fleet())
    fleets = {
        "at any age": simulate.fleet(5000, seed=2, running=True),
        "all near failure": simulate.fleet(5000, seed=3).query("rul > 10"),
    }
    times = [cost(model, name, table) for name, table in fleets.items()]
    printing.sections(
        [
            ("Drivers on simulated engines", [truthfulness(model)]),
            (
                f"Seconds for 5,000 units, without drivers and actions and with; {device}",
                times,
            ),
        ]
    )
