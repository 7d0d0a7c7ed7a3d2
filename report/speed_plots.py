"""The plot of a benchmark's sweep."""

import pandas as pd
from matplotlib.figure import Figure

from .figures import legend, panels, styled
from .text import Record


@styled
def sweep(rows: list[Record], device: str) -> Figure:
    """The share of the matrix-product rate at each shape, for each scan."""
    table = pd.DataFrame(rows)
    table["layers"] = table["layers"].map(lambda sizes: ",".join(map(str, sizes)))
    varied = [
        key for key in ("recipe", "batch", "length", "layers") if table[key].nunique() > 1
    ] or ["recipe"]
    table["shape"] = table[varied].astype(str).agg("\n".join, axis=1)
    figure, axes = panels(2, height=3.6)
    for panel, (column, title) in zip(
        axes, {"train_share": "Training", "infer_share": "Inference"}.items(), strict=True
    ):
        scans = dict(list(table.groupby("scan")))
        for part in scans.values():
            panel.plot(part["shape"], 100 * part[column], marker="o")
        panel.set(
            title=f"{title} on {device}",
            xlabel=", ".join(varied),
            ylabel="% of the matrix-product rate",
            ylim=(0, None),
        )
        legend(panel, list(scans))
    return figure
