"""Before training, whether a fleet can teach anything; after it, whether it did."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from ..data.fleet.fleet import COUNTDOWN, Fleet
from ..errors import DataError, TrainingError
from ..models.method import Figures
from ..training.sealed import digest
from .censoring import Outcomes
from .history.wear import WearFeatures
from .metrics import Values, piecewise_linear

CONSTANT, VARIED = 1e-6, 0.1  # ranges in caps: of a collapsed network, and of labels that differ
NO_BETTER = 0.95  # of a baseline's error; a smaller gain is within the noise of a few units


def check_trainable(fleet: Fleet) -> None:
    source = fleet.origin.source
    if not fleet.origin.has_outcomes:
        countdowns = [name for name, why in fleet.origin.aside.items() if why == COUNTDOWN]
        raise DataError(
            f"{source} does not say which units failed. Give it a failure flag (`--failed` "
            "COLUMN) or a RUL column, or pass `--all-failed` if every unit's last row is its "
            "failure."
            + "".join(f" If {name!r} is the remaining life, pass `--rul`." for name in countdowns)
            + " To watch units that have not failed, train with `--recipe` health."
        )
    if not (fleet.known & (fleet.lengths > 1)).any():
        raise DataError(
            f"No unit of {source} has two rows and a failure, so there is nothing to learn from. "
            "To watch units that have not failed, train with `--recipe` health."
        )
    if not fleet.features:
        raise DataError(f"{source} has no column of readings. " + " ".join(fleet.origin.left_out))
    if fleet.lifetimes[fleet.known].min() < 0 or fleet.age.min() < 0:
        raise DataError(
            f"{source} has negative times, which cannot be ages. Pass `--time` with a column "
            "that counts up from new."
        )


def refuse_collapse(predicted: Values, outcomes: Outcomes, cap: float) -> None:
    true = piecewise_linear(outcomes.left, cap)
    if np.ptp(predicted) <= CONSTANT * cap and np.ptp(true) > VARIED * cap:
        raise TrainingError(
            f"Training collapsed: the network answers {predicted[0]:.4g} whatever it "
            "reads, so there is no model. Try another `--seed`, or another learning_rate."
        )


def warnings(figures: Figures) -> list[str]:
    """For a method that cannot fall back on age, from its held-out figures."""
    if figures["rmse"] > NO_BETTER * min(figures["constant_rmse"], figures["age_rmse"]):
        return [
            "Warning: on held-out units the model is no better than a constant or age alone. "
            "Do not rely on it."
        ]
    return []


def column_notes(fleet: Fleet, features: WearFeatures) -> list[str]:
    """Which columns are of no use, and which have spikes."""
    used = {*features.columns, *features.regimes.settings}
    unused = [repr(name) for k, name in enumerate(fleet.columns) if k not in used]
    where = " within an operating regime" * (len(features.regimes.centres) > 1)
    notes = [f"Left out, since they never vary{where}: {', '.join(unused)}."] * bool(unused)
    if compression := features.compression:
        spikes = sum(
            ((scaled.z < compression.low) | (scaled.z > compression.high)).sum(axis=0)
            for _, scaled in features.scaled(fleet)
        )
        notes += [
            f"Column {fleet.columns[k]!r} has {count} spikes; they do not set its scale."
            for k, count in zip(features.regimes.sensors, np.asarray(spikes), strict=True)
            if count
        ]
    return notes


def training_warning(seen: int, units: int) -> list[str]:
    warning = (
        f"Warning: {seen} of the {units} units were in training, so these figures flatter the "
        "model. Score it on other units, or see its held-out figures."
    )
    return [warning] if seen else []


def data_hash(fleet: Fleet) -> str:
    outcomes = [fleet.lengths, fleet.left, fleet.known, fleet.age]
    return digest(list(fleet.columns), [*outcomes, fleet.readings])


def fingerprints(fleet: Fleet) -> Int[np.ndarray, "lives 2"]:
    """Two by which to know a life again: its unit's name with its first row, and all its rows.

    A name alone proves nothing, since many fleets number their units from 1.
    """
    rows = pd.util.hash_pandas_object(pd.DataFrame(fleet.readings), index=False).to_numpy()
    names = pd.util.hash_array(fleet.units.astype(str).astype(object))
    whole = np.add.reduceat(rows, fleet.first)
    varies = np.minimum.reduceat(rows, fleet.first) < np.maximum.reduceat(rows, fleet.first)
    # Lives of counters that never moved are all alike.
    return np.column_stack(
        [rows[fleet.first] ^ names, np.where(varies, whole, whole ^ names)]
    ).view(np.int64)
