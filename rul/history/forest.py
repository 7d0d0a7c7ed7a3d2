"""Extremely randomised trees, with a Kaplan–Meier curve in each leaf.

scikit-learn grows them. They are stored and walked as plain arrays, so nothing is pickled.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy import sparse

from ...features.graph import DOUBLE, FLOAT, INT32, Either, Value
from ..censoring import ROUNDING, Outcomes, kaplan_meier
from ..curves import Curves, Grid
from ..metrics import Times

TREE_ROWS = 4000  # drawn for each tree; neighbouring rows are nearly copies of each other
TRIED = 0.5  # share of the features at each split; all of them take twice as long, and do no better
MAX_DEPTH = 24  # bounds the walk, and the exported graph
STRIDE = 4  # levels, after which the walks that have reached a leaf are dropped
# A leaf's chances are stored as bytes. By their square root, small ones keep their precision.
CHANCES = (np.arange(256) / 255) ** 2


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child."""

    roots: Int[np.ndarray, " trees"]
    feature: Int[np.ndarray, " nodes"]
    threshold: Float[np.ndarray, " nodes"]
    children: Int[np.ndarray, "nodes 2"]  # at or below the threshold, and above it
    leaf: Int[np.ndarray, " nodes"]  # its row of `curves`
    curves: UInt8[np.ndarray, "leaves times"]

    @classmethod
    def grow(
        cls,
        x: Float[np.ndarray, "n features"],
        outcomes: Outcomes,
        grid: Grid,
        horizons: Times,
        trees: int,
        leaf_rows: int,
        rng: np.random.Generator,
        exact: bool = False,
    ) -> Self:
        """Trees whose splits separate what happened by the `horizons`.

        They split at random values. With `exact` they search for the best, on more rows. That is
        several times slower, but finds a rare warning that holds only at some ages.
        """
        from sklearn.tree import ExtraTreeRegressor

        target, grown = _target(outcomes, horizons), []
        chances = outcomes.chances(3 * TREE_ROWS if exact else TREE_ROWS, grid.cap)
        for _ in range(trees):
            rows, drawn = outcomes.sample(chances, rng)
            seed = rng.integers(2**31)
            model = ExtraTreeRegressor(
                splitter="best" if exact else "random",
                min_samples_leaf=leaf_rows,
                max_depth=MAX_DEPTH,
                max_features=TRIED,
                random_state=seed,
            )
            tree = model.fit(x[rows], target[rows], drawn.weight).tree_
            is_leaf, nodes = tree.children_left < 0, np.arange(tree.node_count)
            children = np.where(is_leaf, nodes, [tree.children_left, tree.children_right]).T
            leaf = np.maximum(np.cumsum(is_leaf) - 1, 0)
            curves = leaf_curves(leaf[tree.apply(x[rows])], drawn, grid)
            stored = np.round(255 * np.sqrt(curves)).astype(np.uint8)
            grown.append(
                cls(nodes[:1], tree.feature.clip(0), tree.threshold, children, leaf, stored)
            )
        return cls.join(grown)

    @classmethod
    def join(cls, forests: list[Self]) -> Self:
        nodes = np.cumsum([0, *(len(forest.leaf) for forest in forests)])
        leaves = np.cumsum([0, *(len(forest.curves) for forest in forests)])
        return cls(
            np.concatenate([f.roots + nodes[k] for k, f in enumerate(forests)], dtype=np.int32),
            np.concatenate([f.feature for f in forests], dtype=np.int32),
            np.concatenate([f.threshold for f in forests], dtype=np.float32),
            np.concatenate([f.children + nodes[k] for k, f in enumerate(forests)], dtype=np.int32),
            np.concatenate([f.leaf + leaves[k] for k, f in enumerate(forests)], dtype=np.int32),
            np.concatenate([f.curves for f in forests]),
        )

    def failed_by(self, x: Either) -> Either:
        """The mean of the curves in the leaves that each row reaches."""
        if isinstance(x, Value):
            return self._onnx(x.to(FLOAT))
        rows, trees, x = len(x), len(self.roots), x.astype(np.float32)  # as in training
        leaves = self.leaf.take(self._walk(x).reshape(trees, rows).T).ravel()
        if rows == 1:  # as in a tracker; a sparse matrix takes longer to build than this
            return self._chances[leaves].mean(axis=0, keepdims=True)
        shares = np.full(len(leaves), 1 / trees, np.float32), leaves, trees * np.arange(rows + 1)
        return sparse.csr_array(shares, (rows, len(self.curves))) @ self._chances

    def _walk(self, x: Float[np.ndarray, "n features"]) -> Int[np.ndarray, " walks"]:
        """The node at which each row ends, tree by tree."""
        feature, children = self._indices
        start = np.tile(x.shape[1] * np.arange(len(x)), len(self.roots))  # in the flattened x
        node, x = np.repeat(self.roots.astype(np.intp), len(x)), x.ravel()
        ends, walking = node.copy(), np.arange(len(node))
        for _ in range(0, MAX_DEPTH, STRIDE):
            for _ in range(STRIDE):
                above = x.take(start + feature.take(node)) > self.threshold.take(node)
                node, before = children.take(2 * node + above), node
            ends[walking], moved = node, np.flatnonzero(node != before)
            if not moved.size:
                break
            walking, node, start = walking.take(moved), node.take(moved), start.take(moved)
        return ends

    @cached_property
    def _indices(self) -> tuple[np.ndarray, np.ndarray]:
        """In NumPy's own type for indices, to which `take` would convert them at each level."""
        return self.feature.astype(np.intp), self.children.ravel().astype(np.intp)

    @cached_property
    def _chances(self) -> Float[np.ndarray, "leaves times"]:
        return CHANCES.astype(np.float32)[self.curves]

    def _onnx(self, x: Value) -> Value:
        """`failed_by` on (time, batch, features)."""
        graph = x.graph
        feature, threshold, children = (
            graph.op("Identity", table)
            for table in (self.feature, self.threshold, self.children.ravel())
        )
        node = (x[..., :1] * np.zeros(1, np.float32)).to(INT32) + self.roots
        for _ in range(MAX_DEPTH):
            above = x.op("GatherElements", feature.take(0, node), axis=2) > threshold.take(0, node)
            node = children.take(0, node + node + above.to(INT32))
        roots = graph.op("Gather", self.curves, graph.op("Gather", self.leaf, node)).to(DOUBLE)
        return (roots * roots).op("ReduceMean", [2], keepdims=0) * CHANCES[1]

    def check(self, features: int, times: int) -> None:
        """Raise a ValueError if the arrays, as read from a file, do not fit together."""
        nodes = len(self.leaf)
        limits = [(self.roots, nodes), (self.children, nodes), (self.feature, features)]
        for index, limit in [*limits, (self.leaf, len(self.curves))]:
            if index.min() < 0 or index.max() >= limit or self.curves.shape[1] != times:
                raise ValueError("its trees do not fit together")


def _target(outcomes: Outcomes, horizons: Times) -> Float[np.ndarray, "n horizons"]:
    """Failure by each horizon, in its own deviations, so that a rare, near one counts as much.

    A horizon that is repeated counts so many times. Where a record ends too soon to tell,
    the chance of the rows that got as far stands in.
    """
    times, (horizons, repeats) = np.unique(outcomes.left), np.unique(horizons, return_counts=True)
    alive = 1 - leaf_curves(np.zeros(len(outcomes.left), int), outcomes, Grid(times))[0]
    onward = np.interp(horizons, times, alive) / np.interp(outcomes.left, times, alive)[
        :, None
    ].clip(1e-9)
    target = np.where(outcomes.known[:, None], outcomes.table(horizons)[0], (1 - onward).clip(0))
    rate = np.average(target, axis=0, weights=outcomes.weight)
    return target * np.sqrt(repeats / (rate * (1 - rate) + 1e-9))


def leaf_curves(leaf: Int[np.ndarray, " rows"], outcomes: Outcomes, grid: Grid) -> Curves:
    """P(failed by each time) in each leaf."""
    times = grid.times
    fails_at = np.searchsorted(times * (1 + ROUNDING), outcomes.left)
    seen_until = np.searchsorted(times * (1 - ROUNDING), outcomes.left, "right") - 1
    step = np.where(outcomes.known, fails_at, seen_until)
    return 1 - kaplan_meier(step, outcomes.known, outcomes.weight, len(times) + 1, leaf)[:, :-1]
