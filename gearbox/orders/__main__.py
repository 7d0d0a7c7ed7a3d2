"""Training the network for named orders, on simulated machines only.

`python -m wearcast.gearbox.orders` writes the weights that the package ships.
"""

import jax
import numpy as np
import optax
from jaxtyping import Array, Int

from ...data.simulate.bearings import machine
from ...models.model_file import weights_by_gate
from ...models.recipe import NetworkRecipe
from ...rnn import Network
from ...rnn.noise import Seeds
from ...train import run_epochs
from ...training import Ensemble, Run, Task
from ...training.sealed import save_sealed
from ...training.task import Losses
from . import ARCHITECTURE, WEIGHTS, Inputs
from .envelopes import HARMONICS, INPUTS, Envelopes

MACHINES = 6_000
RECIPE = NetworkRecipe(
    "orders",
    members=2,
    epochs=10,
    batch=128,
    learning_rate=5e-3,
    anneal=True,
    clip=1.0,
    weight_decay=0.03,
)


def examples(seed: int) -> list[tuple[np.ndarray, bool]]:
    """The inputs for orders that a user might name on one machine, and whether each is a flaw."""
    m = machine(seed)
    orders = dict(m.orders)
    if seed % 2:  # an order that is near a flaw's is not that flaw's
        orders["another bearing's"] = np.random.default_rng([seed, 1]).uniform(2, 12)
    if seed % 8:  # a mesh's high order is slow to analyse, and seldom needed
        del orders["mesh"]
    shaft = m.rpm / 60
    turns = len(m.samples) / m.rate * shaft
    envelopes = Envelopes.of(np.float32(m.samples[None]), turns, shaft, max(orders.values()))
    return [(envelopes.hypotheses(order).inputs, name in m.flaws) for name, order in orders.items()]


def loss(
    network: Network, data: tuple[Array, Array], chosen: Int[Array, " batch"], seeds: Seeds | None
) -> Losses:
    """Cross-entropy of each order's odds. No label says which of its hypotheses is the true one."""
    x, is_flaw = data[0][chosen], data[1][chosen]
    logits = network(x.reshape(-1, HARMONICS, INPUTS).swapaxes(0, 1)).reshape(x.shape[:2])
    losses = optax.sigmoid_binary_cross_entropy(jax.nn.logsumexp(logits, axis=1), is_flaw)
    return losses, jax.numpy.ones_like(losses)


def pretrain(x: Inputs, is_flaw: np.ndarray, recipe: NetworkRecipe = RECIPE) -> Ensemble:
    task = Task(ARCHITECTURE, recipe, loss, (x, is_flaw), lambda rng, _: rng.permutation(len(x)))
    return run_epochs(task, recipe, 0, Run(progress=True))[0]


if __name__ == "__main__":
    rows = [row for seed in range(MACHINES) for row in examples(seed)]
    ensemble = pretrain(*map(np.float32, zip(*rows, strict=True)))
    save_sealed(WEIGHTS, {"format": "network", "version": 1}, weights_by_gate(ensemble))
