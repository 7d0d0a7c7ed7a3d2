"""Lesson 2: PCA from the covariance matrix, on simulated engines."""

import matplotlib.pyplot as plt
import numpy as np

from wearcast.data import simulate
from wearcast.pca import PCA

# %% Seven sensors at one load, each scaled to [0, 1] (eq. 10), so that no unit of measure rules.
table = simulate.fleet(30).query("load == 100")
X = table[list(simulate.fleets.SENSORS)].to_numpy()
X = (X - X.min(axis=0)) / np.ptp(X, axis=0)

# %% The variance along a unit vector a is aᵀ·Σ·a. It is largest for Σ's first eigenvector.
centred = X - X.mean(axis=0)
covariance = centred.T @ centred / (len(X) - 1)  # eq. 3, which leaves out the division
eigenvalues, eigenvectors = np.linalg.eigh(covariance)
eigenvalues, A = eigenvalues[::-1], eigenvectors.T[::-1]  # eq. 2
Y = centred @ A.T  # eq. 1
share = eigenvalues / eigenvalues.sum()  # eq. 12

# The components are uncorrelated, and their variances are the eigenvalues.
np.testing.assert_allclose(np.cov(Y.T), np.diag(eigenvalues), atol=1e-12)
# wearcast finds the same, up to each component's sign, which is arbitrary.
np.testing.assert_allclose(np.abs(PCA.fit(X).transform(X)), np.abs(Y), atol=1e-9)
print("Cumulative contribution (eq. 13):", np.cumsum(share).round(3))

# %% What is lost by keeping two components is exactly the variance of the others.
two = PCA.fit(X, 2)
lost = ((two.inverse_transform(two.transform(X)) - X) ** 2).sum() / (len(X) - 1)
print(f"Lost with two components: {lost:.5f}. Sum of the other five: {eigenvalues[2:].sum():.5f}.")

# %% Why centre first? In float32, mean(x²) − mean(x)² cancels a small variance away.
speed = np.random.default_rng(0).normal(2388, 0.005**0.5, 20_000).astype(np.float32)
print(f"A variance of 0.005 on a mean of 2388, centred first: {np.var(speed):.4f}")
print(f"and from the mean of squares: {np.mean(speed**2) - np.mean(speed) ** 2:.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.bar(range(1, 8), share)
left.set(title="Scree plot", xlabel="component", ylabel="share of variance")
dots = right.scatter(Y[:, 0], Y[:, 1], c=table["rul"].clip(upper=125), s=5)
right.set(title="Two components show wear and its kind", xlabel="first", ylabel="second")
figure.colorbar(dots, label="cycles left")
figure.savefig("lesson-2.png")
print("Saved lesson-2.png.")
