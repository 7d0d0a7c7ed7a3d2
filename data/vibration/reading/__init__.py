"""Reading files of vibration. `select` finds a user's recordings, and `signals` opens each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....errors import DataError, SettingError
from ...options import Format, RecordingOptions
from ..envelope import Orders, read_orders
from .recordings import Recording, find_recordings

HEALTHY = ("healthy", "normal", "good", "ok", "baseline")


class Selection(NamedTuple):
    """Each recording is opened only when its turn comes."""

    items: list[Recording]
    channels: tuple[str, ...]  # those that the user named
    orders: Orders
    notes: tuple[str, ...] = ()


def select(
    data: object,
    split: str,
    labels: Sequence[object] | None = None,
    groups: Sequence[object] | None = None,
    **options: Any,
) -> Selection:
    """`split` is that of a named data set, and `options` are those of `data/options.py`."""
    given, format = RecordingOptions.among(options), Format.of(options, RecordingOptions)
    orders = read_orders(given.orders, given.bearing)
    items = find_recordings(data, split, labels, groups, given.rate, format, given.rpm)
    if given.sensitivity is not None and not 0 < given.sensitivity < math.inf:
        raise SettingError(
            f"`--sensitivity` is {given.sensitivity:g}: give the g in a unit of the file."
        )
    if given.pulses is not None and not (given.tacho and given.pulses >= 1):
        raise SettingError("`--pulses` needs `--tacho`, and is a whole number from 1.")
    items = [replace(recording, sensitivity=given.sensitivity) for recording in items]
    if given.tacho:
        items = [recording.with_tachometer(given.tacho, given.pulses or 1) for recording in items]
    return Selection(items, given.channels, orders)


def healthy_class(classes: Sequence[str], named: object = None) -> str | None:
    """The class that the user `named`, or else one whose name says so."""
    if named is None:
        return next((name for name in classes if name.lower() in HEALTHY), None)
    if str(named) not in classes:
        listed = f"the classes are: {', '.join(classes)}" if classes else "there are no classes"
        raise SettingError(f"`--healthy` is {named!r}, but {listed}.")
    return str(named)


def require_labels(recordings: Sequence[Recording]) -> None:
    if unlabelled := [r.path for r in recordings if r.label is None]:
        raise DataError(
            f"{unlabelled[0]} has no class. Put each class in a subfolder of its own, or list the "
            "recordings in a manifest with the columns path and label. To learn from normal "
            "running alone, train with `--recipe` health."
        )


def speeds_of(recordings: Sequence[Recording]) -> np.ndarray:
    """In rpm, and 0 where unknown."""
    return np.array([recording.rpm or 0 for recording in recordings], float)
