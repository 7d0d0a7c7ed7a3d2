"""Scoring alarms against failures, or against the classes of recordings."""

import numpy as np
import pandas as pd

from ..data.vibration.reading import healthy_class, require_labels
from ..errors import DataError
from ..models.method import Figures
from .alarms import Alarms
from .inputs import MonitoredData
from .tables import worst_rows

RUN_IN = 0.1  # of a life, in which it is too easy to be near one's own first rows
END = 0.03  # of a life, which the AUC takes for faulty


def compare(
    data: MonitoredData, alarms: Alarms, normal: float, healthy: str | None
) -> pd.DataFrame:
    """Each row's score beside its truth, which is `normal`, `faulty`, or neither.

    `largest` is a plain baseline: the largest deviation of any one sensor from the fleet's normal.
    """
    fleet = data.fleet
    table = pd.DataFrame({"unit": fleet.units[fleet.life], "life": fleet.life, "time": fleet.time})
    table = table.assign(score=alarms.score, largest=np.abs(alarms.seen[0]).max(axis=1))
    if data.selection:
        require_labels(data.selection.items)
        labels = np.array([str(r.label).casefold() for r in data.selection.items])
        if not (healthy := healthy or healthy_class(sorted(set(labels)))):
            raise DataError(
                "No class is known to be normal. Name it healthy, or train with `--healthy`."
            )
        table["largest"] = table.groupby("life")["largest"].transform("max")
        sound = labels == healthy.casefold()
        return table.iloc[worst_rows(alarms)].assign(normal=sound, calm=sound, faulty=~sound)
    if not fleet.known.any():
        raise DataError(
            f"{fleet.origin.source} does not say that any unit failed, so there is nothing to "
            "score. Add `--failed`, `--all-failed` or `--truth`; or use predict."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        used = fleet.age / fleet.lifetimes[fleet.life]  # at most so much, where it still runs
    return table.assign(
        normal=used <= normal,
        calm=(used >= RUN_IN) & (used <= normal) & ~alarms.stands,
        faulty=fleet.known[fleet.life] & (used > 1 - END) & ~alarms.stands,
        # What a run of alarms has given by its unit's last row; NaN elsewhere.
        lead=pd.Series(alarms.alarm * fleet.remaining[alarms.onset]).where(
            np.isin(np.arange(len(used)), fleet.last[fleet.known & (used[fleet.last] > 1 - END)])
        ),
    )


def summarise(rows: pd.DataFrame, normal: float) -> Figures:
    """A row without a score raises no alarm."""
    from sklearn.metrics import roc_auc_score

    alarm, ranked = rows["score"] >= 1, rows[rows["calm"] | rows["faulty"]].fillna({"score": 0})
    both = ranked["faulty"].nunique() == 2
    figures = {
        "false_alarms": float(alarm[rows["normal"]].mean()),
        "auc": float(roc_auc_score(ranked["faulty"], ranked["score"])) if both else None,
        "largest_auc": float(roc_auc_score(ranked["faulty"], ranked["largest"])) if both else None,
    }
    if "lead" not in rows:
        protocol = "each recording's worst stretch; the healthy class against all others"
        found = {"recordings": len(rows), "caught": float(alarm[rows["faulty"]].mean())}
        return {"protocol": protocol} | found | figures
    lead = rows["lead"].dropna()
    return {
        "protocol": (
            f"false alarms in the first {normal:.0%} of each life; the AUC tells its last "
            f"{END:.0%} from {RUN_IN:.0%} to {normal:.0%}; the lead is the last alarm's"
        ),
        "failures": len(lead),
        "caught": float(alarm[lead.index].mean()),
        "least_lead": float(lead.min()),
        "median_lead": float(lead.median()),
    } | figures
