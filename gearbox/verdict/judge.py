"""From a recording's logits to a verdict, or to the reason why there is none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ...data.vibration.envelope import Orders
from ...data.vibration.framing import Framing, channel_labels
from ...data.vibration.indicators import velocity
from ...data.vibration.reading import speeds_of
from ...data.vibration.reading.recordings import Recording
from ...data.vibration.reading.signals import Signal
from ...data.vibration.spectra import band_levels
from ...data.vibration.window_stats import STRETCH, Block, WindowStats
from ...features.chart import UNKNOWN
from ...features.closeup import Closeup, OrderVerdict
from ..orders import judge_orders
from . import UNFAMILIAR, Diagnosis, Status
from .calibration import Safeguards, Temperature
from .discriminant import Discriminant
from .familiarity import Familiarity, distances
from .healthy import Departure

DISSENT = 0.25  # share of the windows for another class, from which a verdict gets a note
LEAST_PART = 2  # windows that can show a fault of their own; one may be a knock


class Opinion(NamedTuple):
    label: int | None
    probabilities: Float[np.ndarray, " classes"]  # NaN without a label
    notes: list[str]  # without a label, the first is the reason


@dataclass(frozen=True)
class Judge:
    classes: tuple[str, ...]
    healthy: int | None
    framing: Framing
    familiarity: Familiarity
    class_bands: Float[np.ndarray, "classes channels bands"]
    temperature: Temperature
    safeguards: Safeguards | None
    window_stats: Callable[[Signal], WindowStats]  # whose values are each window's logits

    def diagnose(self, recording: Recording, signal: Signal, orders: Orders) -> Diagnosis:
        """One status from all the evidence. Anything that speaks against "healthy" vetoes it."""
        stats, framing = self.window_stats(signal), self.framing
        opinion, whole = self.opinion(stats), slice(0, len(stats.starts))
        if not len(stats.starts):
            note = "; ".join([*opinion.notes, *stats.notes])
            return Diagnosis(recording, stats, None, opinion.probabilities, note)

        part, departure = whole, Departure(0.0, self._furthest_channel(stats), "", whole)
        if self.safeguards and (healthy := self.safeguards.healthy):
            measure = partial(healthy.departure, speed=speeds_of([recording]), framing=framing)
            departure = measure(stats)
            if not stats.problem and self.safeguards.informative:
                opinion, part = self._in_part(signal, stats, measure) or (opinion, whole)
            if opinion.label == self.healthy and departure.excess <= 1:
                line = healthy.new_line(Closeup.of(signal, framing), whole)
                departure = line if line.excess > 1 else departure
        names, channel = channel_labels(signal), departure.channel

        status: Status = "unsure"
        if opinion.label not in (None, self.healthy):
            status = "fault"
        elif departure.excess > 1 and not stats.problem:
            status, part = "abnormal", departure.windows
            reasons = opinion.notes if opinion.label is None else []
            opinion = self._refusal(
                *reasons,
                f"abnormal, of an unknown kind: channel {names[channel]} {departure.words}",
            )
        elif opinion.label is not None:
            status = "healthy"

        first, last = stats.span(part, framing.window)
        by_orders = OrderVerdict("", "")
        if orders:
            by_orders = judge_orders(
                signal, recording.rpm, orders, (framing.time(first), framing.time(last))
            )
        if by_orders.named:
            if status == "healthy":
                opinion = self._refusal(f"like the healthy ones, but it shows {by_orders.named}")
            status, channel = "fault", by_orders.channel

        notes = [*opinion.notes, by_orders.note, *stats.notes]
        if opinion.label is not None and signal.rate and not framing.rate:
            notes.append(
                f"training's rate is unknown: this holds only if it was {signal.rate:g} Hz too"
            )
        if part != whole:
            notes.append(framing.between(first, last))
        return Diagnosis(
            recording,
            stats,
            None if opinion.label is None else self.classes[opinion.label],
            opinion.probabilities,
            "; ".join(filter(None, notes)),
            status,
            part,
            framing.time(first) if status in ("fault", "abnormal") else np.nan,
            channel,
            names[channel],
            departure.excess,
            by_orders.named,
            by_orders.chance,
            velocity(recording, signal)[channel] if recording.sensitivity else np.nan,
        )

    def opinion(self, stats: WindowStats) -> Opinion:
        """On a recording as a whole, before asking whether "healthy" is earned."""
        if stats.problem:
            return self._refusal(stats.problem)
        if self.familiarity.is_noise(stats.band_levels):
            return self._refusal(f"{UNFAMILIAR}: more like white noise than like training's")
        if (excess := self.familiarity.excess(stats.band_levels)) > 1:
            return self._refusal(
                f"{UNFAMILIAR}: its spectrum lies {excess:.1f} times the limit from training's"
            )
        logits = stats.values.mean(axis=0, keepdims=True)
        p = self.temperature.probabilities(logits)[0]
        label = int(p.argmax())
        notes = [] if self.temperature.recordings else ["probability not calibrated"]
        if (others := np.mean(stats.values.argmax(axis=1) != label)) >= DISSENT:
            notes.append(f"{others:.0%} of the windows point to another class")
        if not (guard := self.safeguards):
            return Opinion(label, p, notes)
        if not guard.informative:
            return self._refusal("no label: the model was no better than chance when held out")
        if reason := guard.discriminant and self._objection(guard.discriminant, stats, logits):
            return self._refusal(reason)
        # The probabilities were calibrated on recordings that lay nearer, so trust them less.
        references = self.familiarity.references[guard.reference_classes == label]
        far = distances(stats.band_levels.mean(axis=0).reshape(1, -1), references).min()
        if (far := far / guard.usual_distance) > 1:
            trust = max(1 / far, guard.least_trust)
            p = trust * p + (1 - trust) / len(p)
            notes.append(f"less sure: {far:.1f} times as far from its class as held-out recordings")
        return Opinion(label, p, notes)

    def _objection(self, second: Discriminant, stats: WindowStats, pooled: np.ndarray) -> str:
        detail = second.detail(stats.spectrum[None])
        linear = second.logits(detail)
        by_network, by_detail = int((pooled - linear).argmax()), int(linear.argmax())
        if by_network != by_detail:
            one, other = self.classes[by_network], self.classes[by_detail]
            return f"{UNFAMILIAR}: the network says {one}, and the discriminant {other}"
        if second.strangeness(detail[0], by_detail) > second.limit:
            return f"{UNFAMILIAR}: nearest to {self.classes[by_detail]}, but unlike it"
        return ""

    def _in_part(
        self, signal: Signal, stats: WindowStats, measure: partial[Departure]
    ) -> tuple[Opinion, slice] | None:
        """A fault in part of a recording is a fault: judge the worst part as one of its own."""
        against = stats.values.argmax(axis=1) != self.healthy
        part = longest_majority(against)
        length = part.stop - part.start
        if LEAST_PART <= length <= len(against) - LEAST_PART:
            scale = (signal.rate or 1) / (self.framing.rate or signal.rate or 1)
            first, last = (round(scale * n) for n in stats.span(part, self.framing.window))
            alone = self.window_stats(_cut(signal, first, min(last + 1, signal.length)))
            opinion = self.opinion(alone)
            if opinion.label not in (None, self.healthy) and (
                length >= STRETCH or measure(alone).excess > 1
            ):
                return opinion, part
        return None

    def _furthest_channel(self, stats: WindowStats) -> int:
        """From the healthy class's mean band levels or, without one, from that of all classes."""
        usual = self.class_bands[slice(None) if self.healthy is None else [self.healthy]]
        return int((stats.band_levels.mean(axis=0) - usual.mean(axis=0)).var(axis=1).argmax())

    def _refusal(self, *notes: str) -> Opinion:
        return Opinion(None, np.full(len(self.classes), np.nan), list(notes))

    def check(self, block: Block) -> None:
        """Raise a ValueError or a LookupError if the parts do not fit a window's `block`."""
        bands, none = band_levels(block.log), np.zeros(1, int)
        stats = WindowStats(none, none, block.levels, bands, block.log[0], "", ())
        self.familiarity.excess(bands), self._furthest_channel(stats)
        if not (guard := self.safeguards):
            return
        classes = guard.reference_classes
        if len(classes) != len(self.familiarity.references) or {*classes} != {
            *range(len(self.classes))
        }:
            raise ValueError("its references do not fit its classes")
        if guard.discriminant:
            self._objection(guard.discriminant, stats, np.zeros((1, len(self.classes))))
        if guard.healthy:
            guard.healthy.departure(stats, UNKNOWN, self.framing)


def longest_majority(flags: np.ndarray) -> slice:
    """The run in which the true flags outnumber the false ones by most (Kadane's problem)."""
    lead = np.r_[0, np.cumsum(np.where(flags, 1, -1))]
    stop = int((lead - np.minimum.accumulate(lead)).argmax())
    return slice(stop - int(lead[stop::-1].argmin()), stop)


def _cut(signal: Signal, first: int, last: int) -> Signal:
    return replace(signal, read=lambda a, b: signal.read(first + a, first + b), length=last - first)
