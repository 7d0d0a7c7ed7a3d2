"""Writing an ONNX graph as arithmetic. This only records the steps, so it needs no extra."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Union

import numpy as np

FLOAT, DOUBLE, INTEGER = 1, 11, 7  # ONNX's codes for float32, float64 and int64
END = 2**62  # of a slice that runs to the end

Operand = Union["Value", np.ndarray, float, Sequence[float]]
Axes = list[str | int]  # a name for each free axis, and a size for each fixed one


def _operator(kind: str, swapped: bool = False) -> Callable[["Value", Operand], "Value"]:
    return lambda a, b: a.graph.op(kind, *((b, a) if swapped else (a, b)))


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

    def op(self, kind: str, *others: Operand, **attributes: object) -> "Value":
        """Any ONNX operator, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def cut(self, axis: int, start: int, stop: int = END) -> "Value":
        return self.op("Slice", [start], [stop], [axis])

    def take(self, axis: int, index: Operand) -> "Value":
        return self.op("Gather", index, axis=axis)

    def sum(self, axis: int = -1) -> "Value":
        """It keeps the axis, with a size of 1."""
        return self.op("ReduceSum", [axis])

    def to(self, kind: int) -> "Value":
        return self.op("Cast", to=kind)

    def clip(self, low: Operand, high: Operand) -> "Value":
        return self.op("Max", low).op("Min", high)

    def where(self, chosen: Operand, otherwise: Operand) -> "Value":
        return self.op("Where", chosen, otherwise)

    def without_nan(self) -> tuple["Value", "Value"]:
        """This with 0 for NaN, and a mask that is 1 where it was a number."""
        missing = self.op("IsNaN")
        return missing.where(0.0, self), missing.op("Not").to(DOUBLE)


class Node(NamedTuple):
    kind: str
    inputs: list[str]
    name: str  # also that of its output
    attributes: dict[str, object]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, np.ndarray] = {}
        self.inputs: dict[str, tuple[int, Axes]] = {}
        self.outputs: dict[str, Axes] = {}
        self.metadata: dict[str, str] = {}

    def input(self, name: str, axes: Axes, kind: int = DOUBLE) -> Value:
        self.inputs[name] = kind, axes
        return Value(self, name)

    def output(self, name: str, value: Value, axes: Axes) -> None:
        """Declare a result, as float32."""
        self.nodes.append(Node("Cast", [value.name], name, {"to": FLOAT}))
        self.outputs[name] = axes

    def op(self, kind: str, *inputs: Operand, **attributes: object) -> Value:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(Node(kind, list(map(self._name, inputs)), name, attributes))
        return Value(self, name)

    def _name(self, value: Operand) -> str:
        if isinstance(value, Value):
            return value.name
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name
