"""Which sensors lowered an estimate: the model is asked again, with one at a time at its normal.

Asking about whole histories would take many times as long as the estimate itself. So each life is
abridged to one row that stands for its baseline and to its latest few, and one member of the
ensemble answers.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from ...data.fleet.fleet import Fleet
from ...data.windows import ranges
from ...features.scaling import Table
from .streaming import Streaming

CANDIDATES = 5  # sensors of each unit that are tried: those furthest from their normal
LATEST_SHARE, LATEST_ROWS = 1 / 8, (4, 16)  # of the cap; enough to average the noise away


def effects(model: Streaming, fleet: Fleet) -> Float[np.ndarray, "lives columns"]:
    """By how much each column lowers the estimate at each life's last row."""
    short, normal = _abridged(model, fleet)
    now, usual = model.deviations(short), model.deviations(replace(short, readings=normal))
    # Later rows weigh more, so that an alarm on the last row is a candidate too.
    weighed = np.nan_to_num(now.to_numpy() - usual.to_numpy()) * short.position[:, None] ** 2
    distance = np.abs(np.add.reduceat(weighed, short.first))
    order = np.argsort(-distance, axis=1, kind="stable")[:, :CANDIDATES]
    life, place = np.nonzero(np.take_along_axis(distance, order, axis=1))
    column = np.array([fleet.columns.index(name) for name in now], int)[order[life, place]]

    # The lives as they are, and then one copy for each candidate.
    count = len(fleet.units)
    copies, source = _copies(short, np.append(np.arange(count), life))
    changed = np.flatnonzero(copies.life >= count)
    sensor = column[copies.life[changed] - count]
    copies.readings[changed, sensor] = normal[source[changed], sensor]
    question = model.ask()._replace(times=model.grid.times)
    rul = model.single_member().estimate(copies, copies.last, question, None).rul
    lowered = np.zeros((count, len(fleet.columns)))
    lowered[life, column] = rul[count:] - rul[life]
    return lowered


def _abridged(model: Streaming, fleet: Fleet) -> tuple[Fleet, Table]:
    """The short lives, and their readings with every sensor at its normal."""
    features, step = model.features, model.schema.step
    latest = int(np.clip(LATEST_SHARE * model.cap / step, *LATEST_ROWS))
    early = fleet.rows(fleet.position < max(features.baseline.rows, 1))
    short = fleet.rows(
        (fleet.position == 0) | (fleet.position >= (fleet.lengths - latest)[fleet.life])
    )
    sensors = ~np.isin(fleet.columns, [*model.schema.settings, *fleet.categories])

    # A sensor's normal is its mean over the first rows, apart from what the settings explain.
    residuals = early.readings - model.expected(early)
    seen = np.add.reduceat(~np.isnan(residuals), early.first, dtype=int)
    own = np.add.reduceat(np.nan_to_num(residuals), early.first) / np.where(seen, seen, np.nan)
    short.readings[short.first] = short.readings[short.last]
    expected = model.expected(short)
    short.readings[short.first] = np.where(
        sensors, expected[short.first] + own, short.readings[short.first]
    )

    # First rows that may be worn already give way to the fleet's normal, and a counter's to rest.
    normal = np.where(features.baseline.late(fleet)[:, None], 0, own)
    if direct := features.direct:
        normal[:, direct.numbers] = direct.rest
    normal = np.where(
        sensors & ~np.isnan(short.readings), expected + normal[short.life], short.readings
    )
    return short, normal


def _copies(
    fleet: Fleet, lives: Int[np.ndarray, " copies"]
) -> tuple[Fleet, Int[np.ndarray, " rows"]]:
    """A fleet of `lives`, which may repeat, and where each of its rows came from."""
    rows = ranges(fleet.first[lives], fleet.lengths[lives])
    by_life = {name: getattr(fleet, name)[lives] for name in ("units", "lengths", "left", "known")}
    by_row = {name: getattr(fleet, name)[rows] for name in ("time", "age", "readings")}
    return replace(fleet, reported=None, **by_life, **by_row), rows
