"""Recordings with their classes, read for training: a row of features for each window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from jaxtyping import Float, Int

from ..data.vibration.framing import Framing, common_rate, length_at, usable_length, with_channels
from ..data.vibration.reading import Selection, healthy_class, require_labels
from ..data.vibration.reading.recordings import Recording
from ..data.vibration.reading.signals import Signal
from ..data.vibration.window_stats import Block, WindowStats, measure, window_stats
from ..errors import DataError

MAX_VALUES = 10**8  # of features kept for training; past it, windows are spaced out

PerRecording = Int[np.ndarray, " recordings"]
Features = Float[np.ndarray, "windows steps channels"]  # a step is a sample or a bin
Extract = Callable[[Block], Features]
# From the rate and the shortest length: the framing, the hop between windows, and their features.
Plan = Callable[[float | None, int], tuple[Framing, int, Extract]]


@dataclass(frozen=True)
class TrainingSet:
    recordings: list[Recording]
    signals: list[Signal]
    stats: list[WindowStats]
    classes: tuple[str, ...]
    label: PerRecording
    healthy: str | None
    framing: Framing
    picked: tuple[str, ...]
    notes: tuple[str, ...]

    @cached_property
    def x(self) -> Features:
        return np.concatenate([each.values for each in self.stats])

    @cached_property
    def owner(self) -> Int[np.ndarray, " windows"]:
        """Each window's recording."""
        return np.repeat(np.arange(len(self.stats)), [len(each.values) for each in self.stats])

    @cached_property
    def original(self) -> PerRecording:
        """Each recording's own number or, if it is there twice, that of its first copy."""
        seen: dict[bytes, int] = {}
        return np.array(
            [seen.setdefault(s.band_levels.tobytes(), k) for k, s in enumerate(self.stats)]
        )

    @cached_property
    def group(self) -> PerRecording:
        """From 0. A copy joins the group of its original."""
        names = [r.group or str(k) for k, r in enumerate(self.recordings)]
        group = np.unique(names, return_inverse=True)[1]
        for copy, original in enumerate(self.original):
            group[group == group[copy]] = group[original]
        return np.unique(group, return_inverse=True)[1]


def read_training_set(selection: Selection, healthy: object, plan: Plan) -> TrainingSet:
    """Read each recording once. One that is too short or silent is left out, with a note."""
    recordings, picked = selection.items, selection.channels
    classes, label = _classes(recordings)
    healthy = healthy_class(classes, healthy)
    signals = [recording.open(picked) for recording in recordings]
    signals = [with_channels(signal, signals[0].names) for signal in signals]
    rate, notes = common_rate(signals)
    lengths = np.array([length_at(signal, rate) for signal in signals])
    shortest = usable_length(*(lengths[label == k].tolist() for k in range(len(classes))))
    framing, hop, extract = plan(rate, shortest)
    if framing.window == shortest < lengths.max():
        notes.append(
            f"{signals[lengths.tolist().index(shortest)].source} has only {shortest} samples, so "
            "every window is that short."
        )
    size = extract(blank(framing, len(signals[0].names))).size
    hop = max(hop, int(lengths.sum()) * size // MAX_VALUES)
    stats = [window_stats(signal, framing, hop, extract) for signal in signals]
    heard = np.array([len(each.starts) > 0 for each in stats])
    for signal, each, k in zip(signals, stats, label, strict=True):
        if not heard[label == k].any():
            raise DataError(
                f"{signal.source} is {each.problem}, and no other recording of {classes[k]!r} can "
                "be used. Remove the class, or use `--channels` or `--set window=N`."
            )
        notes += each.faults(signal.source)
        if not len(each.starts):
            notes.append(f"{signal.source} is left out.")
    return TrainingSet(
        list(compress(recordings, heard)),
        list(compress(signals, heard)),
        list(compress(stats, heard)),
        classes,
        label[heard],
        healthy,
        framing,
        picked,
        tuple(notes),
    )


def blank(framing: Framing, channels: int) -> Block:
    """One window of no meaning, whose features show their shape."""
    ramp = np.arange(framing.window, dtype=np.float32)
    return measure(np.tile(ramp, (1, channels, 1)), framing.segment)


def _classes(recordings: list[Recording]) -> tuple[tuple[str, ...], np.ndarray]:
    require_labels(recordings)
    names, label = np.unique([str(r.label) for r in recordings], return_inverse=True)
    classes = tuple(map(str, names))
    if len(classes) < 2:
        raise DataError(
            f"All recordings are of the class {classes[0]!r}. Naming faults needs two or more "
            "classes; to learn from normal running alone, train with `--recipe` health."
        )
    if len({name.casefold() for name in classes}) < len(classes):
        raise DataError(
            f"Two of the classes {classes} differ only in letter case. Spell them alike, or "
            "rename one."
        )
    return classes, label
