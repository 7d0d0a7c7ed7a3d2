"""The HTML report: one file, with no script and nothing to fetch."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from . import tables
from .text import as_cells, visible

DETAILED = 24  # units or recordings that get plots


def fleet(model: Any, fleet: Any, table: Any, question: dict[str, float]) -> str:
    """`table` is the model's ranking of the fleet, if it is already at hand."""
    from ..rul.notes import drift
    from . import figures, life_plots

    fitted = model.fitted_
    table = model.predict(fleet, **question) if table is None else table
    # A unit that has already failed needs no decision, so it goes to the end.
    gone = table["unit"].isin(fleet.units[fleet.current][fleet.ends_in_failure[fleet.current]])
    table, gone = table.iloc[np.argsort(gone, kind="stable")], np.sort(gone)
    title, rows = tables.predictions(model, table, question.get("level", 0.9))
    shares = 100 * table[["lower", "rul", "upper"]].to_numpy() / fitted.cap
    risks = np.select(
        [gone, table["p_fail"] >= 0.5, table["p_fail"] >= 0.05], ["gone", "high", "some"], "low"
    )
    current = dict(zip(fleet.units[fleet.current], fleet.current, strict=True))
    details = []
    for row in rows[:DETAILED]:
        own = fleet.lives([current[row["unit"]]])
        forecast = model.predict(own, every_cycle=True, **question)
        figure = life_plots.unit_history(
            forecast, drift(fitted, own), fitted.cap, fitted.schema.clock.unit
        )
        details.append(
            (
                f"{row['unit']}: {row['rul']} {fitted.schema.clock.unit} left",
                row["note"],
                figures.data_url(figure),
            )
        )
    counts = {"units": len(rows)} | ({"already failed": gone.sum()} if gone.any() else {})
    if table["p_fail"].notna().any():
        horizon = f"{table['within'].iloc[0]:g} {fitted.schema.clock.unit}"
        counts[f"likely to fail within {horizon}"] = np.count_nonzero(risks == "high")
        counts["at some risk (5% or more)"] = np.count_nonzero(risks == "some")
    counts["with a note"] = (table["note"] != "").sum()
    ranking = list(zip(rows, shares.round(1).tolist(), risks, strict=True))
    return _page(
        "Fleet report",
        model,
        fleet.origin.source,
        counts=counts,
        lead=title,
        ranking=ranking,
        details=details,
        notes=fleet.origin.notes,
    )


def recordings(model: Any, diagnoses: list[Any], source: str) -> str:
    from . import figures, gear_plots

    fitted = model.fitted_
    lead, rows = tables.predictions(model, model.table(diagnoses), 0)
    heard = [own for own in diagnoses if len(own.survey.values)]
    details = [
        (
            f"{own.recording.path}: {own.label or 'no verdict'}",
            own.note,
            figures.data_url(gear_plots.recording(fitted, own.survey, own.label is not None)),
        )
        for own in sorted(heard, key=lambda own: own.label == fitted.healthy)[:DETAILED]
    ]
    counts = {
        "recordings": len(rows),
        "without a verdict": sum(own.label is None for own in diagnoses),
    }
    return _page(
        "Gearbox report",
        model,
        source,
        counts=counts,
        lead=lead,
        sections=[("Verdicts", rows)],
        details=details,
    )


def evaluation(model: Any, result: Any, source: str) -> str:
    from . import figures, life_plots

    fitted = model.fitted_
    if model.TASK == "rul":
        plots = [
            life_plots.accuracy(result.rows, result.figures, fitted.schema.clock.unit),
            life_plots.training(fitted.curves, fitted.pca),
        ]
    else:
        from . import gear_plots

        plots = [
            gear_plots.accuracy(result.true, result.probabilities, fitted.classes),
            life_plots.training(fitted.curves),
        ]
    sections = tables.evaluation(model.TASK, result.figures)
    return _page("Evaluation", model, source, plots=map(figures.data_url, plots), sections=sections)


def _page(title: str, model: Any, source: str, notes: tuple[str, ...] = (), **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    facts = model.describe()
    return environment.get_template("page.html").render(
        title=title,
        source=Path(source).name,
        about=tables.model(facts),
        notes=[*notes, *facts["notes"]],
        as_cells=as_cells,
        **content,
    )
