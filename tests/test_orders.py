"""Named orders: a bearing's geometry, the network's verdict, and a speed that changes."""

import re
import zlib
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose

from wearcast.data import simulate
from wearcast.data.simulate.bearings import machine
from wearcast.data.vibration.envelope import read_orders
from wearcast.data.vibration.reading import select, tachometer
from wearcast.errors import DataError, SettingError
from wearcast.gearbox.orders import WEIGHTS, judge_orders
from wearcast.gearbox.orders.__main__ import examples

RATE, SHAFT = 8000, 30.0
GEOMETRY = "balls=9,ball=7.94,pitch=39.04"
BEARING = {"inner": 5.415, "outer": 3.585, "ball": 4.714}


def turns(swing=0.0, seconds=4):
    """The shaft's angle at each sample, if its speed swings once by that share."""
    phase = np.linspace(0, 2 * np.pi, int(seconds * RATE))
    return np.cumsum(1 + swing * np.sin(phase)) * SHAFT / RATE


def bearing(order=None, swing=0.0, seconds=4):
    """Hum and noise, with a flaw that rings at 2.5 kHz. It owes nothing to the simulator."""
    rng, angle = np.random.default_rng(0), turns(swing, seconds)
    t = np.arange(len(angle)) / RATE
    x = 5 * np.sin(2 * np.pi * 700 * t) + np.sin(2 * np.pi * angle) + rng.normal(size=len(t))
    if order:
        passes = np.cumsum(rng.normal(1, 0.005, int(angle[-1] * order) - 2))
        strikes = np.bincount(np.searchsorted(angle, passes / order), minlength=len(t))
        x += (
            5
            * np.convolve(strikes, np.exp(-900 * t[:80]) * np.sin(2 * np.pi * 2500 * t[:80]))[
                : len(t)
            ]
        )
    return x


def pulses(swing=0.0, each_turn=1):
    return ((each_turn * turns(swing)) % 1 < 0.1).astype(float)


def recording(x, **options):
    return select([x], "test", rate=RATE, **options).items[0]


def verdict(x, orders=BEARING, **speed):
    each = recording(x, **speed or {"rpm": 60 * SHAFT})
    return judge_orders(each.open(), each.rpm, orders)


@pytest.mark.parametrize(
    ("geometry", "table"),
    [
        # CWRU's tables of the SKF 6205 and 6203, in inches: outer, inner, ball and cage.
        ("balls=9,ball=0.3126,pitch=1.537", [3.5848, 5.4152, 4.7135, 0.39828]),
        ("balls=8,ball=0.2656,pitch=1.122", [3.0530, 4.9469, 3.9874, 0.3817]),
    ],
)
def test_the_geometry_gives_the_orders_of_published_tables(geometry, table):
    assert_allclose(list(read_orders(None, geometry).values()), table, rtol=2e-4)


def test_a_contact_angle_and_other_orders():
    """The Rexnord ZA-2115 of the IMS tests has 236, 297 and 2 × 140 Hz at 2,000 rpm."""
    orders = read_orders("shaft=1", {"balls": 16, "ball": 0.331, "pitch": 2.815, "angle": 15.17})
    assert list(orders) == ["outer", "inner", "ball", "cage", "shaft"]
    assert_allclose(np.array(list(orders.values()))[:3] * 2000 / 60, [236, 297, 280], atol=0.5)


@pytest.mark.parametrize(
    "text",
    ["6205", "balls=9,ball=8", "balls=9.5,ball=8,pitch=39", "balls=9,ball=39,pitch=8",
     "balls=9,ball=7,94,pitch=39", "balls=30,ball=8,pitch=39", f"{GEOMETRY},angel=15"],
)  # fmt: skip
def test_a_geometry_that_cannot_be_is_refused(text):
    with pytest.raises(SettingError, match="such as balls=9"):
        read_orders(None, text)


@pytest.mark.parametrize("text", ["32", "mesh=", "a=1,a=2", "outer=3,585", "a=-1", "a=nan", "a=0"])
def test_orders_that_cannot_be_read_are_refused(text):
    with pytest.raises(SettingError, match="such as mesh=32"):
        read_orders(text)


@pytest.mark.parametrize("fault", BEARING)
@pytest.mark.parametrize("stated", [1, 1.04])
def test_the_order_of_a_flaw_is_named_and_no_other(fault, stated):
    found = verdict(bearing(BEARING[fault]), rpm=60 * SHAFT * stated)
    assert found.likeliest == fault and found.chance > (0.9 if stated == 1 else 0.7)
    assert (found.status, found.named) == (
        ("fault", fault) if found.chance >= 0.9 else ("unsure", "")
    )
    assert found.band[0] <= 2500 <= found.band[1]
    assert found.harmonics[0] * stated == pytest.approx(BEARING[fault], rel=2e-3)


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_a_sound_bearing_gives_nothing_and_the_unit_does_not_matter(unit):
    found = verdict(unit * bearing())
    assert (found.status, found.named, found.note) == ("nothing found", "", "")
    assert found.chance < 0.1 and verdict(unit * bearing(3.585)).named == "outer"


def test_a_knock_in_each_turn_is_no_flaw_whose_order_is_nearly_whole():
    nearly_whole = {"outer": 3.053, "inner": 4.947, "ball": 3.987}
    found = verdict(bearing(1), nearly_whole | {"shaft": 1})
    assert found.named == "shaft"


def test_a_chipped_tooth_shows_at_the_shaft_and_wear_in_the_sidebands():
    named = [
        verdict(simulate.gearbox(fault, 25, 4), {"shaft": 1, "mesh": 24}, rpm=1500).named
        for fault in ("healthy", "chipped", "worn")
    ]
    assert named == ["", "shaft", "mesh sidebands"]


@pytest.mark.parametrize(
    ("orders", "rpm", "note"),
    [
        (BEARING, 1, "too few"),
        (BEARING, 5e6, "too fast"),
        ({"a": 1e9, "b": 1e-9}, 1800, "too slow"),
    ],
)
def test_what_cannot_be_seen_is_unsure(orders, rpm, note):
    found = verdict(bearing(), orders, rpm=rpm)
    assert (found.status, found.named) == ("unsure", "") and note in found.note


def test_orders_need_the_speed():
    with pytest.raises(DataError, match="`rpm` or `tacho`"):
        judge_orders(recording(bearing()).open(), None, BEARING)


def test_a_swinging_speed_is_followed_with_pulses_or_without():
    x = bearing(3.585, swing=0.15)
    by_pulses = verdict(np.column_stack([pulses(0.15, 3), x]), tacho=1, pulses=3)
    assert (by_pulses.named, by_pulses.note) == ("outer", "")
    without = verdict(x)
    assert without.named == "outer" and "was followed without a tachometer" in without.note


@pytest.mark.parametrize("seed", range(6))
def test_a_plain_fault_at_a_swinging_speed_is_never_nothing(seed):
    m = machine(seed, ["outer"], swing=0.15, turns=40, flaw=5)
    (each,) = select([m.samples], "test", rate=m.rate).items
    assert judge_orders(each.open(), m.rpm, {"outer": m.orders["outer"]}).status != "nothing found"


@pytest.mark.parametrize("block", [2**17, 5000])
def test_missing_and_doubled_pulses_are_mended(monkeypatch, block):
    monkeypatch.setattr(tachometer, "BLOCK", block)
    angle, marks = turns(0.15), pulses(0.15)
    marks[np.isin(angle // 1, [20, 50, 51])] = 0
    marks[(np.abs(angle - 80.5) < 0.03) | (np.abs(angle - 90.13) < 0.01)] = 1
    marks += np.random.default_rng(0).normal(0, 0.03, len(marks))
    each = recording(np.column_stack([np.sin(2 * np.pi * 5 * angle), marks]), tacho=2, rpm=1)
    signal = each.open()
    assert each.rpm == pytest.approx(60 * SHAFT, rel=1e-3) and signal.numbers == (1,)
    assert signal.notes == ("5 missing or extra pulses are mended",)
    x = np.vstack([signal.read(0, 999), signal.read(999, signal.length)])[:, 0]
    steady = np.sin(2 * np.pi * 5 * np.arange(len(x)) * each.rpm / 60 / RATE)
    assert np.abs(x - steady).max() < 0.2  # a pulse is known only to the nearest sample


@pytest.mark.parametrize(
    ("marks", "reason"),
    [
        (0 * pulses(), "only 0 pulses"),
        (np.random.default_rng(0).normal(size=4 * RATE), "out of step"),
        (pulses() * (np.random.default_rng(0).random(121) < 0.6)[turns().astype(int)], "missing"),
    ],
)
def test_pulses_past_mending_are_refused(marks, reason):
    with pytest.raises(DataError, match=f"`tacho` gives no speed.*{reason}"):
        recording(
            np.column_stack([np.random.default_rng(1).normal(size=len(marks)), marks]), tacho=2
        )


def test_a_plain_tachometer_is_never_read_as_vibration():
    signal = recording(np.column_stack([bearing(), 5 * pulses() - 1, bearing(3.585)])).open()
    assert signal.numbers == (1, 3) and "channel 2 holds a tachometer" in signal.notes[0]


def test_a_real_tachometer(real_data):
    path = real_data / "phm2009-tacho/spur1.wav"
    if not path.is_file():
        pytest.skip("there is no phm2009-tacho in WEARCAST_DATA")
    assert select(path, "test").items[0].open().numbers == (1, 2)
    assert select(path, "test", tacho=3, pulses=10).items[0].rpm == pytest.approx(1800, rel=0.01)


def test_the_bearing_faults_of_cwru(real_data):
    if not (real_data / "cwru").is_dir():
        pytest.skip("there is no cwru in WEARCAST_DATA")
    items = select(real_data / "cwru", "test").items[::4]
    named = [(judge_orders(r.open(), r.rpm, BEARING).named.split(",")[0], r.label) for r in items]
    assert sum(a == b for a, b in named) >= 5 and all(a in ("", b) for a, b in named)


def test_the_weights_are_small_and_their_examples_can_be_made():
    inputs, is_flaw = zip(*examples(0), strict=True)
    assert WEIGHTS.stat().st_size < 300_000 and np.isfinite(inputs).all()
    assert sum(is_flaw) == len(machine(0).flaws)


def test_from_a_file_and_a_geometry_to_a_verdict(wearcast, tmp_path):
    named = {"a": bearing(), "b": bearing(5.415, swing=0.1), "c": np.zeros(4 * RATE)}
    for name, x in named.items():
        both = np.column_stack([x / 30, pulses(0.1 if name == "b" else 0)])
        soundfile.write(tmp_path / f"{name}.wav", both, RATE)
    manifest = {"path": [f"{name}.wav" for name in named], "date": "2024-05-17"}
    pd.DataFrame(manifest).to_csv("list.csv", index=False)
    options = "--bearing", GEOMETRY, "--tacho", 2, "--sensitivity", 3, "--report", "r.html"
    files = wearcast("inspect", "list.csv", *options, "--json").json["files"]
    assert [file["status"] for file in files] == ["nothing found", "fault", "unsure"]
    assert list(files[1])[:4] == ["path", "status", "orders", "p_order"]
    assert files[1]["orders"] == "inner" and files[1]["rpm"] == pytest.approx(1800, rel=1e-3)
    # Tones of 0.1 g at 30 Hz and 0.5 g at 700 Hz; the noise adds a little.
    tones = 9806.65 * np.hypot(0.1 / 30, 0.5 / 700) / (2 * np.pi) / 2**0.5
    assert files[0]["velocity"] == pytest.approx([tones], rel=0.05)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    # Each row's plots are compressed, and the first row is the fault's.
    plots = zlib.decompress(b64decode(re.search(r'"(eJ[\w+/=]{200,})"', page)[1])).decode("latin-1")
    assert "2024-05-17" in page
    for text in ("1800 rpm", "demodulated from", "inner and its harmonics", "their sidebands"):
        assert text in plots
