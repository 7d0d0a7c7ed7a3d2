"""What an engineer should know about a unit's readings before trusting its estimate."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from ..data.fleet.fleet import Fleet
from ..features.scaling import inverse_spread
from .features import CHUNK
from .fitted import Fitted
from .recipes import WindowRecipe

RECENT = 30  # rows
MIN_STUCK = 8


def runs(fleet: Fleet, column: int) -> Int[np.ndarray, " rows"]:
    """At each row, for how many rows the reading has been the same."""
    index = np.arange(len(fleet.time))
    changed = (np.diff(fleet.readings[:, column], prepend=np.nan) != 0) | (fleet.position == 0)
    return index - np.maximum.accumulate(np.where(changed, index, 0)) + 1


def longest_runs(fleet: Fleet) -> Int[np.ndarray, " columns"]:
    """What nine in ten lives stay within, so that a stuck sensor in training is no excuse."""
    by_life = [np.maximum.reduceat(runs(fleet, j), fleet.first) for j in range(len(fleet.columns))]
    longest = np.quantile(by_life, 0.9, axis=1, method="higher")
    return np.where(longest >= np.median(fleet.lengths) / 2, np.iinfo(np.int32).max, longest)


def drift(fitted: Fitted, life: Fleet, count: int = 3) -> pd.DataFrame:
    """The sensors of one life that moved most from its first rows, in the fleet's deviations."""
    if isinstance(fitted.recipe, WindowRecipe):  # it has only ranges, of about six deviations
        names, schema = np.array(life.columns), fitted.schema
        z = 6 * life.readings * inverse_spread(schema.high - schema.low, schema.low)
    else:
        names, z = (
            np.array(life.columns)[fitted.steps[0].sensors],
            fitted.steps[0].scale(life.readings).z,
        )
    table = pd.DataFrame(z, columns=names).drop(
        columns=list(fitted.schema.settings), errors="ignore"
    )
    moved = (
        (table - table.head(min(RECENT, 1 + len(z) // 4)).mean())
        .rolling(max(5, len(z) // 40), min_periods=1)
        .mean()
    )
    return moved[moved.iloc[-1].abs().fillna(0).nlargest(count).index]


def unit_notes(fitted: Fitted, fleet: Fleet) -> list[str]:
    """One note for each life; empty if all is well."""
    notes: list[list[str]] = [[] for _ in fleet.units]

    def add(lives: np.ndarray, text: str) -> None:
        for life in np.flatnonzero(lives):
            notes[life].append(text)

    def add_columns(flags: np.ndarray, names: np.ndarray, text: str) -> None:
        for life in np.flatnonzero(flags.any(axis=1)):
            found = list(names[flags[life]])
            more = f" and {len(found) - 3} more" if len(found) > 3 else ""
            notes[life].append(f"{text}: {', '.join(found[:3])}{more}")

    names = np.array(fleet.columns, object)
    recent = fleet.rows(fleet.position >= (fleet.lengths - RECENT)[fleet.life])
    add(fleet.ends_in_failure, "the table says it failed at its last row")
    if isinstance(fitted.recipe, WindowRecipe):
        add(
            fleet.lengths < fitted.recipe.window,
            f"shorter than the window of {fitted.recipe.window} rows",
        )
        scaled = fitted.steps[0].transform(np.column_stack([recent.age, recent.readings]))[:, 1:]
        strange = np.logical_or.reduceat(np.abs(scaled - 0.5) > 1, recent.first)
        add_columns(strange, names, "readings unlike any in training")
    else:
        regimes, *_, baseline = fitted.steps
        strange = np.zeros((len(notes), len(regimes.sensors)), bool)
        new_regime = np.zeros(len(notes), bool)
        for first in range(0, len(fleet.time), CHUNK):
            scaled = regimes.scale(fleet.readings[first : first + CHUNK])
            rows, sensors = np.nonzero(scaled.strange)
            strange[fleet.life[first + rows], sensors] = True
            new_regime[fleet.life[first + np.flatnonzero(scaled.new_regime)]] = True
        add(new_regime, "operating regime unlike any in training; those rows count as missing")
        add_columns(strange, names[regimes.sensors], "readings unlike any in training")
        add(baseline.late(fleet), "history starts mid-life")
        few = fleet.lengths <= np.clip(0.05 * fitted.cap / baseline.step, 1, RECENT)
        add(few & ~baseline.late(fleet), "few rows so far")
        skips = np.logical_or.reduceat(recent.elapsed > baseline.long_step, recent.first)
        add(skips, "rows are skipped")
        add_columns(
            np.logical_or.reduceat(np.isnan(recent.readings), recent.first),
            names,
            "missing readings",
        )
    latest = np.column_stack([runs(fleet, j)[fleet.last] for j in range(len(names))])
    stuck = latest >= np.maximum(MIN_STUCK, 2 * fitted.longest_runs.astype(np.int64))
    add_columns(stuck & ~np.isin(names, fitted.schema.settings), names, "stuck sensor")
    return ["; ".join(own) for own in notes]
