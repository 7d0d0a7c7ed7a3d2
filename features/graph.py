"""Writing an ONNX graph as arithmetic, and our network in it with the standard LSTM operator."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..models.model_file import weights_by_gate
from ..rnn.layers import DIRECTIONS
from ..training import Ensemble

FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
OPSET, IR_VERSION = 18, 8
END = 2**62
ONNX_GATES = "iofc"


def _operator(name: str, swapped: bool = False) -> Any:
    return lambda a, b: a.graph.op(name, *((b, a) if swapped else (a, b)))


class Value:
    """A tensor in a graph. Each operation on it adds a node."""

    __array_ufunc__ = None  # so that `array - value` comes here

    def __init__(self, graph: "Graph", name: str):
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __matmul__, __gt__, __lt__, __and__, __or__ = map(
        _operator, ("MatMul", "Greater", "Less", "And", "Or")
    )
    __rsub__ = _operator("Sub", swapped=True)

    def op(self, kind: str, *others: Any, **attributes: Any) -> Any:
        return self.graph.op(kind, self, *others, **attributes)

    def cut(self, axis: int, start: int, stop: int = END) -> Any:
        return self.op("Slice", [start], [stop], [axis])

    def take(self, axis: int, index: Any) -> Any:
        return self.op("Gather", index, axis=axis)

    def sum(self, axis: int = -1) -> Any:
        return self.op("ReduceSum", [axis])

    def to(self, kind: int) -> Any:
        return self.op("Cast", to=kind)

    def clip(self, low: Any, high: Any) -> Any:
        return self.op("Max", low).op("Min", high)

    def where(self, chosen: Any, otherwise: Any) -> Any:
        return self.op("Where", chosen, otherwise)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Any:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, list(map(self._name, inputs)), [name], **attributes)
        )
        return Value(self, name)

    def _name(self, value: Any) -> str:
        if isinstance(value, Value):
            return value.name
        self.constants.append(
            numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}")
        )
        return self.constants[-1].name

    def model(
        self, input: onnx.ValueInfoProto, outputs: dict[str, tuple[Value, list]]
    ) -> onnx.ModelProto:
        """`outputs` gives each float32 result and its axes."""
        nodes = self.nodes + [
            helper.make_node("Cast", [v.name], [name], to=FLOAT) for name, (v, _) in outputs.items()
        ]
        results = [
            helper.make_tensor_value_info(name, FLOAT, axes) for name, (_, axes) in outputs.items()
        ]
        graph = helper.make_graph(nodes, "wearcast", [input], results, self.constants)
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="wearcast",
        )


def network(x: Value, ensemble: Ensemble, member: int, every_step: bool) -> Any:
    """One member, from float32 (time, batch, inputs) to ([time,] batch, outputs)."""
    a = ensemble.architecture
    weights = {name: array[member] for name, array in weights_by_gate(ensemble).items()}
    directions = DIRECTIONS[: 1 + a.bidirectional]
    for layer, hidden in enumerate(a.layers):
        W, b = (
            np.array(
                [
                    np.concatenate(
                        [weights[f"lstm.{layer}.{d}.{kind}_{gate}"].T for gate in ONNX_GATES]
                    )
                    for d in directions
                ]
            )
            for kind in "Wb"
        )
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
        x = (x.op("Relu") if layer else x) @ weights[f"dense.{layer}.kernel"] + weights[
            f"dense.{layer}.bias"
        ]
    return x
