"""Notes: what a user should know about some of a model's answers before relying on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ..data.fleet.fleet import Fleet

MOST_NAMES = 3  # that one note lists; the rest are counted


class Note(NamedTuple):
    """One remark, such as "stuck sensor", and the answers that it applies to."""

    text: str
    applies: Bool[np.ndarray, "answers ..."]  # with `names`, it has a column for each name
    names: Sequence[str] = ()  # of columns, for a note such as "stuck sensor: speed"
    withholds: bool = False  # the answer cannot be trusted at all, so it is left blank


def any_applies(notes: Iterable[Note], answers: int) -> Bool[np.ndarray, " answers"]:
    """Which answers have at least one of the notes."""
    noted = np.zeros(answers, bool)
    for note in notes:
        noted |= note.applies.reshape(answers, -1).any(axis=1)
    return noted


def join_notes(notes: Iterable[Note], answers: int) -> list[str]:
    """One line of text for each answer. It is empty if no note applies."""
    lines: list[list[str]] = [[] for _ in range(answers)]
    for note in notes:
        if not note.applies.any():  # the usual case, which a tracker meets at every row
            continue
        for answer in np.flatnonzero(any_applies([note], answers)):
            text = note.text
            if len(note.names):
                names = [note.names[k] for k in np.flatnonzero(note.applies[answer]).tolist()]
                text += f": {', '.join(names[:MOST_NAMES])}"
                if len(names) > MOST_NAMES:
                    text += f" and {len(names) - MOST_NAMES} more"
            lines[answer].append(text)
    return ["; ".join(line) for line in lines]


def seen_in_training(seen: int, count: int, things: str) -> tuple[str, ...]:
    """The warning for `eval`, if it is given any of the units or recordings of training."""
    warning = (
        f"Warning: {seen} of the {count} {things} were in training, so these figures flatter the "
        f"model. Score it on other {things}, or see its held-out figures."
    )
    return (warning,) if seen else ()


def fingerprints(fleet: Fleet) -> Int[np.ndarray, "lives 2"]:
    """Two hashes by which to know a life again: of its name and first row, and of all its rows.

    A name alone proves nothing, since many fleets number their units from 1.
    """
    rows = pd.util.hash_pandas_object(pd.DataFrame(fleet.readings), index=False).to_numpy()
    names = pd.util.hash_array(fleet.units.astype(str).astype(object))
    whole = np.add.reduceat(rows, fleet.first)
    varies = np.minimum.reduceat(rows, fleet.first) < np.maximum.reduceat(rows, fleet.first)
    # Lives of counters that never moved are all alike.
    return np.column_stack(
        [rows[fleet.first] ^ names, np.where(varies, whole, whole ^ names)]
    ).view(np.int64)
