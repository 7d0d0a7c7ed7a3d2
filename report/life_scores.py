"""The scores of a model of remaining life, as tables and as a page."""

from ..eval import Evaluation
from ..models.method import Figures
from ..rul.method import LifeMethod
from .pages import render
from .tables import pick
from .text import Section


def evaluation(f: Figures) -> list[Section]:
    main = pick(f, "units", "running_units", "rmse", "age_rmse", "score_sum", "score_mean")
    if f["rmse_interval"]:
        main[0]["rmse, 95% bootstrap"] = "{:.4g} to {:.4g}".format(*f["rmse_interval"])
    main[0] |= {key: f[key] or None for key in ("running_units", "no_estimate", "training_units")}
    curve = pick(
        f, "coverage", "width", "brier", "age_brier", "expected", "happened", "concordance"
    )
    parts = [
        (f"Protocol: {f['protocol']}", main),
        (
            f"The {100 * f['level']:g}% interval, failures within {f['within']:g}, and the order",
            curve,
        ),
        ("Under each protocol, beside a constant prediction", f["protocols"]),
        (f"By remaining life, over {f['detail_rows']}", f["bands"]),
        (f"By predicted life, over {f['detail_rows']}", f["predicted_bands"]),
        (f"p_fail within {f['within']:g}, over {f['detail_rows']}", f["reliability"]),
        ("α-λ accuracy: within ±α of the capped truth, at a share λ of life", f["alpha_lambda"]),
        (
            "The rule: pull when the lower bound (without one, the estimate) falls under a limit",
            f["pull_rules"],
        ),
    ]
    return [(title, rows) for title, rows in parts if rows]


def evaluation_page(model: LifeMethod, result: Evaluation, source: str) -> str:
    from . import figures, life_plots

    plots = [
        life_plots.accuracy(result.rows, result.figures, model.schema.clock.unit),
        life_plots.training(model.curves, model.pca),
    ]
    content = {"plots": map(figures.data_url, plots), "sections": evaluation(result.figures)}
    return render("page.html", "Evaluation", model, source, result.notes, **content)
