"""Notes: what a user should know about some of a model's answers before relying on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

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
