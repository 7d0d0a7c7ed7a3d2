"""Lesson 1: the LSTM cell by hand, and why its gradient outlives a plain RNN's."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from wearcast.rnn import State, Weights, plain_scan, step

rng = np.random.default_rng(0)
HIDDEN, STEPS = 16, 100

# %% One step. Each gate is a small layer that reads the last output h beside the new row x.
W_f, W_i, W_c, W_o = rng.normal(0, 0.2, (4, HIDDEN + 1, HIDDEN))
h, c, x = rng.normal(size=HIDDEN), rng.normal(size=HIDDEN), rng.normal(size=1)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


hx = np.concatenate([h, x])
f = sigmoid(hx @ W_f)  # (4) how much of the memory to keep
i = sigmoid(hx @ W_i)  # (5) how much to write
g = np.tanh(hx @ W_c)  # (6) what to write
new_c = f * c + i * g  # (7) the memory
o = sigmoid(hx @ W_o)  # (8) how much to show
new_h = o * np.tanh(new_c)  # (9) the output

# wearcast puts the four matrices side by side, so that one product serves them all.
W = np.hstack([W_f, W_i, W_c, W_o])
state, _ = step(Weights(W, jnp.zeros(4 * HIDDEN)), State(h[None], c[None]), x[None])
np.testing.assert_allclose(state.h[0], new_h, atol=1e-5)
print(f"By hand and by wearcast differ by {np.abs(state.h[0] - new_h).max():.1e}.")


# %% How much does the last output depend on an input t steps before it?
# A plain RNN multiplies the gradient by W and by tanh' at every step, so it shrinks geometrically.
def plain_rnn(xs):
    def read(h, x):
        return jnp.tanh(jnp.concatenate([h, x[0]]) @ W_c), None

    return jax.lax.scan(read, jnp.zeros(HIDDEN), xs)[0].sum()


# In equation 7, the path from c to the next c is multiplied by f alone. With f near 1, it lasts.
def lstm(xs, forget_bias):
    b = jnp.zeros(4 * HIDDEN).at[:HIDDEN].set(forget_bias).at[HIDDEN : 2 * HIDDEN].set(-forget_bias)
    zeros = jnp.zeros((1, HIDDEN))
    return plain_scan(Weights(W, b), State(zeros, zeros), xs)[0].h.sum()


xs = jnp.asarray(rng.normal(size=(STEPS, 1, 1)))
reach = {"plain RNN": jax.grad(plain_rnn)(xs)}
reach |= {f"LSTM, forget bias {bias}": jax.grad(lstm)(xs, bias) for bias in (0.0, 1.0, 3.0)}
for name, gradient in reach.items():
    sizes = np.abs(gradient.ravel()[::-1])
    plt.semilogy(sizes, label=name)
    print(f"{name:22} gradient 50 steps back: {sizes[50]:.1e}")
plt.gca().set(xlabel="steps back", ylabel="|∂ last output / ∂ input|")
plt.legend()
plt.savefig("lesson-1.png")
print("Saved lesson-1.png. With its forget gate half shut, an LSTM forgets even faster than the")
print("plain RNN. Its gift is that training can open the gate, and the gradient then lasts.")
