# %% [markdown]
# # 5. The first paper: PCA and a BLSTM for remaining life
#
# *Remaining Useful Life Prediction of Airplane Engine Based on PCA–BLSTM* turns an engine's sensors
# into the cycles that it has left. We build it small, on simulated engines. You will learn:
#
# - what principal component analysis (PCA) does, from the covariance matrix;
# - how a table of lives becomes windows with labels, and why the label is capped;
# - how to stack wearcast's layers into a model of your own.
#
# The numbers in brackets are the paper's equations.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from course import exercise, expect, fit, save
from flax import nnx

from wearcast.data import simulate
from wearcast.pca import PCA
from wearcast.rnn import BLSTM

WINDOW, CAP, COMPONENTS, HIDDEN = 20, 140, 3, 12
SENSORS = list(simulate.fleets.SENSORS)

# %% [markdown]
# ## The data
#
# We learn from engines that ran until they failed, and test on others that are still running. The
# load moves every sensor far more than wear does, so we first take each load's mean away. Then each
# sensor is scaled to run from 0 to 1, so that its unit of measure does not matter. Whatever is
# fitted, is fitted on the training engines alone.

# %%
train, test = simulate.fleet(60), simulate.fleet(100, seed=1, running=True)
usual = train.groupby("load")[SENSORS].mean()


def deviations(table):
    return table[SENSORS].to_numpy() - usual.loc[table["load"]].to_numpy()


low, span = deviations(train).min(axis=0), np.ptp(deviations(train), axis=0)
X = (deviations(train) - low) / span  # (10)

# %% [markdown]
# ## PCA
#
# Wear moves several sensors together, so fewer numbers can hold most of what they say. With the
# covariance matrix Σ, the variance of the rows along a unit vector a is aᵀΣa. That is largest for
# Σ's first eigenvector, and its eigenvalue is that variance. The rows' coordinates along the
# eigenvectors are the **principal components**.

# %%
centred = X - X.mean(axis=0)
covariance = centred.T @ centred / (len(X) - 1)  # (3), which leaves the division out
eigenvalues, eigenvectors = np.linalg.eigh(covariance)
eigenvalues, A = eigenvalues[::-1], eigenvectors.T[::-1]  # (2), the largest first
Y = centred @ A.T  # (1)
share = eigenvalues / eigenvalues.sum()  # (12)

# The components are uncorrelated, and their variances are the eigenvalues.
assert np.allclose(np.cov(Y.T), np.diag(eigenvalues))
# wearcast finds the same, but for each component's sign, which is arbitrary.
pca = PCA.fit(X, keep=COMPONENTS)
assert np.allclose(np.abs(pca.transform(X)), np.abs(Y[:, :COMPONENTS]))
# What is lost is exactly the variance of the components that are dropped.
lost = ((pca.inverse_transform(pca.transform(X)) - X) ** 2).sum() / (len(X) - 1)
assert np.isclose(lost, eigenvalues[COMPONENTS:].sum())
# PCA never saw a label, yet its first component follows the life left.
following = abs(np.corrcoef(Y[:, 0], train["rul"].clip(upper=CAP))[0, 1])
print(f"The first component's correlation with the life left is {following:.2f}.")
assert following > 0.75

# %% [markdown]
# Why centre the rows first? The variance is also mean(x²) − mean(x)². But in float32 that
# difference of two large numbers cancels a small variance away.

# %%
speed = np.random.default_rng(0).normal(2388, np.sqrt(0.005), 20_000).astype(np.float32)
assert np.isclose(np.mean((speed - speed.mean()) ** 2), 0.005, rtol=0.05)
assert not np.isclose(np.mean(speed**2) - np.mean(speed) ** 2, 0.005, rtol=0.5)

# %% [markdown]
# ## Windows and labels
#
# An example is a **window**: the last 20 rows of one engine. Its label is the life left at the last
# of them. A young engine shows no wear, so no model can tell 200 cycles from 300. The label is
# therefore **capped**: 140 stands for "140 or more".


# %%
def windows(table):
    """x is (time, examples, components). `is_latest` marks each engine's last window."""
    components = pca.transform((deviations(table) - low) / span) / np.sqrt(eigenvalues[0])
    ends = np.flatnonzero(table.groupby("unit").cumcount() >= WINDOW - 1)
    x = components[np.arange(1 - WINDOW, 1)[:, None] + ends]
    is_latest = ~table["unit"].duplicated(keep="last").to_numpy()[ends]
    return jnp.asarray(x), jnp.asarray(table["rul"].to_numpy()[ends].clip(max=CAP)), is_latest


# %% [markdown]
# ## The network
#
# It has two bidirectional layers, a dense one, and one output. The second direction is safe here,
# since a window ends at the present (lesson 4).
#
# wearcast's layers are modules of the library Flax: objects that hold their weights. `nnx.split`
# takes the weights out as a pytree, for `grad`, and `nnx.merge` puts them back.


# %%
class Model(nnx.Module):
    def __init__(self, rngs):
        self.first = BLSTM(COMPONENTS, HIDDEN, rngs=rngs)
        self.second = BLSTM(2 * HIDDEN, HIDDEN, rngs=rngs)
        self.dense, self.last = nnx.Linear(2 * HIDDEN, 30, rngs=rngs), nnx.Linear(30, 1, rngs=rngs)

    def __call__(self, x):
        summary = self.second.read(self.first(x)).final  # each direction, once it has read all
        return CAP * self.last(jax.nn.relu(self.dense(summary)))[:, 0]


graph, params = nnx.split(Model(nnx.Rngs(0)))
x, y, _ = windows(train)


def loss(params, key):
    chosen = jax.random.randint(key, (48,), 0, len(y))
    return jnp.mean((nnx.merge(graph, params)(x[:, chosen]) - y[chosen]) ** 2)  # (11)


params, _, _ = fit(loss, params, 400)

# %% [markdown]
# ## The test
#
# We score each test engine at its last cycle, by the root of the mean squared error (RMSE). An
# error means little by itself, so we set it beside that of the best constant. The model is close
# near a failure, and vague far from one, where the sensors show little wear.
#
# docs/paper-pca-blstm.md runs the paper's own sizes on NASA's engines, with RMSprop for Adam.

# %%
test_x, test_y, is_latest = windows(test)
true = np.asarray(test_y[is_latest])
predicted = np.asarray(jax.jit(lambda p, x: nnx.merge(graph, p)(x))(params, test_x[:, is_latest]))


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


errors, near = predicted - true, true < 50
print(f"RMSE: {rmse(errors):.1f} cycles. A constant has {rmse(true - true.mean()):.1f}.")
print(f"Under 50 cycles from failure: {rmse(errors[near]):.1f}. Else: {rmse(errors[~near]):.1f}.")
assert rmse(errors) < 0.6 * rmse(true - true.mean())
assert rmse(errors[near]) < rmse(errors[~near])

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.5))
left.bar(range(1, len(share) + 1), share)
left.set(title="Scree plot", xlabel="component", ylabel="share of variance")
dots = middle.scatter(Y[::3, 0], Y[::3, 1], c=train["rul"][::3].clip(upper=CAP), s=4)
middle.set(title="The training rows", xlabel="first component", ylabel="second component")
figure.colorbar(dots, label="cycles left")
right.plot([0, CAP], [0, CAP], color="grey", linestyle="--", label="ideal")
right.scatter(true, predicted, s=12, label="an engine")
right.set(title="The test engines", xlabel="true cycles left, capped", ylabel="predicted")
right.legend()
save(figure, 5)

# %% [markdown]
# ## Exercises
#
# **1.** The paper keeps as many components as it takes to hold a given share of the variance (13).
# Return that count. The eigenvalues come with the largest first.


# %%
def components_for(eigenvalues, wanted):
    return ...


@exercise(components_for)
def check_components_for(components_for):
    eigenvalues, hint = np.array([10.0, 6, 3, 1]), "They hold 50, 80, 95 and 100 % together."
    expect(components_for(eigenvalues, 0.9), 3, hint)
    expect(components_for(eigenvalues, 0.4), 1, hint)


# %% [markdown]
# **2.** Promising too much life is worse than promising too little. With d = predicted − true, the
# paper's score (15, 16) charges e^(d/10) − 1 if d is positive, and else e^(−d/13) − 1. Return the
# mean of the charges.


# %%
def nasa_score(predicted, true):
    return ...


@exercise(nasa_score)
def check_nasa_score(nasa_score):
    true = np.array([50.0, 50.0])
    expect(nasa_score(true + 10, true), np.e - 1, "Take the mean. Too much life divides by 10.")
    expect(nasa_score(true - 13, true), np.e - 1, "Too little life divides by 13.")
