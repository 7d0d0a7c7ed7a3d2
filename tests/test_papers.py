import jax
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize
from sklearn.preprocessing import minmax_scale

from wearcast.data.fleet.reading import read_fleet
from wearcast.papers import ledger
from wearcast.papers.pca_blstm import linear_svr
from wearcast.rul import RECIPES
from wearcast.rul.windowed import Windowed


def test_a_row_is_reused_only_from_the_same_code_precision_and_devices(tmp_path, monkeypatch):
    said = []

    def row(settings=1):
        return ledger.Ledger(tmp_path, said.append).row("a", settings, lambda _: len(said))

    assert (row(), row(), row(settings=2)) == (1, 1, 3)
    with jax.default_matmul_precision("bfloat16"):
        assert row() == 4
    monkeypatch.setattr(ledger, "all_devices", lambda: jax.devices()[:1])
    assert row() == 5
    monkeypatch.setattr(ledger, "_code", lambda: "other")
    assert (row(), row()) == (6, 6)
    assert [line.split()[0] for line in said].count("Reusing") == 2


def test_the_svr_solves_the_papers_problem():
    """Against a general solver of: least ½|w|² + Σξ, with each |error| at most 1 + ξ."""
    rng, left = np.random.default_rng(0), np.r_[np.arange(12)[::-1], np.arange(18)[::-1]]
    cycle, wear = np.r_[1:13, 1:19], rng.normal(-left, 2)
    table = pd.DataFrame({"unit": [1] * 12 + [2] * 18, "cycle": cycle, "wear": wear})
    fleet = read_fleet(table, all_failed=True, keep="wear").numeric()
    x, y = np.c_[minmax_scale(np.c_[cycle, wear]), np.ones(30)], left.clip(max=10)
    tube = LinearConstraint(np.block([[x, np.eye(30)], [-x, np.eye(30)]]), np.r_[y, -y] - 1)
    found = minimize(
        lambda v: v[:2] @ v[:2] / 2 + v[3:].sum(),
        np.r_[0, 0, 0, np.full(30, 10.0)],
        bounds=[(None, None)] * 3 + [(0, None)] * 30,
        constraints=tube,
        tol=1e-10,
    )
    ours = linear_svr(fleet, fleet, cap=10)
    assert np.ptp(ours - x @ found.x[:3]) < 0.01  # a range of intercepts is equally good
    assert_allclose((np.abs(ours - y) - 1).clip(0).sum(), found.x[3:].sum(), atol=0.01)


def test_kerass_split_validates_on_the_last_windows_in_order(failed):
    recipe = RECIPES["lstm"].override({"window": 20, "last_windows": True})
    fleet, rng = read_fleet(failed), np.random.default_rng(0)
    fold = Windowed.split(fleet, recipe, rng)
    task = Windowed.fit_features(fleet, fold, recipe).task(fleet, fold, rng)
    ends = failed.index[failed["cycle"] >= 20].tolist()
    first_held = int(0.95 * len(ends))
    assert task.validation[0].tolist() == ends[first_held:]
    assert sorted(task.draw(rng, 0)) == ends[:first_held]
