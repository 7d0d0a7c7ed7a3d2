"""What users wait for: each feature through the command and through Python, small and large.

The command's time is that of a whole process, with its compiled programs in the cache. Python's is
that of a second call in one process, from the same files. `--only PATTERN` picks jobs by name;
one that predicts needs the job that trains its model.
"""

import argparse
import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import soundfile

from wearcast.commands import printing
from wearcast.data import simulate
from wearcast.data.fleet.reading import read_fleet
from wearcast.data.simulate.gears import SPEED, drifting
from wearcast.gearbox import FaultClassifier
from wearcast.health import HealthMonitor
from wearcast.rul import RULModel

# Units of about 200 rows; seconds of one recording; and daily recordings of each of five gearboxes.
SIZES = {"small": (25, 5, 10), "large": (2500, 3600, 400)}
LONG = 20  # seconds; such a job runs only once, so its time includes compiling
LISTS = {"failures": "failures.csv", "attributes": "makes.csv"}
ORDERS = {"rpm": 1500, "orders": "shaft=1,mesh=24"}


def write(units, seconds, days):
    """The files of one size, in the current folder."""
    failed = simulate.fleet(units, seed=5)
    failed.to_csv("failed.csv", index=False)
    simulate.fleet(units, seed=6, running=True).to_csv("running.csv", index=False)
    date = pd.Timestamp("2020-01-01") + pd.to_timedelta(failed["cycle"], "D")
    dated = failed.drop(columns=["cycle", "rul"]).assign(date=date)
    dated.to_csv("dated.csv", index=False)
    dated.loc[failed["rul"] == 0, ["unit", "date"]].to_csv("failures.csv", index=False)
    names = failed["unit"].unique()
    pd.DataFrame({"unit": names, "make": [f"M{k % 3}" for k in range(units)]}).to_csv(
        "makes.csv", index=False
    )
    dated.melt(["unit", "date"], var_name="tag").to_csv("tags.csv", index=False)
    Path("folder").mkdir()
    for unit, rows in failed.groupby("unit"):
        rows.drop(columns="unit").to_csv(f"folder/{unit}.csv", index=False)

    soundfile.write("long.wav", simulate.gearbox("worn", SPEED, seconds), simulate.RATE)
    listed = []
    for unit in range(5):
        for day, samples in enumerate(drifting(days, seed=unit)):
            listed.append((f"{unit}-{day}.wav", unit, day))
            soundfile.write(listed[-1][0], samples, simulate.RATE)
    pd.DataFrame(listed, columns=["path", "unit", "time"]).to_csv("daily.csv", index=False)


def flags(options):
    return " ".join(f"--{key} {value}" for key, value in options.items())


def jobs(gears):
    """By name: the command, and the same from Python where there is a call for it."""

    def life():
        return RULModel.load("life")

    return {
        "train": ("train failed.csv --out life", lambda: RULModel().fit("failed.csv")),
        "inspect": ("inspect failed.csv", lambda: read_fleet("failed.csv")),
        "inspect, with lists": (
            f"inspect dated.csv {flags(LISTS)}",
            lambda: read_fleet("dated.csv", **LISTS),
        ),
        "inspect, with a limit": (
            "inspect dated.csv --fails-at oil_level>=39.1",
            lambda: read_fleet("dated.csv", fails_at="oil_level>=39.1"),
        ),
        "inspect, a file a unit": ("inspect folder", lambda: read_fleet("folder")),
        "inspect, tags": (
            "inspect tags.csv --every 1D",
            lambda: read_fleet("tags.csv", every="1D"),
        ),
        "predict, with actions": (
            "predict life running.csv --cost-ratio 10",
            lambda: life().predict("running.csv", cost_ratio=10),
        ),
        "predict --report": ("predict life running.csv --cost-ratio 10 --report page.html", None),
        "predict --every-cycle": (
            "predict life running.csv --every-cycle --out rows.csv",
            lambda: life().predict("running.csv", every_cycle=True),
        ),
        "eval": ("eval life failed.csv", lambda: life().evaluate("failed.csv")),
        "backtest": (
            "backtest failed.csv --epochs 5",
            lambda: RULModel(epochs=5).backtest("failed.csv"),
        ),
        "trace": (
            "trace life failed.csv --report page.html",
            lambda: life().trace("failed.csv", "SIM-001"),
        ),
        "health: train": (
            "train failed.csv --recipe health --out health",
            lambda: HealthMonitor().fit("failed.csv"),
        ),
        "health: predict": (
            "predict health running.csv",
            lambda: HealthMonitor.load("health").predict("running.csv"),
        ),
        "health: train on recordings": (
            "train daily.csv --recipe health --out daily",
            lambda: HealthMonitor().fit("daily.csv"),
        ),
        "recording: predict with orders": (
            f"predict {gears} long.wav {flags(ORDERS)}",
            lambda: FaultClassifier.load(gears).predict("long.wav", **ORDERS),
        ),
        "recording: predict --report": (f"predict {gears} long.wav --report page.html", None),
    }


def second_time(call):
    for _ in range(2):
        start = time.perf_counter()
        call()
        if (seconds := time.perf_counter() - start) > LONG:
            break
    return round(seconds, 2)


def run(command):
    done = subprocess.run(
        [sys.executable, "-m", "wearcast.cli", *command.split()], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{command}\n{done.stderr}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    only, rows = parser.parse_args().only, {}
    with tempfile.TemporaryDirectory() as root:
        cases = [(fault, speed) for fault in simulate.FAULTS for speed in (20, 23, 26, 29)]
        recordings, labels = [simulate.gearbox(*case) for case in cases], [c[0] for c in cases]
        FaultClassifier().fit(recordings, labels, rate=simulate.RATE).save(f"{root}/gears")
        for size, counts in SIZES.items():
            Path(root, size).mkdir()
            with contextlib.chdir(f"{root}/{size}"):
                write(*counts)
                for name, (command, call) in jobs(f"{root}/gears").items():
                    if re.search(only, name):
                        row = rows.setdefault(name, {"job": name})
                        row[f"{size}, command"] = second_time(lambda c=command: run(c))
                        row[f"{size}, Python"] = call and second_time(call)
                        printing.note(str(row))
    printing.sections([("Seconds", list(rows.values()))])


if __name__ == "__main__":
    main()
