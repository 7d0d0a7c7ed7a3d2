"""The input and the outputs that the ONNX graphs of all methods for remaining life share."""

import json

import numpy as np

from ..features.graph import Graph, Value
from .forecast import Question
from .method import LifeMethod


def declare_rows(model: LifeMethod, graph: Graph, level: float) -> Value:
    """The input, as (time, batch, age and columns).

    It is float64, since float32 would round away a reading such as 2388.06 ± 0.07.
    """
    Question.ask(model.cap, None, level)
    columns, schema = ["age", *model.schema.columns], model.schema
    graph.metadata |= {"columns": json.dumps(columns), "time_unit": schema.clock.unit}
    graph.metadata |= {"cap": f"{model.cap:g}", "level": f"{level:g}"}
    graph.metadata |= {"categories": json.dumps(schema.categories)}
    return graph.input("rows", ["batch", "time", len(columns)]).op("Transpose", perm=[1, 0, 2])


def declare_answers(
    found: dict[str, Value], none: Value, doubted: Value, by_row: bool = True
) -> None:
    """What was `found`, each (time, batch, 1), at the last row and as `doubts.checked` gives it."""
    graph = none.graph
    answers = {name: none.where(np.nan, value).take(2, 0) for name, value in found.items()}
    for name, value in answers.items():
        graph.output(name, value.take(0, -1), ["batch"])
    if by_row:
        graph.output("rul_by_row", answers["rul"].op("Transpose", perm=[1, 0]), ["batch", "time"])
    graph.output("check", (none | doubted).take(2, 0).take(0, -1), ["batch"])
