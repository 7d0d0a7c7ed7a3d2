"""The scatter matrix of a long table, from blocks that stay in a core's cache."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
from jaxtyping import Float
from threadpoolctl import ThreadpoolController

BLOCK = 2**17  # values
MIN_ROWS_PER_COLUMN = 4  # or adding up the blocks' matrices would cost as much as forming them
SMALL_MATRIX = 1000  # columns
MIN_THREADED = 2**21  # values; fewer take less time than starting the threads


def in_blocks(
    scatter_matrix: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    X: Float[np.ndarray, "rows columns"],
) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, "columns columns"]]:
    """X̄ and Σ. Σ is the scatter within the blocks plus that between their means."""
    rows = max(BLOCK // X.shape[1], MIN_ROWS_PER_COLUMN * X.shape[1])
    blocks = [X[first : first + rows] for first in range(0, len(X), rows)]

    @np.errstate(invalid="ignore")  # the caller refuses what is not finite
    def add_up(some: Iterable[int]) -> np.ndarray:
        total = np.zeros((X.shape[1], X.shape[1]))
        for k in some:
            means[k], scatter = scatter_matrix(blocks[k])
            total += scatter
        return total

    means, sizes = np.empty((len(blocks), X.shape[1])), np.array(list(map(len, blocks)))
    if X.size < MIN_THREADED or len(blocks) == 1:
        within = [add_up(range(len(blocks)))]
    else:  # BLAS would share only the product among the cores, and this shares the centring too
        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            within = list(pool.map(add_up, np.array_split(np.arange(len(blocks)), threads)))
    with np.errstate(invalid="ignore"), few_threads(X.shape[1]):
        mean = means[0] + sizes @ (means - means[0]) / len(X)
        between = (sizes * (means - mean).T) @ (means - mean)
        return mean, sum(within, between)


def few_threads(columns: int) -> AbstractContextManager:
    """For work on a small Σ, where BLAS's threads gain little and then spin for 0.1 s."""
    return _blas().limit(limits=1) if columns <= SMALL_MATRIX else nullcontext()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
