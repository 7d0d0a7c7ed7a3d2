"""The bench command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

from cyclopts import Parameter

from ..errors import DataError, SettingError
from ..report.text import Record, Section
from . import printing
from .options import Devices, Json, Set, parse_settings

if TYPE_CHECKING:  # so that --help imports no JAX
    from ..bench.workloads import Workload

MAX_CELLS = 2 * 10**9  # batch × length × units: the plain scan keeps some 50 bytes of each
NATIVE_GAIN = 1.2  # a device that has 16-bit products runs them at least so much faster
UNITS = (
    "ms: for a batch, the median of the repeats. per_s: sequences a second. step_us: microseconds "
    "for one time step of one layer. share: of the matrix products' rate on the devices used."
)

Sizes = Annotated[str | None, Parameter(group="Sizes to sweep, with commas")]


class Row(TypedDict):
    recipe: str
    batch: int
    length: int
    layers: list[int]
    scan: str
    devices: int
    train_ms: float
    infer_ms: float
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
    batch: Sizes = None,
    length: Sizes = None,
    width: Sizes = None,
    counts: Annotated[Sizes, Parameter("--devices")] = None,
    scan: str = "plain,tuned",
    tune: bool = False,
    set_: Set = None,
    plot: Path | None = None,
    profile: Path | None = None,
    as_json: Json = False,
    devices: Devices = Devices(),
) -> None:
    """Time training and inference on this device.

    For example:
      wearcast bench --batch 8,64,512 --scan tuned --plot sweep.png

    Args:
        results: Files of --json from other runs. It then times nothing, and sets them side by side.
        recipe: pca-blstm, blstm-time, blstm-freq, history or spectrum, with commas.
        batch: Sequences in a batch.
        length: Steps in a sequence.
        width: Units in each layer.
        counts: Counts of devices. Each is timed with the same batch (strong scaling), and with
            that batch on every device (weak scaling).
        scan: plain, tuned or both, with a comma.
        tune: Time the scan's layouts instead, and keep the fastest for training on this device.
        plot: Draw the sweep to this PNG, SVG or PDF file.
        profile: Keep a trace of each row in this folder, for Perfetto to open.
    """
    from ..bench import timing, tuning, workloads
    from ..outputs import check_outputs, make_folder
    from ..training.devices import all_devices

    sizes = _sizes("batch", batch), _sizes("length", length), _sizes("width", width)
    device_counts, known = _sizes("devices", counts), list(workloads.WORKLOADS)
    names = known[:1] if any(sizes) or counts else known
    if recipe:
        names = _choose("recipe", recipe, known)
    scans = _choose("scan", scan, ["plain", "tuned"])
    if plot:
        _choose("plot", plot.suffix, [".png", ".svg", ".pdf"])
    if tune and (results or plot or profile or counts):
        raise SettingError("`--tune` takes no results, `--plot`, `--profile` or `--devices`.")
    check_outputs([plot], results)
    if results:
        _show([_read(path) for path in results], plot, as_json)
        return

    result = timing.environment(devices.use(cache=False))  # the compile time is one of the figures
    if max(device_counts, default=1) > len(all_devices()):
        raise SettingError(f"`--devices` is {counts}, but JAX has {len(all_devices())} here.")
    settings = parse_settings(set_)
    chosen = [w for name in names for w in workloads.variations(name, *sizes, settings)]
    cells = max(w.recipe.batch * w.length * sum(w.recipe.layers) for w in chosen)
    if cells * max(device_counts, default=1) > MAX_CELLS:
        raise SettingError(
            f"batch × length × units may be at most {MAX_CELLS:,}. Choose smaller sizes."
        )

    if tune:
        rows = [row for workload in chosen for row in tuning.tune(_announced(workload))]
        if as_json:
            printing.as_json(result | {"layouts": rows})
        else:
            printing.sections([(f"{_name(result)}. Training now takes the layouts kept.", rows)])
        return

    rate = timing.product_rate()
    if devices.precision.endswith("16"):
        in_32_bits, rate = rate, timing.product_rate(devices.precision)
        result["emulated"] = rate < NATIVE_GAIN * in_32_bits
    rows, folder = [], profile and make_folder(profile)
    for workload in map(_announced, chosen):
        for name in scans:
            for scaled, count, scaling in workloads.scalings(workload, device_counts):
                row = timing.measure(scaled.changed(tuned=name == "tuned"), rate, count, folder)
                # The plain scan is the reference, so it has no mixed precision.
                mixed = name == "plain" and "emulated" in result
                precision = "float32" if mixed else devices.precision
                rows.append(row | {"precision": precision, "scaling": scaling})
    _show([result | {"product_gflops": rate / 1e9, "rows": rows}], plot, as_json)


def _announced(workload: "Workload") -> "Workload":
    printing.note(f"Timing {workload.recipe.name} at {workload.recipe.batch} × {workload.length}")
    return workload


def _read(path: Path) -> Record:
    import msgspec

    try:
        content = path.read_bytes()
        msgspec.json.decode(content, type=Result)
    except (OSError, msgspec.DecodeError) as error:
        raise DataError(f"{path} is no result of `wearcast bench --json`: {error}.") from error
    return msgspec.json.decode(content)


def _show(runs: list[Record], plot: Path | None, as_json: bool) -> None:
    if plot:
        from ..report import figures, speed_plots

        rows = [run["rows"] for run in runs]
        figures.save(speed_plots.sweep(rows, list(map(_name, runs))), plot)
    if as_json:
        printing.as_json(runs[0] if len(runs) == 1 else {"runs": runs})
        return
    printing.sections(section for run in runs for section in _tables(run))
    printing.say(f"\n{UNITS}")


def _name(run: Record) -> str:
    precision = run["precision"]
    if run.get("emulated"):
        precision += " (emulated: its products are no faster than float32's)"
    return f"{run['device']} ({run['processor']}), {precision}, JAX {run['versions'].get('jax')}"


def _tables(run: Record) -> list[Section]:
    """One table for training and one for inference, each without its keys' prefix."""

    def of_job(job: str, *left_out: str) -> list[Record]:
        return [
            {
                key.removeprefix(job): value
                for key, value in row.items()
                if not key.startswith(left_out)
            }
            for row in run["rows"]
        ]

    roof = f"{_name(run)}: matrix products run at {run['product_gflops']:.0f} GFLOP/s"
    return [
        (f"Training on {roof}", of_job("train_", "infer_")),
        ("Inference", of_job("infer_", "train_", "compile_s", "peak_mb")),
    ]


def _sizes(option: str, text: str | None) -> list[int]:
    parts = [part.strip() for part in text.split(",")] if text else []
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise SettingError(f"`--{option}` is {text!r}: give whole numbers from 1, with commas.")
    return list(map(int, parts))


def _choose(option: str, text: str, known: list[str]) -> list[str]:
    if not set(text.split(",")) <= set(known):
        raise SettingError(f"`--{option}` has {text!r}: choose from {', '.join(known)}.")
    return text.split(",")
