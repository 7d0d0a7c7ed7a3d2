"""The demo command: the main jobs, on simulated data."""

from pathlib import Path
from typing import Any

from ..data.options import OutcomeOptions
from . import printing
from .options import Devices, Epochs, Reading
from .predict import predict
from .train import train


def demo(
    *, out: Path = Path("wearcast-demo"), epochs: Epochs = None, devices: Devices = Devices()
) -> None:
    """Diagnose and watch simulated gearboxes, and plan for simulated fleets.

    For example:
      wearcast demo --out my-demo

    Args:
        out: The folder for its files.
    """
    from ..data import simulate
    from ..data.simulate.gears import drifting_files
    from ..outputs import make_folder, write_atomically

    for name, content in (simulate.files() | drifting_files()).items():
        make_folder((out / name).parent)
        write_atomically(out / name, content)

    def train_and_predict(
        job: str, known: str, new: str, reading: Reading = Reading(), **question: Any
    ) -> None:
        model, recipe = out / f"{job}.safetensors", "health" if job == "health" else None
        passes = None if recipe else epochs  # health has no network
        train(
            f"{out}/simulated-{known}",
            out=model,
            recipe=recipe,
            epochs=passes,
            reading=reading,
            devices=devices,
        )
        printing.say("")
        predict(model, f"{out}/simulated-{new}", devices=devices, **question)
        printing.say("")

    printing.note("1. A simulated gearbox: train on four speeds, then diagnose at another.")
    train_and_predict("gearbox", "gears", "new-gears", report=out / "gearbox.html")
    printing.note("2. No faults to learn from: learn normal running, then watch three gearboxes.")
    train_and_predict("health", "normal-gearboxes", "watched-gearboxes", report=out / "health.html")
    printing.note("3. A simulated fleet: train on engines that failed, then plan for running ones.")
    report, ranking = out / "report.html", out / "ranking.csv"
    train_and_predict(
        "fleet", "failed.csv", "running.csv", report=report, out=ranking, cost_ratio=10
    )
    printing.note("4. No failure yet: when will each filter's pressure drop reach 500 Pa?")
    reading = Reading(outcomes=OutcomeOptions(fails_at="drop>=500"))
    train_and_predict("filters", "filters.csv", "filters.csv", reading, report=out / "filters.html")
    printing.note(f"All of this data is simulated. Open {report} in a browser.")
