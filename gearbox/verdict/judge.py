"""From a recording's logits to a verdict, or to the reason why there is none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ...data.vibration.closeup import Closeup
from ...data.vibration.envelope import Orders
from ...data.vibration.framing import Framing, channel_labels
from ...data.vibration.reading.recordings import Recording
from ...data.vibration.reading.signals import Signal
from ...data.vibration.spectra import BROAD_BANDS, band_levels
from ...data.vibration.window_stats import STRETCH, Block, WindowStats
from . import Diagnosis, Status
from .calibration import Safeguards, Temperature
from .discriminant import Discriminant
from .healthy import Departure, Familiarity, HealthyRange, distances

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
    class_outlines: Float[np.ndarray, "classes channels bands"]
    temperature: Temperature
    safeguards: Safeguards | None
    window_stats: Callable[[Signal], WindowStats]  # whose values are each window's logits

    def diagnose(self, recording: Recording, signal: Signal, orders: Orders) -> Diagnosis:
        found = self.window_stats(signal)
        opinion, whole = self.opinion(found), slice(0, len(found.starts))
        if not len(found.starts):
            note = "; ".join([*opinion.notes, *found.notes])
            return Diagnosis(recording, found, None, opinion.probabilities, note)
        part, departure = whole, None
        if self.safeguards and (healthy := self.safeguards.healthy):
            departure = healthy.departure(found)
            if not found.problem and self.safeguards.informative:
                opinion, part = self._in_part(signal, found, opinion, healthy) or (opinion, whole)
        status: Status = "fault" if opinion.label not in (None, self.healthy) else "unsure"
        if status != "fault" and departure and departure.excess > 1 and not found.problem:
            status, part = "abnormal", departure.windows
            reasons = opinion.notes if opinion.label is None else []
            opinion = self._refusal(*reasons, self._where(departure, signal))
        elif opinion.label is not None and opinion.label == self.healthy:
            status = "healthy"

        notes = [*opinion.notes, *found.notes]
        if opinion.label is not None and signal.rate and not self.framing.rate:
            notes.append(
                f"training's rate is unknown: this holds only if it was {signal.rate:g} Hz too"
            )
        first, last = span = found.span(part, self.framing.window)
        if part != whole:
            notes.append(self.framing.between(first, last))
        channel = departure.channel if departure else self._furthest_channel(found)
        named = orders and Closeup.of(signal, self.framing, recording.rpm, orders, span).named
        return Diagnosis(
            recording,
            found,
            None if opinion.label is None else self.classes[opinion.label],
            opinion.probabilities,
            "; ".join(notes),
            status,
            part,
            self.framing.time(first) if status in ("fault", "abnormal") else np.nan,
            channel,
            channel_labels(signal)[channel],
            departure.excess if departure else 0.0,
            named or "",
        )

    def opinion(self, found: WindowStats) -> Opinion:
        """On a recording as a whole, before asking whether "healthy" is earned."""
        if problem := found.problem or self.familiarity.problem(found.band_levels):
            return self._refusal(problem)
        logits = found.values.mean(axis=0, keepdims=True)
        p = self.temperature.probabilities(logits)[0]
        label = int(p.argmax())
        notes = [] if self.temperature.recordings else ["probability not calibrated"]
        if (others := np.mean(found.values.argmax(axis=1) != label)) >= DISSENT:
            notes.append(f"{others:.0%} of the windows point to another class")
        if not (guard := self.safeguards):
            return Opinion(label, p, notes)
        if not guard.informative:
            return self._refusal("no label: the model was no better than chance when held out")
        if reason := guard.discriminant and self._objection(guard.discriminant, found, logits):
            return self._refusal(reason)
        # The probabilities were calibrated on recordings that lay nearer, so trust them less.
        references = self.familiarity.references[guard.reference_classes == label]
        far = distances(found.band_levels.mean(axis=0).reshape(1, -1), references).min()
        if (far := far / guard.usual_distance) > 1:
            trust = max(1 / far, guard.least_trust)
            p = trust * p + (1 - trust) / len(p)
            notes.append(f"less sure: {far:.1f} times as far from its class as held-out recordings")
        if p[label] < max(0.5, (1 + guard.least_lead * (len(p) - 1)) / len(p)):
            return self._refusal(f"near chance: {self.classes[label]} has only {p[label]:.0%}")
        return Opinion(label, p, notes)

    def _objection(self, second: Discriminant, found: WindowStats, pooled: np.ndarray) -> str:
        detail = second.detail(found.spectrum[None])
        linear = second.logits(detail)
        by_network, by_detail = int((pooled - linear).argmax()), int(linear.argmax())
        if by_network != by_detail:
            one, other = self.classes[by_network], self.classes[by_detail]
            return f"the opinions differ: {one} by the network, {other} by the discriminant"
        if second.strangeness(detail[0], by_detail) > second.limit:
            return f"between the classes: nearest to {self.classes[by_detail]}, but unlike it"
        return ""

    def _in_part(
        self, signal: Signal, found: WindowStats, whole: Opinion, healthy: HealthyRange
    ) -> tuple[Opinion, slice] | None:
        """A fault in part of a recording is a fault: judge the worst part as one of its own."""
        against = found.values.argmax(axis=1) != self.healthy
        part = longest_majority(against)
        length = part.stop - part.start
        if LEAST_PART <= length <= len(against) - LEAST_PART:
            scale = (signal.rate or 1) / (self.framing.rate or signal.rate or 1)
            first, last = (round(scale * n) for n in found.span(part, self.framing.window))
            alone = self.window_stats(_cut(signal, first, min(last + 1, signal.length)))
            opinion = self.opinion(alone)
            if opinion.label not in (None, self.healthy) and (
                length >= STRETCH or healthy.departure(alone).excess > 1
            ):
                return opinion, part
        if whole.label == self.healthy and (length >= STRETCH or against.mean() >= DISSENT):
            reason = f"not healthy throughout: {against.sum()} of {len(against)} windows disagree"
            return self._refusal(reason), part if length >= STRETCH else slice(0, len(against))
        return None

    def _where(self, departure: Departure, signal: Signal) -> str:
        band = self.framing.band_names(BROAD_BANDS)[departure.band]
        change = f"differs most from healthy at {band}, by {departure.decibels:+.0f} dB"
        level = f"has {departure.level}, and " if departure.level else ""
        name = channel_labels(signal)[departure.channel]
        return f"abnormal, of an unknown kind: channel {name} {level}{change}"

    def _furthest_channel(self, found: WindowStats) -> int:
        """From the healthy class's mean outline or, without one, from that of all classes."""
        usual = self.class_outlines[slice(None) if self.healthy is None else [self.healthy]]
        return int((found.band_levels.mean(axis=0) - usual.mean(axis=0)).var(axis=1).argmax())

    def _refusal(self, *notes: str) -> Opinion:
        return Opinion(None, np.full(len(self.classes), np.nan), list(notes))

    def check(self, block: Block) -> None:
        """Raise a ValueError or a LookupError if the parts do not fit a window's `block`."""
        outlines, none = band_levels(block.log), np.zeros(1, int)
        found = WindowStats(none, none, block.levels, outlines, block.log[0], "", ())
        self.familiarity.problem(outlines), self._furthest_channel(found)
        if not (guard := self.safeguards):
            return
        classes = guard.reference_classes
        if len(classes) != len(self.familiarity.references) or {*classes} != {
            *range(len(self.classes))
        }:
            raise ValueError("its references do not fit its classes")
        if guard.discriminant:
            self._objection(guard.discriminant, found, np.zeros((1, len(self.classes))))
        if guard.healthy:
            guard.healthy.departure(found)


def longest_majority(flags: np.ndarray) -> slice:
    """The run in which the true flags outnumber the false ones by most (Kadane's problem)."""
    lead = np.r_[0, np.cumsum(np.where(flags, 1, -1))]
    stop = int((lead - np.minimum.accumulate(lead)).argmax())
    return slice(stop - int(lead[stop::-1].argmin()), stop)


def _cut(signal: Signal, first: int, last: int) -> Signal:
    return replace(signal, read=lambda a, b: signal.read(first + a, first + b), length=last - first)
