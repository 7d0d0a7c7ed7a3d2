"""Time to a limit when few units have reached it, or none: `history` beside two fitted curves.

python benchmarks/limits.py 'TABLE:COLUMN>=LIMIT' [...] [--failures 0,2] [--seed N]

Half of the lives train in turn. All but `--failures` of them are stopped at a random 30 to 90 % of
their length. Each life of the other half that reaches the limit is asked about at 30, 50, 70 and
90 % of its length. The error is the mean of |ln(median time left / true time left)|, so 0.1 is
about 10 % off, and 0.7 a factor of two. No answer lies past the cap, twice the longest life.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from wearcast.commands import printing
from wearcast.data.fleet.outcomes.limits import Limit
from wearcast.data.fleet.reading import read_fleet
from wearcast.rul import RULModel
from wearcast.training import use_devices

ASKED_AT = 0.3, 0.5, 0.7, 0.9


def share_of_life(fleet):
    start = fleet.time[fleet.first]
    return (fleet.time - start[fleet.life]) / np.maximum(fleet.end_time - start, 1e-9)[fleet.life]


def as_young_fleet(fleet, failures, rng):
    cut = fleet.known & (np.cumsum(fleet.known) > failures)
    stop = np.where(cut, rng.uniform(0.3, 0.9, len(cut)), np.inf)
    young = fleet.rows(share_of_life(fleet) <= stop[fleet.life])
    return replace(young, left=np.where(cut, 0, young.left), known=young.known & ~cut)


def line(time, distance):
    """Through the last third of the readings, and three at least."""
    latest = slice(-max(3, len(time) // 3), None)
    slope, now = np.polyfit(time[latest] - time[-1], distance[latest], 1)
    return -now / slope if slope < 0 else np.inf


def exponential(time, distance):
    """a − b · exp(k t), with the best of many k."""
    share = (time - time[-1]) / np.ptp(time)
    fits = [
        (np.polyfit(np.exp(k * share), distance, 1, full=True), k) for k in np.arange(1, 160) / 20
    ]
    ((slope, level), *_), k = min(fits, key=lambda fit: fit[0][1].sum())
    return np.ptp(time) * np.log(-level / slope) / k if slope < 0 < level else np.inf


def answers(train, test, limit, cap):
    """For each question: the truth, history's median and interval, and the curves' answers."""
    model, times = RULModel(cap=cap).fit(train).fitted_, cap * np.geomspace(1e-4, 0.999, 400)
    distance = test.readings[:, test.columns.index(limit.column)] - limit.value
    distance *= -1 if ">" in limit.comparison else 1
    share, question = share_of_life(test), model.ask()._replace(times=times)
    for asked in ASKED_AT:
        lives = test.rows(share <= asked)
        alive = model.forecast(lives, question, lives.last).curve.alive
        quantiles = np.append(times, cap)[(alive[..., None] > [0.95, 0.5, 0.05]).sum(axis=1)]
        for life, (lower, median, upper) in enumerate(quantiles):
            rows = (test.life == life) & (share <= asked) & ~np.isnan(distance)
            if rows.sum() >= 3:
                true = lives.left[life]
                fitted = {
                    f.__name__: f(test.time[rows], distance[rows]) for f in (line, exponential)
                }
                yield {"true": true, "covered": lower <= true <= upper, "history": median} | fitted


def cross_validate(path, text, failures, seed):
    fleet, rng = read_fleet(path, fails_at=text, ignore="failed"), np.random.default_rng(seed)
    fleet = fleet.select(fleet.features)
    cap = 2 * float(np.max((fleet.end_time - fleet.time[fleet.first])[fleet.known]))
    order = rng.permutation(len(fleet.units))
    order, rows = order[np.argsort(~fleet.known[order], kind="stable")], []
    for trained, tested in (order[::2], order[1::2]), (order[1::2], order[::2]):
        train = as_young_fleet(fleet.lives(trained), failures, rng)
        rows += answers(train, fleet.lives(tested[fleet.known[tested]]), Limit.of(text), cap)
    table = pd.DataFrame(rows)
    said = table[["history", "line", "exponential"]].clip(1e-4 * cap, cap)
    errors = np.log(said.div(table["true"], axis=0)).abs().mean()
    return {"fleet": Path(path).stem, **errors, "coverage": table["covered"].mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="+", metavar="TABLE:LIMIT")
    parser.add_argument("--failures", default="0,2")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    printing.note(f"Using {use_devices()}")
    for count in map(int, given.failures.split(",")):
        results = [cross_validate(*each.rsplit(":", 1), count, given.seed) for each in given.tables]
        table = pd.DataFrame(results).set_index("fleet")
        overall = table.apply(gmean).to_dict() | {"coverage": table["coverage"].mean()}
        printing.sections([(f"{count} failures known", [*results, {"fleet": "all"} | overall])])
