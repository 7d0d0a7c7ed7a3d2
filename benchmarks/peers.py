"""One contestant of speed.py, in a process of its own.

It loads the shared weights, checks its output and its gradients against the plain scan's, finds its
best batch for inference, and then times a round for each line on standard input.
"""

import json
import re
import sys
import time
from pathlib import Path

import contestants
import numpy as np

BATCHES = (1, 8, 16, 32, 64, 128, 256)  # among which a peer picks for inference


class Case:
    """A shape, with wearcast's weights, and its output and gradients for one batch."""

    def __init__(self, folder, peer):
        self.folder, self.peer = Path(folder), peer
        vars(self).update(json.loads((self.folder / "case.json").read_text()))
        precisions = re.findall(r"\w*float\d+", peer)
        self.precision = precisions[0] if precisions else "float32"
        self.arrays = dict(np.load(self.folder / "arrays.npz"))
        self.x = self.arrays["x"]  # (time, batch, inputs)
        self.directions = ("forward", "backward")[: 1 + self.bidirectional]
        self.classifies = self.outputs > 1 and not self.every_step
        self.y = (
            np.arange(self.batch) % self.outputs if self.classifies else 0 * self.arrays["output"]
        )

    def lstm(self, layer, direction):
        """W_h, W_x and b, with the gates in the order i, f, c, o of the other libraries."""
        W, b = (
            np.concatenate(
                [self.arrays[f"lstm.{layer}.{direction}.{kind}_{g}"][0] for g in "ifco"], -1
            )
            for kind in "Wb"
        )
        return W[: self.layers[layer]], W[self.layers[layer] :], b

    def head(self):
        return [
            [self.arrays[f"dense.{k}.{kind}"][0] for kind in ("kernel", "bias")]
            for k in range(len(self.dense) + 1)
        ]

    def fastest_inference(self, prepare):
        """`prepare` makes a function that reads the batch x. Returns the best size and its job."""

        def job(batch, sequences):
            once = prepare(np.ascontiguousarray(self.x[:, np.arange(batch) % self.batch]))
            calls = -(-sequences // batch)
            return lambda: [once() for _ in range(calls * self.members)][-1], calls * batch

        def pace(batch):
            run, sequences = job(batch, self.sequences // 8 + 1)
            return min(seconds(run) for _ in range(3)) / sequences

        sizes = {size for size in (*BATCHES, self.batch) if self.batch / 16 <= size <= self.most}
        return (best := min(sizes, key=pace)), *job(best, self.sequences)


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def peak_mb():
    """Only Linux counts a process's own peak, apart from its parent's."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024


def main(peer, folder, device):
    case = Case(folder, peer)
    entry = getattr(contestants, peer.replace(",", " ").split()[0].lower())(case, device)
    tolerance = 1e-3 if case.precision == "float32" else 0.2
    for name, got in entry.results.items():
        wanted = case.arrays[name]
        error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
        assert error <= tolerance, f"its {name} is off by {error:.1e} of the plain scan's"
    print("ready", flush=True)
    batch, infer, sequences = None, None, 0
    for _ in sys.stdin:
        found = {"threads": entry.threads}
        if entry.train:
            found["train"] = 1e3 * seconds(entry.train) / case.steps
        if entry.infer and case.sequences:
            # Only now, when the other contestants are idle.
            batch, infer, sequences = (batch, infer, sequences) if infer else entry.infer()
            found |= {"infer": 1e3 * seconds(infer) / sequences * case.batch, "infer_batch": batch}
        print(json.dumps(found | {"peak_mb": peak_mb()}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
