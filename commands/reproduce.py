"""The reproduce command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from ..report.text import Record, Section
from . import printing
from .options import Devices, Epochs, Json, Set, parse_settings

POSITIVE = Parameter(validator=validators.Number(gte=1))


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

    Args:
        paper: Which paper.
        out: The folder for finished rows and plots.
        seeds: For rul, how many seeds, from 0.
        time_epochs: For gearbox, the epochs of the time-domain rows, which are slow.
    """
    devices.use()
    settings = parse_settings(set_, epochs=epochs)
    result, parts = (
        _rul(out, settings, seeds) if paper == "rul" else _gearbox(out, settings, time_epochs)
    )
    printing.result(result, parts, as_json)
    printing.note(f"Saved the rows and the plot in {out}")


def _rul(out: Path, settings: Record, seeds: int) -> tuple[Record, list[Section]]:
    from ..papers import pca_blstm as paper
    from ..papers.ledger import Ledger
    from ..report import figures

    table_2, counts, runs = (
        paper.table_2(),
        paper.window_counts(),
        paper.runs(Ledger(out, printing.note), seeds, settings),
    )
    table_6 = paper.table_6(runs)
    figures.save(
        figures.paper_predictions(*paper.last_cycles(runs)),
        out / "rul-predictions.png",
    )
    shown = [
        row | {key: f"{row[key]:8.2f}" for key in ("printed", "eigenvalue")} for row in table_2
    ]
    return {"table_2": table_2, "table_6": table_6, **counts}, [
        ("Table 2: eigenvalues of the scatter matrix of FD003's training rows", shown),
        (
            (
                f"FD003 has {counts['windows']} windows of 50; one fewer an engine gives "
                f"{counts['one_fewer_each']}."
            ),
            [],
        ),
        (
            (
                f"Table 6: FD003, capped at 140; mean and deviation over {seeds} seeds; the "
                "score is a mean"
            ),
            table_6,
        ),
    ]


def _gearbox(out: Path, settings: Record, time_epochs: int | None) -> tuple[Record, list[Section]]:
    from ..papers import gearbox as paper
    from ..papers.ledger import Ledger
    from ..report import figures

    runs = list(paper.runs(Ledger(out, printing.note), settings, time_epochs))
    table = paper.table(runs)
    figures.save(figures.paper_roc(runs, paper.NETWORKS), out / "gearbox-roc.png")
    title = (
        "SpectraQuest, not the paper's data; 2,000 windows, seed 0. The paper prints 0.9975 "
        "for blstm-time."
    )
    return {"rows": table}, [(title, table)]
