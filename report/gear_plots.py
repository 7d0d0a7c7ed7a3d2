"""Plots for gearbox diagnosis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..gearbox import metrics
from ..gearbox.method import DiagnosisMethod
from ..gearbox.survey import Survey
from .figures import GREY, legend, panels, strip, styled
from .text import Record, visible

DECIBELS = 10 / np.log(10)


@styled
def recording(model: DiagnosisMethod, survey: Survey, judged: bool) -> Figure:
    """Each class's probability over time, and the first channel's spectrum against each class's."""
    figure, (left, right) = strip()
    framing, names = model.framing, [visible(name) for name in model.classes]
    if judged:
        parts = np.array_split(np.arange(len(survey.starts)), min(len(survey.starts), 300))
        p = model.window_temperature.probabilities(survey.values)
        time = np.array([survey.starts[part].mean() + framing.window / 2 for part in parts])
        left.plot(
            time / (framing.rate or 1),
            [p[part].mean(axis=0) for part in parts],
            marker="." if len(parts) < 30 else "",
        )
        left.set(
            title="The verdict over time",
            xlabel="seconds" if framing.rate else "samples",
            ylabel="probability",
            ylim=(-0.03, 1.03),
        )
    else:
        left.set_axis_off()
        left.text(0.5, 0.5, "No verdict", ha="center", color=GREY)
    frequency = np.arange(1, survey.spectrum.shape[1] + 1) / framing.segment * (framing.rate or 1)
    right.plot(frequency, DECIBELS * model.class_spectra[:, 0].T, lw=0.7, alpha=0.8)
    right.plot(frequency, DECIBELS * survey.spectrum[0], color="black", lw=1)
    right.set(
        title="Spectrum of channel 1, against each class's",
        xlabel="Hz" if framing.rate else "cycles a sample",
        ylabel="dB from its mean",
    )
    legend(right, [*names, "this one"], loc="upper left", bbox_to_anchor=(1, 1.1), labelspacing=0.2)
    figure.subplots_adjust(right=0.87)
    return figure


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
    matrix = metrics.confusion(true, probabilities.argmax(axis=1), len(classes))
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
