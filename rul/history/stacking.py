"""After the networks: age alone, the forest, their weights and the calibration.

Every choice here rests on rows whose unit the member had left out.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np
from jaxtyping import Float

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ..age import AgeAlone
from ..censoring import Outcomes
from ..curves import Curves
from .blend import Blend, Calibration, Member
from .features import Features
from .forest import TREE_ROWS, Forest
from .histories import excerpt
from .out_of_fold import (
    AGE_ALONE,
    HELD_ROWS,
    HORIZONS,
    MIDDLE,
    OutOfFoldRows,
    SourceWeights,
    choose_weights,
    is_gain,
    unit_scores,
)
from .trends import Trends

SHARPNESS, TIMETABLE = (1, 4, 16), 8  # of age's kernel; and the failures that can show a timetable
LEAF_ROWS = (192, 48, 12, 3, 1)  # tried in turn: rare failures want large leaves, precision small
MAX_LEAVES = 1500  # in a tree, which keeps the file small
LATE_SHARE = 0.5  # of the lives, seen again from a late start; or such a one would look new
PROBE_TREES = 6  # for each member and size of leaf
PROGRESS, MAX_BRIER_RATIO = (
    0.9,
    1.1,
)  # of a Brier score: worth another try; and too far behind to help


def stack(
    blend: Blend,
    fleet: Fleet,
    fold: Folds,
    held: OutOfFoldRows,
    networks: Curves,
    by_age: Curves,
    trees: int,
    rng: np.random.Generator,
) -> tuple[Blend, Curves]:
    """From the held-out curves of the networks and of age: the blend, and its own such curves."""
    rival = held.scores(networks, by_age).sum(axis=0).diagonal().min()
    grown = fit_forests(fleet, fold, blend.members, held, trees, rival, rng) if trees else None
    sources = np.stack([networks, grown[1] if grown else by_age, by_age])
    weights, calibration = fit_blend(sources, held, bool(grown), held.member >= 0)
    members = grown[0] if grown and weights.forest else blend.members
    blend = replace(blend, members=members, weights=weights, calibration=calibration)
    return blend, cross_fitted(sources, held, bool(grown))


def fit_age(fleet: Fleet, fold: Folds, held: OutOfFoldRows) -> tuple[AgeAlone, Curves]:
    """The curve by age, with a sharper kernel only if that is a gain; and its held-out curves."""
    trained = {member: fleet.lives(fold != member) for member in np.unique(held.member)}

    def curves(sharpness: float, times: np.ndarray) -> Curves:
        found = np.zeros((len(held.rows), len(times)))
        for member, others in trained.items():
            age = fleet.age[held.rows[held.member == member], None]
            found[held.member == member] = AgeAlone.fit(others, held.grid, sharpness).failed_by(
                age, times
            )
        return found

    best = 0
    if held.failures >= TIMETABLE:
        scores = held.scores(*(curves(sharpness, held.horizons) for sharpness in SHARPNESS))
        for k in range(1, len(SHARPNESS)):
            best = k if is_gain(scores[:, best, best] - scores[:, k, k]) else best
    return AgeAlone.fit(fleet, held.grid, SHARPNESS[best]), curves(SHARPNESS[best], held.times)


def fit_forests(
    fleet: Fleet,
    fold: Folds,
    members: tuple[Member, ...],
    held: OutOfFoldRows,
    trees: int,
    rival: float,
    rng: np.random.Generator,
) -> tuple[tuple[Member, ...], Curves] | None:
    """The members with forests, and their held-out curves; or None if a forest cannot help.

    `rival` is the best Brier score without one.
    """
    rngs = rng.spawn(len(members))
    growers = [
        _Grower(fleet, fold != k, m.features, held, k, rngs[k]) for k, m in enumerate(members)
    ]

    def grow(count: int, size: int) -> list[Forest]:
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:  # scikit-learn's trees free the GIL
            return list(pool.map(lambda grower: grower.grow(count, size), growers))

    def curves(forests: list[Forest], times: np.ndarray) -> Curves:
        found, matrix = np.zeros((len(held.rows), len(times))), held.grid.interpolation(times)
        for k, (grower, forest) in enumerate(zip(growers, forests, strict=True)):
            found[held.member == k] = forest.failed_by(grower.asked) @ matrix
        return found

    rows, best, score = min(len(growers[0].x), TREE_ROWS), None, np.inf
    for size in [n for n in LEAF_ROWS if rows / MAX_LEAVES <= n <= max(rows / 8, 1)]:
        forests = grow(min(PROBE_TREES, trees), size)
        new = held.scores(curves(forests, held.horizons)).sum()
        if new >= score:
            break
        stalls, best, score = new > PROGRESS * score, (size, forests), new
        if stalls and score > MAX_BRIER_RATIO * rival:
            break
    if best is None or score > MAX_BRIER_RATIO * rival:
        return None
    size, forests = best
    if trees > PROBE_TREES:
        more = grow(trees - PROBE_TREES, size)
        forests = [Forest.join(list(pair)) for pair in zip(forests, more, strict=True)]
    grown = zip(members, growers, forests, strict=True)
    members = tuple(replace(m, trends=grower.trends, forest=forest) for m, grower, forest in grown)
    return members, curves(forests, held.times)


class _Grower:
    """One member's rows to grow trees on, and the held-out rows that it is asked about."""

    def __init__(
        self,
        fleet: Fleet,
        trained: np.ndarray,
        features: Features,
        held: OutOfFoldRows,
        member: int,
        rng: np.random.Generator,
    ):
        z, own = features.scale(fleet.readings), fleet.lives(trained)
        late = excerpt(own, rng).lives(
            rng.permutation(len(own.units)) <= LATE_SHARE * len(own.units)
        )
        copies = [(own, z[trained[fleet.life]]), (late, features.scale(late.readings))]
        self.trends, self.grid, self.rng = Trends.fit(*copies[0]), held.grid, rng
        self.asked = self.trends.inputs(fleet, z, held.rows[held.member == member])
        x, parts = [], []
        for copy, scaled in copies:
            outcomes = Outcomes.of(copy)
            share = len(copy.time) / (len(own.time) + len(late.time))
            rows, drawn = outcomes.sample(
                outcomes.chances(int(2 * HELD_ROWS * share), self.grid.cap), rng
            )
            x.append(self.trends.inputs(copy, scaled, rows))
            parts.append(drawn)
        self.x, self.outcomes = np.concatenate(x), Outcomes.join(parts)

    def grow(self, trees: int, leaf_rows: int) -> Forest:
        return Forest.grow(self.x, self.outcomes, self.grid, trees, leaf_rows, self.rng)


def fit_blend(
    sources: Float[np.ndarray, "3 n times"],
    held: OutOfFoldRows,
    with_forest: bool,
    chosen: np.ndarray,
) -> tuple[SourceWeights, Calibration]:
    """From the `chosen` held-out rows. The sources are the networks, the forest and age alone."""
    outcomes, at_horizons = held.outcomes[chosen], sources[:, chosen, : len(HORIZONS)]
    weights = choose_weights(unit_scores(at_horizons, outcomes, held.horizons), with_forest)
    if weights == AGE_ALONE:
        return weights, Calibration.of(None)
    blend = np.tensordot(weights, at_horizons, 1)
    return weights, Calibration.fit(blend, blend[:, [MIDDLE]], outcomes, held.horizons)


def cross_fitted(
    sources: Float[np.ndarray, "3 n times"], held: OutOfFoldRows, with_forest: bool
) -> Curves:
    """Each fold's final curves, with the weights and the calibration of the other folds.

    On the rows that they were fitted to, those would look right by construction.
    """
    part, curves = held.part, np.empty(sources.shape[1:])
    for k in np.unique(part):
        weights, calibration = fit_blend(sources, held, with_forest, part != k)
        mean = np.tensordot(weights, sources[:, part == k], 1)
        curves[part == k] = calibration.transform(mean, mean[:, [MIDDLE]])
    return curves
