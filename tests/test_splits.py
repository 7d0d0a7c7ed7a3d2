import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wearcast.data.splits import hold_out


@given(seed=st.integers(0, 10**6), items=st.integers(1, 60), members=st.integers(0, 8))
def test_groups_stay_whole_and_each_member_keeps_every_label(seed, items, members):
    rng = np.random.default_rng(seed)
    group, label = rng.integers(1 + items // 2, size=items), rng.integers(4, size=items)
    fold = hold_out(group, label, members, rng)
    assert len(set(zip(group, fold, strict=True))) == len(set(group)) and fold.max() < members
    for member in range(members):
        assert set(label[fold != member]) == set(label)


def test_a_lone_member_leaves_out_a_quarter_of_each_class():
    label = np.arange(60) % 3
    fold = hold_out(np.arange(60), label, 1, np.random.default_rng(0))
    assert list(np.bincount(label[fold == 0])) == [5, 5, 5]


def test_a_few_failures_are_dealt_out_evenly():
    failed = np.arange(120) < 6
    fold = hold_out(np.arange(120), failed, 6, np.random.default_rng(0))
    assert sorted(fold[failed]) == list(range(6)) and list(np.bincount(fold)) == [20] * 6


def test_a_share_is_rounded_up():
    held = [
        hold_out(np.arange(n), np.zeros(n), 1, np.random.default_rng(0), 0.05) for n in (100, 41)
    ]
    assert [(fold == 0).sum() for fold in held] == [5, 3]
