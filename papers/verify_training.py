"""`verify`'s rows for what really trains: a whole network, masks, the losses and the loop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import optax
from flax import nnx
from jaxtyping import PyTree

from ..gearbox import waveform
from ..models.recipe import NetworkRecipe
from ..rnn import Architecture, Network, noise
from ..rul.history.mixture import OUTPUTS, Mixture
from ..rul.windowed import WindowLoss
from ..training import Ensemble, Task
from ..training.task import rmsprop
from ..training.trainer import Trainer, fetch
from . import references
from .checks import FLOAT32, Check, Tolerance

WINDOW, ROWS, INPUTS, CLASSES = 4, 9, 2, 3
ENDS = np.arange(WINDOW - 1, ROWS)  # the last row of each window
RECIPE = NetworkRecipe(
    "verify", layers=(3, 2), dense=(4,), dropout=0.25, batch=len(ENDS), learning_rate=0.01
)
BY_CHANCE = 0.01  # how far a figure of some thousand random numbers may be from its expectation

Both = partial(Check, paper="both")


def first_weights(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """Keras 2's: orthogonal W_h, Glorot's uniform W_x, and a bias of 1 for the forget gate only."""
    hidden, inputs, outputs = 10, 90, 300
    architecture = Architecture(inputs, (hidden,), outputs=outputs, bidirectional=False)
    W, b, W_dense, _ = _arrays(Ensemble.create(architecture, 1, 0).network())
    W_h, W_x = W[:hidden], W[hidden:]
    pairs: list = [(W_h @ W_h.T, np.eye(hidden)), (b, np.repeat([1, 0, 0, 0], hidden))]
    for glorot in W_x, W_dense:
        limit = np.sqrt(6 / sum(glorot.shape))
        pairs.append(([glorot.min() / limit, glorot.max() / limit], [-1, 1]))
    yield Both("first weights", "rnn.LSTM", "Keras 2's rules", BY_CHANCE, pairs)


def stack(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    network, (_, windows) = _network(CLASSES, rng), _data(rng)
    call, x = nnx.jit(lambda network, *arguments: network(*arguments)), windows.swapaxes(0, 1)
    pairs = [(call(network, x), _by_numpy(_arrays(network), windows))]
    yield Both("stack", "rnn.Network", "NumPy BLSTMs and head", tolerance.value, pairs)

    # Padding before and after a sequence, filled with NaN so that any use of it shows.
    steps, k = np.arange(WINDOW)[:, None], np.arange(len(ENDS))
    valid = (steps >= k % 2) & (steps < WINDOW - k % 3)
    alone = [window[real] for window, real in zip(windows, valid.T, strict=True)]
    padded = call(network, np.where(valid[..., None], x, np.nan), valid)
    pairs = [(padded, _by_numpy(_arrays(network), alone))]
    yield Both("masks", "rnn.padding", "each sequence alone", tolerance.value, pairs)


def streaming(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """A forward network gives each step's output in two calls as in one, and traces its cells."""

    def run(network: Network, x: jax.Array) -> tuple:
        first, states = network.every_step(x[:2])
        rest, _ = network.every_step(x[2:], states=states)
        return jax.numpy.concatenate([first, rest]), network.trace(x)[2, "forward"]["h"]

    network, (rows, _) = _network(CLASSES, rng, bidirectional=False), _data(rng)
    outputs, traced = nnx.jit(run)(network, rows[:, None])
    W_1, b_1, W_2, b_2, W_3, b_3, W_4, b_4 = _arrays(network)
    h = references.lstm(W_2, b_2, references.lstm(W_1, b_1, rows)["h"])["h"]
    pairs = [(outputs[:, 0], np.maximum(h @ W_3 + b_3, 0) @ W_4 + b_4), (traced[:, 0], h)]
    yield Both("streaming", "rnn.Network.every_step", "NumPy LSTMs", tolerance.value, pairs)


def dropout(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """It drops its share, keeps the mean, and acts after each layer of the network."""
    seeds, rate = rng.integers(2**32, size=len(ENDS), dtype=np.uint32), RECIPE.dropout
    draw = jax.jit(
        lambda stream: noise.dropout(np.ones((200, len(seeds), 200)), rate, seeds, stream)
    )
    first, second = np.asarray(draw(1)), np.asarray(draw(2))
    neighbours = second, *(np.roll(first, 1, axis) for axis in range(3))
    pairs: list = [((first == 0).mean(), rate), (first.mean(), 1), (first.max(), 1 / (1 - rate))]
    pairs += [(np.corrcoef(first.ravel(), other.ravel())[0, 1], 0) for other in neighbours]
    yield Both("dropout", "rnn.noise.dropout", "its share, mean, correlations", BY_CHANCE, pairs)

    def run(network: Network, x: jax.Array) -> tuple:
        ones = np.ones((WINDOW, len(ENDS), 2 * RECIPE.layers[0]))
        between = noise.dropout(ones, rate, seeds, 1)
        final = noise.dropout(ones[:1, :, : 2 * RECIPE.layers[1]], rate, seeds, 2)
        return network(x, seeds=seeds), between, final

    network, (_, windows) = _network(CLASSES, rng), _data(rng)
    got, between, final = jax.device_get(nnx.jit(run)(network, windows.swapaxes(0, 1)))
    cells, dense = _layers(_arrays(network))
    wanted = [
        references.blstm_network(cells, dense, x, (between[:, k], final[0, k]))
        for k, x in enumerate(windows)
    ]
    name, reference = "rnn.Network", "NumPy network, with the same units dropped"
    yield Both("stack with dropout", name, reference, tolerance.value, [(got, wanted)])


def losses(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    (rows, windows), y = _data(rng), rng.normal(size=ROWS).astype(np.float32)
    network, data = _network(1, rng), jax.device_put((rows, y))
    got = nnx.jit(lambda network: WindowLoss(WINDOW)(network, data, jax.device_put(ENDS), None))
    pairs = [(got(network)[0], (_by_numpy(_arrays(network), windows)[:, 0] - y[ENDS]) ** 2)]
    yield Check("loss", "rul.windowed.WindowLoss", "NumPy network", tolerance.value, pairs)

    network, labels = _network(CLASSES, rng), rng.integers(CLASSES, size=len(ENDS), dtype=np.int32)
    data, chosen = jax.device_put(((windows, labels), np.arange(len(ENDS))))
    got = nnx.jit(lambda network: waveform.window_loss(network, data, chosen, None))
    wanted = references.cross_entropy(_by_numpy(_arrays(network), windows), labels)
    name, pairs = "gearbox.waveform.window_loss", [(got(network)[0], wanted)]
    yield Check("loss", name, "NumPy network", tolerance.value, pairs, "gearbox")


def likelihood(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """`history` trains on closed forms. They must belong to the curve that it predicts with."""
    outputs, y = rng.normal(0, 0.3, (8, OUTPUTS)), rng.uniform(0.2, 1.1, 8)
    exact, mixture = np.arange(8) % 2 == 0, Mixture()

    def alive(own: np.ndarray, times: np.ndarray) -> np.ndarray:
        return 1 - mixture.failed_by(own, times)

    wanted = [
        references.survival_terms(partial(alive, own), *outcome)
        for own, *outcome in zip(outputs, y, exact, strict=True)
    ]
    got = jax.jit(lambda *a: mixture.fit_terms(*a))(outputs, y, exact)
    name, reference = "rul.mixture.Mixture.fit_terms", "the curve's slope and area"
    pairs = [(got, np.transpose(wanted))]
    yield Check("loss", name, reference, tolerance.gradient, pairs, "history")


def step(rng: np.random.Generator, tolerance: Tolerance) -> Iterator[Check]:
    """Through the loop that `train` runs, divided among the devices as it would be there."""
    (rows, windows), y = _data(rng), rng.normal(size=ROWS).astype(np.float32)
    architecture = replace(RECIPE.architecture(INPUTS, 1), dropout=0)
    task = Task(architecture, RECIPE, WindowLoss(WINDOW), (rows, y), lambda *_: ENDS, None, WINDOW)
    trainer, before = Trainer(task, 0), _network(1, rng)

    # From a mean square of 0, each weight would move by the same amount, whatever its gradient.
    params = jax.tree.map(lambda a: np.asarray(a)[None], nnx.state(before))
    squares = jax.tree.map(lambda a: np.full(a.shape, 0.5, np.float32), trainer.state[1])
    trainer.state = params, squares, None
    trainer.epoch(0)
    after = _arrays(Ensemble(architecture, fetch(trainer.state[0])).network())

    def loss(arrays: list[np.ndarray]) -> float:
        return references.mean_squared_error(_by_numpy(arrays, windows)[:, 0], y[ENDS])

    arrays = _arrays(before)
    pairs = [
        ((new - old) / RECIPE.learning_rate, references.rmsprop(gradient, 0.5))
        for old, new, gradient in zip(
            arrays, after, references.gradients(loss, arrays), strict=True
        )
    ]
    name, reference = "training.trainer.Trainer", "finite differences, Keras 2.10's rule"
    yield Both("RMSprop step", name, reference, tolerance.gradient, pairs)


def constants(rng: np.random.Generator, _: Tolerance) -> Iterator[Check]:
    """Epsilon shows only where a gradient is as small as it is. Then with clipping and decay."""
    gradient = np.geomspace(1e-8, 1, 9)
    shortened = gradient * 0.1 / np.linalg.norm(gradient)

    def update(optimiser: optax.GradientTransformation) -> jax.Array:
        return jax.jit(lambda g: optimiser.update(g, optimiser.init(g), 1 + g)[0])(gradient)

    pairs = [
        (update(rmsprop()), references.rmsprop(gradient, 0)),
        (update(rmsprop(0.1, 0.5)), references.rmsprop(shortened, 0) - 0.5 * (1 + gradient)),
    ]
    yield Both("RMSprop constants", "training.task.rmsprop", "Keras 2.10's rule", FLOAT32, pairs)


def _data(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and their windows as (window, time, inputs)."""
    rows = rng.normal(size=(ROWS, INPUTS)).astype(np.float32)
    return rows, np.stack([rows[end + 1 - WINDOW : end + 1] for end in ENDS])


def _network(outputs: int, rng: np.random.Generator, bidirectional: bool = True) -> Network:
    """With random biases too, which a new network has at 0."""
    architecture = replace(RECIPE.architecture(INPUTS, outputs), bidirectional=bidirectional)
    shapes = nnx.eval_shape(lambda: Network(architecture, rngs=nnx.Rngs(0)))
    graph, params = nnx.split(shapes)
    params = jax.tree.map(lambda a: rng.normal(0, 0.6, a.shape).astype(np.float32), params)
    return nnx.merge(graph, jax.device_put(params))


def _arrays(network: Network) -> list[np.ndarray]:
    """W and b of each layer's forward and backward cell, and then of each dense layer."""
    cells: list[PyTree] = [d.weights for layer in network.lstm for d in layer.directions.values()]
    dense: list[PyTree] = [(layer.kernel[...], layer.bias[...]) for layer in network.dense]  # type: ignore[index]
    return [np.asarray(array, float) for pair in (*cells, *dense) for array in pair]


def _layers(arrays: list[np.ndarray]) -> tuple[list, list]:
    """`_arrays` as pairs of W and b: the cells', and the dense layers'."""
    pairs, cells = list(zip(arrays[::2], arrays[1::2], strict=True)), 2 * len(RECIPE.layers)
    return pairs[:cells], pairs[cells:]


def _by_numpy(arrays: list[np.ndarray], sequences: np.ndarray | list[np.ndarray]) -> np.ndarray:
    return np.array([references.blstm_network(*_layers(arrays), x) for x in sequences])
