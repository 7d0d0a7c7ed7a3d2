"""Where the data can be read in several ways: try each, and take the one that passes, or ask."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ....errors import DataError
from ...files.folders import stem_and_suffix
from ...files.sheet import Sheet
from ...files.templates import Template
from ...options import AmbiguousData, FleetOptions, Options, flags, split_list
from ..fleet import Fleet
from ..order.clocks import DATES
from ..order.units import units_of_files

DEPTH = 2  # an answer may raise a question of its own, which is then tried too

Read = Callable[[FleetOptions], Fleet]


def settle(read: Read, options: FleetOptions) -> Fleet:
    """The fleet, or a question that offers only options which work, with what each gives."""
    try:
        return read(options)
    except AmbiguousData as error:
        question = error
    readings: dict[bytes, tuple[str, Options, Fleet]] = {}
    refusals: list[str] = []
    passed = sorted(_readings(read, options, question, refusals), key=lambda found: len(found[1]))
    for when, choice, fleet in passed:
        if (
            any(other.items() < choice.items() for _, other, _ in passed)
            and choice not in question.choices.values()
        ):
            continue  # fewer options do
        lives = (fleet.lengths, fleet.known, fleet.ended, fleet.end_time, fleet.age)
        fingerprint = b"".join(values.tobytes() for values in lives) + repr(fleet.features).encode()
        readings.setdefault(fingerprint, (when, choice, fleet))
    if not readings:
        raise DataError(f"{question.doubt} {refusals[0] if refusals else ''}".strip())
    direct = [(choice, fleet) for _, choice, fleet in readings.values() if len(choice) == 1]
    if question.is_guess and len(direct) == 1:
        [(choice, fleet)] = direct
        return fleet.with_note(f"{question.doubt} It is read as with {flags(choice)}.")
    choices = {f"{when} ({_summary(fleet)})": choice for when, choice, fleet in readings.values()}
    raise AmbiguousData(question.doubt, choices)


def _readings(
    read: Read,
    options: FleetOptions,
    question: AmbiguousData,
    refusals: list[str],
    depth: int = DEPTH,
) -> Iterator[tuple[str, Options, Fleet]]:
    """Those that pass every check. Why the others do not is added to the `refusals`."""
    for when, choice in question.choices.items():
        changes: Options = {
            name: (*getattr(options, name), *split_list(value))
            if name in ("ignore", "keep")
            else value
            for name, value in choice.items()
        }
        if all(
            getattr(options, name) is not getattr(FleetOptions, name)
            for name in choice.keys() - {"ignore", "keep"}
        ) and not choice.keys() & {"ignore", "keep"}:
            continue  # the user has settled it already
        tried = replace(options, **changes)
        try:
            fleet = read(tried)
        except AmbiguousData as further:
            for also, more, fleet in (
                _readings(read, tried, further, refusals, depth - 1) if depth > 1 else ()
            ):
                yield f"{when}, and {also}", {**choice, **more}, fleet
        except DataError as error:
            refusals.append(f"With {flags(choice)}: {error.message}")
        else:
            yield when, choice, fleet


def _summary(fleet: Fleet) -> str:
    lives = f"{len(fleet.units):,} lives of {len(fleet.current):,} units"
    if not fleet.known.any():
        return f"{lives}, none failed"
    usual = np.median(fleet.lifetimes[fleet.known])
    failed, unit = fleet.known.sum(), fleet.origin.clock.unit
    return f"{lives}, {failed:,} failed, typically at {usual:,.6g} {unit}"


def ask_about_columns(fleet: Fleet) -> None:
    """A column that may be the signal, or may give the answer away."""
    undecided = {name: why for name, why in fleet.origin.excluded.items() if why.ask}
    if undecided:
        names = ",".join(undecided)
        raise AmbiguousData(
            " ".join(
                [
                    f"{fleet.origin.source}:",
                    *(f"Column {n!r} {why.reason}." for n, why in undecided.items()),
                ]
            ),
            {
                "if it is known while a unit runs, to train on it": {"keep": names},
                "if it was filled in afterwards, to train without it": {"ignore": names},
            },
        )


def ask_about_files(folder: Path, sheet: Sheet, fleet: Fleet) -> None:
    """Where files name the units, several may be of one: their times then continue each other."""
    assert sheet.files is not None
    unit, names = units_of_files(sheet, fleet.origin.clock == DATES)
    file = pd.Series(sheet.files).groupby(names[unit]).first().astype("str")
    spans = (
        pd.Series(fleet.time).groupby(fleet.units[fleet.life]).agg(["min", "max"]).assign(file=file)
    )
    path = Path(file.iloc[0])
    above, suffix = "*/" * (len(path.parents) - 1), path.name.removeprefix(stem_and_suffix(path)[0])
    stem = path.name.removesuffix(suffix)
    # By the folder; by the whole name; by the name without an ending; all as one.
    patterns = [above[2:] + "{unit}/*", above + "{unit}"] if above else []
    for cut in re.finditer(r"[\W_]", stem):
        ending = stem[cut.start() :]
        patterns += [
            above + "{unit}" + tail for tail in (cut[0] + "*", re.sub(r"[^\W_]", "?", ending))
        ]
    for pattern in [*patterns, above + "{time}"]:
        template = Template(folder, pattern + suffix)
        fields = template.fields(list(file))
        spans["unit"] = spans["file"].map(
            fields["unit"] if "unit" in fields else pd.Series("", fields.index)
        )
        spans = spans.sort_values(["unit", "min"])
        gaps = (spans["min"] - spans.groupby("unit")["max"].shift()).dropna()
        count = spans["unit"].nunique()
        # Machines may also take turns on one rig, but hardly without a pause.
        follow = (gaps > 0).all() and (count > 1 or gaps.median() <= 2 * fleet.step)
        named_alike = "{unit}/" in pattern and all(
            Path(n).name.startswith(Path(n).parent.name) for n in file
        )
        if len(fields) == len(file) and len(gaps) and (follow or named_alike):
            apart = Template(folder, (above[2:] + "{unit}/{unit2}" if above else "{unit}") + suffix)
            raise AmbiguousData(
                f"{folder}: several files seem to be of one unit, such as "
                f"{spans['file'][gaps.index[0]]} and the one before it. A template, given in "
                "place of the folder, says which.",
                {
                    f"for {count:,} units": {"data": str(template)},
                    f"if each is a unit ({len(file):,})": {"data": str(apart)},
                },
            )
