"""Lesson 5: the first paper, from raw rows to RMSE, with `rnn`, `pca` and optax alone.

It runs small, on simulated engines. For the paper's sizes, see docs/paper-pca-blstm.md.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np
import optax
from flax import nnx

from wearcast.data import simulate
from wearcast.pca import PCA
from wearcast.rnn import BLSTM

WINDOW, CAP, COMPONENTS, HIDDEN, BATCH, STEPS = 30, 140, 6, 24, 100, 1200

# %% Engines that ran to failure, to learn from; and others, that are still running, to test on.
train, test = simulate.fleet(60), simulate.fleet(100, seed=1, running=True)
columns = ["cycle", "load", *simulate.fleets.SENSORS]

# %% Min-max scaling (eq. 10) and PCA (eqs. 1 to 3). Both are fitted on the training rows alone.
low, span = train[columns].min(), train[columns].max() - train[columns].min()
pca = PCA.fit(((train[columns] - low) / span).to_numpy(), keep=COMPONENTS)


def windows(table):
    """The window that ends at each row, as (examples, time, components), and its capped label."""
    Y = pca.transform(((table[columns] - low) / span).to_numpy()).astype("float32")
    ends = np.flatnonzero(table.groupby("unit").cumcount() >= WINDOW - 1)
    x = Y[ends[:, None] + np.arange(1 - WINDOW, 1)]
    return x, table["rul"].to_numpy("float32")[ends].clip(max=CAP), table["unit"].to_numpy()[ends]


# %% Table 3's network: two bidirectional layers, a dense one, and one output.
class Model(nnx.Module):
    def __init__(self, rngs):
        self.first = BLSTM(COMPONENTS, HIDDEN, rngs=rngs)
        self.second = BLSTM(2 * HIDDEN, HIDDEN, rngs=rngs)
        self.dense, self.last = nnx.Linear(2 * HIDDEN, 30, rngs=rngs), nnx.Linear(30, 1, rngs=rngs)

    def __call__(self, x):
        h = self.first(x.swapaxes(0, 1))  # the layers take time first
        summary = self.second.read(h).final  # what each direction knows once it has read all
        return CAP * self.last(jax.nn.relu(self.dense(summary)))[:, 0]


# %% RMSprop on the mean squared error (eq. 11).
graph, params = nnx.split(Model(nnx.Rngs(0)))
optimiser = optax.rmsprop(optax.cosine_decay_schedule(5e-3, STEPS))
moments = optimiser.init(params)


@jax.jit
def step(params, moments, x, y):
    loss, gradient = jax.value_and_grad(lambda p: ((nnx.merge(graph, p)(x) - y) ** 2).mean())(
        params
    )
    updates, moments = optimiser.update(gradient, moments)
    return optax.apply_updates(params, updates), moments, loss


(x, y, _), losses = windows(train), []
for chosen in np.random.default_rng(0).integers(len(x), size=(STEPS, BATCH)):
    params, moments, loss = step(params, moments, x[chosen], y[chosen])
    losses.append(loss)

# %% The RMSE (eq. 14) at each test engine's last cycle, beside that of a constant.
x, true, unit = windows(test)
last = np.append(unit[1:] != unit[:-1], True)
predicted, true = np.asarray(nnx.merge(graph, params)(x[last])), true[last]
rmse, constant = (np.sqrt(np.mean((guess - true) ** 2)) for guess in (predicted, y.mean()))
print(f"RMSE on {last.sum()} engines: {rmse:.1f} cycles. A constant has {constant:.1f}.")
assert rmse < 0.75 * constant

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.plot(np.sqrt(losses), linewidth=0.6)
left.set(xlabel="step", ylabel="RMSE of the batch", title="Training")
right.plot([0, CAP], [0, CAP], color="grey")
right.scatter(true, predicted, s=12)
right.set(xlabel="true life left, capped", ylabel="predicted", title=f"Test: RMSE {rmse:.1f}")
figure.savefig("lesson-5.png")
print("Saved lesson-5.png.")
