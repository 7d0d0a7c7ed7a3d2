"""Recordings with their classes, read for training: a row of features for each window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

from ..data.vibration.recordings import Recording, same_rate
from ..data.vibration.signals import Signal
from ..errors import DataError, SettingError
from .framing import Features, Framing
from .survey import Extract, Survey, blank_features, survey

MAX_VALUES = 10**8  # of features kept for training; past it, windows are spaced out
USABLE_LENGTH = 256  # samples: a shorter recording is refused, and does not set the window
HEALTHY = ("healthy", "normal", "good", "ok", "baseline")

# From the rate and the shortest length: the framing, the hop between windows, and their features.
Plan = Callable[[float | None, int], tuple[Framing, int, Extract]]


@dataclass(frozen=True)
class Labelled:
    recordings: list[Recording]
    surveys: list[Survey]
    classes: tuple[str, ...]
    label: Int[np.ndarray, " recordings"]
    group: Int[np.ndarray, " recordings"]
    healthy: str | None
    framing: Framing
    picked: tuple[str, ...]
    channels: tuple[str, ...]
    notes: tuple[str, ...]

    @cached_property
    def x(self) -> Features:
        return np.concatenate([each.values for each in self.surveys])

    @cached_property
    def owner(self) -> Int[np.ndarray, " windows"]:
        """Each window's recording."""
        return np.repeat(np.arange(len(self.surveys)), [len(each.values) for each in self.surveys])


def read_labelled(
    recordings: list[Recording], picked: tuple[str, ...], healthy: str | None, plan: Plan
) -> Labelled:
    """Read each recording once. `picked` are the channels that the user named."""
    classes, label = _classes(recordings)
    if healthy is not None and healthy not in classes:
        raise SettingError(f"--healthy is {healthy!r}, but the classes are: {', '.join(classes)}.")
    healthy = healthy or next((name for name in classes if name.lower() in HEALTHY), None)
    signals = [recording.open(picked) for recording in recordings]
    names, (rate, notes) = signals[0].names, _common_rate(signals)
    lengths = [int(s.length * (rate / s.rate if rate and s.rate else 1)) for s in signals]
    framing, hop, extract = plan(
        rate, min(lengths) if min(lengths) >= USABLE_LENGTH else max(lengths)
    )
    hop = max(hop, sum(lengths) * blank_features(framing, len(names), extract).size // MAX_VALUES)
    surveys = [survey(with_channels(signal, names), framing, hop, extract) for signal in signals]
    for signal, found in zip(signals, surveys, strict=True):
        if not len(found.values):
            raise DataError(
                f"{signal.source} is {found.problem}. Remove it, or use --channels or "
                "--set window=N."
            )
        if found.problem:
            notes.append(f"{signal.source} is {found.problem}.")
    group = _groups(recordings, surveys)
    return Labelled(
        recordings, surveys, classes, label, group, healthy, framing, picked, names, tuple(notes)
    )


def _common_rate(signals: list[Signal]) -> tuple[float | None, list[str]]:
    """The lowest: beyond the band that all share, the rate could become the diagnosis."""
    rates = [signal.rate for signal in signals if signal.rate]
    if rates and len(rates) < len(signals):
        unrated = next(signal.source for signal in signals if not signal.rate)
        raise DataError(
            f"{unrated} states no sample rate, but others do. Give it with --rate or in a manifest."
        )
    rate = min(rates, default=None)
    if rate and not same_rate(max(rates), rate):
        return rate, [
            f"The rates differ, so all recordings are resampled to the lowest, {rate:g} Hz."
        ]
    return rate, []


def with_channels(signal: Signal, names: tuple[str, ...], by_name: bool = True) -> Signal:
    wanted, present = ({name.casefold() for name in side if name} for side in (names, signal.names))
    if by_name and wanted & present and len(wanted) == len(names):
        return signal.pick(names)
    if len(signal.names) != len(names):
        raise DataError(
            f"{signal.source} has {len(signal.names)} channels, where {len(names)} are needed. "
            "Pick them with --channels."
        )
    return signal


def _groups(recordings: list[Recording], surveys: list[Survey]) -> Int[np.ndarray, " recordings"]:
    """Each recording's group, from 0. One that is there twice joins the group of its copy."""
    _, group = np.unique([r.group or str(k) for k, r in enumerate(recordings)], return_inverse=True)
    seen: dict[bytes, int] = {}
    for k, each in enumerate(surveys):
        twin = seen.setdefault(each.outlines.tobytes(), k)
        group[group == group[k]] = group[twin]
    return np.unique(group, return_inverse=True)[1]


def _classes(recordings: list[Recording]) -> tuple[tuple[str, ...], np.ndarray]:
    require_labels(recordings)
    names, label = np.unique([str(r.label) for r in recordings], return_inverse=True)
    classes = tuple(map(str, names))
    if len(classes) < 2:
        raise DataError(
            f"All recordings are of the class {classes[0]!r}. Training needs two or more classes."
        )
    if len({name.casefold() for name in classes}) < len(classes):
        raise DataError(
            f"Two of the classes {classes} differ only in letter case. Spell them alike, or "
            "rename one."
        )
    return classes, label


def require_labels(recordings: list[Recording]) -> None:
    if unlabelled := [r.path for r in recordings if r.label is None]:
        raise DataError(
            f"{unlabelled[0]} has no class. Put each class in a subfolder of its each, or list the "
            "recordings in a manifest with the columns path and label."
        )
