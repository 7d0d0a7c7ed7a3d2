"""The scatter matrix of a long table, from blocks that stay in a core's cache."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Array, Float

BLOCK = 2**18  # values
MIN_ROWS_PER_COLUMN = 4  # or adding up the blocks' matrices would cost as much as forming them


def in_blocks(
    scatter_matrix: Callable[[np.ndarray], tuple[Array, Array]],
    X: Float[np.ndarray, "rows columns"],
) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, "columns columns"]]:
    """X̄ and Σ. Σ is the scatter within the blocks plus that between their means."""
    rows = max(BLOCK // X.shape[1], MIN_ROWS_PER_COLUMN * X.shape[1])
    blocks = [X[first : first + rows] for first in range(0, len(X), rows)]
    means, within = map(np.array, zip(*map(scatter_matrix, blocks), strict=True))
    sizes = np.array([len(block) for block in blocks])
    mean = means[0] + sizes @ (means - means[0]) / len(X)
    return mean, within.sum(axis=0) + (sizes * (means - mean).T) @ (means - mean)
