"""Reading files of vibration. `select` finds a user's recordings, and `signals` opens each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ....errors import DataError, SettingError
from ...options import Format, split_list
from ..envelope import Orders, OrdersGiven, read_orders
from .recordings import Recording, find_recordings

HEALTHY = ("healthy", "normal", "good", "ok", "baseline")


class Selection(NamedTuple):
    """Each recording is opened only when its turn comes."""

    items: list[Recording]
    channels: tuple[str, ...]  # those that the user named
    orders: Orders


def select(
    data: object,
    split: str,
    labels: Sequence[object] | None = None,
    groups: Sequence[object] | None = None,
    *,
    channels: str | Sequence[str | int] | None = None,
    rate: float | None = None,
    rpm: float | None = None,
    orders: OrdersGiven = None,
    **format: Any,
) -> Selection:
    """`split` is that of a named data set, and `format` holds the fields of `Format`."""
    items = find_recordings(data, split, labels, groups, rate, Format.of(format), rpm)
    return Selection(items, split_list(channels), read_orders(orders))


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
