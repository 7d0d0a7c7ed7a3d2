"""The demo command: the main jobs, on simulated data."""

from pathlib import Path

from . import printing
from .options import Devices, Epochs
from .predict import predict
from .train import train


def demo(
    *, out: Path = Path("wearcast-demo"), epochs: Epochs = None, devices: Devices = Devices()
) -> None:
    """Diagnose and watch simulated gearboxes, and draw up a work list for a simulated fleet.

    Args:
        out: The folder for its files.
    """
    from ..data import simulate
    from ..data.simulate.gears import drifting_files
    from ..outputs import make_folder, write_atomically

    for name, content in (simulate.files() | drifting_files()).items():
        make_folder((out / name).parent)
        write_atomically(out / name, content)
    gears, engines = out / "gearbox.safetensors", out / "fleet.safetensors"
    running = str(out / "simulated-running.csv")

    printing.note("1. A simulated gearbox: train on four speeds, then diagnose at another.")
    train(str(out / "simulated-gears"), out=gears, epochs=epochs, devices=devices)
    printing.say("")
    predict(gears, str(out / "simulated-new-gears"), report=out / "gearbox.html", devices=devices)
    printing.say("")
    printing.note("2. No faults to learn from: learn normal running, then watch three gearboxes.")
    normal, watched = (str(out / f"simulated-{name}-gearboxes") for name in ("normal", "watched"))
    train(normal, out=out / "health.safetensors", recipe="health", devices=devices)
    printing.say("")
    predict(out / "health.safetensors", watched, report=out / "health.html", devices=devices)
    printing.say("")
    printing.note("3. A simulated fleet: train on engines that failed, then plan for running ones.")
    train(str(out / "simulated-failed.csv"), out=engines, epochs=epochs, devices=devices)
    printing.say("")
    predict(
        engines,
        running,
        out=out / "ranking.csv",
        report=out / "report.html",
        cost_ratio=10,
        devices=devices,
    )
    printing.note(f"All of this data is simulated. Open {out / 'report.html'} in a browser.")
