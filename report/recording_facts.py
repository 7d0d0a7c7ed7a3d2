"""What `inspect` says of recordings: how each is read, its levels, and orders that stand out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.vibration.closeup import Closeup
from ..data.vibration.framing import Framing, channel_labels, usable_length
from ..data.vibration.indicators import SEGMENT
from ..data.vibration.reading import Selection, select
from ..data.vibration.window_stats import Levels, window_stats
from .text import Record

CLOSEUPS = 12  # recordings that get an analyst's plots, which take a while to draw
LEAST_LENGTH = 256  # samples: fewer give no spectrum worth the name, even if all are so short


def of_recordings(data: object, **options: Any) -> Record:
    selection = select(data, "train", **options)
    files = [facts for facts, _ in _looked_at(selection)]
    classes, notes = Counter(r.label for r in selection.items if r.label), []
    if faulty := [file for file in files if file["note"]]:
        notes.append(f"{len(faulty)} of the {len(files)} recordings have a note.")
    counts = {"source": str(data), "recordings": len(files), "classes": dict(classes)}
    if selection.orders:
        named = Counter(name for file in files for name in file["orders"].split(", ") if name)
        counts["standing_out"] = dict(named)
    return counts | {"files": files, "notes": notes}


def findings(near: Closeup) -> str:
    """What stands out at the named orders, in words."""
    named = ", ".join(f"{finding.name} ({finding.measure})" for finding in near.findings)
    return (f"standing out: {named}" if named else "no named order stands out") * bool(near.orders)


def page(data: str, **options: Any) -> str:
    """An analyst's plots without any model: those with an order that stands out come first."""
    from . import closeup_plots, figures
    from .pages import render

    rows: list[Record] = []
    worst: list[tuple[float, float, int, Closeup]] = []
    for facts, near in _looked_at(select(data, "train", **options)):
        rows.append(facts)
        if near:
            size = max((finding.size for finding in near.findings), default=0)
            worst = sorted([*worst, (-size, -max(facts["kurtosis"]), len(rows), near)])[:CLOSEUPS]
    details = []
    for _, _, number, near in worst:
        facts = rows[number - 1]
        channel = near.findings[0].channel if near.findings else int(np.argmax(facts["kurtosis"]))
        levels = np.array([facts[name][channel] for name in Levels._fields])
        plot = figures.data_url(closeup_plots.closeup(near, channel, levels))
        details.append(
            (f"{facts['path']}, channel {facts['channels'][channel]}", findings(near), plot)
        )
    counts = {"recordings": len(rows), "with a note": sum(bool(row["note"]) for row in rows)}
    if "orders" in rows[0]:
        counts["with an order that stands out"] = sum(bool(row["orders"]) for row in rows)
    content = {"counts": counts, "sections": [("Recordings", rows)], "details": details}
    return render("page.html", "Recordings", None, data, (), **content)


def _looked_at(selection: Selection) -> Iterator[tuple[Record, Closeup | None]]:
    """Each recording at its own rate, in windows of the length that training would take."""
    signals = [recording.open(selection.channels) for recording in selection.items]
    seconds = [signal.length / (signal.rate or 1) for signal in signals]
    usable = usable_length(seconds)
    for recording, signal in zip(selection.items, signals, strict=True):
        length = max(round(usable * (signal.rate or 1)), LEAST_LENGTH)
        found = window_stats(signal, framing := Framing.choose(signal.rate, length, None, SEGMENT))
        facts: dict[str, Any] = {
            "path": recording.path,
            "label": recording.label,
            "group": recording.group,
        }
        facts |= {"channels": channel_labels(signal), "samples": signal.length, "rate": signal.rate}
        near, levels = None, [None] * len(Levels._fields)
        if len(found.starts):
            near = Closeup.of(signal, framing, recording.rpm, selection.orders)
            levels = np.array(found.levels.over()).tolist()
        facts |= {"rpm": recording.rpm} | dict(zip(Levels._fields, levels, strict=True))
        if selection.orders:
            facts["orders"] = near.named if near else ""
        yield facts | {"note": "; ".join(filter(None, [found.problem, *found.notes]))}, near
