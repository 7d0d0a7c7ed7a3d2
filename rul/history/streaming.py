"""What the methods share that read a unit's whole history forward, one row at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from msgspec import Meta

from ...data.fleet.fleet import Fleet
from ...data.windows import end_to_end, round_up
from ...features.graph import Value
from ...features.past import Past
from ...features.regimes import Scaled
from ...features.scaling import Table
from ...models.method import Figures
from ...models.notes import Note
from ...pca import PCA
from ...training import Ensemble
from ...training.sealed import Tensors
from ..checks import LATEST, MIN_STUCK, NEVER_STUCK, RECENT, any_recent
from ..forecast import Rows
from ..method import LifeMethod, LifeRecipe
from .features import Features, share_seen

SHORT_HISTORY = 0.05  # caps of history, in which no trend can show yet
READ_SHAPE = (128, 16)  # (time, batch): one shape for every fleet, so that it compiles once
FEW_ROWS, FEW_SHAPE = 512, (128, 1)  # are read as one sequence: a batch would be mostly padding


class Screened(NamedTuple):
    """A fleet's readings on the model's scale, and what is wrong with them."""

    z: Table  # at the rows that were asked about
    readings_unusable: Bool[np.ndarray, " n"]
    checks: list[Note]
    notes: Iterator[Note]  # worked out only if they are read


@dataclass(frozen=True, kw_only=True)
class Streaming[R: LifeRecipe](LifeMethod[R]):
    GIVES_CURVES = True
    AGE_STANDS_IN: ClassVar[bool] = False  # for readings that cannot be used

    features: Features  # fitted on all units
    at_cap: float = 0.98  # counts as the cap, which the mean of a capped life never quite reaches
    # The share of its sensors that a unit's latest rows must hold, for them to be of any use.
    least_seen: Annotated[float, Meta(ge=0, le=1)] = 0.25

    def tracked_rows(self) -> tuple[int, int]:
        stuck_after = 2 * self.longest_runs[self.longest_runs < NEVER_STUCK].max(initial=MIN_STUCK)
        return max(self.features.baseline.rows, 1), max(RECENT, int(stuck_after))

    def read_networks(
        self,
        fleet: Fleet,
        x: Float[np.ndarray, "#members rows inputs"],
        rows: Rows,
        memory: Tensors | None,
    ) -> Float[np.ndarray, "members n outputs"]:
        """The outputs at `rows`. With a tracker's `memory`, only the last row is new."""
        if memory is None:
            return read_histories(self.ensemble, x, fleet.lengths)[:, rows]
        states, structure = jax.tree.flatten(self.ensemble.zero_states(1))
        if "states" in memory:
            states = np.split(memory["states"], np.cumsum([s.shape[-1] for s in states])[:-1], -1)
        outputs, after = self.ensemble.stream(
            x[:, -1:, None], np.ones((1, 1), bool), jax.tree.unflatten(structure, states)
        )
        memory["states"] = np.concatenate(jax.tree.leaves(after), -1)
        return outputs[:, 0]

    def screen(self, fleet: Fleet, rows: Rows) -> Screened:
        scaled = self.features.regimes.transform(fleet.readings)
        z = self.features.scale(fleet.readings, scaled)
        unusable, rejected = (
            flags[:, 0] for flags in self.unusable(fleet.readings, z, Past.of(fleet, rows))
        )
        instead = "estimate from age alone" if self.AGE_STANDS_IN else "no estimate"
        checks = [
            Note(
                f"{instead}: its latest readings cannot be used",
                unusable,
                withholds=not self.AGE_STANDS_IN,
            ),
            Note("the estimate leaves out a reading of its last row", rejected & ~unusable),
        ]
        return Screened(z[rows], unusable, checks, self.oddities(fleet, scaled))

    def unusable[A: (np.ndarray, Value)](self, readings: A, z: A, past: Past[A]) -> tuple[A, A]:
        """Do the latest rows hold too few readings? Is one of this row's too absurd to use?"""
        columns = self.features.columns
        seen = share_seen(z, len(columns))
        rejected = share_seen(past.at(readings)[..., columns], len(columns)) > past.at(seen) + 1e-9
        return past.latest_mean(seen, LATEST) < self.least_seen - 1e-9, rejected

    def oddities(self, fleet: Fleet, scaled: Scaled) -> Iterator[Note]:
        """What is odd about each life's recent rows."""
        baseline, (low, high) = self.features.baseline, self._usual_range
        strange = (fleet.readings < low) | (fleet.readings > high)
        strange[:, self.features.regimes.sensors] = scaled.strange
        yield Note(
            "operating regime unlike any in training; those rows count as missing",
            any_recent(fleet, scaled.new_regime),
        )
        yield Note("readings unlike any in training", any_recent(fleet, strange), fleet.columns)
        yield Note("history starts mid-life", baseline.late(fleet))
        few = fleet.lengths <= np.clip(SHORT_HISTORY * self.cap / baseline.step, 1, RECENT)
        yield Note("few rows so far", few & ~baseline.late(fleet))
        # A tracker may lack the row before the recent ones, so the step from that one is left out.
        skips = (fleet.elapsed > baseline.long_step) & (
            fleet.position > (fleet.lengths - RECENT)[fleet.life]
        )
        yield Note("rows are skipped", any_recent(fleet, skips))
        yield Note("missing readings", any_recent(fleet, np.isnan(fleet.readings)), fleet.columns)

    @cached_property
    def _usual_range(self) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, " columns"]]:
        """Of the columns that the regimes do not judge: counters, text and constants."""
        regimes, direct = self.features.regimes, self.features.direct
        low, high = self.schema.low.copy(), self.schema.high.copy()
        judged = low == high
        if direct:
            low[direct.numbers], high[direct.numbers] = direct.low, direct.high
            judged[direct.numbers] = True
        judged[regimes.sensors] = judged[regimes.settings] = False
        room = np.where(high > low, regimes.strange * (high - low), regimes.moved * np.abs(high))
        low, high = np.where(judged, low - room, -np.inf), np.where(judged, high + room, np.inf)
        text = np.isin(self.schema.columns, list(self.schema.categories))  # a new value is −1
        return np.where(text, np.maximum(low, 0), low), high

    def deviations(self, life: Fleet) -> pd.DataFrame:
        names = [self.schema.columns[k] for k in self.features.columns]
        shown = [name not in (*life.categories, *self.schema.settings) for name in names]
        z = self.features.scale(life.readings)
        return pd.DataFrame(z.compress(shown, axis=1), columns=list(compress(names, shown)))

    def expected(self, fleet: Fleet) -> Float[np.ndarray, "rows columns"]:
        regimes, expected = self.features.regimes, np.zeros_like(fleet.readings)
        expected[:, regimes.sensors] = regimes.explained(fleet.readings)
        return expected

    def single_member(self) -> Self:
        """A copy for `drivers`, that takes a life's first row for its whole baseline."""
        return replace(self, features=self.features.with_one_first_row())

    def inputs(self, fleet: Fleet) -> Float[np.ndarray, "rows inputs"]:
        return self.features.inputs(fleet)

    @property
    def pca(self) -> PCA | None:
        return self.features.components.pca if self.features.components else None

    def describe(self) -> Figures:
        return super().describe() | {"regimes": len(self.features.regimes.centres)}


def read_histories(
    ensemble: Ensemble,
    x: Float[np.ndarray, "#members rows inputs"],
    lengths: Int[np.ndarray, " lives"],
) -> Float[np.ndarray, "members rows outputs"]:
    """Every member's outputs at every row. No history is cut: the state carries over."""
    time, batch = READ_SHAPE if len(lengths) > 1 and x.shape[1] > FEW_ROWS else FEW_SHAPE
    first = np.cumsum(lengths) - lengths
    column = first * batch // x.shape[1]
    sequences = [end_to_end(first[column == k], lengths[column == k]) for k in range(batch)]
    rows = np.full((round_up(max(map(len, sequences)), time), batch), -1)
    for k, sequence in enumerate(sequences):
        rows[: len(sequence), k] = sequence
    states, results = ensemble.zero_states(batch), list[np.ndarray]()
    for part in rows.reshape(-1, time, batch):
        jax.block_until_ready(results[-3:-2])  # gather two parts ahead of the devices, and no more
        result, states = ensemble.stream(x.take(part, axis=1), part >= 0, states, wait=False)
        results.append(result)
    outputs = np.concatenate(jax.device_get(results), axis=1).reshape(
        ensemble.members, rows.size, -1
    )
    # Where each row of x went. The extra place takes the padding, which is -1.
    place = np.empty(x.shape[1] + 1, int)
    place[rows.ravel()] = np.arange(rows.size)
    return outputs.take(place[:-1], axis=1)
