"""Plots for gearbox diagnosis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.vibration.window_stats import WindowStats
from ..gearbox import evaluation as metrics
from ..gearbox.method import DiagnosisMethod
from .figures import GREY, legend, panels, styled
from .text import Record, visible

CLASSES_SHOWN = 3  # of a recording: the likeliest


def over_time(axes: Axes, model: DiagnosisMethod, stats: WindowStats) -> None:
    """The probability of the likeliest classes in each window."""
    framing, count = model.framing, len(stats.starts)
    parts = np.array_split(np.arange(count), min(count, 300))
    p = model.window_temperature.probabilities(stats.values)
    time = [framing.time(stats.starts[part].mean() + framing.window / 2) for part in parts]
    shown = np.argsort(-p.mean(axis=0))[:CLASSES_SHOWN]
    axes.plot(time, [p[part].mean(axis=0)[shown] for part in parts], marker="." * (count < 30))
    axes.set(title="Each window's probabilities", xlabel=framing.time_unit, ylim=(-0.03, 1.03))
    legend(axes, [visible(model.classes[k])[:20] for k in shown], loc="center left")


@styled
def accuracy(true: np.ndarray, probabilities: np.ndarray, classes: tuple[str, ...]) -> Figure:
    """ROC curves and the confusion matrix."""
    figure, (left, right) = panels(2, height=3.8)
    names = [visible(name)[:24] for name in classes]
    _roc(
        left,
        {names[k]: curve for k, curve in metrics.roc(true, probabilities).items()},
        "ROC curves, each class against the rest",
    )
    matrix = np.array(metrics.summary(true, probabilities)["confusion"])
    right.imshow(matrix, cmap="Blues")
    for (row, column), count in np.ndenumerate(matrix):
        right.text(
            column,
            row,
            count or "",
            ha="center",
            va="center",
            color="white" if count > matrix.max() / 2 else "black",
        )
    right.set_xticks(range(len(names)), names, rotation=35, ha="right")
    right.set_yticks(range(len(names)), names)
    right.set(title="Confusion matrix of the windows", xlabel="predicted", ylabel="true")
    return figure


@styled
def paper_roc(runs: list[Record], models: tuple[str, ...]) -> Figure:
    """The paper's Figures 8 to 15, a panel for each split."""
    splits = list(dict.fromkeys(run["split"] for run in runs))
    figure, axes = panels(len(splits))
    for panel, split in zip(axes, splits, strict=True):
        chosen = [run for run in runs if run["split"] == split and run["model"] in models]
        _roc(
            panel,
            {
                run["model"]: metrics.roc(run["true"], np.array(run["probabilities"]))[1]
                for run in chosen
            },
            split,
        )
    return figure


def _roc(axes: Axes, curves: dict[str, tuple], title: str) -> None:
    for false, hit, _ in curves.values():
        axes.plot(false, hit)
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.6)
    axes.set(title=title, xlabel="false positive rate", ylabel="true positive rate")
    legend(
        axes, [f"{name}: {area:.3f}" for name, (_, _, area) in curves.items()], loc="lower right"
    )
