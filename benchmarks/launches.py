"""What one training step launches on a T4, an A100 and an H100. These are counts, and no times.

XLA can compile for a GPU that is not there, so this needs jax[cuda13] and no device. It fails if a
loop lies outside a command buffer (a CUDA graph), or if a count exceeds that in launches.json.

make launches
python benchmarks/launches.py --gpu H100 --recipe history
python benchmarks/launches.py --keep        after a change that lowers the counts
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
from jax._src import xla_bridge  # the public `get_topology_desc` refuses without a GPU

from wearcast.bench.workloads import WORKLOADS
from wearcast.commands import printing
from wearcast.training import devices, mesh, step

KEPT = Path(__file__).with_suffix(".json")
# From the data sheets: the name, the compute capability, the multiprocessors, their threads,
# their shared memory in kB, the L2 cache in MB, and the memory's GB/s.
GPUS = {
    "T4": ("Tesla T4", (7, 5), 40, 1024, 64, 4, 320),
    "A100": ("NVIDIA A100-SXM4-80GB", (8, 0), 108, 2048, 164, 40, 2039),
    "H100": ("NVIDIA H100 80GB HBM3", (9, 0), 132, 2048, 228, 50, 3350),
}
FREE = {"parameter", "tuple", "get-tuple-element", "bitcast", "constant"}  # they launch nothing


@cache
def absent_gpu(gpu):
    """A device to compile for, from XLA's GpuTargetConfigProto."""
    name, (major, minor), cores, threads, shared, l2, bandwidth = GPUS[gpu]
    # Without the three versions, XLA assumes an old CUDA and keeps loops out of graphs.
    description = f"""
    platform_name: "CUDA"  device_description_str: "{name}"
    runtime_version {{ major: 13 }}  dnn_version_info {{ major: 9  minor: 12 }}
    gpu_device_info {{
      cuda_compute_capability {{ major: {major}  minor: {minor} }}
      driver_version: "13.0.0"  runtime_version: "13.0.0"  compile_time_toolkit_version: "13.0.0"
      core_count: {cores}  fpus_per_core: {128 if major > 8 else 64}  clock_rate_ghz: 1.6
      threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: {threads}
      registers_per_block_limit: 65536  registers_per_core_limit: 65536
      block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
      shared_memory_per_block: 49152  shared_memory_per_block_optin: {(shared - 1) << 10}
      shared_memory_per_core: {shared << 10}  l2_cache_size: {l2 << 20}
      device_memory_size: 16000000000  memory_bandwidth: {bandwidth * 10**9}
    }}"""
    jax.devices()  # this makes JAX look for its plugins
    factory = xla_bridge._topology_factories["cuda"]
    return factory("", target_config=description, topology="1x1x1")._make_compile_only_devices()[0]


def compile_step(workload, gpu, precision):
    """The text of what `train` would run, and XLA's list of what the host then launches."""
    with devices.in_precision(precision, absent_gpu(gpu)), tempfile.TemporaryDirectory() as folder:
        trainer = workload.trainer(1)
        arguments = trainer.state, *next(trainer.calls(0))
        shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), arguments)
        mesh.COMPILER_OPTIONS["gpu"]["xla_dump_to"] = folder
        step.compiled.cache_clear()
        train, _ = step.compiled(step.stepper_for(trainer.task, [absent_gpu(gpu)]))
        text = train.lower(*shapes).compile().as_text()
        (thunks,) = Path(folder).glob("*thunk_sequence_after_thunk_passes*")
        return text, thunks.read_text()


def kernels(text):
    """By kind, in the body of the loop over the steps."""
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


def cases(gpus, recipes):
    """Each recipe in float32, and the first in every other precision too."""
    for gpu, recipe in product(gpus, recipes):
        every = devices.precisions_of(absent_gpu(gpu))
        for precision in every if recipe == recipes[0] else every[:1]:
            yield gpu, recipe, precision


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", nargs="+", choices=GPUS, default=list(GPUS))
    parser.add_argument("--recipe", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--keep", action="store_true", help="write the counts to launches.json")
    given, kept, rows, faults = parser.parse_args(), json.loads(KEPT.read_text()), [], []
    for gpu, recipe, precision in cases(given.gpu, given.recipe):
        name = f"{gpu}, {recipe}, {precision}"
        printing.note(f"Compiling {name}")
        text, thunks = compile_step(WORKLOADS[recipe], gpu, precision)
        by_host = re.findall(r"^\d+: (\w+)", thunks, re.M)  # what is not indented is in no graph
        counts = {"kernels": kernels(text).total(), "by_host": len(by_host)}
        rows.append({"gpu": gpu, "recipe": recipe, "precision": precision} | counts)
        if "kWhile" in by_host:
            faults.append(f"{name}: a loop lies outside the command buffers.")
        if given.keep:
            kept[name] = counts
            KEPT.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")
        elif any(counts[key] > most for key, most in kept.get(name, {}).items()):
            faults.append(f"{name}: the counts rose from {kept[name]} to {counts}.")
    title = f"Kernels in one step, and launches by the host in one call; JAX {jax.__version__}"
    printing.sections([(title, rows)])
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
