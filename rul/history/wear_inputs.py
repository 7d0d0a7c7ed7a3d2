"""What the wear network reads: a unit's own history of one reading, and what its fleet showed.

The reading is given as its distance from the limit, which is about 1 for a new unit. The network
reads eight steps. Each holds one straight line through the unit's history, and one weighted
summary of the training fleet. Both come with estimates of ln(time left / time watched).

Every function here works on arrays and on a graph's values, so it is its own ONNX form.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from ...features.graph import (
    Either,
    expand,
    fill_missing,
    interpolate,
    join,
    stack,
    total,
    where,
)

# Line k weighs each row by (time watched) ** POWERS[k], so the first line follows the earliest
# rows and the last one the latest. Such weights need only running sums, which a tracker can keep.
POWERS = np.array([-2.0, 0, 2, 4, 8, 16, 32, 64])
STEPS = len(POWERS)
MAIN = slice(4, 5)  # the line by which a unit is compared with others
LEAST_START = 0.7  # a unit that starts nearer to the limit than this counts as worn already
SMALL = 0.003  # of the way to the limit: less counts as no distance, no pace or no scatter
TINY = 1e-290  # keeps 0 / 0 away

MOST_REFERENCES = 48
LEVELS = np.linspace(-4.6, 4.6, 48)  # the log-odds of the wear at which references are stored
# The summaries weigh a reference by three things: how much of the way ahead it has gone, how
# like its settings are, and how like its history is. Each row gives the powers of the three.
EMPHASES = np.array(list(product([2.0, 16], [0, 2], [0, 1])))

ESTIMATES = 5  # in each step: one by the line, and four by the references
INPUTS = 28

Allowed = Float[np.ndarray, "n 1 lives"] | Bool[np.ndarray, "n 1 lives"] | float


class Watched(NamedTuple):
    """What is known of a unit at some rows. Times are in usual steps, and count the row itself."""

    age: Either  # (…, 1)
    time: Either  # (…, 1), since the unit's first row
    distance: Either  # (…, 1), the latest reading; 0 where it is missing
    seen: Either  # (…, 1), 0 where it is missing
    sums: Either  # (…, 6 · STEPS), the running sums of `line_terms`
    settings: Either  # (…, settings), in standard deviations


def line_terms(time: Either, distance: Either, seen: Either) -> Either:
    """What one row adds to the sums of least squares."""
    weight = _weights(time) * seen
    by_time, by_distance = weight * time, weight * distance
    return join(
        [weight, by_time, by_time * time, by_distance, by_time * distance, by_distance * distance]
    )


def distances(reading: Either, limit: float, span: float) -> tuple[Either, Either]:
    """A `Watched`'s distance and seen. `span` is the limit less a new unit's reading."""
    return fill_missing(((limit - reading) / span).clip(-1.0, 3.0))


def _weights(time: Either) -> Either:
    # Centred, so that the highest power fits float64 from one step up to a hundred million.
    return np.exp(np.log(time / 1e4) * POWERS)


class Lines(NamedTuple):
    """The lines at some rows, each field (…, STEPS). Distances are shares of the unit's `start`."""

    start: Either  # (…, 1), the distance of its earliest rows
    distance: Either  # now
    pace: Either  # the distance that is lost in the time watched
    scatter: Either
    rows: Either  # about how many count
    lag: Either  # how long ago those lie, as a share of the time watched

    @classmethod
    def of(cls, watched: Watched) -> Self:
        weight, *sums = (watched.sums[..., k * STEPS : (k + 1) * STEPS] for k in range(6))
        t, tt, d, td, dd = (
            where(weight > 0.0, each / np.maximum(weight, TINY), 1.0) for each in sums
        )
        t, tt, td = t / watched.time, tt / (watched.time * watched.time), td / watched.time
        covariance = td - t * d
        slope = covariance / (tt - t * t + 1e-10)
        start = np.maximum(d[..., :1], LEAST_START)
        scatter = np.sqrt(np.maximum(dd - d * d - slope * covariance, 0.0))
        distance, rows = d + slope * (1.0 - t), weight / _weights(watched.time)
        return cls(start, distance / start, (0.0 - slope) / start, scatter / start, rows, 1.0 - t)

    @property
    def estimates(self) -> Either:
        """ln(time left / time watched), if each line went straight on."""
        return np.log(np.maximum(self.distance, SMALL) / np.maximum(self.pace, SMALL))

    @property
    def wear(self) -> Either:
        """The share of the way to the limit that lies behind, (…, 1)."""
        return (1.0 - self.distance[..., MAIN]).clip(0.01, 0.99)


@dataclass(frozen=True)
class References:
    """Lives of the training fleet, each as it was when it reached each level of wear.

    One that is still running is carried on to the limit by its latest line.
    """

    age: Float[np.ndarray, "levels lives"]  # this and the next two are logarithms
    left: Float[np.ndarray, "levels lives"]
    straight: Float[np.ndarray, "levels lives"]  # the time left, as its main line then gave it
    reached: Float[np.ndarray, " lives"]  # the wear at its last row; 1 if it failed
    settings: Float[np.ndarray, "settings lives"]

    @classmethod
    def fit(
        cls,
        watched: Watched,
        lengths: Int[np.ndarray, " lives"],
        left: Float[np.ndarray, " lives"],
        failed: Bool[np.ndarray, " lives"],
    ) -> Self:
        """From all rows of some lives. `left` is the time from a last row to its failure."""
        lines, last, age = Lines.of(watched), np.cumsum(lengths) - 1, watched.age[:, 0]
        wear, straight = lines.wear[:, 0], (np.exp(lines.estimates) * watched.time)[:, MAIN.start]
        ends = age[last] + np.where(failed, left, straight[last])
        tables = []
        for stop, length, end in zip(last + 1, lengths, ends, strict=True):
            rows = slice(stop - length, stop)
            # The last time that it was no more worn, so that a spike does not count as wear.
            levels = np.append(np.minimum.accumulate(wear[rows][::-1])[::-1], 1)
            at = 1 / (1 + np.exp(-LEVELS))
            then = np.interp(at, levels, np.append(age[rows], end))
            by_line = np.interp(at, levels, np.append(straight[rows], 0))
            floor = SMALL * end
            tables.append(np.log([then, end - then + floor, by_line + floor]))
        reached = np.where(failed, 1, 0.95 * wear[last])
        ages, lefts, straights = np.stack(tables, axis=-1)
        return cls(ages, lefts, straights, reached, watched.settings[last].T)

    def summarise(self, watched: Watched, lines: Lines, allowed: Allowed) -> tuple[Either, Either]:
        """Four estimates in each summary, (…, STEPS, 4); and how far each can be trusted.

        `allowed` is 0 for the references that a row must not see.
        """
        wear, age, time = lines.wear, np.log(watched.age), np.log(watched.time)
        level = (np.log(wear / (1.0 - wear)) - LEVELS[0]) / (LEVELS[1] - LEVELS[0])
        their_age, left, straight = (
            interpolate(table, level) for table in (self.age, self.left, self.straight)
        )
        older, slower = age - their_age, lines.estimates[..., MAIN] + time - straight
        to_their_end = np.maximum(
            np.exp(their_age) + np.exp(left) - watched.age, watched.age / 50.0
        )
        estimates = [
            left - time,  # as much time is left as they had
            left + older - time,  # the same share of the life is left
            left + slower - time,  # its line errs by the same factor as theirs did
            np.log(to_their_end) - time,  # it fails at the same age
        ]

        ahead = ((self.reached - wear) / (1.0 - wear)).clip(1e-3, 1.0)
        apart = expand(watched.settings, -2) - self.settings.T
        apart = total(apart * apart).squeeze(-1)
        unlike = (older * older * 30.0 + 1.0) * (slower * slower * 10.0 + 1.0)
        logs = np.log(stack([ahead, 1.0 / (apart * 2.0 + 1.0), 1.0 / unlike], -2))
        weights = np.exp(EMPHASES @ logs) * allowed

        values = stack([*estimates, *(each * each for each in estimates), ahead, ahead * 0.0 + 1.0])
        sums = weights @ values
        weight = sums[..., -1:]
        means = sums / (weight + 1e-12)
        mean, squares, gone = means[..., :4], means[..., 4:8], means[..., 8:9]
        spread = np.log(np.maximum(squares - mean * mean, 1e-4)) / 4.0 + 1.0
        count = (weight * weight + 1e-24) / (total(weights * weights) + 1e-24)
        return mean, join([spread, gone, np.log(weight + 1e-6) / 5.0, np.log(count) / 2.0])


def network_inputs(
    watched: Watched, references: References, blur: float, allowed: Allowed = 1.0
) -> Either:
    """(…, STEPS, INPUTS). The first ESTIMATES of each step are a third of its estimates.

    `blur` is the spread of the distances at which units fail: 0 if the limit defines failure.
    """
    lines = Lines.of(watched)
    own, ones = lines.estimates, lines.pace * 0.0 + 1.0
    theirs, trust = references.summarise(watched, lines, allowed)
    estimates = join([expand(own, -1), theirs])
    main = expand(own[..., MAIN], -1)
    latest = (watched.distance / lines.start - lines.distance) * watched.seen
    of_lines = [
        lines.distance.clip(-1.0, 2.0) * 2.0 - 1.0,
        np.arcsinh(lines.distance * 30.0) / 2.0 - 1.0,
        np.arcsinh(lines.pace * 30.0) / 2.0 - 1.0,
        np.log(lines.scatter + SMALL / 5) / 2.0 + 2.0,
        np.log(lines.rows.clip(0.01, 1e3)) / 2.0 - 1.0,
        np.log(np.maximum(lines.lag, 1e-3)) / 2.0 + 1.0,
        np.arcsinh(latest * 100.0) / 2.0,
        ones * (np.log(watched.time.clip(1.0, 1e3)) / 2.0 - 1.0),
        ones * np.log((watched.age / watched.time).clip(1.0, 1e2)),
        ones * (np.log(lines.start) * 3.0),
        ones * float(np.sqrt(blur) * 3),
    ]
    return join(
        [estimates / 3.0, np.arcsinh((estimates - main) * 4.0) / 2.0, trust, stack(of_lines)]
    )
