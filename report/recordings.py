"""Verdicts on recordings and their scores, for the terminal and as pages."""

from collections import Counter
from functools import partial

from ..data.vibration.closeup import Closeup
from ..data.vibration.reading import Selection
from ..eval import Evaluation
from ..gearbox.evaluation import windows
from ..gearbox.method import DiagnosisMethod
from ..gearbox.verdict import Diagnosis, Verdicts
from ..gearbox.walk import walk
from ..models.method import Figures
from .pages import render
from .recording_facts import CLOSEUPS, findings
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
    # The notes say this in words, and the table is wide enough.
    rows = [{key: row[key] for key in row if key not in ("status", "since")} for row in rows]
    return [(model.held_out["protocol"], [row | {"note": row.pop("note")} for row in rows])]


def prediction_page(model: DiagnosisMethod, verdicts: Verdicts, source: str) -> str:
    ((lead, rows),), diagnoses = predictions(model, verdicts), verdicts.diagnoses
    order = sorted(range(len(rows)), key=lambda k: diagnoses[k].rank)
    heard = [diagnoses[k] for k in order if len(diagnoses[k].stats.starts)]
    labels, statuses = (
        Counter(getattr(diagnoses[k], key) for k in order) for key in ("label", "status")
    )
    counts = {"recordings": len(rows)}
    if model.healthy:
        counts |= {
            "with a fault": statuses["fault"],
            "abnormal, of an unknown kind": statuses["abnormal"],
        }
    counts["without a verdict"] = statuses["unsure"]
    counts |= {f"“{label}”": count for label, count in labels.items() if label is not None}
    content = {
        "counts": counts,
        "lead": lead,
        "sections": [("Verdicts, the worst first", [rows[k] for k in order])],
        "details": [_detail(model, verdicts.selection, each) for each in heard[:CLOSEUPS]],
    }
    return render("recordings.html", "Gearbox report", model, source, (), **content)


def _detail(model: DiagnosisMethod, selection: Selection, each: Diagnosis) -> tuple[str, str, str]:
    """A heading, a note and the plots."""
    from . import closeup_plots, figures, gear_plots

    signal, framing = model.open(each.recording, selection.channels), model.framing
    span = each.stats.span(each.part, framing.window)
    near = Closeup.of(signal, framing, each.recording.rpm, selection.orders, span)
    healthy = model.safeguards.healthy if model.safeguards else None
    over_time = partial(gear_plots.over_time, model=model, stats=each.stats)
    reference = healthy.reference if healthy else None
    figure = closeup_plots.closeup(near, each.channel, each.levels, reference, over_time)
    note = "; ".join(filter(None, [f"channel {each.channel_name}", each.note, findings(near)]))
    verdict = each.label or ("abnormal" if each.status == "abnormal" else "no verdict")
    return f"{each.recording.path}: {verdict}", note, figures.data_url(figure)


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


VIEW = View(predictions, prediction_page, evaluation, evaluation_page, walk=walk)
