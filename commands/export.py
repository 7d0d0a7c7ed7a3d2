"""The export command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import SettingError
from . import printing
from .options import Model


def export(
    model_file: Model,
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    level: Annotated[float, Option(help="The level of the interval in the graph.")] = 0.9,
) -> None:
    """Write a remaining-life model as ONNX, from raw readings to time left."""
    from ..outputs import check_outputs, write_atomically
    from ..rul import RULModel

    try:
        from ..tools.export import to_onnx
    except ModuleNotFoundError as error:
        raise SettingError('Export needs an extra: pip install ".[onnx]".') from error

    check_outputs([out], [model_file])
    model = RULModel.load(model_file)
    write_atomically(out, to_onnx(model, level).SerializeToString())
    columns = ", ".join(model.fitted_.schema.columns)
    printing.note(
        f"Saved {out}. Its input `rows` is float64 (batch, time, columns): the age, {columns}."
    )
