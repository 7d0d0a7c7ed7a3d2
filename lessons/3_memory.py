# %% [markdown]
# # 3. Learning to remember
#
# In lesson 1 we wired a memory by hand. Can training find one? You will learn:
#
# - how a plain RNN and an LSTM fare on a task that needs memory;
# - that training opens the forget gate, and that the memory depends on it;
# - how to look inside a trained cell.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, fit, new_lstm, run_lstm, save

from wearcast.rnn import trace
from wearcast.rnn.cell import zero_state

# %% [markdown]
# ## The task
#
# A sequence has 50 random values, and one of them is marked. At the end, the network must give
# that value, so it has to hold it while up to 49 others go by.
#
# The values have a variance of 1, so always answering 0 has a mean squared error of 1.
# That is the baseline to beat.

# %%
STEPS, HIDDEN = 50, 16


@jax.jit(static_argnums=1)
def examples(key, count):
    value_key, place_key = jax.random.split(key)
    values = jax.random.uniform(value_key, (STEPS, count), minval=-1) * np.sqrt(3)
    marks = jnp.arange(STEPS)[:, None] == jax.random.randint(place_key, (1, count), 0, STEPS)
    return jnp.stack([values, 3 * marks], axis=-1), (values * marks).sum(axis=0)


# %% [markdown]
# ## Two networks
#
# Each reads the sequence, and a last layer turns its final `h` into the answer. The RNN gets twice
# the hidden units, so that both have about as many weights. Its matrix starts orthogonal, which
# neither stretches nor shrinks a gradient: that is a good start for it.


# %%
def rnn(params, x):
    def read(h, row):
        return jnp.tanh(h @ params["W_h"] + row @ params["W_x"] + params["b"]), None

    h, _ = jax.lax.scan(read, jnp.zeros((x.shape[1], 2 * HIDDEN)), x)
    return h @ params["last"]


def lstm(params, x):
    return run_lstm(params["cell"], x)[-1] @ params["last"]


@jax.jit(static_argnums=(0, 3))
def error(network, params, key, count=32):
    x, marked = examples(key, count)
    return jnp.mean((network(params, x) - marked) ** 2)


keys = jax.random.split(jax.random.key(0), 4)
rnn_start = {
    "W_h": jax.random.orthogonal(keys[0], 2 * HIDDEN),
    "W_x": 0.2 * jax.random.normal(keys[1], (2, 2 * HIDDEN)),
    "b": jnp.zeros(2 * HIDDEN),
    "last": jnp.zeros(2 * HIDDEN),
}
lstm_start = {"cell": new_lstm(keys[2], 2, HIDDEN), "last": jnp.zeros(HIDDEN)}

# %% [markdown]
# ## Training
#
# Each gets 600 steps, at a learning rate that suits it. The RNN learns too, but far more slowly.
#
# While the LSTM trains, we watch each hidden unit's forget gate, as its mean over the steps
# after the mark. In those, there is nothing to do but remember.

# %%
watched_x, _ = examples(keys[3], 4)
is_after_mark = np.cumsum(watched_x[:, :, 1:], axis=0) > watched_x[:, :, 1:]


def forget_gates(params):
    _, (_, gates) = trace(params["cell"], zero_state(params["cell"], 4), watched_x)
    return gates.f.mean(axis=(0, 1), where=is_after_mark)


rnn_params, rnn_losses, _ = fit(lambda p, key: error(rnn, p, key), rnn_start, 600, 0.001)
lstm_params, lstm_losses, f = fit(
    lambda p, key: error(lstm, p, key), lstm_start, 600, 0.03, forget_gates
)

rnn_error = error(rnn, rnn_params, keys[3], 1000)
lstm_error = error(lstm, lstm_params, keys[3], 1000)
print(f"Mean squared error on new sequences: RNN {rnn_error:.3f}, LSTM {lstm_error:.4f}.")
assert lstm_error < 0.01 and rnn_error > 10 * lstm_error

print(f"The most open forget gate went from {f[0].max():.2f} to {f[-1].max():.3f}.")
assert f[0].max() < 0.85 and f[-1].max() > 0.98

# %% [markdown]
# ## Does the memory really rest on that gate?
#
# That the gate opened does not prove it. So we change one thing: we lower every forget bias, and
# leave all other weights as they are. The memory is gone.

# %%
cell = lstm_params["cell"]
shut = lstm_params | {"cell": cell._replace(b=cell.b.at[:HIDDEN].add(-5))}
shut_error = error(lstm, shut, keys[3], 1000)
print(f"With the forget gates pushed shut, the error is {shut_error:.2f}.")
assert shut_error > 0.5

# %% [markdown]
# ## Inside the trained cell
#
# Take the hidden unit whose last c follows the answer most closely. Its c jumps at the mark, and
# then moves far less, as in the cell that we wired by hand. Nobody told it to work that way.

# %%
x, marked = examples(keys[3], 200)
_, (states, _) = trace(cell, zero_state(cell, 200), x)
likeness = np.abs(np.corrcoef(marked, states.c[-1].T)[0, 1:])
c = np.asarray(states.c[:, :, likeness.argmax()])
moves, at_mark = np.abs(np.diff(c, axis=0, prepend=0)), np.asarray(x[:, :, 1]) > 0
assert likeness.max() > 0.9 and moves[at_mark].mean() > 3 * moves[~at_mark].mean()

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.5))
left.semilogy(rnn_losses, linewidth=0.7, label="plain RNN")
left.semilogy(lstm_losses, linewidth=0.7, label="LSTM")
left.axhline(1, color="grey", linestyle="--", label="always 0")
left.set(xlabel="training step", ylabel="mean squared error", title="Training")
left.legend()
middle.plot(f, color="lightgrey", linewidth=0.7)
middle.plot(f[:, likeness.argmax()], color="C1", label="the unit on the right")
middle.set(xlabel="training step", ylabel="f", title="Each hidden unit's forget gate")
middle.legend()
for k in range(6):
    right.plot(c[:, k], color=f"C{k}", label=f"{marked[k]:.1f}")
    right.plot(np.flatnonzero(at_mark[:, k]), c[at_mark[:, k], k], "o", color=f"C{k}")
right.set(xlabel="step; a dot is the mark", ylabel="c", title="One unit, in six sequences")
right.legend(title="marked value", loc="upper left", bbox_to_anchor=(1, 1))
save(figure, 3)

# %% [markdown]
# ## Exercises
#
# **1.** `f` holds a forget gate at each step, with the shape (time, hidden). For each hidden unit,
# return the share of the first step's c that is still there after the last step.


# %%
def share_kept(f):
    return ...


@exercise(share_kept)
def check_share_kept(share_kept):
    f = np.array([[0.1, 0.9], [0.5, 1.0], [0.5, 0.8]])
    hint = "Each later step multiplies it by f. The first step's own f acts on what came before."
    expect(share_kept(f), [0.25, 0.8], hint)


# %% [markdown]
# **2.** A long memory need not be learnt from nothing. **Chrono initialisation** starts each unit
# with a memory of its own length T: f = 1 − 1/T, and i = 1/T. wearcast's default model starts so.
# Return the bias vector for units with these `lengths`. The biases of g and o are 0.


# %%
def chrono_bias(lengths):
    return ...


@exercise(chrono_bias)
def check_chrono_bias(chrono_bias):
    gates = jax.nn.sigmoid(jnp.asarray(chrono_bias(np.array([4.0, 100.0]))))
    hint = "That is σ of your bias. It holds all units' f first, then their i, g and o."
    expect(gates, [0.75, 0.99, 0.25, 0.01, 0.5, 0.5, 0.5, 0.5], hint)
