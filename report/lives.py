"""A fleet's ranking, for the terminal and as a page."""

import math

import numpy as np
import pandas as pd

from ..data.fleet.fleet import Fleet
from ..rul.forecast import Ranking
from ..rul.method import LifeMethod
from ..rul.notes import RECENT
from .life_scores import evaluation, evaluation_page
from .pages import DETAILED, render
from .tables import chance
from .text import Section
from .view import View


def decimals(cap: float) -> int:
    """Whole cycles at a cap of 125; more digits for a smaller one."""
    return max(0, 2 - math.floor(math.log10(cap)))


def life(value: float, cap: float) -> str:
    """At the cap the model knows only "this much or more"."""
    if math.isnan(value):
        return ""
    digits = decimals(cap)
    return f"{cap:g}+" if value >= cap else f"{min(value, cap - 10**-digits):.{digits}f}"


def rounded(model: LifeMethod, table: pd.DataFrame) -> pd.DataFrame:
    digits = decimals(model.cap) + 4
    return table.round({"rul": digits, "lower": digits, "upper": digits, "p_fail": 6})


def predictions(model: LifeMethod, ranking: Ranking, most: int | None = None) -> list[Section]:
    cap, unit, (within, level) = model.cap, model.schema.clock.unit, ranking.question
    title = f"Remaining life in {unit}; {cap:g}+ means {cap:g} or more, and is no guarantee."
    if ranking.table["p_fail"].notna().any():
        title += f" {100 * level:g}% interval; p_fail within {within:g} {unit}."
    rows = [
        {
            "unit": row["unit"],
            "time": str(row["time"]).removesuffix(" 00:00:00"),
            "rul": life(row["rul"], cap),
            "lower": life(row["lower"], cap).removesuffix("+"),
            "upper": life(row["upper"], cap),
            "p_fail": chance(row["p_fail"]),
            "note": row["note"],
        }
        for row in ranking.table[:most].to_dict("records")
    ]
    return [(title, rows)]


def drift(model: LifeMethod, life: Fleet, count: int = 3) -> pd.DataFrame:
    """The sensors of one life that moved most from its first rows, in the fleet's deviations."""
    table = model.deviations(life)
    moved = table - table.head(min(RECENT, 1 + len(table) // 4)).mean()
    moved = moved.rolling(max(5, len(table) // 40), min_periods=1).mean()
    return moved[moved.iloc[-1].abs().fillna(0).nlargest(count).index]


def prediction_page(model: LifeMethod, ranking: Ranking, source: str) -> str:
    from . import figures, life_plots

    fleet, unit = ranking.fleet, model.schema.clock.unit
    ranking = model.predict(fleet, *ranking.question) if ranking.every_cycle else ranking
    table = ranking.table
    # A unit that has already failed needs no decision, so it goes to the end.
    gone = table["unit"].isin(fleet.units[fleet.current][fleet.ends_in_failure[fleet.current]])
    table, gone = table.iloc[np.argsort(gone, kind="stable")], np.sort(gone)
    ((title, rows),) = predictions(model, Ranking(table, fleet, ranking.question, False))
    shares = 100 * table[["lower", "rul", "upper"]].to_numpy() / model.cap
    risks = np.select(
        [gone, table["p_fail"] >= 0.5, table["p_fail"] >= 0.05], ["gone", "high", "some"], "low"
    )
    current = dict(zip(fleet.units[fleet.current], fleet.current, strict=True))
    details = []
    for row in rows[:DETAILED]:
        one = fleet.lives(np.array([current[row["unit"]]]))
        forecast = model.table(one, np.arange(len(one.time)), ranking.question)
        figure = life_plots.unit_history(forecast, drift(model, one), model.cap, unit)
        details.append(
            (f"{row['unit']}: {row['rul']} {unit} left", row["note"], figures.data_url(figure))
        )
    counts = {"units": len(rows)} | ({"already failed": gone.sum()} if gone.any() else {})
    if table["p_fail"].notna().any():
        counts[f"likely to fail within {ranking.question.within:g} {unit}"] = np.sum(
            risks == "high"
        )
        counts["at some risk (5% or more)"] = np.sum(risks == "some")
    counts["with a note"] = (table["note"] != "").sum()
    ranked = list(zip(rows, shares.round(1).tolist(), risks, strict=True))
    content = {"counts": counts, "lead": title, "ranking": ranked, "details": details}
    return render("page.html", "Fleet report", model, source, fleet.origin.notes, **content)


VIEW = View(predictions, prediction_page, evaluation, evaluation_page, rounded)
