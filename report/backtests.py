"""A backtest's result, as tables and as a page."""

from ..models.method import Figures
from ..rul.backtest import Backtest
from .pages import render
from .tables import pick
from .text import Section, cell


def verdict(f: Figures) -> list[str]:
    """The result in a few plain sentences."""
    unit = f["time_unit"]
    lines = [f"The model expected {f['expected']:.1f} failures, and {f['happened']} happened."]
    if f["brier"] is not None and f["age_brier"]:
        gain = 1 - f["brier"] / f["age_brier"]
        lines[0] += (
            f" Its error (Brier score) was {_against(gain, 'lower', 'higher')} that of age alone."
        )
    notice = f", typically {cell(f['lead_time'])} {unit} ahead" if f["caught"] else ""
    lines.append(
        f"If a failure costs {f['cost_ratio']:g} planned replacements, its rule would have caught "
        f"{f['caught']} of {f['failures']} failures{notice}, and pulled {f['false_pulls']} units "
        f"that ran on for at least {f['within']:g} {unit} and were not seen to fail."
    )
    if f["saving"] is not None:
        best = "running to failure, which no fixed age beats"
        if f["best_age"] is not None:
            best = f"the best fixed age in hindsight, {cell(f['best_age'])} {unit}"
        lines.append(f"That is {_against(f['saving'], 'cheaper', 'dearer')} {best}.")
    return lines


def _against(gain: float, better: str, worse: str) -> str:
    if abs(gain) < 0.005:
        return "the same as"
    return f"{abs(gain):.0%} {better if gain > 0 else worse} than"


def tables(f: Figures) -> list[Section]:
    unit, scores = (
        f["time_unit"],
        ("cases", "expected", "happened", "age_expected", "brier", "age_brier"),
    )
    periods = [*f["periods"], {"model": "all"} | pick(f, *scores)[0]]
    return [
        (f"{f['protocol']}. Failures within {f['within']:g} {unit} of each review:", periods),
        (
            f"The rule, at a cost ratio of {f['cost_ratio']:g}; the median lead time is in {unit}",
            pick(f, "failures", "caught", "lead_time", "false_pulls"),
        ),
        (f"Cost in planned replacements, over the running time in {unit}", f["policies"]),
    ]


def sections(f: Figures) -> list[Section]:
    return [*tables(f), (" ".join(verdict(f)), [])]


def page(result: Backtest, source: str) -> str:
    from . import figures, planning_plots

    f = result.figures
    plot = figures.data_url(planning_plots.backtest(result.reviews, f))
    content = {"lines": verdict(f), "plots": [plot], "sections": tables(f)}
    return render("page.html", "Backtest", None, source, result.notes, **content)
