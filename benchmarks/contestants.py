"""The same network in each library, with the same dropout and RMSprop.

For `history` and `spectrum`, wearcast also pays for its noise, masks, clipping and likelihood. The
peers have a plain loss there, and train an ensemble's members in turn.

On a GPU, everyone's data is on the device, the timed loops are CUDA graphs, and nothing is copied
to the host.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np

RATE, DECAY, EPSILON = 1e-3, 0.9, 1e-7


class Entry(NamedTuple):
    results: dict  # the output; and the gradient of its sum by x and by the first layer's bias
    threads: int
    train: Callable | None
    infer: Callable | None  # returns its batch, its job, and the sequences in that


def results_of(network, x, every_step):
    import jax
    from flax import nnx

    graph, params = nnx.split(network)

    def total(params, x):
        merged = nnx.merge(graph, params)
        output = merged.every_step(x)[0] if every_step else merged(x)
        return output.sum(), output

    (d_params, dx), output = jax.jit(jax.grad(total, (0, 1), has_aux=True))(params, x)
    f, i, c, o = np.split(nnx.merge(graph, d_params).lstm[0].directions["forward"].b[...], 4)
    return {"output": output, "dx": dx, "db": np.concatenate([i, f, c, o])}


def wearcast(case, device, **settings):
    import jax

    from wearcast.bench import timing, workloads
    from wearcast.training import use_devices

    if case.peer.endswith("JAX started"):
        jax.devices()
    elif not case.peer.endswith("plain fit"):  # as the command does
        use_devices(device, case.precision, cache=False)
    settings |= {"layers": case.layers, "members": case.members, "dropout": case.dropout}
    (workload,) = workloads.variations(case.recipe, [case.batch], [case.length], [], settings)
    trainer, ensemble = workload.trainer(case.steps), workload.ensemble()
    results = results_of(ensemble.network(), case.x, case.every_step)
    if device == "cpu":
        read = whole_inference(case, ensemble)
        infer = None, read, case.sequences
        return Entry(results, trainer.mesh.size, partial(trainer.epoch, 0), lambda: infer)
    training, inference = timing.Training(workload, trainer), timing.Inference(workload, case.steps)
    infer = case.batch, lambda: inference().block_until_ready(), case.steps * case.batch
    return Entry(results, 1, lambda: training.take(case.steps).block_until_ready(), lambda: infer)


def whole_inference(case, ensemble):
    """From rows in NumPy to outputs in NumPy, as `predict` does it."""
    from wearcast.data.windows import window_rows
    from wearcast.rul.history.streaming import read_histories

    rows = np.random.default_rng(0).standard_normal((2048 + case.length, case.inputs), np.float32)
    if case.every_step:
        x = np.resize(rows, (1, case.sequences * case.length, case.inputs))
        return partial(read_histories, ensemble, x, np.full(case.sequences, case.length))
    ends = case.length + np.arange(case.sequences) % 2048
    windows = partial(window_rows, length=case.length)
    return partial(ensemble.read, rows, windows, ends, most=case.most)


def flax(case, device):
    """Flax's cell, with JAX's own gradient, in wearcast's loop and on wearcast's devices."""
    import jax
    import jax.numpy as jnp
    from flax import nnx

    from wearcast.rnn import State, layers, padding

    def scan(weights, state, x, valid, reverse, tanh_gate):
        hidden = state.h.shape[1]
        cell = nnx.eval_shape(lambda: nnx.OptimizedLSTMCell(x.shape[2], hidden, rngs=nnx.Rngs(0)))
        f, i, c, o = jnp.split(jnp.vstack([weights.W, weights.b[None]]), 4, axis=1)
        W = jnp.hstack([i, f, c, o])
        cell.dense_h.kernel, cell.dense_h.bias = nnx.Param(W[:hidden]), nnx.Param(W[-1])
        cell.dense_i.kernel = nnx.Param(W[hidden:-1])

        def step(carry, row):
            return padding.clear(cell(carry, row[0]), row[1])

        (c, h), outputs = jax.lax.scan(step, (state.c, state.h), (x, valid), reverse=reverse)
        return State(h, c), outputs

    layers.plain_scan = scan
    return wearcast(case, device, tuned=False)


def pytorch(case, device):
    import torch
    from torch.nn import functional

    device = "cuda" if device == "gpu" else "cpu"
    tf32 = case.precision == "tensorfloat32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    mixed = getattr(torch, case.precision) if case.precision.endswith("16") else None
    tensor = lambda array: torch.tensor(np.ascontiguousarray(array), device=device)  # noqa: E731
    lstms, head = torch.nn.ModuleList(), torch.nn.ModuleList()
    for layer, hidden in enumerate(case.layers):
        state = {}
        for direction, suffix in zip(case.directions, ("l0", "l0_reverse"), strict=False):
            W_h, W_x, b = case.lstm(layer, direction)
            arrays = {"weight_hh": W_h.T, "weight_ih": W_x.T, "bias_ih": b, "bias_hh": 0 * b}
            state |= {f"{name}_{suffix}": tensor(array) for name, array in arrays.items()}
        lstms.append(
            torch.nn.LSTM(len(W_x), hidden, bidirectional=case.bidirectional, device=device)
        )
        lstms[-1].load_state_dict(state)
    for kernel, bias in case.head():
        head.append(torch.nn.Linear(*kernel.shape, device=device))
        head[-1].load_state_dict({"weight": tensor(kernel.T), "bias": tensor(bias)})
    weights = [*lstms.parameters(), *head.parameters()]
    optimiser = torch.optim.RMSprop(weights, RATE, DECAY, EPSILON, capturable=device == "cuda")
    x, y = tensor(case.x), tensor(case.y)

    def forward(h, training):
        with torch.autocast(device, mixed, enabled=bool(mixed), cache_enabled=False):
            for lstm in lstms:
                h, (final, _) = lstm(h)
                h = (
                    torch.cat(tuple(final), dim=1)
                    if lstm is lstms[-1] and not case.every_step
                    else h
                )
                h = functional.dropout(h, case.dropout, training)
            for linear in head[:-1]:
                h = functional.relu(linear(h))
            return head[-1](h).float()

    def step():
        optimiser.zero_grad()
        loss = functional.cross_entropy if case.classifies else functional.mse_loss
        loss(forward(x, True), y).backward()
        optimiser.step()

    def repeated(function, count):
        """A job that calls the function so often. On a GPU it replays a CUDA graph of it."""
        if device == "cuda":
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                for _ in range(3):
                    function()
            torch.cuda.synchronize()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
                function()
            function = graph.replay

        def job():
            for _ in range(count):
                function()
            getattr(torch, device).synchronize()

        return job

    def prepare(batch):
        batch = tensor(batch)
        mode = torch.inference_mode() if device == "cpu" else torch.no_grad()
        return mode(lambda: forward(batch, False))

    def infer():
        if device == "cpu":
            return case.fastest_inference(prepare)
        job = repeated(prepare(case.x), case.steps * case.members)
        return case.batch, job, case.steps * case.batch

    def results():
        output = forward(probe := x.clone().requires_grad_(), False)
        output.sum().backward()
        found = {"output": output.detach(), "dx": probe.grad, "db": lstms[0].bias_ih_l0.grad}
        return {name: value.cpu().numpy().copy() for name, value in found.items()}

    stream = torch.cuda.Stream() if device == "cuda" else None
    untrained = results()
    train = repeated(step, case.steps * case.members)
    return Entry(untrained, torch.get_num_threads(), train, infer)


def keras(case, device):
    os.environ["KERAS_BACKEND"] = "jax"
    import jax
    import keras
    from keras import layers

    stack, weights = [keras.Input((case.length, case.inputs))], []
    for layer, hidden in enumerate(case.layers):
        lstm = layers.LSTM(hidden, return_sequences=case.every_step or layer < len(case.layers) - 1)
        stack += [
            layers.Bidirectional(lstm) if case.bidirectional else lstm,
            layers.Dropout(case.dropout),
        ]
        for direction in case.directions:
            W_h, W_x, b = case.lstm(layer, direction)
            weights += [W_x, W_h, b]
    model = keras.Sequential(
        [*stack, *(layers.Dense(n, "relu") for n in case.dense), layers.Dense(case.outputs)]
    )
    model.set_weights(weights + [array for pair in case.head() for array in pair])
    loss = (
        keras.losses.SparseCategoricalCrossentropy(from_logits=True) if case.classifies else "mse"
    )
    # Keras 3 puts epsilon inside the root.
    optimiser = keras.optimizers.RMSprop(RATE, DECAY, epsilon=EPSILON**2)
    model.compile(optimiser, loss, steps_per_execution=min(case.steps, 32))

    def batch_first(array):
        return array.swapaxes(0, 1) if array.ndim == 3 else array

    def total(params, x):
        fixed = [variable.value for variable in model.non_trainable_variables]
        output = batch_first(model.stateless_call(params, fixed, batch_first(x))[0])
        return output.sum(), output

    params = [variable.value for variable in model.trainable_variables]
    (d_params, dx), output = jax.jit(jax.grad(total, (0, 1), has_aux=True))(params, case.x)
    x, y = (np.concatenate([batch_first(a)] * case.steps * case.members) for a in (case.x, case.y))
    return Entry(
        {"output": output, "dx": dx, "db": d_params[2]},
        joblib.cpu_count(),
        lambda: model.fit(x, y, batch_size=case.batch, shuffle=False, verbose=0),
        None,
    )


def onnx(case, device):
    import onnxruntime

    provider = "CUDAExecutionProvider" if device == "gpu" else "CPUExecutionProvider"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = joblib.cpu_count()
    session = onnxruntime.InferenceSession(case.folder / "network.onnx", options, [provider])
    assert session.get_providers()[0] == provider, (
        "it fell back to the CPU; install onnxruntime-gpu"
    )

    def prepare(x):
        return lambda: session.run(None, {"x": x})[0]

    results, threads = {"output": prepare(case.x)()}, options.intra_op_num_threads
    return Entry(results, threads, None, lambda: case.fastest_inference(prepare))
