# %% [markdown]
# # 2. Backpropagation through time
#
# To train a recurrent network, we follow the chain rule back through every step that it has read.
# You will learn:
#
# - how to derive that gradient for the LSTM by hand;
# - why a gradient that goes far back **vanishes**, and when an LSTM's does not;
# - why it may also **explode**, and how clipping keeps training alive.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, new_lstm, save

from wearcast.rnn import plain_scan, trace
from wearcast.rnn.cell import zero_state

STEPS, INPUTS, HIDDEN = 60, 2, 32
rng = np.random.default_rng(0)
weights = new_lstm(jax.random.key(0), INPUTS, HIDDEN)
start, x = zero_state(weights, 1), rng.normal(size=(STEPS, 1, INPUTS)).astype("float32")

# %% [markdown]
# ## The gradient by hand
#
# Take the sum of the last output as the loss L, and write `dh` for ∂L/∂h, and so on. First run
# forward, and keep every gate. Then go back from the last step, and through each step's equations
# from the last to the first. `z` is what goes into the four σ and tanh: z = W·[h, x] + b.

# %%
_, (states, gates) = jax.device_get(trace(weights, start, x))
h_before, c_before = (np.concatenate([0 * each[:1], each[:-1]]) for each in states)

W_h = np.asarray(weights.W[:HIDDEN])  # the rows of W that multiply h
dh, dc, dz = np.ones((1, HIDDEN)), np.zeros((1, HIDDEN)), np.zeros((STEPS, 1, 4 * HIDDEN))
for t in reversed(range(STEPS)):
    f, i, g, o = (gate[t] for gate in gates)
    tanh_c = np.tanh(states.c[t])
    do, dc = dh * tanh_c, dc + dh * o * (1 - tanh_c**2)  # from h = o * tanh(c)
    df, di, dg = dc * c_before[t], dc * g, dc * i  # from c = f * c_before + i * g
    # Through the gates' functions: σ′ = σ (1 − σ), and tanh′ = 1 − tanh².
    dz[t] = np.hstack([df * f * (1 - f), di * i * (1 - i), dg * (1 - g**2), do * o * (1 - o)])
    dh, dc = dz[t] @ W_h.T, dc * f  # these two go on to the step before

# Every step uses the same W, so its gradient is a sum over the steps.
dW = np.einsum("tbu,tbz->uz", np.concatenate([h_before, x], axis=-1), dz)

automatic = jax.grad(lambda weights: plain_scan(weights, start, x)[0].h.sum())(weights)
assert np.allclose(automatic.W, dW, atol=1e-4)
print(f"By hand and by jax.grad differ by {np.abs(automatic.W - dW).max():.0e}.")

# %% [markdown]
# ## Vanishing and exploding
#
# Look at the loop's last line. `dh` is multiplied by a matrix at every step. A plain RNN has only
# that path, so its gradient is a product of many matrices. If their numbers are a little small,
# the product vanishes; if they are large, it explodes.
#
# `dc` is multiplied by the forget gate alone, which cannot exceed 1. While that gate is open, the
# gradient lasts. Let us measure how much the last output depends on the input 50 steps before.


# %%
def rnn_output(x, size):
    W = size * jax.random.normal(jax.random.key(1), (HIDDEN + INPUTS, HIDDEN)) / np.sqrt(HIDDEN)

    def read(h, row):
        return jnp.tanh(jnp.concatenate([h, row[0]]) @ W), None

    return jax.lax.scan(read, jnp.zeros(HIDDEN), x)[0].sum()


def lstm_output(x, forget_bias):
    # The input gate's bias goes down as the forget gate's goes up. Otherwise c would pile up, and
    # tanh(c) would be flat.
    b = weights.b.at[:HIDDEN].set(forget_bias).at[HIDDEN : 2 * HIDDEN].set(-forget_bias)
    return plain_scan(weights._replace(b=b), start, x)[0].h.sum()


def reach(output, setting):
    """The size of the gradient for each input, from the last one back."""
    return np.linalg.norm(jax.grad(output)(x, setting)[::-1, 0], axis=-1)


reaches = {
    "RNN, small weights": reach(rnn_output, 0.7),
    "RNN, large weights": reach(rnn_output, 4.0),
    "LSTM, f ≈ 0.5": reach(lstm_output, 0.0),
    "LSTM, f ≈ 0.98": reach(lstm_output, 4.0),
}
left = {name: sizes[50] / sizes[0] for name, sizes in reaches.items()}
for name, share in left.items():
    print(f"{name:20} 50 steps back, the gradient is {share:.0e} times as large")
assert left["RNN, small weights"] < 1e-4 and left["RNN, large weights"] > 100
assert left["LSTM, f ≈ 0.5"] < 1e-4 and 0.1 < left["LSTM, f ≈ 0.98"] < 10

# %% [markdown]
# So an LSTM with its gate half shut forgets as an RNN does. Its advantage is that there is a
# setting, the open gate, in which the gradient neither vanishes nor explodes.
#
# ## Clipping
#
# An exploding gradient ruins training in a step or two. Take the smallest RNN, `h = w * h`, which
# should keep a 1 for 30 steps. Its loss is (w³⁰ − 1)². That is flat below w = 1, and a wall above
# it. On the wall, a step of the usual size throws w far away.
#
# **Clipping** shortens any gradient that is longer than a limit, and keeps its direction.


# %%
def loss(w):
    return (w**30 - 1) ** 2


def descend(limit):
    def train_step(w, _):
        return w - 0.0005 * jnp.clip(jax.grad(loss)(w), -limit, limit), w

    return np.asarray(jax.lax.scan(train_step, 1.07, length=30)[1])


clipped, unclipped = descend(limit=10), descend(limit=np.inf)
print(f"The best w is 1. With clipping, w ends at {clipped[-1]:.3f}; without, {unclipped[-1]:.3f}.")
assert loss(clipped[-1]) < 1e-4 and loss(unclipped[-1]) > 0.9

figure, (first, second) = plt.subplots(1, 2, figsize=(10, 3.6))
for name, sizes in reaches.items():
    first.semilogy(sizes / sizes[0], "--" if "RNN" in name else "-", label=name)
first.set(xlabel="steps back", ylabel="size of the gradient", title="How far a gradient reaches")
first.legend(loc="lower left")
w = np.linspace(-0.5, 1.072, 500)
second.plot(w, loss(w), color="lightgrey", label="the loss")
second.plot(unclipped, loss(unclipped), "o:", color="C3", label="without clipping")
second.plot(clipped, loss(clipped), ".", color="C0", label="with clipping")
second.set(xlabel="w", ylabel="loss", title="30 training steps, from the wall")
second.legend()
save(figure, 2)

# %% [markdown]
# ## Exercises
#
# **1.** One step of a plain RNN is `new_h = tanh(h @ W + x)`. Given ∂L/∂new_h, return ∂L/∂h. Use
# NumPy, and not `grad`.


# %%
def rnn_backward(W, new_h, d_new_h):
    return ...


@exercise(rnn_backward)
def check_rnn_backward(rnn_backward):
    W, (h, row, d_new_h) = rng.normal(size=(3, 3)), rng.normal(size=(3, 3))
    wanted = jax.grad(lambda h: jnp.tanh(h @ W + row) @ d_new_h)(h)
    hint = "Go back through tanh first, and then through W. Going back, a matrix is transposed."
    expect(rnn_backward(W, np.tanh(h @ W + row), d_new_h), wanted, hint)


# %% [markdown]
# **2.** A real network has many arrays of weights. Return the list `gradients`, scaled by one
# factor so that the length of all their numbers together is at most `limit`.


# %%
def clip(gradients, limit):
    return ...


@exercise(clip)
def check_clip(clip):
    gradients = [np.array([3.0, 0.0]), np.array([0.0, 4.0])]
    hint = "Their length together is 5. Clipping each by itself would change the direction."
    expect(clip(gradients, 1.0), [[0.6, 0], [0, 0.8]], hint)
    expect(clip(gradients, 10.0), gradients, "A gradient that is short enough stays as it is.")
