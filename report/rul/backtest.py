"""A backtest's result, with every count accounted for."""

import pandas as pd

from ...models.method import Figures
from ...rul.backtest import Backtest
from ..charts import Chart, Line, curve
from ..page import Page
from ..text import cell, count, pick
from .evaluation import against_age, join_pages


def backtest_page(result: Backtest) -> Page:
    f = result.figures
    if "parts" not in f:
        return _page(f, result.reviews)
    reviews = result.reviews.groupby("part")
    pages = {each["part"]: _page(each, reviews.get_group(each["part"])) for each in f["parts"]}
    keys = "part expected happened brier age_brier failures caught false_pulls saving"
    return join_pages(_headline(f), [pick(each, keys)[0] for each in f["parts"]], pages)


def _page(f: Figures, reviews: pd.DataFrame) -> Page:
    unit = f["time_unit"]
    scores = pick(f, "cases expected happened age_expected brier age_brier")[0]
    tables = [
        (
            f"Failures within {f['within']:g} {unit} of each review",
            [*f["periods"], {"model": "all"} | scores],
        ),
        ("The model's rule", pick(f, "failures caught lead_time false_pulls")),
        (f"Cost in planned replacements, over the running time in {unit}", f["policies"]),
    ]
    return Page("Backtest", _verdict(f), tables, _charts(f, reviews), terms={"unit": unit})


def _headline(f: Figures) -> str:
    headline = f"{against_age(f)}, on {count(f['happened'], 'failure')}."
    if f["saving"] is None:
        return headline
    best = "each part's best fixed age in hindsight"
    if f.get("best_age") is not None:
        best = f"the best fixed age in hindsight, {cell(f['best_age'])} {f['time_unit']}"
    elif "parts" not in f:
        best = "running to failure, which no fixed age beats"
    cheaper = "cheaper" if f["saving"] >= 0 else "dearer"
    return f"{headline} Its rule is {abs(f['saving']):.0%} {cheaper} than {best}."


def _verdict(f: Figures) -> list[str]:
    unit, failures, caught = f["time_unit"], f["failures"], f["caught"]
    scored = f"The model expected {f['expected']:.1f} failures, and {f['happened']:,} happened."
    if unscored := failures - f["happened"]:
        scored += (
            f" Another {unscored:,} struck units that were silent or not yet running at the "
            f"review before, which makes {failures:,} in all."
        )
    notice = f", typically {cell(f['lead_time'])} {unit} ahead" if caught else ""
    planned = f["policies"][0]["planned"]
    return [
        _headline(f),
        f"{f['protocol']}.",
        scored,
        f"If a failure costs {f['cost_ratio']:g} planned replacements, the rule would have caught "
        f"{caught:,} of {count(failures, 'failure')}{notice}, and missed {failures - caught:,}.",
        f"It plans {count(planned, 'replacement')}: those {caught:,}; {f['false_pulls']:,} of "
        f"units that ran on for {f['within']:g} {unit} or more and were not seen to fail; and "
        f"{planned - caught - f['false_pulls']:,} of units whose record ends too soon to tell.",
    ]


def _charts(f: Figures, reviews: pd.DataFrame) -> list[Chart]:
    """Failures expected and happened, added up over the reviews; and the cost of each policy."""
    time, label = reviews["time"], f["time_unit"]
    if f["replay"] == "dates":
        time, label = (time - pd.Timestamp(0)) / pd.Timedelta(days=1), "date"
    series = {
        "happened": reviews["known"] & (reviews["left"] <= f["within"] * (1 + 1e-9)),
        "expected by the model": reviews["expected"],
        "expected from age alone": reviews["age_expected"],
    }
    sums = pd.DataFrame(series, dtype=float).groupby(time).sum().cumsum()
    lines = [
        curve(name, sums.index.to_numpy(), sums[name].to_numpy(), style)
        for name, style in zip(sums, ("red", "blue", "dashed grey"), strict=True)
    ]
    policies = pd.DataFrame(f["policies"])
    costs = 100 * policies["cost"] / policies["cost"].iloc[-1]
    bars = Line("cost for the same running time", policies["policy"], costs, "bars")
    return [
        Chart("Failures, added up over the reviews", label, "failures", lines, (0,)),
        Chart("Cost of each policy", "", "% of running to failure", [bars], (0,)),
    ]
