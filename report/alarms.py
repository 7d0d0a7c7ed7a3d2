"""Scores and alarms, for the terminal and as pages."""

from functools import partial

import numpy as np
import pandas as pd

from ..data.vibration.window_stats import Levels
from ..eval import Evaluation
from ..health import alarms as tables
from ..health.alarms import Watchlist
from ..health.method import Health
from ..models.method import Figures
from .pages import DETAILED, render
from .recording_facts import CLOSEUPS, findings
from .text import Section
from .view import View

LEAD = "A score of 1 is the alarm limit. It measures the distance from normal, not the life left."


def predictions(model: Health, result: Watchlist, most: int | None = None) -> list[Section]:
    rows = [
        row
        | {key: _time(row[key]) for key in ("time", "since") if key in row}
        | {"score": _score(row["score"]), "alarm": "ALARM" * row["alarm"]}
        for row in result.table[:most].to_dict("records")
    ]
    return [(LEAD, [row | {"note": row.pop("note")} for row in rows])]


def _score(score: float) -> str:
    """Cut and not rounded, so that only an alarm shows 1.00."""
    return "" if np.isnan(score) else f"{np.floor(100 * score) / 100:.2f}"


def _time(time: object) -> str:
    if isinstance(time, pd.Timestamp):
        return str(time).removesuffix(" 00:00:00")
    return "" if time is pd.NaT else f"{time:.10g}".replace("nan", "")


def prediction_page(model: Health, result: Watchlist, source: str) -> str:
    from . import closeup_plots, figures, health_plots

    data, alarms = result.data, result.alarms
    result = model.predict(data) if result.every_cycle else result
    order = pd.Index(result.rows).get_indexer(tables.worst_first(alarms, result.rows))
    table, shown = result.table.iloc[order], predictions(model, result)[0][1]
    rows, details = [shown[k] for k in order], []
    for k in order[: CLOSEUPS if data.selection else DETAILED]:
        row, texts, note = result.rows[k], shown[k], shown[k]["drivers"] or shown[k]["note"]
        if np.isnan(alarms.score[row]) and data.selection:
            continue
        if data.gauge:
            near, levels = tables.closeup(data, row, alarms.alarm[row]), [*Levels._fields]
            channel = data.gauge.labels.index(texts["channel"])
            over_time = partial(health_plots.score, alarms=alarms, row=row)
            levels = result.table[levels].to_numpy()[k]
            figure = closeup_plots.closeup(near, channel, levels, model.reference, over_time)
            note = "; ".join(filter(None, [f"channel {texts['channel']}", note, findings(near)]))
        else:
            figure = health_plots.trend(alarms, row)
        state = f"in alarm since {texts['since']}" if texts["alarm"] else "no alarm"
        name = texts["path" if data.selection else "unit"]
        details.append((f"{name}: {state}", note, figures.data_url(figure)))
    counts = {
        "recordings" if data.selection else "units": len(table),
        "in alarm": table["alarm"].sum(),
        "without a score": table["score"].isna().sum(),
        "with a note": (table["note"] != "").sum(),
    }
    content = {
        "counts": counts,
        "lead": LEAD,
        "sections": [("The worst first", rows)],
        "details": details,
    }
    return render(
        "recordings.html", "Health report", model, source, data.fleet.origin.notes, **content
    )


def evaluation(f: Figures) -> list[Section]:
    return [(f"Protocol: {f['protocol']}", [{k: v for k, v in f.items() if k != "protocol"}])]


def evaluation_page(model: Health, result: Evaluation, source: str) -> str:
    from . import figures, health_plots

    plots = [figures.data_url(health_plots.separation(result.rows))]
    sections = evaluation(result.figures)
    return render("page.html", "Evaluation", model, source, (), plots=plots, sections=sections)


VIEW = View(predictions, prediction_page, evaluation, evaluation_page)
