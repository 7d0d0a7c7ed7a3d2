# %% [markdown]
# # 0. The JAX that this course needs
#
# JAX is NumPy that can differentiate and compile your functions. You will learn:
#
# - how its arrays and random numbers differ from NumPy's;
# - `grad`, `jit` and `vmap`, each of which takes a function and returns a new one;
# - `scan`, the loop that carries a state, on which every recurrent network is built;
# - how these make a training loop.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from course import exercise, expect, save

# %% [markdown]
# ## Arrays never change
#
# `jnp` has NumPy's functions, in float32. But `a[0] = 5` is an error. `a.at[0].set(5)` gives a
# changed copy instead.
#
# Nor does a random generator change behind your back. You pass a **key**, and the same key always
# gives the same numbers. For new numbers, split the key.

# %%
a = jnp.zeros(3)
b = a.at[0].set(5)
assert a[0] == 0 and b[0] == 5

key = jax.random.key(0)
first, second = jax.random.split(key)
assert jax.random.normal(first) == jax.random.normal(first)
assert jax.random.normal(first) != jax.random.normal(second)

# %% [markdown]
# ## `grad` gives the derivative
#
# `jax.grad(f)` is the function f′, for the first argument. It applies the chain rule to each
# operation of f, so it is exact. That argument may be a dict, list or tuple of arrays, which JAX
# calls a **pytree**. The gradient then has the same structure.

# %%
assert np.isclose(jax.grad(jnp.tanh)(0.5), 1 - np.tanh(0.5) ** 2)


def line(params, x):
    return params["slope"] * x + params["offset"]


gradient = jax.grad(line)({"slope": 2.0, "offset": 1.0}, 3.0)
assert gradient["slope"] == 3 and gradient["offset"] == 1

# %% [markdown]
# ## `jit` compiles, and `vmap` makes a batch
#
# `jax.jit(f)` runs your Python once for each shape of input, records the operations, and compiles
# them. Later calls run only the compiled program. So a `print` inside f shows once, and an `if`
# cannot depend on an array's value: write `jnp.where`. An argument that sets a shape, such as a
# count, is named in `static_argnums`.
#
# `jax.vmap(f)` turns a function of one example into a function of a batch, without a loop.

# %%
python_ran = []


@jax.jit
def double(x):
    python_ran.append(x.shape)
    return 2 * x


for size in 3, 3, 3, 4:
    double(jnp.ones(size))
assert python_ran == [(3,), (4,)]

rows = jnp.array([[3.0, 4.0], [5.0, 12.0]])
assert np.allclose(jax.vmap(jnp.linalg.norm)(rows), [5, 13])

# %% [markdown]
# ## `scan` is a loop with a memory
#
# `jax.lax.scan(step, state, xs)` does this, but compiles `step` once, however long `xs` is:
#
# ```python
# for x in xs:
#     state, y = step(state, x)
#     ys.append(y)
# return state, stack(ys)
# ```
#
# Here is a running mean that keeps a share `keep` of its old value. It is the smallest recurrent
# network: one number of state, and one weight.


# %%
def smooth(keep, xs):
    def step(mean, x):
        mean = keep * mean + (1 - keep) * x
        return mean, mean

    _, means = jax.lax.scan(step, 0.0, xs)
    return means


assert np.allclose(smooth(0.5, jnp.array([8.0, 8.0, 0.0])), [4, 6, 3])

# %% [markdown]
# ## Training
#
# A level drifts at random, and a noisy sensor reads it. Which `keep` follows the level best? We
# learn it: draw an example, take the gradient of the error, step against it, and repeat. `grad`
# goes through `scan` as through anything else.
#
# The optimiser **Adam**, from the library optax, chooses the size of each step from the gradients
# that it has seen. The sigmoid σ(z) = 1 / (1 + e⁻ᶻ) holds `keep` between 0 and 1.

# %%
DRIFT = 0.1  # of the level at each step; the sensor's noise is 1


def example(key):
    drift, noise = jax.random.normal(key, (2, 500))
    level = jnp.cumsum(DRIFT * drift)
    return level + noise, level


def loss(z, key):
    readings, level = example(key)
    return jnp.mean((smooth(jax.nn.sigmoid(z), readings) - level) ** 2)


optimiser = optax.adam(0.05)


@jax.jit
def train_step(z, moments, key):
    update, moments = optimiser.update(jax.grad(loss)(z, key), moments)
    return optax.apply_updates(z, update), moments


z, learnt = jnp.array(0.0), []
moments = optimiser.init(z)
for step_key in jax.random.split(key, 300):
    z, moments = train_step(z, moments, step_key)
    learnt.append(float(jax.nn.sigmoid(z)))

# %% [markdown]
# For this problem the best answer is known: it is the Kalman filter. Training has found it. Later
# lessons use this same loop, as `course.fit`.

# %%
variance = (DRIFT**2 + np.sqrt(DRIFT**4 + 4 * DRIFT**2)) / 2  # of the best guess of the next level
best = 1 / (1 + variance)
print(f"Training keeps {learnt[-1]:.3f} of the old value. The Kalman filter keeps {best:.3f}.")
assert abs(learnt[-1] - best) < 0.02

readings, level = example(second)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4))
left.plot(learnt, label="learnt")
left.axhline(best, color="grey", linestyle="--", label="Kalman filter")
left.set(xlabel="training step", ylabel="keep", title="One weight, learnt through a scan")
left.legend()
right.plot(readings, ".", color="lightgrey", label="readings")
right.plot(level, color="black", label="true level")
right.plot(smooth(learnt[-1], readings), label="running mean")
right.set(xlabel="time", title="A new example")
right.legend()
save(figure, 0)

# %% [markdown]
# ## Exercises
#
# Replace each `...` with your answer, and run the cell. It says whether you are right, or what is
# off. The answers are in `solutions.py`.
#
# **1.** Return the second derivative of `f` at `x`.


# %%
def curvature(f, x):
    return ...


@exercise(curvature)
def check_curvature(curvature):
    expect(curvature(lambda x: x**3, 1.0), 6, "3 is the first derivative: apply grad twice.")
    expect(curvature(jnp.sin, 1.0), -np.sin(1), "It must work for any f.")


# %% [markdown]
# **2.** Return the highest value so far at each step of `xs`. Use `scan`.


# %%
def running_maximum(xs):
    return ...


@exercise(running_maximum)
def check_running_maximum(running_maximum):
    hint = "scan returns the last state, and then the stacked outputs. Return the second."
    expect(running_maximum(jnp.array([1.0, 3, 2, 5])), [1, 3, 3, 5], hint)
    expect(running_maximum(jnp.array([-4.0, -5])), [-4, -4], "Which first state loses to any x?")


# %% [markdown]
# **3.** Return a dict like `params`, after one plain step of size `rate` against the gradient of
# `loss(params)`. `jax.tree.map(f, a, b)` applies f to the matching arrays of two pytrees.


# %%
def descend(loss, params, rate):
    return ...


@exercise(descend)
def check_descend(descend):
    moved = descend(lambda p: p["a"] ** 2 + 3 * p["b"], {"a": 1.0, "b": 2.0}, 0.1)
    expect([moved["a"], moved["b"]], [0.8, 1.7], "Subtract rate times the gradient.")
