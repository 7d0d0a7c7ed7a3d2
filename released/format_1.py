"""Format 1 of the model file, rewritten as format 2.

Format 1 named each dataclass, listed preprocessing by position, took 0 for "none", and left to
the code some numbers that shape a prediction. They stand here as they stood there.
"""

from typing import Any

import numpy as np

from ..data.vibration.reading.signals import among_channels
from ..training.sealed import Header, Tensors

METHODS = {
    "HistoryRecipe": "history",
    "WindowRecipe": "windows",
    "SpectrumRecipe": "spectrum",
    "PaperRecipe": "waveform",
}
OPTIONAL = ("memory", "clip", "patience", "cap", "components", "window", "bins", "high_hz")
LOG_NORMAL = {"offset": 0.2, "min_sigma": 0.01, "sigma_unit": 0.3}


def migrate(header: Header, tensors: Tensors) -> Header:
    """The header of format 2. `tensors` gains the arrays that format 1 worked out on each use."""
    method = METHODS[header["model"]["recipe"]["@"]]
    model, networks = _plain(header["model"]), _plain(header["architecture"])
    recipe = model["recipe"]
    recipe |= {key: recipe[key] or None for key in OPTIONAL if key in recipe} | {"method": method}
    networks["chrono"] = networks.pop("memory") or None
    del recipe["tuned"], networks["tuned"]
    model["networks"], steps = networks, model.pop("steps")

    if method in ("history", "windows"):
        model["by_age"] = model.pop("survival")
    if method == "history":
        _history(model, steps, tensors)
    elif method == "windows":
        del model["calibration"]
        model["scaler"], model["projection"] = steps if steps[1:] else (*steps, None)
    else:
        framing, model["scaler"] = steps
        model["framing"] = {key: framing[key] for key in ("rate", "window", "segment")}
        model["picked"] = among_channels(model["picked"])
        if method == "spectrum":
            model["mark"], recipe["second_opinion"] = 3.0, False
    return header | {"method": method, "model": model}


def _history(model: Header, steps: list[Header], tensors: Tensors) -> None:
    regimes, weights, *reduction, baseline = steps
    regimes |= {"radius": regimes.pop("reach"), "moved": 0.02, "strange": 0.5, "absurd": 5.0}
    baseline["late_age"] = baseline["new_age"] + 0.2 * baseline["time_scale"]
    baseline |= {"start_gain": 2.0, "skips": [0.1, 100.0]}
    components = None
    if reduction:
        pca, scaler = reduction
        variance = tensors[pca["scatter_eigenvalues"]] / (pca["rows"] - 1)
        kept = len(tensors[pca["components"]])
        left_out = min(variance[min(kept, len(variance) - 1)], 0.5**2)
        tensors["ridge"] = np.asarray(0.2 * (left_out + 1e-9) / (variance[:kept] + 1e-9))
        del tensors[scaler["offset"]]  # always zero
        components = {"pca": pca, "gain": scaler["gain"], "ridge": "ridge"}
    model["features"] = {
        "regimes": regimes,
        "sensor_weights": weights,
        "components": components,
        "baseline": baseline,
    }
    del model["label_scale"]  # always the cap
    model |= {"distribution": LOG_NORMAL, "at_cap": 0.98}
    if model["calibration"]:
        model["calibration"] |= {"distribution": LOG_NORMAL, "tail": 1.3, "least_chance": 0.001}


def had_running_units(ages: np.ndarray, alive: np.ndarray, failed_units: int) -> bool:
    """Told from the Kaplan–Meier curve of training, since the file does not say.

    If every unit failed, the curve falls to (nearly) 0, and each drop is a whole number of units.
    """
    drops = -np.diff(alive[:-1], prepend=1)
    if ages[-1] > ages[-2] or alive[-2] > 1e-3:
        return True
    if len(drops) < 2:
        return False
    # The count of lives is that of the failed units, or else the least drop is one to three lives.
    lives = np.array([max(failed_units, 1), *(np.arange(1, 4) / drops[:-1].min())])
    counts = lives[:, None] * drops[:-1]
    return not np.isclose(counts, np.round(counts), rtol=1e-9).all(axis=1).any()


def _plain(value: Any) -> Any:
    """Without the classes' names, and with each tensor as its name."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("@") == "tensor":
        return value["name"]
    return {key: _plain(item) for key, item in value.items() if key != "@"}
