"""wearcast beside PyTorch, Keras, Flax's own cell and ONNX Runtime; its PCA beside scikit-learn's.

Each contestant has its own process, checks its output on shared weights, and runs in turn.

python benchmarks/speed.py                                  the recipes' three shapes
python benchmarks/speed.py --recipe pca-blstm --batch 7     another shape
python benchmarks/speed.py --device gpu --members 6         against cuDNN, as an ensemble
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import jax
import numpy as np
import sklearn.decomposition

from wearcast.commands import printing
from wearcast.features.graph import FLOAT, Graph
from wearcast.models import export
from wearcast.models.weights import weights_by_gate
from wearcast.pca import PCA
from wearcast.tools import bench
from wearcast.training import use_devices

MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000", "MALLOC_ARENA_MAX": "1"}
PEERS = (
    "wearcast",
    "wearcast, plain fit",
    "wearcast, fit with JAX started",
    "PyTorch",
    "PyTorch, malloc tuned",
    "PyTorch, malloc tuned, bfloat16",
    "Keras",
    "Flax",
    "ONNX Runtime",
)


def write_case(workload, folder, device):
    ensemble, recipe = workload.ensemble(), workload.recipe
    x = np.random.default_rng(0).standard_normal(
        (workload.length, recipe.batch, workload.inputs), np.float32
    )
    np.savez(folder / "arrays.npz", x=x, output=ensemble.network()(x), **weights_by_gate(ensemble))
    case = {key: getattr(recipe, key) for key in ("layers", "dense", "dropout", "batch", "members")}
    case |= {"length": workload.length, "inputs": workload.inputs, "outputs": workload.outputs}
    (folder / "case.json").write_text(
        json.dumps(case | {"steps": workload.steps() * (1 if device == "cpu" else 4)})
    )
    graph = Graph()
    output = export.network(graph.input("x", list(x.shape), FLOAT), ensemble, 0, every_step=False)
    graph.output("output", output, [recipe.batch, workload.outputs])
    (folder / "network.onnx").write_bytes(export.serialise(graph))


def race(workload, peers, device, rounds):
    """Each peer's results by round. A first round warms up and is dropped."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_case(workload, folder, device)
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
                sys.exit(f"{peer} did not start, or its output differs from wearcast's.")
        results = {peer: [] for peer in peers}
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
        table.append(row | {"peak_mb": round(rounds[-1]["peak_mb"])})
    return table


def pca_rows():
    table = []
    for shape in ((24_720, 25), (1_000_000, 25), (20_000, 500)):
        X = np.random.default_rng(0).normal(size=shape)
        fits = {
            "wearcast": partial(PCA.fit, X, 12),
            "scikit-learn": partial(sklearn.decomposition.PCA(12).fit, X),
        }
        times = {
            name: 1e3 * np.median([bench.seconds(fit) for _ in range(8)][1:])
            for name, fit in fits.items()
        }
        table.append(
            {
                "rows × columns": f"{shape[0]} × {shape[1]}",
                **times,
                "ratio": times["scikit-learn"] / times["wearcast"],
            }
        )
    return table


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--recipe", nargs="*", default=["pca-blstm", "blstm-time", "blstm-freq"])
    for size in ("batch", "length", "width"):
        parser.add_argument(f"--{size}", type=int, nargs="+", default=[])
    parser.add_argument("--members", type=int, default=1)
    parser.add_argument("--peers", nargs="+", choices=PEERS[1:], metavar="NAME")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-pca", action="store_true")
    a = parser.parse_args()
    use_devices("cpu", cache=False)  # this process only prepares; the peers take the device
    peers = [
        "wearcast",
        *(a.peers or (PEERS[1:] if a.device == "cpu" and a.members == 1 else ["PyTorch"])),
    ]

    tables, rate = [], bench.product_rate() if a.device == "cpu" else None
    for name in a.recipe:
        for workload in bench.variations(name, a.batch, a.length, a.width, {"members": a.members}):
            tables.append(rows_of(race(workload, peers, a.device, a.rounds)))
            title = (
                f"{name}, {workload.recipe.batch} × {workload.length}, layers "
                f"{workload.recipe.layers}"
            )
            if rate:
                shares = [
                    workload.flops(job == "train") / tables[-1][0][f"{job}_ms"] * 1e3 / rate
                    for job in ("train", "infer")
                ]
                title += (
                    f"; wearcast at {shares[0]:.0%} and {shares[1]:.0%} of {rate / 1e9:.0f} GFLOP/s"
                )
            printing.sections([(title, tables[-1])])
            print(flush=True)
    if tables:
        means = [
            {"peer": rows[0]["peer"]}
            | {
                key: np.exp(np.mean([np.log(row[key]) for row in rows]))
                for key in rows[0]
                if key.endswith("ratio")
            }
            for rows in zip(*tables, strict=True)
        ]
        printing.sections(
            [(f"Geometric mean of the peer's time over wearcast's; JAX {jax.__version__}", means)]
        )
    if not a.no_pca:
        print()
        printing.sections([("PCA with 12 components, float64, milliseconds", pca_rows())])


if __name__ == "__main__":
    main()
