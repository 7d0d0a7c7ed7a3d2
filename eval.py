"""The stages of scoring, for every method. `python eval.py …` is `wearcast eval …`."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from wearcast.models.method import Figures, Method, refuse_unknown


class Evaluation(NamedTuple):
    figures: Figures  # what `eval --json` prints
    rows: pd.DataFrame  # each prediction beside its truth
    notes: tuple[str, ...]  # on how the data was read


def evaluate(
    model: Method, source: object, question: Mapping[str, object] = {}, **options: object
) -> Evaluation:
    """Score a model on data whose outcome is known.

    Args:
        source: A table or recordings, as the model's `read_outcomes` takes them.
        question: The keywords of the model's `protocol`, such as `cap` and `within`.
        options: How to read the source, and its truth if that is given apart.
    """
    refuse_unknown(question, model.protocol)

    # 1. Read the data as the model needs it, together with what really happened.
    data = model.read_outcomes(source, **options)

    # 2. Settle what is scored, such as the cap and the horizon.
    protocol = model.protocol(data, **question)

    # 3. Predict, and set each prediction beside its truth.
    rows = model.compare(data, protocol)

    # 4. Sum the errors up, beside those of plain baselines.
    return Evaluation(model.summarise(rows, data, protocol), rows, model.reading_notes(data))


if __name__ == "__main__":
    from wearcast.cli import main

    main(["eval", *sys.argv[1:]])
