"""What an analyst needs to confirm a verdict on one channel of a recording."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.vibration.closeup import Closeup, Reference, is_mesh
from ..data.vibration.envelope import HARMONICS
from ..data.vibration.window_stats import Levels
from .figures import BLUE, GREY, RED, styled
from .text import visible

POINTS = 700  # of a curve: about one for each pixel
TURNS_SHOWN = 8  # of the waveform, so that an impact once a turn shows as a pattern
SIDEBANDS_SHOWN = 5.5  # on each side of the line that the zoom is on
ZOOM_BINS = 40  # on each side, where the speed is unknown
GREEN = "#2e8b57"


@styled
def closeup(
    near: Closeup,
    channel: int,
    levels: np.ndarray,
    reference: Reference | None = None,
    over_time: Callable[[Axes], None] | None = None,
) -> Figure:
    """`levels` are the channel's RMS, peak and kurtosis; `over_time` draws the model's answer."""
    figure = Figure(figsize=(9.6, 6.6))
    # Fixed margins draw several times faster than fitted ones.
    grid = figure.add_gridspec(3, 3, left=0.07, right=0.985, top=0.955, bottom=0.07)
    grid.update(hspace=0.62, wspace=0.27)
    healthy = reference.nearest(near.fine_spectrum)[channel] if reference else None
    _levels(figure.add_subplot(grid[0, 0]), levels, reference, channel)
    _waveform(figure.add_subplot(grid[0, 1] if over_time else grid[0, 1:]), near, channel)
    if over_time:
        over_time(figure.add_subplot(grid[0, 2]))
    _spectra(
        figure.add_subplot(grid[1, :2]), figure.add_subplot(grid[1, 2]), near, channel, healthy
    )
    if healthy is not None:
        _difference(figure.add_subplot(grid[2, 0]), near, channel, healthy)
    _envelope(figure.add_subplot(grid[2, int(healthy is not None) :]), near, channel)
    return figure


def _levels(axes: Axes, levels: np.ndarray, reference: Reference | None, channel: int) -> None:
    axes.set_axis_off()
    axes.set_title("Levels", loc="left")
    for k, (name, level) in enumerate(zip(Levels._fields, levels, strict=True)):
        y, high = 0.85 - 0.36 * k, reference.high[k, channel] if reference else np.inf
        axes.text(0, y, f"{name}  {level:.3g}", size=11, color=RED if level > high else "black")
        if reference:
            axes.text(
                0, y - 0.14, f"healthy: {reference.low[k, channel]:.3g} to {high:.3g}", color=GREY
            )


def _waveform(axes: Axes, near: Closeup, channel: int) -> None:
    x, framing = near.samples[channel], near.framing
    length = round(TURNS_SHOWN / near.shaft / framing.time(1)) if near.shaft else framing.window
    first = max(int(np.abs(x).argmax()) - length // 2, 0)
    shown = _extremes(x[first : first + length], both=True) + first
    axes.plot((near.start + shown) * framing.time(1), x[shown], color=BLUE, lw=0.5)
    axes.set(title="Waveform, at its highest peak", xlabel=framing.time_unit)
    axes.locator_params(axis="x", nbins=4)


def _spectra(
    whole: Axes, zoom: Axes, near: Closeup, channel: int, healthy: np.ndarray | None
) -> None:
    """The zoom is on the first mesh or else on the strongest line, to show its sidebands."""
    level, frequency = _decibels(near.fine_spectrum[channel]), _frequencies(near)
    mesh = next((order for order in near.orders.values() if is_mesh(order)), None)
    centre = mesh * near.shaft if mesh and near.shaft else frequency[level.argmax()]
    reach = SIDEBANDS_SHOWN * near.shaft if near.shaft else ZOOM_BINS * frequency[0]
    close = np.flatnonzero(np.abs(frequency - centre) <= reach)
    curves = [] if healthy is None else [(_decibels(healthy), GREEN, "nearest healthy")]
    for curve, colour, name in [*curves, (level, BLUE, "this one")]:
        shown = _extremes(curve)
        whole.plot(frequency[shown], curve[shown], color=colour, lw=0.6, label=name)
        zoom.plot(frequency[close], curve[close], color=colour, lw=0.8)
    whole.set(title="Spectrum", xlabel=_unit(near), ylabel="dB re 1 unit RMS")
    whole.legend(loc="upper right", ncols=2)
    zoom.set(title="Sidebands" + ", a turn apart" * bool(near.shaft), xlabel=_unit(near))
    if near.shaft:
        for side in range(-int(SIDEBANDS_SHOWN), int(SIDEBANDS_SHOWN) + 1):
            zoom.axvline(centre + side * near.shaft, color=GREY, lw=0.5, ls=":")
        meshes = {name: order for name, order in near.orders.items() if is_mesh(order)}
        _mark(whole, near, meshes, frequency[-1])


def _difference(axes: Axes, near: Closeup, channel: int, healthy: np.ndarray) -> None:
    difference = _decibels(near.fine_spectrum[channel]) - _decibels(healthy)
    shown = _extremes(difference, both=True)
    axes.plot(_frequencies(near)[shown], difference[shown], color=BLUE, lw=0.4)
    axes.axhline(0, color=GREEN, lw=0.8)
    axes.set(title="Difference from healthy", xlabel=_unit(near), ylabel="dB")


def _envelope(axes: Axes, near: Closeup, channel: int) -> None:
    height = near.envelope[channel]
    frequency = np.arange(len(height)) / near.framing.time(near.segment)
    # Far enough for a bearing's harmonics; a mesh's lie where they would hide all else.
    order = max([o for o in near.orders.values() if not is_mesh(o)], default=0)
    top = max(HARMONICS + 0.5, 10 / max(order, 1)) * max(order, 1) * (near.shaft or 0)
    top = top or frequency[-1] / 8
    shown = 2 + _extremes(height[2 : max(np.searchsorted(frequency, top), 3)])
    axes.plot(frequency[shown], height[shown], color=BLUE, lw=0.7)
    axes.axhline(near.line_height, color=GREY, lw=0.6, ls="--")
    axes.set(title="Envelope spectrum", xlabel=_unit(near), ylabel="times its floor")
    _mark(axes, near, dict(near.orders), top)


def _mark(axes: Axes, near: Closeup, orders: dict[str, float], top: float) -> None:
    """Each order's harmonics, in red if it stands out."""
    standing = {finding.name.removesuffix(" sidebands") for finding in near.findings}
    for name, order in orders.items():
        colour, lines = RED if name in standing else GREY, np.arange(1, HARMONICS + 1) * order
        for k, frequency in enumerate(f for f in lines * (near.shaft or 0) if f <= top):
            axes.axvline(frequency, color=colour, lw=0.6, ls=":", zorder=0)
            label = f"{k + 1}×" * bool(k) + visible(name)[:12]
            text = axes.text(frequency, 1, label, size=7, color=colour, ha="right", va="top")
            text.set(rotation=90, transform=axes.get_xaxis_transform())


def _extremes(y: np.ndarray, both: bool = False) -> np.ndarray:
    """Where each pixel's highest point lies, and with `both` its lowest: no peak is thinned out."""
    width = -(-len(y) // POINTS)
    pixels = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    places = [pixels.argmax(axis=1), *([pixels.argmin(axis=1)] * both)]
    return np.unique(np.array(places) + width * np.arange(len(pixels))[None])


def _frequencies(near: Closeup) -> np.ndarray:
    return np.arange(1, near.fine_spectrum.shape[1] + 1) / near.framing.time(near.framing.window)


def _decibels(rms: np.ndarray) -> np.ndarray:
    return 20 * np.log10(rms + 1e-30)


def _unit(near: Closeup) -> str:
    return "Hz" if near.framing.rate else "cycles a sample"
