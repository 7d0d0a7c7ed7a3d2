"""The scatter matrix of a long table, from blocks that stay in a core's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from jaxtyping import Float
from threadpoolctl import ThreadpoolController

BLOCK = 2**17  # values
MIN_ROWS_PER_COLUMN = 4  # or adding up the blocks' matrices would cost as much as forming them
MIN_THREADED = 2**21  # values; fewer take less time than starting the threads


def in_blocks(
    scatter_matrix: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    X: Float[np.ndarray, "rows columns"],
) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, "columns columns"]]:
    """X̄ and Σ. Σ is the scatter within the blocks plus that between their means."""
    rows = max(BLOCK // X.shape[1], MIN_ROWS_PER_COLUMN * X.shape[1])
    blocks = [X[first : first + rows] for first in range(0, len(X), rows)]
    one_block = np.errstate(invalid="ignore")(
        scatter_matrix
    )  # the caller refuses what is not finite
    if X.size < MIN_THREADED or len(blocks) == 1:
        parts = list(map(one_block, blocks))
    else:  # BLAS would share only the product among the cores, and this shares the centring too
        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(one_block, blocks))
    means, sizes = np.array([mean for mean, _ in parts]), np.array(list(map(len, blocks)))
    with np.errstate(invalid="ignore"):
        mean = means[0] + sizes @ (means - means[0]) / len(X)
        between = (sizes * (means - mean).T) @ (means - mean)
        return mean, sum((within for _, within in parts), between)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
