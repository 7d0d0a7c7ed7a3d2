"""Arguments and groups of options that several commands take."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ..data.options import (
    Format,
    Options,
    OutcomeOptions,
    RecordingOptions,
    TableOptions,
    given_options,
)
from ..errors import SettingError
from ..outputs import check_outputs
from . import printing

# The groups of `--help`, in their order. Options for every job come first, without a group.
FLEET, TABLE, OUTCOMES, RECORDINGS, FORMAT, DEVICES, CLUSTER = map(
    Group.create_ordered,
    [
        "For a fleet: remaining life",
        "For a fleet: its table",
        "For a fleet: failures and replacements",
        "For recordings of vibration",
        "For a file that is read wrongly",
        "For another device",
        "For several computers",
    ],
)
type ForFleet[T] = Annotated[T, Parameter(group=FLEET)]
type ForRecordings[T] = Annotated[T, Parameter(group=RECORDINGS)]

Data = Annotated[
    str, Parameter(help="FD001–FD004, spectraquest, a table, a recording, a folder or a manifest.")
]
Model = Annotated[Path, Parameter(help="A model file from train.")]
Json = Annotated[bool, Parameter("--json", help="Print the result as one JSON object.")]
Report = Annotated[Path | None, Parameter(help="Also write a self-contained HTML page.")]
Within = Annotated[
    ForFleet[float | None],
    Parameter(help="The horizon of p_fail, the chance of failure. Default: the model's."),
]
Level = Annotated[
    ForFleet[float | None], Parameter(help="The share that the interval holds. Default: 0.9.")
]
Seed = Annotated[int, Parameter(help="The same seed gives the same model.")]
Epochs = Annotated[int | None, Parameter(help="Passes over the data. Default: the recipe's.")]
Set = Annotated[
    list[str] | None,
    Parameter("--set", help="KEY=VALUE overrides a recipe's setting; may be repeated."),
]


def _flags(group: Group) -> Parameter:
    return Parameter(name="*", group=group, allow_leading_hyphen=True, show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data. Each option is declared in data/options.py."""

    table: Annotated[TableOptions, _flags(TABLE)] = TableOptions()
    outcomes: Annotated[OutcomeOptions, _flags(OUTCOMES)] = OutcomeOptions()
    recordings: Annotated[RecordingOptions, _flags(RECORDINGS)] = RecordingOptions()
    format: Annotated[Format, _flags(FORMAT)] = Format()

    def given(self) -> Options:
        """As keywords. A flag that takes a list may be repeated, and each may hold commas."""
        return {
            name: ",".join(value) if isinstance(value, tuple) else value
            for group in vars(self).values()
            for name, value in vars(group).items()
            if value is not None and value is not False and value != ()
        }

    def check_outputs(self, data: str, outputs: list[Path | None], *inputs: Path | None) -> None:
        """No output may replace one of the `inputs`, or any file that reading `data` opens."""
        from ..data.kinds import input_files

        if any(outputs):
            check_outputs(outputs, [*inputs, *input_files(data, self.given())])


@Parameter(name="*", group=DEVICES)
@dataclass(frozen=True, kw_only=True)
class Devices:
    device: str = "auto"
    """auto, cpu, gpu or tpu."""
    precision: str = "float32"
    """float32, tensorfloat32, bfloat16 or float16."""

    def use(self, cache: bool = True) -> str:
        from ..training import use_devices

        found = use_devices(self.device, self.precision, cache)
        printing.note(f"Using {found}")
        return found


@Parameter(name="*", group=CLUSTER)
@dataclass(frozen=True, kw_only=True)
class Cluster:
    coordinator: str | None = None
    """HOST:PORT of process 0."""
    processes: int = 1
    """How many take part."""
    process_id: int = 0
    """This one's number, from 0."""

    def joined(self) -> AbstractContextManager[None]:
        from ..training.cluster import cluster

        if self.coordinator:
            return cluster(self.coordinator, self.processes, self.process_id)
        if self.processes != 1 or self.process_id:
            raise SettingError("`--processes` and `--process-id` need `--coordinator HOST:PORT`.")
        return nullcontext()


def given(**options: object) -> dict[str, Any]:
    return given_options(options)


def parse_settings(pairs: list[str] | None, **shortcuts: object) -> dict[str, object]:
    settings = given(**shortcuts)
    for pair in pairs or ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or key in ("seed", "recipe"):
            raise SettingError(
                f"`--set` is {pair!r}: give a recipe's setting as KEY=VALUE, such as window=30."
            )
        settings[key.replace("-", "_")] = value
    return settings
