"""Columns that give the answer away are left out, and honest ones that resemble them are not."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.options import AmbiguousData

SEEDS = (0, 1, 2)
# A name must not decide: these have the letters of "dead", "fail", "date", "min" and "sec".
NAMES = ("deadband", "prior_failures", "updated", "terminal", "sector", "Wert 7", "s22")


@cache
def plant(seed):
    """Thirty units, of which a third still run, with what is needed to make up columns."""
    rng, whole = np.random.default_rng(seed), simulate.fleet(30, seed, life=80)
    unit, left, cycle = whole["unit"].str[-2:].astype(int), whole["rul"], whole["cycle"]
    installed = pd.Timestamp("2020-01-01") + pd.to_timedelta(unit * 17 % 30 * 40, "D")

    def with_slips(values, share=0.02):
        values = np.asarray(values)
        others = rng.choice(np.unique(values), len(values))
        return np.where(rng.random(len(values)) < share, others, values)

    return SimpleNamespace(
        table=whole[["unit", "cycle", "temperature"]].assign(failed=(left == 0) * 1),
        seen=left >= np.where(unit % 3 == 0, 7 + unit % 11, 0),
        rng=rng,
        rows=len(whole),
        unit=unit,
        left=left,
        cycle=cycle,
        life=left + cycle,
        used=cycle / (left + cycle),
        fails=unit % 3 != 0,
        installed=installed,
        end=installed + pd.to_timedelta(left + cycle, "D"),
        of_unit=lambda values: values[unit - 1],
        offsets=lambda spread: rng.normal(0, spread, 30)[unit - 1],
        with_slips=with_slips,
    )


LEAKS = {
    "final life": lambda p: p.life,
    "in hours": lambda p: p.life * 2.4,
    "rounded": lambda p: p.life.round(-1),
    "its logarithm": lambda p: np.log(p.life),
    "a little off": lambda p: p.life + p.offsets(1.5),
    "with typos": lambda p: p.with_slips(p.life),
    "for failed units only": lambda p: p.life.where(p.fails),
    "0 for running units": lambda p: p.life * p.fails,
    "final status": lambda p: np.where(p.fails, "retired", "in use"),
    "as a number": lambda p: p.fails * 1,
    "with a wrong unit": lambda p: (p.fails | (p.unit == 3)) * 1,
    "only where it failed": lambda p: np.where(p.fails, "scrapped", None),
    "a label with slips": lambda p: p.with_slips((p.left <= 20) * 1),
    "a rare label with slips": lambda p: p.with_slips((p.left <= 5) * 1, 0.01),
    "three classes with slips": lambda p: p.with_slips(np.digitize(p.left, [10, 30]), 0.04),
    "words with slips": lambda p: p.with_slips(np.where(p.left <= 20, "worn", "fine")),
    "a capped life with slips": lambda p: p.with_slips(p.left.clip(upper=40)),
    "hours left with slips": lambda p: p.with_slips(p.left * 2.4),
    "weeks left": lambda p: p.left // 7,
    "the logarithm of the life left": lambda p: np.log1p(p.left),
    "a share with slips": lambda p: p.with_slips(p.used.round(3)),
    "a remark at the failure": lambda p: np.where(
        p.left == 0, p.of_unit(p.rng.choice(["leak", "seized"], 30)), None
    ),
    "the repair's cost": lambda p: np.where(p.left == 0, p.rng.uniform(100, 900, p.rows), np.nan),
}
DATED_LEAKS = {
    "date of failure in digits": lambda p: p.end.dt.strftime("%Y%m%d").astype(int),
    "in seconds": lambda p: (p.end - pd.Timestamp(0)).dt.total_seconds(),
    "in days, rounded": lambda p: ((p.end - pd.Timestamp(0)).dt.days / 7).round(),
    "as text": lambda p: p.end.dt.strftime("%d.%m.%Y"),
}
UNDECIDED = {
    "one over the life, as a load may be": lambda p: 1 / p.life,
    "a class of life": lambda p: np.where(p.life > 80, "long", "short"),
    "a percentage that runs out": lambda p: (100 - 100 * p.used).round(),
    "a thickness that all lose at one rate": lambda p: 3 + p.left / 20,
}
HONEST = {
    "a make": lambda p: p.of_unit(p.rng.choice(["Acme", "Scraper", "Deadbolt"], 30)),
    "a make that lasts longer": lambda p: np.where(p.life + p.offsets(16) > 80, "A", "B"),
    "a size that matters": lambda p: p.life + p.offsets(14),
    "a precise sensor": lambda p: p.left + p.rng.normal(0, 0.5, p.rows),
    "a pad that is changed at 3 mm": lambda p: (12 - 9 * p.used).round(1),
    "the same, exactly": lambda p: 12 - 9 * p.used,
    "the same, in whole mm": lambda p: np.ceil(12 - 9 * p.used),
    "an alarm": lambda p: (p.of_unit(p.rng.integers(3, 10, 30)) >= p.left) * 1,
    "an alarm in some": lambda p: ((p.left <= 4) & (p.unit % 2 == 0)) * 1,
    "counts of an alarm": lambda p: (p.left < 2) * p.rng.integers(1, 9, p.rows),
    "a coarse gauge": lambda p: (5 * p.used + p.offsets(0.2)).round(),
    "a rare error": lambda p: p.rng.poisson(0.01, p.rows),
    "a counter of errors": lambda p: (
        pd.Series(p.rng.poisson(0.002 + 0.3 * (p.left < 9))).groupby(p.unit).cumsum()
    ),
    "the weather": lambda p: np.sin(p.cycle / 9).round(2),
    "the weekend": lambda p: (p.cycle % 7 < 2) * 1,
    "its day of installation": lambda p: (p.installed - pd.Timestamp(0)).dt.days,
}


def tables(columns, seed, dated):
    """The columns, a few to a table under names drawn at random; and which name is which."""
    p, cases = plant(seed), list(columns)
    table = p.table
    if dated:
        table = table.assign(date=p.installed + pd.to_timedelta(p.cycle, "D")).drop(columns="cycle")
    names = {
        f"{name}_{k}": case
        for k, (name, case) in enumerate(zip(p.rng.choice(NAMES, len(cases)), cases, strict=True))
    }
    return table.assign(**{name: columns[case](p) for name, case in names.items()})[p.seen], names


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_leaks_are_left_out_and_honest_columns_stay(seed, dated):
    table, cases = tables(LEAKS | HONEST | (DATED_LEAKS if dated else {}), seed, dated)
    fleet = read_fleet(table)
    assert [cases.get(name, name) for name in fleet.features] == ["temperature", *HONEST]
    leaks = [name for name, case in cases.items() if case in LEAKS]
    assert set(leaks) < set(read_fleet(table, keep=leaks).features)


@pytest.mark.parametrize("case", UNDECIDED)
@pytest.mark.parametrize("seed", SEEDS)
def test_where_the_data_cannot_tell_the_user_decides(seed, case):
    table, (name,) = tables({case: UNDECIDED[case]}, seed, False)
    with pytest.raises(AmbiguousData) as question:
        read_fleet(table)
    keep, ignore = question.value.choices.values()
    assert read_fleet(table, **keep).features == ("temperature", name)
    assert read_fleet(table, **ignore).features == ("temperature",)


def test_loads_that_set_the_lives_apart_stay():
    loads = {40: 160, 70: 80, 100: 30}
    table = pd.concat(
        simulate.fleet(4, load, life=life).assign(
            stress=load, unit=lambda t, k=load: t["unit"] + str(k)
        )
        for load, life in loads.items()
    )
    assert "stress" in read_fleet(table).features
    # The test ends before the lightest load has broken any.
    assert "stress" in read_fleet(table, as_of=115).features


def test_a_final_status_stays_out_when_some_of_its_failures_are_yet_to_come():
    p = plant(0)
    table = p.table.assign(state=np.where(p.fails, "failed", "active"))[p.seen]
    assert read_fleet(table, as_of=70).features == ("temperature",)


def test_a_leak_among_the_attributes_is_found_too():
    p = plant(0)
    units = pd.DataFrame(
        {"unit": p.table["unit"], "hours": p.life * 8, "make": HONEST["a make"](p)}
    )
    assert read_fleet(p.table, attributes=units).features == ("temperature", "make")


@pytest.mark.parametrize("per_year", [1, 12, 365.25])
def test_a_final_life_that_lies_well_after_the_last_visit(per_year):
    rng = np.random.default_rng(0)
    visits, unit = rng.integers(3, 10, 60), np.arange(60)
    table = pd.DataFrame({"unit": np.repeat(unit, visits), "failed": 1})
    table["age"], table["a"] = table.groupby("unit").cumcount(), rng.normal(size=len(table))
    table["x"] = per_year * (visits - 1 + rng.exponential(1.5, 60))[table["unit"]]
    assert read_fleet(table).features == ("a",)


def repaired_pumps(seed):
    """Pumps that fail again and again, with a countdown and a label made from it; and the list."""
    rng, tables = np.random.default_rng(seed), []
    for pump in range(12):
        left = np.concatenate([np.arange(life)[::-1] for life in rng.integers(45, 80, 4)])[:-20]
        days = pd.date_range("2024-01-01", periods=len(left))
        tables.append(pd.DataFrame({"pump": pump, "date": days, "left": left}))
    table = pd.concat(tables, ignore_index=True)
    failures = table.loc[table["left"] == 0, ["pump", "date"]]
    table = table.assign(flow=rng.normal(30, 1, len(table)), soon=(table["left"] <= 14) * 1)
    return table, failures.assign(part=rng.choice(["seal", "bearing"], len(failures))), rng


@pytest.mark.parametrize("columns", [["left", "soon"], ["soon"]])
@pytest.mark.parametrize("options", [{}, {"every": "7D"}, {"part": "seal"}, {"late": 1}])
def test_a_leak_is_found_whatever_made_the_lives(options, columns):
    table, failures, _ = repaired_pumps(len(columns))
    options = dict(options)
    failures["date"] += pd.Timedelta(days=options.pop("late", 0))
    fleet = read_fleet(table[["pump", "date", "flow", *columns]], failures=failures, **options)
    assert fleet.features == ("flow",)


@pytest.mark.parametrize("as_tags", [False, True])
def test_a_period_neither_hides_a_label_nor_makes_one_of_an_alarm(as_tags):
    table, failures, rng = repaired_pumps(0)
    lead = pd.Series(rng.integers(0, 6, len(table))).where(table["left"] == 0).bfill()
    table["alarm"] = (table["left"] <= lead) * 1
    table = table.melt(["pump", "date"], var_name="tag") if as_tags else table
    assert set(read_fleet(table, failures=failures, every="7D").features) == {"flow", "alarm"}


def test_a_label_beside_a_list_that_is_late_by_some_days():
    table, failures, rng = repaired_pumps(0)
    failures["date"] += pd.to_timedelta(rng.integers(0, 5, len(failures)), "D")
    assert read_fleet(table, failures=failures).features == ("flow",)
    with pytest.raises(AmbiguousData, match="'soon' follows the life left"):
        read_fleet(table.drop(columns="left"), failures=failures)


def test_an_error_that_comes_a_day_before_each_failure_and_on_other_days_stays():
    table, failures, rng = repaired_pumps(0)
    table["error"] = ((table.pop("left") == 1) | (rng.random(len(table)) < 0.02)) * 1
    assert read_fleet(table, failures=failures).features == ("flow", "error")
