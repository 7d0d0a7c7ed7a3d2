"""The commands that write a model: train, and export."""

from pathlib import Path

from ..outputs import check_outputs
from . import printing
from .options import (
    Cluster,
    Data,
    Devices,
    Epochs,
    ForFleet,
    ForRecordings,
    Json,
    Model,
    Reading,
    Seed,
    Set,
    given,
    parse_settings,
)


def train(
    data: Data,
    /,
    *,
    out: Path,
    recipe: str | None = None,
    seed: Seed = 0,
    epochs: Epochs = None,
    cap: ForFleet[float | None] = None,
    within: ForFleet[float | None] = None,
    set_: Set = None,
    healthy: ForRecordings[str | None] = None,
    resume: bool = False,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
    cluster: Cluster = Cluster(),
) -> None:
    """Train a model on a fleet's table or on labelled recordings.

    For example:
      wearcast train readings.csv --failures failures.csv --out pumps.safetensors
      wearcast train recordings/ --healthy good --out gears.safetensors
      wearcast train readings.csv --recipe health --out normal.safetensors

    Args:
        out: The model file to write.
        recipe: For tables, history (default), pca-blstm, blstm or lstm.
            For recordings, spectrum (default), blstm-time, lstm-time, blstm-freq or lstm-freq.
            For either, without failures or faults to learn from, health.
        cap: The longest remaining life to tell apart.
        within: The horizon that matters most. The model takes it as its default for p_fail.
        healthy: The class of a sound gearbox.
        resume: Go on from OUT.checkpoint.
    """
    from ..models import model_file
    from ..train import train
    from ..training import Run
    from ..training.devices import is_writer
    from ..training.mesh import make_mesh, meet
    from .jobs import recipe_for, show_model

    with cluster.joined():
        devices.use()
        meet(make_mesh(1, 1))  # the other machines, before reading lets them drift apart
        settings = parse_settings(set_, epochs=epochs, cap=cap, within=within)
        chosen = recipe_for(data, reading, recipe, settings)
        checkpoint = out.with_name(out.name + ".checkpoint")
        if is_writer():
            reading.check_outputs(data, [out, checkpoint])
        if resume and not checkpoint.exists():
            printing.note(f"There is no {checkpoint}, so training starts from the beginning.")

        run = Run(checkpoint, resume, progress=is_writer())
        model = train(chosen, data, seed, run, **reading.given(), **given(healthy=healthy))

    if is_writer():
        model_file.save(out, model)
        checkpoint.unlink(missing_ok=True)
        show_model(model, as_json, ("task", "format_version", "data_hash", "settings"))
        printing.note(f"Saved {out}")


def export(model: Model, /, *, out: Path, level: float = 0.9) -> None:
    """Write a model of a fleet as ONNX, from raw readings to its answer.

    For example:
      wearcast export pumps.safetensors --out pumps.onnx

    Args:
        out: The ONNX file to write.
        level: The level of the interval in the graph.
    """
    from ..models.export import to_onnx
    from .jobs import load

    check_outputs([out], [model])
    method = load(model)
    printing.save(out, to_onnx(method, level))
    columns = ", ".join(method.describe()["columns"])
    printing.note(f"Its input `rows` is float64 (batch, time, columns): the age, {columns}.")
