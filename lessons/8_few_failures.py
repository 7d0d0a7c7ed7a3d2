# %% [markdown]
# # 8. Few failures: censoring, and learning from a simulator
#
# In a real fleet most machines are still running, and a new design has no failures at all. You will
# learn:
#
# - why a machine that has not failed must not be left out, nor counted as a failure;
# - two ways to learn from it: the Kaplan–Meier curve, and a likelihood;
# - how an LSTM learns wear from a simulator alone, and where that ends.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, fit, new_lstm, run_lstm, save

# %% [markdown]
# ## Censoring
#
# These pumps last 100 days at the median. They entered service at different times, so each has been
# watched for up to 120 days. Of a pump that still runs we know only that it lasts longer than it
# has so far. Its life is **censored**.
#
# Both easy ways out are wrong. If we keep only the failures, we keep the short lives. If we take
# today for a failure, we cut every long life short.

# %%
rng = np.random.default_rng(0)
lifetime, watched = 100 * rng.lognormal(0, 0.5, 2000), rng.uniform(0, 120, 2000)
failed, days = lifetime <= watched, np.minimum(lifetime, watched)  # all that we can see

print(f"{failed.mean():.0%} have failed. The true median life is 100 days.")
print(f"From the failures alone: {np.median(days[failed]):.0f}. From all: {np.median(days):.0f}.")
assert np.median(days[failed]) < 75 and np.median(days) < 75

# %% [markdown]
# The **Kaplan–Meier** curve goes through the ages in order. At each failure it asks how many pumps
# were still being watched at that age. If there were n, a share 1 − 1/n survived. The product of
# these shares is the **survival curve** S: the chance of lasting beyond each age.

# %%
order = np.argsort(days)
still_watched = np.arange(len(days), 0, -1)
survival = np.cumprod(1 - failed[order] / still_watched)
median = days[order][np.argmax(survival < 0.5)]
print(f"From the Kaplan–Meier curve: {median:.0f}.")
assert abs(median - 100) < 7

# %% [markdown]
# A network needs a loss instead. Let it give a distribution of the lifetime, and make what we saw
# as likely as possible. For a failure that is the density at its age. For a running pump it is
# S at its age. Here the "network" is just the two numbers of a log-normal distribution. wearcast's
# LSTMs give a distribution at every row, and are trained by the same rule.


# %%
def surprise(params, key):
    centre, spread = params[0], jnp.exp(params[1])
    log_density = jax.scipy.stats.norm.logpdf(np.log(days), centre, spread)
    log_survival = jax.scipy.stats.norm.logsf(np.log(days), centre, spread)
    return -jnp.where(failed, log_density, log_survival).mean()


params, _, _ = fit(surprise, jnp.array([4.0, 0.0]), 200, 0.05)
print(f"From the likelihood: {jnp.exp(params[0]):.0f}.")
assert abs(jnp.exp(params[0]) - 100) < 7

# %% [markdown]
# ## No failures at all
#
# Suppose that a crack is measured, and that a part counts as failed when it reaches a limit, which
# we call 1. The usual method fits a straight line, and extends it to the limit. But wear often
# speeds up, so the line promises too much.
#
# We know more about wear than a line does, and a **simulator** can hold that knowledge. Ours draws
# curves that are part steady wear and part a power of time, with a random life, shape and noise.
# It gives as many failures as we want.

# %%
STEPS = 60


@jax.jit(static_argnums=(1, 2))
def curves(key, count, shape):
    """Noisy readings, and the steps left until the limit, which are negative past it."""
    draws, noise = jax.random.split(key)
    life, a, b, noisiness = jax.random.uniform(draws, (4, count))
    life, time = 25 + 55 * life, jnp.arange(1.0, STEPS + 1)[:, None]
    wear = shape(jnp.minimum(time / life, 1), a, b)
    return wear + 0.03 * noisiness * jax.random.normal(noise, (STEPS, count)), life - time


def simulated(used, a, b):
    """The wear when this share of the life is used. a and b are random, from 0 to 1."""
    return 0.6 * a * used + (1 - 0.6 * a) * used ** (2 + 3 * b)


@jax.jit
def network(params, readings):
    x = jnp.stack([2 * readings - 1, 0 * readings + jnp.linspace(0, 2, STEPS)[:, None]], axis=-1)
    return STEPS * (run_lstm(params["cell"], x) @ params["last"])


def loss(params, key):
    readings, left = curves(key, 32, simulated)
    return jnp.mean(jnp.abs(network(params, readings) - left), where=left > 0)


start = {"cell": new_lstm(jax.random.key(0), 2, 16), "last": jnp.zeros(16)}
params, _, _ = fit(loss, start, 700, 0.02)

# %% [markdown]
# The fair test is on wear that the simulator never made. We try exponential growth, which looks
# much like its curves. And we try wear that slows down, as a layer of rust does, which looks like
# nothing in training. Each curve is judged when 70 % of its life is used. The baseline is a line
# through the last ten readings.

# %%
SHAPES = {
    "as in\ntraining": simulated,
    "exponential": lambda used, a, b: jnp.expm1((2 + 2 * a) * used) / jnp.expm1(2 + 2 * a),
    "slowing\ndown": lambda used, a, b: used ** (0.4 + 0.2 * a),
}
errors = {"line": {}, "LSTM": {}}
for name, shape in SHAPES.items():
    readings, left = map(np.asarray, curves(jax.random.key(2), 500, shape))
    now, each = (0.7 * left[0]).astype(int), np.arange(500)
    slope, level = np.polyfit(np.arange(-9, 1), readings[now + np.arange(-9, 1)[:, None], each], 1)
    answers = {"line": (1 - level) / slope, "LSTM": network(params, readings)[now, each]}
    for method, answer in answers.items():
        errors[method][name] = float(np.median(np.abs(answer / left[now, each] - 1)))
    by_line, by_lstm = errors["line"][name], errors["LSTM"][name]
    print(f"{' '.join(name.split()):24} the line is off by {by_line:.0%}, the LSTM {by_lstm:.0%}")

assert errors["LSTM"]["exponential"] < 0.5 * errors["line"]["exponential"]
assert errors["LSTM"]["slowing\ndown"] > errors["line"]["slowing\ndown"]

# %% [markdown]
# So the network has learnt wear without seeing a real failure, and it carries over to a shape
# that is near its training. Far from its training it is worse than the line, and gives no warning.
# A simulator must therefore be broad, and be checked on real data. docs/remaining-life.md does both
# for wearcast's own network of wear.

# %%
figure, (first, second, third) = plt.subplots(1, 3, figsize=(12, 3.5))
for values, style in (
    (lifetime, {"label": "the truth", "color": "black", "linestyle": "--"}),
    (days[failed], {"label": "failures alone", "color": "C3"}),
    (days, {"label": "today as a failure", "color": "C1"}),
):
    first.plot(np.sort(values), np.linspace(1, 0, len(values)), **style)
first.plot(days[order], survival, label="Kaplan–Meier")
first.set(title="Survival curves", xlabel="days", ylabel="share still running", xlim=(0, 120))
first.legend()
for k, (name, shape) in enumerate(SHAPES.items()):
    readings, left = curves(jax.random.key(3), 3, shape)
    lines = second.plot(np.where(left > -1, readings, np.nan), color=f"C{2 * k + 2}", linewidth=0.9)
    lines[0].set_label(" ".join(name.split()))
second.axhline(1, color="black", linestyle="--")
second.set(title="Wear, up to the limit", xlabel="step", ylim=(None, 1.45))
second.legend(loc="upper left", fontsize=8)
for k, (method, by_shape) in enumerate(errors.items()):
    third.bar(np.arange(3) + 0.4 * k - 0.2, 100 * np.array([*by_shape.values()]), 0.4, label=method)
third.set_xticks(range(3), SHAPES)
third.set(title="Error of the life left", ylabel="median, in % of the truth")
third.legend()
save(figure, 8)

# %% [markdown]
# ## Exercises
#
# **1.** Return the Kaplan–Meier chance of lasting beyond `age`. No two pumps have the same `days`.


# %%
def survives(days, failed, age):
    return ...


@exercise(survives)
def check_survives(survives):
    days, failed = np.array([4.0, 1, 2, 3, 5]), np.array([True, True, False, True, False])
    expect(survives(days, failed, 1.5), 4 / 5, "One of the five watched has failed by then.")
    hint = "The pump that left at day 2 did not fail, but at day 3 only three are still watched."
    expect(survives(days, failed, 3.5), 4 / 5 * 2 / 3, hint)


# %% [markdown]
# **2.** If parts do not age, they fail at a constant rate λ. Then S(t) = e^(−λt), and the density
# is λ S(t). Write down the log-likelihood, set its derivative to 0, and return the best λ.


# %%
def failure_rate(days, failed):
    return ...


@exercise(failure_rate)
def check_failure_rate(failure_rate):
    days, failed = np.array([10.0, 30, 60]), np.array([True, False, True])
    hint = "Every part adds −λ × its days to the log-likelihood, and only a failure adds log λ."
    expect(failure_rate(days, failed), 0.02, hint)
