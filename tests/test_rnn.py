import re
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wearcast.papers import references
from wearcast.rnn import (
    BLSTM,
    LSTM,
    Architecture,
    Network,
    State,
    Weights,
    layouts,
    noise,
    plain_scan,
    trace,
    tuned_scan,
)
from wearcast.rnn.cell import zero_state
from wearcast.rnn.layouts import LAYOUTS
from wearcast.rnn.tuned import tuned_both_ways

seeds = st.integers(0, 2**32 - 1)
modes = pytest.mark.parametrize(
    ("reverse", "tanh_gate"), [(False, False), (True, False), (True, True)]
)
jit = partial(jax.jit, static_argnums=(4, 5))


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def case(seed, steps=6, batch=3, inputs=2, hidden=4):
    rng = np.random.default_rng(seed)
    weights = Weights(rng.normal(size=(hidden + inputs, 4 * hidden)), rng.normal(size=4 * hidden))
    return weights, zero_state(weights, batch), rng.normal(size=(steps, batch, inputs))


@modes
@given(seed=seeds, scale=st.sampled_from([0.1, 1, 30]))
def test_gates_and_states_follow_the_equations(reverse, tanh_gate, seed, scale):
    weights, state, x = case(seed)
    _, (states, gates) = jit(trace)(weights, state, scale * x, None, reverse, tanh_gate)
    for k in range(x.shape[1]):
        wanted = references.lstm(*weights, scale * x[:, k], reverse, tanh_gate)
        for name, got in (gates._asdict() | states._asdict()).items():
            assert_allclose(got[:, k], wanted[name], atol=1e-11)


def test_outputs_and_gradients_match_flax():
    weights, state, x = case(0)
    flax = nnx.OptimizedLSTMCell(2, 4, param_dtype=float, rngs=nnx.Rngs(0))
    f, i, c, o = np.split(np.vstack([weights.W, weights.b]), 4, axis=1)
    W = np.hstack([i, f, c, o])
    flax.dense_h.kernel[...], flax.dense_i.kernel[...], flax.dense_h.bias[...] = W[:4], W[4:6], W[6]

    def theirs(x):
        return jax.lax.scan(lambda carry, row: flax(carry, row), tuple(state), x)[1]

    def ours(x):
        return tuned_scan(weights, state, x)[1]

    assert_allclose(ours(x), theirs(x), atol=1e-12)
    assert_allclose(
        *(jax.grad(lambda x, f=f: jnp.sin(f(x)).sum())(x) for f in (ours, theirs)), atol=1e-12
    )


@partial(jax.jit, static_argnums=(0, 5, 6))
def value_and_gradients(scan, weights, state, x, valid, reverse, tanh_gate):
    def loss(weights, state, x):
        (h, c), outputs = scan(weights, state, x, valid, reverse, tanh_gate)
        return jnp.sin(outputs).sum() + (h * c).sum()

    return jax.value_and_grad(loss, (0, 1, 2))(weights, state, x)


def assert_scans_agree(*arguments):
    both = (value_and_gradients(scan, *arguments) for scan in (tuned_scan, plain_scan))
    jax.tree.map(partial(assert_allclose, atol=1e-9, equal_nan=False), *both)


@modes
@given(seed=seeds, padded=st.booleans())
def test_tuned_equals_plain(reverse, tanh_gate, seed, padded):
    weights, _, x = case(seed)
    rng = np.random.default_rng(seed)
    valid = rng.random(x.shape[:2]) < 0.7 if padded else None
    x = np.where(valid[..., None], x, np.nan) if padded else x
    assert_scans_agree(weights, State(*rng.normal(size=(2, 3, 4))), x, valid, reverse, tanh_gate)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_equals_plain_in_both_directions(name, masked):
    layout = LAYOUTS[name]  # with fewer steps a turn, and a last turn that is not full
    layout = replace(layout, unroll=min(layout.unroll, 3), chunk=layout.chunk and 3)
    (first, _, x), (second, _, _) = case(1, steps=8), case(2)
    states = tuple(State(*pair) for pair in np.random.default_rng(0).normal(size=(2, 2, 3, 4)))
    valid = np.arange(8)[:, None] < np.array([8, 2, 5]) if masked else None
    x = np.where(valid[..., None], x, np.nan) if masked else x

    def plain(weights, states, x):
        return tuple(plain_scan(weights[k], states[k], x, valid, reverse=bool(k)) for k in (0, 1))

    def with_gradients(scans):
        def loss(*arguments):
            leaves = jax.tree.leaves(result := scans(*arguments))
            return sum(jnp.sin(k + leaf).sum() for k, leaf in enumerate(leaves)), result

        return jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))((first, second), states, x)

    both = (
        with_gradients(partial(tuned_both_ways, valid=valid, layout=layout)),
        with_gradients(plain),
    )
    jax.tree.map(partial(assert_allclose, atol=1e-9, equal_nan=False), *both)


@pytest.mark.parametrize(
    ("platform", "kind", "hidden", "layout"),
    [
        ("cpu", "cpu", 100, "cpu"),
        ("tpu", "TPU v5 lite", 100, "accelerator"),
        ("gpu", "Tesla T4", 100, "accelerator"),
        ("gpu", "NVIDIA H100 80GB HBM3", 129, "accelerator"),
    ],
)
def test_each_device_gets_a_layout_that_it_can_run(monkeypatch, platform, kind, hidden, layout):
    monkeypatch.setattr(
        jax, "devices", lambda: [SimpleNamespace(platform=platform, device_kind=kind)]
    )
    assert layouts.choose((50, 32, 12), hidden) == LAYOUTS[layout]


def test_an_accelerator_takes_both_directions_in_one_loop():
    layer, x = BLSTM(2, 4, rngs=nnx.Rngs(0)), np.zeros((60, 3, 2), "f")
    for name, loops in (("cpu", 2), ("accelerator", 1)):
        with layouts.forced(LAYOUTS[name]):
            assert str(jax.make_jaxpr(layer)(x)).count(" scan[") == loops


@pytest.mark.parametrize("name", ["cpu", "accelerator"])
def test_mixed_precision_has_16_bit_products_and_a_32_bit_state(name):
    weights, state, x = jax.tree.map(np.float32, case(0))
    scan = partial(tuned_scan, layout=replace(LAYOUTS[name], unroll=1))
    with jax.enable_x64(False), layouts.activations("bfloat16"):
        end, outputs = jax.eval_shape(scan, weights, state, x)
        gradient = value_and_gradients.lower(scan, weights, state, x, None, False, False)
    assert (end.c.dtype, outputs.dtype) == (np.float32, jnp.bfloat16)
    assert gradient.out_info[1][0].W.dtype == np.float32
    factors = re.findall(r"dot_general.*: \((.*)\) ->", gradient.as_text())
    assert len(factors) >= 4 and all(pair.count("xbf16>") == 2 for pair in factors)


@modes
def test_gradient_matches_finite_differences(reverse, tanh_gate):
    weights, state, x = case(2, batch=1)
    got = jax.grad(
        lambda W: tuned_scan(Weights(W, weights.b), state, x, None, reverse, tanh_gate)[0].h.sum()
    )(weights.W)

    def final(W):
        return references.lstm(W, weights.b, x[:, 0], reverse, tanh_gate)["h"][
            0 if reverse else -1
        ].sum()

    assert_allclose(got, references.finite_differences(final, weights.W), atol=1e-8)


@pytest.fixture(scope="module")
def network():
    return Network(Architecture(2, (4, 3), (5,), 2, dropout=0.5), rngs=nnx.Rngs(0))


@given(seed=seeds, filler=st.sampled_from([0.0, 1e30, np.nan, np.inf]), start=st.integers(0, 2))
def test_padding_changes_nothing(network, seed, filler, start):
    x = np.random.default_rng(seed).normal(size=(5, 2, 2)).astype(np.float32)
    valid = np.ones((5, 2), bool)
    valid[:, 0] = (np.arange(5) >= start) & (np.arange(5) < start + 3)
    run = nnx.jit(Network.__call__)
    together = run(network, np.where(valid[..., None], x, np.float32(filler)), valid)
    assert_allclose(together[0], run(network, x[start : start + 3, :1])[0], atol=1e-6)
    assert_allclose(together[1], run(network, x[:, 1:])[0], atol=1e-6)


def test_a_stack_joins_the_final_state_of_each_direction(network):
    x = first = np.random.default_rng(0).normal(size=(5, 2)).astype(np.float32)
    for layer in network.lstm:
        forward, backward = (
            references.lstm(*lstm.weights, x, bool(k))["h"]
            for k, lstm in enumerate(layer.directions.values())
        )
        x = np.hstack([forward, backward])
    assert_allclose(
        network.represent(first[:, None])[0], np.r_[forward[-1], backward[0]], atol=1e-6
    )
    assert_allclose(network.trace(first[:, None])[2, "backward"]["h"][:, 0], backward, atol=1e-6)


def test_the_layers_drop_into_a_users_own_model():
    class Tagger(nnx.Module):
        def __init__(self, rngs):
            self.both, self.top = BLSTM(2, 4, rngs=rngs), LSTM(8, 1, rngs=rngs)

        def __call__(self, x):
            return self.top(self.both(x))

    model, x = Tagger(nnx.Rngs(0)), np.random.default_rng(0).normal(size=(9, 1, 2)).astype("f")
    forward = references.lstm(*model.both.forward.weights, x[:, 0])["h"]
    backward = references.lstm(*model.both.backward.weights, x[:, 0], reverse=True)["h"]
    wanted = references.lstm(*model.top.weights, np.hstack([forward, backward]))["h"]
    assert_allclose(nnx.jit(Tagger.__call__)(model, x)[:, 0], wanted, atol=1e-6)
    gradient = nnx.jit(nnx.grad(lambda model: model(x).sum()))(model)
    assert [bool(leaf.any()) for leaf in jax.tree.leaves(gradient)] == [True] * 6


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="jaxtyping cannot check shapes there yet")
def test_a_wrong_shape_fails_a_test(network):
    with pytest.raises(TypeError, match="valid"):
        network(np.zeros((5, 2, 2), np.float32), np.ones((5, 3), bool))


def test_initial_weights_are_those_of_keras(network):
    W, b = network.lstm[0].forward.weights
    assert_allclose(W[:4] @ W[:4].T, np.eye(4), atol=1e-5)
    assert np.abs(W[4:]).max() <= np.sqrt(6 / (2 + 16))
    assert_allclose(b, [1] * 4 + [0] * 12)


def test_dropout_is_unbiased_and_independent():
    ones, keys = jnp.ones((100, 50, 100)), jnp.arange(1000, 51_000, 1000, dtype=jnp.uint32)
    first, second = (np.asarray(noise.dropout(ones, 0.2, keys, stream)) for stream in (1, 2))
    assert set(np.unique(first)) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.003)
    for other in (second, *(np.roll(first, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.005
    assert noise.dropout(ones, 0.2, None, 1) is ones


def test_noise_is_standard():
    values = noise.approximate_normal(
        noise.bits(jnp.arange(100, dtype=jnp.uint32) * 77, 0, jnp.arange(100)[:, None], 20)
    )
    assert (float(values.mean()), float(values.std())) == pytest.approx((0, 1), abs=0.01)
