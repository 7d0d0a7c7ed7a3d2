import jax
import numpy as np
import pytest

from wearcast.rnn import backprop, cell, plain
from wearcast.rul import metrics


def test_every_equation_has_a_row_and_holds(wearcast):
    checks = wearcast("verify", "--json").json["checks"]
    numbered = [
        (row["paper"], int(row["equation"]))
        for row in checks
        if row["equation"].isdigit() and row["passed"]
    ]
    assert numbered == [("pca-blstm", k) for k in range(1, 17)] + [
        ("gearbox", k) for k in range(1, 6)
    ]


def swapped_gates(z, tanh_gate, activate=cell.activate):
    f, i, g, o = activate(z, tanh_gate)
    return cell.Gates(i, f, g, o)


def unreversed(*arguments, trace=plain.trace):
    return trace(*arguments[:4], False, *arguments[5:])


def wrong_sign(predicted, true, penalties=metrics.penalties):
    return penalties(true, predicted)


def forgetful(*arguments, step_back=backprop.step_back):
    dz, dc = step_back(*arguments)
    return dz, dc * np.float32(0.99)


@pytest.mark.parametrize(
    ("target", "fault", "equations"),
    [
        ("rnn.cell.activate", swapped_gates, {"4", "5"}),
        ("papers.verify.trace", unreversed, {"7", "9"}),
        ("rul.metrics.penalties", wrong_sign, {"15", "16"}),
        ("rnn.backprop.step_back", forgetful, {"gradient"}),
    ],
)
def test_a_planted_fault_makes_it_fail(wearcast, monkeypatch, target, fault, equations):
    monkeypatch.setattr(f"wearcast.{target}", fault)
    checks = wearcast("verify", "--json", code=1).json["checks"]
    jax.clear_caches()  # no program with the fault in it may outlive this test
    assert equations <= {row["equation"] for row in checks if row["passed"] is False}
