"""The pages of diagnosis: a verdict on each recording, and the scores of a model."""

from collections import Counter
from functools import partial

import numpy as np

from ..data.vibration.reading import Selection
from ..eval import Evaluation
from ..features.closeup import Closeup
from ..gearbox.evaluation import windows
from ..gearbox.method import DiagnosisMethod
from ..gearbox.orders import judge_orders
from ..gearbox.verdict import ANOTHER_MACHINE, Diagnosis, Verdicts
from ..gearbox.walk import walk
from . import closeups
from .charts import Chart, curve, roc_chart, training_chart
from .page import Page, Plots, View
from .text import chance, count, pick, tally

CLASSES_SHOWN = 3  # of a recording: the likeliest
TONES = {"fault": "now", "abnormal": "now", "unsure": "check"}
COUNTED_AS = {
    "fault": "with a fault",
    "abnormal": "abnormal, of an unknown kind",
    "unsure": "without a verdict",
    "healthy": "healthy",
}


def predictions(model: DiagnosisMethod, verdicts: Verdicts, most: int | None = None) -> Page:
    ranked = sorted(
        zip(verdicts.diagnoses, verdicts.table.to_dict("records"), strict=True),
        key=lambda pair: pair[0].rank,
    )
    rows = []
    for diagnosis, row in ranked[:most]:
        row |= {
            key: chance(row[key]) for key in ("probability", "p_fault", "p_order") if key in row
        }
        if diagnosis.recording.date is not None:
            row["date"] = diagnosis.recording.date
        row |= {"note": row.pop("note"), "_tone": TONES.get(row["status"], "")}
        if len(diagnosis.stats.starts):
            row["_plots"] = partial(_plots, model, verdicts.selection, diagnosis)
        rows.append(row)

    # A model that knows no healthy class cannot say what is a fault, so its classes are counted.
    counts = Counter(
        COUNTED_AS[each.status] if model.healthy or not each.label else f"“{each.label}”"
        for each, _ in ranked
    )
    verdict = [tally(counts, "recording"), model.held_out["protocol"]]
    if ANOTHER_MACHINE in verdicts.diagnoses[0].note:
        verdict.insert(1, f"{ANOTHER_MACHINE.capitalize()}.")
    return Page("Gearbox report", verdict, [("The worst first", rows)], counts=counts)


def _plots(model: DiagnosisMethod, selection: Selection, each: Diagnosis) -> Plots:
    signal, framing = model.open(each.recording, selection.channels), model.framing
    span = each.stats.span(each.part, framing.window)
    near = Closeup.of(signal, framing, each.recording.rpm, span)
    orders, seconds = selection.orders, (framing.time(span[0]), framing.time(span[1]))
    by_orders = judge_orders(signal, each.recording.rpm, orders, seconds) if orders else None
    healthy = model.safeguards and model.safeguards.healthy
    reference = healthy.reference if healthy else None
    charts, note = closeups.plots(
        near, each.channel, each.channel_name, each.levels, orders, by_orders, reference
    )

    p = model.window_temperature.probabilities(each.stats.values)
    time = (each.stats.starts + framing.window / 2) * framing.time(1)
    likeliest = np.argsort(-p.mean(axis=0))[:CLASSES_SHOWN]
    lines = [curve(model.classes[k], time, p[:, k]) for k in likeliest]
    over_time = Chart("Each window's classes", framing.time_unit, "probability", lines, (0, 1))
    return [*charts, over_time], note


def scores(model: DiagnosisMethod, result: Evaluation) -> Page:
    f, classes = result.figures, model.classes
    right = round(f["recording_accuracy"] * f["recordings"])
    by_guessing = result.rows.drop_duplicates("recording")["true"].value_counts().max()
    verdict = [
        f"{'Beats' if right > by_guessing else 'Does not beat'} guessing: it names {right:,} of "
        f"{count(f['recordings'], 'recording')} right, and always naming the commonest class "
        f"gets {by_guessing:,}.",
        f"Of the others, {f['recordings'] - right - f['no_verdict']:,} got a wrong class and "
        f"{f['no_verdict']:,} no verdict.",
        f"In training: {f['training']}",
    ]
    matrix = [
        {"true": name}
        | {f"→ {other}": windows for other, windows in zip(classes, row, strict=True)}
        | {"auc": f["auc"].get(name)}
        for name, row in zip(classes, f["confusion"], strict=True)
    ]
    tables = [
        ("Recordings", pick(f, "recordings recording_accuracy no_verdict")),
        (
            f"Protocol: {f['protocol']}",
            pick(f, "windows accuracy precision recall f_measure brier"),
        ),
        ("Confusion matrix of the windows; each column is a predicted class", matrix),
    ]
    true, p = windows(result.rows)
    roc = roc_chart(
        {name: (true == k, p[:, k]) for k, name in enumerate(classes) if name in f["auc"]}
    )
    return Page("Evaluation", verdict, tables, [roc, *training_chart(model.curves)])


VIEW = View(predictions, scores, walk)
