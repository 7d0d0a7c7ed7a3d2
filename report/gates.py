"""Looking inside: the gates and the cell state along a unit's life or a recording."""

import numpy as np
from matplotlib.figure import Figure

from .figures import panels, styled

NAMES = {
    "f": "forget gate f",
    "i": "input gate i",
    "g": "candidate g",
    "o": "output gate o",
    "c": "cell state c",
    "h": "output h",
}


@styled
def plot_trace(trace: dict[tuple[int, str], dict[str, np.ndarray]]) -> Figure:
    """From a model's `trace`: a column for each layer and direction, a line of pixels a unit."""
    figure, axes = panels(len(trace), len(NAMES), width=max(7, 3.6 * len(trace)), height=1.4)
    grid = axes.reshape(len(NAMES), len(trace))
    for column, ((layer, direction), values) in enumerate(trace.items()):
        # Units in the order of how their output moves, so that like ones lie together.
        order = np.argsort(values["h"][-1] - values["h"][0])
        grid[0, column].set_title(f"layer {layer}, {direction}")
        grid[-1, column].set_xlabel("step")
        for panel, (key, name) in zip(grid[:, column], NAMES.items(), strict=True):
            signed = key in "gch" or values[key].min() < 0
            top = max(float(np.quantile(np.abs(values[key]), 0.98)), 1e-6) if key == "c" else 1
            image = panel.imshow(
                values[key][:, order].T,
                aspect="auto",
                interpolation="nearest",
                cmap="RdBu_r" if signed else "viridis",
                vmin=-top * signed,
                vmax=top,
            )
            panel.set(ylabel=name, yticks=[])
            figure.colorbar(image, pad=0.01)
    return figure
