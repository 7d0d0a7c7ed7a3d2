"""One style for all plots, and their way into a file or a page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..outputs import write_atomically

BLUE, GREY, RED = "#1f5fa8", "#7a828c", "#c0392b"
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name with $ in it stays as it is
    "date.converter": "concise",
}


def styled[Draw: Callable[..., object]](function: Draw) -> Draw:
    return matplotlib.rc_context(STYLE)(function)


def panels(
    columns: int, rows: int = 1, width: float = 9.6, height: float = 3.0
) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def strip(columns: int = 2) -> tuple[Figure, np.ndarray]:
    """A row of panels with fixed margins, which draw several times faster than fitted ones."""
    figure = Figure(figsize=(9.6, 2.3))
    figure.subplots_adjust(left=0.07, right=0.99, top=0.89, bottom=0.2, wspace=0.095 * columns)
    return figure, figure.subplots(1, columns, squeeze=False)[0]


def legend(axes: Axes, names: Sequence[str], **options: Any) -> None:
    """By position, since Matplotlib hides a label that begins with an underscore."""
    axes.legend(axes.lines[: len(names)], [f" {name}"[:40] for name in names], **options)


def thinned(count: int, most: int = 400) -> np.ndarray:
    """Indices that keep a long series small, with its first and last point."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


@styled
def _render(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser brings its own fonts
        figure.savefig(
            buffer, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None
        )
    return buffer.getvalue()


def save(figure: Figure, path: str | Path) -> None:
    write_atomically(path, _render(figure, Path(path).suffix[1:] or "png"))


def data_url(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(_render(figure, "svg")).decode()
