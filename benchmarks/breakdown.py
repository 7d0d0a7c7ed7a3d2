"""Where a training step's time goes on the CPU, by XLA's own trace."""

import re
import tempfile
from collections import Counter
from pathlib import Path

import jax

from wearcast.bench.workloads import WORKLOADS
from wearcast.commands import printing
from wearcast.training import use_devices

KINDS = {  # the first pattern that an operation's name matches
    None: "while|call|conditional",  # these only hold the others
    "products": "ynn|dot",
    "waiting for other cores": "all-reduce|psum",
    "moving data": ".*(dynamic-update-slice|dynamic-slice|copy|concatenate|broadcast|transpose)",
    "gates and the rest": "",
}


def shares(workload):
    trainer = workload.trainer(4)
    trainer.epoch(0)
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            trainer.epoch(0)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    spent = Counter()
    for event in (e for plane in trace.planes for line in plane.lines for e in line.events):
        if "hlo_op" in dict(event.stats):
            spent[next(k for k, name in KINDS.items() if re.match(name, event.name))] += (
                event.duration_ns
            )
    del spent[None]
    return {kind: spent[kind] / spent.total() for kind in KINDS if kind}


if __name__ == "__main__":
    title = f"Share of the operations' time on {use_devices('cpu', cache=False)}"
    printing.sections(
        [(title, [{"recipe": name} | shares(own) for name, own in WORKLOADS.items()])]
    )
