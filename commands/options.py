"""Arguments and groups of options that several commands take."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import SettingError
from . import printing

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="FD001–FD004, spectraquest, a table, a recording, a folder or a manifest.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file from train.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Report = Annotated[Path | None, Option(help="Also write a self-contained HTML page.")]
Within = Annotated[float | None, Option(help="p_fail's horizon. Default: a quarter of the cap.")]
Level = Annotated[float | None, Option(help="The interval's level. Default: 0.9.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a recipe's setting; may be repeated."),
]


def _in(panel: str, help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel=panel)


@dataclass(frozen=True)
class Reading:
    unit: Annotated[str | None, _in("Tables", "The column that names the unit.")] = None
    time: Annotated[str | None, _in("Tables", "The column of cycles, hours or dates.")] = None
    failed: Annotated[str | None, _in("Tables", "The column that is 1 on the row of failure.")] = (
        None
    )
    rul: Annotated[str | None, _in("Tables", "The column of true remaining life.")] = None
    all_failed: Annotated[
        bool, _in("Tables", "Each unit's last row is its failure.", "--all-failed")
    ] = False
    restarts: Annotated[
        bool, _in("Tables", "A time that falls starts a new life.", "--restarts")
    ] = False
    settings: Annotated[
        str | None, _in("Tables", "Columns of operating settings, with commas.")
    ] = None
    ignore: Annotated[str | None, _in("Tables", "Columns to leave out.")] = None
    keep: Annotated[str | None, _in("Tables", "Columns to take as sensors whatever they hold.")] = (
        None
    )
    channels: Annotated[
        str | None, _in("Recordings", "Channels by name, pattern or number from 1.")
    ] = None
    rate: Annotated[
        float | None, _in("Recordings", "Samples a second, if the files do not say.")
    ] = None
    missing: Annotated[
        str | None, _in("File format", "Tokens for a missing value, with commas.")
    ] = None
    decimal: Annotated[
        str | None, _in("File format", "The decimal mark, where it is ambiguous.")
    ] = None
    date_format: Annotated[str | None, _in("File format", "Such as %d.%m.%Y.")] = None
    encoding: Annotated[str | None, _in("File format", "If not UTF-8: cp1252, utf-16, gbk, …")] = (
        None
    )
    sheet: Annotated[str | None, _in("File format", "The sheet of a workbook.")] = None

    def given(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in asdict(self).items()
            if value is not None and value is not False
        }


@dataclass(frozen=True)
class Devices:
    device: Annotated[str, _in("Devices", "auto, cpu, gpu or tpu.")] = "auto"
    precision: Annotated[
        str, _in("Devices", "Of products: float32, tensorfloat32 or bfloat16.")
    ] = "float32"

    def use(self, cache: bool = True) -> str:
        from ..training import use_devices

        found = use_devices(self.device, self.precision, cache)
        printing.note(f"Using {found}")
        return found


@dataclass(frozen=True)
class Cluster:
    coordinator: Annotated[str | None, _in("Several machines", "HOST:PORT of process 0.")] = None
    processes: Annotated[int, _in("Several machines", "How many take part.")] = 1
    process_id: Annotated[int, _in("Several machines", "This one's number, from 0.")] = 0

    def join(self) -> None:
        from ..training import join_cluster

        if self.coordinator:
            join_cluster(self.coordinator, self.processes, self.process_id)
        elif self.processes != 1 or self.process_id:
            raise SettingError("--processes and --process-id need --coordinator HOST:PORT.")


def parse_settings(pairs: list[str] | None, **shortcuts: Any) -> dict[str, Any]:
    settings = {key: value for key, value in shortcuts.items() if value is not None}
    for pair in pairs or ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or key in ("seed", "recipe"):
            raise SettingError(
                f"--set {pair}: give a recipe's setting as KEY=VALUE, such as window=30."
            )
        settings[key.replace("-", "_")] = value
    return settings
