"""The plot of a benchmark's sweep, on one machine or on several."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from .figures import GREY, panels, styled
from .text import Record, visible

JOBS = {"train": "Training", "infer": "Inference"}
SWEPT = ("batch", "length", "width")  # the first of these that varies is the x axis


@styled
def sweep(runs: list[list[Record]], names: list[str]) -> Figure:
    """Throughput under the device's roof, and the time for one step of the sequence.

    The roof is the throughput at which the LSTM's products would run as fast as large ones do.
    While a step's time stays flat as the batch grows, the device is waiting and not computing.
    """
    rows = [row | {"run": name} for name, own in zip(names, runs, strict=True) for row in own]
    figure, axes = panels(2, 2, height=3.4)
    if not rows:
        return figure
    table = pd.DataFrame(rows).assign(width=[row["layers"][0] for row in rows])
    scaled = "scaling" in table and table["scaling"].notna().any()
    varied = [key for key in SWEPT if table.groupby("recipe")[key].nunique().max() > 1]
    x, *others = ["devices"] if scaled else varied or ["batch"]
    line = ["run", "recipe", *(["scaling"] if scaled else others)]

    for colour, (key, own) in enumerate(table.sort_values(x).groupby(line, dropna=False)):
        label = visible(", ".join(map(str, key)))
        for (job, title), throughput, step in zip(JOBS.items(), axes[:2], axes[2:], strict=True):
            for scan, part in own.groupby("scan"):
                ms, per_s = part[f"{job}_ms"], part[f"{job}_per_s"]
                fastest, slowest = (part.get(f"{job}_ms_{end}", ms) for end in ("min", "max"))
                style = {"color": f"C{colour}", "linestyle": ":" if scan == "plain" else "-"}
                us = 1e3 * ms / part["length"] / part["layers"].map(len)
                for panel, y, power in ((throughput, per_s, -1), (step, us, 1)):
                    panel.plot(part[x], y, marker="o", label=f" {label}, {scan} scan", **style)
                    spread = (y * (end / ms) ** power for end in (fastest, slowest))
                    panel.vlines(part[x], *spread, color=style["color"])
            roof = own[f"{job}_per_s"] / own[f"{job}_share"]
            throughput.plot(own[x], roof, "_--", color=f"C{colour}", alpha=0.5)
            throughput.set(title=title, ylabel="sequences a second")
            step.set(ylabel="µs for one time step of one layer")
    axes[0].plot([], [], "--", color=GREY, label="roof: the device's rate for large products")
    for panel in axes:
        panel.set(xlabel=x, xscale="log", yscale="log")
        panel.set_xticks(table[x].unique(), table[x].unique())
        panel.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        panel.yaxis.set_major_formatter("{x:,.10g}")
        panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center")
    return figure
