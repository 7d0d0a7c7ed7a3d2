"""The export command."""

from pathlib import Path

from . import printing
from .options import Model


def export(model: Model, /, *, out: Path, level: float = 0.9) -> None:
    """Write a model of a fleet as ONNX, from raw readings to its answer.

    Args:
        out: The ONNX file to write.
        level: The level of the interval in the graph.
    """
    from ..models.export import to_onnx
    from ..outputs import check_outputs, write_atomically
    from .jobs import load

    check_outputs([out], [model])
    method = load(model)
    write_atomically(out, to_onnx(method, level))
    columns = ", ".join(method.describe()["columns"])
    printing.note(
        f"Saved {out}. Its input `rows` is float64 (batch, time, columns): the age, {columns}."
    )
