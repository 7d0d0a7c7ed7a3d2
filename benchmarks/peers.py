"""One contestant of speed.py, in a process of its own.

It loads the shared weights, checks its output against wearcast's, and then times what it is
asked for on standard input. All train the same network with the same dropout and RMSprop.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

RATE, DECAY, EPSILON = 1e-3, 0.9, 1e-7


class Case:
    """A shape, with wearcast's weights and its output for one batch."""

    def __init__(self, folder):
        self.folder = Path(folder)
        vars(self).update(json.loads((self.folder / "case.json").read_text()))
        self.arrays = dict(np.load(self.folder / "arrays.npz"))
        self.x = self.arrays["x"]  # (time, batch, inputs)
        self.y = self.x[-1, :, 0] if self.outputs == 1 else np.arange(self.batch) % self.outputs

    def lstm(self, layer, direction, order):
        """W_h, W_x and b, with the gates in a library's order."""
        W, b = (
            np.concatenate(
                [self.arrays[f"lstm.{layer}.{direction}.{kind}_{gate}"][0] for gate in order],
                axis=-1,
            )
            for kind in "Wb"
        )
        return W[: self.layers[layer]], W[self.layers[layer] :], b

    def head(self):
        return [
            [self.arrays[f"dense.{k}.{kind}"][0] for kind in ("kernel", "bias")]
            for k in range(len(self.dense) + 1)
        ]


def wearcast(case, device):
    from wearcast.models.recipe import NetworkRecipe
    from wearcast.tools.bench import Workload
    from wearcast.training import use_devices

    if case.peer == "wearcast":  # as the command does; a plain `fit` sets nothing up
        use_devices(device, cache=False)
    elif case.peer.endswith("JAX started"):
        import jax

        jax.devices()
    settings = {
        key: getattr(case, key) for key in ("layers", "dense", "dropout", "batch", "members")
    }
    workload = Workload(
        NetworkRecipe("case").override(settings), case.length, case.inputs, case.outputs
    )
    ensemble = workload.ensemble()
    trainer, read = (
        workload.trainer(case.steps),
        workload.reader(4 * case.steps, ensemble),
    )
    return ensemble.network()(case.x), lambda: trainer.epoch(0), read


def pytorch(case, device):
    import torch
    from torch.nn import functional

    device = "cuda" if device == "gpu" else "cpu"
    torch.backends.cudnn.allow_tf32 = False
    tensor = lambda array: torch.tensor(np.ascontiguousarray(array), device=device)  # noqa: E731
    lstms, head = torch.nn.ModuleList(), torch.nn.ModuleList()
    for layer, hidden in enumerate(case.layers):
        state = {}
        for direction, suffix in (("forward", "l0"), ("backward", "l0_reverse")):
            W_h, W_x, b = case.lstm(layer, direction, "ifco")
            own = {"weight_hh": W_h.T, "weight_ih": W_x.T, "bias_ih": b, "bias_hh": 0 * b}
            state |= {f"{name}_{suffix}": tensor(array) for name, array in own.items()}
        lstms.append(torch.nn.LSTM(len(W_x), hidden, bidirectional=True, device=device))
        lstms[-1].load_state_dict(state)
    for kernel, bias in case.head():
        head.append(torch.nn.Linear(*kernel.shape, device=device))
        head[-1].load_state_dict({"weight": tensor(kernel.T), "bias": tensor(bias)})
    optimiser = torch.optim.RMSprop([*lstms.parameters(), *head.parameters()], RATE, DECAY, EPSILON)
    x, y = tensor(case.x), tensor(case.y)

    def forward(training):
        with torch.autocast(device, torch.bfloat16, enabled="bfloat16" in case.peer):
            h = x
            for lstm in lstms:
                h, (final, _) = lstm(h)
                h = torch.cat(tuple(final), dim=1) if lstm is lstms[-1] else h
                h = functional.dropout(h, case.dropout, training)
            for linear in head[:-1]:
                h = functional.relu(linear(h))
            return head[-1](h).float()

    def train():
        for _ in range(case.steps * case.members):  # it has no ensemble in one pass
            optimiser.zero_grad()
            out = forward(True)
            loss = (
                functional.mse_loss(out[:, 0], y)
                if case.outputs == 1
                else functional.cross_entropy(out, y)
            )
            loss.backward()
            optimiser.step()
        return loss.item()

    @torch.inference_mode()
    def infer():
        return [forward(False) for _ in range(4 * case.steps * case.members)][-1].cpu()

    return forward(False).detach().cpu(), train, infer


def keras(case, device):
    os.environ["KERAS_BACKEND"] = "jax"
    import keras
    from keras import layers

    stack, weights = [keras.Input((case.length, case.inputs))], []
    for layer, hidden in enumerate(case.layers):
        lstm = layers.LSTM(hidden, return_sequences=layer < len(case.layers) - 1)
        stack += [layers.Bidirectional(lstm), layers.Dropout(case.dropout)]
        for direction in ("forward", "backward"):
            W_h, W_x, b = case.lstm(layer, direction, "ifco")
            weights += [W_x, W_h, b]
    model = keras.Sequential(
        [*stack, *(layers.Dense(n, "relu") for n in case.dense), layers.Dense(case.outputs)]
    )
    model.set_weights(weights + [array for pair in case.head() for array in pair])
    loss = (
        "mse" if case.outputs == 1 else keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    )
    model.compile(keras.optimizers.RMSprop(RATE, DECAY, epsilon=EPSILON), loss)
    batch = case.x.swapaxes(0, 1)
    x, y = np.tile(batch, (case.steps, 1, 1)), np.tile(case.y, case.steps)
    return (
        model.predict_on_batch(batch),
        lambda: model.fit(x, y, batch_size=case.batch, verbose=0),
        None,
    )


def flax(case, device):
    import jax
    import optax
    from flax import nnx

    def direction(layer, name):
        W_h, W_x, b = case.lstm(layer, name, "ifco")
        cell = nnx.OptimizedLSTMCell(len(W_x), len(W_h), rngs=nnx.Rngs(0))
        cell.dense_h.kernel[...], cell.dense_i.kernel[...], cell.dense_h.bias[...] = W_h, W_x, b
        return cell

    cells = nnx.List(
        nnx.List(direction(k, name) for name in ("forward", "backward"))
        for k in range(len(case.layers))
    )
    graph, state = nnx.split(cells)
    optimiser = optax.rmsprop(RATE, DECAY, EPSILON, eps_in_sqrt=False)

    def forward(params, x, key=None):
        for k, (pair, hidden) in enumerate(
            zip(nnx.merge(graph, params[0]), case.layers, strict=True)
        ):
            zeros = (np.zeros((case.batch, hidden), np.float32),) * 2
            scans = [
                jax.lax.scan(lambda s, row, cell=cell: cell(s, row), zeros, x, reverse=bool(back))
                for back, cell in enumerate(pair)
            ]
            x = jax.numpy.concatenate(
                [final[1] if k == len(case.layers) - 1 else h for final, h in scans], axis=-1
            )
            if key is not None and case.dropout:
                x = nnx.Dropout(case.dropout)(x, rngs=jax.random.fold_in(key, k))
        for k, (kernel, bias) in enumerate(params[1]):
            x = (jax.nn.relu(x) if k else x) @ kernel + bias
        return x

    def loss(params, x, key):
        out = forward(params, x, key)
        return (
            (out[:, 0] - case.y) ** 2
            if case.outputs == 1
            else optax.softmax_cross_entropy_with_integer_labels(out, case.y)
        ).mean()

    @jax.jit
    def step(params, moments, key, x):
        key, own = jax.random.split(key)
        updates, moments = optimiser.update(jax.grad(loss)(params, x, own), moments)
        return optax.apply_updates(params, updates), moments, key

    params = (state, case.head())

    def train():
        carry = params, optimiser.init(params), jax.random.key(0)
        for _ in range(case.steps):
            carry = step(*carry, case.x)
        jax.block_until_ready(carry)

    return jax.jit(forward)(params, case.x), train, None


def onnx(case, device):
    import onnxruntime

    session = onnxruntime.InferenceSession(
        case.folder / "network.onnx", providers=["CPUExecutionProvider"]
    )
    once = lambda: session.run(None, {"x": case.x})[0]  # noqa: E731
    return once(), None, lambda: [once() for _ in range(4 * case.steps)]


def main(peer, folder, device):
    case = Case(folder)
    case.peer = peer
    build = {f.__name__: f for f in (wearcast, pytorch, keras, flax, onnx)}[
        peer.replace(",", " ").split()[0].lower()
    ]
    output, train, infer = build(case, device)
    tolerance = 5e-2 if "bfloat16" in peer else 1e-4 if device == "cpu" else 2e-3
    np.testing.assert_allclose(np.asarray(output), case.arrays["output"], atol=tolerance)
    print("ready", flush=True)
    for _ in sys.stdin:
        found = {}
        for name, function, count in (
            ("train", train, case.steps),
            ("infer", infer, 4 * case.steps),
        ):
            if function:
                start = time.perf_counter()
                function()
                found[name] = (time.perf_counter() - start) / count * 1e3
        found["peak_mb"] = (
            int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
        )
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
