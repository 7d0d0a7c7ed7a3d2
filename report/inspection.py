"""What `inspect` says: how a fleet's table or each recording was understood."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data.fleet.fleet import Fleet
from ..data.vibration.envelope import Orders
from ..data.vibration.framing import Framing, channel_labels, usable_length
from ..data.vibration.indicators import SEGMENT, velocity
from ..data.vibration.reading import Selection, select
from ..data.vibration.reading.recordings import Recording
from ..data.vibration.reading.signals import Signal
from ..data.vibration.window_stats import Levels, window_stats
from ..features.closeup import Closeup, OrderVerdict
from ..features.regimes import Regimes
from ..features.scaling import inverse_spread
from . import closeups
from .page import Page, Plots
from .text import Record, Section, chance, joined, pairs, tally

LEAST_LENGTH = 256  # samples: fewer give no spectrum worth the name, even if all are so short


def of_fleet(fleet: Fleet) -> Record:
    origin = fleet.origin
    fleet = fleet.select(fleet.features)
    columns: list[Record] = [{"column": name, "role": role} for role, name in origin.roles.items()]
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        role = "attribute" if name in origin.attributes else "sensor"
        words = fleet.categories.get(name)
        columns.append(
            {"column": name, "role": "setting" if name in origin.settings else role}
            | ({} if words else {"min": low, "max": high})
            | {"missing": int(np.isnan(values).sum())}
            | {"constant": not inverse_spread(high - low, low)}
            | ({"values": list(words)} if words else {})
        )
    columns += [
        {"column": name, "role": f"left out: {why.reason}"} for name, why in origin.excluded.items()
    ]
    lifetimes = fleet.lifetimes[fleet.known]
    regimes = Regimes.fit(fleet.readings, np.flatnonzero(np.isin(fleet.columns, origin.settings)))
    notes = list(origin.notes)
    if not origin.has_outcomes:
        notes.append(
            "It does not say which units failed. To train, add `--failed`, `--failures`, "
            "`--fails-at`, a RUL column or `--all-failed`."
        )
    return {
        "source": origin.source,
        "units": len(fleet.current),
        "lives": len(fleet.units),
        "rows": len(fleet.time),
        "failures": int(fleet.known.sum()) if origin.has_outcomes else None,
        "replacements": int((fleet.ended & ~fleet.known).sum()),
        **{key: value for key in ("part", "limit", "every") if (value := getattr(origin, key))},
        "time_unit": origin.clock.unit,
        "first_time": origin.clock.show(fleet.time.min(keepdims=True))[0],
        "last_time": origin.clock.show(fleet.time.max(keepdims=True))[0],
        "step": fleet.step,
        "rows_per_life": np.quantile(fleet.lengths, [0, 0.5, 1]).tolist(),
        "lifetimes": np.quantile(lifetimes, [0, 0.5, 1]).tolist() if lifetimes.size else None,
        "regimes": len(regimes.centres),
        "first_units": fleet.units[fleet.current[:10]].tolist(),
        "features": list(fleet.columns),
        "columns": columns,
        "notes": notes,
    }


def of_recordings(data: object, **options: Any) -> tuple[Record, Page]:
    """The facts as plain values, and as a page."""
    selection = select(data, "train", **options)
    files = list(_files(selection))
    classes = Counter(file["label"] for file in files if file["label"])
    facts = {"source": str(data), "recordings": len(files), "classes": dict(classes)}
    if selection.orders:
        named = Counter(name for file in files for name in file["orders"].split(", ") if name)
        facts["standing_out"] = dict(named)
    noted = sum(bool(file["note"]) for file in files)
    notes = [f"{noted} of the {len(files)} recordings have a note."] if noted else []
    plain = [{key: file[key] for key in file if key[0] != "_"} for file in files]
    return facts | {"files": plain, "notes": notes}, _page(files)


def _files(selection: Selection) -> Iterator[Record]:
    """Each recording at its own rate, in windows of the length that training would take."""
    signals = [recording.open(selection.channels) for recording in selection.items]
    usable = usable_length([signal.length / (signal.rate or 1) for signal in signals])
    for recording, signal in zip(selection.items, signals, strict=True):
        length = max(round(usable * (signal.rate or 1)), LEAST_LENGTH)
        framing = Framing.choose(signal.rate, length, None, SEGMENT)
        windows = window_stats(signal, framing)
        file: Record = {
            "path": recording.path,
            "label": recording.label,
            "group": recording.group,
            "channels": channel_labels(signal),
            "samples": signal.length,
            "rate": signal.rate,
            "rpm": recording.rpm,
            **dict.fromkeys(Levels._fields),
        }
        if recording.date is not None:
            file["date"] = recording.date
        if recording.sensitivity:
            file["velocity"] = velocity(recording, signal).tolist()
        verdict, judge = OrderVerdict("unsure", ""), partial(_judge, signal, recording, selection)
        if len(windows.starts):
            file |= zip(Levels._fields, np.array(windows.levels.over()).tolist(), strict=True)
            closeup = partial(Closeup.of, signal, framing, recording.rpm)
            file["_plots"] = partial(_plots, closeup, judge, selection.orders, file)
            verdict = judge() or verdict
        if selection.orders:
            # Clipping hides impacts, so finding nothing then says nothing.
            status = "unsure" if windows.problem and not verdict.named else verdict.status
            judged = {"status": status, "orders": verdict.named, "p_order": verdict.chance}
            file = {"path": ""} | judged | file  # the verdict leads
        file["note"] = joined(windows.problem, verdict.note, *windows.notes)
        file["_tone"] = "now" if verdict.named else "check" if file["note"] else ""
        file["_rank"] = np.nan_to_num(verdict.chance), max(file["kurtosis"] or [0])
        yield file


def _judge(signal: Signal, recording: Recording, selection: Selection) -> OrderVerdict | None:
    if not selection.orders:
        return None
    from ..gearbox.orders import judge_orders  # it needs JAX, which takes a while to import

    return judge_orders(signal, recording.rpm, selection.orders)


def _plots(
    closeup: partial[Closeup], judge: partial[OrderVerdict | None], orders: Orders, file: Record
) -> Plots:
    """Of the channel in which an order shows best, or else of the one with most impacts."""
    verdict = judge()
    channel = verdict.channel if verdict else int(np.argmax(file["kurtosis"]))
    levels = np.array([file[name][channel] for name in Levels._fields])
    return closeups.plots(closeup(), channel, file["channels"][channel], levels, orders, verdict)


def _page(files: list[Record]) -> Page:
    files = sorted(files, key=lambda file: file["_rank"], reverse=True)
    names = {"check": "with a note", "": "without a note"}
    counts = Counter(file.get("status") or names[file["_tone"]] for file in files)
    for file in files:  # how a file was read is for the terminal; here it would crowd the verdict
        file |= dict.fromkeys(("group", "samples", "rate"))
        file["p_order"] = chance(file.get("p_order", np.nan))
    verdict = [
        tally(counts, "recording"),
        "Only named orders are judged, so finding nothing does not show that a machine is healthy.",
    ]
    title = "The surest orders first, then the highest kurtosis"
    return Page("Recordings", verdict, [(title, files)], counts=counts)


def tables(facts: Record) -> list[Section]:
    """For the terminal, from `of_fleet` or `of_recordings`."""
    listed = "columns" if "columns" in facts else "files"
    rows = [
        row | {key: f"{row[key]:.7g}" for key in row.keys() & {"min", "max"}}
        for row in facts[listed]
    ]
    return [
        (facts["source"], pairs(facts, "source", "features", "notes", listed)),
        (listed.capitalize(), rows),
    ]
