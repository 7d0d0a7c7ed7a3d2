"""Which rows form a life, how it ended, and which columns give that away."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet, with_truth
from wearcast.data.options import Format
from wearcast.errors import DataError
from wearcast.rul import RULModel
from wearcast.rul.method import LifeMethod

FULL = simulate.fleet(4, life=60)
SENSORS = ("load", *simulate.fleets.SENSORS)
LEFT, CYCLE = FULL["rul"], FULL["cycle"]


@pytest.mark.parametrize(
    "values",
    [
        LEFT,
        LEFT.clip(upper=25),
        (LEFT <= 15).astype(int),
        (LEFT == 0).astype(int),
        np.sin(LEFT),
        LEFT / (LEFT + CYCLE),
        (LEFT / (LEFT + CYCLE - 1)).round(3),
        (CYCLE / (LEFT + CYCLE) > 0.8).astype(int),
        FULL.index + 500,
        np.random.default_rng(0).permutation(len(FULL)),
        CYCLE - 1,
    ],
)
def test_a_column_that_gives_the_answer_away_is_left_out_whatever_its_name(values):
    table = FULL.drop(columns="rul").assign(s22=values)
    assert read_fleet(table, all_failed=True).features == SENSORS
    assert read_fleet(table, all_failed=True, keep="S22").features == (*SENSORS, "s22")


def test_an_honest_sensor_stays_however_well_it_correlates():
    noise = np.random.default_rng(0).normal(0, 0.5, len(FULL))
    blip = (FULL.index == LEFT.idxmax()).astype(int)
    assert read_fleet(FULL.assign(good=LEFT + noise, alarm=blip)).features == (
        *SENSORS,
        "good",
        "alarm",
    )


def test_labels_of_running_units_are_found_through_their_rul_column():
    table = simulate.fleet(8, running=True, life=60)
    fleet = read_fleet(
        table.assign(soon=(table["rul"] < 30).astype(int)).rename(columns={"rul": "y"})
    )
    assert fleet.features == SENSORS
    with pytest.raises(DataError, match="If 'y' is the remaining life"):  # or the time to a service
        RULModel().fit(fleet)
    assert_allclose(read_fleet(table.rename(columns={"rul": "y"}), rul="y").remaining, table["rul"])


def test_a_capped_rul_column_gives_only_a_bound():
    fleet = read_fleet(
        pd.DataFrame(
            {"unit": [1, 1, 1, 2, 2], "cycle": [1, 2, 3, 1, 2], "RUL": [9, 9, 8, 9, 9], "a": 1}
        )
    )
    assert (list(fleet.left), list(fleet.known)) == ([8, 9], [True, False])


def one_unit(cycle, flags=None, **options):
    table = pd.DataFrame({"unit": "A", "cycle": cycle, "a": np.arange(len(cycle)) ** 2})
    return read_fleet(table if flags is None else table.assign(failure=flags), **options)


@pytest.mark.parametrize("cycle", [[1, 2, 3, 4, 5], [1, 2, 3, 1, 2]])
def test_a_failure_in_the_middle_starts_a_new_life(cycle):
    fleet = one_unit(cycle, ["no", "", "Yes", "no", "no"])
    assert (list(fleet.lengths), list(fleet.known), list(fleet.current)) == (
        [3, 2],
        [True, False],
        [1],
    )
    assert list(fleet.age) == [1, 2, 3, 1, 2]


def test_a_restarting_counter_needs_its_option():
    with pytest.raises(DataError, match="`restarts`"):
        one_unit([1, 2, 3, 1, 2])
    assert list(one_unit([1, 2, 3, 1, 2], restarts=True).lengths) == [3, 2]


def test_a_flag_on_every_row_describes_the_unit():
    fleet = one_unit([1, 2, 3], [1, 1, 1])
    assert list(fleet.remaining) == [2, 1, 0] and fleet.known.all()


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        ([0, 1, 1], {}, "in succession"),
        ([0, 2, 0], {}, "may or may not mean a failure"),
        ([0, 0, 0], {"all_failed": True}, "had not failed"),
    ],
)
def test_unclear_flags_are_refused(flags, options, message):
    with pytest.raises(DataError, match=message):
        one_unit([1, 2, 3], flags, **options)


def test_validation_keeps_a_units_lives_together():
    table = simulate.fleet(30, life=20)
    table["unit"] = table["unit"].str[-1]
    fleet = read_fleet(table)
    fold = LifeMethod.split(fleet, RULModel(members=5).resolve(), np.random.default_rng(0))
    assert len(fold) == 30 and set(fold) == set(range(5))
    assert (pd.Series(fold).groupby(fleet.units).nunique() == 1).all()


def test_truth_by_order_or_by_name(tmp_path):
    fleet, path = read_fleet(FULL.drop(columns="rul")), tmp_path / "truth.txt"
    for text in (
        "5 \n6 \n7 \n8 \n",
        "RUL\n5\n6\n7\n8\n",
        "rul;unit\n8;SIM-004\n5;SIM-001\n6;SIM-002\n7;SIM-003\n",
    ):
        path.write_text(text)
        assert list(with_truth(fleet, path, Format()).left) == [5, 6, 7, 8]
    with pytest.raises(DataError, match="2 values for 4 units"):
        with_truth(fleet, [1, 2], Format())
