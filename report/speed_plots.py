"""The plot of a benchmark's sweep, on one machine or on several."""

import pandas as pd
from matplotlib.figure import Figure

from .figures import panels, styled
from .text import Record, visible

PANELS = {
    "train_per_s": ("Training", "sequences a second"),
    "infer_per_s": ("Inference", "sequences a second"),
    "train_share": ("Training", "share of the matrix-product rate"),
    "infer_share": ("Inference", "share of the matrix-product rate"),
}


@styled
def sweep(runs: list[list[Record]], names: list[str]) -> Figure:
    """The throughput and the share of the product rate at each shape: a line a run and a scan."""
    table = pd.DataFrame([row | {"run": k} for k, rows in enumerate(runs) for row in rows])
    figure, axes = panels(2, 2, height=3.2)
    if table.empty:
        return figure
    table["layers"] = table["layers"].map(lambda sizes: ",".join(map(str, sizes)))
    varied = [key for key in ("recipe", "batch", "length", "layers") if table[key].nunique() > 1]
    shapes = table[varied or ["recipe"]].astype(str).map(visible).agg("\n".join, axis=1)
    table["place"], labels = pd.factorize(shapes)
    lines = dict(list(table.sort_values("place").groupby(["run", "scan"])))
    for panel, (column, (title, unit)) in zip(axes, PANELS.items(), strict=True):
        for (run, scan), part in lines.items():
            style = ":" if scan == "plain" else "-"
            panel.plot(part["place"], part[column], style, marker="o", color=f"C{run}")
        panel.set(title=title, xlabel=", ".join(varied), ylabel=unit)
        panel.set_xticks(range(len(labels)), labels)
        panel.set(**{"yscale": "log"} if column.endswith("per_s") else {"ylim": (0, None)})
    named = [visible(f" {names[run]}, {scan} scan") for run, scan in lines]
    figure.legend(axes[0].lines, named, loc="outside upper center")
    return figure
