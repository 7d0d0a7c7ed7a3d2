"""Columns that give the answer away are left out, and honest ones that resemble them are not."""

import numpy as np
import pandas as pd
import pytest

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet

RNG = np.random.default_rng(0)
WHOLE = simulate.fleet(30, life=80)[["unit", "cycle", "temperature", "rul"]]
UNIT = WHOLE["unit"].str[-2:].astype(int)
SEEN = WHOLE["rul"] >= np.where(UNIT % 3 == 0, 7 + UNIT % 11, 0)  # a third are still running
TABLE = WHOLE.assign(failed=(WHOLE["rul"] == 0) * 1).drop(columns="rul")
LEFT, CYCLE = WHOLE["rul"], WHOLE["cycle"]
LIFE, FAILS = LEFT + CYCLE, UNIT % 3 != 0
INSTALLED = pd.Timestamp("2020-01-01") + pd.to_timedelta(UNIT * 17 % 30 * 40, "D")
END = INSTALLED + pd.to_timedelta(LIFE, "D")


def of_unit(values):
    return values[UNIT - 1]


def with_slips(values, share=0.02):
    values = np.asarray(values)
    others = RNG.choice(np.unique(values), len(values))
    return np.where(RNG.random(len(values)) < share, others, values)


LEAKS = {
    "final life": LIFE,
    "in hours": LIFE * 2.4,
    "rounded": LIFE.round(-1),
    "coarsely": (LIFE / 25).round() * 25,
    "its logarithm": np.log(LIFE),
    "its inverse": 1 / LIFE,
    "a little off": LIFE + of_unit(RNG.normal(0, 1.5, 30)),
    "with typos": with_slips(LIFE),
    "for failed units only": LIFE.where(FAILS),
    "0 for running units": LIFE * FAILS,
    "as a class": np.where(LIFE > 80, "long", "short"),
    "final status": np.where(FAILS, "retired", "in use"),
    "as a number": FAILS * 1,
    "with a wrong unit": (FAILS | (UNIT == 3)) * 1,
    "only where it failed": np.where(FAILS, "scrapped", None),
    "a label with slips": with_slips((LEFT <= 20) * 1),
    "a rare label with slips": with_slips((LEFT <= 5) * 1, 0.01),
    "three classes with slips": with_slips(np.digitize(LEFT, [10, 30]), 0.04),
    "words with slips": with_slips(np.where(LEFT <= 20, "worn", "fine")),
    "a capped life with slips": with_slips(LEFT.clip(upper=40)),
    "hours left with slips": with_slips(LEFT * 2.4),
    "a share with slips": with_slips((CYCLE / LIFE).round(3)),
    "a remark at the failure": np.where(
        LEFT == 0, of_unit(RNG.choice(["leak", "seized"], 30)), None
    ),
    "the repair's cost": np.where(LEFT == 0, RNG.uniform(100, 900, len(LEFT)), np.nan),
}
DATED_LEAKS = {
    "date of failure in digits": END.dt.strftime("%Y%m%d").astype(int),
    "in seconds": (END - pd.Timestamp(0)).dt.total_seconds(),
    "in days, rounded": ((END - pd.Timestamp(0)).dt.days / 7).round(),
    "as text": END.dt.strftime("%d.%m.%Y"),
}
HONEST = {
    "a make": of_unit(RNG.choice(["Acme", "Bolt", "Crux"], 30)),
    "a make that lasts longer": np.where(LIFE + of_unit(RNG.normal(0, 12, 30)) > 80, "A", "B"),
    "a size that matters": LIFE + of_unit(RNG.normal(0, 12, 30)),
    "a precise sensor": LEFT + RNG.normal(0, 0.5, len(LEFT)),
    "an alarm": (of_unit(RNG.integers(3, 10, 30)) >= LEFT) * 1,
    "an alarm in some": ((LEFT <= 4) & (UNIT % 2 == 0)) * 1,
    "counts of an alarm": (LEFT < 2) * RNG.integers(1, 9, len(LEFT)),
    "a coarse gauge": (5 * CYCLE / LIFE + of_unit(RNG.normal(0, 0.2, 30))).round(),
    "a rare error": RNG.poisson(0.01, len(LEFT)),
    "a counter of errors": pd.Series(RNG.poisson(0.002 + 0.3 * (LEFT < 9))).groupby(UNIT).cumsum(),
    "the weather": np.sin(CYCLE / 9).round(2),
    "its day of installation": (INSTALLED - pd.Timestamp(0)).dt.days,
}


def features(values, dated, **options):
    table = TABLE.assign(x=values)
    if dated:
        table = table.assign(date=INSTALLED + pd.to_timedelta(CYCLE, "D")).drop(columns="cycle")
    return read_fleet(table[SEEN], **options).features


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_unless_it_is_kept(name):
    assert features(LEAKS[name], False) == features(LEAKS[name], True) == ("temperature",)
    assert "x" in features(LEAKS[name], False, keep="x")


@pytest.mark.parametrize("name", DATED_LEAKS)
def test_the_date_of_failure_is_left_out(name):
    assert features(DATED_LEAKS[name], True) == ("temperature",)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_column_stays(name):
    assert features(HONEST[name], False) == features(HONEST[name], True) == ("temperature", "x")


def test_loads_that_set_the_lives_apart_stay():
    loads = {40: 160, 70: 80, 100: 30}
    table = pd.concat(
        simulate.fleet(4, load, life=life).assign(
            stress=load, unit=lambda t, k=load: t["unit"] + str(k)
        )
        for load, life in loads.items()
    )
    assert "stress" in read_fleet(table).features


def test_a_final_status_stays_out_when_some_of_its_failures_are_yet_to_come():
    assert features(np.where(FAILS, "failed", "active"), False, as_of=70) == ("temperature",)


def test_a_leak_among_the_attributes_is_found_too():
    units = pd.DataFrame({"unit": WHOLE["unit"], "hours": LIFE * 8, "make": HONEST["a make"]})
    assert read_fleet(TABLE, attributes=units).features == ("temperature", "make")


@pytest.mark.parametrize("per_year", [1, 12, 365.25])
def test_a_final_life_that_lies_well_after_the_last_visit(per_year):
    rng = np.random.default_rng(0)
    visits, unit = rng.integers(3, 10, 60), np.arange(60)
    table = pd.DataFrame({"unit": np.repeat(unit, visits), "failed": 1})
    table["age"], table["a"] = table.groupby("unit").cumcount(), rng.normal(size=len(table))
    table["x"] = per_year * (visits - 1 + rng.exponential(1.5, 60))[table["unit"]]
    assert read_fleet(table).features == ("a",)
