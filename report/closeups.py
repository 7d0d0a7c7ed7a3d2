"""What an analyst needs to confirm a verdict on one channel of a recording."""

import numpy as np
from jaxtyping import Float

from ..data.vibration.closeup import Closeup, Reference, is_mesh
from ..data.vibration.envelope import HARMONICS
from ..data.vibration.window_stats import Levels
from .charts import Chart, Line, curve
from .page import Plots
from .text import joined

TURNS_SHOWN = 8  # of the waveform, so that an impact once a turn shows as a pattern
SIDEBANDS = 5  # shown on each side of the line that the zoom is on
ZOOM_BINS = 40  # on each side, where the speed is unknown
LEAST_ORDERS = 10  # that the envelope spectrum shows, where the speed is known

Spectrum = Float[np.ndarray, " bins"]


def plots(
    near: Closeup, channel: int, name: str, levels: np.ndarray, reference: Reference | None = None
) -> Plots:
    """`name` is the channel's, and `levels` are its RMS, peak and kurtosis."""
    facts = [f"Channel {name}"]
    if near.shaft:
        facts.append(f"{60 * near.shaft:.0f} rpm")
    for k, (measure, level) in enumerate(zip(Levels._fields, levels, strict=True)):
        facts.append(f"{measure} {level:.3g}")
        if reference:
            low, high = reference.low[k, channel], reference.high[k, channel]
            facts[-1] += f" (healthy: {low:.3g} to {high:.3g})"
    if near.orders:
        named = ", ".join(f"{finding.name} ({finding.measure})" for finding in near.findings)
        facts.append(f"standing out: {named}" if named else "no named order stands out")
    healthy = reference.nearest(near.fine_spectrum)[channel] if reference else None
    charts = [_waveform(near, channel), *_spectra(near, channel, healthy), _envelope(near, channel)]
    return charts, joined(*facts)


def _waveform(near: Closeup, channel: int) -> Chart:
    x, framing = near.samples[channel], near.framing
    length = round(TURNS_SHOWN / near.shaft / framing.time(1)) if near.shaft else framing.window
    first = max(int(np.abs(x).argmax()) - length // 2, 0)
    x = x[first : first + length]
    time = (near.start + first + np.arange(len(x))) * framing.time(1)
    lines = [curve("this recording", time, x)]
    return Chart("Waveform, at its highest peak", framing.time_unit, "the file's unit", lines)


def _spectra(near: Closeup, channel: int, healthy: Spectrum | None) -> list[Chart]:
    """The whole spectrum; a zoom on the first mesh, or else on the strongest line; the change."""
    level, unit = _decibels(near.fine_spectrum[channel]), _frequency_unit(near)
    frequency = (np.arange(len(level)) + 1) / near.framing.time(near.framing.window)
    meshes = {name: order for name, order in near.orders.items() if is_mesh(order)}
    centre, reach, sidebands = frequency[level.argmax()], ZOOM_BINS * frequency[0], []
    if near.shaft:
        centre = next(iter(meshes.values())) * near.shaft if meshes else centre
        reach = (SIDEBANDS + 0.5) * near.shaft
        places = centre + near.shaft * np.arange(-SIDEBANDS, SIDEBANDS + 1)
        places = places[(places > 0) & (places <= frequency[-1])]
        sidebands = [Line("a turn apart", places, style="marks grey")]

    curves = [("this recording", level, "blue")]
    if healthy is not None:
        curves.insert(0, ("nearest healthy", _decibels(healthy), "green"))
    close = np.abs(frequency - centre) <= reach
    whole = [curve(name, frequency, y, colour) for name, y, colour in curves]
    zoom = [curve(name, frequency[close], y[close], colour) for name, y, colour in curves]
    charts = [
        Chart("Spectrum", unit, "dB re 1 unit RMS", whole + _marks(near, meshes, frequency[-1])),
        Chart("Sidebands", unit, "dB re 1 unit RMS", sidebands + zoom),
    ]
    if healthy is not None:
        change = curve("this recording less the healthy one", frequency, level - _decibels(healthy))
        charts.append(Chart("Difference from healthy", unit, "dB", [change], (0,)))
    return charts


def _envelope(near: Closeup, channel: int) -> Chart:
    height = near.envelope[channel]
    frequency = np.arange(len(height)) / near.framing.time(near.segment)
    top = frequency[-1] / 8
    if near.shaft:
        # Far enough for a bearing's harmonics; a mesh's lie where they would hide all else.
        orders = [(HARMONICS + 0.5) * order for order in near.orders.values() if not is_mesh(order)]
        top = max([LEAST_ORDERS, *orders]) * near.shaft
    shown = slice(2, max(np.searchsorted(frequency, top), 3))  # the first bins hold the mean
    lines = [
        curve("this recording", frequency[shown], height[shown]),
        Line("the most that noise gives", [0, top], np.full(2, near.line_height), "dashed grey"),
        *_marks(near, dict(near.orders), top),
    ]
    return Chart("Envelope spectrum", _frequency_unit(near), "times its floor", lines, (0,))


def _marks(near: Closeup, orders: dict[str, float], top: float) -> list[Line]:
    """Each order's harmonics, in red if it stands out."""
    standing = {finding.name.removesuffix(" sidebands") for finding in near.findings}
    lines = []
    for name, order in orders.items():
        places = order * (near.shaft or 0) * np.arange(1, HARMONICS + 1)
        style = "marks red" if name in standing else "marks"
        lines.append(Line(f"{name} and its harmonics", places[places <= top], style=style))
    return lines


def _decibels(rms: Spectrum) -> Spectrum:
    return 20 * np.log10(rms + 1e-30)


def _frequency_unit(near: Closeup) -> str:
    return "Hz" if near.framing.rate else "cycles a sample"
