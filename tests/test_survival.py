"""The parts of a survival model, against independent references."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.metrics import roc_auc_score

from wearcast.data.fleet.reading import read_fleet
from wearcast.rul import censoring, evaluation
from wearcast.rul.age import AgeAlone, suggested_cap
from wearcast.rul.censoring import Outcomes
from wearcast.rul.curves import Grid
from wearcast.rul.history.blend import Blend, log_odds
from wearcast.rul.history.forest import Forest, leaf_curves
from wearcast.rul.history.mixture import Mixture


def outcomes(life, end=np.inf):
    """One row a unit, whose record ends at `end`."""
    units = np.arange(len(life))
    return Outcomes(np.minimum(life, end), life <= end, units, units, np.ones(len(life)))


def test_the_mixtures_likelihood_and_mean_follow_from_its_curve():
    mixture = Mixture()
    for outputs in np.random.default_rng(0).normal(0, 0.5, (4, 6)):

        def alive(y, outputs=outputs):
            return 1 - mixture.failed_by(outputs, np.array([y]))[0]

        y, exact = jnp.array([0.4, 0.4, 0]), jnp.array([True, False, True])
        nll, mean = mixture.fit_terms(jnp.tile(outputs, (3, 1)), y, exact)
        density = (alive(0.4 - 1e-6) - alive(0.4 + 1e-6)) / 2e-6
        assert_allclose(np.exp(-nll), [density, alive(0.4), 1 - alive(0)], rtol=1e-4)
        assert_allclose(mean, integrate.quad(alive, 0, 1)[0], rtol=1e-4)


def test_estimate_and_interval_of_a_known_curve():
    life, grid = stats.weibull_min(3, scale=60), Grid.of(100)
    found = grid.summary(life.cdf(grid.times)[None], 0.9, 0.98)
    wanted = [life.expect(lambda t: min(t, 100)), *life.interval(0.9)]
    assert_allclose([found[key].item() for key in ("rul", "lower", "upper")], wanted, atol=0.1)


def test_with_whole_cycles_the_mean_is_the_sum():
    life, grid = stats.poisson(4), Grid.of(20, 1.0)
    assert grid.mean(life.cdf(grid.times)[None]).item() == pytest.approx(4, abs=1e-6)


def test_weighted_scores_of_censored_rows_are_those_of_the_whole_truth():
    rng = np.random.default_rng(0)
    scale = rng.uniform(1, 5, 40_000)
    life, p_fail = rng.exponential(scale), 1 - np.exp(-2 / scale)
    censored = outcomes(life, rng.uniform(0, 4, len(life)))
    assert censored.brier(p_fail, 2) == pytest.approx(
        np.mean((p_fail - (life <= 2)) ** 2), rel=0.02
    )
    assert censoring.rmse(1.0, censored, 2) == pytest.approx(
        np.sqrt(np.mean((life.clip(0, 2) - 1) ** 2)), rel=0.02
    )
    assert censored.concordance(p_fail, 2) == pytest.approx(
        outcomes(life).concordance(p_fail, 2), abs=0.03
    )
    found = censoring.chances(pd.DataFrame({"p_fail": p_fail, "age_p_fail": 0.5}), censored, 2, 1)
    assert found["expected"] == pytest.approx(found["happened"], rel=0.02)


def test_concordance_of_two_lifetimes_is_the_area_under_the_roc_curve():
    rng = np.random.default_rng(0)
    early = rng.random(300) < 0.3
    risk = np.round(early + rng.normal(size=300))
    assert outcomes(2.0 - early).concordance(risk, 3) == pytest.approx(roc_auc_score(early, risk))


def test_kaplan_meier_agrees_with_scipy(failed):
    fleet = replace(read_fleet(failed), known=np.arange(40) % 3 > 0)
    theirs = stats.ecdf(stats.CensoredData.right_censored(fleet.lifetimes, ~fleet.known)).sf
    ages = np.arange(fleet.lifetimes.max())
    ends = replace(outcomes(fleet.lifetimes), known=fleet.known)
    leaf = leaf_curves(np.zeros(40, int), ends, Grid(ages, 1.0))[0]
    assert_allclose(1 - leaf, theirs.evaluate(ages), atol=1e-12)


def test_the_cap_follows_the_median_life_also_where_units_enter_late():
    """Of these records alone the median is near 125, since those of short lives are missing."""
    rng, life = np.random.default_rng(0), stats.weibull_min(1.5, scale=110)
    ends, starts = life.rvs(8000, random_state=0), rng.uniform(0, 150, 8000)
    table = pd.DataFrame({"unit": np.tile(np.arange(8000), 2), "hours": np.r_[starts, ends]})
    fleet = read_fleet(
        table.assign(x=rng.random(16_000))[np.tile(ends > starts, 2)], all_failed=True
    )
    assert suggested_cap(fleet) == round(0.58 * life.median()) == 50


def test_age_alone_recovers_a_weibull_from_late_entries_and_running_units():
    rng, life = np.random.default_rng(0), stats.weibull_min(3, scale=100)
    ends, starts = life.rvs(6000, random_state=0), rng.uniform(0, 80, 6000)
    stops = np.minimum(ends, starts + 70)
    table = pd.DataFrame({"unit": np.tile(np.arange(6000), 2), "hours": np.r_[starts, stops]})
    table = table.assign(x=rng.random(12_000), failed=np.r_[0 * ends, ends == stops])
    fleet = read_fleet(table[np.tile(ends > starts, 2)])
    ages, times = np.array([[20.0], [60], [100]]), np.array([10.0, 30])
    found = replace(AgeAlone.fit(fleet, Grid.of(60)), before=0).failed_by(ages, times)
    assert_allclose(found, 1 - life.sf(ages + times) / life.sf(ages), atol=0.025)


def test_the_forest_finds_a_known_hazard():
    rng, grid = np.random.default_rng(0), Grid.of(2.0)
    x = rng.integers(2, size=(4000, 3)).astype(np.float32)
    rate = 0.2 + x[:, 1]
    seen = outcomes(rng.exponential(1 / rate), rng.uniform(0, 4, 4000))
    curves = Forest.grow(x, seen, grid, np.array([0.5, 2]), 5, 200, rng).failed_by(x)
    assert np.abs(curves - (1 - np.exp(-np.outer(rate, grid.times)))).mean() < 0.025


@pytest.mark.parametrize("informed", [True, False])
def test_a_source_gets_weight_only_if_it_knows_something(informed):
    rng = np.random.default_rng(0)
    p = rng.random((2000, 1))
    seen = outcomes(2.0 - (rng.random(2000) < p[:, 0]))
    sources = {"networks": p if informed else rng.random(p.shape), "forest": rng.random(p.shape)}
    odds = {name: log_odds(chances) for name, chances in sources.items()}
    weights = Blend({"networks": 0.5, "forest": 0.5}, 1).refit(odds, seen, np.ones(1)).weights
    assert weights == pytest.approx({"networks": 1} if informed else {"age": 1}, abs=0.1)


@pytest.mark.parametrize(("units", "mended"), [(20_000, True), (8, False)])
def test_many_failures_mend_overconfidence_and_few_leave_the_safe_mixture(units, mended):
    rng = np.random.default_rng(0)
    true = rng.normal(-1, 2, (units, 1))
    seen = outcomes(2.0 - (rng.random(units) < special.expit(true[:, 0])))
    blend = Blend({"forest": 1.0}, 1).refit({"forest": 1.5 * true + 0.6}, seen, np.ones(1))
    wanted, room = ((2 / 3, -0.4), 0.04) if mended else ((1, 0), 0.25)
    assert (blend.weights["forest"], blend.shift) == pytest.approx(wanted, abs=room)


def test_a_horizon_by_which_nothing_fails_leaves_the_weights_alone():
    rng = np.random.default_rng(0)
    seen, horizons = outcomes(1 + rng.exponential(10, 2000)), np.array([0.5, 3])
    odds = log_odds(np.tile([0.02, 1 - np.exp(-0.2)], (2000, 1)))
    blend = Blend({"age": 1.0}, 3).refit({"age": odds}, seen, horizons)
    assert blend.pool({"age": odds})[0, 1] == pytest.approx(seen.happened(3).mean(), rel=0.25)


def test_the_cost_of_a_pull_rule_by_hand():
    rows = pd.DataFrame(
        [
            (0, 50, 30, True), (0, 7, 12, True), (0, 0, 0, True),  # pulled in time
            (1, 50, 5, True), (1, 7, 0, True),  # missed
            (2, 50, 0, False),  # left running
            (3, 7, 80, False), (3, 50, 0, False),  # pulled, and ran on
            (4, 7, 0, False),  # pulled, and the record ends
        ],
        columns=["life", "lower", "remaining", "known"],
    )  # fmt: skip
    rows = rows.assign(rul=99, last=rows["remaining"] == 0, ended=rows["known"])
    assert evaluation.pull_rules(rows, 100)[2] == {
        "pull_under": 8,
        "pulled": 3,
        "false_pulls": 1,
        "missed_failures": 1,
        "undecided": 2,
        "mean_life_lost": 12,
    }
