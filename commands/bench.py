"""The bench command."""

from pathlib import Path
from typing import TypedDict

from ..errors import DataError, SettingError
from ..report.text import Record
from . import printing
from .options import Devices, Json, Set, parse_settings

MAX_CELLS = 2 * 10**9  # batch × length × units: the plain scan keeps some 50 bytes of each


class Row(TypedDict):
    recipe: str
    batch: int
    length: int
    layers: list[int]
    scan: str
    train_per_s: float
    infer_per_s: float
    train_share: float
    infer_share: float


class Result(TypedDict):
    """What the plot and the table need of a saved result."""

    device: str
    processor: str
    precision: str
    versions: dict[str, str]
    product_gflops: float
    rows: list[Row]


def bench(
    *results: Path,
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
        results: Files of --json from other runs. It then times nothing, and sets them side by side.
        recipe: pca-blstm, blstm-time, blstm-freq, history or spectrum, with commas.
        batch: Batch sizes to sweep, with commas.
        length: Sequence lengths to sweep.
        width: Units in each layer to sweep.
        scan: plain, tuned or both, with a comma.
        plot: Draw the sweep to this PNG, SVG or PDF file.
    """
    from ..bench import timing as bench
    from ..bench import workloads
    from ..outputs import check_outputs

    sizes = [_sizes(*pair) for pair in (("batch", batch), ("length", length), ("width", width))]
    names = (
        _choose("recipe", recipe, list(bench.WORKLOADS))
        if recipe
        else list(bench.WORKLOADS)[: 1 if any(sizes) else None]
    )
    scans = _choose("scan", scan, ["plain", "tuned"])
    if plot:
        _choose("plot's ending", plot.suffix, [".png", ".svg", ".pdf"])
    check_outputs([plot], results)
    if results:
        _show([_read(path) for path in results], plot, as_json)
        return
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
    _show([bench.environment(device) | {"product_gflops": rate / 1e9, "rows": rows}], plot, as_json)


def _read(path: Path) -> Record:
    import msgspec

    try:
        content = path.read_bytes()
        msgspec.json.decode(content, type=Result)
    except (OSError, msgspec.DecodeError) as error:
        raise DataError(f"{path} is no result of `wearcast bench --json`: {error}.") from error
    return msgspec.json.decode(content)


def _show(runs: list[Record], plot: Path | None, as_json: bool) -> None:
    names = [
        f"{run['device']} ({run['processor']}), {run['precision']}, "
        f"JAX {run['versions'].get('jax')}"
        for run in runs
    ]
    if plot:
        from ..report import figures, speed_plots

        figures.save(speed_plots.sweep([run["rows"] for run in runs], names), plot)
    if as_json:
        printing.as_json(runs[0] if len(runs) == 1 else {"runs": runs})
        return
    units = "ms a batch; sequences a second; share of that rate"
    printing.sections(
        (
            f"{name}: matrix products run at {run['product_gflops']:.0f} GFLOP/s. {units}.",
            run["rows"],
        )
        for name, run in zip(names, runs, strict=True)
    )


def _sizes(option: str, text: str | None) -> list[int]:
    parts = [part.strip() for part in text.split(",")] if text else []
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise SettingError(f"--{option} is {text!r}: give whole numbers from 1, with commas.")
    return list(map(int, parts))


def _choose(option: str, text: str, known: list[str]) -> list[str]:
    if not set(text.split(",")) <= set(known):
        raise SettingError(f"--{option} is {text!r}: choose from {', '.join(known)}.")
    return text.split(",")
