"""Writing an ONNX graph as arithmetic. This only records the steps, so it needs no extra."""

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, NamedTuple, Union

import numpy as np

FLOAT, DOUBLE, INT32, INTEGER = 1, 11, 6, 7  # ONNX's codes; INTEGER is int64
END = 2**62  # of a slice that runs to the end

OPERATORS = {  # for NumPy's functions
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "exp": "Exp", "log": "Log",
    "absolute": "Abs", "maximum": "Max", "minimum": "Min", "sqrt": "Sqrt", "tanh": "Tanh",
    "matmul": "MatMul", "isnan": "IsNaN",
}  # fmt: skip

Operand = Union["Value", np.ndarray, float, Sequence[float]]
Axes = list[str | int]  # a name for each free axis, and a size for each fixed one


def _operator(kind: str, swapped: bool = False) -> Callable[["Value", Operand], "Value"]:
    return lambda a, b: a.graph.op(kind, *((b, a) if swapped else (a, b)))


class Value:
    """A tensor in a graph. Each operation on it adds a node.

    It takes part in NumPy's arithmetic, so one function can serve for arrays and for the graph.
    """

    def __init__(self, graph: "Graph", name: Any):  # a `JaxGraph` keeps an array there
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __matmul__, __gt__, __lt__, __and__, __or__ = map(
        _operator, ("MatMul", "Greater", "Less", "And", "Or")
    )
    __rsub__, __rtruediv__ = _operator("Sub", swapped=True), _operator("Div", swapped=True)

    def __invert__(self) -> "Value":
        return self.op("Not")

    def __array_ufunc__(self, function: np.ufunc, _: str, *inputs: Operand) -> "Value":
        if function is np.arcsinh:  # ONNX Runtime's Asinh and Softplus are float32 only
            return (self.op("Abs") + (self * self + 1.0).op("Sqrt")).op("Log") * self.op("Sign")
        if function is np.logaddexp:
            return self.op("Max", inputs[1]) + (
                (0.0 - (self - inputs[1]).op("Abs")).op("Exp") + 1.0
            ).op("Log")
        return self.graph.op(OPERATORS[function.__name__], *inputs)

    def __array__(self) -> np.ndarray:
        raise TypeError("A graph's value holds no numbers.")

    def __getitem__(self, index: tuple[EllipsisType, slice | np.ndarray]) -> "Value":
        """Only along the last axis: `value[..., start:stop]` or `value[..., columns]`."""
        columns = index[1]
        if isinstance(columns, slice):
            return self.cut(-1, columns.start or 0, END if columns.stop is None else columns.stop)
        return self.take(-1, columns)

    def op(self, kind: str, *others: Operand, **attributes: object) -> "Value":
        """Any ONNX operator, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def cut(self, axis: int, start: int, stop: int = END) -> "Value":
        return self.op("Slice", [start], [stop], [axis])

    def take(self, axis: int, index: Operand) -> "Value":
        return self.op("Gather", index, axis=axis)

    def sum(self, axis: int = -1, keepdims: bool = True) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=int(keepdims))

    def squeeze(self, axis: int) -> "Value":
        return self.op("Squeeze", [axis])

    def to(self, kind: int) -> "Value":
        return self.op("Cast", to=kind)

    def clip(self, low: Operand, high: Operand) -> "Value":
        """NaN stays NaN, as in NumPy. ONNX does not promise that of Max and Min."""
        return (self < low).where(low, (self > high).where(high, self))

    def where(self, chosen: Operand, otherwise: Operand) -> "Value":
        return self.op("Where", chosen, otherwise)


# An array, or a graph's Value. NumPy's own annotations know nothing of the second, so a type
# checker can make no use of anything narrower.
Either = Any


def where(condition: Either, chosen: Either | float, otherwise: Either | float) -> Either:
    if isinstance(condition, Value):
        return condition.where(chosen, otherwise)
    return np.where(condition, chosen, otherwise)


def fill_missing(x: Either) -> tuple[Either, Either]:
    """x with 0 for NaN, and a mask that is 1 where it was a number."""
    missing = np.isnan(x)
    return where(missing, 0.0, x), where(missing, 0.0, 1.0)


def join(parts: Sequence[Either]) -> Either:
    """Side by side, along the last axis."""
    if isinstance(parts[0], Value):
        return parts[0].graph.op("Concat", *parts, axis=-1)
    return np.concatenate(parts, axis=-1)


def total(x: Either) -> Either:
    """The sum over the last axis, which keeps a size of 1."""
    return x.sum() if isinstance(x, Value) else x.sum(-1, keepdims=True)


def flatten(x: Either) -> Either:
    """With the last two axes as one."""
    return x.op("Reshape", [0, 0, -1]) if isinstance(x, Value) else x.reshape(len(x), -1)


def expand(x: Either, axis: int) -> Either:
    """With a new axis of size 1."""
    return x.op("Unsqueeze", [axis]) if isinstance(x, Value) else np.expand_dims(x, axis)


def stack(parts: Sequence[Either], axis: int = -1) -> Either:
    """Along a new axis."""
    if isinstance(parts[0], Value):
        return parts[0].graph.op("Concat", *(expand(part, axis) for part in parts), axis=axis)
    return np.stack(parts, axis)


def interpolate(table: np.ndarray, position: Either) -> Either:
    """A table between its entries, at positions from 0. Past its ends it is flat."""
    position = position.clip(0.0, len(table) - 1.0)
    slope = np.diff(table, axis=0, append=table[-1:])
    if isinstance(position, Value):
        below = position.op("Floor")
        start, rise = (position.graph.op("Gather", a, below.to(INTEGER)) for a in (table, slope))
    else:
        below = np.floor(position)
        index = below.astype(np.intp)
        start, rise = table.take(index, axis=0), slope.take(index, axis=0)
    if table.ndim > 1:  # the table's columns take the place of the position's last axis
        start, rise = start.squeeze(-2), rise.squeeze(-2)
    return start + rise * (position - below)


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
        self.suffix = ""  # of inputs, outputs and free axes, where one graph holds several models

    def input(self, name: str, axes: Axes, kind: int = DOUBLE) -> Value:
        name += self.suffix
        self.inputs[name] = kind, self._named(axes)
        return Value(self, name)

    def output(self, name: str, value: Value, axes: Axes) -> None:
        """Declare a result, as float32."""
        name += self.suffix
        self.nodes.append(Node("Cast", [value.name], name, {"to": FLOAT}))
        self.outputs[name] = self._named(axes)

    def _named(self, axes: Axes) -> Axes:
        return [axis + self.suffix if isinstance(axis, str) else axis for axis in axes]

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
