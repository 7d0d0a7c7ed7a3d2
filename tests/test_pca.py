import numpy as np
import pytest
import sklearn.decomposition
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wearcast.errors import DataError, SettingError
from wearcast.features.scaling import Scaler
from wearcast.papers import pca_blstm as paper
from wearcast.pca import PCA


def table(seed, rows=80):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 5)) @ rng.normal(size=(5, 5)) + rng.normal(0, 100, 5)


@given(seed=st.integers(0, 10**6), keep=st.sampled_from([1, 3, 5, 0.5, 0.95]))
def test_it_agrees_with_scikit_learn(seed, keep):
    X = table(seed)
    ours, theirs = PCA.fit(X, keep), sklearn.decomposition.PCA(keep, svd_solver="full").fit(X)
    count = theirs.n_components_
    assert_allclose(ours.components, theirs.components_, atol=1e-7)  # signs included
    assert_allclose(ours.eigenvalues[:count], theirs.explained_variance_, rtol=1e-7)
    assert_allclose(ours.contribution[:count], theirs.explained_variance_ratio_, rtol=1e-7)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_allclose(
        ours.inverse_transform(ours.transform(X)),
        theirs.inverse_transform(theirs.transform(X)),
        atol=1e-6,
    )


def test_constant_columns_and_a_small_variance_on_a_large_mean():
    speed = np.random.default_rng(0).normal(2388, 0.005**0.5, 300_000)
    pca = PCA.fit(np.column_stack([np.full(len(speed), 14.62), speed]))
    assert pca.eigenvalues[0] == pytest.approx(speed.var(ddof=1), rel=1e-10)
    assert pca.eigenvalues[1] == 0
    assert_allclose(pca.components[0], [0, 1])
    assert_allclose(PCA.fit(np.ones((5, 2)), 0.9).contribution, 0)


@pytest.mark.parametrize("keep", [0, 6, 1.5, -1])
def test_a_bad_count_is_refused(keep):
    with pytest.raises(SettingError, match="from 1 to 5"):
        PCA.fit(table(0), keep)


def test_blocks_on_threads_give_the_scatter_of_the_whole(monkeypatch):
    X = table(0, rows=1000) + np.arange(1000)[:, None]
    monkeypatch.setattr("wearcast.pca.blocks.BLOCK", 150)
    monkeypatch.setattr("wearcast.pca.blocks.MIN_THREADED", 0)
    assert_allclose(PCA.fit(X).eigenvalues, np.linalg.eigvalsh(np.cov(X.T))[::-1], rtol=1e-7)


def test_it_needs_no_cpu_among_jaxs_platforms(monkeypatch):
    def only_a_gpu(backend):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr("jax.local_devices", only_a_gpu)
    assert_allclose(PCA.fit([[0, 1], [2, 1]]).eigenvalues, [2, 0])


def test_missing_values_are_refused():
    with pytest.raises(DataError, match="missing"):
        PCA.fit([[1, 2], [np.nan, 3], [2, 2]])


@pytest.mark.parametrize("fit", [Scaler.min_max, Scaler.standard])
def test_a_tiny_signal_is_not_constant(fit):
    x = np.column_stack([np.full(1000, 14.62), np.linspace(1e-9, 2e-9, 1000)])
    scaled = fit(x).transform(x)
    assert not scaled[:, 0].any()
    assert np.ptp(scaled[:, 1]) >= 0.999


def test_table_2_of_the_paper(real_data):
    rows = paper.table_2()
    printed = np.array([row["printed"] for row in rows])
    assert (len(rows), printed[8]) == (19, 141.84)
    printed[8] = 141.81
    assert_allclose([row["eigenvalue"] for row in rows], printed, atol=0.005)
    assert (rows[0]["contribution"], rows[11]["cumulative"]) == pytest.approx(
        (0.3787, 0.971), abs=5e-5
    )
    assert rows[-1]["cumulative"] == pytest.approx(
        1, abs=1e-12
    )  # the other six columns are constant
    assert paper.window_counts() == {"windows": 19_820, "one_fewer_each": 19_720}
