"""Bearing faults named from geometry alone, on the rigs in WEARCAST_DATA. Each takes a few minutes.

python benchmarks/bearings.py rigs        three rigs, beside a kurtogram with cursors
python benchmarks/bearings.py swing       CWRU's drive end, at a speed that swings by ±15 %
python benchmarks/bearings.py mixtures    faint faults added to healthy recordings
python benchmarks/bearings.py chances     whether p_order holds, on machines simulated anew
"""

from functools import cache

import numpy as np
import pandas as pd
import scipy.ndimage
import scipy.signal
import scipy.special
import soundfile
from experiments import main

from wearcast.data.named.archives import data_folder
from wearcast.data.vibration.reading import select
from wearcast.gearbox import FaultClassifier
from wearcast.gearbox.orders import judge_orders, log_odds
from wearcast.gearbox.orders.__main__ import MACHINES, examples
from wearcast.health import HealthMonitor

ORDERS = {
    "cwru": {"outer": 3.585, "inner": 5.415, "ball": 4.714},
    "cwru-fan": {"outer": 3.053, "inner": 4.947, "ball": 3.987},
    "uestc": {"outer": 3.066, "inner": 4.934, "ball": 4.05},  # assumed: no geometry is published
}
OUTCOMES = ["right", "wrong fault", "missed", "false alarm"]
SWING = 0.15


@cache
def rig(name):
    table = pd.read_csv(data_folder() / name / "manifest.csv")
    sounds = [soundfile.read(data_folder() / name / path) for path in table["path"]]
    return table.assign(x=[x for x, _ in sounds], rate=[rate for _, rate in sounds])


def verdict(x, rate, orders, **speed):
    (recording,) = select([x], "test", rate=rate, **speed).items
    return judge_orders(recording.open(), recording.rpm, orders)


def first(named):
    return named.split(", ")[0] or "healthy"


def kurtogram(x, rate, rpm, orders):
    """The textbook: demodulate the band of highest kurtosis, and set cursors on three harmonics.

    The order whose second highest harmonic is highest is named, if that is 3 times the floor.
    A cursor reaches 2 % to each side. The bands go down to a sixteenth.
    """
    spectrum = np.fft.rfft(x - x.mean())
    bands = [
        band for parts in (1, 2, 3, 4, 6, 8, 12, 16) for band in np.array_split(spectrum, parts)
    ]
    powers = [np.abs(np.fft.ifft(band, len(spectrum))) ** 2 for band in bands]
    power = max(powers, key=lambda p: np.mean(p**2) / p.mean() ** 2)
    per_turn = len(power) / (len(x) / rate * rpm / 60)
    at, lines = scipy.signal.welch(power, per_turn, nperseg=round(20 * per_turn))
    height = np.sqrt(lines / scipy.ndimage.median_filter(lines, 31))

    def second_highest(order):
        cursors = [np.abs(at - k * order) <= 0.02 * k * order for k in (1, 2, 3)]
        return sorted(height[cursor].max() for cursor in cursors)[1]

    best = max(orders, key=lambda name: second_highest(orders[name]))
    return best if second_highest(orders[best]) >= 3 else "healthy"


def outcomes(said, truth):
    cases = [said == truth, truth == "healthy", said == "healthy"]
    outcome = np.select(cases, ["right", "false alarm", "missed"], "wrong fault")
    counts = {name: int(np.sum(outcome == name)) for name in OUTCOMES}
    return counts | {"ball faults named": int(np.sum((said == truth) & (truth == "ball")))}


def rigs(ledger, settings):
    rows = []
    for name, orders in ORDERS.items():
        table = rig(name)
        ours = [verdict(r.x, r.rate, orders, rpm=r.rpm) for r in table.itertuples()]
        plain = [kurtogram(r.x, r.rate, r.rpm, orders) for r in table.itertuples()]
        unsure = np.array([each.status == "unsure" for each in ours])
        is_healthy = table["label"] == "healthy"
        rows += [
            {"by": "network", "rig": name}
            | outcomes(np.array([first(each.named) for each in ours]), table["label"])
            | {
                "faults unsure": sum(unsure & ~is_healthy),
                "healthy unsure": sum(unsure & is_healthy),
            },
            {"by": "kurtogram", "rig": name} | outcomes(np.array(plain), table["label"]),
        ]
    table = pd.DataFrame(rows)
    totals = (
        table.drop(columns="rig").groupby("by", as_index=False).sum(min_count=1).assign(rig="all")
    )
    return [("Recordings, by the first order named", pd.concat([table, totals]).to_dict("records"))]


def swung(x, rate, rpm):
    """The recording at a speed that swings once, with a pulse a turn as its second channel."""
    phase = 2 * np.pi * np.arange(len(x)) / len(x)
    at = len(x) * (phase + SWING * (1 - np.cos(phase))) / (2 * np.pi)
    fine = scipy.signal.resample_poly(x, 8, 1)
    pulses = (at / rate * rpm / 60) % 1 < 0.1
    return np.column_stack([np.interp(8 * at, np.arange(len(fine)), fine), pulses])


def swing(ledger, settings):
    rows, orders = [], ORDERS["cwru"]
    for r in rig("cwru").itertuples():
        both, steady = swung(r.x, r.rate, r.rpm), verdict(r.x, r.rate, orders, rpm=r.rpm)
        for speed, each in {
            "steady": steady,
            "swinging, with pulses": verdict(both, r.rate, orders, tacho="2"),
            "swinging, without": verdict(both[:, 0], r.rate, orders, rpm=r.rpm),
        }.items():
            right = first(each.named) == r.label
            rows.append(
                {
                    "speed": speed,
                    "right": right,
                    "of those right when steady": right and first(steady.named) == r.label,
                    "wrong": bool(each.named) and not right,
                    "nothing found": each.status == "nothing found",
                }
            )
    table = pd.DataFrame(rows).groupby("speed", as_index=False).sum()
    return [("CWRU's 36 faults", table.to_dict("records"))]


def mixtures(ledger, settings):
    """UESTC has five recordings of each class and speed. Three train, and two are mixed."""
    table = rig("uestc").assign(number=lambda t: t["path"].str.extract(r"(\d)\.wav")[0].astype(int))
    healthy = table[table["label"] == "healthy"].set_index(["rpm", "number"], drop=False)
    faults = table[(table["label"] != "healthy") & (table["number"] > 3)]

    def recordings(rows, share=None):
        """With a `share`, each is added to its healthy twin at that share of the twin's RMS."""
        made = []
        for r in rows.itertuples():
            twin = healthy.loc[(r.rpm, r.number), "x"]
            x = r.x if share is None else twin + share * twin.std() / r.x.std() * r.x
            made += select([x], "test", [r.label], rate=r.rate, rpm=r.rpm).items
        return made

    monitor = HealthMonitor().fit(recordings(healthy[healthy["number"] <= 3]), groups=range(12))
    asked = {"healthy": recordings(healthy[healthy["number"] > 3])}
    asked |= {f"{share:.0%}": recordings(faults, share) for share in (0.2, 0.4, 1)}
    alarms = [
        {"added": name, "recordings": len(items), "alarms": monitor.predict(items)["alarm"].sum()}
        for name, items in asked.items()
    ]

    at_1200 = table[(table["rpm"] == 1200) & (table["number"] <= 3)]
    classifier = FaultClassifier(**settings).fit(recordings(at_1200))
    vetoes = []
    for share in (0, 0.2, 0.4):
        items = recordings(faults[faults["rpm"] == 1200], share)
        verdicts = classifier.predict(items, orders=ORDERS["uestc"])
        is_healthy, is_named = verdicts["status"] == "healthy", verdicts["orders"] != ""
        vetoes.append(
            {"added": f"{share:.0%}", "recordings": len(items), "healthy": is_healthy.sum()}
            | {"order named": is_named.sum(), "both": (is_healthy & is_named).sum()}
        )
    return [("health, one model for four speeds", alarms), ("spectrum, at 1,200 rpm", vetoes)]


def chances(ledger, settings):
    rows = [row for seed in range(MACHINES, MACHINES + 1000) for row in examples(seed)]
    x, is_flaw = map(np.array, zip(*rows, strict=True))
    p = scipy.special.expit(scipy.special.logsumexp(log_odds(x), axis=1))
    bins = pd.cut(p, [0, 0.05, 0.25, 0.5, 0.9, 1]).astype(str)
    table = pd.DataFrame({"chance": bins, "p": p, "flaw": is_flaw}).groupby(
        "chance", as_index=False
    )
    table = table.agg(
        orders=("p", "size"), mean_chance=("p", "mean"), really_there=("flaw", "mean")
    )
    return [
        ("Orders of 1,000 simulated machines that training did not see", table.to_dict("records"))
    ]


if __name__ == "__main__":
    main(__doc__, rigs, swing, mixtures, chances)
