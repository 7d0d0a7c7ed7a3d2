"""Figures for files, drawn by Matplotlib: their one style, and those of the two papers."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..outputs import write_atomically
from .text import Record

BLUE, GREY = "#1f5fa8", "#7a828c"
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name with $ in it stays as it is
}


def styled[Draw: Callable[..., object]](function: Draw) -> Draw:
    return matplotlib.rc_context(STYLE)(function)


def panels(
    columns: int, rows: int = 1, width: float = 9.6, height: float = 3.0
) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


@styled
def save(figure: Figure, path: str | Path) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=Path(path).suffix[1:] or "png", dpi=130)
    write_atomically(path, content.getvalue())


@styled
def paper_predictions(true: np.ndarray, predicted: dict[str, np.ndarray]) -> Figure:
    """The first paper's Figures 6, 8 and 9: each test engine's last cycle, sorted by the truth."""
    figure, axes = panels(2, 2)
    order = np.argsort(true, kind="stable")
    for panel, (name, values) in zip(axes, predicted.items(), strict=False):
        panel.plot(true[order], color=GREY, label="true")
        panel.plot(values[order], ".", color=BLUE, label="predicted")
        panel.set(title=name, xlabel="test engine, by true remaining life", ylabel="cycles left")
        panel.legend()
    return figure


@styled
def paper_roc(runs: list[Record], models: tuple[str, ...]) -> Figure:
    """The second paper's Figures 8 to 15, with a panel for each split."""
    from sklearn.metrics import RocCurveDisplay

    splits = list(dict.fromkeys(run["split"] for run in runs))
    figure, axes = panels(len(splits))
    for run in runs:
        if run["model"] in models:
            panel, p_fault = axes[splits.index(run["split"])], np.array(run["probabilities"])[:, 1]
            RocCurveDisplay.from_predictions(run["true"], p_fault, name=run["model"], ax=panel)
            panel.set(title=run["split"], xlabel="false positive rate", ylabel="true positive rate")
    return figure
