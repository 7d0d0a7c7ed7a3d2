"""One simulated fleet in many layouts: each gives the same lives, or asks how to get them."""

import os
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.fleet.rows import RowReader
from wearcast.data.fleet.schema import Schema
from wearcast.data.options import AmbiguousData
from wearcast.errors import DataError
from wearcast.rul import RULModel

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
UNITS = ("unit", "id", "Machine No", "serial", "asset_id", "Gerät")
DATES = ("date", "timestamp", "measured_at", "Datum", "when")
COUNTERS = ("cycle", "hours", "RunHours", "age", "time")
SENSORS = ("bearing", "motor", "deadband", "terminal", "updated", "sector", "flow", "minimum")
FLAGS = ("failed", "failure", "Event", "is_failed")
WORDS = ((1, 0), ("F", "S"), ("failed", "not failed"), ("yes", "no"), ("T", "F"), (True, False))
UNKNOWN_WORDS = (("Ausfall", "läuft"), (2, 1), (0, 1), ("seized", ""), ("FAIL", "weiter"))


def plant(seed):
    """Six machines, each with two failures and a life that goes on, under names drawn at random."""
    rng, table = np.random.default_rng(seed), simulate.fleet(18, seed, life=30)
    life = table["unit"].str[-2:].astype(int) - 1
    table = table.assign(unit=(life // 3).map("M-{:02}".format))[
        (life % 3 < 2) | (table["rul"] > 5)
    ]
    table = table.reset_index(drop=True)
    step, failed = table.groupby("unit").cumcount() + 1, table["rul"] == 0

    def pick(choices):
        return choices[rng.integers(len(choices))]

    unit, date, (first, second) = pick(UNITS), pick(DATES), rng.choice(SENSORS, 2, replace=False)
    sensors = {first: table["temperature"], second: table["speed"].round().astype(int)}
    dated = pd.DataFrame({unit: table["unit"], date: START + step * DAY} | sensors)
    return SimpleNamespace(
        rng=rng,
        pick=pick,
        unit=unit,
        date=date,
        flag=pick(FLAGS),
        counter=pick(COUNTERS),
        step=step,
        cycle=table["cycle"],
        failed=failed,
        dated=dated,
        sensors=sensors,
        failures=dated.loc[failed, [unit, date]],
        clean=read_fleet(
            pd.DataFrame(
                {
                    "unit": table["unit"],
                    "cycle": step,
                    "a": table["temperature"],
                    "b": sensors[second],
                    "failed": failed,
                }
            )
        ),
    )


def flagged(p, words=(1, 0)):
    return p.dated.assign(**{p.flag: p.failed.map(dict(zip((True, False), words, strict=True)))})


def counted(p, time):
    return pd.DataFrame({p.unit: p.dated[p.unit], p.counter: time} | p.sensors)


def in_files(p, name):
    table = flagged(p)
    for key, part in table.groupby([p.unit, table[p.date].dt.strftime("%Y-%m")]):
        (path := Path("logs", name.format(*key))).parent.mkdir(parents=True, exist_ok=True)
        part.drop(columns=p.unit).to_csv(path, index=False)
    return "logs"


def listed(p, failures, **options):
    return p.dated, {"failures": failures} | options


def later(p, days):
    return p.failures.assign(**{p.date: p.failures[p.date] + days * DAY})


# Each gives the data and its options. These must be read without a question.
PLAIN = {
    "a flag": lambda p: (flagged(p, p.pick(WORDS)), {}),
    "shuffled": lambda p: (flagged(p).sample(frac=1, random_state=0), {}),
    "day by day": lambda p: (flagged(p).sort_values(p.date), {}),
    "newest first": lambda p: (counted(p, p.step).assign(failed=p.failed)[::-1], {}),
    "two exports, the later first": lambda p: (
        counted(p, p.step).assign(failed=p.failed).iloc[np.argsort(p.step < 40, stable=True)],
        {},
    ),
    "alive": lambda p: (p.dated.assign(alive=~p.failed * 1), {"failed": "alive"}),
    "a list": lambda p: listed(p, p.failures),
    "a list of parts": lambda p: listed(
        p,
        pd.concat(
            [
                p.failures.assign(part=p.pick(["seal", "gear and seal", "seal; gear"])),
                later(p, 9).assign(part="gear"),
            ]
        ),
        part="seal",
    ),
    "a counter that starts again at a flag": lambda p: (
        counted(p, p.cycle).assign(failed=p.failed),
        {},
    ),
    "a counter that starts again": lambda p: (counted(p, p.cycle), {"restarts_failed": True}),
    "the same, beside dates": lambda p: (
        p.dated.assign(in_use=8 * p.cycle),
        {"restarts_failed": True},
    ),
    "hours of each day": lambda p: (
        flagged(p).assign(run_hours=p.rng.uniform(1, 24, len(p.step))),
        {"unit": p.unit},
    ),
    "a limit": lambda p: (
        p.dated.assign(wear=np.where(p.failed, 100, p.cycle + p.rng.random(len(p.step)))),
        {"fails_at": "wear>=100"},
    ),
    "a template": lambda p: (in_files(p, "{}_{}.csv") + "/{unit}_*.csv", {}),
}
# These may raise one.
UNCLEAR = {
    "unknown words": lambda p: (flagged(p, p.pick(UNKNOWN_WORDS)), {}),
    "logged twice": lambda p: listed(p, pd.concat([p.failures, later(p, p.rng.integers(1, 3))])),
    "one logged twice": lambda p: listed(p, pd.concat([p.failures, later(p, 1)[:1]])),
    "two dates in the list": lambda p: listed(
        p, later(p, 4).assign(**{p.pick(["failed_on", "occurred"]): p.failures[p.date]})
    ),
    "a start marker": lambda p: (p.dated.assign(new=(p.cycle == 1) * 1), {"failed": "new"}),
    "a restart, unsaid": lambda p: (counted(p, p.cycle), {}),
    "a restart, between whole numbers": lambda p: (
        counted(p, p.cycle + p.failed.shift(fill_value=False).cumsum() / 100),
        {},
    ),
    "a counter that wraps": lambda p: (
        counted(p, (p.step + 65_500) % 65_536).assign(failed=p.failed),
        {},
    ),
    "the same, beside dates": lambda p: (
        flagged(p).assign(hours=(24 * p.step + 9000) % 10_000),
        {},
    ),
    "two counters": lambda p: (
        counted(p, p.step)
        .rename(columns={p.counter: "cycle"})
        .assign(failed=p.failed, km=7 * p.step),
        {},
    ),
    "two rows a day": lambda p: (
        pd.concat([flagged(p), flagged(p)[::7].assign(**dict.fromkeys(p.sensors, np.nan))]),
        {},
    ),
    "a file a month": lambda p: (
        in_files(p, p.pick(["{}_{}.csv", "{1}/{0}.csv", "{0}/{0} {1}.csv"])),
        {},
    ),
}


def same_lives(fleet, clean):
    return all(
        np.array_equal(getattr(fleet, name), getattr(clean, name))
        for name in ("units", "lengths", "known")
    )


def answers(data, options):
    """The ways to read it: as given, or with each choice of each question."""
    try:
        yield data, options, read_fleet(data, **options)
    except AmbiguousData as question:
        for choice in question.choices.values():
            changed = options | choice
            other = changed.pop("data", data)
            yield other, changed, read_fleet(other, **changed)  # every remedy works at once


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(SEEDS := int(os.environ.get("LAYOUT_SEEDS", "2"))))
@pytest.mark.parametrize("layout", [*PLAIN, *(f"unclear: {name}" for name in UNCLEAR)])
def test_each_layout_gives_the_same_lives_or_a_question_that_leads_to_them(layout, seed):
    p = plant(seed + SEEDS * len(layout))
    data, options = PLAIN.get(layout, UNCLEAR.get(layout.removeprefix("unclear: ")))(p)
    found = list(answers(data, options))
    assert layout not in PLAIN or found[0][1] == options
    right = [answer for answer in found if same_lives(answer[2], p.clean)]
    assert right
    data, options, fleet = right[0]
    assert_allclose(fleet.select(tuple(p.sensors)).readings, p.clean.readings)
    assert set(p.sensors) <= set(fleet.features)
    # A model remembers how it was fed, but for the lists themselves.
    lists = {name: options[name] for name in options.keys() & {"failures"}}
    assert same_lives(
        read_fleet(data, schema=Schema.of(fleet.select(fleet.features)), **lists), p.clean
    )


@pytest.mark.parametrize("layout", [*PLAIN, *(f"unclear: {name}" for name in UNCLEAR)])
def test_as_of_gives_what_the_cut_files_give(layout):
    p = plant(len(layout))
    make = PLAIN.get(layout, UNCLEAR.get(layout.removeprefix("unclear: ")))
    data, options, whole = next(a for a in answers(*make(p)) if same_lives(a[2], p.clean))
    clock, time = whole.origin.clock, whole.origin.roles["time"]
    table = data if isinstance(data, pd.DataFrame) else flagged(p).rename(columns={p.unit: "unit"})
    for share in (0.4, 0.7):
        moment = np.quantile(whole.time, share, method="lower")
        as_of = clock.text(moment + 0.5)
        written = (
            table[time]
            if clock.kind == "dates"
            else table[time]
            .groupby(table[p.unit])
            .transform(np.unwrap, period=options.get("rollover") or 1e9)
        )
        late = written > clock.show(np.array([moment + 0.5]))[0]
        if (np.diff(whole.time) < 0).sum() > len(whole.current):  # all after a restart is later too
            late = late.groupby(table[p.unit]).cummax()
        cut = dict(options)
        if "failures" in options:
            cut["failures"] = options["failures"].query(
                f"`{options.get('event_time', p.date)}` <= @as_of"
            )
        wanted, given = read_fleet(table[~late], **cut), read_fleet(data, as_of=as_of, **options)
        for name in ("units", "lengths", "time", "age", "left", "known", "reported", "readings"):
            assert_array_equal(getattr(given, name), getattr(wanted, name), name)
        assert given.features == wanted.features
        assert (given.origin.as_of is None) == (clock.kind != "dates")  # a counter has no present


@pytest.mark.parametrize("layout", UNCLEAR)
def test_each_printed_remedy_runs_and_gives_what_it_says(wearcast, layout):
    data, options = UNCLEAR[layout](plant(1))
    arguments = []
    for name, value in ({"data": data} | options).items():
        if isinstance(value, pd.DataFrame):
            value.to_csv(value := f"{name}.csv", index=False)
        arguments += [value] if name == "data" else [f"--{name}", value]
    message = " ".join(wearcast("inspect", *arguments, code=2).err.split())
    remedies = message.split(" Pass ")[-1].split("; or ")
    for remedy in remedies:
        typed = shlex.split(re.split(r" (?:if|to|for) ", remedy)[0])
        again = [*arguments, *typed] if typed[0].startswith("--") else typed
        facts = wearcast("inspect", *again, "--json").json
        assert f"{facts['lives']} lives" in remedy or f"{facts['units']}" in remedy.split(" ", 1)[1]


@pytest.mark.parametrize("layout", ["a flag", "a limit", "the same, beside dates"])
def test_rows_that_arrive_one_by_one_are_read_as_the_table_is(layout):
    p = plant(0)
    table, options = PLAIN[layout](p)
    fleet = read_fleet(table, **options)
    fleet, rows, last = fleet.select(fleet.features), [], None
    reader = RowReader(Schema.of(fleet), {})
    for row in table[table[p.unit] == "M-00"].to_dict("records"):
        rows.append(last := reader.read(row, None, last))
    assert [k for k, row in enumerate(rows) if row.starts_life] == fleet.first[:3].tolist()
    assert_allclose(
        [(row.time, row.age, *row.values) for row in rows],
        np.column_stack([fleet.time, fleet.age, fleet.readings])[: len(rows)],
        atol=1e-6,
    )


def test_one_row_a_unit_is_no_history():
    table = pd.DataFrame(
        {"id": range(60), "time": np.arange(60) % 17 + 30, "event": np.arange(60) % 2, "load": 5}
    )
    with pytest.raises(DataError, match=r"one row for each unit.*readings over time"):
        RULModel().fit(table)
