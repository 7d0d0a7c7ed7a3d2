"""The scores of a model of remaining life, beside those of age alone."""

from typing import Any

import numpy as np
import pandas as pd

from ...eval import Evaluation
from ...models.method import Figures
from ...rul.evaluation import answered, bands
from ...rul.method import LifeMethod
from ..charts import Chart, Line, training_chart
from ..page import Page
from ..text import Record, count, pick

AS_GOOD = 0.02  # of the error from age alone: a smaller difference is no difference
FEW_FAILURES = 10  # with fewer, luck may decide which error is the lower
MOST_DOTS = 1500  # of the urgent predictions in the scatter plot, and as many of the rest
MOST_COMPONENTS = 50  # in the scree plot


def against_age(f: Figures) -> str:
    """Such as "Beats age alone: 38% less error in the life left (RMSE)"."""
    measures = {"rmse": "the life left (RMSE)", "brier": "the chance of failure (Brier score)"}
    gains = {
        words: 1 - f[key] / f[f"age_{key}"]
        for key, words in measures.items()
        if f.get(f"age_{key}")
    }
    if not gains:
        return "Cannot be set beside age alone"
    better, worse = max(gains.values()) > AS_GOOD, min(gains.values()) < -AS_GOOD
    verdict = "Does not beat" if not better else "Only partly beats" if worse else "Beats"
    errors = (
        f"{abs(gain):.0%} {'less' if gain > 0 else 'more'} error in {words}"
        if round(gain, 2)
        else f"the same error in {words}"
        for words, gain in gains.items()
    )
    return f"{verdict} age alone: {' and '.join(errors)}"


def parts_of(whole: Any) -> dict[str, Any]:
    """A model's or a work list's parts by name. One without parts is one part, named ""."""
    return getattr(whole, "parts", {"": whole})


def join_pages(headline: str, summary: list[Record], pages: dict[str, Page]) -> Page:
    """One page for several parts: a table of them all, and then all of each part's own page."""
    verdict, tables, charts = [headline], [("Each part", summary)], []
    for part, page in pages.items():
        verdict.append(f"{part}: {' '.join(page.verdict)}")
        tables += [(f"{part}: {title}", rows) for title, rows in page.tables]
        charts += [chart._replace(title=f"{part}: {chart.title}") for chart in page.charts]
    return page._replace(verdict=verdict, tables=tables, charts=charts)


def scores(model: Any, result: Evaluation) -> Page:
    if "parts" not in result.figures:
        return _scores(model, result.figures, result.rows)
    parts, rows = result.figures["parts"], result.rows.groupby("part")
    pages = {
        f["part"]: _scores(model.parts[f["part"]], f, rows.get_group(f["part"])) for f in parts
    }
    wins = sum(against_age(f).startswith("Beats") for f in parts)
    summary = [pick(f, "part rmse age_rmse brier age_brier expected happened")[0] for f in parts]
    return join_pages(f"Beats age alone for {wins} of {count(len(parts), 'part')}.", summary, pages)


def _scores(model: LifeMethod, f: Figures, rows: pd.DataFrame) -> Page:
    unit = model.schema.clock.unit
    failures, within = f["units"] - f["running_units"], f"{f['within']:g} {unit}"
    verdict = [f"{against_age(f)}, on {count(failures, 'failure')}."]
    if failures < FEW_FAILURES:
        verdict[0] += " That is too few to be sure."
    if f["happened"] is not None:
        verdict.append(
            f"Of those failures, {f['happened']:,} came within {within} of a scored row. The "
            f"model expected {f['expected']:.1f}."
        )

    main = pick(f, "units running_units rmse rmse_interval age_rmse score_sum score_mean")[0]
    main |= {key: f[key] or None for key in ("running_units", "no_estimate", "training_units")}
    main["rmse_interval"] = f["rmse_interval"] and "{:.4g} to {:.4g}".format(*f["rmse_interval"])
    reliability = pd.DataFrame(
        f["reliability"], columns=["p_fail", "count", "predicted", "observed"]
    )
    reliability = reliability.rename(columns={"p_fail": "chance", "predicted": "mean_chance"})
    tables = [
        (f"Protocol: {f['protocol']}. Age alone uses no reading", [main]),
        (
            f"The {100 * f['level']:g}% range, the failures within {within}, and the order",
            pick(f, "coverage width brier age_brier expected happened concordance"),
        ),
        ("Under each protocol, beside a constant prediction", f["protocols"]),
        (f"By true life left, over {f['detail_rows']}", f["bands"]),
        (f"By predicted life left, over {f['detail_rows']}", f["predicted_bands"]),
        (
            f"The chance of failure within {within}, over {f['detail_rows']}",
            reliability.to_dict("records"),
        ),
        ("α-λ accuracy: within ±α of the capped truth, at a share λ of life", f["alpha_lambda"]),
        (
            "If a unit were pulled when its lower bound (or else its estimate) falls under a limit",
            f["pull_rules"],
        ),
    ]
    charts = _accuracy_charts(answered(rows), f, unit)
    if len(reliability):
        given, observed = reliability["mean_chance"], reliability["observed"]
        lines = [
            Line("model", given, observed, "dots"),
            Line("ideal", [0, 1], [0, 1], "dashed red"),
        ]
        title = f"Chance of failure within {within}"
        charts.append(Chart(title, "chance given", "share that failed", lines))
    charts += training_chart(model.curves)
    if model.pca:
        shares = model.pca.contribution[:MOST_COMPONENTS]
        number, kept = np.arange(len(shares)) + 1, len(model.pca.components)
        lines = [
            Line("each component", number, shares, "bars"),
            Line("added up", number, shares.cumsum()),
            Line(f"the last of {kept} kept", [kept], style="marks grey"),
        ]
        charts.append(Chart("PCA scree plot", "component", "share of variance", lines, (0,)))
    return Page("Evaluation", verdict, tables, charts, terms={"unit": unit})


def _accuracy_charts(rows: pd.DataFrame, f: Figures, unit: str) -> list[Chart]:
    """Predicted against true; and the error and the coverage by the true life left."""
    cap, label = f["cap"], f"true {unit} left"
    if f["detail_rows"] != "all rows":
        rows = rows[rows["last"]]

    # Most rows are far from a failure, so one sample of all would hold few of those that matter.
    known = rows.dropna(subset="true").sample(frac=1, random_state=0)
    dots = known.groupby(known["rul"] <= f["within"]).head(MOST_DOTS)
    title = f"Predicted against true, {f['detail_rows']}"
    if len(dots) < len(known):
        title += f": {len(dots):,} of {len(known):,}. The urgent ones are sampled apart"
    lines = [
        Line("age alone", dots["true"], dots["age_rul"], "dots grey"),
        Line("model", dots["true"], dots["rul"], "dots blue"),
        Line("ideal", [0, cap], [0, cap], "dashed red"),
    ]
    charts = [Chart(title, label, f"predicted {unit} left", lines)]

    model, by_age = (
        pd.DataFrame(each, columns=["remaining", "rmse", "coverage"])
        for each in (f["bands"], bands(rows.assign(rul=rows["age_rul"]), cap))
    )
    names = model["remaining"]
    lines = [
        Line("model", names, model["rmse"], "bars blue"),
        Line("age alone", names, by_age["rmse"], "bars grey"),
    ]
    charts.append(Chart("Error by true life left", label, f"RMSE ({unit})", lines, (0,)))
    if f["coverage"] is not None:
        lines = [
            Line("model", names, model["coverage"], "bars blue"),
            Line("promised", names, np.full(len(names), f["level"]), "dashed red"),
        ]
        charts.append(Chart("Truths inside the range", label, "share", lines, (0, 1)))
    return charts
