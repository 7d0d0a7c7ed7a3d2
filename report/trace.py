"""The page that steps through the cell. trace.js draws it from the numbers that are packed here."""

from base64 import b64encode

import numpy as np

from ..models.method import Method, Walk
from .page import Page, render
from .text import Record, visible

MOST_VALUES = 3_000_000  # of gates and states; they make a page of 16 MB
MOST_STEPS = 5000  # more than a slider can tell apart
VALUES_A_STEP = 6  # for each hidden unit: f, i, g, o, c and h


def most_steps(model: Method) -> int:
    a = model.ensemble.architecture
    units = (1 + a.bidirectional) * sum(a.layers)
    return int(np.clip(MOST_VALUES // (VALUES_A_STEP * units + a.inputs), 2, MOST_STEPS))


def trace_page(model: Method, walk: Walk, member: int, source: str) -> str:
    trace, network = model.ensemble.trace(walk.x, member), model.ensemble.network(member)
    length, steps = len(walk.x), len(walk.places)
    # Of one long pass only the end is shown. One step before it is packed too, for its state.
    skipped = max(0, steps - most_steps(model) - 1)

    def along(values: np.ndarray) -> str:
        return _packed(values.swapaxes(0, 1).reshape(steps, -1)[skipped:])

    layers: list[Record] = [{} for _ in network.lstm]
    for (layer, direction), values in trace.items():
        W, b = network.lstm[layer - 1].directions[direction].weights
        arrays = {name: along(array) for name, array in values.items()}
        layers[layer - 1][direction] = arrays | {"W": _packed(W), "b": _packed(b)}
    numbers = {
        "length": length,
        "skipped": skipped,
        "tanhGate": model.ensemble.architecture.tanh_gate,
        "x": along(walk.x),
        "layers": layers,
        "places": walk.places[skipped:],
        "estimates": [
            [visible(str(name)), _packed(values.to_numpy()[skipped:])]
            for name, values in walk.estimates.items()
        ],
    }
    whose = f" of the ensemble's member {member}" if model.ensemble.members > 1 else ""
    verdict = [f"One hidden unit{whose}, step by step along {walk.name}."]
    return render(
        Page("Inside the cell", verdict, []),
        source,
        facts=model.describe(),
        template="trace",
        walk=walk,
        numbers=numbers,
    )


def _packed(values: object) -> str:
    return b64encode(np.asarray(values, "<f4").tobytes()).decode()
