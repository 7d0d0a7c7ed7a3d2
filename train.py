"""The train command. `python train.py …` is `wearcast train …`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wearcast.commands import printing, summaries
from wearcast.commands.options import Cluster, Data, Devices, Json, Reading, Set, parse_settings
from wearcast.commands.program import run


def train(
    data: Data,
    out: Annotated[Path, Option(help="The model file to write.")],
    recipe: Annotated[
        str | None,
        Option(
            help="For tables: history (default), pca-blstm, blstm, lstm. For recordings: "
            "spectrum (default), blstm-time, lstm-time, blstm-freq, lstm-freq."
        ),
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = 0,
    epochs: Annotated[int | None, Option(help="Instead of the recipe's.")] = None,
    cap: Annotated[float | None, Option(help="The longest remaining life to tell apart.")] = None,
    set_: Set = None,
    healthy: Annotated[str | None, Option(help="The class of a sound gearbox.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from OUT.checkpoint.")] = False,
    as_json: Json = False,
    reading: Reading = Reading(),
    devices: Devices = Devices(),
    cluster: Cluster = Cluster(),
) -> None:
    """Train a model on a fleet's table or on labelled recordings."""
    from wearcast.commands.tasks import estimator_for, input_files
    from wearcast.outputs import check_outputs
    from wearcast.training import Run
    from wearcast.training.devices import is_writer

    cluster.join()
    devices.use()
    settings = parse_settings(set_, epochs=epochs, cap=cap)
    model = estimator_for(data, recipe, reading)(recipe, seed, **settings)

    checkpoint = out.with_name(out.name + ".checkpoint")
    if is_writer():
        check_outputs([out, checkpoint], input_files(data, reading))
    if resume and not checkpoint.exists():
        printing.note(f"There is no {checkpoint}, so training starts from the beginning.")

    options = reading.given() | ({"healthy": healthy} if healthy else {})
    model.fit(data, run=Run(checkpoint, resume, progress=is_writer()), **options)

    if is_writer():
        model.save(out)
        checkpoint.unlink(missing_ok=True)
        summaries.show_model(model, as_json, ("task", "format_version", "data_hash", "settings"))
        printing.note(f"Saved {out}")


if __name__ == "__main__":
    run({"train": train})
