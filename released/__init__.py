"""What only the model files of earlier releases need. It predicts, and never fits.

The model file imports this package only when it meets such a file.
"""

from importlib import import_module
from operator import itemgetter

import numpy as np

from ..training.sealed import Header, Tensors
from . import format_1

RETIRED = ("lognormal", "blend")  # methods that are no longer trained; each is a module here
CELLS = 2**14  # of the table that takes the place of a Kaplan–Meier curve
EXTINCT = 1e-30  # stands for a share of 0, whose logarithm is not finite


def upgrade(header: Header, tensors: Tensors) -> Header:
    """The header in the current format, with `tensors` changed to suit it."""
    if header["version"] == 1:
        header = format_1.migrate(header, tensors)
    if header["version"] <= 2 and header["task"] == "rul":
        _life_from_format_2(header, tensors)
    if header["version"] <= 2 and header["task"] == "gearbox":
        _gearbox_from_format_2(header["model"], tensors)
    if header["version"] <= 2 and header["task"] == "health":
        for chart in header["model"]["normal"]["charts"]:
            chart["centres"] = name = chart.pop("mean")
            tensors[name] = tensors[name][None]
            chart["speeds"], tensors[f"{name}.speeds"] = f"{name}.speeds", np.zeros(1)
    if header["method"] in RETIRED:
        import_module(f"{__name__}.{header['method']}")
    return header


def _gearbox_from_format_2(model: Header, tensors: Tensors) -> None:
    """Two refusals are gone, and the healthy recordings' neighbours are now a `Chart`."""
    model["familiarity"].pop("noise_margin", None)
    safeguards = model.get("safeguards") or {}
    safeguards.pop("least_lead", None)
    if healthy := safeguards.get("healthy"):
        centres, directions, damping = map(
            tensors.pop, itemgetter("outlines", "directions", "damping")(healthy.pop("neighbours"))
        )
        size = centres[0].size
        tensors["centres"], tensors["speeds"] = centres.reshape(-1, size), np.zeros(len(centres))
        tensors["whitening"] = (np.eye(size) - directions.T * damping @ directions) / size**0.5
        healthy["chart"] = {name: name for name in ("centres", "speeds", "whitening")}


def _life_from_format_2(header: Header, tensors: Tensors) -> None:
    model = header["model"]
    method = "lognormal" if header["method"] == "history" else header["method"]
    header["method"] = model["recipe"]["method"] = method

    # Each model held a Kaplan–Meier curve. The blend had a smooth curve by age too, and used that.
    ages, alive = (tensors.pop(model["by_age"][name]) for name in ("ages", "share"))
    oldest, step = float(ages[-1]), model["schema"]["step"]
    if method == "blend":
        model["by_age"] = model["blend"].pop("age")
        if model["least_seen"] == 0.25:  # no reading was missing in training
            model["always_read"] = list(range(len(model["schema"]["columns"])))
    else:
        model["by_age"] = _steps_as_table(ages, alive, tensors)
    model["by_age"]["oldest"] = oldest

    if not model.get("limits"):  # format 1 had none
        model["limits"] = {"age": 3 * max(oldest, step), "shortest": step / 6, "longest": step * 20}
    if method == "lognormal":
        model["overrates"] = format_1.had_running_units(ages, alive, model["held_out"]["units"])
    if method == "windows":
        model["recipe"]["plain_labels"] = model["recipe"]["name"] != "lstm"


def _steps_as_table(ages: np.ndarray, alive: np.ndarray, tensors: Tensors) -> Header:
    """A Kaplan–Meier curve as an `AgeAlone`. Each step is complete by the age of its failure."""
    cell = float(ages[-1]) / CELLS
    share = np.append(1, alive)[np.searchsorted(ages, cell * np.arange(CELLS + 1), "right")]
    tensors["hazard"] = -np.log(np.maximum(share, EXTINCT))
    # A unit may fail at its present age, so that step must still lie ahead of it.
    return {
        "cumulative": "hazard",
        "start": 0,
        "cell": cell,
        "final": 1 / cell**2,
        "before": 2 * cell,
        "after": 0,
    }
