# %% [markdown]
# # 4. The second direction
#
# A **bidirectional** LSTM, or BLSTM, is two LSTMs. One reads from the first row to the last, and
# the other from the last to the first. At each step their outputs are joined. You will learn:
#
# - when the second direction helps, and by how much;
# - why it does not help at the newest row;
# - how it lets a model cheat, if training shows it rows that will not exist in service.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, fit, new_lstm, run_lstm, save

STEPS, HIDDEN = 30, 8
keys = jax.random.split(jax.random.key(0), 3)


def network(params, x, valid=None):
    """An answer at every step. The second cell, if there is one, reads backward."""
    outputs = [run_lstm(cell, x, valid, reverse=k == 1) for k, cell in enumerate(params["cells"])]
    return jnp.concatenate(outputs, axis=-1) @ params["last"] + params["bias"]


def untrained(directions):
    cells = [new_lstm(key, 1, HIDDEN) for key in keys[:directions]]
    return {"cells": cells, "last": jnp.zeros(directions * HIDDEN), "bias": 0.0}


# %% [markdown]
# ## Where it helps
#
# As in lesson 0, a level drifts and a noisy sensor reads it. The network must give the level at
# every step. Later readings say as much about the level now as earlier ones do. So with both
# directions, the error should be about half.


# %%
def levels(key, count):
    drift, noise = jax.random.normal(key, (2, STEPS, count))
    level = 0.1 * jnp.cumsum(drift, axis=0)
    return (level + 0.5 * noise)[:, :, None], level


def errors(params, key, count=32):
    x, level = levels(key, count)
    return jnp.mean((network(params, x) - level) ** 2, axis=1)  # at each step


by_step = {}
for name, directions in ("LSTM", 1), ("BLSTM", 2):
    params, _, _ = fit(lambda p, key: errors(p, key).mean(), untrained(directions), 500, 0.03)
    by_step[name] = np.asarray(jax.jit(errors, static_argnums=2)(params, keys[2], 4000))

ratio = by_step["BLSTM"] / by_step["LSTM"]
print(f"The BLSTM's error is {ratio[15]:.2f} times the LSTM's in the middle of the sequence,")
print(f"and {ratio[-1]:.2f} times at its last step.")
assert 0.45 < ratio[15] < 0.7 and ratio[-1] > 0.9

# %% [markdown]
# At the last step the gain is gone: the backward cell has only just begun, and has seen one
# row. A machine in service is always at its last step.
#
# ## Where it cheats
#
# Now predict remaining life. Each life ends in a failure after 10 to 30 steps. The sensor reads
# pure noise, so nothing but age can tell the life left. We train on whole lives, and ask for an
# answer at every row. `valid` marks each life's real rows, since the batch is padded to one length.


# %%
@jax.jit(static_argnums=1)
def lives(key, count):
    noise_key, length_key = jax.random.split(key)
    lengths = jax.random.randint(length_key, (1, count), 10, STEPS + 1)
    left = lengths - 1 - jnp.arange(STEPS)[:, None]
    return jax.random.normal(noise_key, (STEPS, count, 1)), left >= 0, left


@jax.jit
def predict(params, x, valid):
    return STEPS * network(params, x, valid)


def life_error(params, key, count=32):
    x, valid, left = lives(key, count)
    return jnp.mean((predict(params, x, valid) - left) ** 2, where=valid)


# %% [markdown]
# We test in two ways, each time at the tenth row of a life. First the network is given the whole
# life, as in training. Then it is given only the ten rows that exist by then, as in service.

# %%
x, valid, left = map(np.asarray, lives(keys[2], 1000))
so_far = valid & (np.arange(STEPS)[:, None] < 10)
rmse, answers = {}, {}
for name, directions in ("LSTM", 1), ("BLSTM", 2):
    params, _, _ = fit(life_error, untrained(directions), 300, 0.02)
    for test, seen in ("whole life", valid), ("in service", so_far):
        answers[name, test] = np.asarray(predict(params, x, seen))[9]
        rmse[name, test] = np.sqrt(np.mean((answers[name, test] - left[9]) ** 2))
        print(f"{name:5} {test}: off by {rmse[name, test]:.1f} steps")

assert np.isclose(rmse["LSTM", "whole life"], rmse["LSTM", "in service"], atol=1e-3)
assert rmse["BLSTM", "whole life"] < 0.3 * rmse["LSTM", "whole life"]
assert rmse["BLSTM", "in service"] > 1.5 * rmse["LSTM", "in service"]
assert answers["BLSTM", "in service"].mean() < 2

# %% [markdown]
# The BLSTM looks nearly perfect, on a sensor that says nothing. Its backward cell starts at the
# failure, and simply counts the steps from there. In service it starts at today, so it says that
# every machine is about to fail. Such a way for the answer to reach the input is called a **leak**.
#
# A BLSTM is safe if all that it reads is known when the answer is wanted. That holds for a finished
# recording (lesson 6), and for a window of rows that ends today (lesson 5). wearcast's default
# model answers at every row of a life, so it reads forward only.

# %%
figure, (first, second) = plt.subplots(1, 2, figsize=(10, 3.5))
for k, name in enumerate(by_step):
    first.plot(by_step[name], label=name)
    heights = [rmse[name, "whole life"], rmse[name, "in service"]]
    second.bar(np.arange(2) + 0.4 * k - 0.2, heights, 0.4, label=name)
first.set(xlabel="step", ylabel="mean squared error", title="A noisy level", ylim=(0, None))
first.legend()
second.set_xticks([0, 1], ["given the whole life", "in service"])
second.set(ylabel="RMSE (steps)", title="Life left, from a sensor that reads noise")
second.legend()
save(figure, 4)

# %% [markdown]
# ## Exercises
#
# **1.** `run(x)` reads forward, and gives an output for each row. Use it to read `x` backward. Your
# output at step t must still belong to row t.


# %%
def read_backward(run, x):
    return ...


@exercise(read_backward)
def check_read_backward(read_backward):
    cell, x = new_lstm(keys[0], 1, 2), levels(keys[1], 3)[0]
    yours = read_backward(lambda rows: run_lstm(cell, rows), x)
    expect(yours, run_lstm(cell, x, reverse=True), "Flip time before the reading, and after it.")


# %% [markdown]
# **2.** Write a test for this kind of leak. Return whether the output of `run(x)` at step `t`
# depends on any later row.


# %%
def looks_ahead(run, x, t):
    return ...


@exercise(looks_ahead)
def check_looks_ahead(looks_ahead):
    x, hint = jnp.arange(1.0, 7), "1 is True. Change the rows after t, and compare the output at t."
    expect(looks_ahead(jnp.cumsum, x, 2), False, hint)
    expect(looks_ahead(lambda x: jnp.cumsum(x[::-1])[::-1], x, 4), True, hint)
    expect(looks_ahead(lambda x: x - x.mean(), x, 2), True, "Scaling by the whole life leaks too.")
