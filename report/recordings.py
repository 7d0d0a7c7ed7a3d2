"""Verdicts on recordings and their scores, for the terminal and as pages."""

from ..eval import Evaluation
from ..gearbox.evaluation import windows
from ..gearbox.method import DiagnosisMethod
from ..gearbox.verdicts import Verdicts
from ..models.method import Figures
from .pages import DETAILED, render
from .tables import chance, pick
from .text import Section
from .view import View


def predictions(
    model: DiagnosisMethod, verdicts: Verdicts, most: int | None = None
) -> list[Section]:
    rows = [
        row | {key: chance(row[key]) for key in ("probability", "p_fault") if key in row}
        for row in verdicts.table[:most].to_dict("records")
    ]
    return [(model.held_out["protocol"], [row | {"note": row.pop("note")} for row in rows])]


def prediction_page(model: DiagnosisMethod, verdicts: Verdicts, source: str) -> str:
    from . import figures, gear_plots

    ((lead, rows),) = predictions(model, verdicts)
    heard = [each for each in verdicts.diagnoses if len(each.survey.values)]
    details = [
        (
            f"{each.recording.path}: {each.label or 'no verdict'}",
            each.note,
            figures.data_url(gear_plots.recording(model, each.survey, each.label is not None)),
        )
        for each in sorted(heard, key=lambda each: each.label == model.healthy)[:DETAILED]
    ]
    counts = {"recordings": len(rows), "without a verdict": verdicts.table["label"].isna().sum()}
    content = {"counts": counts, "lead": lead, "sections": [("Verdicts", rows)], "details": details}
    return render("page.html", "Gearbox report", model, source, (), **content)


def evaluation(f: Figures) -> list[Section]:
    matrix = [
        {"true": name}
        | {f"→ {other}": n for other, n in zip(f["classes"], row, strict=True)}
        | {"auc": f["auc"].get(name)}
        for name, row in zip(f["classes"], f["confusion"], strict=True)
    ]
    return [
        (
            f"Protocol: {f['protocol']}",
            pick(f, "windows", "accuracy", "precision", "recall", "f_measure", "brier"),
        ),
        (
            "Recordings; one without a verdict counts as wrong",
            pick(f, "recordings", "recording_accuracy", "no_verdict"),
        ),
        ("Confusion matrix of the windows", matrix),
        (f"In training: {f['training']}", []),
    ]


def evaluation_page(model: DiagnosisMethod, result: Evaluation, source: str) -> str:
    from . import figures, gear_plots, life_plots

    plots = [
        gear_plots.accuracy(*windows(result.rows), model.classes),
        life_plots.training(model.curves),
    ]
    content = {"plots": map(figures.data_url, plots), "sections": evaluation(result.figures)}
    return render("page.html", "Evaluation", model, source, (), **content)


VIEW = View(predictions, prediction_page, evaluation, evaluation_page)
