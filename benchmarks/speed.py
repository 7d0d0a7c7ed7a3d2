"""wearcast beside PyTorch, Keras, Flax's own cell and ONNX Runtime; its PCA beside scikit-learn's.

Each contestant has its own process, checks its output and gradients, and runs in turn.

python benchmarks/speed.py                                  the recipes' three shapes
python benchmarks/speed.py --recipe pca-blstm --batch 7     another shape
python benchmarks/speed.py --device gpu --members 6         against cuDNN, as an ensemble
python benchmarks/speed.py --sweep 24                       training, at shapes drawn at random
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import jax
import numpy as np
import sklearn.decomposition
from contestants import results_of
from scipy.stats import gmean

from wearcast.bench import timing as bench
from wearcast.bench import workloads
from wearcast.commands import printing
from wearcast.features.graph import FLOAT, Graph
from wearcast.models import export
from wearcast.models.model_file import weights_by_gate
from wearcast.pca import PCA
from wearcast.training import devices, use_devices

MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000", "MALLOC_ARENA_MAX": "1"}
ANY_BATCH = 256
INFERENCE_STEPS = 4  # batches for each training step, since one takes about a quarter of the time
MIN_STEPS = 8  # in a round, but for the sweep: a call pays once for its memory, as an epoch does
MAX_FLOPS = 1.5e11  # of a step in the sweep, which is about a second on two cores
PEERS = (
    "wearcast",
    "wearcast, plain fit",
    "wearcast, fit with JAX started",
    "wearcast, bfloat16",
    "PyTorch",
    "PyTorch, malloc tuned",
    "PyTorch, malloc tuned, bfloat16",
    "Keras",
    "Flax cell",
    "ONNX Runtime",
)
GPU_PEERS = (
    "wearcast",
    "PyTorch",
    *(
        f"{peer}, {p}"
        for p in ("tensorfloat32", "bfloat16", "float16")
        for peer in ("wearcast", "PyTorch")
    ),
)


def has_precision(peer):
    """A GPU before Ampere has neither tensorfloat32 nor bfloat16."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    is_old = float(subprocess.check_output(query).split()[0]) < devices.AMPERE
    return not (is_old and peer.endswith(("tensorfloat32", "bfloat16")))


def steps_in_a_round(workload, device):
    """About a second's worth on a CPU, by a rough model of a step's time."""
    recipe = workload.recipe
    if device == "gpu":
        return min(32, bench.steps_in_a_call(workload))
    one = workload.flops(True) * recipe.batch / 2e11 + 5e-6 * workload.length * len(recipe.layers)
    return int(np.clip(1 / one, 2, 256))


def write_case(workload, folder, device, most):
    """`most` is the largest batch that anyone may use for inference; 0 leaves inference out."""
    reference = workload.changed(tuned=False).ensemble()
    recipe, architecture = workload.recipe, reference.architecture
    shape = workload.length, recipe.batch, architecture.inputs
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    results = results_of(reference.network(), x, workload.every_step)
    np.savez(folder / "arrays.npz", x=x, **results, **weights_by_gate(reference))
    steps = steps_in_a_round(workload, device)
    case = asdict(architecture) | {
        "recipe": recipe.name,
        "batch": recipe.batch,
        "members": recipe.members,
    }
    case |= {
        "length": workload.length,
        "every_step": workload.every_step,
        "steps": max(steps, MIN_STEPS * bool(most)),
        "most": most,
    }
    case["sequences"] = INFERENCE_STEPS * steps * recipe.batch * bool(most)
    (folder / "case.json").write_text(json.dumps(case))
    graph = Graph()
    rows = graph.input("x", [shape[0], "batch", shape[2]], FLOAT)
    axes = [shape[0]] * workload.every_step + ["batch", architecture.outputs]
    graph.output("output", export.network(rows, reference, 0, workload.every_step), axes)
    (folder / "network.onnx").write_bytes(export.serialise(graph))


def start_workers(workload, peers, device, most):
    """A process for each peer, ready to be timed; and the stack that ends them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_case(workload, folder, device, most)
        workers = {}
        for peer in peers:
            environment = (
                os.environ
                | (MALLOC if "malloc" in peer else {})
                | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
            )
            environment |= {"JAX_PLATFORMS": "cpu"} if device == "cpu" else {}
            command = [sys.executable, Path(__file__).with_name("peers.py"), peer, folder, device]
            workers[peer] = stack.enter_context(
                subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=environment,
                )
            )
        for peer, worker in workers.items():
            if worker.stdout.readline().strip() != "ready":
                sys.exit(f"{peer} did not start, or its results differ from the plain scan's.")
        return stack.pop_all(), workers


def race(workers, rounds):
    """Each peer's results by round. A first round warms up and is dropped."""
    results = {peer: [] for peer in workers}
    for _ in range(rounds + 1):
        for peer, worker in workers.items():
            time.sleep(0.1)  # lets the last one's threads stop spinning
            print(file=worker.stdin, flush=True)
            results[peer].append(json.loads(worker.stdout.readline()))
    return {peer: own[1:] for peer, own in results.items()}


def rows_of(results):
    table = []
    for peer, rounds in results.items():
        row = {"peer": peer}
        for job in ("train", "infer"):
            if job in rounds[0]:
                times, ours = ([r[job] for r in own] for own in (rounds, results["wearcast"]))
                row |= {
                    f"{job}_ms": np.median(times),
                    f"{job}_range": f"{min(times):.4g} to {max(times):.4g}",
                    f"{job}_ratio": np.median(times) / np.median(ours),
                }
        table.append(
            row | {key: rounds[-1].get(key) for key in ("infer_batch", "threads", "peak_mb")}
        )
    return table


def pca_rows():
    table = []
    for shape in ((24_720, 25), (1_000_000, 25), (20_000, 500)):
        X = np.random.default_rng(0).normal(100, 1, shape)
        fits = {
            "wearcast": partial(PCA.fit, X, 12),
            "scikit-learn": partial(sklearn.decomposition.PCA(12).fit, X),
        }
        times = {}
        for name, fit in fits.items():
            time.sleep(0.3)  # lets the last one's threads stop spinning
            times[name] = 1e3 * np.median([bench.seconds(fit) for _ in range(16)][1:])
        table.append(
            {
                "rows × columns": f"{shape[0]} × {shape[1]}",
                **times,
                "ratio": times["scikit-learn"] / times["wearcast"],
            }
        )
    return table


def swept(count, seed, settings):
    """`pca-blstm` at sizes that are spread evenly on a log scale."""
    rng, found = np.random.default_rng(seed), []
    while len(found) < count:
        sizes = (
            np.exp(rng.uniform(np.log([1, 5, 8]), np.log([1024, 5000, 512]))).round().astype(int)
        )
        (workload,) = workloads.variations("pca-blstm", *sizes[:, None].tolist(), settings)
        if workload.flops(True) * workload.recipe.batch < MAX_FLOPS and sizes.prod() < 2e7:
            found.append(workload)
    return found


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--recipe", nargs="*", default=["pca-blstm", "blstm-time", "blstm-freq"])
    for size in ("batch", "length", "width"):
        parser.add_argument(f"--{size}", type=int, nargs="+", default=[])
    parser.add_argument("--members", type=int)
    parser.add_argument("--dropout", type=float, help="PyTorch's is slow on a CPU, so try 0 too")
    parser.add_argument("--sweep", type=int, metavar="SHAPES")
    parser.add_argument("--seed", type=int, default=0, help="of the sweep")
    parser.add_argument("--peers", nargs="+", choices=PEERS[1:] + GPU_PEERS[1:], metavar="NAME")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-pca", action="store_true")
    a = parser.parse_args()
    use_devices("cpu", cache=False)  # this process only prepares; the peers take the device
    usual = PEERS[1:] if a.device == "cpu" else [p for p in GPU_PEERS[1:] if has_precision(p)]
    peers = ["wearcast", *(a.peers or (["PyTorch, malloc tuned"] if a.sweep else usual))]
    settings = {key: vars(a)[key] for key in ("members", "dropout") if vars(a)[key] is not None}
    sizes = a.batch, a.length, a.width, settings
    chosen = (
        swept(a.sweep, a.seed, settings)
        if a.sweep
        else [w for name in a.recipe for w in workloads.variations(name, *sizes)]
    )

    tables, rate = [], bench.product_rate() if a.device == "cpu" and chosen else None

    def start(workload):
        most = 0 if a.sweep else workload.recipe.batch if a.batch else ANY_BATCH
        return start_workers(workload, peers, a.device, most)

    # Compiling for a GPU takes far longer than the race, so there all shapes get ready at once.
    started = map(start, chosen)
    if a.device == "gpu":
        with ThreadPoolExecutor(max(1, os.cpu_count() // 3)) as pool:
            started = list(pool.map(start, chosen))
    for workload, (stack, workers) in zip(chosen, started, strict=True):
        recipe = workload.recipe
        with stack:
            tables.append(rows_of(race(workers, a.rounds)))
        title = f"{recipe.name}, {recipe.batch} × {workload.length}, layers {recipe.layers}"
        for job in ("train", "infer") if rate else ():
            if milliseconds := tables[-1][0].get(f"{job}_ms"):
                share = workload.flops(job == "train") * recipe.batch / milliseconds * 1e3 / rate
                title += f"; {job} at {share:.0%} of {rate / 1e9:.0f} GFLOP/s"
        printing.sections([(title, tables[-1])])
        print(flush=True)
    means = [
        {"peer": rows[0]["peer"]}
        | {key: gmean([row[key] for row in rows]) for key in rows[0] if key.endswith("ratio")}
        for rows in zip(*tables, strict=True)
    ]
    if means:
        printing.sections(
            [(f"Geometric mean of the peer's time over wearcast's; JAX {jax.__version__}", means)]
        )
    if not (a.no_pca or a.sweep):
        print()
        printing.sections([("PCA with 12 components, float64, milliseconds", pca_rows())])


if __name__ == "__main__":
    main()
