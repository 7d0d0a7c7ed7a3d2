# %% [markdown]
# # 1. The LSTM cell, by hand
#
# A recurrent network reads a sequence one row at a time, and carries a state from row to row. The
# plain kind, an **RNN**, overwrites its whole state at every step: `h = tanh(W·[h, x] + b)`. An
# **LSTM** (long short-term memory) adds a second state, `c`, which it changes only as far as it
# chooses to. You will learn:
#
# - the cell's six equations, and what each gate is for;
# - how wearcast stores the weights;
# - how to set the weights by hand, so that a cell remembers a number for 100 steps.
#
# Lesson 0 has the JAX that is used here.

# %%
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, save
from diagram import draw_cell

from wearcast.rnn import State, Weights, step, trace
from wearcast.rnn.cell import zero_state

save(draw_cell(), "1-cell")

# %% [markdown]
# ## One step
#
# Four small layers each read the last output `h` beside the new row `x`. Three of them end in the
# sigmoid σ, so they give numbers from 0 to 1. They are the **gates**: multiplying by a gate lets
# that share through. `h`, `c` and each gate hold one number for each **hidden unit**.
#
# The numbers in brackets are those of the equations in the first paper (lesson 5).

# %%
HIDDEN, INPUTS = 16, 3
rng = np.random.default_rng(0)
W_f, W_i, W_c, W_o = rng.normal(0, 0.2, (4, HIDDEN + INPUTS, HIDDEN))
b_f, b_i, b_c, b_o = rng.normal(0, 0.2, (4, HIDDEN))
h, c, x = rng.normal(size=HIDDEN), rng.normal(size=HIDDEN), rng.normal(size=INPUTS)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


hx = np.concatenate([h, x])
f = sigmoid(hx @ W_f + b_f)  # (4) forget gate: how much of the memory to keep
i = sigmoid(hx @ W_i + b_i)  # (5) input gate: how much to write
g = np.tanh(hx @ W_c + b_c)  # (6) candidate: what to write
new_c = f * c + i * g  # (7) cell state: the memory
o = sigmoid(hx @ W_o + b_o)  # (8) output gate: how much to show
new_h = o * np.tanh(new_c)  # (9) output

# %% [markdown]
# That is all of it. wearcast puts the four matrices side by side, in the order f, i, g, o, so
# that one matrix product serves them all. It also reads a batch of sequences at once, which is why
# `[None]` adds an axis here.

# %%
weights = Weights(np.hstack([W_f, W_i, W_c, W_o]), np.hstack([b_f, b_i, b_c, b_o]))
state, gates = step(weights, State(h[None], c[None]), x[None])
assert np.allclose(state.h[0], new_h, atol=1e-5) and np.allclose(state.c[0], new_c, atol=1e-5)
assert np.allclose(gates.f[0], f, atol=1e-5)

# %% [markdown]
# ## A memory, wired by hand
#
# Each row holds a value and a mark. The cell must store the value that is marked, and keep it while
# other values go by. One hidden unit is enough:
#
# - without a mark, keep all (f ≈ 1) and write nothing (i ≈ 0);
# - at a mark, drop the old value (f ≈ 0) and write the new one (i ≈ 1).
#
# σ(10) is nearly 1, and σ(−10) nearly 0.

# %%
# fmt: off
latch = Weights(
    #              f    i   g   o
    W=jnp.array([[0.0,  0,  0,  0],   # from h
                 [0,    0,  1,  0],   # from the value
                 [-20, 20,  0,  0]]), # from the mark
    b=jnp.array([10.0, -10, 0, 10]),
)
# fmt: on
values, marks = rng.uniform(-1, 1, 150), np.isin(np.arange(150), [10, 40])
rows = jnp.stack([values, marks], axis=-1)[:, None]  # (time, batch, inputs)
_, (states, gates) = trace(latch, zero_state(latch, 1), rows)

memory = states.c[:, 0, 0]
print(f"Stored at step 40: {memory[40]:.4f}. Over 100 steps later: {memory[-1]:.4f}.")
assert np.allclose(memory[10:40], np.tanh(values[10]), atol=0.01)
assert np.allclose(memory[40:], np.tanh(values[40]), atol=0.01)

# %% [markdown]
# ## The forget gate sets how long a memory lasts
#
# If nothing is written, each step multiplies c by f, so after t steps a share fᵗ is left. An
# untrained cell has f ≈ σ(b_f), and the usual forget bias is 1. That gives f = 0.73, which loses
# over 95 % in ten steps. So an LSTM does not start with a long memory. It has to learn one, and
# lesson 3 watches it do so.

# %%
kept = {}
for bias in 1, 3, 5:
    leaky = latch._replace(b=latch.b.at[0].set(bias))
    kept[bias] = trace(leaky, zero_state(leaky, 1), rows[40:])[1][0].c[:, 0, 0] / memory[40]
    assert np.allclose(kept[bias], sigmoid(bias) ** np.arange(110), atol=0.01)
assert kept[1][10] < 0.05

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4))
left.plot(np.tanh(values), ".", color="lightgrey", label="candidate g")
left.plot(np.flatnonzero(marks), np.tanh(values[marks]), "o", color="C3", label="marked")
left.plot(memory, color="black", label="cell state c")
left.set(xlabel="step", title="A cell that stores what is marked", ylim=(-0.85, 1.15))
left.legend(ncols=3, loc="upper center")
for bias, share in kept.items():
    right.plot(share, label=f"bias {bias}: f = {sigmoid(bias):.3f}")
right.set(xlabel="steps later", ylabel="share left", title="The forget gate")
right.legend()
save(figure, 1)

# %% [markdown]
# ## Exercises
#
# **1.** Write the cell's step in NumPy, for one sequence and with the gates side by side in `W`
# and `b`. Return the new h and the new c. `np.split(z, 4)` cuts a vector in four.


# %%
def lstm_step(W, b, h, c, x):
    return ...


@exercise(lstm_step)
def check_lstm_step(lstm_step):
    your_h, your_c = lstm_step(*weights, h, c, x)
    expect(your_c, new_c, "Return h first. The order is f, i, g, o, and h comes before x.")
    expect(your_h, new_h, "c is right. h is o times the tanh of the new c.")


# %% [markdown]
# **2.** Which forget bias makes a memory fall to half in `steps` steps?


# %%
def bias_for_half_life(steps):
    return ...


@exercise(bias_for_half_life)
def check_bias_for_half_life(bias_for_half_life):
    for steps in 3, 100:
        left = sigmoid(bias_for_half_life(steps)) ** steps
        expect(left, 0.5, "That is the share left. Find f first, and then invert the sigmoid.")


# %% [markdown]
# **3.** Wire a cell whose c counts the marks, whatever the values are. Return `W` and `b`, laid out
# as in `latch`.


# %%
def counter():
    return ...


@exercise(counter)
def check_counter(counter):
    cell = Weights(*(jnp.asarray(array, float) for array in counter()))
    counted = trace(cell, zero_state(cell, 1), rows)[1][0].c[:, 0, 0]
    hint = "That is c. The cell must never forget, and at a mark i * g must be 1."
    expect(counted, np.cumsum(marks), hint, within=0.05)
