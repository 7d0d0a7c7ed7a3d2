"""CPU time and memory to read a million rows, with 10,000 events as flags and as lists."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from wearcast.data.fleet.reading import read_fleet

UNITS, DAYS, SENSORS, EVENTS, RUNS = 1000, 1000, 20, 10_000, 3


def write(folder: Path) -> dict[str, dict[str, str]]:
    """The files, and the arguments that read each layout."""
    rng, rows = np.random.default_rng(0), UNITS * DAYS
    table = pd.DataFrame(rng.normal(size=(rows, SENSORS)).round(3)).add_prefix("sensor ")
    table.insert(0, "unit", np.repeat([f"M{k}" for k in range(UNITS)], DAYS))
    table.insert(1, "date", np.tile(pd.date_range("2021-01-01", periods=DAYS), UNITS))
    apart = rows // EVENTS
    ends = apart * np.arange(EVENTS) + rng.integers(apart // 5, apart, EVENTS)
    events = table.loc[ends, ["unit", "date"]]
    events["date"] += pd.Timedelta(hours=6)
    tables = {"data": table, "failures": events[::2], "replacements": events[1::2]}
    tables["flagged"] = table.assign(failed=table.index.isin(ends) * 1)
    paths = {name: str(folder / f"{name}.csv") for name in tables}
    for name, path in paths.items():
        tables[name].to_csv(path, index=False)
    return {"a flag": {"data": paths.pop("flagged")}, "two lists": paths}


def measure(arguments: dict[str, str]) -> tuple[float, int]:
    """Seconds, and the peak memory in the system's unit: kB on Linux."""
    start = time.process_time()
    read_fleet(arguments.pop("data"), "train", None, **arguments)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        for name, arguments in fresh.submit(write, Path(folder)).result().items():
            seconds, peak = min(fresh.map(measure, [arguments] * RUNS))
            print(f"{name}: {seconds:.2f} CPU seconds, {peak / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
