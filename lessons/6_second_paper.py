# %% [markdown]
# # 6. The second paper: a gearbox, in time and in frequency
#
# *Aircraft Gearbox Fault Diagnosis System* tells a good gearbox from a bad one by its vibration. It
# gives the same kind of network either the samples or their spectrum. You will learn:
#
# - how an LSTM classifies a whole sequence;
# - that a sequence need not run in time, and why a spectrum is easier to learn from;
# - how a careless split of the data makes a useless model look good.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from course import exercise, expect, fit, new_lstm, run_lstm, save

from wearcast.data import simulate

CLASSES, WINDOW, HIDDEN = ("healthy", "worn"), 100, 8

# %% [markdown]
# ## The data
#
# A gear with 24 teeth, turning 25 times a second, hums at 600 Hz. As its teeth wear, the multiples
# of that tone grow. We simulate recordings at several speeds, and cut them into windows. Each
# window is scaled to the same loudness, so that loudness gives nothing away. The test has other
# recordings, at other speeds.


# %%
def windows(speeds):
    """x is (time, examples), and y is each example's class."""
    parts = [
        simulate.gearbox(name, speed, seconds=0.5, seed=int(10 * speed)).reshape(-1, WINDOW)
        for name in CLASSES
        for speed in speeds
    ]
    x = np.concatenate(parts).T
    return jnp.asarray(x / x.std(axis=0)), jnp.arange(2).repeat(x.shape[1] // 2)


train, test = windows(np.arange(20, 31)), windows(np.arange(20.5, 30))

# %% [markdown]
# ## Time and frequency
#
# The Fourier transform writes a window as a sum of sine waves. The **spectrum** keeps each wave's
# amplitude, and drops its phase: where in its cycle the wave begins. Phase depends on where we
# happened to cut the window, and says nothing about the gear. A network that reads samples has to
# learn to ignore it. One that reads the spectrum, from low frequencies to high, never sees it.


# %%
def spectrum(x):
    return jnp.abs(jnp.fft.rfft(x, axis=0))[1:] / np.sqrt(WINDOW)  # 50 bins; bin 0 is the mean


window = train[0][:, 0]
shifted = jnp.roll(window, 7)
assert np.corrcoef(window, shifted)[0, 1] < 0.5
assert np.allclose(spectrum(window), spectrum(shifted), atol=1e-4)

# %% [markdown]
# ## The network
#
# A BLSTM reads the window. Each direction's final output goes to a last layer, which gives a score
# for each class. **Softmax** turns the scores into probabilities, and the loss is the
# **cross-entropy**: minus the logarithm of the probability given to the true class. The paper
# stacks three such layers, and reads 1,000 samples.


# %%
def scores(params, x):
    forward = run_lstm(params["forward"], x[:, :, None])[-1]
    backward = run_lstm(params["backward"], x[:, :, None], reverse=True)[0]
    return jnp.concatenate([forward, backward], axis=-1) @ params["last"]


def trained(x, y):
    def loss(params, key):
        chosen = jax.random.randint(key, (32,), 0, len(y))
        given = scores(params, x[:, chosen])
        return optax.softmax_cross_entropy_with_integer_labels(given, y[chosen]).mean()

    forward, backward = (new_lstm(jax.random.key(seed), 1, HIDDEN) for seed in (0, 1))
    start = {"forward": forward, "backward": backward, "last": jnp.zeros((2 * HIDDEN, 2))}
    return fit(loss, start, 200, 0.02)


losses, accuracy = {}, {}
for name, view in ("time", lambda x: x), ("frequency", spectrum):
    params, losses[name], _ = trained(view(train[0]), train[1])
    accuracy[name] = jnp.mean(scores(params, view(test[0])).argmax(axis=1) == test[1])
    print(f"In {name}: {accuracy[name]:.1%} right, from {len(view(window))} steps a window.")
assert min(accuracy.values()) > 0.9
assert losses["frequency"].mean() < losses["time"].mean()

# %% [markdown]
# Both learn it. The spectrum takes half the steps to read, and its loss falls sooner. But it helps
# only if it holds the frequencies that matter. The paper keeps the first 50 bins of 500, and on
# real recordings that loses to the samples: see docs/paper-gearbox.md.
#
# ## A split that leaks
#
# The paper shuffles its windows, and tests on a random part of them. So windows of one recording
# land on both sides. To see what that does, we take healthy gearboxes only, and label each by lot.
# There is nothing to learn, so an honest test must show about 50 %.
#
# Any model that can learn by heart shows the effect. The quickest is the **nearest neighbour**: it
# gives a window the label of the training window with the most similar spectrum.

# %%
RECORDINGS, PIECES = 120, 8
rng = np.random.default_rng(0)
speeds = rng.permutation(np.linspace(15, 60, RECORDINGS))
pieces = [simulate.gearbox("healthy", speed, seed=k) for k, speed in enumerate(speeds)]
spectra = np.abs(np.fft.rfft(np.reshape(pieces, (RECORDINGS * PIECES, -1))))
spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
recording = np.arange(RECORDINGS).repeat(PIECES)
label = rng.integers(2, size=RECORDINGS)[recording]

splits = {
    "windows at random": rng.random(len(label)) < 0.5,
    "whole recordings": recording < RECORDINGS // 2,
}
by_split = {}
for name, held_out in splits.items():
    nearest = (spectra[held_out] @ spectra[~held_out].T).argmax(axis=1)
    by_split[name] = np.mean(label[~held_out][nearest] == label[held_out])
    print(f"Holding out {name}: {by_split[name]:.0%} right.")
assert by_split["windows at random"] > 0.95 and by_split["whole recordings"] < 0.65

# %% [markdown]
# With the random split, the model recognises each recording by its speed, and recalls the label.
# Windows of one engine leak in the same way. So wearcast holds out whole recordings and units.

# %%
figure, ((first, second), (third, fourth)) = plt.subplots(2, 2, figsize=(10, 6))
for k, name in enumerate(CLASSES):
    window = test[0][:, test[1] == k][:, 0]
    first.plot(1000 * np.arange(WINDOW) / simulate.RATE, window, label=name)
    second.plot(np.arange(1, 51) * simulate.RATE / WINDOW, spectrum(window), label=name)
first.set(title="A window in time", xlabel="ms")
second.set(title="The same in frequency", xlabel="Hz", ylabel="amplitude")
for colour, (name, values) in zip(("C2", "C4"), losses.items(), strict=True):
    third.semilogy(values, color=colour, label=name)
third.set(title="Training", xlabel="training step", ylabel="cross-entropy")
fourth.bar(list(by_split), list(by_split.values()), color="grey")
fourth.axhline(0.5, color="black", linestyle="--", label="guessing")
fourth.set(title="Labels drawn by lot", xlabel="what is held out", ylabel="share right")
for axes in figure.axes:
    axes.legend(loc="upper right")
save(figure, 6)

# %% [markdown]
# ## Exercises
#
# **1.** Return the frequency, in Hz, of the strongest line in the spectrum of `x`. It has `rate`
# samples a second. Bin k is the wave that fits k times into the window.


# %%
def strongest_line(x, rate):
    return ...


@exercise(strongest_line)
def check_strongest_line(strongest_line):
    x = simulate.gearbox("healthy", 25.0, seconds=0.5)
    expect(strongest_line(x, simulate.RATE), 600, "Bin k lies at k * rate / len(x) Hz.", within=1)
    expect(strongest_line(x + 5, simulate.RATE), 600, "Bin 0 is the mean, and no line.", within=1)


# %% [markdown]
# **2.** Return the mean cross-entropy of `scores`, which is (examples, classes), given the true
# classes. Use NumPy.


# %%
def cross_entropy(scores, true):
    return ...


@exercise(cross_entropy)
def check_cross_entropy(cross_entropy):
    scores, true = np.log([[1.0, 3.0], [2.0, 2.0]]), np.array([1, 0])
    hint = "Softmax gives the true classes 3/4 and 1/2 here."
    expect(cross_entropy(scores, true), -np.log([0.75, 0.5]).mean(), hint)
    hint = "exp overflows. Taking each row's largest score away first changes no probability."
    expect(cross_entropy(scores + 1000, true), -np.log([0.75, 0.5]).mean(), hint)
