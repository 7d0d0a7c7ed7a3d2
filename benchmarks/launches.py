"""Kernel launches in one training step on an H100. It is a count, and no time.

XLA can compile for a GPU that is not there, so this needs jax[cuda13] and no device.

make launches
python benchmarks/launches.py --json
"""

import argparse
import os
import re
from collections import Counter
from functools import cache

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
from jax._src import xla_bridge  # the public `get_topology_desc` refuses without a GPU

from wearcast.bench.timing import WORKLOADS
from wearcast.commands import printing
from wearcast.training.step import compiled, stepper_for

# The H100 SXM's data sheet, as XLA's GpuTargetConfigProto.
H100 = """
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 13 }  dnn_version_info { major: 9  minor: 12 }
gpu_device_info {
  cuda_compute_capability { major: 9 }  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 85000000000  memory_bandwidth: 3350000000000
}"""
FREE = {"parameter", "tuple", "get-tuple-element", "bitcast", "constant"}  # they launch nothing


def program(workload):
    """The text of what `train` would run on one H100."""
    jax.devices()  # this makes JAX look for its plugins
    topology = xla_bridge._topology_factories["cuda"]("", target_config=H100, topology="1x1x1")
    trainer = workload.trainer(1)
    arguments = trainer.state, *next(trainer.calls(0))
    shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), arguments)
    train, _ = compiled(stepper_for(trainer.task, topology._make_compile_only_devices()))
    with jax.default_matmul_precision("highest"):
        return train.lower(*shapes).compile().as_text()


def launches(text):
    """By kind of instruction, in the body of the loop over the steps."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%?([\w.\-]+) \(.*?\{\n(.*?)^\}", text, re.M | re.S))

    @cache
    def count(name):
        found = Counter()
        for line in bodies[name].splitlines():
            kind = re.search(r" = .*?[\]})] ([a-z\-]+)\(", line)[1]
            if kind == "while":
                trips = re.search(r"known_trip_count\D+(\d+)", line)
                body = count(re.search(r"body=%?([\w.\-]+)", line)[1])
                found += Counter({key: n * int(trips[1]) for key, n in body.items()})
            elif kind in ("call", "conditional"):
                inner = re.search(r"(?:to_apply=|_computations=\{)([^}]*?)(?:\}|, [a-z]|$)", line)[
                    1
                ]
                found += max(map(count, re.findall(r"[\w.\-]+", inner)), key=Counter.total)
            elif kind not in FREE:
                found[kind] += 1
        return found

    # The count of steps is an argument, so that loop alone has no known count of trips.
    (steps,) = [
        line for line in text.splitlines() if " while(" in line and "known_trip" not in line
    ]
    return count(re.search(r"body=%?([\w.\-]+)", steps)[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    counts = {name: launches(program(WORKLOADS[name])) for name in given.recipes}
    if given.json:
        printing.as_json({name: kinds.total() for name, kinds in counts.items()})
    else:
        rows = [
            {"recipe": name, "launches": kinds.total(), **kinds} for name, kinds in counts.items()
        ]
        printing.sections([("Kernel launches in one training step on an H100", rows)])
