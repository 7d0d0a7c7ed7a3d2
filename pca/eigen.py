"""PCA by eigendecomposition.

Y = A·(X − X̄)                 (1)   the paper leaves out the centring, which only shifts Y
A = [a_1, …, a_k]             (2)   the unit eigenvectors of Σ, largest eigenvalue first
Σ = Σ_i (X_i − X̄)(X_i − X̄)ᵀ   (3)   the scatter matrix: the covariance times n − 1
λ_m / Σ_k λ_k                 (12)  contribution rate
Σ_(j≤m) λ_j / Σ_k λ_k         (13)  cumulative contribution rate
"""

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ..errors import DataError, SettingError
from .blocks import few_threads, in_blocks

ROUNDING = 1e-12  # of a mean over one block of rows, at most

Eigenvalues = Float[np.ndarray, " columns"]


def project(
    X: Float[np.ndarray, "*rows columns"],
    mean: Float[np.ndarray, " columns"],
    A: Float[np.ndarray, "kept columns"],
) -> Float[np.ndarray, "*rows kept"]:
    """Y, with a row for each row of X."""
    return (X - mean) @ A.T  # (1)


@jax.jit
def principal_axes(
    scatter: Float[Array, "columns columns"],
) -> tuple[Float[Array, " columns"], Float[Array, "columns columns"]]:
    """The eigenvalues λ of Σ, largest first, and A with an eigenvector in each row."""
    eigenvalues, eigenvectors = jnp.linalg.eigh(scatter)
    A = eigenvectors.T[::-1]  # (2)
    # An eigenvector's sign is arbitrary. Make its largest entry positive, so that runs agree.
    largest = jnp.take_along_axis(A, jnp.argmax(jnp.abs(A), axis=1, keepdims=True), axis=1)
    return jnp.maximum(eigenvalues[::-1], 0), A * jnp.sign(largest)


def scatter_matrix(
    X: Float[np.ndarray, "rows columns"],
) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, "columns columns"]]:
    """X̄ and Σ. Centring comes first: ΣXXᵀ − nX̄X̄ᵀ would cancel away a small variance.

    It is NumPy, which sees that the product is symmetric and does half of the work.
    """
    mean = np.ones(len(X)) @ X / len(X)
    # The mean of equal values is rounded, and would leave a constant column some variance.
    mean = np.where(np.abs(mean - X[0]) <= ROUNDING * np.abs(mean), X[0], mean)
    centred = X - mean
    return mean, centred.T @ centred  # (3)


def contribution(eigenvalues: Eigenvalues) -> Eigenvalues:
    return eigenvalues / (eigenvalues.sum() or 1)  # (12)


def cumulative_contribution(eigenvalues: Eigenvalues) -> Eigenvalues:
    return np.cumsum(contribution(eigenvalues))  # (13)


@dataclass(frozen=True)
class PCA:
    """The principal components of one table. Make one with `fit`."""

    mean: Float[np.ndarray, " columns"]
    components: Float[np.ndarray, "kept columns"]  # A
    scatter_eigenvalues: Float[np.ndarray, " columns"]  # all of them, as in Table 2
    rows: int

    @classmethod
    def fit(cls, X: Float[ArrayLike, "rows columns"], keep: int | float | None = None) -> Self:
        """`keep` is a count of components, a share of the variance below 1, or None for all."""
        X = np.asarray(X, np.float64)
        if X.ndim != 2 or len(X) < 2 or X.shape[1] == 0:
            raise DataError(f"PCA needs a table of at least 2 rows and 1 column, not {X.shape}.")
        count = X.shape[1] if keep is None else keep
        if not (0 < count < 1 or count in range(1, X.shape[1] + 1)):
            raise SettingError(
                f"Cannot keep {keep} components: give a count from 1 to {X.shape[1]}, "
                "or a share of the variance between 0 and 1."
            )
        mean, scatter = in_blocks(scatter_matrix, X)
        if not np.isfinite(mean).all():
            raise DataError("PCA cannot take missing or infinite values: fill or drop them first.")
        # float64 for this call alone
        with jax.enable_x64(True), jax.default_device(_host()), few_threads(len(mean)):
            eigenvalues, A = map(np.asarray, principal_axes(scatter))  # type: ignore[arg-type]
        if count < 1:
            count = np.searchsorted(np.cumsum(eigenvalues), count * eigenvalues.sum()) + 1
        return cls(mean, A[: int(count)], eigenvalues, len(X))

    @property
    def eigenvalues(self) -> Float[np.ndarray, " columns"]:
        """Of the covariance matrix: the variance along each component."""
        return self.scatter_eigenvalues / (self.rows - 1)

    @property
    def contribution(self) -> Float[np.ndarray, " columns"]:
        """Each component's share of the variance: equation 12."""
        return contribution(self.scatter_eigenvalues)

    @property
    def cumulative_contribution(self) -> Float[np.ndarray, " columns"]:
        """The share that the first components hold together: equation 13."""
        return cumulative_contribution(self.scatter_eigenvalues)

    def transform(self, X: Float[np.ndarray, "*rows columns"]) -> Float[np.ndarray, "*rows kept"]:
        """The rows along the components that were kept: equation 1."""
        return project(np.asarray(X), self.mean, self.components)

    def inverse_transform(
        self, Y: Float[np.ndarray, "rows kept"]
    ) -> Float[np.ndarray, "rows columns"]:
        """Back to the columns, without what the other components held."""
        return np.asarray(Y) @ self.components + self.mean


def _host() -> jax.Device | None:
    """A TPU has no float64, and a CPU takes only milliseconds. JAX_PLATFORMS may leave it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None
