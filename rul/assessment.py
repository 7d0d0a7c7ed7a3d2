"""Before training, whether a fleet can teach anything; after it, whether it did."""

import numpy as np
from jaxtyping import Int

from ..data.fleet.fleet import COUNTDOWN, Fleet
from ..errors import DataError, TrainingError
from ..models.method import Figures
from .baselines import Survival
from .metrics import Values, piecewise_linear, rmse

CONSTANT, VARIED = 1e-6, 0.1  # ranges in caps: of a collapsed network, and of labels that differ
NO_BETTER = 0.95  # of a baseline's error; a smaller gain is within the noise of a few units


def check_trainable(fleet: Fleet) -> None:
    source = fleet.origin.source
    if not fleet.origin.has_outcomes:
        countdowns = [name for name, why in fleet.origin.aside.items() if why == COUNTDOWN]
        raise DataError(
            f"{source} does not say which units failed. Give it a failure flag (--failed "
            "COLUMN) or a RUL column, or pass --all-failed if every unit's last row is its "
            "failure."
            + "".join(f" If {name!r} is the remaining life, pass --rul." for name in countdowns)
        )
    if not (fleet.known & (fleet.lengths > 1)).any():
        raise DataError(
            f"No unit of {source} has two rows and a failure, so there is nothing to learn from."
        )
    if not fleet.features:
        raise DataError(f"{source} has no column of readings. " + " ".join(fleet.origin.left_out))
    if fleet.lifetimes[fleet.known].min() < 0 or fleet.age.min() < 0:
        raise DataError(
            f"{source} has negative times, which cannot be ages. Pass --time with a column "
            "that counts up from new."
        )


def held_out(
    fleet: Fleet,
    rows: Int[np.ndarray, " n"],
    predicted: Values,
    cap: float,
    by_age: Survival,
    constant: float,
) -> Figures:
    """The error at `rows`, beside that of a constant and of age alone."""
    figures: Figures = {
        "units": len(np.unique(fleet.unit_index[fleet.life[rows]])),
        "rows": len(rows),
    }
    if not rows.size:
        return figures
    true = piecewise_linear(fleet.remaining[rows], cap)
    if np.ptp(predicted) <= CONSTANT * cap and np.ptp(true) > VARIED * cap:
        raise TrainingError(
            f"Training collapsed: the network answers {predicted[0]:.4g} whatever it "
            "reads, so there is no model. Try another --seed, or another learning_rate."
        )
    return figures | {
        "rmse": rmse(predicted, true),
        "constant_rmse": rmse(np.full(len(rows), constant), true),
        "age_rmse": rmse(by_age.remaining(fleet.age[rows], cap), true),
    }


def warnings(figures: Figures) -> list[str]:
    """From `held_out`'s figures."""
    if not figures["rows"]:
        return [
            "Warning: no failed unit could be held out, so nothing shows how good the model is."
        ]
    if figures["rmse"] > NO_BETTER * min(figures["constant_rmse"], figures["age_rmse"]):
        return [
            "Warning: on held-out units the model is no better than a constant or age alone. "
            "Do not rely on it."
        ]
    return []
