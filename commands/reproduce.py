"""The reproduce command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import printing
from .options import Devices, Json, Set, parse_settings


class Paper(StrEnum):
    rul = "rul"
    gearbox = "gearbox"


def reproduce(
    paper: Annotated[Paper, Argument(help="Which paper.")],
    out: Annotated[Path, Option(help="The folder for finished rows and plots.")] = Path(
        "wearcast-results"
    ),
    seeds: Annotated[int, Option(min=1, help="rul: how many seeds, from 0.")] = 3,
    epochs: Annotated[int | None, Option(help="Instead of the recipes'.")] = None,
    time_epochs: Annotated[
        int | None, Option(min=1, help="gearbox: for the time-domain rows but blstm-time at 80/20.")
    ] = None,
    set_: Set = None,
    as_json: Json = False,
    devices: Devices = Devices(),
) -> None:
    """Compute a paper's tables. Finished rows are kept, so it can be run again to resume."""
    from ..papers.ledger import Ledger

    devices.use()
    ledger, settings = Ledger(out, printing.note), parse_settings(set_, epochs=epochs)
    result, parts = (
        _rul(ledger, settings, seeds)
        if paper == Paper.rul
        else _gearbox(ledger, settings, time_epochs)
    )
    if as_json:
        printing.as_json(result)
    else:
        printing.sections(parts)
    printing.note(f"Saved the rows and the plot in {out}")


def _rul(ledger: Any, settings: dict[str, Any], seeds: int) -> tuple[dict, list]:
    from ..papers import pca_blstm as paper
    from ..report import figures, life_plots

    table_2, counts, runs = (
        paper.table_2(),
        paper.window_counts(),
        paper.runs(ledger, seeds, settings),
    )
    table_6 = paper.table_6(runs)
    figures.save(
        life_plots.paper_predictions(*paper.last_cycles(runs)),
        ledger.folder / "rul-predictions.png",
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


def _gearbox(ledger: Any, settings: dict[str, Any], time_epochs: int | None) -> tuple[dict, list]:
    from ..papers import gearbox as paper
    from ..report import figures, gear_plots

    runs = list(paper.runs(ledger, settings, time_epochs))
    table = paper.table(runs)
    figures.save(gear_plots.paper_roc(runs, paper.NETWORKS), ledger.folder / "gearbox-roc.png")
    title = (
        "SpectraQuest, not the paper's data; 2,000 windows, seed 0. The paper prints 0.9975 "
        "for blstm-time."
    )
    return {"rows": table}, [(title, table)]
