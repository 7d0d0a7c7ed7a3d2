"""Lesson 3: backpropagation through time, from the plain scan to the tuned one."""

import jax
import matplotlib.pyplot as plt
import numpy as np

from wearcast.bench import timing as bench
from wearcast.rnn import State, Weights, plain_scan, trace, tuned_scan
from wearcast.rnn.cell import zero_state
from wearcast.training import use_devices

print("Using", use_devices(cache=False))
rng = np.random.default_rng(0)
STEPS, BATCH, INPUTS, HIDDEN = 20, 4, 3, 8
W = rng.normal(0, 0.4, (HIDDEN + INPUTS, 4 * HIDDEN)).astype(np.float32)
b = np.zeros(4 * HIDDEN, np.float32)
x = rng.normal(size=(STEPS, BATCH, INPUTS)).astype(np.float32)
start = zero_state(Weights(W, b), BATCH)

# %% Forward, keeping every gate. The loss is the sum of the last output.
_, (states, gates) = jax.device_get(trace(Weights(W, b), start, x))
before = State(
    *(np.concatenate([first[None], rest[:-1]]) for first, rest in zip(start, states, strict=True))
)

# %% Backward, through equations 9 to 4. Only dh and dc travel from one step to the one before.
dh, dc = np.ones((BATCH, HIDDEN)), np.zeros((BATCH, HIDDEN))
dz = np.zeros((STEPS, BATCH, 4 * HIDDEN))
for t in reversed(range(STEPS)):
    f, i, g, o = (gate[t] for gate in gates)
    tanh_c = np.tanh(states.c[t])
    dc = dc + dh * o * (1 - tanh_c**2)  # (9)
    d_f, d_i, d_g, d_o = dc * before.c[t], dc * g, dc * i, dh * tanh_c  # (7) and (9)
    # σ' = σ(1 − σ), and tanh' = 1 − tanh².
    dz[t] = np.hstack([d_f * f * (1 - f), d_i * i * (1 - i), d_g * (1 - g**2), d_o * o * (1 - o)])
    dh, dc = dz[t] @ W[:HIDDEN].T, dc * f

# Nothing in that loop needed dW. So it is one large product afterwards, where automatic
# differentiation makes a small one at every step. That is the main idea of rnn/tuned.py.
dW = np.einsum("tbu,tbz->uz", np.concatenate([before.h, x], axis=-1), dz)

for scan in (plain_scan, tuned_scan):
    theirs = jax.grad(lambda W, scan=scan: scan(Weights(W, b), start, x)[0].h.sum())(W)
    np.testing.assert_allclose(theirs, dW, atol=1e-4)
    print(f"{scan.__name__} differs from the loop above by {np.abs(theirs - dW).max():.1e}.")

# %% What it buys on this machine, for a whole training step of the paper's PCA–BLSTM.
rate = bench.product_rate()
rows = [bench.measure(bench.WORKLOADS["pca-blstm"], tuned, rate) for tuned in (False, True)]
figure, axes = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained")
for own, key, label in zip(axes, ("train_ms", "peak_mb"), ("ms a step", "MB"), strict=True):
    own.bar([row["scan"] for row in rows], [row[key] for row in rows])
    own.set_ylabel(label)
for row in rows:
    print(f"{row['scan']}: {row['train_ms']:.1f} ms, {row['train_share']:.0%} of the product rate.")
figure.savefig("lesson-3.png")
print("Saved lesson-3.png.")
