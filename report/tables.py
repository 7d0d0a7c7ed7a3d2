"""Results as titled tables, for the terminal and the page."""

import math
from typing import Any

from .text import Section, cell


def decimals(cap: float) -> int:
    """Whole cycles at a cap of 125; more digits for a smaller one."""
    return max(0, 2 - math.floor(math.log10(cap)))


def life(value: float, cap: float) -> str:
    """At the cap the model knows only "this much or more"."""
    if math.isnan(value):
        return ""
    digits = decimals(cap)
    return f"{cap:g}+" if value >= cap else f"{min(value, cap - 10**-digits):.{digits}f}"


def chance(p: float) -> str:
    return "" if math.isnan(p) else "<1%" if p < 0.01 else ">99%" if p > 0.99 else f"{p:.0%}"


def predictions(model: Any, table: Any, level: float) -> Section:
    rows = table.to_dict("records")
    if model.TASK == "gearbox":
        shown = [
            row | {key: chance(row[key]) for key in ("probability", "p_fault") if key in row}
            for row in rows
        ]
        return model.fitted_.held_out["protocol"], [
            row | {"note": row.pop("note")} for row in shown
        ]
    cap, unit = model.fitted_.cap, model.fitted_.schema.clock.unit
    title = f"Remaining life in {unit}; {cap:g}+ means {cap:g} or more, and is no guarantee."
    if table["p_fail"].notna().any():
        title += f" {100 * level:g}% interval; p_fail within {rows[0]['within']:g} {unit}."
    return title, [
        {
            "unit": row["unit"],
            "time": str(row["time"]).removesuffix(" 00:00:00"),
            "rul": life(row["rul"], cap),
            "lower": life(row["lower"], cap).removesuffix("+"),
            "upper": life(row["upper"], cap),
            "p_fail": chance(row["p_fail"]),
            "note": row["note"],
        }
        for row in rows
    ]


def _pairs(facts: dict[str, Any], *skipped: str) -> list[dict[str, Any]]:
    return [
        {"": key.replace("_", " "), "value": cell(value)}
        for key, value in facts.items()
        if key not in skipped and cell(value)
    ]


def model(facts: dict[str, Any], *skipped: str) -> list[Section]:
    held = dict(facts["held_out"])
    title = held.pop("protocol")
    return [
        ("Model", _pairs(facts, "held_out", "notes", *skipped)),
        (title, [held] if any(held.values()) else []),
    ]


def data(facts: dict[str, Any]) -> list[Section]:
    listed = "columns" if "columns" in facts else "files"
    rows = [
        row | {key: f"{row[key]:.7g}" for key in row.keys() & {"min", "max"}}
        for row in facts[listed]
    ]
    return [
        (facts["source"], _pairs(facts, "source", "features", "notes", listed)),
        (listed.capitalize(), rows),
    ]


def evaluation(task: str, f: dict[str, Any]) -> list[Section]:
    def pick(*keys: str) -> list[dict[str, Any]]:
        return [{key: f[key] for key in keys}]

    if task == "gearbox":
        matrix = [
            {"true": name}
            | {f"→ {other}": n for other, n in zip(f["classes"], row, strict=True)}
            | {"auc": f["auc"].get(name)}
            for name, row in zip(f["classes"], f["confusion"], strict=True)
        ]
        return [
            (
                f"Protocol: {f['protocol']}",
                pick("windows", "accuracy", "precision", "recall", "f_measure", "brier"),
            ),
            (
                "Recordings; one without a verdict counts as wrong",
                pick("recordings", "recording_accuracy", "no_verdict"),
            ),
            ("Confusion matrix of the windows", matrix),
            (f"In training: {f['training']}", []),
        ]
    low, high = f["rmse_interval"]
    main = pick("units", "rmse", "score_sum", "score_mean", "coverage", "width", "age_rmse")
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
