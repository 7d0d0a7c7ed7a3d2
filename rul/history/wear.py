"""The wear network: when one reading will reach its limit, from few failures or none.

It is an LSTM that was trained once, on simulated fleets (see `pretraining`). It says how far to
trust each of the estimates among its inputs, and how they err. That gives a mixture of three
logistic distributions over ln(time left).
"""

from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter
from pathlib import Path
from types import ModuleType
from typing import Annotated, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
import safetensors.numpy
from jaxtyping import Bool, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...data.fleet.outcomes.limits import Limit
from ...features.graph import DOUBLE, Either, Value, expand, fill_missing, flatten, join, total
from ...features.past import Past
from ...features.scaling import Scaler, Table, inverse_spread
from ...models import export
from ...models.model_file import take_ensemble
from ...rnn import Architecture
from ...training import Ensemble
from ...training.sealed import Tensors
from ..forecast import Rows
from .wear_inputs import (
    ESTIMATES,
    INPUTS,
    MOST_REFERENCES,
    STEPS,
    Allowed,
    Lines,
    References,
    Watched,
    distances,
    line_terms,
    network_inputs,
)

PARTS = 3  # of the mixture
START_SCALES = np.array([[-2.0, -1.0, -0.5]])  # their logarithms, before training
ARCHITECTURE = Architecture(INPUTS, (64,), (96,), 3 * PARTS + STEPS * ESTIMATES, False)
WEIGHTS = Path(__file__).with_name("wear.safetensors")
BATCH = 256  # rows at a time, so that every fleet shares one compiled program

FOREST_HORIZONS = np.array([1 / 16, 1 / 4, 1 / 2])  # in caps
FOREST_FEATURES = len(FOREST_HORIZONS) + 2

NEW_QUANTILE = 0.75  # of the first readings' distances from the limit: high, as some start late
MOST_BLUR = 0.3  # a reading on which the failures agree less than this is not the wearing one
LUCKY_BLUR = 0.15  # one failure agrees with itself, and two may by luck; this over n is added
BETWEEN_UNITS = 0.9  # share of a column's variance, from which it counts as a unit's setting


def mixture(outputs: Either, x: Either, xp: ModuleType = np) -> tuple[Either, Either, Either]:
    """The centres, scales and log-odds of the parts, over ln(time left / time watched).

    `x` holds the network's inputs. `xp` is NumPy or jax.numpy.
    """
    trust = xp.exp(outputs[..., 3 * PARTS :].clip(-20.0, 20.0))
    centre = total(trust * flatten(x[..., :ESTIMATES])) / total(trust) * 3.0
    shift, spread, odds = (outputs[..., k * PARTS : (k + 1) * PARTS] for k in range(3))
    scale = xp.exp((spread + START_SCALES).clip(-5.0, 2.0))
    return centre + shift * (scale + 0.2), scale, odds


class Crossing(NamedTuple):
    """When the limit will be reached: a mixture over ln(time left), each field (…, PARTS)."""

    centre: Either
    scale: Either
    weight: Either

    def failed_by(self, times: np.ndarray) -> Either:
        z = (np.log(np.maximum(times, 1e-300)) - expand(self.centre, -1)) / expand(self.scale, -1)
        return (expand(self.weight, -2) @ (np.tanh(z / 2.0) / 2.0 + 0.5)).squeeze(-2)

    @property
    def typical(self) -> Either:
        """The geometric mean of the time left, (…, 1)."""
        return np.exp(total(self.weight * self.centre))

    def features(self, cap: float) -> Either:
        """What the forest reads of it, (…, FOREST_FEATURES)."""
        chances, typical = self.failed_by(cap * FOREST_HORIZONS), self.typical
        return join([chances, np.minimum(typical, 2 * cap), np.log(typical)])


@dataclass(frozen=True)
class Wear:
    """The reading that wears, what the training fleet showed of it, and the network."""

    column: Annotated[int, Meta(ge=0)]
    limit: float
    span: float  # the limit less the reading of a new unit
    blur: Annotated[float, Meta(ge=0)]  # the spread of the failures about the limit, in spans
    step: Annotated[float, Meta(gt=0)]  # the usual time between rows
    settings: Int[np.ndarray, " settings"]  # the columns in which units differ from each other
    setting_scaler: Scaler
    network: Ensemble
    references: References | None = None

    @classmethod
    def fit(cls, fleet: Fleet) -> Self | None:
        """With the fleet's own limit, or else one that its failures show. None if there is none."""
        by_life = pd.DataFrame(fleet.readings).groupby(fleet.life)
        first = by_life.first().to_numpy()
        if fleet.origin.limit:
            given = Limit.of(fleet.origin.limit)
            column, limit, blur = fleet.columns.index(given.column), given.value, 0.0
        elif found := _find_limit(fleet, first, by_life.last().to_numpy()):
            column, limit, blur = found
        else:
            return None
        starts = limit - first[:, column]
        span = np.sign(np.nanmedian(starts)) * np.nanquantile(np.abs(starts), NEW_QUANTILE)

        means = by_life.mean().to_numpy()
        within = np.nanmean((fleet.readings - means[fleet.life]) ** 2, axis=0)
        differs = within < (1 - BETWEEN_UNITS) * np.nanvar(fleet.readings, axis=0)
        # The wearing reading comes last with a gain of 0, so that there is always a column.
        settings = np.append(np.setdiff1d(np.flatnonzero(differs), column), column)
        gain = inverse_spread(*(f(means[:, settings], axis=0) for f in (np.nanstd, np.nanmean)))
        gain *= (settings != column) / np.sqrt(max(len(settings) // 2, 1))
        scaler = Scaler(np.nanmean(means[:, settings], axis=0), gain)
        wear = cls(column, limit, float(span), blur, fleet.step, settings, scaler, pretrained())
        if not fleet.origin.limit:
            # A failure often comes with a spike in the reading, so go by the trend beneath it.
            past = Past.of(fleet, fleet.last[_seen_failing(fleet)])
            lines = Lines.of(wear.watch(fleet.age[:, None], fleet.readings, past))
            short = float(np.median(lines.distance[:, -1:] * lines.start) * span)
            wear = replace(wear, limit=limit - short, span=float(span) - short)
        return wear.with_references(fleet)

    def with_references(self, fleet: Fleet) -> Self:
        lives = fleet.lives(self.reference_lives(fleet))
        watched = self.watch(lives.age[:, None], lives.readings, Past.of(lives))
        references = References.fit(watched, lives.lengths, lives.left / self.step, lives.known)
        return replace(self, references=references)

    def reference_lives(self, fleet: Fleet) -> Int[np.ndarray, " lives"]:
        """All of a small fleet. Of a large one, more of those that failed or came near it."""
        distance = (self.limit - fleet.readings[fleet.last, self.column]) / self.span
        order = np.lexsort([np.arange(len(distance)) % 7, np.where(fleet.known, -np.inf, distance)])
        spare = max(len(order) - MOST_REFERENCES, 0)
        places = np.arange(len(order) - spare)
        return np.sort(order[places + (spare * (places / len(places)) ** 3).astype(int)])

    def projected(self, fleet: Fleet) -> Fleet:
        """The fleet as if each running unit had failed when it is expected to."""
        left = np.maximum(self.ask(fleet, fleet.last).typical[:, 0], fleet.left)
        left = np.where(fleet.known, fleet.left, left)
        return replace(fleet, left=left, known=np.ones(len(left), bool))

    def ask(self, fleet: Fleet, rows: Rows, allowed: Allowed = 1.0) -> Crossing:
        """`crossing` at some rows of a fleet."""
        past = Past.of(fleet, rows)
        return self.crossing(self.watch(fleet.age[:, None], fleet.readings, past), allowed)

    def watch(
        self, age: Either, readings: Either, past: Past, memory: Tensors | None = None
    ) -> Watched:
        """At the rows that `past` asks about. With a tracker's `memory`, only the last is new."""
        time = np.maximum(age - past.first(age), 0.0) / self.step + 1.0
        reading = readings[..., self.column : self.column + 1]
        distance, seen = distances(reading, self.limit, self.span)
        now = past.at(time), past.at(distance), past.at(seen)
        if memory is None:
            sums = past.running_sum(line_terms(time, distance, seen))
        else:
            sums = memory["sums"] = line_terms(*now) + memory.get("sums", 0)
        settings = self.setting_scaler.transform(past.at(readings)[..., self.settings])
        age = np.maximum(past.at(age), 0.0) / self.step + 1.0
        return Watched(age, *now, sums, fill_missing(settings)[0])

    def inputs(self, watched: Watched, allowed: Allowed = 1.0) -> Either:
        assert self.references
        return network_inputs(watched, self.references, self.blur, allowed)

    def crossing(self, watched: Watched, allowed: Allowed = 1.0) -> Crossing:
        """`allowed` is 0 for the references that a row must not see."""
        if isinstance(watched.age, np.ndarray) and (rows := len(watched.age)) > BATCH:
            masks = np.broadcast_to(allowed, (rows, 1, np.shape(np.atleast_1d(allowed))[-1]))
            parts = (
                self.crossing(*jax.tree.map(itemgetter(slice(k, k + BATCH)), (watched, masks)))
                for k in range(0, rows, BATCH)
            )
            return Crossing(*map(np.concatenate, zip(*parts, strict=True)))
        x = self.inputs(watched, allowed)
        centre, scale, odds = mixture(self._outputs(x), x)
        weight = np.exp(odds.clip(-50.0, 50.0))
        return Crossing(centre + np.log(watched.time * self.step), scale, weight / total(weight))

    def _outputs(self, x: Either) -> Either:
        if isinstance(x, Value):
            steps = x.op("Reshape", [-1, STEPS, INPUTS]).op("Transpose", perm=[1, 0, 2])
            outputs = export.network(steps, self.network, 0, False).to(DOUBLE)
            return outputs.op("Reshape", x.op("Shape", end=2).op("Concat", [-1], axis=0))
        batch = 1 if len(x) == 1 else BATCH
        steps = x.take(range(batch), axis=0, mode="clip").swapaxes(0, 1).astype(np.float32)
        valid, states = np.ones((STEPS, batch), bool), self.network.zero_states(batch)
        return self.network.stream(steps[None], valid, states)[0][0, -1, : len(x)]


@cache
def pretrained() -> Ensemble:
    return take_ensemble(ARCHITECTURE, safetensors.numpy.load_file(WEIGHTS))


def _seen_failing(fleet: Fleet) -> Bool[np.ndarray, " lives"]:
    return fleet.known & (fleet.left <= 2 * fleet.step)


def _find_limit(fleet: Fleet, first: Table, last: Table) -> tuple[int, float, float] | None:
    """The column on whose last value the failures agree best, that value, and their blur.

    `first` and `last` hold each life's first and last reading of each column.
    """
    seen_failing = _seen_failing(fleet)
    if not (count := seen_failing.sum()):
        return None
    ends, starts = pd.DataFrame(last[seen_failing]), pd.DataFrame(first)
    limit = ends.median()
    span = limit - starts.median()
    # A life that went on well past the limit speaks against it as much as a failure far from it.
    beyond = ((pd.DataFrame(last[~fleet.known]) - limit) / span).clip(0, 1)
    misses = ((ends - limit) / span).abs().sum() + beyond.sum()
    steps = pd.DataFrame(fleet.readings).groupby(fleet.life).diff().diff().abs().median()
    blur = 1.25 * misses / max(count - 1, 1)  # a normal deviation is 1.25 mean distances
    doubt = np.hypot(np.hypot(blur, steps / span / 2), LUCKY_BLUR / count)
    doubt = doubt.where(span.abs() > 0).where(~np.isin(fleet.columns, list(fleet.categories)))
    if not doubt.min() < MOST_BLUR:
        return None
    column = doubt.idxmin()
    return int(column), float(limit[column]), float(blur[column]) if count > 1 else LUCKY_BLUR
