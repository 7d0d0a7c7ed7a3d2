# %% [markdown]
# # 7. Why a scan is slow on an accelerator
#
# A GPU does tens of trillions of operations a second, yet a small LSTM uses a tiny share of that.
# This lesson needs no GPU. You will learn:
#
# - why the steps of a scan cannot run side by side, and what each costs beyond its arithmetic;
# - which work can be moved out of the loop;
# - which kind of recurrence needs no loop at all.

# %%
import timeit

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, new_lstm, save

from wearcast.rnn import plain_scan, tuned_scan
from wearcast.rnn.cell import activate, advance, zero_state

STEPS, BATCH, INPUTS, HIDDEN = 50, 100, 12, 100  # about the first paper's first layer
weights = new_lstm(jax.random.key(0), INPUTS, HIDDEN)
x = jax.random.normal(jax.random.key(1), (STEPS, BATCH, INPUTS))
start = zero_state(weights, BATCH)

# %% [markdown]
# ## Count the work
#
# Nearly all of a step's arithmetic is one matrix product: (batch, hidden + inputs) times
# (hidden + inputs, 4 × hidden). Each term takes a multiplication and an addition, so two
# floating-point operations, or **FLOPs**. The compiler's own count agrees.


# %%
def step_flops(batch):
    return 2 * batch * (HIDDEN + INPUTS) * 4 * HIDDEN


def one_step(state, row):
    z = jnp.concatenate([state.h, row], axis=-1) @ weights.W + weights.b
    return advance(activate(z), state.c)


counted = jax.jit(one_step).lower(start, x[0]).cost_analysis()["flops"]
print(f"One step: {step_flops(BATCH):,} FLOPs in the product, and {counted:,.0f} in all.")
assert 1 <= counted / step_flops(BATCH) < 1.05

# %% [markdown]
# ## Each step waits for the one before
#
# A GPU is fast because it has thousands of slow workers. It runs a program as a row of **kernels**,
# and starting one takes some microseconds, however little it does. Step t needs the h of step
# t − 1, so a scan must start at least one kernel after another for every step:
#
#     time ≈ steps × (overhead + FLOPs of a step / peak rate)
#
# Take round numbers for a large GPU: 50 trillion FLOPs a second, and 10 µs of overhead a step.
# Our step's arithmetic then takes 0.2 µs, and the device spends 98 % of its time waiting. So ten
# times the batch costs little more time. docs/speed.md has real measurements.

# %%
PEAK, OVERHEAD = 50e12, 10e-6


def gpu_seconds(batch):
    return STEPS * (OVERHEAD + step_flops(batch) / PEAK)


def busy_share(batch):
    return STEPS * step_flops(batch) / PEAK / gpu_seconds(batch)


assert round(1e6 * step_flops(BATCH) / PEAK, 1) == 0.2 and round(busy_share(BATCH), 2) == 0.02
assert gpu_seconds(10 * BATCH) < 1.2 * gpu_seconds(BATCH)

# %% [markdown]
# Now measure your own device. JAX returns before the work is done, so a timing must wait for it
# with `block_until_ready`. It must also leave out the first call, which compiles.


# %%
def seconds(function, *arguments):
    def call():
        jax.block_until_ready(function(*arguments))

    call()
    return min(timeit.repeat(call, number=1, repeat=5))


batches, scan = np.array([1, 4, 16, 64, 256]), jax.jit(plain_scan)
measured = np.array(
    [seconds(scan, weights, zero_state(weights, n), jnp.ones((STEPS, n, INPUTS))) for n in batches]
)
for batch, time in zip(batches, measured, strict=True):
    print(f"Batch {batch:3}: {1e3 * time:6.2f} ms, {STEPS * step_flops(batch) / time:.1e} FLOP/s")

# %% [markdown]
# ## Move work out of the loop
#
# W·[h, x] is W_h·h + W_x·x, and only the first part has to wait. The second can be one large
# product for all steps together, before the loop. That is called **hoisting**.
#
# The same holds going back. In lesson 2, only `dh` and `dc` went from step to step, and `dW` was
# one product after the loop. `jax.grad` does not see that: it makes a small product for `dW` at
# every step, and stores more. wearcast's `tuned_scan` has the gradient of lesson 2 built in.

# %%
from_x = x @ weights.W[HIDDEN:] + weights.b  # all steps at once


def hoisted_step(state, z_x):
    return advance(activate(state.h @ weights.W[:HIDDEN] + z_x), state.c), None


hoisted, _ = jax.lax.scan(hoisted_step, start, from_x)
assert np.allclose(hoisted.h, scan(weights, start, x)[0].h, atol=1e-2)

gradients, memory = {}, {}
for each in plain_scan, tuned_scan:
    gradient = jax.grad(lambda weights, x, each=each: each(weights, start, x)[0].h.mean())
    program = jax.jit(gradient).lower(weights, x).compile()
    gradients[each], memory[each] = (
        program(weights, x),
        program.memory_analysis().temp_size_in_bytes,
    )
    time = seconds(program, weights, x)
    print(f"The gradient of {each.__name__}: {1e3 * time:.1f} ms, {memory[each] / 1e6:.1f} MB")
assert np.allclose(gradients[plain_scan].W, gradients[tuned_scan].W, atol=1e-5)
assert memory[tuned_scan] < memory[plain_scan]

# %% [markdown]
# ## A recurrence without a loop
#
# If the gates were known beforehand, `c = f * c + u` would be linear in c. Two such steps in a row
# are again one such step, with f = f₂f₁ and u = f₂u₁ + u₂. So all pairs can be joined at once, then
# all pairs of pairs, and so on: the rounds grow with the logarithm of the length. That is an
# **associative scan**, and it is how state-space models such as Mamba train.
#
# An LSTM cannot use it, since its gates depend on h, through σ and tanh.

# %%
f, u = jax.random.uniform(jax.random.key(2), (2, 1000))


def join(earlier, later):
    (f_1, u_1), (f_2, u_2) = earlier, later
    return f_2 * f_1, f_2 * u_1 + u_2


_, at_once = jax.jit(lambda f, u: jax.lax.associative_scan(join, (f, u)))(f, u)
_, in_turn = jax.lax.scan(lambda c, row: (row[0] * c + row[1],) * 2, 0.0, (f, u))
assert np.allclose(at_once, in_turn, atol=1e-4)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6))
many = np.geomspace(1, 100_000)
left.loglog(many, 1e3 * gpu_seconds(many), label="the formula, for a large GPU")
left.loglog(batches, 1e3 * measured, "o-", label=f"measured on this {jax.default_backend()}")
left.set(xlabel="batch", ylabel="ms", title="The time of 50 steps")
left.legend()
right.semilogx(many, 100 * busy_share(many), label="the formula, for a large GPU")
right.axvline(BATCH, color="grey", linestyle="--", label="the first paper's batch")
right.set(xlabel="batch", ylabel="% of the time", title="Doing arithmetic")
right.legend()
save(figure, 7)

# %% [markdown]
# ## Exercises
#
# **1.** By the formula, at which batch does a device spend half of its time on arithmetic?


# %%
def half_busy_batch(hidden, inputs, overhead, peak):
    return ...


@exercise(half_busy_batch)
def check_half_busy_batch(half_busy_batch):
    hint = "There, a step's FLOPs take as long as its overhead."
    expect(half_busy_batch(100, 25, 1e-5, 1e12), 100, hint, within=0.5)
    expect(busy_share(half_busy_batch(HIDDEN, INPUTS, OVERHEAD, PEAK)), 0.5, hint, within=0.01)


# %% [markdown]
# **2.** If one network cannot keep a GPU busy, several can share its kernels. wearcast trains its
# ensembles so. `members` holds the weights of several LSTMs, stacked along a first axis. Return
# `run(member, x)` for all of them, with `jax.vmap`, and without a Python loop.


# %%
def run_ensemble(run, members, x):
    return ...


@exercise(run_ensemble)
def check_run_ensemble(run_ensemble):
    cells, calls = [new_lstm(jax.random.key(seed), INPUTS, 4) for seed in range(3)], []

    def run(cell, x):
        calls.append(cell)
        return plain_scan(cell, zero_state(cell, x.shape[1]), x)[0].h

    members = jax.tree.map(lambda *arrays: jnp.stack(arrays), *cells)
    yours = run_ensemble(run, members, x[:5, :2])
    expect(len(calls), 1, "That is how often `run` was called. vmap calls it once.")
    hint = "in_axes=(0, None) maps over the members, and gives each the same x."
    expect(yours, [run(cell, x[:5, :2]) for cell in cells], hint, within=1e-2)
