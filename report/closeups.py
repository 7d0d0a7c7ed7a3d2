"""What an analyst needs to confirm a verdict on one channel of a recording."""

import numpy as np
from jaxtyping import Float

from ..data.vibration.envelope import HARMONICS, Orders, is_mesh
from ..data.vibration.window_stats import Levels
from ..features.closeup import Closeup, OrderVerdict, Reference
from .charts import Chart, Line, curve
from .page import Plots
from .text import joined

TURNS_SHOWN = 8  # of the waveform, so that an impact once a turn shows as a pattern
SIDEBANDS = 5  # shown on each side of the line that the zoom is on
ZOOM_BINS = 40  # on each side, where the speed is unknown
LEAST_ORDERS = 10  # that the envelope spectrum shows, where the speed is known

Spectrum = Float[np.ndarray, " bins"]


def plots(
    near: Closeup,
    channel: int,
    name: str,
    levels: np.ndarray,
    orders: Orders,
    verdict: OrderVerdict | None,
    reference: Reference | None = None,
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
    envelope = _envelope(near, channel)
    if verdict and verdict.band:
        low, high = verdict.band
        facts.append(f"demodulated from {low:.0f} to {high:.0f} Hz")
        facts.append(
            f"standing out: {verdict.named}" if verdict.named else "no named order stands out"
        )
        envelope = _order_spectrum(verdict, orders)
    healthy = reference.nearest(near.fine_spectrum)[channel] if reference else None
    charts = [_waveform(near, channel), *_spectra(near, channel, orders, healthy), envelope]
    return charts, joined(*facts)


def _waveform(near: Closeup, channel: int) -> Chart:
    x, framing = near.samples[channel], near.framing
    length = round(TURNS_SHOWN / near.shaft / framing.time(1)) if near.shaft else framing.window
    first = max(int(np.abs(x).argmax()) - length // 2, 0)
    x = x[first : first + length]
    time = (near.start + first + np.arange(len(x))) * framing.time(1)
    lines = [curve("this recording", time, x)]
    return Chart("Waveform, at its highest peak", framing.time_unit, "the file's unit", lines)


def _spectra(near: Closeup, channel: int, orders: Orders, healthy: Spectrum | None) -> list[Chart]:
    """The whole spectrum; a zoom on the first mesh, or else on the strongest line; the change."""
    level, unit = _decibels(near.fine_spectrum[channel]), _frequency_unit(near)
    frequency = (np.arange(len(level)) + 1) / near.framing.time(near.framing.window)
    meshes = {name: order for name, order in orders.items() if is_mesh(order)}
    centre, reach, sidebands = float(frequency[level.argmax()]), float(ZOOM_BINS * frequency[0]), []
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
        Chart(
            "Spectrum",
            unit,
            "dB re 1 unit RMS",
            whole + _marks(meshes, near.shaft or 0, frequency[-1]),
        ),
        Chart("Sidebands", unit, "dB re 1 unit RMS", sidebands + zoom),
    ]
    if healthy is not None:
        change = curve("this recording less the healthy one", frequency, level - _decibels(healthy))
        charts.append(Chart("Difference from healthy", unit, "dB", [change], (0,)))
    return charts


def _envelope(near: Closeup, channel: int) -> Chart:
    """Of the whole band, where no order was judged."""
    height = near.envelope(channel)
    frequency = np.arange(len(height)) / near.framing.time(near.segment)
    top = LEAST_ORDERS * near.shaft if near.shaft else frequency[-1] / 8
    shown = slice(2, max(np.searchsorted(frequency, top), 3))  # the first bins hold the mean
    lines = [curve("this recording", frequency[shown], height[shown])]
    return Chart("Envelope spectrum", _frequency_unit(near), "times its floor", lines, (0,))


def _order_spectrum(verdict: OrderVerdict, orders: Orders) -> Chart:
    """The likeliest order's lines are marked where they were found, and the others' as named."""
    axis, decibels = verdict.envelope
    top, name = max(LEAST_ORDERS, (HARMONICS + 1.5) * verdict.harmonics[0]), verdict.likeliest
    style = "marks red" if name in verdict.named.split(", ") else "marks"
    lines = [
        curve("this recording", axis[axis <= top], decibels[axis <= top]),
        Line(f"{name} and its harmonics", verdict.harmonics[verdict.harmonics <= top], style=style),
        Line(
            "their sidebands, a turn apart",
            verdict.sidebands[verdict.sidebands <= top],
            style="marks grey",
        ),
        *_marks({other: orders[other] for other in orders if other != name}, 1, top),
    ]
    return Chart("Envelope spectrum", "orders of the shaft's speed", "dB over its floor", lines)


def _marks(orders: Orders, shaft: float, top: float) -> list[Line]:
    """Each order's harmonics."""
    lines = []
    for name, order in orders.items():
        places = order * shaft * np.arange(1, HARMONICS + 1)
        lines.append(Line(f"{name} and its harmonics", places[places <= top], style="marks"))
    return lines


def _decibels(rms: Spectrum) -> Spectrum:
    return 20 * np.log10(rms + 1e-30)


def _frequency_unit(near: Closeup) -> str:
    return "Hz" if near.framing.rate else "cycles a sample"
