"""The plots of a page, as data. charts.js draws them, at the reader's width and when asked for.

So a page can hold the plots of thousands of rows, and they can be read on a phone.
"""

import math
import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from ..data.fleet.fleet import Clock
from .text import visible

POINTS = 300  # parts of a long curve, each of which keeps its highest and its lowest point
DIGITS = 4  # of a curve's range; a screen cannot show more


class Line(NamedTuple):
    """One entry of a legend. A point without a value breaks the line.

    `style` holds a shape and a colour, such as "dots red". The shapes are a plain line, `dashed`,
    `dots`, `bars`, `band` (from `y` to `top`), `marks` (an upright line at each `x`), `span` (all
    between two `x`) and `level` (a line across, at one `y`). The colours are blue, red, green,
    grey and amber; without one, each line gets its own.
    """

    name: str
    x: ArrayLike  # numbers; for bars they may be names
    y: ArrayLike = ()
    style: str = ""
    top: ArrayLike = ()


class Chart(NamedTuple):
    title: str
    x_label: str  # with "date", x is in days since 1970
    y_label: str
    lines: list[Line]
    y_includes: tuple[float, ...] = ()  # values that the axis must reach, such as 0
    log: str = ""  # "x" or "y": that axis is given as log10, and labelled in plain numbers


def time_label(clock: Clock) -> str:
    return "date" if clock.kind == "dates" else clock.unit


def curve(
    name: str,
    x: Shaped[np.ndarray, " n"],
    y: Float[np.ndarray, " n"],
    style: str = "",
    points: int = POINTS,
) -> Line:
    """A long series, thinned so that it loses no peak, and so that it ends at its last point."""
    if len(y) > 2 * points:
        width = -(-len(y) // points)
        starts = np.arange(len(y) % width, len(y), width)
        parts = y[starts[0] :].reshape(-1, width)
        highest = np.fmax(parts, -np.inf).argmax(axis=1)  # fmax and fmin pass over NaN
        lowest = np.fmin(parts, np.inf).argmin(axis=1)
        kept = np.arange(len(y)) <= starts[0]  # the few points that fill no part
        kept[starts + highest] = kept[starts + lowest] = kept[-1] = True
        x, y = x[kept], y[kept]
    return Line(name, x, y, style)


def roc_chart(scorers: dict[str, tuple[ArrayLike, ArrayLike]]) -> Chart:
    """A ROC curve for each name, from what is true and the scores that should tell it."""
    from sklearn.metrics import roc_curve

    lines = [curve(name, *roc_curve(*pair)[:2]) for name, pair in scorers.items()]
    lines.append(Line("guessing", [0, 1], [0, 1], "dashed grey"))
    return Chart("ROC curves", "false positive rate", "true positive rate", lines)


def training_chart(losses: Float[np.ndarray, "epochs 2"]) -> list[Chart]:
    """The loss by epoch, if the model has trained a network."""
    epochs = np.arange(len(losses)) + 1
    lines = [Line("training", epochs, losses[:, 0]), Line("held out", epochs, losses[:, 1])]
    return [Chart("Training curves", "epoch", "loss", lines)] if len(losses) else []


def pack(charts: Sequence[Chart], note: str = "") -> str:
    """Compressed JSON, for an attribute of the page."""
    content = msgspec.json.encode([visible(note), charts], enc_hook=_plain)
    return b64encode(zlib.compress(content)).decode()


def _plain(array: object) -> object:
    values = np.asarray(array)
    if values.dtype.kind == "f" and (finite := values[np.isfinite(values)]).size:
        size = finite.max() - finite.min() or abs(finite[0]) or 1
        values = values.astype(float).round(DIGITS - math.ceil(math.log10(size)))
    return values.tolist()
