"""Simulated wear: one reading that moves from 0, when new, to its limit at 1.

The wear network learns from these fleets alone, so all that it knows of wear is written here.
A curve is the sum of three stages, any of which may be absent:

    running in     fast at first, then slower: a square root, or a settling exponential
    steady wear    a straight line
    wearing out    a power law, an exponential, Paris's law of crack growth, a knee, or an S

Each fleet draws its own stages, noise and likeness of units, over ranges far wider than one
kind of machine shows. Time is counted in the usual steps between rows.
"""

import tomllib
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import special
from scipy.signal import lfilter

Series = Float[np.ndarray, " rows"]

RANGES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
MOST_UNITS = 48
ROWS = 4, 600  # the range of a usual life
OVERRUN = 2.5  # planned lives that are simulated, since a unit's own curve may be slower
LASTING = 3  # readings past the limit that make a failure; fewer are a glitch

# Each takes the share s of the life, and a bend from 0 (mild) to 1 (sharp).
RUNNING_IN = (
    lambda s, bend: s ** (0.9 - 0.6 * bend),
    lambda s, bend: 1 - np.exp(-s * 60**bend),
)
WEARING_OUT = (
    lambda s, bend: s ** (1.2 * 6**bend),
    lambda s, bend: np.expm1(s * 0.7 * 20**bend),
    lambda s, bend: np.maximum(1 - s * (0.4 + 0.58 * bend), 1e-3) ** -(1.5 - bend) - 1,
    lambda s, bend: np.logaddexp(0, 20 * (s - 0.3 - 0.6 * bend)),
    lambda s, bend: special.expit((4 + 10 * bend) * (s - 0.85)) + 0.1 * s,
)


class WornUnit(NamedTuple):
    age: Series
    wear: Series  # as read, so with noise; NaN where the reading is missing
    life: float  # the age at which it fails
    settings: Float[np.ndarray, " settings"]


def log_uniform(rng: np.random.Generator, low: float, high: float, chance: float = 1.0) -> float:
    """Every order of magnitude is as likely. With a `chance` below 1, it is otherwise 0."""
    return low * (high / low) ** rng.random() if rng.random() < chance else 0.0


class Design(SimpleNamespace):
    """What the units of one fleet have in common: the fields below, and those of wear.toml."""

    stages: Float[np.ndarray, " 3"]  # each one's share of the wear
    kinds: tuple[int, int]  # of running in and of wearing out
    bends: Float[np.ndarray, " 2"]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        stages = rng.exponential([0.6, 0.7, 1.2]) * (rng.random(3) < [0.45, 0.7, 0.7])
        stages[1] += 0.01
        return cls(
            stages=stages / stages.sum(),
            kinds=(rng.integers(len(RUNNING_IN)), rng.integers(len(WEARING_OUT))),
            bends=rng.normal(-0.2, 1.3, 2),
            **{name: log_uniform(rng, **bounds) for name, bounds in RANGES.items()},
        )

    def curve(self, s: Series, shape: Float[np.ndarray, " 5"]) -> Series:
        """The true wear at each share of the planned life. `shape` is how this unit differs."""
        bends, sizes = special.expit(self.bends + shape[:2]), self.stages * np.exp(shape[2:])
        wear = sizes[1] * s
        stages = RUNNING_IN[self.kinds[0]], WEARING_OUT[self.kinds[1]]
        for stage, bend, size in zip(stages, bends, sizes[::2], strict=True):
            values = stage(np.append(s, [0, 1]), bend)
            wear += size * (values[:-2] - values[-2]) / (values[-1] - values[-2])
        return wear

    def unit(
        self, planned: float, shape: Float[np.ndarray, " 5"], rng: np.random.Generator
    ) -> tuple[Series, Series, float]:
        """The ages and readings of one unit up to its failure, and its life."""
        rows = int(OVERRUN * planned) + LASTING
        steps = rng.lognormal(0, self.uneven, rows)
        steps[0] = 0
        age = np.cumsum(steps)

        # Wear follows a clock of its own, which runs now faster and now slower.
        rate = np.exp(self.wander * _lasting_noise(rng.normal(size=rows), planned / 3))
        if self.shocks:
            jumps = 1 / (planned * self.shocks**2)
            rate *= rng.gamma(jumps, 1 / jumps, rows)
        start = min(rng.normal(0, self.start_spread), 0.7)
        wear = start + self.curve(np.cumsum(steps * rate).clip(0, 4 * planned) / planned, shape)

        memory = self.memory * planned
        error = self.noise * rng.normal(size=rows)
        error += self.drift * _lasting_noise(rng.normal(size=rows), memory)
        error += self.season * np.sin(2 * age / memory + 2 * np.pi * rng.random())
        read = wear + error * (1 + self.noise_growth * wear.clip(0, 1)) / (
            1 + self.noise_growth / 2
        )
        if self.recovery:
            rests = rng.exponential(self.recovery, rows) * (rng.random(rows) < 6 / (planned + 12))
            read -= lfilter([1], [1, -np.exp(-3 / memory)], rests)
        if self.outliers:
            read += rng.normal(0, 0.5, rows) * (rng.random(rows) < self.outliers)
        if self.coarse:
            read = self.coarse * np.round(read / self.coarse)

        if self.limit_spread:
            life = _crossing(age, wear - start - (1 - start) * rng.lognormal(0, self.limit_spread))
            kept = age <= life + 0.5  # the failure is put down to the nearest row
        else:
            life = _crossing(age, read - 1)
            kept = age <= life
        read[rng.random(rows) < self.missing] = np.nan
        return age[kept], read[kept], life


def wearing_fleet(rng: np.random.Generator) -> tuple[list[WornUnit], float]:
    """The units of one random design, each up to its failure; and the design's `limit_spread`."""
    design, count = Design.draw(rng), int(log_uniform(rng, 1, MOST_UNITS))

    # Units run at a few levels of two settings. Each setting may change the life and the shape.
    levels = rng.integers(rng.integers(1, 5, 2), size=(count, 2)) * (rng.random(2) < [0.5, 0.2])
    settings = (levels - levels.mean(axis=0)) / np.maximum(levels.std(axis=0), 1e-9)
    effects = rng.normal(size=(2, 6)) * [[log_uniform(rng, 0.05, 1, 0.7)] for _ in range(2)]
    differences = settings @ effects * [1, *[rng.random()] * 5]
    differences[:, 0] += rng.standard_t(5, count) * log_uniform(rng, 0.02, 0.7)
    differences[:, 1:] += rng.normal(0, design.shape_spread, (count, 5)) * [1, 1, 0.5, 0.5, 0.5]
    lives = (log_uniform(rng, *ROWS) * np.exp(differences[:, 0])).clip(1, 2 * ROWS[1])

    units = []
    late_share = log_uniform(rng, 0.2, 1.5, 0.15)  # of the units, whose records start mid-life
    ages_are_known = rng.random() < 0.6  # dates, unlike a counter, do not show a late start
    for planned, shape, setting in zip(lives, differences[:, 1:], settings, strict=True):
        age, wear, life = design.unit(planned, shape, rng)
        first = rng.integers(len(age)) if rng.random() < late_share else 0
        origin = 0 if ages_are_known else age[first]
        units.append(WornUnit(age[first:] - origin, wear[first:], life - origin, setting))
    return units, design.limit_spread


def _lasting_noise(white: Series, rows: float) -> Series:
    """Noise of deviation 1 that is correlated over so many rows: an AR(1) process."""
    kept = np.exp(-1 / rows)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], white, zi=[kept * white[-1]])[0]


def _crossing(age: Series, excess: Series) -> float:
    """The age at which `excess` rises past 0 to stay. If it never does, the last age."""
    past = np.convolve(excess[1:] >= 0, np.ones(LASTING), "valid") == LASTING
    if not past.any():
        return age[-1]
    row = past.argmax() + 1
    return np.interp(0, [min(excess[row - 1], -1e-9), excess[row]], age[row - 1 : row + 1])
