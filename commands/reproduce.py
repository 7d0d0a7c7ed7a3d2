"""The reproduce command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from . import printing
from .options import Devices, Epochs, Json, Set, parse_settings

POSITIVE = Parameter(validator=validators.Number(gte=1))
WINDOWS = "FD003 has {windows} windows of 50; one fewer an engine gives {one_fewer_each}."
TABLE_6 = "Table 6: FD003, capped at 140; mean and deviation over {} seeds; the score is a mean"
GEARBOX_TABLE = (
    "SpectraQuest, not the paper's data; 2,000 windows, seed 0. The paper prints 0.9975 for "
    "blstm-time."
)


def reproduce(
    paper: Literal["rul", "gearbox"],
    /,
    *,
    out: Path = Path("wearcast-results"),
    seeds: Annotated[int, POSITIVE] = 3,
    epochs: Epochs = None,
    time_epochs: Annotated[int | None, POSITIVE] = None,
    set_: Set = None,
    as_json: Json = False,
    devices: Devices = Devices(),
) -> None:
    """Compute a paper's tables. Finished rows are kept, so it can be run again to resume.

    For example:
      wearcast reproduce rul --seeds 1 --epochs 5

    Args:
        paper: Which paper.
        out: The folder for finished rows and plots.
        seeds: For rul, how many seeds, from 0.
        time_epochs: For gearbox, the epochs of the time-domain rows, which are slow.
    """
    from ..papers import gearbox, pca_blstm
    from ..papers.ledger import Ledger
    from ..report import figures

    devices.use()
    ledger, settings = Ledger(out, printing.note), parse_settings(set_, epochs=epochs)
    if paper == "rul":
        table_2, counts = pca_blstm.table_2(), pca_blstm.window_counts()
        runs = pca_blstm.runs(ledger, seeds, settings)
        result: dict = {"table_2": table_2, "table_6": pca_blstm.table_6(runs), **counts}
        figure, name = figures.paper_predictions(*pca_blstm.last_cycles(runs)), "rul-predictions"
        eigenvalues = [
            row | {key: f"{row[key]:8.2f}" for key in ("printed", "eigenvalue")} for row in table_2
        ]
        tables: dict[str, list] = {
            "Table 2: eigenvalues of the scatter matrix of FD003's training rows": eigenvalues,
            WINDOWS.format(**counts): [],
            TABLE_6.format(seeds): result["table_6"],
        }
    else:
        results = list(gearbox.runs(ledger, settings, time_epochs))
        result = {"rows": gearbox.table(results)}
        figure, name = figures.paper_roc(results, gearbox.NETWORKS), "gearbox-roc"
        tables = {GEARBOX_TABLE: result["rows"]}
    figures.save(figure, out / f"{name}.png")
    printing.result(result, tables.items(), as_json)
    printing.note(f"Saved the rows and the plot in {out}")
