"""The training data: whether it can teach anything, and how to recognise it later."""

from ..data.fleet.fleet import COUNTDOWN, Fleet
from ..errors import DataError
from ..training.sealed import digest


def check_trainable(fleet: Fleet, any_fleet: bool = False) -> None:
    """With `any_fleet`, the method needs no failure where there is a limit, or a part is named."""
    source = fleet.origin.source
    if fleet.lengths.max() == 1:
        raise DataError(
            f"{source} has one row for each unit, and a model of remaining life needs readings "
            "over time. Give each unit's history, or fit a curve to the lifetimes with a survival "
            "library such as lifelines."
        )
    if not fleet.origin.has_outcomes:
        countdowns = [name for name, why in fleet.origin.excluded.items() if why == COUNTDOWN]
        raise DataError(
            f"{source} does not say which units failed. Give it a failure flag "
            "(`--failed COLUMN`) or a RUL column, or pass `--all-failed` if every unit's last "
            "row is its failure, or `--restarts-failed` if a counter starts again after each."
            + "".join(f" If {name!r} is the remaining life, pass `--rul`." for name in countdowns)
            + " To watch units that have not failed, train with `--recipe` health."
        )
    needs_failure = not (any_fleet and (fleet.origin.limit or fleet.origin.part))
    if not ((fleet.lengths > 1) & (fleet.known | (not needs_failure))).any():
        raise DataError(
            f"No unit of {source} has two rows and a failure, so there is nothing to learn from. "
            "If a reading has a limit, pass `--fails-at`. To watch units that have not failed, "
            "train with `--recipe` health."
        )
    if not fleet.features:
        raise DataError(f"{source} has no column of readings. " + " ".join(fleet.origin.left_out))
    if fleet.lifetimes.min() < 0 or fleet.age.min() < 0:
        raise DataError(
            f"{source} has negative times, which cannot be ages. Pass `--time` with a column "
            "that counts up from new."
        )


def data_hash(fleet: Fleet) -> str:
    outcomes = [fleet.lengths, fleet.left, fleet.known, fleet.age]
    return digest(list(fleet.columns), [*outcomes, fleet.readings])
