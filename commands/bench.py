"""The bench command."""

from pathlib import Path

from ..errors import SettingError
from . import printing
from .options import Devices, Json, Set, parse_settings

MAX_CELLS = 2 * 10**9  # batch × length × units: the plain scan keeps some 50 bytes of each


def bench(
    *,
    recipe: str | None = None,
    batch: str | None = None,
    length: str | None = None,
    width: str | None = None,
    scan: str = "plain,tuned",
    set_: Set = None,
    plot: Path | None = None,
    as_json: Json = False,
    devices: Devices = Devices(),
) -> None:
    """Time training and inference on this device.

    Args:
        recipe: pca-blstm, blstm-time, blstm-freq or history, with commas.
        batch: Batch sizes to sweep, with commas.
        length: Sequence lengths to sweep.
        width: Units in each layer to sweep.
        scan: plain, tuned or both, with a comma.
        plot: Draw the sweep to this PNG, SVG or PDF file.
    """
    from ..outputs import check_outputs
    from ..tools import bench, workloads

    sizes = [_sizes(*pair) for pair in (("batch", batch), ("length", length), ("width", width))]
    names = (
        _choose("recipe", recipe, list(bench.WORKLOADS))
        if recipe
        else list(bench.WORKLOADS)[: 1 if any(sizes) else None]
    )
    scans = _choose("scan", scan, ["plain", "tuned"])
    if plot:
        _choose("plot's ending", plot.suffix, [".png", ".svg", ".pdf"])
    check_outputs([plot])
    device = devices.use(cache=False)  # the compile time is one of the results
    chosen = [
        w
        for name in names
        for w in workloads.variations(name, sizes[0], sizes[1], sizes[2], parse_settings(set_))
    ]
    if any(w.recipe.batch * w.length * sum(w.recipe.layers) > MAX_CELLS for w in chosen):
        raise SettingError(
            f"batch × length × units may be at most {MAX_CELLS:,}. Choose smaller sizes."
        )

    rate, rows = bench.product_rate(), []
    for workload in chosen:
        printing.note(
            f"Timing {workload.recipe.name} at {workload.recipe.batch} × {workload.length}"
        )
        rows += [bench.measure(workload, name == "tuned", rate) for name in scans]
    if plot:
        from ..report import figures, speed_plots

        figures.save(speed_plots.sweep(rows, device), plot)
    if as_json:
        printing.as_json({"device": device, "product_gflops": rate / 1e9, "rows": rows})
    else:
        title = (
            f"{device}: matrix products run at {rate / 1e9:.0f} GFLOP/s. ms a batch; sequences "
            "a second; share of that rate."
        )
        printing.sections([(title, rows)])


def _sizes(option: str, text: str | None) -> list[int]:
    parts = [part.strip() for part in text.split(",")] if text else []
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise SettingError(f"--{option} is {text!r}: give whole numbers from 1, with commas.")
    return list(map(int, parts))


def _choose(option: str, text: str, known: list[str]) -> list[str]:
    if not set(text.split(",")) <= set(known):
        raise SettingError(f"--{option} is {text!r}: choose from {', '.join(known)}.")
    return text.split(",")
