"""The scores of a model of remaining life, as tables and as a page."""

from ..eval import Evaluation
from ..models.method import Figures
from ..rul.method import LifeMethod
from .pages import render
from .tables import pick
from .text import Section, cell


def evaluation(f: Figures) -> list[Section]:
    low, high = f["rmse_interval"]
    main = pick(f, "units", "rmse", "score_sum", "score_mean", "coverage", "width", "age_rmse")
    main[0] |= {
        "rmse, 95% bootstrap": f"{low:.4g} to {high:.4g}",
        "running, not scored": f["unscored_units"] or None,
    }
    briers = f"Brier score {cell(f['brier'])}, from age alone {cell(f['age_brier'])}"
    parts = [
        (f"Protocol: {f['protocol']}", main),
        ("Under each protocol, beside a constant prediction", f["protocols"]),
        (f"By remaining life, over {f['detail_rows']}", f["bands"]),
        (f"p_fail within {f['within']:g}, over {f['detail_rows']}: {briers}", f["reliability"]),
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
