"""A model as an ONNX file, and its networks in that with the standard LSTM operator."""

import json

import numpy as np

from ..data.fleet.schema import Schema
from ..errors import SettingError
from ..features.graph import FLOAT, Either, Graph, Value
from ..training import Ensemble
from .compiled import JaxGraph
from .method import Method
from .model_file import weights_by_gate

OPSET, IR_VERSION = 18, 8  # what ONNX Runtime 1.19 reads
ONNX_GATES = "iofc"


def to_onnx(model: Method, level: float = 0.9) -> bytes:
    """The content of the ONNX file. `level` is that of the interval, if the model has one."""
    model.to_onnx(graph := Graph(), level)
    return serialise(graph)


def serialise(graph: Graph) -> bytes:
    try:
        from onnx import checker, helper, numpy_helper
    except ModuleNotFoundError as error:
        raise SettingError('Export needs an extra: pip install ".[onnx]".') from error

    declare = helper.make_tensor_value_info
    body = helper.make_graph(
        # ONNX Runtime before 1.22 refuses a graph in which two nodes lack a name.
        [
            helper.make_node(kind, inputs, [name], name, **attributes)  # type: ignore[arg-type]
            for kind, inputs, name, attributes in graph.nodes
        ],
        "wearcast",
        [declare(name, kind, axes) for name, (kind, axes) in graph.inputs.items()],
        [declare(name, FLOAT, axes) for name, axes in graph.outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    opset = [helper.make_opsetid("", OPSET)]
    result = helper.make_model(
        body, opset_imports=opset, ir_version=IR_VERSION, producer_name="wearcast"
    )
    helper.set_model_props(result, graph.metadata)
    checker.check_model(result, full_check=True)
    return result.SerializeToString()


def network(x: Value, ensemble: Ensemble, member: int, every_step: bool) -> Value:
    """One member in float32, from (time, batch, inputs) to ([time,] batch, outputs)."""
    a, x = ensemble.architecture, x.to(FLOAT)
    if isinstance(x.graph, JaxGraph):
        return x.graph.network(x, ensemble, member, every_step)
    if a.tanh_gate:
        raise SettingError(
            "ONNX's LSTM has no tanh output gate. Train without tanh_gate to export."
        )
    weights = {name: array[member] for name, array in weights_by_gate(ensemble).items()}
    directions = ("forward", "backward")[: 1 + a.bidirectional]

    def stacked(layer: int, kind: str) -> np.ndarray:
        names = [[f"lstm.{layer}.{d}.{kind}_{gate}" for gate in ONNX_GATES] for d in directions]
        return np.array([np.concatenate([weights[name].T for name in row]) for row in names])

    for layer, hidden in enumerate(a.layers):
        W, b = stacked(layer, "W"), stacked(layer, "b")
        # ONNX keeps the input's and the state's weights apart, each with a bias.
        h = x.op(
            "LSTM",
            W[..., hidden:],
            W[..., :hidden],
            np.hstack([b, 0 * b]),
            hidden_size=hidden,
            direction="bidirectional" if a.bidirectional else "forward",
        )
        x = h.op("Transpose", perm=[0, 2, 1, 3]).op("Reshape", [0, 0, hidden * len(directions)])
    if not every_step:
        finals = [h.take(0, end).take(0, k) for k, end in enumerate((-1, 0)[: len(directions)])]
        x = x.graph.op("Concat", *finals, axis=1)
    for layer in range(len(a.dense) + 1):
        x = x.op("Relu") if layer else x
        x = x @ weights[f"dense.{layer}.kernel"] + weights[f"dense.{layer}.bias"]
    return x


def mean(values: list[Either]) -> Either:
    """Over the members."""
    return sum(values[1:], values[0]) / float(len(values))


def declare_rows(graph: Graph, schema: Schema) -> Value:
    """The input of a model of a table, as (time, batch, age and columns).

    It is float64, since float32 would round away a reading such as 2388.06 ± 0.07.
    """
    columns = ["age", *schema.columns]
    graph.metadata |= {"columns": json.dumps(columns), "time_unit": schema.clock.unit}
    graph.metadata["categories"] = json.dumps(schema.categories)
    return graph.input("rows", ["batch", "time", len(columns)]).op("Transpose", perm=[1, 0, 2])
