"""The demo command: the main jobs, on simulated data."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from . import printing
from .options import Devices
from .predict import predict


def demo(train: Callable[..., None]) -> Callable[..., None]:
    """train.py imports this package, so its command is handed in."""

    def command(
        out: Annotated[Path, Option(help="The folder for its files.")] = Path("wearcast-demo"),
        epochs: Annotated[int | None, Option(help="Instead of the recipes'.")] = None,
        devices: Devices = Devices(),
    ) -> None:
        """Diagnose a simulated gearbox and rank a simulated fleet."""
        from ..data import simulate
        from ..outputs import make_folder, write_atomically

        files = simulate.files()
        for name, content in files.items():
            make_folder((out / name).parent)
            write_atomically(out / name, content)
        gears, engines = out / "gearbox.safetensors", out / "fleet.safetensors"
        running = str(out / "simulated-running.csv")

        printing.note("1. A simulated gearbox: train on four speeds, then diagnose at another.")
        train(str(out / "simulated-gears"), gears, epochs=epochs, devices=devices)
        print()
        predict(
            gears, str(out / "simulated-new-gears"), report=out / "gearbox.html", devices=devices
        )
        print()
        printing.note("2. A simulated fleet: train on engines that failed, then rank running ones.")
        train(str(out / "simulated-failed.csv"), engines, epochs=epochs, devices=devices)
        print()
        predict(engines, running, out / "ranking.csv", out / "report.html", devices=devices)
        printing.note(f"All of this data is simulated. Open {out / 'report.html'} in a browser.")

    return command
