"""Plots for remaining life."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..pca import PCA
from .figures import BLUE, GREY, RED, legend, panels, styled, thinned
from .text import Record


@styled
def accuracy(rows: pd.DataFrame, figures: Record, unit: str) -> Figure:
    """Predicted against true; error and coverage by remaining life."""
    bands, cap = (
        pd.DataFrame(figures["bands"], columns=["remaining", "rmse", "coverage"]),
        figures["cap"],
    )
    figure, axes = panels(2 if figures["coverage"] is None else 3)
    rows = (
        rows.iloc[thinned(len(rows), 1500)]
        if figures["detail_rows"] == "all rows"
        else rows[rows["last"]]
    )
    axes[0].plot([0, cap], [0, cap], color=GREY, lw=0.8)
    axes[0].plot(rows["true"], rows["rul"], ".", color=BLUE, alpha=0.6, ms=4)
    axes[0].set(
        title=f"Predicted against true, {figures['detail_rows']}",
        xlabel=f"true {unit} left",
        ylabel="predicted",
    )
    for panel, column, title in zip(
        axes[1:], ("rmse", "coverage"), ("RMSE", "Coverage"), strict=False
    ):
        panel.bar(bands["remaining"], bands[column], color=BLUE)
        panel.set(title=f"{title} by remaining life", xlabel=f"true {unit} left")
        panel.tick_params("x", labelrotation=35)
    if figures["coverage"] is not None:
        axes[2].axhline(figures["level"], color=RED, lw=1)
    return figure


@styled
def training(curves: np.ndarray, pca: PCA | None = None) -> Figure:
    """The loss by epoch, and PCA's scree plot."""
    figure, axes = panels(2 if pca else 1, width=9.6 if pca else 5)
    axes[0].plot(np.arange(1, len(curves) + 1), curves, marker=".", ms=3)
    axes[0].set(title="Training curves", xlabel="epoch", ylabel="loss")
    legend(axes[0], ["training", "held out"][: 1 + np.isfinite(curves[:, 1]).any()])
    if pca:
        index = np.arange(1, min(len(pca.contribution), 50) + 1)
        axes[1].bar(
            index,
            pca.contribution[: len(index)],
            color=np.where(index <= len(pca.components), BLUE, GREY),
        )
        axes[1].plot(index, pca.cumulative_contribution[: len(index)], color=RED, marker=".")
        axes[1].set(
            title="PCA scree plot; kept components in blue",
            xlabel="component",
            ylabel="share of variance",
        )
    return figure


@styled
def paper_predictions(true: np.ndarray, predicted: dict[str, np.ndarray]) -> Figure:
    """The paper's Figures 6, 8 and 9: each test engine's last cycle, sorted by the truth."""
    figure, axes = panels(2, 2)
    order = np.argsort(true, kind="stable")
    for panel, (name, values) in zip(axes, predicted.items(), strict=False):
        panel.plot(true[order], color=GREY)
        panel.plot(values[order], ".", color=BLUE)
        panel.set(title=name, xlabel="test engine, by true remaining life", ylabel="cycles left")
        legend(panel, ["true", "predicted"])
    return figure
