"""The pages of `health`: scores and alarms, and how well they tell faults from normal running."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from ..data.vibration.framing import length_at
from ..data.vibration.window_stats import Levels
from ..eval import Evaluation
from ..features.closeup import Closeup
from ..health.alarms import DRIVERS
from ..health.method import Health
from ..health.tables import Watchlist, by_orders, urgency
from ..models.status import FAILED, REPLACED, SILENT
from . import closeups
from .charts import Chart, Line, curve, roc_chart, time_label
from .page import Page, Plots, View
from .text import Record, count, moment

LEAST_SCORE = 0.01  # that a plot tells apart, since its scale is logarithmic
COUNTED_AS = {
    "now": "in alarm",
    "check": "without a score",
    "": "without an alarm",
}


def predictions(model: Health, result: Watchlist, most: int | None = None) -> Page:
    table = result.table.assign(row=result.rows)
    if result.data.selection and not result.every_cycle:
        table = table.iloc[np.argsort(-urgency(table["score"].to_numpy()), kind="stable")]
    status = table["status"] if "status" in table else pd.Series("", table.index)
    cases = [
        status.isin([SILENT, REPLACED, FAILED]),
        table["alarm"] | (status == "fault"),
        table["score"].isna(),
    ]
    table["_tone"] = np.select(cases, [status, "now", "check"], "")
    rows = []
    for row in table[:most].to_dict("records"):
        place, score = row.pop("row"), row["score"]
        # A recording without a score has no samples to draw.
        if not (result.data.selection and np.isnan(score)):
            row["_plots"] = partial(_plots, model, result, place, row)
        rows.append(
            row
            | {key: moment(row[key]) for key in ("time", "since") if key in row}
            # The score is cut and not rounded, so that only an alarm shows 1.00.
            | {"score": "" if np.isnan(score) else f"{np.floor(100 * score) / 100:.2f}"}
            | {"alarm": "ALARM" if row["alarm"] else ""}
        )
        rows[-1]["note"] = rows[-1].pop("note")  # it comes last

    noun = "row" if result.every_cycle else "recording" if result.data.selection else "unit"
    counts = Counter(COUNTED_AS.get(tone, tone) for tone in table["_tone"])
    verdict = [
        f"In alarm: {counts['in alarm']:,} of {count(len(table), noun)}.",
        "A score of 1 is the alarm limit. It measures the distance from normal, not the life left.",
    ]
    title = "Row by row" if result.every_cycle else "The worst first"
    return Page("Health report", verdict, [(title, rows)], counts=counts)


def _plots(model: Health, result: Watchlist, place: int, row: Record) -> Plots:
    """A life's score over time, and the sensors or the recording behind it at the row `place`."""
    data, alarms, fleet = result.data, result.alarms, result.data.fleet
    life = slice(fleet.first[fleet.life[place]], fleet.last[fleet.life[place]] + 1)
    time, label = fleet.time[life], time_label(fleet.origin.clock)
    score = np.log10(alarms.score[life].clip(LEAST_SCORE))
    lines = [
        curve("score", time, score),
        curve("in alarm", time[score >= 0], score[score >= 0], "dots red"),
        Line("alarm limit", time[[0, -1]], [0, 0], "dashed red"),
    ]
    over_time = Chart("Distance from normal", label, "score", lines, log="y")
    if data.gauge and data.selection:
        recording, framing = data.selection.items[fleet.life[place]], data.gauge.framing
        signal = data.gauge.open(recording, data.selection.channels)
        start = round(fleet.time[place] * (framing.rate or 1)) if row["alarm"] else 0
        near = Closeup.of(signal, framing, recording.rpm, (start, length_at(signal, framing.rate)))
        channel = data.gauge.labels.index(row["channel"])
        levels = np.array([row[name] for name in Levels._fields])
        verdict = by_orders(data, alarms, place)
        charts, note = closeups.plots(
            near, channel, row["channel"], levels, data.orders, verdict, model.reference
        )
        return [over_time, *charts], note

    deviations = np.where(alarms.missing[life], np.nan, alarms.seen[0][life])
    heaviest = np.argsort(-np.abs(alarms.terms(np.array([place]))[0]))[:DRIVERS]
    sensors = alarms.normal.regimes.sensors
    lines = [curve(fleet.columns[sensors[k]], time, deviations[:, k]) for k in heaviest]
    return [over_time, Chart("The sensors behind it", label, "deviations from normal", lines)], ""


def scores(model: Health, result: Evaluation) -> Page:
    f, rows = dict(result.figures), result.rows
    faults = count(f["failures"], "failure") if "failures" in f else "the faulty recordings"
    verdict = [f"Catches {f['caught']:.0%} of {faults}, with {f['false_alarms']:.1%} false alarms."]
    if f["auc"] is not None:
        is_better = round(f["auc"] - f["largest_auc"], 3) > 0
        verdict.append(
            f"It {'beats' if is_better else 'does not beat'} a plain baseline, "
            f"the largest deviation of any one sensor: the area under the ROC curve is "
            f"{f['auc']:.3f} against {f['largest_auc']:.3f}."
        )

    lines = [Line("alarm limit", [0], style="marks grey")]
    for truth, colour in ("normal", "blue"), ("faulty", "red"):
        rising = np.sort(rows["score"][rows[truth]].dropna().clip(LEAST_SCORE))
        lines.append(curve(truth, np.log10(rising), np.linspace(1, 0, len(rising)), colour))
    title = "The share that each limit would put in alarm"
    charts = [Chart(title, "score", "share at or above it", lines, log="x")]
    if f["auc"] is not None:
        ranked = rows[rows["calm"] | rows["faulty"]].fillna({"score": 0})
        ranks = {"the score": ranked["score"], "the largest deviation": ranked["largest"]}
        charts.append(roc_chart({name: (ranked["faulty"], rank) for name, rank in ranks.items()}))
    return Page("Evaluation", verdict, [(f"Protocol: {f.pop('protocol')}", [f])], charts)


VIEW = View(predictions, scores)
