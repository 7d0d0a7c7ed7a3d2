"""After the networks: the forest, the blend's weights, and training's check of itself.

Each network and each tree leaves out one fold of the units, and the wear network is asked about a
life without that life among its references. All choices rest on those out-of-fold answers.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import special

from ...data.fleet.fleet import Fleet
from ...data.splits import Folds
from ...models.method import Figures
from ..age import AgeAlone
from ..censoring import Outcomes
from ..curves import Curves
from ..forecast import LEVEL
from ..metrics import Times
from .blend import LEAST_ERROR, MIN_FAILURES, TINY, AlarmRule, Blend, Source
from .forest import TREE_ROWS, Forest
from .mixture import Mixture
from .streaming import Streaming, read_histories
from .trends import Trends
from .wear import Wear

SAMPLE_ROWS = 20_000  # more rows of the same units settle nothing further
HORIZONS = np.array([1, 2, 4, 8, 12, 16, 22, 28]) / 32  # in caps; decisions fall at the near ones
TRUSTED_BLUR = 0.15  # at which the wear network starts with half of its weight
LEAST_GAIN = 0.04  # over the Brier score of age alone
CONFIDENCE = 0.8  # that it is no luck; more would throw away real gains on a few dozen units
PASSED = 0.9  # of the middle unit's wear so far, where a lower limit is set


def safe_mixture(
    wear: Wear | None, failures: int, networks: bool, forest: bool
) -> dict[Source, float]:
    """The blend's first weights. What is learnt from the fleet counts more as failures come."""
    learnt = failures / (failures + MIN_FAILURES)
    trust = 1 / (1 + (wear.blur / TRUSTED_BLUR) ** 2) if wear else 0
    shares: dict[Source, float] = {
        "wear": trust,
        "networks": learnt if networks else 0,
        "forest": learnt**2 if forest else 0,
        "age": (1 - trust) * (1 - learnt),
    }
    return {name: share / sum(shares.values()) for name, share in shares.items() if share}


class Stacked(NamedTuple):
    blend: Blend
    trends: Trends
    forest: Forest | None
    alarms: tuple[AlarmRule, ...]
    outcomes: Outcomes  # of the out-of-fold rows
    curves: Curves  # there: on the grid, and last at the model's horizon
    age_curves: Curves


def stack(model: Streaming, blend: Blend, wear: Wear | None, fleet: Fleet, fold: Folds) -> Stacked:
    rng, grid, within = np.random.default_rng(model.seed), model.grid, model.ask().within
    outcomes = Outcomes.of(fleet)
    rows, outcomes = outcomes.sample(outcomes.chances(SAMPLE_ROWS, grid.cap), rng)
    member, age = fold[outcomes.life], fleet.age[rows, None]
    # A horizon that the user named counts as much as all the others together.
    named = [within] * len(HORIZONS) if model.recipe.within else []
    horizons = grid.floor(np.append(HORIZONS * blend.watch, np.minimum(named, blend.watch)))

    by_age = {k: AgeAlone.fit(fleet.lives(fold != k), grid) for k in np.unique(member)}

    def age_alone(times: Times) -> Curves:
        curves = np.empty((len(rows), len(times)))
        for k, fitted in by_age.items():
            curves[member == k] = fitted.failed_by(age[member == k], times)
        return curves

    failed_by: dict = {"age": age_alone}
    z = model.features.scale(fleet.readings)
    trends, forest = Trends.fit(fleet, z, model.recipe.within), None
    x, alarms = trends.inputs(fleet, z, rows), tuple(AlarmRule.find(z[rows], outcomes, grid))
    if wear:
        others = outcomes.life[:, None, None] != wear.reference_lives(fleet)
        crossing = wear.ask(fleet, rows, others)
        failed_by["wear"] = lambda times: crossing.failed_by(times + model.row_width)
    if wear and not model.networks:  # beside networks, this adds nothing but time
        x = np.hstack([x, crossing.features(grid.cap)], dtype=np.float32)
    if model.networks:
        inputs = model.features.inputs(fleet, z)[None]
        outputs = read_histories(model.networks, inputs, fleet.lengths)[member, rows]
        failed_by["networks"] = lambda times: Mixture().failed_by(outputs, times / grid.cap)
    if model.recipe.trees and z.size:
        forest, by_trees = _grow(model, x, outcomes, member, horizons, fleet.known.mean(), rng)
        failed_by["forest"] = lambda times: by_trees @ grid.interpolation(times)

    weights = safe_mixture(wear, int(fleet.known.sum()), bool(model.networks), bool(forest))
    blend, held = replace(blend, weights=weights), member >= 0
    times = grid.floor(np.concatenate([horizons, grid.times, [within]]))
    odds, judged = blend.sources(failed_by, times), slice(len(horizons))

    def refit(chosen: np.ndarray) -> Blend:
        sources = {name: each[chosen, judged] for name, each in odds.items()}
        return blend.refit(sources, outcomes[chosen], horizons)

    # On the rows that it was fitted to, the blend would look right by construction. So each fold
    # is scored with the weights of the others.
    curves, age_curves = np.empty((len(rows), len(times))), age_alone(times)[held]
    for k in np.unique(member[held]):
        sources = {name: each[member == k] for name, each in odds.items()}
        curves[member == k] = refit(held & (member != k)).pool(sources)
    blend, curves, outcomes = refit(held), curves[held], outcomes[held]

    # Nothing can outweigh a limit that defines failure. Otherwise the blend must beat age.
    by_blend, by_age_alone = curves[:, judged], age_curves[:, judged]
    if not (fleet.origin.limit or _beats(by_blend, by_age_alone, outcomes, horizons, bool(wear))):
        blend, curves = Blend({"age": 1.0}, blend.watch), age_curves
    rest = slice(len(horizons), None)
    return Stacked(blend, trends, forest, alarms, outcomes, curves[:, rest], age_curves[:, rest])


def _beats(ours: Curves, theirs: Curves, outcomes: Outcomes, horizons: Times, wear: bool) -> bool:
    """By the Brier score, and by more than the luck of which lives were seen."""
    happened, weights = outcomes.table(horizons)
    new, old = ((curves - happened) ** 2 * weights for curves in (ours, theirs))
    scale = np.maximum(old.sum(axis=0), new.sum(axis=0))
    shares = ((old - new) / (scale + LEAST_ERROR * scale.mean() + TINY)).mean(axis=1)
    gains = np.bincount(np.unique(outcomes.life, return_inverse=True)[1], shares)
    if wear:  # a few failures cannot outweigh what the wear network knows
        return gains.sum() + (MIN_FAILURES / max(outcomes.failures, 1)) ** 2 > LEAST_GAIN
    return gains.sum() > max(
        LEAST_GAIN, special.ndtri(CONFIDENCE) * gains.std() * len(gains) ** 0.5
    )


def _grow(
    model: Streaming,
    x: np.ndarray,
    outcomes: Outcomes,
    member: np.ndarray,
    horizons: np.ndarray,
    failed_share: float,
    rng: np.random.Generator,
) -> tuple[Forest, Curves]:
    """The trees of all members; and at each row, the curve of those that left it out."""
    # Where few lives end in failure, it takes a larger leaf to tell a risk from bad luck.
    leaf_rows = round(min(2 / failed_share**1.5, 1 + min(len(x), TREE_ROWS) / 32))
    recipe, curves = model.recipe, np.zeros((len(x), len(model.grid.times)))

    def grow(k: int, rng: np.random.Generator) -> Forest:
        own = member != k
        trees = Forest.grow(
            x[own],
            outcomes[own],
            model.grid,
            horizons,
            recipe.trees,
            leaf_rows,
            rng,
            bool(recipe.within),
        )
        curves[~own] = trees.failed_by(x[~own])
        return trees

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:  # scikit-learn's trees free the GIL
        forests = pool.map(grow, range(recipe.members), rng.spawn(recipe.members))
    return Forest.join(list(forests)), curves


def check_on_lower_limit(wear: Wear, fleet: Fleet) -> Figures | None:
    """With no failures to score: how well does it foretell a level that units have passed?"""
    worn = pd.Series(1 - (wear.limit - fleet.readings[:, wear.column]) / wear.span)
    lasting = worn[::-1].groupby(fleet.life[::-1]).cummin()[::-1].to_numpy()  # from each row on
    start = worn.groupby(fleet.life).first().median()
    level = start + PASSED * (worn.groupby(fleet.life).last().median() - start)
    passed = pd.Series(fleet.time).where(lasting >= level).groupby(fleet.life).min().to_numpy()
    # The level was passed somewhere between two rows.
    left = passed[fleet.life] - fleet.time - fleet.step / 2
    rows = np.flatnonzero((left > fleet.step) & (fleet.position > 1))
    if not rows.size or not level > start:
        return None
    rows, limit = rows[:: 1 + len(rows) // TREE_ROWS], wear.limit - (1 - level) * wear.span
    lower = replace(wear, limit=limit, span=wear.span * (level - start), blur=0.0)
    crossing, left = lower.ask(fleet, rows, allowed=0.0), left[rows, None]
    ranks = crossing.failed_by(left[:, None])
    return {
        "units": len(np.unique(fleet.unit_index[fleet.life[rows]])),
        "rows": len(rows),
        "coverage": float(np.mean(np.abs(ranks - 0.5) <= LEVEL / 2)),
        "usual_error": float(np.expm1(np.median(np.abs(np.log(crossing.typical / left))))),
        "protocol": (
            "Too few units have failed to score the model. Instead, each unit's own history "
            f"foretold when {fleet.columns[wear.column]!r} would pass {limit:.4g}, as it has"
        ),
    }
