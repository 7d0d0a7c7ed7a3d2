import pkgutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wearcast.papers import verify, verify_scans, verify_training
from wearcast.papers.checks import Tolerance
from wearcast.rnn import State
from wearcast.training import step
from wearcast.training.devices import precisions_of


def result(change):
    """A fault that changes what a function returns."""
    return lambda sound: lambda *a, **k: change(sound(*a, **k))


def arguments(change):
    return lambda sound: lambda *a, **k: sound(*change(*a), **k)


def wrong_gate(name):
    return result(lambda gates: gates._replace(**{name: 0.98 * getattr(gates, name)}))


def negated_final_state(sound):
    def scan(*a, **k):
        state, h = sound(*a, **k)
        return jax.tree.map(lambda s: 2 * jax.lax.stop_gradient(s) - s, state), h

    return scan


def halved(tree):
    return jax.tree.map(lambda array: array / 2, tree)


def in_the_root(rmsprop):
    return lambda *a, **k: rmsprop(*a, **k | {"eps_in_sqrt": True})


OFF = result(lambda value: 1.01 * value)
FIRST_OFF = result(lambda pair: (1.01 * pair[0], pair[1]))
SECOND_OFF = result(lambda pair: (pair[0], 1.05 * pair[1]))
SECOND_HALVED = result(lambda pair: (pair[0], halved(pair[1])))
SMALLEST = result(lambda pair: (pair[0], pair[1][::-1]))
pca, cell, scores = verify.pca_equations, verify.cell_equations, verify.scores
scans, training = verify_scans, verify_training
PRECISIONS = "; ".join(f"both precision {name}" for name in precisions_of(jax.devices()[0]))
LAYOUTS = "; ".join(
    f"both layout {name}" for name in ("cpu", "cpu, one sequence", "cpu, long", "accelerator")
)
# The checks to run, where the fault lies, what it is, and the rows that must fail. One fault for
# each row shows that it can fail; `make mutation` plants many more.
FAULTS = [
    (pca, "pca.eigen.project", OFF, "pca-blstm 1"),
    (pca, "pca.eigen.principal_axes", SECOND_OFF, "pca-blstm 2"),
    (pca, "papers.verify.scatter_matrix", SECOND_OFF, "pca-blstm 3"),
    (pca, "features.scaling.inverse_spread", OFF, "pca-blstm 10"),
    (pca, "pca.eigen.contribution", OFF, "pca-blstm 12; pca-blstm 13"),
    (verify.kept_components, "pca.eigen.principal_axes", SMALLEST, "pca-blstm kept components"),
    (verify.labels, "rul.metrics.piecewise_linear", lambda _: np.maximum, "pca-blstm Figure 5"),
    (verify.labels, "papers.verify.window_rows", result(np.flipud), "pca-blstm windows"),
    (verify.labels, "features.scaling.inverse_spread", OFF, "gearbox scaling"),
    (cell, "rnn.cell.gates_of", wrong_gate("f"), "pca-blstm 4; gearbox 1"),
    (cell, "rnn.cell.gates_of", wrong_gate("i"), "pca-blstm 5; gearbox 2"),
    (cell, "rnn.cell.gates_of", wrong_gate("g"), "pca-blstm 6"),
    (cell, "rnn.cell.gates_of", wrong_gate("o"), "pca-blstm 8; gearbox 3"),
    (
        cell,
        "rnn.cell.advance",
        result(lambda s: State(s.c, s.h)),
        "pca-blstm 7; pca-blstm 9; gearbox 4; gearbox 5",
    ),
    (scores, "rul.metrics.squared_error", OFF, "pca-blstm 11"),
    (scores, "rul.metrics.rmse", OFF, "pca-blstm 14"),
    (scores, "rul.metrics.penalties", arguments(lambda a, b: (b, a)), "pca-blstm 15; pca-blstm 16"),
    (scans.tuned, "rnn.cell.gates_of", wrong_gate("f"), "both tuned scan; both gradient"),
    (scans.final_state, "rnn.tuned._scan", negated_final_state, "both final state"),
    (scans.each_layout, "rnn.backprop.clear", lambda _: lambda tree, valid: tree, LAYOUTS),
    (scans.each_precision, "rnn.backprop.after_the_loop", result(halved), PRECISIONS),
    (training.first_weights, "rnn.layers.Weights", result(halved), "both first weights"),
    (training.stack, "rnn.network.Network.head", OFF, "both stack; both masks"),
    (
        training.dropout,
        "rnn.noise.dropout",
        result(halved),
        "both dropout; both stack with dropout",
    ),
    (training.streaming, "rnn.network.Network.head", OFF, "both streaming"),
    (training.losses, "rnn.network.Network.head", OFF, "pca-blstm loss; gearbox loss"),
    (training.likelihood, "rul.history.mixture._softplus", OFF, "history loss"),
    (training.step, "training.step.Stepper.gradient", SECOND_HALVED, "both RMSprop step"),
    (training.constants, "optax.rmsprop", in_the_root, "both RMSprop constants"),
    (verify.table_2, "pca.eigen.principal_axes", FIRST_OFF, "pca-blstm Table 2"),
]
TPU_TANH = 1365 * 2.0**-23  # the relative error that JAX documents for a v5e


def name(row):
    return f"{row['paper']} {row['equation']}"


def failing(groups):
    tolerance = Tolerance.measure()
    checks = [check for group in groups for check in verify.run(group, tolerance)]
    return {
        name(row) for check in (tolerance.tanh, *checks) if (row := check.row())["passed"] is False
    }


@pytest.fixture
def plant(monkeypatch):
    """No compiled program may be older than a fault, or outlive it."""

    def forget():
        jax.clear_caches()
        step.compiled.cache_clear()

    def plant(target, fault):
        monkeypatch.setattr(target, fault(pkgutil.resolve_name(target)))
        forget()

    yield plant
    forget()


def test_every_row_holds_and_has_a_fault_below(wearcast):
    checks = wearcast("verify", "--json").json["checks"]
    numbered = [name(row) for row in checks if row["equation"].isdigit() and row["passed"]]
    assert numbered == [f"pca-blstm {k}" for k in range(1, 17)] + [
        f"gearbox {k}" for k in range(1, 6)
    ]
    planted = {row for *_, rows in FAULTS for row in rows.split("; ")}
    assert set(map(name, checks)) == planted | {"both tanh"}
    on_host = [row["equation"] for row in checks if row["ran_on"] == "host"]
    assert on_host[:9] == ["1", "2", "3", "10", "12", "13", "14", "15", "16"]


@pytest.mark.parametrize(("group", "target", "fault", "rows"), FAULTS, ids=[f[3] for f in FAULTS])
def test_a_planted_fault_fails_its_row(request, plant, group, target, fault, rows):
    if group is verify.table_2:
        request.getfixturevalue("real_data")
    plant(target if target.startswith("optax") else f"wearcast.{target}", fault)
    assert set(rows.split("; ")) <= failing([group])


def test_a_fault_sets_the_exit_code(wearcast, plant, monkeypatch):
    monkeypatch.setattr(verify, "GROUPS", [scores])
    plant("wearcast.rul.metrics.rmse", OFF)
    assert "FAILED" in wearcast("verify", code=1).out


def rough(error):
    def fault(tanh):
        @jax.custom_jvp
        def rough_tanh(z):
            return tanh(z) * (1 + error * jnp.cos(3 * z))

        rough_tanh.defjvps(lambda dz, value, z: dz * (1 - value**2))
        return rough_tanh

    return fault


def test_a_tpus_tanh_passes_and_a_wrong_gate_still_fails(plant):
    plant("jax.numpy.tanh", rough(TPU_TANH))
    assert failing([cell, scans.tuned, training.stack]) == set()
    plant("wearcast.rnn.cell.gates_of", wrong_gate("f"))
    assert "pca-blstm 4" in failing([cell])


def test_a_broken_tanh_fails(plant):
    plant("jax.numpy.tanh", rough(0.05))
    assert {"both tanh", "pca-blstm 6"} <= failing([cell])
